"""One appearance of a stored track in a query, and the match that is reported for it."""

import math
from dataclasses import dataclass, replace
from typing import Self

from earbench.fingerprint.analysis.peaks import CENTS_PER_STEP, FRAMES_PER_S
from earbench.fingerprint.search.hits import Hits, Line
from earbench.fingerprint.store.storage import Reference

# A line is anchored on the hits at one end, so that it follows a speed that wanders.
_ANCHOR_FRAMES = 11 * FRAMES_PER_S
_FEWEST_ANCHOR_HITS = 150
_LONGEST_EDGE_GAP = 3 * FRAMES_PER_S
_MOST_MISSED_AT_EDGE = 6
# The cut that ends a clip makes a click, and peaks of its own.
_BLURRED_EDGE = 0.3 * FRAMES_PER_S
# How many times more hits a weaker alignment needs, to take a stretch from a stronger one.
_OVERRULING_RATIO = 1.3
_NEAR_FRAMES = 24
_WHOLE_SHARE = 0.9


@dataclass(frozen=True)
class Match:
    """A stored track heard from `start` to `end` seconds of the query.

    `path` and `identifier` name the track, and the same stretch is from `reference_start` to
    `reference_end` seconds of it.
    `speed` is the seconds of the track in a second of the query, and `pitch_cents` how much
    higher the query sounds. `score` is the evidence beyond chance, and `count` the peaks found.
    Only on a live stream is a match `ongoing`: its end is then merely the latest that was heard.
    """

    path: str
    identifier: str
    start: float
    end: float
    reference_start: float
    reference_end: float
    speed: float
    pitch_cents: float
    score: float
    count: int
    ongoing: bool = False


class Occurrence:
    """Hits along one line, gathered window by window."""

    def __init__(self, reference: Reference, hits: Hits) -> None:
        self.reference = reference
        self.is_announced = False
        self.start, self.end = hits.start, hits.end
        self.count, self.evidence = hits.shared, hits.evidence
        self._parts = [hits]
        rate = len(hits) / max(hits.end - hits.start, FRAMES_PER_S)
        self._anchor_hits = max(_FEWEST_ANCHOR_HITS, round(rate * _ANCHOR_FRAMES))
        # That of the latest seconds.
        self.line = self.last_hits().line()

    @property
    def hits(self) -> Hits:
        """All hits so far."""
        if len(self._parts) > 1:
            self._parts = [Hits.join(self._parts)]
        return self._parts[0]

    def add(self, hits: Hits) -> None:
        """Grow at either end."""
        self._parts.insert(0 if hits.start < self.start else len(self._parts), hits)
        self.start, self.end = min(self.start, hits.start), max(self.end, hits.end)
        self.count += hits.shared
        self.evidence += hits.evidence
        self.line = self.last_hits().line()

    def first_hits(self) -> Hits:
        """Return the hits of the first seconds."""
        count = self._anchor_hits
        return Hits.join([part[:count] for part in self._parts[:4]])[:count]

    def last_hits(self, count: int | None = None) -> Hits:
        """Return the hits of the latest seconds, or the latest `count`."""
        count = count or self._anchor_hits
        parts: list[Hits] = []
        for part in reversed(self._parts):
            parts.insert(0, part[-count:])
            count -= len(parts[0])
            if not count:
                break
        return Hits.join(parts)

    def is_near(self, line: Line) -> bool:
        """Say whether another line passes within a candidate's error of this one."""
        return abs(self.line.place_at(line.time) - line.place) <= _NEAR_FRAMES

    def claims(self, reference: Reference, line: Line) -> bool:
        """Say whether a line through a reference competes with this at the line's own time."""
        return reference.id == self.reference.id and self.start - 2 <= line.time <= self.end + 2

    def competes_with(self, other: Self) -> bool:
        """Say whether only one of two may be followed through a stretch that they share."""
        return bool(self.overlap(other))

    def overlap(self, other: Self) -> float:
        """Return the frames for which both claim the same track."""
        if other.reference.id != self.reference.id:
            return 0
        return max(0, min(self.end, other.end) - max(self.start, other.start))

    def match(self, query_frames: float = math.inf, *, ongoing: bool = False) -> Match:
        """Describe it in seconds, with its evidence for a score.

        `query_frames` is the query's length, once that is known.
        """
        whole, track = self.hits.line(), self.reference.track
        head, tail = (_anchored(whole, hits) for hits in (self.first_hits(), self.last_hits()))
        track_frames = track.duration * FRAMES_PER_S
        start, end = self.start, self.end
        lead, trail = head.time_at(0), query_frames - tail.time_at(track_frames)
        # Less than a frame between the sides is only the error of the fit.
        first = lead if lead > 1 else 0.0
        last = tail.time_at(track_frames) if trail > 1 else query_frames
        if self._runs_through(head, first, start, sides_apart=lead):
            start = first
        if self._runs_through(tail, end, last, sides_apart=trail):
            end = last
        return Match(
            track.path,
            track.identifier,
            start=round(start / FRAMES_PER_S, 3),
            end=round(end / FRAMES_PER_S, 3),
            reference_start=round(max(0.0, head.place_at(start)) / FRAMES_PER_S, 3),
            reference_end=round(min(track_frames, tail.place_at(end)) / FRAMES_PER_S, 3),
            speed=round(whole.speed, 4),
            pitch_cents=round(whole.shift * CENTS_PER_STEP, 1),
            score=self.evidence,
            count=self.count,
            ongoing=ongoing,
        )

    def _runs_through(self, line: Line, start: float, end: float, sides_apart: float) -> bool:
        """Say whether a match covers a gap between its outermost hit and where a side stops.

        It does if the gap is short or both sides stop there, and few peaks in it went unheard.
        """
        if end - start < _BLURRED_EDGE:
            return True
        if end - start > _LONGEST_EDGE_GAP and abs(sides_apart) > FRAMES_PER_S:
            return False
        expected = max(self.count, self._peaks_between(line, self.start, self.end))
        return self._peaks_between(line, start, end) * self.count / expected <= _MOST_MISSED_AT_EDGE

    def _peaks_between(self, line: Line, start: float, end: float) -> int:
        return self.reference.fingerprint.count_between(line.place_at(start), line.place_at(end))


class OnePlace(Occurrence):
    """An occurrence that leaves the other places of its track free to match the query too."""

    def claims(self, reference: Reference, line: Line) -> bool:
        """Say whether a line through a reference is, roughly, this one's own."""
        return super().claims(reference, line) and self.is_near(line)

    def competes_with(self, other: Self) -> bool:
        """Say whether two are the same place. Which others are only parts is known at their end."""
        return bool(super().overlap(other)) and self.is_near(other.line)

    def overlap(self, other: Self) -> float:
        """Return the frames for which both claim the same track, unless each is a place of its own.

        A clip that repeats itself also fits a bar early or late, but only in part.
        """
        frames = super().overlap(other)
        if not frames or self.is_near(other.line):
            return frames
        short, long = sorted((self, other), key=lambda one: one.end - one.start)
        middle = short.line.place_at((short.start + short.end) / 2)
        is_part = short.end - short.start < _WHOLE_SHARE * (long.end - long.start)
        return frames if is_part and long.start <= long.line.time_at(middle) <= long.end else 0


def resolve_overlaps(occurrences: list[Occurrence], least: float) -> list[Occurrence]:
    """Give each stretch of the query to one alignment per track, since music repeats itself.

    What is left of another alignment stands if it has the `least` evidence.
    """
    settled: list[Occurrence] = []
    waiting = list(occurrences)
    while waiting:
        waiting.sort(key=lambda occurrence: occurrence.evidence)
        weaker = waiting.pop()
        stronger = next((other for other in settled if other.overlap(weaker)), None)
        if stronger is None:
            settled.append(weaker)
            continue
        start, end = max(weaker.start, stronger.start), min(weaker.end, stronger.end)
        loser = weaker
        theirs, ours = (one.hits.between(start, end).shared for one in (stronger, weaker))
        if ours > _OVERRULING_RATIO * theirs + 5:
            loser = stronger
            settled.remove(stronger)
            waiting.append(weaker)
        rests = loser.hits.between(-math.inf, start - 1), loser.hits.between(end + 1, math.inf)
        waiting += [type(loser)(loser.reference, it) for it in rests if it and it.evidence >= least]
    return settled


def _anchored(whole: Line, hits: Hits) -> Line:
    local = hits.line()
    return replace(whole, time=local.time, place=local.place)
