"""Looking for new occurrences in one window of a query: by pairs, by triplets, then in depth.

Each search costs more than the one before it, and is left out once the window is explained.
"""

from collections import Counter
from collections.abc import Callable, Container, Iterator, Sequence
from functools import partial
from itertools import islice

from earbench.fingerprint.analysis.hashes import (
    BLOCK_FRAMES,
    BLOCKS_PER_HOUR,
    FanOut,
    pair_probes,
    triplet_probes,
)
from earbench.fingerprint.analysis.peaks import FRAMES_PER_S
from earbench.fingerprint.search.align import USUAL_FRAMES, Excerpt
from earbench.fingerprint.search.candidates import (
    Candidate,
    changed_candidates,
    exact_candidates,
    shortlists,
)
from earbench.fingerprint.search.chance import MIN_SCORE
from earbench.fingerprint.search.effort import Effort
from earbench.fingerprint.search.hits import Hits, Line
from earbench.fingerprint.search.occurrences import Occurrence, OnePlace
from earbench.fingerprint.search.sound import SoundExcerpt
from earbench.fingerprint.search.sweep import best_candidates, sweep
from earbench.fingerprint.store.storage import Reference, Storage

_TRIES_PER_TRACK = 6
_LEAST_EVIDENCE_OF_PEAKS = 2.5
# The peaks of ten clean seconds have more evidence than this.
_PLAIN_EVIDENCE_OF_PEAKS = 27
# Another place in a track is weighed only if its peaks have this share of the best one's evidence.
_NEARLY_AS_GOOD = 0.9
_SMALL_INDEX_BLOCKS = 6 * BLOCKS_PER_HOUR
# A sweep's time grows with the index. In a larger one, many more pairs make the shortlist instead.
LARGEST_SWEPT_BLOCKS = 300 * BLOCKS_PER_HOUR
_WIDE_FAN = FanOut(pair_partners=16, triplet_partners=0, triplet_rank=0, widest_shift=0)
_WIDE_BUDGET = 1_000_000
# A window is explained if no stretch this long is left without a sure occurrence.
_LONGEST_UNEXPLAINED = 2 * FRAMES_PER_S

# The evidence that opens an occurrence, given whether its speed or pitch is changed.
Threshold = Callable[[bool], float]
# Finds a candidate's hits, given whether its line is exact, and whether it has rivals.
Aligner = Callable[[Reference, Line, bool, bool], Hits | None]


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
        self._references: dict[tuple[int, int], Reference | None] = {}
        self._peak_evidence: dict[int, float] = {}
        self.blocks = sum(segment.blocks for segment in self._segments)
        # The larger the index, the more chance alignments outrank a faint true one.
        self._growth = max(1, self.blocks / _SMALL_INDEX_BLOCKS)

    def occurrences(self, threshold: Threshold) -> Iterator[Occurrence]:
        """Yield the alignments that reach a threshold, unless known ones have them already."""
        excerpt, effort, segments = self._excerpt, self._effort, self._segments
        peaks, ranks, fan = excerpt.peaks, excerpt.peaks.ranks(), effort.fan
        by_keys = partial(self._align_by_peaks, threshold=threshold)
        exact = exact_candidates(segments, pair_probes(peaks, ranks, fan), effort.budget)
        yield from self._verified(exact, by_keys, effort.most_failures)
        if effort.all_places or not any(map(self._is_plain_fit, self._known)):
            triplets = triplet_probes(peaks, ranks, fan)
            changed = changed_candidates(segments, triplets, fan.widest_shift, effort.budget)
            yield from self._verified(changed, by_keys, effort.most_failures)
        if isinstance(excerpt, SoundExcerpt) and (
            effort.all_places or not self._is_explained(2 * threshold(False))
        ):
            heard = excerpt.spectrogram
            # A short query ranks its candidates less surely, and each costs less to verify.
            brevity = min(round((effort.window / heard.frames) ** 0.7), 4)
            count = round(effort.shortlist * brevity * self._growth**0.5)
            if self.blocks <= LARGEST_SWEPT_BLOCKS:
                places = sweep(segments, heard, count)
            else:
                pairs = pair_probes(peaks, ranks, _WIDE_FAN)
                places = shortlists(segments, pairs, heard.start, _WIDE_BUDGET, count)
            deep = best_candidates(segments, heard, places)
            by_sound = partial(self._align_by_sound, threshold=threshold)
            yield from self._verified(deep, by_sound, (effort.most_failures - 1) * brevity)

    def _verified(
        self, candidates: Iterator[Candidate], align: Aligner, most_failures: int
    ) -> Iterator[Occurrence]:
        effort = self._effort
        failures_left = most_failures * self._growth**0.25
        tries: Counter[int] = Counter()
        best_votes: dict[int, float] = {}
        for candidate in islice(candidates, effort.most_candidates):
            reference, origin = self._reference_at(candidate)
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
                    or any(rival.is_near(rough) and self._fits_well(rival) for rival in rivals)
                ):
                    continue
            hits = align(reference, rough, candidate.is_exact, bool(rivals))
            if hits is not None and not self._excerpt.could_be_tones(reference.fingerprint, hits):
                yield (OnePlace if effort.all_places else Occurrence)(reference, hits)
            elif not rivals:
                failures_left -= 1
                if failures_left <= 0:
                    return

    def _reference_at(self, candidate: Candidate) -> tuple[Reference | None, int]:
        """Return a candidate's track, unless it was deleted, and the place at which that starts."""
        segment = self._segments[candidate.segment]
        row = segment.row_at(candidate.place)
        if (candidate.segment, row) not in self._references:
            self._references[candidate.segment, row] = self._storage.reference(segment, row)
        return self._references[candidate.segment, row], segment.first_place(row)

    def _align_by_peaks(
        self,
        reference: Reference,
        rough: Line,
        is_exact: bool,
        has_rivals: bool,
        *,
        threshold: Threshold,
    ) -> Hits | None:
        """Fit a line to the peaks that agree. Only one that they bear out is weighed by sound."""
        excerpt, fingerprint = self._excerpt, reference.fingerprint
        is_sound = isinstance(excerpt, SoundExcerpt)
        least = _LEAST_EVIDENCE_OF_PEAKS if is_sound else threshold(False) / 2
        line = rough if is_exact else excerpt.fit(fingerprint, rough)
        best = None
        while line is not None and (hits := excerpt.match_peaks(fingerprint, line, least)):
            has_grown = best is None or len(hits) > 1.1 * len(best)
            if best is None or hits.evidence > best.evidence:
                best = hits
            line = hits.line() if has_grown and best is hits else None
        if best is None or not is_sound:
            return best if best and best.evidence >= threshold(False) else None
        strongest = self._peak_evidence.get(reference.id, 0)
        if has_rivals and best.evidence < _NEARLY_AS_GOOD * strongest:
            return None
        self._peak_evidence[reference.id] = max(strongest, best.evidence)
        line = best.line()
        return excerpt.find_hits(fingerprint, line, threshold(line.is_changed))

    def _align_by_sound(
        self, reference: Reference, line: Line, *_: bool, threshold: Threshold
    ) -> Hits | None:
        return self._excerpt.find_hits(reference.fingerprint, line, threshold(False))

    def _tracks_heard_at(self, time: float) -> int:
        return len({x.reference.id for x in self._known if x.start - 2 <= time <= x.end + 2})

    def _is_plain_fit(self, occurrence: Occurrence) -> bool:
        """Say whether a track at its own speed and pitch leaves nothing to explain."""
        starts_late = occurrence.start > self._excerpt.start + BLOCK_FRAMES
        if starts_late or occurrence.end < self._excerpt.end - BLOCK_FRAMES:
            return False
        return not occurrence.line.is_changed and self._fits_well(occurrence)

    def _fits_well(self, occurrence: Occurrence) -> bool:
        start, end = self._excerpt.start, self._excerpt.end
        line, fingerprint = occurrence.line, occurrence.reference.fingerprint
        expected = fingerprint.count_between(line.place_at(start), line.place_at(end))
        found = occurrence.last_hits(4 * expected + 1).between(start, end)
        return found.shared >= 0.7 * expected

    def _is_explained(self, sure: float) -> bool:
        """Say whether occurrences with `sure` evidence cover nearly all of the window."""
        reached, end = self._excerpt.start, self._excerpt.end
        longest = min(_LONGEST_UNEXPLAINED, (end - reached) / 2)
        plain = max(MIN_SCORE, _PLAIN_EVIDENCE_OF_PEAKS * min(1, (end - reached) / USUAL_FRAMES))
        for known in sorted(self._known, key=lambda known: known.start):
            # If its peaks barely showed, those of a copy or a better version may not have.
            is_plain = self._peak_evidence.get(known.reference.id, plain) >= plain
            if is_plain and known.evidence >= sure and known.start - reached < longest:
                reached = max(reached, known.end)
        return end - reached < longest
