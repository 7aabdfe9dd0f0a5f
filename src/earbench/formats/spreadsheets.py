"""Workbooks, and keeping text from turning into formulas."""

import io
import re
import warnings

from earbench.errors import EarbenchError
from earbench.formats.annotations import UnknownFormatError
from earbench.formats.table import Row

_MAX_UNPACKED_BYTES = 1 << 30
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[-+=@])")


def spreadsheet_safe(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def undo_spreadsheet_safe(text: str) -> str:
    """Return the text that `spreadsheet_safe` was given."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def is_workbook(content: bytes) -> bool:
    """Whether the content is a zip archive, as every .xlsx file is."""
    return content.startswith(b"PK\x03\x04")


def read_sheets(content: bytes, name: str) -> dict[str, list[Row]]:
    """Return the non-empty rows of each sheet that has any, as text. Hidden sheets come last."""
    from zipfile import ZipFile

    from openpyxl import load_workbook

    sheets = {}
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise EarbenchError(f"{name}: it unpacks to over 1 GB. Save the table as CSV.")
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            for sheet in sorted(book.worksheets, key=lambda each: each.sheet_state != "visible"):
                sheet.reset_dimensions()  # writers often misstate them
                rows = (
                    (line, ["" if value is None else str(value) for value in values])
                    for line, values in enumerate(sheet.iter_rows(values_only=True), 1)
                )
                sheets[sheet.title] = [row for row in rows if "".join(row[1]).strip()]
    except EarbenchError:
        raise
    except Exception as error:  # openpyxl lets through whatever zip and XML parsers raise
        raise UnknownFormatError(
            f"{name}: this is not a readable .xlsx workbook ({error}). Save it again, or as CSV."
        ) from error
    return {title: rows for title, rows in sheets.items() if rows}
