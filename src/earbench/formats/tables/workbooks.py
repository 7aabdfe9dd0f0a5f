"""The rows of an .xlsx workbook."""

import io
import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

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

    sheets = {}
    limits = _SizeLimits(name)
    try:
        with ZipFile(io.BytesIO(content)) as archive:
            limits.check_archive(len(content), sum(x.file_size for x in archive.infolist()))
        with warnings.catch_warnings(action="ignore"):  # about styles, which do not matter here
            book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            for sheet in sorted(book.worksheets, key=lambda each: each.sheet_state != "visible"):
                sheet.reset_dimensions()  # writers often misstate them
                sheets[sheet.title] = list(limits.rows(sheet.iter_rows(values_only=True)))
    except (EarbenchError, MemoryError):
        raise
    except Exception as error:  # openpyxl lets through whatever zip and XML parsers raise
        raise UnknownFormatError(
            f"{name}: this is not a readable .xlsx workbook ({error}). Save it again, or as CSV."
        ) from error
    return {title: rows for title, rows in sheets.items() if rows}


@dataclass
class _SizeLimits:
    """Limits on a workbook's size, as a small file can unpack to a vast table."""

    name: str
    cells: int = 0
    characters: int = 0

    def check_archive(self, packed: int, unpacked: int) -> None:
        if unpacked > _MAX_UNPACKED_BYTES:
            raise self._error("it unpacks to over 1 GB")
        if unpacked > max(_SMALL_BYTES, packed * _MAX_PACKING):
            raise self._error(f"it unpacks to over {_MAX_PACKING} times its size")

    def rows(self, sheet: Iterable[Sequence[object]]) -> Iterator[Row]:
        """Yield the rows that are not blank."""
        for line, values in enumerate(sheet, 1):
            cells = ["" if value is None else str(value) for value in values]
            self.cells += len(cells)
            self.characters += len(text := "".join(cells))
            if line > _MAX_ROWS:
                raise self._error(f"a sheet has over {_MAX_ROWS:,} rows")
            if self.cells > _MAX_CELLS:
                raise self._error(f"it has over {_MAX_CELLS:,} cells, counting blank ones")
            if self.characters > _MAX_UNPACKED_BYTES:
                raise self._error("its cells hold over 1 GB of text")
            if text.strip():
                yield line, cells

    def _error(self, problem: str) -> EarbenchError:
        return EarbenchError(f"{self.name}: {problem}. Save the table as CSV.")
