"""A user's embeddings: saved in files, or made by their function."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np

from earbench.commands.synthesis.folder_run import FolderRun
from earbench.commands.synthesis.folders import list_files
from earbench.core.events import Floats
from earbench.errors import EarbenchError, ToolError
from earbench.support.seeding import seeded
from earbench.support.user_code import describe_error, load_attribute
from earbench.synth.models.synthesizer import require_room
from earbench.synth.sets.embedding import (
    Embed,
    as_rows,
    embed_samples,
    load_pretrained,
    pretrained_source,
)
from earbench.tools.python.hosting import Host, hosting
from earbench.tools.supervision import Allowance

_SUFFIXES = (".npy", ".npz")


def holds_embeddings(path: Path, others: list[Path]) -> bool:
    """Tell whether a path is a file of embeddings, or a folder with such files and no audio."""
    if not path.is_dir():
        return path.suffix.lower() in _SUFFIXES
    return not list_files(path, others) and bool(list_files(path, others, _SUFFIXES))


def read_embeddings(path: Path, others: list[Path]) -> dict[str, Floats]:
    """Return each recording's rows. An array is a recording, unless it is all there is."""
    recordings = {}
    for name, file in list_files(path, others, _SUFFIXES).items():
        with file.open("rb") as stream:
            try:
                loaded = np.load(stream, allow_pickle=False)
                is_one = isinstance(loaded, np.ndarray)
                arrays = {name: loaded} if is_one else {f"{name}:{x}": loaded[x] for x in loaded}
            # For a damaged file, NumPy passes on whatever zipfile, zlib or tokenize raises.
            except Exception as error:
                raise EarbenchError(
                    f"{file}: this is not an array of numbers saved by numpy.save or numpy.savez. "
                    "If it is damaged, save it again."
                ) from error
        for key, array in arrays.items():
            try:
                recordings[key] = as_rows(array)
            except ValueError as error:
                raise EarbenchError(f"{file}: the array {error}.") from error
    if not recordings:
        raise EarbenchError(f"{path}: this holds no embeddings.")
    if len(recordings) > 1:
        return recordings
    (rows,) = recordings.values()
    return {f"row {index}": row[None] for index, row in enumerate(rows)}


@contextmanager
def hosted_embed(embed: Embed | str, allowance: Allowance) -> Iterator[Host[Embed]]:
    """Load a model or `file.py:function` in a supervised child. A live function stays here."""
    if not isinstance(embed, str):
        yield Host(_load_embed(embed))
        return
    source = pretrained_source(embed, Path.cwd())
    load = partial(load_pretrained, source) if source else partial(_load_embed, embed)
    with hosting(embed, load, allowance) as host:
        # Loaded now, so that a mistake is reported before any pair is measured.
        host.apply(callable)
        yield host


def _load_embed(embed: Embed | str) -> Embed:
    try:
        with seeded(0):
            function = load_attribute(embed) if isinstance(embed, str) else embed
    except EarbenchError:
        raise
    except (Exception, SystemExit) as error:
        raise ToolError(f"--embed {embed}: loading it raised {describe_error(error)}") from error
    if not callable(function):
        raise EarbenchError(f"--embed {embed}: this is not a function of (samples, sample_rate).")
    return function


def require_embeddable(work: FolderRun) -> None:
    """Refuse a recording that is too long to be held whole."""
    for path, (sound, *_) in work.sounds.items():
        require_room(path, sound.length / sound.sample_rate, sound.sample_rate)


def embed_files(host: Host[Embed], files: Mapping[str, Path], work: FolderRun) -> dict[str, Floats]:
    """Embed one file at a time, since a model may not be safe in threads."""
    recordings = {}
    for name, path in files.items():
        parts = []
        for sound in work.sounds[path]:
            samples = np.concatenate(list(sound.blocks()))
            call = partial(embed_samples, samples, sound.sample_rate, work.options.seed)
            try:
                parts.append(host.apply(call, len(samples) / sound.sample_rate))
            except ToolError as error:
                raise ToolError(f"{path}: {error}") from error
        recordings[name] = np.concatenate(parts)
        if work.progress:
            work.progress(len(recordings), len(files))
    return recordings
