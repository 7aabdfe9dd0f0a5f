"""Why an expectation failed: the nearest result, and by how much each check missed."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from earbench.core.descriptions import short_number
from earbench.core.events import Floats, Indices, Mask
from earbench.core.pairing import UNPAIRED
from earbench.tasks.detection.expectations.candidates import Candidates
from earbench.tasks.detection.expectations.labels import LabelTest
from earbench.tasks.detection.expectations.results import UNITS

# How many results around the expected place are considered, of any label and of the right one.
_NEIGHBOURS = 12
# What a wrong label, a false `when` or an absent value costs, in seconds.
_PENALTY = 1.0
# Few enough for their arrays to stay in the processor's cache.
_MISSES_AT_ONCE = 5000
_FIELD_NAMES = {"time": "centroid time", "frequency": "centroid frequency"}


class Miss(NamedTuple):
    """The account of one failure. `blamed` is the unpaired result that counts as wrong."""

    reason: str
    nearest: int
    blamed: int


def explain_misses(candidates: Candidates, failed: list[int], holder: list[int]) -> Iterator[Miss]:
    """Account for each failed expectation, in the order given."""
    if not len(candidates.results):
        yield from [Miss("the tool found nothing", UNPAIRED, UNPAIRED)] * len(failed)
        return
    blamed: set[int] = set()
    for first in range(0, len(failed), _MISSES_AT_ONCE):
        yield from _explain(candidates, failed[first : first + _MISSES_AT_ONCE], holder, blamed)


def _explain(
    candidates: Candidates, failed: list[int], holder: list[int], blamed: set[int]
) -> Iterator[Miss]:
    owner = np.array(failed)
    near, has_label = _neighbours(candidates, owner)
    owners = np.repeat(owner, near.shape[1]).reshape(near.shape)
    when_holds = candidates.when_holds(owners.ravel(), near.ravel()).reshape(near.shape)
    cost = _shortfall(candidates, owner, near) + _PENALTY * (2 - has_label - when_holds)
    is_taken = np.array(holder)[near] != UNPAIRED
    ranking = np.lexsort((candidates.distance(owners, near), is_taken, cost), axis=1)
    for row, (expectation, ranked) in enumerate(zip(failed, ranking.tolist(), strict=True)):
        results, best = near[row].tolist(), ranked[0]
        spare = (results[i] for i in ranked if holder[results[i]] == UNPAIRED)
        wrong = next((result for result in spare if result not in blamed), UNPAIRED)
        blamed.add(wrong)
        nearest = results[best]
        faults = list(
            _faults(candidates, expectation, nearest, has_label[row, best], when_holds[row, best])
        )
        described = candidates.results.describe(nearest)
        if faults:
            reason = f"the nearest result is {described}: {'; '.join(faults)}"
        else:
            rival = candidates.expectations[holder[nearest]]
            reason = f"{described} fits, but another expectation needs it ({rival.source or rival})"
        yield Miss(reason, nearest, wrong)


def _faults(
    candidates: Candidates, position: int, result: int, has_label: bool, when_holds: bool
) -> Iterator[str]:
    expectation = candidates.expectations[position]
    if not has_label:
        label = candidates.results.events.label[result]
        wanted_labels = " and ".join(map(str, expectation.labels))
        yield f"label {label!r} is not {wanted_labels}" if label else "it has no label"
    for name, wanted in expectation.ranges.items():
        value = candidates.results.numbers[name].item(result)
        if value != value:
            yield f"it has no {_FIELD_NAMES.get(name, name)}"
        elif not wanted.accepts(value):
            miss = wanted.explain_miss(value, UNITS[name])
            yield f"{_FIELD_NAMES.get(name, name)} {short_number(value)} {miss}"
    if expectation.when and not when_holds:
        yield f"`{expectation.when.text}` is false"


def _shortfall(candidates: Candidates, owner: Indices, near: Indices) -> Floats:
    values = candidates.values[near]
    outside = np.maximum(
        candidates.low[owner, None] - values, values - candidates.high[owner, None]
    )
    cost = np.nan_to_num(np.maximum(outside, 0) * candidates.scale, nan=_PENALTY)
    return np.asarray(np.where(candidates.unchecked[owner, None], 0, cost).sum(axis=2))


def _neighbours(candidates: Candidates, owner: Indices) -> tuple[Indices, Mask]:
    """Return results around each expectation's place, and which of them have its label."""
    results = candidates.results
    rows_of: dict[tuple[tuple[LabelTest, ...], str], list[int]] = defaultdict(list)
    aims = np.zeros(len(owner))
    for row, position in enumerate(owner.tolist()):
        expectation = candidates.expectations[position]
        name, aims[row] = _aim(candidates, position)
        rows_of[expectation.labels, name].append(row)
    width = min(_NEIGHBOURS, len(results))
    near = np.empty((len(owner), 2 * width), np.intp)
    has_label = np.zeros(near.shape, bool)
    sorted_by: dict[str, tuple[Indices, Floats]] = {}
    for (labels, name), rows in rows_of.items():
        if name not in sorted_by:
            sorted_by[name] = _sorted(results.labelled(()), results.numbers[name])
        any_label = same_label = _around(*sorted_by[name], aims[rows], width)
        members = results.labelled(labels)
        if len(members):
            same_label = _around(*_sorted(members, results.numbers[name]), aims[rows], width)
        near[rows] = both = np.concatenate([any_label, same_label], axis=1)
        if len(members):
            has_label[rows] = members.take(members.searchsorted(both), mode="clip") == both
    return near, has_label


def _aim(candidates: Candidates, position: int) -> tuple[str, float]:
    """Choose the field that best says where an expectation looks, and its value there."""
    expectation = candidates.expectations[position]
    for name in ("index", "start", "time", "end", *expectation.ranges):
        if name in expectation.ranges:
            return name, expectation.ranges[name].anchor
    for name, least, most in expectation.when.implied_bounds() if expectation.when else ():
        return name, least if least > -np.inf else most
    return "start", 0.0


def _sorted(members: Indices, values: Floats) -> tuple[Indices, Floats]:
    ordered = members[values[members].argsort(kind="stable")]
    return ordered, values[ordered]


def _around(ordered: Indices, values: Floats, aims: Floats, width: int) -> Indices:
    first = np.maximum(np.minimum(values.searchsorted(aims) - width // 2, len(ordered) - width), 0)
    return ordered.take(first[:, None] + np.arange(width), mode="clip")
