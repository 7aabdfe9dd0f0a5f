"""The metrics of BAF, the broadcast audio fingerprinting data set.

For each query and reference, the query's timeline is cut at every start and end. A piece with truth
and a match is right, one with only a match is false, and one with only truth is missed. Times in
the reference play no part, and rows of no length are dropped. Counts are summed, then divided.
"""

from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np

from earbench.core.details.summary import Column, declare
from earbench.core.events import Floats, Indices, Mask
from earbench.core.measurements import Better, Detail, Measurement, Where
from earbench.core.metrics import Ratio
from earbench.core.ratios import measure_ratios
from earbench.scoring.fingerprinting.pairs import Counts, Occurrence, Pair, sum_by_query

_HEADLINE = "seconds_f1"


def _share(
    name: str, numerator: str, denominator: str, description: str, *, counts_events: bool = True
) -> Ratio:
    return Ratio(
        name,
        name.replace("_", " ").replace("f1", "F1"),
        better="higher",
        numerator=numerator,
        denominator=denominator,
        counts_events=counts_events,
        description=description,
    )


def _total(name: str, unit: str, better: Better, description: str) -> Ratio:
    title = name.replace("_", " ")
    return Ratio(name, title, unit, better, numerator=name, description=description)


def _of_seconds(family: str, counted: str) -> list[Ratio]:
    """Declare the figures that are made from one way of counting seconds."""
    right, false, missed = (f"{kind}_{family}" for kind in ("right", "false", "missed"))
    share = partial(_share, counts_events=False)
    return [
        share(
            f"{family}_f1",
            right,
            f"mean_{family}",
            "The harmonic mean of the precision and the recall of these seconds.",
        ),
        share(
            f"{family}_precision",
            right,
            f"found_{family}",
            f"`{right}` divided by itself plus `{false}`.",
        ),
        share(
            f"{family}_recall",
            right,
            f"true_{family}",
            f"`{right}` divided by itself plus `{missed}`.",
        ),
        _total(right, "s", "higher", f"Time in the queries that is true and matched. {counted}"),
        _total(false, "s", "lower", f"Time that is matched but not true. {counted}"),
        _total(missed, "s", "lower", f"Time that is true but not matched. {counted}"),
    ]


METRICS = (
    *_of_seconds("seconds", "A second counts once for each row on it."),
    *_of_seconds("unique_seconds", "Each counts once, as in BAF's seconds without duplicates."),
    _share("match_precision", "right_matches", "matches", "The share of matches that are right."),
    _share("match_recall", "found_annotations", "annotations", "The share of annotations found."),
    Ratio(
        "match_ratio",
        "match ratio",
        numerator="right_matches",
        denominator="found_annotations",
        scale="positive",
        description="Right matches for each annotation found. Above 1, they come in fragments.",
    ),
    _total("right_matches", "rows", None, "Matches that share time with an annotation."),
    _total("false_matches", "rows", "lower", "Matches that share time with no annotation."),
    _total("found_annotations", "rows", "higher", "Annotations that share time with a match."),
    _total("missed_annotations", "rows", "lower", "Annotations that share time with no match."),
    _total("annotations", "rows", None, "The rows of the truth."),
)
_SHOWN = (_HEADLINE, "seconds_precision", "seconds_recall", "match_ratio")
_NOTE = (
    "As in BAF, a right second counts once for each match on it, so overlapping matches raise "
    "recall. Unique seconds count once."
)


class _Side:
    """The rows of one side, as positions among the edges of the pieces."""

    def __init__(self, spans: Floats, edges: Floats) -> None:
        self._first, self._last = np.searchsorted(edges, spans).T
        opened, closed = (np.bincount(x, minlength=len(edges)) for x in (self._first, self._last))
        # How many rows lie on each piece.
        self.depth: Indices = np.cumsum(opened - closed)[:-1]

    def touching(self, pieces: Mask) -> int:
        """Count the rows that lie on any of these pieces."""
        so_far = np.concatenate([[0], np.cumsum(pieces)])
        return int(np.count_nonzero(so_far[self._last] > so_far[self._first]))


def count_pair(pair: Pair) -> Counts:
    """Count the rows and the seconds of one query and reference."""
    true_spans, found_spans = _spans(pair.truth), _spans(pair.found)
    edges = np.unique(np.concatenate([true_spans, found_spans]))
    true, found, seconds = _Side(true_spans, edges), _Side(found_spans, edges), np.diff(edges)
    is_true, is_found = true.depth > 0, found.depth > 0
    right_matches, found_annotations = found.touching(is_true), true.touching(is_found)
    counts: dict[str, float] = {
        "matches": len(found_spans),
        "right_matches": right_matches,
        "false_matches": len(found_spans) - right_matches,
        "annotations": len(true_spans),
        "found_annotations": found_annotations,
        "missed_annotations": len(true_spans) - found_annotations,
    }
    for family, truths, matches in (
        ("seconds", true.depth, found.depth),
        ("unique_seconds", is_true, is_found),
    ):
        right = float(seconds @ (matches * is_true))
        false = float(seconds @ (matches * ~is_true))
        missed = float(seconds @ (truths * ~is_found))
        parts = {"right": right, "false": false, "missed": missed}
        parts |= {"found": right + false, "true": right + missed}
        # F1 is the right seconds over the mean of the found and the true ones.
        parts["mean"] = right + (false + missed) / 2
        counts |= {f"{name}_{family}": value for name, value in parts.items()}
    return counts


def measure_baf(
    pairs: Iterable[Pair], annotated: Sequence[str], where: Where
) -> list[Measurement | Detail]:
    """Pool all pairs. `annotated` names the queries of the truth, which are the recordings."""
    totals = sum_by_query(((pair.query, count_pair(pair)) for pair in pairs), annotated)
    columns = [Column.of(x, _HEADLINE) for x in METRICS if x.name in _SHOWN]
    return [
        *measure_ratios(METRICS, totals, where, truth="annotations"),
        declare(
            METRICS,
            where,
            headline=_HEADLINE,
            columns=columns,
            notes=[_NOTE],
            sampled="queries",
            in_full=True,
        ),
    ]


def _spans(rows: Iterable[Occurrence]) -> Floats:
    spans = np.array([row.in_query for row in rows], float).reshape(-1, 2)
    return spans[spans[:, 1] > spans[:, 0]]
