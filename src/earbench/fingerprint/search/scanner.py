"""Searching a query of any length, window by window, in constant memory.

In each window the open occurrences are extended first, and then new candidates are verified. An
occurrence closes once its track has not been heard for a while, and is then reported as a match.
"""

import math
from collections import Counter
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass

from earbench.fingerprint.analysis.hashes import BLOCK_FRAMES, FanOut, pair_probes, triplet_probes
from earbench.fingerprint.analysis.peaks import FRAMES_PER_S, Peaks
from earbench.fingerprint.search.align import Excerpt, Hits, Line
from earbench.fingerprint.search.candidates import Candidate, changed_candidates, exact_candidates
from earbench.fingerprint.search.occurrences import Match, Occurrence, resolve_overlaps
from earbench.fingerprint.store.segment import DamagedSegmentError, Segment
from earbench.fingerprint.store.storage import Reference, Storage

# On the music that it was tuned on, no chance alignment reached three quarters of this.
MIN_SCORE = 9.0

# An occurrence outlasts an interruption this long, or a longer silence of its own.
_LONGEST_GAP = 12 * FRAMES_PER_S
_FEWEST_MISSED_PEAKS = 60
# How far back an occurrence can be traced from where it was first recognised.
_HISTORY = 15 * 60 * FRAMES_PER_S
_TRIES_PER_TRACK = 6
_SMALL_INDEX_BLOCKS = 100_000


@dataclass(frozen=True)
class Effort:
    """How hard to search. Lengths are frames."""

    window: int
    hop: int
    fan: FanOut
    # The most postings read for each kind of key, in a window.
    budget: int
    # This many failed candidates of a kind end a window's search, or more in a large index.
    most_failures: int
    # What one window must score to open an occurrence, however much more is asked of the whole.
    opening_score: float = MIN_SCORE
    # The most candidates of each kind, in a window.
    most_candidates: int = 200
    # No further track is looked for at a moment where this many are heard.
    most_at_once: float = math.inf


THOROUGH = Effort(window=384, hop=256, fan=FanOut(4, 4, 16), budget=150_000, most_failures=3)
# For a query that is itself a stored fingerprint, and so no denser than the references. Every
# track is compared with every other, so chance matches are far likelier than in one query.
STORED = Effort(
    window=1024,
    hop=896,
    fan=FanOut(1, 2, 12),
    budget=100_000,
    most_failures=2,
    opening_score=1.25 * MIN_SCORE,
)


class Scanner:
    """Follows the occurrences of stored tracks through one query."""

    def __init__(
        self,
        storage: Storage,
        min_score: float,
        excluded: Container[int] = (),
        effort: Effort = THOROUGH,
    ) -> None:
        self._storage = storage
        self._min_score = min_score
        self._opening_score = min(min_score, effort.opening_score)
        self._excluded = excluded
        self._effort = effort
        self._history = Peaks.join([])
        self._next_start = 0
        self._scanned = 0.0
        self._open: list[Occurrence] = []
        self._closed: list[Occurrence] = []
        # For each track, where its last reported occurrence ended.
        self._reported_until: dict[int, float] = {}

    def feed(self, peaks: Peaks, until: float) -> list[Match]:
        """Take the peaks before frame `until`, and return the matches that are over."""
        oldest = self._next_start - _HISTORY
        self._history = Peaks.join([self._history.between(oldest, math.inf), peaks])
        self._reported_until = {i: end for i, end in self._reported_until.items() if end > oldest}
        matches = []
        # A window's worth is left over, so that a short query is searched only once, by `finish`.
        while self._next_start + self._effort.window < until:
            self._scan(self._next_start + self._effort.window)
            self._next_start += self._effort.hop
            matches += self._take_closed(math.inf)
        return matches

    def announce(self, until: float) -> list[Match]:
        """Search right up to frame `until`, and return what is over or newly going on."""
        self._scan(until)
        matches = self._take_closed(math.inf)
        for occurrence in sorted(self._open, key=lambda occurrence: -occurrence.score):
            is_known = any(other.is_announced and other.overlap(occurrence) for other in self._open)
            if not is_known and occurrence.score >= self._min_score:
                occurrence.is_announced = True
                matches.append(occurrence.match(ongoing=True))
        return matches

    def finish(self, length: float) -> list[Match]:
        """Return the remaining matches of a query that was `length` frames long."""
        self._scan(length)
        self._closed += self._open
        self._open = []
        return self._take_closed(length)

    def _scan(self, end: float) -> None:
        if end <= self._scanned:
            return
        self._scanned = end
        start = max(0, end - self._effort.window)
        peaks = self._history.between(start - 1, end + 1)
        excerpt = Excerpt(peaks, start, end)
        for occurrence in self._open:
            line = occurrence.last_hits().line()
            self._extend(occurrence, excerpt, line, occurrence.end + 1, end)
        try:
            self._search(peaks, excerpt)
        except (DamagedSegmentError, IndexError, ValueError):
            # A large segment is not checked on opening, so this may be the first sign of damage.
            self._storage.verify()
            raise
        over = [occurrence for occurrence in self._open if _is_over(occurrence, end)]
        self._closed += over
        self._open = [occurrence for occurrence in self._open if occurrence not in over]

    def _search(self, peaks: Peaks, excerpt: Excerpt) -> None:
        segments = self._storage.segments()
        ranks, fan, budget = peaks.ranks(), self._effort.fan, self._effort.budget
        pairs, most = pair_probes(peaks, ranks, fan), self._effort.most_candidates
        self._verify(exact_candidates(segments, pairs, budget, most), segments, excerpt)
        if not any(_is_plain_fit(occurrence, excerpt) for occurrence in self._open):
            triplets = triplet_probes(peaks, ranks, fan)
            self._verify(changed_candidates(segments, triplets, budget, most), segments, excerpt)

    def _verify(
        self, candidates: Iterator[Candidate], segments: Sequence[Segment], excerpt: Excerpt
    ) -> None:
        # The larger the index, the more chance alignments outvote a faint true one.
        growth = sum(segment.blocks for segment in segments) / _SMALL_INDEX_BLOCKS
        failures_left = self._effort.most_failures * max(1, growth) ** 0.25
        tries: Counter[int] = Counter()
        best_votes: dict[int, int] = {}
        for candidate in candidates:
            segment = segments[candidate.segment]
            reference, origin = self._storage.reference_at(segment, candidate.place)
            if reference is None or reference.id in self._excluded:
                continue
            rough = Line(candidate.time, candidate.place - origin, 1.0, candidate.shift)
            heard = [x for x in self._open if x.start - 2 <= candidate.time <= x.end + 2]
            rivals = [x for x in heard if x.reference.id == reference.id]
            if not rivals and len({x.reference.id for x in heard}) >= self._effort.most_at_once:
                continue
            best = best_votes.setdefault(reference.id, candidate.votes)
            if rivals:
                tries[reference.id] += 1
                if (
                    tries[reference.id] > _TRIES_PER_TRACK
                    or candidate.votes < 0.6 * best
                    or any(_explains(rival, rough, excerpt) for rival in rivals)
                ):
                    continue
            hits = self._align(reference, rough, candidate.is_exact, excerpt)
            if hits is not None:
                self._open_occurrence(Occurrence(reference, hits))
            elif not rivals:
                failures_left -= 1
                if failures_left <= 0:
                    return

    def _align(
        self, reference: Reference, rough: Line, is_exact: bool, excerpt: Excerpt
    ) -> Hits | None:
        line = rough if is_exact else excerpt.fit(reference.fingerprint, rough)
        best = None
        while line is not None:
            hits = excerpt.find_hits(reference.fingerprint, line)
            if hits is None or hits.score < self._opening_score / 2:
                break
            has_grown = best is None or len(hits) > 1.1 * len(best)
            if best is None or hits.score > best.score:
                best = hits
            line = hits.line() if has_grown and best is hits else None
        if best is None or best.score < self._opening_score:
            return None
        return None if excerpt.could_be_tones(reference.fingerprint, best) else best

    def _open_occurrence(self, occurrence: Occurrence) -> None:
        window_start = self._scanned - self._effort.window
        for rival in self._open:
            if rival.overlap(occurrence):
                recent = rival.last_hits(self._effort.window)
                theirs = recent.between(occurrence.start, occurrence.end)
                if occurrence.score <= theirs.score * (1.1 if rival.start < window_start else 1):
                    return
        # What comes before may have been too faint to recognise, or taken for a repeat.
        reported = self._reported_until.get(occurrence.reference.id, 0)
        floor = max(reported, self._next_start - _HISTORY)
        if occurrence.end <= floor + BLOCK_FRAMES:
            return
        end = window_start + BLOCK_FRAMES
        while end > floor + BLOCK_FRAMES and occurrence.start - end < _LONGEST_GAP:
            start = max(floor, end - self._effort.window)
            excerpt = Excerpt(self._history.between(start - 1, end + 1), start, end)
            line = occurrence.first_hits().line()
            self._extend(occurrence, excerpt, line, start, occurrence.start - 1)
            end -= self._effort.hop
        self._open.append(occurrence)

    def _extend(
        self, occurrence: Occurrence, excerpt: Excerpt, line: Line, start: float, end: float
    ) -> None:
        """Add the hits along a line, if they carry on at much the same rate or score well."""
        hits = excerpt.find_hits(occurrence.reference.fingerprint, line, start, end)
        if hits is None:
            return
        added_frames = max(hits.end - occurrence.end, occurrence.start - hits.start)
        usual = occurrence.count * added_frames / max(1, occurrence.end - occurrence.start)
        if len(hits) >= usual / 2 or hits.score >= 0.6 * self._opening_score:
            occurrence.add(hits)

    def _take_closed(self, query_frames: float) -> list[Match]:
        matches = []
        settled, self._closed = resolve_overlaps(self._closed, self._opening_score), []
        for occurrence in sorted(settled, key=lambda occurrence: occurrence.start):
            if any(other.overlap(occurrence) for other in self._open):
                self._closed.append(occurrence)
                continue
            track = occurrence.reference.id
            self._reported_until[track] = max(occurrence.end, self._reported_until.get(track, 0))
            if occurrence.score >= self._min_score:
                matches.append(occurrence.match(query_frames))
        return matches


def _explains(occurrence: Occurrence, rough: Line, excerpt: Excerpt) -> bool:
    """Say whether a candidate merely repeats a known occurrence that fits well."""
    line = occurrence.last_hits().line()
    is_near = abs(line.place_at(rough.time) - rough.place) <= 1.5 * BLOCK_FRAMES
    return is_near and _fits_well(occurrence, line, excerpt)


def _is_plain_fit(occurrence: Occurrence, excerpt: Excerpt) -> bool:
    """Say whether a track at its own speed and pitch leaves nothing of an excerpt to explain."""
    starts_late = occurrence.start > excerpt.start + BLOCK_FRAMES
    if starts_late or occurrence.end < excerpt.end - BLOCK_FRAMES:
        return False
    line = occurrence.last_hits().line()
    return not line.is_changed and _fits_well(occurrence, line, excerpt)


def _fits_well(occurrence: Occurrence, line: Line, excerpt: Excerpt) -> bool:
    fingerprint = occurrence.reference.fingerprint
    expected = fingerprint.count_between(line.place_at(excerpt.start), line.place_at(excerpt.end))
    found = occurrence.last_hits(expected + 1).between(excerpt.start, excerpt.end)
    return len(found) >= 0.7 * expected


def _is_over(occurrence: Occurrence, now: float) -> bool:
    if now - occurrence.end <= _LONGEST_GAP:
        return False
    line = occurrence.last_hits().line()
    fingerprint = occurrence.reference.fingerprint
    last, place = line.place_at(occurrence.end), line.place_at(now)
    has_ended = place > fingerprint.blocks * BLOCK_FRAMES + _LONGEST_GAP
    return has_ended or fingerprint.count_between(last, place) >= _FEWEST_MISSED_PEAKS
