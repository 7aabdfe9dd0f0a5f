"""An .xlsx workbook, one of whose sheets is a table of events."""

from collections.abc import Mapping
from functools import partial

from earbench.formats.annotations import Annotations
from earbench.formats.fields.tiers import read_chosen_rows
from earbench.formats.tables.reading import read_workbook
from earbench.formats.tables.workbooks import is_workbook


def recognises(content: bytes, name: str) -> bool:
    """Whether the content is packed as a workbook is."""
    return is_workbook(content)


def parse(content: bytes, *, name: str, columns: Mapping[str, str]) -> Annotations:
    """Read the sheet that the user chose, or else the first that holds events."""
    return read_chosen_rows(partial(read_workbook, content, name), columns, name)
