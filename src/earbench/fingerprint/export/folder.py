"""Writing a kit: the index, the listener's sources, and on request the index as a C array."""

from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from earbench.errors import EarbenchError
from earbench.fingerprint.export.index_file import MAGIC
from earbench.support import outputs
from earbench.support.folders import files_under

SOURCES = Path(__file__).with_name("kit")
INDEX_NAME = "index.bin"
ARRAY_NAME = "index_array.c"

_ARRAY_TITLE = "/* This is index.bin as an array. `earbench fingerprint export` wrote it. */"
_BYTES_IN_A_LINE = 24
_SOURCE_SUFFIXES = (".c", ".h", ".html", ".js", ".ld", ".md")
_ADVICE = "Choose another folder, or move the file away first."
_INDEX = outputs.Kind("a listener's index", (rb"\A" + MAGIC,), _ADVICE)
# These are told by their digests, so that a source that the user has edited is kept.
_SOURCE = outputs.Kind("an unchanged file of a kit", advice=_ADVICE)
_ARRAY = outputs.Kind("an index as a C array", (rb"\A/\* This is index\.bin as an array",), _ADVICE)


def source_files() -> Iterator[Path]:
    """Yield the files that every kit gets, from within the package."""
    yield SOURCES / "Makefile"
    yield from files_under(SOURCES, _SOURCE_SUFFIXES)


def write_kit(folder: Path, index: bytes, *, c_array: bool = False) -> None:
    """Write a kit, or bring one up to date. If a user's file is in the way, write nothing."""
    files = {folder / x.relative_to(SOURCES): (x.read_bytes(), _SOURCE) for x in source_files()}
    files[folder / INDEX_NAME] = index, _INDEX
    # A copy that was left as it is would go on naming the tracks of an earlier export.
    if c_array or outputs.was_written(folder / ARRAY_NAME, _ARRAY):
        files[folder / ARRAY_NAME] = as_c_array(index), _ARRAY
    if outputs.was_written(folder / "web" / INDEX_NAME, _INDEX):
        files[folder / "web" / INDEX_NAME] = index, _INDEX
    # A file that is right already keeps its date, so that `make` has less to do.
    changed = {path: file for path, file in files.items() if not _holds(path, file[0])}
    with outputs.planned([(path, kind) for path, (_, kind) in changed.items()]):
        # All are drafted before any is put in place, so a full disk leaves the old kit whole.
        try:
            with ExitStack() as drafts:
                for path, (content, kind) in changed.items():
                    drafts.enter_context(outputs.writing(path, kind)).write_bytes(content)
        except OSError as error:
            raise EarbenchError(f"{folder}: cannot write the kit: {error.strerror}.") from error


def as_c_array(index: bytes) -> bytes:
    """Return C source that defines an index. It holds only numbers, so no name becomes code."""
    rows = (index[at : at + _BYTES_IN_A_LINE] for at in range(0, len(index), _BYTES_IN_A_LINE))
    lines = [
        _ARRAY_TITLE,
        "",
        "#include <stddef.h>",
        "",
        f"const size_t earbench_index_size = {len(index)};",
        "const unsigned char earbench_index_bytes[] = {",
        *(",".join(map(str, row)) + "," for row in rows),
        "};",
        "",
    ]
    return "\n".join(lines).encode()


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content
