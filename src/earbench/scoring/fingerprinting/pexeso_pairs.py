"""Judging one query and reference as Pexeso's toolkit does: by track, bounding box and length.

Times are whole seconds. A match and an annotation *meet* if they overlap both in the query and in
the reference. A pair without an annotation has a recall of 0, and one without a match a precision
of 1. The roundings, and the order of the operations before them, are those of the toolkit.
"""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from earbench.scoring.fingerprinting.pairs import Counts, Occurrence, Pair, Span


class _Box(NamedTuple):
    """An occurrence with both its times, in whole seconds."""

    query: Span
    reference: Span
    tempo: float


class _Seconds(NamedTuple):
    query: float
    reference: float


def count_pair(pair: Pair, *, is_timed: bool) -> Counts:
    """Return a pair's recall, precision and counts at each level, or at that of tracks alone."""
    is_true, is_found = bool(pair.truth), bool(pair.found)
    counts = {"pairs": 1, "annotations": len(pair.truth)} | _level(
        "track", int(is_true and is_found), int(not is_true), int(not is_found)
    )
    if not is_timed:
        return counts
    truth, found = ([_box(row) for row in side] for side in (pair.truth, pair.found))
    counts["box_recall"] = _covered_share(truth, found, if_empty=0)
    counts["box_precision"] = _covered_share(found, truth, if_empty=1)
    right = missed = unknown = false = 0.0
    for annotation in truth:
        own_right, own_missed = _right_and_missed(annotation, found)
        right, missed = right + own_right, missed + own_missed
    for match in found:
        own_unknown, own_false = _unknown_and_false(match, truth)
        unknown, false = unknown + own_unknown, false + own_false
    return counts | _level("length", right, false, missed) | {"length_up": unknown}


def _level(level: str, right: float, false: float, missed: float) -> dict[str, float]:
    return {
        f"{level}_recall": right / (right + missed) if right + missed else 0,
        f"{level}_precision": right / (right + false) if right + false else 1,
        f"{level}_tp": right,
        f"{level}_fp": false,
        f"{level}_fn": missed,
    }


def _covered_share(boxes: Sequence[_Box], others: Sequence[_Box], *, if_empty: int) -> float:
    """Multiply the shares of the query's and of the reference's seconds that `others` cover."""
    covered = [_covered(box, others) for box in boxes]
    share = 1.0
    for part, whole in (
        (sum(x.reference for x in covered), sum(_length(x.reference) for x in boxes)),
        (sum(x.query for x in covered), sum(_length(x.query) for x in boxes)),
    ):
        share *= part / whole if whole else if_empty
    return share


def _right_and_missed(annotation: _Box, matches: Sequence[_Box]) -> tuple[float, float]:
    covered, length = _covered(annotation, matches), _length(annotation.reference)
    right = min(covered.reference, _round_towards(length, covered.query * annotation.tempo))
    missed_in_query = math.floor((_length(annotation.query) - covered.query) * annotation.tempo)
    return right, max(length - covered.reference, missed_in_query)


def _unknown_and_false(match: _Box, annotations: Sequence[_Box]) -> tuple[float, float]:
    """Unknown seconds have the right track at the right moment, but another place in the track."""
    length, in_query = _length(match.reference), _length(match.query)
    meanwhile = [x for x in annotations if _overlap(x.query, match.query)]
    own_tempo = length / in_query if in_query else 1
    tempo = meanwhile[-1].tempo if meanwhile else own_tempo
    placed = _covered(match, annotations).reference
    timely = _round_towards(length, _within(match.query, (x.query for x in meanwhile)) * tempo)
    false = max(0, length - max(placed, timely), _round_towards(length, in_query * tempo) - timely)
    return abs(placed - timely), false


def _covered(box: _Box, others: Sequence[_Box]) -> _Seconds:
    """Return how much of a box lies within those of the others that meet it."""
    met = [
        x for x in others if _overlap(x.query, box.query) and _overlap(x.reference, box.reference)
    ]
    return _Seconds(
        _within(box.query, (x.query for x in met)),
        _within(box.reference, (x.reference for x in met)),
    )


def _within(span: Span, others: Iterable[Span]) -> float:
    """Return the seconds of a span that lie within any of the others."""
    seconds, reached = 0.0, span[0]
    for start, end in sorted(others):
        if (stop := min(end, span[1])) > reached:
            seconds += max(0, stop - max(start, reached))
            reached = stop
    return seconds


def _overlap(one: Span, other: Span) -> bool:
    return max(one[0], other[0]) < min(one[1], other[1])


def _length(span: Span) -> float:
    return span[1] - span[0]


def _round_towards(target: float, value: float) -> int:
    return math.ceil(value) if value < target else math.floor(value)


def _box(row: Occurrence) -> _Box:
    """Round outwards, as the toolkit does when it makes its annotations."""
    assert row.in_query
    assert row.in_reference
    query, reference = (
        (math.floor(x[0]), math.ceil(x[1])) for x in (row.in_query, row.in_reference)
    )
    return _Box(query, reference, row.tempo)
