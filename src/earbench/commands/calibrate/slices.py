"""`calibrate --by`: the precision at each site, hour or other slice."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from earbench.commands.calibrate.population import SCORE_BANDS, Population
from earbench.commands.calibrate.verdicts import RIGHT, UNSURE, Judged
from earbench.core.details.summary import declare
from earbench.core.events import Floats
from earbench.core.intervals import ratio_interval
from earbench.core.measurements import Detail, Measurement, Where
from earbench.core.metrics import Metric

if TYPE_CHECKING:
    from earbench.metadata.slices import Slices

_PRECISION = Metric(
    "precision",
    "precision of those kept",
    better="higher",
    is_headline=True,
    description="In a slice, the estimated share of the kept detections that are right.",
)
_VERDICTS = Metric(
    "verdicts",
    "verdicts",
    description="In a slice, the verdicts of right or wrong on the detections that are kept.",
)
_UNFILTERED_PRECISION = Metric(
    "unfiltered_precision",
    "precision before thresholds",
    better="higher",
    description="In a slice, the estimated share of all detections that are right, "
    "whatever their scores. It covers the labels whose lowest scores were heard.",
)
_UNFILTERED_VERDICTS = Metric(
    "unfiltered_verdicts",
    "all verdicts",
    description="The verdicts of right or wrong that `unfiltered_precision` is made from.",
)


class Weighted(NamedTuple):
    """A verdict, and how many detections it stands for."""

    label: str
    file: str
    is_right: bool
    weight: float


def reaches_low_scores(heard: Floats, population: Population) -> bool:
    """Whether any verdict lies in the lowest band. If not, nothing is known about that band."""
    least, most = population.scores[[0, -1]]
    return bool((heard <= least + (most - least) / SCORE_BANDS).any())


def weigh(
    label: str, verdicts: Sequence[Judged], threshold: float, population: Population
) -> Iterator[Weighted]:
    """Share the detections from a threshold up among the verdicts in the same band of scores.

    The bands are those that `review` samples from. One without verdicts joins the band below it.
    """
    kept = [x for x in verdicts if x.verdict != UNSURE and x.score >= threshold]
    edges = np.linspace(population.scores[0], population.scores[-1], SCORE_BANDS + 1)[:-1]
    positions = (np.searchsorted(edges, [x.score for x in kept], "right") - 1).clip(0)
    filled, band = np.unique(positions, return_inverse=True)
    starts = np.append(threshold, edges[filled[1:]])
    detections = np.diff(np.append(population.count_below(starts), population.total))
    # A verdict always stands for its own detection.
    weights = np.maximum(detections / np.bincount(band), 1)[band]
    for one, weight in zip(kept, weights.tolist(), strict=True):
        yield Weighted(label, one.file or "", one.verdict == RIGHT, weight)


def measure_slices(
    kept: Sequence[Weighted], unfiltered: Sequence[Weighted], slices: "Slices", where: Where
) -> Iterator[Measurement | Detail]:
    """Measure each slice, over all labels and for each, after the thresholds and before them."""
    for key in slices.values:
        after, before = (_divided(verdicts, slices, key) for verdicts in (kept, unfiltered))
        for value in after | before:
            place = {**where, key: value}
            metrics = [_PRECISION, _VERDICTS, _UNFILTERED_PRECISION, _UNFILTERED_VERDICTS]
            yield declare(metrics, place)
            yield from _measure_labels(after.get(value, []), _PRECISION, _VERDICTS, place)
            yield from _measure_labels(
                before.get(value, []), _UNFILTERED_PRECISION, _UNFILTERED_VERDICTS, place
            )


def _divided(
    verdicts: Sequence[Weighted], slices: "Slices", key: str
) -> dict[str | int, list[Weighted]]:
    groups = slices.divide(key, [x.file for x in verdicts])
    return {value: [verdicts[at] for at in positions] for value, positions in groups.items()}


def _measure_labels(
    verdicts: Sequence[Weighted], precision: Metric, count: Metric, where: Where
) -> Iterator[Measurement]:
    by_label: dict[str, list[Weighted]] = {}
    for one in verdicts:
        by_label.setdefault(one.label, []).append(one)
    places = [({**where, "label": label}, own) for label, own in by_label.items()]
    for place, own in [(where, verdicts), *places]:
        share, interval = _share_right(own) if own else (None, None)
        yield precision.measured(share, place, interval)
        yield count.measured(len(own), place)


def _share_right(verdicts: Sequence[Weighted]) -> tuple[float, tuple[float, float] | None]:
    _, files, is_right, weights = map(np.array, zip(*verdicts, strict=True))
    recording = np.unique(files, return_inverse=True)[1]
    # Scaled so that they add up to as many equal verdicts as would tell as much (Kish).
    weights = weights * weights.sum() / np.square(weights).sum()
    right, heard = np.bincount(recording, weights * is_right), np.bincount(recording, weights)
    return float(right.sum() / heard.sum()), ratio_interval(right, heard, "share")
