"""The figures of a comparison: each measurement that both sides have, with its test."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from earbench.commands.compare.distances import compare_distances
from earbench.commands.compare.paired import ROUNDING, Paired, compare_tallies
from earbench.commands.compare.subjects import Subject
from earbench.commands.compare.tally_figures import Key, key_of
from earbench.core.intervals import Interval
from earbench.core.measurements import Better, Where

# Why a figure gates. It is the primary measurement on clean audio; a guard, which is that under a
# condition or a rate that must hold beside it; or a label's, on clean audio or under a condition.
Role = Literal["primary", "guard", "label", "label under a condition"]
Change = Literal["better", "worse", "different", "unclear", "same", "too few", "untested"]

# An identifier that matches everything misses nothing, and one that matches nothing is fast.
_GUARDING_RATES = ("tpr", "tnr")


@dataclass
class Figure:
    """One measurement on both sides. The fields from `change` on are set when it is judged."""

    metric: str
    where: Where
    unit: str | None
    better: Better
    before: float | None
    after: float | None
    test: Paired | None
    role: Role | None
    # Whether the runs keep results per recording for it that cannot be set against each other.
    is_mismatched: bool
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

    def to_json(self) -> dict[str, Any]:
        """Return the figure as JSON data."""
        copied = ("metric", "unit", "better", "before", "after", "difference", "interval")
        return {
            "where": dict(self.where),
            **{name: getattr(self, name) for name in (*copied, "p_value", "change", "regression")},
            "recordings": self.test and self.test.recordings,
            "differing": self.test and self.test.differing,
            "primary": self.role == "primary",
            "gates": self.role is not None,
        }


def choose_roles(before: Subject, after: Subject, metric: str | None) -> dict[Key, Role]:
    """Say which figures of a subject gate. The baseline decides, as the other may be broken."""
    if before.is_clean and before.where.get("mode") == "expectations":
        # Beside label tables, written expectations gate one by one.
        return {}
    main = before.find(metric) if metric else before.headline_key()
    if main is None:
        return {}
    roles: dict[Key, Role] = dict.fromkeys(filter(None, map(before.find, _GUARDING_RATES)), "guard")
    roles[main] = "primary" if before.is_clean else "guard"
    by_label = [(key, m) for key, m in before.figures.items() if "label" in m.where]
    labels = {
        str(m.where["label"]).casefold()
        for m in (*before.measurements, *after.measurements)
        if "label" in m.where
    }
    # The figure of an only label is the pooled one.
    if len(labels) > 1:
        wanted = main[0] if any(m.metric == main[0] for _, m in by_label) else "f1"
        role: Role = "label" if before.is_clean else "label under a condition"
        for key, measurement in by_label:
            if measurement.metric == wanted:
                # A label that is no longer detected has no precision, but it has an F1.
                is_gone = key in after.figures and after.figures[key].value is None
                by_f1 = ("f1", key[1])
                roles[by_f1 if is_gone and by_f1 in before.figures else key] = role
    return roles


def figures_of(
    before: Subject, after: Subject, roles: dict[Key, Role], *, all_figures: bool, seed: int
) -> Iterator[Figure]:
    """Compare the figures that have a role or, with `all_figures`, all that both sides have."""
    tests: dict[Key, Paired] = {
        key_of(metric, {}): compare_distances(before.jackknives[metric], jackknife)
        for metric, jackknife in after.jackknives.items()
        if metric in before.jackknives
    }
    is_mismatched = False
    for kind, tally in before.keyed_tallies.items():
        if not all_figures and roles.keys() <= tests.keys():
            break
        other = after.keyed_tallies.get(kind)
        found = compare_tallies(tally, other, seed=seed) if other else {}
        is_mismatched |= not found
        tests = found | tests
    keys = [key for key in after.figures if key in before.figures and (all_figures or key in roles)]
    # A figure that gates and is gone counts as undefined.
    keys += [key for key in roles if key not in after.figures]
    for key in keys:
        old, new = before.figures[key], after.figures.get(key)
        values = [old.value, new.value if new else None]
        test = tests.get(key) if None not in values else None
        if test:
            values = [x if math.isfinite(x) else None for x in (test.before, test.after)]
        if isinstance(old.value, int) and new and isinstance(new.value, int):
            values = [None if x is None else round(x) for x in values]
        where = new.where if new else {**old.where, **after.where}
        yield Figure(
            old.metric,
            where,
            old.unit,
            old.better,
            values[0],
            values[1],
            test,
            roles.get(key),
            is_mismatched and not test,
        )
