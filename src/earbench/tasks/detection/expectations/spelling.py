"""Forbidden labels that look misspelt. Nothing has such a label, so its check always passes."""

import re
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from itertools import islice

from earbench.core.events import fold
from earbench.tasks.detection.expectations.model import (
    EventExpectation,
    Expectation,
    SequenceExpectation,
)

# Shorter labels, such as cat and bat or the four-letter codes of birds, often differ in one letter.
_SHORTEST_WITH_A_WRONG_LETTER = 5
# A longer list was not typed, and each is compared with every known label.
_MOST_CHECKED = 200


def named_labels(expectation: Expectation) -> list[str]:
    """Return the labels that an expectation spells out."""
    if isinstance(expectation, SequenceExpectation):
        return list(expectation.sequence.labels)
    return [name for test in expectation.labels for name in test.names]


def forbids(expectation: Expectation) -> bool:
    """Whether an expectation asks that its labels stay away."""
    if isinstance(expectation, EventExpectation | SequenceExpectation):
        return not expectation.match
    return bool(expectation.count and expectation.count.high > 0) != expectation.match


def misspellings(expectations: Iterable[Expectation], known: Collection[str]) -> Iterator[str]:
    """Warn of each forbidden label that is none of the `known` folded ones, but nearly one."""
    unknown = {
        name: expectation.source
        for expectation in filter(forbids, expectations)
        for name in named_labels(expectation)
        if fold(name) not in known
    }
    for name, source in islice(unknown.items(), _MOST_CHECKED):
        written = fold(name)
        # One slip leaves one end as it was.
        alike = (x for x in known if x[:1] == written[:1] or x[-1:] == written[-1:])
        if near := next((label for label in alike if _is_slip(written, label)), None):
            yield (
                f"{source}: {name!r} is forbidden, which passes whenever the label is {near!r}. "
                "Check its spelling."
            )


@lru_cache(maxsize=1 << 16)
def _is_slip(written: str, meant: str) -> bool:
    """Whether they differ in punctuation, or by one letter added, dropped, swapped or changed."""
    if re.findall(r"\d+", written) != re.findall(r"\d+", meant):
        return False
    short, long = sorted((re.sub(r"[\W_]+", "", x) for x in (written, meant)), key=len)
    if len(short) < 2:
        return False
    at = next((at for at, letter in enumerate(short) if letter != long[at]), len(short))
    if len(short) < len(long):
        return short[at:] == long[at + 1 :]
    is_swapped = short[at : at + 2] == long[at : at + 2][::-1] and short[at + 2 :] == long[at + 2 :]
    is_changed = len(short) >= _SHORTEST_WITH_A_WRONG_LETTER and short[at + 1 :] == long[at + 1 :]
    return is_swapped or is_changed
