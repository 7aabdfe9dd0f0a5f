"""What each group of recordings adds to the denominator of a figure, for its interval."""

import numpy as np

from earbench.core.events import Floats
from earbench.core.intervals import Scale, jackknife_groups
from earbench.core.stats import Tally
from earbench.scoring.labels import label_key

_KINDS = ("truth", "hit", "false", "detection", "seconds", "clips", "timed")
# An area under a curve can vary less than a share of the same events would, so the least variance
# that it is granted is that of this many times the events.
_AREA_TRIALS_PER_EVENT = 4
_AREAS = ("average_precision", "auroc", "psds")


class Denominators:
    """A tally's counts by kind, group of recordings and label."""

    def __init__(self, tally: Tally, labels: list[str], seed: int) -> None:
        """Count for each of `labels`. All others count towards the pooled figures only."""
        self._mode = tally.parameters.get("mode")
        group = jackknife_groups(len(tally.recordings), seed=seed)
        place = {label_key(label): at for at, label in enumerate(labels)}
        kinds, places = np.full((2, len(tally.columns)), -1)
        for at, name in enumerate(tally.columns):
            # The tally of an area repeats its counts under the label "", which pools all labels.
            if name[0] in _KINDS and not (len(name) > 2 and name[1] == ""):
                kinds[at] = _KINDS.index(name[0])
                places[at] = place.get(label_key(name[1]), len(labels)) if name[1:] else len(labels)
        kept = kinds[tally.column] >= 0
        column = tally.column[kept]
        shape = len(_KINDS), int(group.max()) + 1, len(labels) + 1
        cell = np.ravel_multi_index((kinds[column], group[tally.row[kept]], places[column]), shape)
        counts = np.bincount(cell, tally.count[kept], int(np.prod(shape))).reshape(shape)
        self._by_label = dict(zip(_KINDS, counts[:, :, :-1].astype(float), strict=True))
        pooled = counts.sum(axis=2, keepdims=True, dtype=float)
        self._pooled = dict(zip(_KINDS, pooled, strict=True))

    def of(
        self, metric: str, values: Floats, *, by_label: bool = False, is_macro: bool = False
    ) -> tuple[Scale, Floats]:
        """Return a metric's scale, and its denominators with a row for each group."""
        counts = self._by_label if by_label else self._pooled
        share: Scale = "score" if is_macro else "share"
        detections = counts["detection"]
        if self._mode == "psds":
            detections = counts["hit"] + counts["false"]
        if metric == "f1":
            # With independent events, F1 varies like a share of this many trials.
            return share, (counts["truth"] + detections) / (2 - values)
        if metric == "precision":
            return share, detections
        if metric == "recall":
            return share, counts["truth"]
        if metric.startswith("top"):
            return share, counts["clips"]
        if metric in _AREAS:
            return "score", _AREA_TRIALS_PER_EVENT * counts["truth"]
        if metric == "error_rate":
            return "count", counts["truth"]
        if metric == "false_alarms_per_hour":
            hours = self._pooled["seconds"] / 3600
            return "count", hours.repeat(len(values), axis=1)
        if metric.endswith("_bias"):
            return "real", counts["timed"]
        return "real", np.ones_like(counts["truth"])
