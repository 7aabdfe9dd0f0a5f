"""Looking for new occurrences in one window of a query: by pairs, by triplets, then in depth.

Each search costs more than the one before it, and is left out once the window is explained.
"""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from itertools import islice

from earbench.fingerprint.analysis.hashes import (
    BLOCK_FRAMES,
    FanOut,
    pair_probes,
    triplet_probes,
)
from earbench.fingerprint.analysis.peaks import FRAMES_PER_S
from earbench.fingerprint.search.align import Excerpt, SoundExcerpt
from earbench.fingerprint.search.candidates import (
    Candidate,
    changed_candidates,
    exact_candidates,
    shortlists,
)
from earbench.fingerprint.search.effort import Effort
from earbench.fingerprint.search.hits import Hits, Line
from earbench.fingerprint.search.occurrences import Occurrence, OnePlace
from earbench.fingerprint.search.sweep import best_candidates, sweep
from earbench.fingerprint.store.storage import Reference, Storage

_TRIES_PER_TRACK = 6
_BLOCKS_PER_HOUR = 3600 * FRAMES_PER_S / BLOCK_FRAMES
_SMALL_INDEX_BLOCKS = 6 * _BLOCKS_PER_HOUR
# A sweep's time grows with the index. In a larger one, many more pairs make the shortlist instead.
LARGEST_SWEPT_BLOCKS = 300 * _BLOCKS_PER_HOUR
_WIDE_FAN = FanOut(pair_partners=16, triplet_partners=0, triplet_rank=0, widest_shift=0)
_WIDE_BUDGET = 1_000_000
# A window is explained if no stretch this long is left without a sure occurrence.
_LONGEST_UNEXPLAINED = 2 * FRAMES_PER_S

# The evidence that opens an occurrence, given whether its speed or pitch is changed.
Threshold = Callable[[bool], float]


class WindowSearch:
    """One window's search. `known` are the open occurrences, which the caller adds to meanwhile."""

    def __init__(
        self,
        storage: Storage,
        excerpt: Excerpt,
        effort: Effort,
        excluded: Container[int],
        known: Sequence[Occurrence],
    ) -> None:
        self._storage = storage
        self._excerpt = excerpt
        self._effort = effort
        self._excluded = excluded
        self._known = known
        self._segments = storage.segments()
        self.blocks = sum(segment.blocks for segment in self._segments)
        # The larger the index, the more chance alignments outrank a faint true one.
        self._growth = max(1, self.blocks / _SMALL_INDEX_BLOCKS)

    def occurrences(self, threshold: Threshold) -> Iterator[Occurrence]:
        """Yield the alignments that reach a threshold, unless known ones have them already."""
        excerpt, effort, segments = self._excerpt, self._effort, self._segments
        peaks, ranks, fan = excerpt.peaks, excerpt.peaks.ranks(), effort.fan
        pairs = pair_probes(peaks, ranks, fan)
        yield from self._verified(exact_candidates(segments, pairs, effort.budget), threshold)
        if effort.all_places or not any(map(self._is_plain_fit, self._known)):
            triplets = triplet_probes(peaks, ranks, fan)
            changed = changed_candidates(segments, triplets, fan.widest_shift, effort.budget)
            yield from self._verified(changed, threshold)
        if isinstance(excerpt, SoundExcerpt) and (
            effort.all_places or not self._is_explained(2 * threshold(False))
        ):
            heard, count = excerpt.spectrogram, round(effort.shortlist * self._growth**0.5)
            if self.blocks <= LARGEST_SWEPT_BLOCKS:
                places = sweep(segments, heard, count)
            else:
                pairs = pair_probes(peaks, ranks, _WIDE_FAN)
                places = shortlists(segments, pairs, heard.start, _WIDE_BUDGET, count)
            yield from self._verified(best_candidates(segments, heard, places), threshold)

    def _verified(
        self, candidates: Iterator[Candidate], threshold: Threshold
    ) -> Iterator[Occurrence]:
        effort = self._effort
        failures_left = effort.most_failures * self._growth**0.25
        tries: Counter[int] = Counter()
        best_votes: dict[int, float] = {}
        for candidate in islice(candidates, effort.most_candidates):
            segment = self._segments[candidate.segment]
            reference, origin = self._storage.reference_at(segment, candidate.place)
            if reference is None or reference.id in self._excluded:
                continue
            rough = Line(candidate.time, candidate.place - origin, 1.0, candidate.shift)
            rivals = [known for known in self._known if known.claims(reference, rough)]
            if not rivals and self._tracks_heard_at(candidate.time) >= effort.most_at_once:
                continue
            best = best_votes.setdefault(reference.id, candidate.votes)
            if rivals:
                tries[reference.id] += 1
                if (
                    tries[reference.id] > _TRIES_PER_TRACK
                    or candidate.votes < 0.6 * best
                    or any(self._explains(rival, rough) for rival in rivals)
                ):
                    continue
            hits = self._align(reference, rough, candidate.is_exact, threshold)
            if hits is not None:
                yield (OnePlace if effort.all_places else Occurrence)(reference, hits)
            elif not rivals:
                failures_left -= 1
                if failures_left <= 0:
                    return

    def _align(
        self, reference: Reference, rough: Line, is_exact: bool, threshold: Threshold
    ) -> Hits | None:
        """Fit a line to the hits of the last, for as long as that finds many more."""
        excerpt, fingerprint = self._excerpt, reference.fingerprint
        line = rough if is_exact else excerpt.fit(fingerprint, rough)
        best, best_margin = None, 0.0
        while line is not None:
            hits = excerpt.find_hits(fingerprint, line, threshold(False) / 2)
            if hits is None:
                break
            margin = hits.evidence - threshold(line.is_changed)
            if best is not None and margin <= best_margin:
                break
            has_grown = best is None or hits.shared > 1.1 * best.shared
            best, best_margin, line = hits, margin, hits.line() if has_grown else None
        if best is None or best_margin < 0:
            return None
        return None if excerpt.could_be_tones(fingerprint, best) else best

    def _tracks_heard_at(self, time: float) -> int:
        return len({x.reference.id for x in self._known if x.start - 2 <= time <= x.end + 2})

    def _explains(self, occurrence: Occurrence, rough: Line) -> bool:
        """Say whether a candidate merely repeats a known occurrence that fits well."""
        line = occurrence.last_hits().line()
        is_near = abs(line.place_at(rough.time) - rough.place) <= 1.5 * BLOCK_FRAMES
        return is_near and self._fits_well(occurrence, line)

    def _is_plain_fit(self, occurrence: Occurrence) -> bool:
        """Say whether a track at its own speed and pitch leaves nothing to explain."""
        starts_late = occurrence.start > self._excerpt.start + BLOCK_FRAMES
        if starts_late or occurrence.end < self._excerpt.end - BLOCK_FRAMES:
            return False
        line = occurrence.last_hits().line()
        return not line.is_changed and self._fits_well(occurrence, line)

    def _fits_well(self, occurrence: Occurrence, line: Line) -> bool:
        start, end = self._excerpt.start, self._excerpt.end
        fingerprint = occurrence.reference.fingerprint
        expected = fingerprint.count_between(line.place_at(start), line.place_at(end))
        found = occurrence.last_hits(4 * expected + 1).between(start, end)
        return found.shared >= 0.7 * expected

    def _is_explained(self, sure: float) -> bool:
        """Say whether occurrences with `sure` evidence cover nearly all of the window."""
        reached, end = self._excerpt.start, self._excerpt.end
        longest = min(_LONGEST_UNEXPLAINED, (end - reached) / 2)
        for known in sorted(self._known, key=lambda known: known.start):
            if known.evidence >= sure and known.start - reached < longest:
                reached = max(reached, known.end)
        return end - reached < longest
