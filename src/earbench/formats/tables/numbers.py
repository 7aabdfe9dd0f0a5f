"""Numbers as people and spreadsheets write them."""

import math
import re
from collections.abc import Callable, Iterable, Sequence

LARGEST = 1e15
"""The most seconds or hertz. Far beyond it, sums and products overflow."""

_PLAIN = r"[-+−]?(?:\d+(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d+)?"
_GROUPED = (
    r"[-+−]?[1-9]\d{0,2}"
    r"(?:(?:,\d{3})+\.\d*|(?:\.\d{3})+,\d*|(?:,\d{3}){2,}|(?:['’ \xa0\u202f]\d{3})+(?:[.,]\d*)?)"
)
_CLOCK = r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)"

_is_plain = re.compile(_PLAIN).fullmatch
_is_grouped = re.compile(_GROUPED).fullmatch
_is_clock = re.compile(_CLOCK).fullmatch
could_be_thousands = re.compile(r"\s*-?[1-9]\d{0,2}[.,]\d{3}\s*").fullmatch

looks_numeric = re.compile(
    rf"\s*(?:{_PLAIN}|{_GROUPED}|{_CLOCK}|[-+]?(?:nan|inf|infinity))\s*", re.IGNORECASE
).fullmatch
"""Whether a cell was meant as a number, valid or not."""


def parse_number(text: str) -> float:
    """Read a finite number with a decimal point or comma. Raise ValueError for anything else."""
    digits = text.strip()
    if not _is_plain(digits):
        if not _is_grouped(digits):
            raise ValueError(f"{text!r} is not a number")
        if "," in digits and "." in digits:
            digits = digits.replace(min(",.", key=digits.index), "")
        elif digits.count(",") > 1:
            digits = digits.replace(",", "")
        digits = re.sub(r"['’\s]", "", digits)
    value = float(digits.replace(",", ".").replace("−", "-"))
    if math.isinf(value):
        raise ValueError(f"{text!r} is too large")
    return value


def parse_clock(text: str) -> float | None:
    """Return the seconds in `m:ss` or `h:mm:ss`, or None if the text is neither."""
    if not (match := _is_clock(text.strip())):
        return None
    hours, minutes, seconds = match.groups()
    return round(float(hours or 0) * 3600 + float(minutes) * 60 + parse_number(seconds), 9)


def find_doubtful(
    columns: Iterable[tuple[str, Sequence[str]]], is_often_grouped: Callable[[str, str], bool]
) -> tuple[int, str] | None:
    """Find a `1,234` or `1.234` that may be a thousand times what it seems: its row, and why.

    Its mark is taken as decimal if some cell shows that it is. Failing that, it is ambiguous if the
    other mark is in use too, or if `is_often_grouped(field, mark)`.
    """
    certain: set[str] = set()
    doubtful: dict[str, tuple[int, str, str]] = {}
    for field, cells in columns:
        text = "".join(cells)
        for mark in [mark for mark in ",." if mark not in certain and mark in text]:
            for row, cell in enumerate(cells):
                if mark not in cell:
                    continue
                if could_be_thousands(cell):
                    doubtful.setdefault(mark, (row, field, cell.strip()))
                elif cell.rfind(mark) == max(cell.rfind(","), cell.rfind(".")):
                    certain.add(mark)
                    break
    for mark, (row, field, cell) in doubtful.items():
        other_marks = (certain | doubtful.keys()) - {mark}
        if mark not in certain and (other_marks or is_often_grouped(field, mark)):
            return row, describe_ambiguous(field, cell, mark)
    return None


def describe_ambiguous(field: str, cell: str, mark: str) -> str:
    """Say that a number's mark may be decimal or may group thousands, and what to do."""
    return (
        f"the {field} {cell!r} may be {cell.replace(mark, '')} or {parse_number(cell):g}. "
        "Save the numbers without thousands separators, and with one kind of decimal mark."
    )
