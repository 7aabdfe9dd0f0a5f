"""Small inputs for the scoring tests, and ways to read their results."""

import math

import pytest
from hypothesis import strategies as st

from earbench.core.events import Event, Events
from earbench.scoring import Recording, Scoring, score_recordings


def events(*rows):
    """Build events from rows of (start, end, label, score); the last two may be left out."""
    return Events.of(
        Event(**dict(zip(("start", "end", "label", "score"), row, strict=False))) for row in rows
    )


def recordings_of(pairs, duration=None):
    return [
        Recording(f"r{number}", events(*truth), events(*found), duration)
        for number, (truth, found) in enumerate(pairs)
    ]


def scored(pairs, duration=None, **options):
    """Score pairs of (true rows, found rows), one pair per recording."""
    return score_recordings(recordings_of(pairs, duration), Scoring(**options), where={})


def value(scores, metric, **where):
    (found,) = [m for m in scores.measurements if m.metric == metric and m.where == where]
    return found.value


def counts(scores, **where):
    metrics = ("true_positives", "false_negatives", "false_positives", "detections")
    return tuple(value(scores, metric, **where) for metric in metrics)


def detail(scores, kind):
    (found,) = [one.data for one in scores.details if one.kind == kind]
    return found


def close(expected, within=1e-9):
    """What a peer's number should be here: its NaN, and its division by epsilon, are null."""
    if expected is None or math.isnan(expected) or expected > 1e12:
        return None
    return pytest.approx(expected, abs=within)


def rows(*, labels="ab", scores=False, ticks=30, longest=12, per_second=10, most=10):
    """Crowded events on a grid. Tenths of a second put many on the edge, with rounding errors."""
    score = st.integers(1, 8).map(lambda eighths: eighths / 8) if scores else st.none()
    row = st.tuples(st.integers(0, ticks), st.integers(0, longest), st.sampled_from(labels), score)
    row = row.map(lambda r: (r[0] / per_second, (r[0] + r[1]) / per_second, *r[2:]))
    return st.lists(row, max_size=most)


def sets_of_recordings(*, scores=False, **shape):
    return st.lists(st.tuples(rows(**shape), rows(scores=scores, **shape)), min_size=1, max_size=3)
