"""Finding the results that fit each expectation, without trying every pair.

Results with the right label are sorted by each checked number. An expectation then needs to look
only at a window of one such ordering: the one where its range holds the fewest.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from earbench.core.events import Floats, Indices, Mask
from earbench.core.pairing import UNPAIRED, expand_windows
from earbench.tasks.detection.expectations.labels import LabelTest
from earbench.tasks.detection.expectations.model import EventExpectation
from earbench.tasks.detection.expectations.results import UNITS, Results
from earbench.tasks.detection.expectations.when import When

# A window up to this size is listed pair by pair. A wider one is searched only as needed.
NARROW = 32
_EXPECTATIONS_AT_ONCE = 4096


class Candidates:
    """Expectation `i` can be met only by the results `pool[first[i]:stop[i]]`."""

    def __init__(self, expectations: Sequence[EventExpectation], results: Results) -> None:
        self.expectations = expectations
        self.results = results
        used = {name for expectation in expectations for name in expectation.ranges}
        self.fields = [name for name in UNITS if name in used]
        self.values = _side_by_side([results.numbers[name] for name in self.fields], len(results))
        # In distances a kilohertz counts as a second.
        self.scale = np.array([1e-3 if UNITS[name] == "Hz" else 1.0 for name in self.fields])
        unchecked = (np.nan,) * 3
        table = [
            [wanted[1:4] if (wanted := e.ranges.get(name)) else unchecked for name in self.fields]
            for e in expectations
        ]
        shaped = np.array(table, np.float64).reshape(len(expectations), len(self.fields), 3)
        self.low, self.high, self.anchor = shaped[..., 0], shaped[..., 1], shaped[..., 2]
        self.unchecked = np.isnan(self.low)
        self.first = np.zeros(len(expectations), np.intp)
        self.stop = np.zeros(len(expectations), np.intp)
        self.pool = self._find_windows()
        self.is_wide = self.stop - self.first > NARROW

    def narrow_pairs(self) -> tuple[Indices, Indices]:
        """Return every fitting (expectation, result) pair of the narrow expectations."""
        owners, results = [np.empty(0, np.intp)], [np.empty(0, np.intp)]
        stop = np.where(self.is_wide, self.first, self.stop)
        for offset in range(0, len(stop), _EXPECTATIONS_AT_ONCE):
            part = slice(offset, offset + _EXPECTATIONS_AT_ONCE)
            owner, slot = expand_windows(self.first[part], stop[part])
            owner += offset
            inside = self._inside(owner, self.pool[slot])
            owners.append(owner[inside])
            results.append(self.pool[slot[inside]])
        owner, result = np.concatenate(owners), np.concatenate(results)
        holds = self.when_holds(owner, result)
        return owner[holds], result[holds]

    def fits(self, expectation: int, results: Indices) -> Mask:
        """Tell which results from an expectation's window pass all its checks."""
        fitting = self._inside(expectation, results)
        if when := self.expectations[expectation].when:
            fitting[fitting] = when.holds(self.results, results[fitting])
        return fitting

    def when_holds(self, owner: Indices, result: Indices) -> Mask:
        """Evaluate `when` for pairs, once per distinct expression."""
        holds = np.ones(len(owner), bool)
        pairs_of: dict[When, list[int]] = defaultdict(list)
        if any(expectation.when for expectation in self.expectations):
            for pair, expectation in enumerate(owner.tolist()):
                if when := self.expectations[expectation].when:
                    pairs_of[when].append(pair)
        for when, pairs in pairs_of.items():
            holds[pairs] = when.holds(self.results, result[pairs])
        return holds

    def distance(self, owner: Indices, result: Indices) -> Floats:
        """How far each result is from what its expectation aims at."""
        gaps = np.abs(self.values[result] - self.anchor[owner]) * self.scale
        return np.asarray(np.nansum(gaps, axis=-1))

    def _inside(self, owner: Indices | int, result: Indices) -> Mask:
        values = self.values[result]
        inside = (values >= self.low[owner]) & (values <= self.high[owner]) | self.unchecked[owner]
        return np.asarray(inside.all(axis=1))

    def _find_windows(self) -> Indices:
        by_labels: dict[tuple[LabelTest, ...], list[int]] = defaultdict(list)
        for position, expectation in enumerate(self.expectations):
            by_labels[expectation.labels].append(position)
        limits = self._search_limits() if len(self.results) > NARROW else {}
        orderings, size = [np.empty(0, np.intp)], 0
        for labels, positions in by_labels.items():
            group, members = np.array(positions), self.results.labelled(labels)
            self.first[group], self.stop[group] = size, size + len(members)
            orderings.append(members)
            size += len(members)
            for name, (least, most) in limits.items() if len(members) > NARROW else ():
                values = self.results.numbers[name][members]
                order = np.argsort(values, kind="stable")
                first = np.searchsorted(values[order], least[group], "left")
                stop = np.searchsorted(values[order], most[group], "right")
                narrower = stop - first < self.stop[group] - self.first[group]
                narrower &= ~np.isnan(least[group])
                if narrower.any():
                    self.first[group[narrower]] = size + first[narrower]
                    self.stop[group[narrower]] = size + np.maximum(first, stop)[narrower]
                    orderings.append(members[order])
                    size += len(members)
        return np.concatenate(orderings)

    def _search_limits(self) -> dict[str, tuple[Floats, Floats]]:
        """Return, per field, limits that fitting results obey; NaN where there are none."""
        count = len(self.expectations)
        limits: dict[str, tuple[Floats, Floats]] = defaultdict(
            lambda: (np.full(count, np.nan), np.full(count, np.nan))
        )
        for column, name in enumerate(self.fields):
            limits[name] = self.low[:, column].copy(), self.high[:, column].copy()
        for position, expectation in enumerate(self.expectations):
            for name, low, high in expectation.when.implied_bounds() if expectation.when else ():
                least, most = limits[name]
                least[position] = max(low, least[position])
                most[position] = min(high, most[position])
        # "Starts after 5 and ends before 6" is two wide ranges, but together a narrow one.
        durations = self.results.numbers["duration"]
        if "end" in limits and (durations >= 0).all():
            (least, most), (end_least, end_most) = limits["start"], limits["end"]
            earliest = end_least - durations.max() - 1e-6
            limits["start"] = np.fmax(least, earliest), np.fmin(most, end_most + 1e-6)
        return limits


class Unused:
    """Hands out each result once, to whichever expectation that it fits asks first."""

    def __init__(self, candidates: Candidates, used: Mask, twin: Sequence[int]) -> None:
        self._candidates = candidates
        self.used = used
        # Identical expectations have one `twin`, and go on from where the last of them stopped.
        self._twin = twin
        self._cursor: list[int] = candidates.first.tolist()
        # One byte per slot of the pool, so that `find` leaps over what is known to be used.
        self._open = bytearray((~used[candidates.pool]).tobytes())

    def take(self, expectation: int) -> int:
        """Return an unused result that fits, or `UNPAIRED`."""
        twin, stop = self._twin[expectation], self._candidates.stop.item(expectation)
        for slot, results in self._stretches(self._cursor[twin], stop):
            unused = ~self.used[results]
            self._open[slot : slot + len(results)] = unused.tobytes()
            fitting = unused & self._candidates.fits(expectation, results)
            if fitting[offset := int(fitting.argmax())]:
                self._cursor[twin] = slot + offset + 1
                self._open[slot + offset] = 0
                self.used[results[offset]] = True
                return int(results[offset])
        self._cursor[twin] = stop
        return UNPAIRED

    def _stretches(self, slot: int, stop: int) -> Iterator[tuple[int, Indices]]:
        size = 16
        while (slot := self._open.find(1, slot, stop)) >= 0:
            yield slot, self._candidates.pool[slot : min(slot + size, stop)]
            slot, size = slot + size, size * 8


def _side_by_side(columns: list[Floats], length: int) -> Floats:
    return np.stack(columns, axis=1) if columns else np.empty((length, 0))
