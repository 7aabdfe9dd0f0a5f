"""The rows of an .xlsx workbook, within limits, as a small file can unpack to a vast table."""

import io
import warnings
from collections.abc import Iterator
from typing import Any

from earbench.errors import EarbenchError
from earbench.formats.annotations import UnknownFormatError
from earbench.formats.tables.table import Row

_MAX_UNPACKED_BYTES = 1 << 30
# Real tables pack to a twentieth at best, since each cell has its own address.
_MAX_PACKING = 100
_SMALL_BYTES = 1 << 22
_MAX_ROWS = 1 << 20  # as in Excel
_MAX_CELLS = 30_000_000


def is_workbook(content: bytes) -> bool:
    """Whether the content is a zip archive, as every .xlsx file is."""
    return content.startswith(b"PK\x03\x04")


def read_sheets(content: bytes, name: str) -> dict[str, list[Row]]:
    """Return the non-empty rows of each sheet that has any, as text. Hidden sheets come last."""
    from zipfile import ZipFile

    from openpyxl import load_workbook

    sheets: dict[str, list[Row]] = {}
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            unpacked = sum(entry.file_size for entry in archive.infolist())
        if unpacked > _MAX_UNPACKED_BYTES:
            raise _too_large(name, "it unpacks to over 1 GB")
        if unpacked > max(_SMALL_BYTES, len(content) * _MAX_PACKING):
            raise _too_large(name, f"it unpacks to over {_MAX_PACKING} times its size")
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            for title, row in _rows(book, name):
                sheets.setdefault(title, []).append(row)
    except (EarbenchError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever zip and XML parsers raise
        raise UnknownFormatError(
            f"{name}: this is not a readable .xlsx workbook ({error}). Save it again, or as CSV."
        ) from error
    return sheets


def _rows(book: Any, name: str) -> Iterator[tuple[str, Row]]:
    """Yield each row that is not blank, after the title of its sheet."""
    cell_count = characters = 0
    for sheet in sorted(book.worksheets, key=lambda each: each.sheet_state != "visible"):
        sheet.reset_dimensions()  # writers often misstate them
        for line, values in enumerate(sheet.iter_rows(values_only=True), 1):
            cells = ["" if value is None else str(value) for value in values]
            cell_count += len(cells)
            characters += len(text := "".join(cells))
            if line > _MAX_ROWS:
                raise _too_large(name, f"a sheet has over {_MAX_ROWS:,} rows")
            if cell_count > _MAX_CELLS:
                raise _too_large(name, f"it has over {_MAX_CELLS:,} cells, counting blank ones")
            if characters > _MAX_UNPACKED_BYTES:
                raise _too_large(name, "its cells hold over 1 GB of text")
            if text.strip():
                yield sheet.title, (line, cells)


def _too_large(name: str, problem: str) -> EarbenchError:
    return EarbenchError(f"{name}: {problem}. Save the table as CSV.")
