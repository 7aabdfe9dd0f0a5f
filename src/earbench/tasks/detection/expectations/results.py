"""A tool's results, laid out for checking."""

from collections import defaultdict
from collections.abc import Callable, Collection
from functools import cache

import numpy as np

from earbench.core.descriptions import describe_event
from earbench.core.events import Events, Floats, Indices, fold, label_lists
from earbench.tasks.detection.expectations.labels import Aliases, LabelTest

# Every number that an expectation can check. `time` and `frequency` are the centroid.
UNITS = {
    "start": "s", "low": "Hz", "end": "s", "high": "Hz", "time": "s", "frequency": "Hz",
    "duration": "s", "bandwidth": "Hz", "index": "", "score": "",
}  # fmt: skip


class _Numbers(dict[str, Floats]):
    """The columns named in `UNITS`, each worked out when it is first needed."""

    def __init__(self, events: Events, position: Indices) -> None:
        self._events, self._position = events, position

    def __missing__(self, name: str) -> Floats:
        events = self._events
        low, high = (events.start, events.end) if UNITS[name] == "s" else (events.low, events.high)
        # Rounding removes the error of the arithmetic: 0.3 - 0.1 lasts 0.2 s.
        if name in ("duration", "bandwidth"):
            self[name] = np.round(high - low, 9)
        elif name in ("time", "frequency"):
            self[name] = np.where(np.isnan(high), low, np.round((low + high) / 2, 9))
        elif name == "index":
            self[name] = self._position.astype(np.float64)
        else:
            self[name] = getattr(events, name)
        return self[name]


class Results:
    """Events sorted by their values, so that nothing depends on the order that they came in."""

    def __init__(self, events: Events, aliases: Aliases) -> None:
        # `position[i]` is where result `i` stood in the tool's output.
        self.position: Indices = np.arange(len(events))
        if not (events.start[1:] > events.start[:-1]).all():
            labels = np.array([label or "" for label in events.label], dtype=object)
            label_rank = np.unique(labels, return_inverse=True)[1]
            keys = (events.score, label_rank, events.high, events.low, events.end, events.start)
            self.position = np.lexsort(keys)
            events = events.select(self.position)
        self.events = ordered = events
        self.numbers = _Numbers(events, self.position)
        # Results that count as the same labels share one list, however many aliases there are.
        self._alike: dict[frozenset[str], list[int]] = defaultdict(list)
        for result, names in enumerate(map(_counts_as(aliases), map(tuple, label_lists(ordered)))):
            self._alike[names].append(result)
        self._by_label: dict[str, list[list[int]]] = defaultdict(list)
        for names, results in self._alike.items():
            for name in sorted(names):
                self._by_label[name].append(results)
        self._labelled: dict[tuple[LabelTest, ...], Indices] = {(): np.arange(len(ordered))}

    def __len__(self) -> int:
        return len(self.position)

    @property
    def heard(self) -> Collection[str]:
        """The folded labels that some result counts as."""
        return self._by_label.keys()

    def labelled(self, tests: tuple[LabelTest, ...]) -> Indices:
        """Return, in order, the results that pass all of the label tests."""
        if tests not in self._labelled:
            passing = [self._passing(test) for test in tests]
            self._labelled[tests] = np.array(sorted(set.intersection(*passing)), np.intp)
        return self._labelled[tests]

    def names(self) -> list[frozenset[str]]:
        """Return the folded labels that each result counts as."""
        of_result = {result: names for names, results in self._alike.items() for result in results}
        return [of_result[result] for result in range(len(self))]

    def describe(self, result: int) -> str:
        """Put one result into words."""
        return describe_event(self.events, result)

    def _passing(self, test: LabelTest) -> set[int]:
        lists = {id(x): x for label in test.among(self._by_label) for x in self._by_label[label]}
        return set().union(*lists.values())


def _counts_as(aliases: Aliases) -> Callable[[tuple[str, ...]], frozenset[str]]:
    @cache
    def names(labels: tuple[str, ...]) -> frozenset[str]:
        each = [aliases.get(name) or frozenset([name]) for name in map(fold, labels)]
        return each[0] if len(each) == 1 else frozenset().union(*each)

    return names
