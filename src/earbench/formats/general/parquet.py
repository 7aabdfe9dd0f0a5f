"""A Parquet table, such as BirdNET-Analyzer writes. It is read by pyarrow, which is an extra."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from earbench.errors import EarbenchError
from earbench.formats.annotations import Annotations
from earbench.formats.fields.columns import how_to_name
from earbench.formats.fields.interpret import interpret
from earbench.formats.tables.table import Table, check_size

_MAGIC = b"PAR1"
_MAX_UNPACKED_BYTES = 2 << 30


def parse(content: bytes, name: str, columns: Mapping[str, str]) -> Annotations | None:
    """Read Parquet.

    Any table that would be read as CSV is read as Parquet too. This needs the `parquet` extra.
    """
    # A table in text may begin with a column called PAR1.
    if not (content.startswith(_MAGIC) and (content.endswith(_MAGIC) or b"\0" in content[:1024])):
        return None
    try:
        import pyarrow
        from pyarrow.parquet import ParquetFile
    except ImportError:
        raise EarbenchError(
            f"{name}: reading Parquet needs pyarrow. Run: pip install 'earbench[parquet]'"
        ) from None
    try:
        file = ParquetFile(pyarrow.BufferReader(content))
        check_size(name, file.metadata.num_rows, file.metadata.num_columns)
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if sum(group.total_byte_size for group in groups) > _MAX_UNPACKED_BYTES:
            raise EarbenchError(f"{name}: it unpacks to over 2 GB. Split it into smaller files.")
        # A pool of threads would not survive the forking of workers.
        data = file.read(use_threads=False)
        # pandas stores an index without a name under a name of its own.
        kept = [at for at, key in enumerate(data.column_names) if not key.startswith("__index_")]
        table = Table(
            name,
            [data.column_names[at] for at in kept],
            [partial(_cells, data.column(at)) for at in kept],
            data.num_rows,
            lambda row: f"row {row + 1}",
            is_text=False,
        )
        read = interpret(table, columns, "parquet")
    except (pyarrow.ArrowException, OSError, UnicodeError) as error:
        raise EarbenchError(
            f"{name}: this is not a readable Parquet file ({error}). Write it again, or as CSV."
        ) from None
    for field in ("file", "label", "labels"):
        if read.columns.get(field) in data.column_names:
            _check_flat(data.schema.field(read.columns[field]), field, name)
    return read


def _check_flat(column: Any, field: str, name: str) -> None:
    from pyarrow import types

    kind = column.type
    if field != "file" and (types.is_list(kind) or types.is_large_list(kind)):
        kind = kind.value_type
    if types.is_nested(kind):
        raise EarbenchError(
            f"{name}: the column {column.name!r} holds nested values, which are no {field}. "
            f"Choose another column (or none) with {how_to_name(field)}."
        )


def _cells(column: Any) -> list[Any]:
    import pyarrow
    from pyarrow import types

    if types.is_duration(column.type):
        return [None if cell is None else cell.total_seconds() for cell in column.to_pylist()]
    if types.is_float32(column.type):
        # By way of text, 0.81 stays 0.81 and does not become 0.8100000023841858.
        column = column.cast(pyarrow.string()).cast(pyarrow.float64())
    elif types.is_temporal(column.type):
        column = column.cast(pyarrow.string())
    cells: list[Any] = column.to_pylist()
    return cells
