"""Cutting excerpts out of recordings, as they were when a run heard them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from earbench.audio import Audio, Samples, open_audio
from earbench.cache import file_digest
from earbench.errors import AudioError

# In these a place is reached without decoding all that comes before it.
_SEEKABLE = frozenset((".wav", ".flac", ".aif", ".aiff", ".w64", ".rf64"))

Window = tuple[float, float]


@dataclass(frozen=True)
class Source:
    """A recording. Times count from `offset` seconds into its file."""

    path: str
    digest: str | None = None
    offset: float = 0.0


def cut(source: Source, windows: Iterable[Window]) -> Iterator[tuple[Window, Audio]]:
    """Yield each window's sound, or raise `AudioError` if the file is not what it was."""
    path = Path(source.path)
    if not path.is_file():
        raise AudioError(f"{path} has been moved or deleted.")
    if source.digest and file_digest(path) != source.digest:
        raise AudioError(f"{path} has changed since the run.")
    ordered = sorted(set(windows))
    for group in (
        ([window] for window in ordered) if path.suffix.lower() in _SEEKABLE else [ordered]
    ):
        with open_audio(path) as stream:
            blocks = stream.blocks(start=source.offset + group[0][0])
            yield from slice_blocks(blocks, stream.sample_rate, group, begins=group[0][0])


def slice_blocks(
    blocks: Iterable[Samples], rate: int, windows: list[Window], *, begins: float = 0.0
) -> Iterator[tuple[Window, Audio]]:
    """Take sorted windows from a stream in one pass, holding only what they still need."""
    pending = iter(blocks)
    held, held_from = np.empty(0, np.float32), 0
    for window in windows:
        first, stop = (round((time - begins) * rate) for time in window)
        while True:
            dropped = min(max(first - held_from, 0), len(held))
            held, held_from = held[dropped:], held_from + dropped
            if held_from + len(held) >= stop or (block := next(pending, None)) is None:
                break
            held = np.concatenate([held, block])
        yield window, Audio(held[: max(stop - held_from, 0)], rate)
