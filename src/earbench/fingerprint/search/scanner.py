"""Searching a query of any length, window by window, in constant memory.

In each window the open occurrences are extended first, and then new ones are looked for. An
occurrence closes once its track has not been heard for a while, and is then reported as a match.
"""

import math
from collections.abc import Container
from dataclasses import replace
from typing import NamedTuple, Self

from earbench.fingerprint.analysis.hashes import BLOCK_FRAMES
from earbench.fingerprint.analysis.peaks import FRAMES_PER_S, Peaks
from earbench.fingerprint.analysis.spectrogram import SpectrumHistory
from earbench.fingerprint.search.align import Excerpt
from earbench.fingerprint.search.chance import brevity_handicap, handicap
from earbench.fingerprint.search.effort import THOROUGH, Effort
from earbench.fingerprint.search.hits import Line
from earbench.fingerprint.search.occurrences import Match, Occurrence, resolve_overlaps
from earbench.fingerprint.search.sound import SoundExcerpt
from earbench.fingerprint.search.window import WindowSearch
from earbench.fingerprint.store.segment import DamagedSegmentError
from earbench.fingerprint.store.storage import Storage

# An occurrence outlasts an interruption this long, or a longer silence of its own.
_LONGEST_GAP = 12 * FRAMES_PER_S
_FEWEST_MISSED_PEAKS = 60
# How far back an occurrence can be traced from where it was first recognised.
_HISTORY = 15 * 60 * FRAMES_PER_S
# A stream is scored as a query of the length heard so far, but of no more than this.
_LONGEST_SCORED_STREAM = 3600 * FRAMES_PER_S


class _Unscored(NamedTuple):
    """A match whose score is still its evidence, and what its handicaps depend on."""

    match: Match
    is_changed: bool
    track_s: float

    @classmethod
    def of(cls, occurrence: Occurrence, match: Match) -> Self:
        return cls(match, occurrence.hits.line().is_changed, occurrence.reference.track.duration)


class Scanner:
    """Follows the occurrences of stored tracks through one query.

    A query of sound comes with `spectra`, which hold its spectrogram as far as its peaks were fed.
    Its scores depend on its length, so unless it `is_stream` all its matches wait for its end.
    """

    def __init__(
        self,
        storage: Storage,
        min_score: float,
        excluded: Container[int] = (),
        effort: Effort = THOROUGH,
        *,
        spectra: SpectrumHistory | None = None,
        is_stream: bool = False,
    ) -> None:
        self._storage = storage
        self._min_score = min_score
        self._opening_score = min(min_score, effort.opening_score)
        self._excluded = excluded
        self._effort = effort
        self._spectra = spectra
        self._is_stream = is_stream
        self._blocks = 0
        self._history = Peaks.join([])
        self._next_start = 0
        self._scanned = 0.0
        self._open: list[Occurrence] = []
        self._closed: list[Occurrence] = []
        self._unscored: list[_Unscored] = []
        # For each track, where its last reported occurrence ended.
        self._reported_until: dict[int, float] = {}

    def feed(self, peaks: Peaks, until: float) -> list[Match]:
        """Take the peaks before frame `until`, and return a stream's matches that are over."""
        oldest = self._next_start - _HISTORY
        self._history = Peaks.join([self._history.between(oldest, math.inf), peaks])
        if self._spectra:
            self._spectra.forget_before(oldest)
        self._reported_until = {i: end for i, end in self._reported_until.items() if end > oldest}
        # A window's worth is left over, so that a short query is searched only once, by `finish`.
        while self._next_start + self._effort.window < until:
            self._scan(self._next_start + self._effort.window)
            self._next_start += self._effort.hop
            self._settle_closed(math.inf)
        return self._take_scored() if self._is_stream else []

    def announce(self, until: float) -> list[Match]:
        """Search right up to frame `until`, and return what is over or newly going on."""
        self._scan(until)
        self._settle_closed(math.inf)
        matches = self._take_scored()
        for occurrence in sorted(self._open, key=lambda occurrence: -occurrence.evidence):
            if not any(other.is_announced and other.overlap(occurrence) for other in self._open):
                self._unscored.append(_Unscored.of(occurrence, occurrence.match(ongoing=True)))
                early = self._take_scored()
                occurrence.is_announced = bool(early)
                matches += early
        return matches

    def finish(self, length: float) -> list[Match]:
        """Return the remaining matches of a query that was `length` frames long."""
        self._scan(length)
        self._closed += self._open
        self._open = []
        self._settle_closed(length)
        return self._take_scored()

    def _scan(self, end: float) -> None:
        if end <= self._scanned:
            return
        self._scanned = end
        excerpt = self._excerpt(max(0, end - self._effort.window), end)
        for occurrence in self._open:
            self._extend(occurrence, excerpt, occurrence.line, occurrence.end + 1, end + 1)
        try:
            search = WindowSearch(self._storage, excerpt, self._effort, self._excluded, self._open)
            self._blocks = search.blocks
            for occurrence in search.occurrences(self._opening_evidence):
                self._open_occurrence(occurrence)
        except (DamagedSegmentError, IndexError, ValueError):
            # A large segment is not checked on opening, so this may be the first sign of damage.
            self._storage.verify()
            raise
        over = [occurrence for occurrence in self._open if _is_over(occurrence, end)]
        self._closed += over
        self._open = [occurrence for occurrence in self._open if occurrence not in over]

    def _excerpt(self, start: float, end: float) -> Excerpt:
        peaks = self._history.between(start - 1, end + 1)
        if self._spectra is None:
            return Excerpt(peaks, start, end)
        return SoundExcerpt(peaks, start, end, self._spectra.between(start, end))

    def _handicap(self, frames: float, is_changed: bool) -> float:
        """Return what is taken off the evidence. That of peaks alone is a score as it stands."""
        return handicap(self._blocks, frames, is_changed=is_changed) if self._spectra else 0

    def _opening_evidence(self, is_changed: bool) -> float:
        frames = min(self._scanned, self._effort.window)
        return self._opening_score + self._handicap(frames, is_changed)

    def _open_occurrence(self, occurrence: Occurrence) -> None:
        window_start = self._scanned - self._effort.window
        for rival in self._open:
            if rival.competes_with(occurrence):
                recent = rival.last_hits(2 * self._effort.window)
                theirs = recent.between(occurrence.start, occurrence.end).evidence
                if occurrence.evidence <= theirs * (1.1 if rival.start < window_start else 1):
                    return
        # What comes before may have been too faint to recognise, or taken for a repeat.
        reported = self._reported_until.get(occurrence.reference.id, 0)
        floor = max(reported, self._next_start - _HISTORY)
        if reported and occurrence.end <= floor + BLOCK_FRAMES:
            return
        end = window_start + BLOCK_FRAMES
        while end > floor + BLOCK_FRAMES and occurrence.start - end < _LONGEST_GAP:
            start = max(floor, end - self._effort.window)
            line = occurrence.first_hits().line()
            self._extend(occurrence, self._excerpt(start, end), line, start, occurrence.start - 1)
            end -= self._effort.hop
        self._open.append(occurrence)

    def _extend(
        self, occurrence: Occurrence, excerpt: Excerpt, line: Line, start: float, end: float
    ) -> None:
        """Add the hits along a line, if they carry on at much the same rate or weigh much."""
        hits = excerpt.find_hits(occurrence.reference.fingerprint, line, 0, start, end)
        if hits is None:
            return
        added_frames = max(hits.end - occurrence.end, occurrence.start - hits.start)
        usual = occurrence.count * added_frames / max(1, occurrence.end - occurrence.start)
        if hits.shared >= usual / 2 or hits.evidence >= 0.6 * self._opening_score:
            occurrence.add(hits)

    def _settle_closed(self, query_frames: float) -> None:
        least = self._opening_evidence(is_changed=False)
        settled, self._closed = resolve_overlaps(self._closed, least), []
        for occurrence in sorted(settled, key=lambda occurrence: occurrence.start):
            if any(other.overlap(occurrence) for other in self._open):
                self._closed.append(occurrence)
                continue
            track = occurrence.reference.id
            self._reported_until[track] = max(occurrence.end, self._reported_until.get(track, 0))
            self._unscored.append(_Unscored.of(occurrence, occurrence.match(query_frames)))

    def _take_scored(self) -> list[Match]:
        frames = min(self._scanned, _LONGEST_SCORED_STREAM) if self._is_stream else self._scanned
        matches = []
        for match, is_changed, track_s in self._unscored:
            score = match.score - self._handicap(frames, is_changed)
            if self._spectra:
                possible_s = min(track_s / match.speed, frames / FRAMES_PER_S)
                score -= brevity_handicap(match.end - match.start, possible_s)
            if score >= self._min_score:
                matches.append(replace(match, score=round(score, 1)))
        self._unscored = []
        return matches


def _is_over(occurrence: Occurrence, now: float) -> bool:
    if now - occurrence.end <= _LONGEST_GAP:
        return False
    line, fingerprint = occurrence.line, occurrence.reference.fingerprint
    last, place = line.place_at(occurrence.end), line.place_at(now)
    has_ended = place > fingerprint.blocks * BLOCK_FRAMES + _LONGEST_GAP
    return has_ended or fingerprint.count_between(last, place) >= _FEWEST_MISSED_PEAKS
