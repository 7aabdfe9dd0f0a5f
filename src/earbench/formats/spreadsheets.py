"""Keeping text from turning into a spreadsheet's formulas."""

import re

_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[-+=@])")


def spreadsheet_safe(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def undo_spreadsheet_safe(text: str) -> str:
    """Return the text that `spreadsheet_safe` was given."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text
