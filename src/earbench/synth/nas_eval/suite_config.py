"""The choice of test signals for latency, with the interface of nas-eval's."""

import math
import numbers
from collections.abc import Iterable, Iterator
from itertools import product
from typing import Any

import numpy as np

from earbench.errors import EarbenchError, suggest
from earbench.synth.latency.signals import SOURCES, Burst

_LONGEST_BURST = 1 << 22


class TestSuiteConfig:
    """Which bursts to test with: every combination of source, length, level and decay.

    The defaults are all three `sources` ("white_noise", "sinusoidal" and "harmonic"), `lengths` of
    4,096 and 44,100 samples, peaks of 0 and -6 `decibels`, and `decays` of only True.
    """

    __test__ = False

    def __init__(
        self,
        sources: Iterable[str] | None = None,
        lengths: Iterable[int] | None = None,
        decibels: Iterable[float] | None = None,
        decays: Iterable[bool] | None = None,
    ) -> None:
        self.sources = _listed(sources, SOURCES)
        self.lengths = _listed(lengths, (4096, 44100))
        self.decibels = _listed(decibels, (0, -6))
        self.decays = _listed(decays, (True,))
        self._check()

    def __iter__(self) -> Iterator[Burst]:
        self._check()
        for source, length, level, decay in product(
            self.sources, self.lengths, self.decibels, self.decays
        ):
            yield Burst(source, int(length), level, bool(decay))

    def __len__(self) -> int:
        return math.prod(map(len, (self.sources, self.lengths, self.decibels, self.decays)))

    def _check(self) -> None:
        if not len(self):
            raise EarbenchError("The test suite is empty. Give each of its lists a value, or None.")
        for source in self.sources:
            if source not in SOURCES:
                raise EarbenchError(f"{source!r} is not a source. {suggest(str(source), SOURCES)}")
        for length in self.lengths:
            if not isinstance(length, numbers.Integral) or not 2 <= int(length) <= _LONGEST_BURST:
                raise EarbenchError(
                    f"A burst's length is a whole number of samples from 2 to {_LONGEST_BURST:,}, "
                    f"not {length!r}."
                )
        for level in self.decibels:
            if not isinstance(level, numbers.Real) or not -160 <= float(level) <= 40:
                raise EarbenchError(f"A burst's level is from -160 to 40 decibels, not {level!r}.")
        for decay in self.decays:
            if decay not in (True, False):
                raise EarbenchError(f"A decay is True or False, not {decay!r}.")


def _listed(values: Any, default: Iterable[Any]) -> list[Any]:
    if values is None:
        return list(default)
    return [values] if np.isscalar(values) else list(values)
