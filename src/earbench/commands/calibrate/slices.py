"""`calibrate --by`: the precision of the kept detections at each site, hour or other slice."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from earbench.commands.calibrate.population import Population
from earbench.commands.calibrate.verdicts import RIGHT, UNSURE, Judged
from earbench.core.details.summary import declare
from earbench.core.intervals import ratio_interval
from earbench.core.measurements import Detail, Measurement, Where
from earbench.core.metrics import Metric

if TYPE_CHECKING:
    from earbench.metadata.slices import Slices

_PRECISION = Metric("precision", "precision of those kept", better="higher", is_headline=True)
_VERDICTS = Metric("verdicts", "verdicts")
_PER_BAND, _MOST_BANDS = 10, 10


class Weighted(NamedTuple):
    """A verdict on a kept detection, and how many kept detections it stands for."""

    label: str
    file: str
    is_right: bool
    weight: float


def weigh_kept(
    label: str, verdicts: Sequence[Judged], threshold: float, population: Population
) -> Iterator[Weighted]:
    """Cut the kept scores into bands, and share each band's detections among its verdicts."""
    kept = [x for x in verdicts if x.verdict != UNSURE and x.score >= threshold]
    scores = np.array([x.score for x in kept])
    count = int(np.clip(len(kept) // _PER_BAND, 1, _MOST_BANDS))
    edges = np.unique(np.quantile(scores, np.arange(count) / count, method="lower"))
    edges[0] = threshold
    band = np.searchsorted(edges, scores, "right") - 1
    detections = np.diff(np.append(population.count_below(edges), population.total))
    for one, weight in zip(kept, (detections / np.bincount(band))[band].tolist(), strict=True):
        yield Weighted(label, one.file or "", one.verdict == RIGHT, weight)


def measure_slices(
    kept: Sequence[Weighted], slices: "Slices", where: Where
) -> Iterator[Measurement | Detail]:
    """Measure each slice, over all labels and for each."""
    for key in slices.values:
        for value, positions in slices.divide(key, [x.file for x in kept]).items():
            place, own = {**where, key: value}, [kept[at] for at in positions]
            yield declare([_PRECISION, _VERDICTS], place)
            yield from _measure(own, place)
            by_label: dict[str, list[Weighted]] = {}
            for one in own:
                by_label.setdefault(one.label, []).append(one)
            for label, of_label in by_label.items():
                yield from _measure(of_label, {**place, "label": label})


def _measure(kept: Sequence[Weighted], where: Where) -> Iterator[Measurement]:
    _, files, is_right, weights = map(np.array, zip(*kept, strict=True))
    recording = np.unique(files, return_inverse=True)[1]
    # Scaled so that they add up to as many equal verdicts as would tell as much (Kish).
    weights = weights * weights.sum() / np.square(weights).sum()
    right, heard = np.bincount(recording, weights * is_right), np.bincount(recording, weights)
    share = float(right.sum() / heard.sum())
    yield _PRECISION.measured(share, where, ratio_interval(right, heard, "share"))
    yield _VERDICTS.measured(len(kept), where)
