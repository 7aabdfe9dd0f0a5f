"""The options of `earbench bench`."""

from dataclasses import dataclass

from earbench.commands.suites.test import SuiteOptions


@dataclass(frozen=True, kw_only=True)
class BenchOptions(SuiteOptions):
    """The options of `earbench bench`.

    Attributes:
        repeat: Timed rounds. In each, every tool takes every recording.
        warmup: Rounds before those, which are not counted.
        leaks: Also trace each tool for leaked memory, as is done if a suite requires that figure.
    """

    repeat: int = 10
    warmup: int = 1
    leaks: bool = False
