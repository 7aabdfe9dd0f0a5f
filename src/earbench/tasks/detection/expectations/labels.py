"""Comparing labels: whole, in any case, by `/regex/`, and through a suite's aliases."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from time import thread_time
from typing import Any, Self

from earbench.core.events import fold
from earbench.errors import EarbenchError
from earbench.support.regexes import compile_regex

# One pattern's time on all of a recording's labels.
_REGEX_TIMEOUT_S, _REGEX_S_PER_LABEL = 1.0, 1e-4

# A result's folded label -> all the labels that it counts as.
Aliases = Mapping[str, frozenset[str]]


@dataclass(frozen=True, order=True)
class LabelTest:
    """Passes on any one of some labels and patterns, each as the suite spells it."""

    names: tuple[str, ...]
    patterns: tuple[str, ...] = ()

    @classmethod
    def parse(cls, choices: Iterable[str]) -> Self:
        """Read labels, of which those between slashes are regular expressions."""
        names, patterns = [], []
        for choice in choices:
            # Case is always ignored, so the flag for that is allowed and changes nothing.
            slashed = choice.removesuffix("i")
            if len(slashed) > 2 and slashed[0] == slashed[-1] == "/":
                _compile(slashed[1:-1])
                patterns.append(slashed[1:-1])
            else:
                names.append(choice)
        return cls(tuple(names), tuple(patterns))

    def __str__(self) -> str:
        return " or ".join([*map(repr, self.names), *(f"/{p}/" for p in self.patterns)])

    def among(self, folded_labels: Mapping[str, object]) -> list[str]:
        """Return those of the labels that pass."""
        passing = [name for name in map(fold, self.names) if name in folded_labels]
        for pattern in self.patterns:
            passing += _found_in(pattern, folded_labels)
        return passing


def first_name(tests: Iterable[LabelTest]) -> str | None:
    """Return the label that an expectation is counted under."""
    return next((test.names[0] for test in tests if test.names), None)


def _found_in(pattern: str, labels: Collection[str]) -> list[str]:
    search = _compile(pattern).search
    seconds = _REGEX_TIMEOUT_S + _REGEX_S_PER_LABEL * len(labels)
    deadline = thread_time() + seconds
    try:
        # To the engine, a time limit below zero is none at all.
        return [x for x in labels if search(x, timeout=max(deadline - thread_time(), 0))]
    except (TimeoutError, MemoryError):
        raise EarbenchError(
            f"the label pattern /{pattern}/ took over {seconds:.2g} s, or too much memory. "
            "Remove repeats within repeats."
        ) from None


@lru_cache(maxsize=4096)
def _compile(pattern: str) -> Any:
    return compile_regex(pattern, ignore_case=True)
