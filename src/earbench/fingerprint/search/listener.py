"""Matching a live stream, or any sound that arrives in blocks."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from earbench.audio import Mixer, Samples
from earbench.errors import AudioError
from earbench.fingerprint.analysis.downsample import resampler_from
from earbench.fingerprint.analysis.peaks import FRAMES_PER_S, PeakFinder
from earbench.fingerprint.search.occurrences import Match
from earbench.fingerprint.search.scanner import Scanner

# Finding peaks in less sound than this at a time would cost more than it gains.
_STEP_S = 2.0
_PIECE_SAMPLES = 1 << 17


class Listener:
    """Follows one stream of any length in constant memory. `Index.listen` makes one.

    >>> from earbench.audio import read_audio
    >>> index, tune = Index(), read_audio("music/tune 0.wav", sample_rate=8000).samples
    >>> _ = index.store_samples("theme", tune, 8000)
    >>> listener = index.listen(8000)
    >>> listener.hear(tune[: 6 * 8000])
    []
    >>> [(match.path, match.ongoing) for match in listener.announce()]
    [('theme', True)]
    >>> [(match.path, match.ongoing) for match in listener.finish()]
    [('theme', False)]
    """

    def __init__(self, scanner: Scanner, finder: PeakFinder, sample_rate: int) -> None:
        self._scanner = scanner
        self._resampler = resampler_from(sample_rate)
        self._finder = finder
        self._mixer = Mixer()
        self._taken_s = 0.0

    def hear(self, samples: NDArray[Any]) -> list[Match]:
        """Take the next samples, and return the matches that are now over."""
        matches = []
        for piece in mono_pieces(samples, self._mixer):
            self._finder.hear(self._resampler.convert(piece))
            if self._finder.duration - self._taken_s >= _STEP_S:
                matches += self._catch_up()
        return matches

    def announce(self) -> list[Match]:
        """Search the latest sound now. Each occurrence that still goes on is returned once."""
        return self._catch_up() + self._scanner.announce(self._finder.settled)

    def finish(self) -> list[Match]:
        """End the stream, and return its remaining matches."""
        self._finder.hear(self._resampler.flush())
        length = self._finder.duration * FRAMES_PER_S
        matches = self._scanner.feed(self._finder.take(last=True), length)
        return matches + self._scanner.finish(length)

    def _catch_up(self) -> list[Match]:
        self._taken_s = self._finder.duration
        return self._scanner.feed(self._finder.take(), self._finder.settled)


def mono_pieces(samples: NDArray[Any], mixer: Mixer | None = None) -> Iterator[Samples]:
    """Cut up floats or signed integers, shaped (frames,) or (frames, channels), as mono floats."""
    samples = np.asarray(samples)
    if samples.ndim not in (1, 2) or samples.dtype.kind not in "fi":
        raise AudioError(
            "Samples must be floats or signed integers shaped (frames,) or (frames, channels), "
            f"not {samples.dtype} shaped {samples.shape}."
        )
    if samples.ndim == 2 and 0 < len(samples) <= 8 and samples.shape[1] > 64:
        raise AudioError(
            f"Samples shaped {samples.shape} have their channels first. Transpose them."
        )
    mixer = mixer or Mixer()
    for first in range(0, len(samples), _PIECE_SAMPLES):
        piece = samples[first : first + _PIECE_SAMPLES].astype(np.float32)
        if samples.dtype.kind == "i":
            # Plain Python integers become 64 bits wide, whatever their scale was.
            piece /= 2 ** (15 if samples.itemsize == 8 else 8 * samples.itemsize - 1)
        if not np.isfinite(piece).all():
            raise AudioError("Some samples are NaN or infinite.")
        yield piece if piece.ndim == 1 else mixer.mix(list(piece.T))
