"""The one writer of the files that users ask for, such as reports, thresholds and audio.

It replaces a file only if earbench wrote that file for the same purpose, and the file is not an
input of the command. Whatever else is at the path is kept, whether it is a recording, a suite, a
label table or something that earbench knows nothing about. Files are told apart by their content
and their inode, so the spelling of a path and links to it make no difference.

Most outputs are recognised by their text. For the others, such as audio, a digest is remembered
in the user's data folder, or in `$EARBENCH_HOME` if that folder cannot be written.
"""

import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from earbench.errors import EarbenchError
from earbench.support.cache import Cache, data_digest, drafting, file_digest, is_stream

# A signature is looked for in this much of a file's start and end.
_SIGNATURE_BYTES = 1 << 16
# An empty file with another ending may be a label table that says "nothing happens here".
_NEVER_LABELS = (".html", ".md", ".tex", ".json", ".xml", ".npy", ".png", ".svg", ".pdf", ".jpg")


@dataclass(frozen=True)
class Kind:
    """A purpose for which files are written, and how to recognise an earlier such file."""

    # As in "this is not a report that earbench wrote".
    noun: str
    # Regular expressions, of which the file matches one. With none, its digest is remembered.
    signatures: tuple[bytes, ...] = ()
    advice: str = "Choose another name, or delete the file first."


REPORT = Kind(
    "a report or run",
    (
        rb'\A\s*\{\s*"format_version":\s*\d+,\s*"id":\s*"[^"]*",\s*"kind":',
        # The same after a formatter has sorted the keys.
        rb'(?s)\A\s*\{\s*"cases":.*"format_version":.*"subject":[^\n]*,\s*"warnings":',
        rb"(?s)\A\s*<!doctype html>.{0,5000}\xc2\xb7 earbench \w+</title>",
        rb'\A<\?xml[^>]*>\s*<testsuites name="earbench"',
        rb"\A## earbench \w+",
        rb"\A% Run [^\n]*These tables need \\usepackage",
        rb"\Asuite,tool,type,basis,true_positives,",
        rb"\A[\w,]*metric,value,interval_low,interval_high,unit\r?\n",
    ),
)
THRESHOLDS = Kind(
    "a file of thresholds",
    (
        rb"\Alabel[,\t]threshold[,\t]format_version\r?\n",
        rb'\A\{\s*"format_version":\s*\d+,\s*"thresholds":',
    ),
)
FIGURE = Kind("a figure", (rb"<dc:title>earbench</dc:title>", rb"/Creator \(earbench\)"))
AUDIO = Kind("a sound file", advice="Choose another name, or add --overwrite.")
STEP_OUTPUT = Kind("a step's output", advice="Write it in {HOSTDIR}, or delete the file first.")

# The outputs of the current command that exist already, by device and inode.
_planned: ContextVar[dict[tuple[int, int], Path] | None] = ContextVar("planned", default=None)
# The empty files that this process has made to reserve their names.
_claimed: set[Path] = set()


@contextmanager
def planned(
    files: Sequence[tuple[Path | None, Kind]],
    folders: Sequence[Path | None] = (),
    inputs: Iterable[Path] = (),
) -> Iterator[None]:
    """Check a command's outputs before its work starts, and make their folders.

    Within the block, `declare_inputs` refuses to read a file that one of them would replace.
    """
    wanted = [(path, kind) for path, kind in files if path and not is_stream(path)]
    all_folders = [*(path.parent for path, _ in wanted), *filter(None, folders)]
    _require_distinct([path for path, _ in wanted], all_folders)
    known_inputs = list(inputs)
    for path, kind in wanted:
        require_replaceable(path, kind, inputs=known_inputs)
    for folder in all_folders:
        if folder.exists() and not folder.is_dir():
            raise EarbenchError(f"{folder} is a file, and a folder is needed. Choose another name.")
        folder.mkdir(parents=True, exist_ok=True)
        if not os.access(folder, os.W_OK):
            raise EarbenchError(f"{folder.absolute()}: cannot write to this folder.")
    token = _planned.set({inode: path for path, _ in wanted if (inode := _inode(path))})
    try:
        yield
    finally:
        _planned.reset(token)


def claim(path: Path) -> None:
    """Reserve a new name for a later `write`. Raise `FileExistsError` if it is taken."""
    path.touch(exist_ok=False)
    _claimed.add(path.resolve())


def declare_inputs(paths: Iterable[Path]) -> None:
    """Say that the command reads these files. Raise if it was asked to write over one of them."""
    existing = _planned.get()
    if not existing:
        return
    for path in paths:
        if (inode := _inode(path)) in existing:
            raise _input_error(existing[inode])


def require_replaceable(
    path: Path, kind: Kind, *, inputs: Iterable[Path] = (), overwrite: bool = False
) -> None:
    """Raise `EarbenchError` if writing at `path` would lose something.

    With `overwrite`, the user allows any file but the `inputs` to be replaced.
    """
    if path.is_dir():
        raise EarbenchError(f"{path} is a folder. Give the name of a file.")
    if not path.exists() or is_stream(path):
        return
    if _inode(path) in map(_inode, inputs):
        raise _input_error(path)
    if not os.access(path, os.W_OK):
        raise EarbenchError(f"{path} is read-only, so it is kept. Choose another name.")
    if not (overwrite or _is_placeholder(path) or was_written(path, kind)):
        raise EarbenchError(
            f"{path} exists and is not {kind.noun} that earbench wrote, so it would be lost. "
            f"{kind.advice}"
        )


def was_written(path: Path, kind: Kind) -> bool:
    """Whether the file is an earlier output of this kind."""
    if not path.is_file():
        return False
    if kind.signatures:
        sample = _start_and_end(path)
        return any(re.search(signature, sample) for signature in kind.signatures)
    digests = [x for store in _digest_stores() for x in _remembered(store, path, kind)]
    return bool(digests) and file_digest(path) in digests


def write(path: Path, content: bytes, kind: Kind, *, inputs: Iterable[Path] = ()) -> None:
    """Write an output whole or not at all, unless that would lose something."""
    with writing(path, kind, inputs=inputs) as draft:
        draft.write_bytes(content)


@contextmanager
def writing(
    path: Path, kind: Kind, *, inputs: Iterable[Path] = (), overwrite: bool = False
) -> Iterator[Path]:
    """Give a temporary file to fill, which then takes the place of `path`."""
    # Permission to replace a link does not extend to the file that it points to.
    if overwrite and path.is_symlink() and path.is_file() and not was_written(path, kind):
        require_replaceable(path, kind, inputs=inputs, overwrite=True)
        path.unlink()
    with drafting(path) as draft:
        yield draft
        if is_stream(path):
            return
        # The check comes last, since a file may have appeared while the draft was made.
        loses_nothing = _is_same_content(draft, path)
        require_replaceable(path, kind, inputs=inputs, overwrite=overwrite or loses_nothing)
        if not kind.signatures:
            _remember(path, kind, file_digest(draft))


def _require_distinct(files: list[Path], folders: list[Path]) -> None:
    real_folders = [Path(os.path.realpath(folder)) for folder in folders]
    seen: set[object] = set()
    for path in files:
        real = Path(os.path.realpath(path))
        identity = _inode(path) or real
        is_new_folder = not real.exists() and any(x.is_relative_to(real) for x in real_folders)
        if identity in seen or is_new_folder:
            raise EarbenchError(
                f"{path} is named for two outputs. They each need a file of their own."
            )
        seen.add(identity)


def _input_error(path: Path) -> EarbenchError:
    return EarbenchError(
        f"{path}: this would overwrite an input. Outputs each need a file of their own."
    )


def _inode(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _is_placeholder(path: Path) -> bool:
    """Whether it is an empty file that was made to be filled, as `mktemp` and CI services do."""
    real = path.resolve()
    if real.stat().st_size:
        return False
    if real in _claimed:
        return True
    is_temporary = real.parent == Path(tempfile.gettempdir()).resolve()
    return is_temporary or not real.suffix or real.suffix.lower() in _NEVER_LABELS


def _is_same_content(draft: Path, path: Path) -> bool:
    is_same_size = path.is_file() and path.stat().st_size == draft.stat().st_size
    return is_same_size and file_digest(path) == file_digest(draft)


def _start_and_end(path: Path) -> bytes:
    with path.open("rb") as file:
        start = file.read(_SIGNATURE_BYTES)
        file.seek(max(len(start), path.stat().st_size - _SIGNATURE_BYTES))
        return start + file.read()


def _digest_stores() -> list[Cache]:
    from platformdirs import user_data_path

    folders = [user_data_path("earbench")]
    if home := os.environ.get("EARBENCH_HOME"):
        folders.append(Path(home))
    return [Cache(folder / "written") for folder in folders]


def _store_key(path: Path, kind: Kind) -> str:
    return data_digest(os.path.realpath(path), kind.noun)


def _remembered(store: Cache, path: Path, kind: Kind) -> list[str]:
    try:
        return list(store.get(_store_key(path, kind)) or [])
    except OSError:
        return []


def _remember(path: Path, kind: Kind, digest: str) -> None:
    """Keep the previous digest too, in case the command is killed before the file is replaced."""
    for store in _digest_stores():
        # Without the entry, the worst outcome is that the next command refuses to replace the file.
        with suppress(OSError):
            store.put(_store_key(path, kind), [digest, *_remembered(store, path, kind)[:1]])
            return
