"""The figures of a comparison: each measurement that both sides have, with its test."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from earbench.commands.compare.distances import compare_distances
from earbench.commands.compare.paired import ROUNDING, Paired, compare_tallies
from earbench.commands.compare.subjects import SubjectPair
from earbench.commands.compare.tallies import Key, key_of
from earbench.commands.shared.costs import TALLIED_COSTS
from earbench.core.details.comparison import Change, Difference
from earbench.core.intervals import Interval
from earbench.core.measurements import Better, Where, slice_of
from earbench.core.metrics import Metric

# Why a figure gates. It is the primary measurement on clean audio; a guard, which is that under a
# condition or a rate that must hold beside it; or a label's, on clean audio or under a condition.
Gating = Literal["primary", "guard", "label", "label under a condition"]


@dataclass
class Figure:
    """One measurement on both sides. The fields from `change` on are set when it is judged."""

    metric: Metric
    where: Where
    unit: str | None
    better: Better
    before: float | None
    after: float | None
    test: Paired | None
    gating: Gating | None
    # Whether the runs keep results per recording for it that cannot be set against each other.
    is_mismatched: bool
    is_headline: bool = False
    change: Change = "untested"
    interval: Interval | None = None
    p_value: float | None = None
    # Why it fails the gate, if it does.
    regression: str | None = None

    @property
    def difference(self) -> float | None:
        """After minus before."""
        return None if self.before is None or self.after is None else self.after - self.before

    @property
    def is_share(self) -> bool:
        """Whether it lies between 0 and 1, as F1 does."""
        is_within = all(x is not None and 0 <= x <= 1 for x in (self.before, self.after))
        return is_within and self.unit is None and self.better == "higher"

    @property
    def loss(self) -> float:
        """By how much it became worse: 0 if it did not, or if that is not known."""
        if self.difference is None or self.better is None:
            return 0.0
        loss = -self.difference if self.better == "higher" else self.difference
        return loss if loss > ROUNDING else 0.0

    def recorded(self) -> Difference:
        """Return the figure as a comparison records it."""
        is_rate = self.test is not None and self.test.p_value_by_events is not None
        # Of a label's many figures, the rates say enough.
        is_listed = is_rate if "label" in self.where else self.metric.role != "legacy"
        if slice_of(self.where):
            is_listed = self.is_headline
        return Difference(
            metric=self.metric.name,
            title=self.metric.title,
            where=self.where,
            unit=self.unit,
            better=self.better,
            before=self.before,
            after=self.after,
            difference=self.difference,
            interval=self.interval,
            p_value=self.p_value,
            change=self.change,
            regression=self.regression,
            recordings=self.test.recordings if self.test else None,
            differing=self.test.differing if self.test else None,
            primary=self.gating == "primary",
            gates=self.gating is not None,
            is_listed=is_listed or self.gating is not None,
        )


def choose_gating(pair: SubjectPair, metric: str | None) -> dict[Key, Gating]:
    """Say which figures of a subject gate. The baseline decides, as the other may be broken."""
    before, after = pair.before, pair.after
    if slice_of(before.where):
        # Among many slices some lose by chance, and a true loss shows in the whole too.
        return {}
    if before.is_clean and "mode" in before.where:
        # A `mode` is a second way of judging the same cases, whose checks gate one by one.
        return {}
    metric = metric or pair.shared_headline
    main = before.find(metric) if metric else before.headline_key()
    if main is None:
        return {}
    guards = filter(None, map(before.find, before.having("guard")))
    gating: dict[Key, Gating] = dict.fromkeys(guards, "guard")
    gating[main] = "primary" if before.is_clean else "guard"
    both = (*before.measurements, *after.measurements)
    labels = {str(m.where["label"]).casefold() for m in both if "label" in m.where}
    # The figure of an only label is the pooled one.
    if len(labels) > 1:
        for key in _label_keys(pair, main[0]):
            gating[key] = "label" if before.is_clean else "label under a condition"
    return gating


def figures_of(
    pair: SubjectPair, gating: dict[Key, Gating], *, all_figures: bool, seed: int
) -> Iterator[Figure]:
    """Compare the figures that gate or, with `all_figures`, all that both sides have."""
    before, after = pair.before, pair.after
    tests = {key_of(new.metric, {}): compare_distances(old, new) for old, new in pair.jackknives}
    is_mismatched = False
    needs_costs = all_figures or any(key[0] in TALLIED_COSTS for key in gating)
    for first, second in [*pair.tallies, *(pair.cost_tallies() if needs_costs else [])]:
        if not all_figures and gating.keys() <= tests.keys():
            break
        found = compare_tallies(first, second, seed=seed) if second else {}
        is_mismatched |= not found
        tests = found | tests
    keys = [x for x in after.figures if x in before.figures and (all_figures or x in gating)]
    # A figure that gates and is gone counts as undefined.
    keys += [key for key in gating if key not in after.figures]
    for key in keys:
        old, new = before.figures[key], after.figures.get(key)
        values = [old.value, new.value if new else None]
        test = tests.get(key) if None not in values else None
        if test:
            values = [x if math.isfinite(x) else None for x in (test.before, test.after)]
        if isinstance(old.value, int) and new and isinstance(new.value, int):
            values = [None if x is None else round(x) for x in values]
        yield Figure(
            before.summary.metric(old.metric),
            new.where if new else {**old.where, **after.where},
            old.unit,
            old.better,
            values[0],
            values[1],
            test,
            gating.get(key),
            is_mismatched and not test,
            key == before.headline_key(),
        )


def _label_keys(pair: SubjectPair, primary: str) -> Iterator[Key]:
    """Yield one figure for each label: the primary metric, or else the one declared for labels."""
    before, after = pair.before.figures, pair.after.figures
    by_label = [key for key, measurement in before.items() if "label" in measurement.where]
    fallback = next(iter(pair.before.having("labels")), primary)
    wanted = primary if any(metric == primary for metric, _ in by_label) else fallback
    for key in by_label:
        if key[0] == wanted:
            # A label that is no longer detected has no precision, but it has an F1.
            is_gone = key in after and after[key].value is None
            yield (fallback, key[1]) if is_gone and (fallback, key[1]) in before else key
