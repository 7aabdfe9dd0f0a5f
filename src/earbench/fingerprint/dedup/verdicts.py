"""Deciding whether two tracks are duplicates.

They are only if a match covers both, their peaks agree throughout, and so do the spectrograms of
their decoded files.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

from earbench.errors import AudioError
from earbench.fingerprint.analysis.peaks import FRAMES_PER_S, Peaks
from earbench.fingerprint.dedup.alignment import Alignment
from earbench.fingerprint.dedup.pairs import Pair, keep
from earbench.fingerprint.dedup.peak_comparison import are_same_throughout, differ_somewhere
from earbench.fingerprint.dedup.spectrogram_comparison import read_spectrogram, spectrograms_agree
from earbench.fingerprint.store.catalogue import Entry
from earbench.fingerprint.store.storage import Storage

# With fewer peaks, about 5 s of sound, a copy in another format is not always recognised.
FEWEST_PEAKS = 50
_MOST_SPECTROGRAMS_KEPT = 32


class Judge:
    """Judges pairs of the `entries`, and saves what it learns by decoding their files."""

    def __init__(
        self, storage: Storage, entries: Mapping[int, Entry], saved: Iterable[Pair]
    ) -> None:
        self._storage = storage
        self._entries = entries
        self._read = lru_cache(_MOST_SPECTROGRAMS_KEPT)(read_spectrogram)
        self._files_agree = {x.both: x.files_agree for x in saved if x.files_agree is not None}

    def are_duplicates(self, pair: Pair) -> bool:
        """Say whether a pair's tracks are the same sound from end to end."""
        if not pair.may_be_full:
            return False
        one, other = self._entries[pair.track], self._entries[pair.other]
        if one.digest and one.digest == other.digest:
            return True
        ours, theirs = self._storage.fingerprint(one.id), self._storage.fingerprint(other.id)
        if ours is None or theirs is None or min(len(ours), len(theirs)) < FEWEST_PEAKS:
            return False
        peaks = ours.peaks()
        if not are_same_throughout(peaks, theirs.peaks(), pair.match):
            return False
        # Tracks that were stored from samples have no files, so their fingerprints decide.
        return not (one.real_path and other.real_path) or self._compare_files(pair, peaks)

    def differ_somewhere(self, one: int, other: int, alignment: Alignment) -> bool:
        """Say whether two tracks' peaks show a difference that poor quality does not explain."""
        ours, theirs = self._storage.fingerprint(one), self._storage.fingerprint(other)
        if ours is None or theirs is None:
            return True
        return differ_somewhere(ours.peaks(), theirs.peaks(), alignment)

    def _compare_files(self, pair: Pair, peaks: Peaks) -> bool:
        both = pair.both
        if both not in self._files_agree:
            try:
                ours = self._read(self._entries[pair.track].track.path)
                theirs = self._read(self._entries[pair.other].track.path)
            except AudioError:
                return False
            agree = spectrograms_agree(ours, theirs, pair.match, peaks.time / FRAMES_PER_S)
            keep(self._storage.catalogue, [replace(pair, role="judged", files_agree=agree)])
            self._files_agree[both] = agree
        return self._files_agree[both]
