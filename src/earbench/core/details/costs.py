"""The details of time and memory: rounds, leaks, batches, and what programs report themselves."""

from dataclasses import dataclass

from earbench.core.details import TypedDetail


@dataclass(frozen=True)
class Rounds(TypedDetail):
    """A tool's costs in each round of a benchmark. A figure is None unless every round has it."""

    kind = "rounds"

    wall_s: list[float] | None = None
    cpu_s: list[float] | None = None
    peak_rss_mb: list[float] | None = None
    tree_rss_mb: list[float] | None = None


@dataclass(frozen=True)
class Leak:
    """Memory that a tool never gave back, and where it was allocated."""

    size_bytes: int
    origin: str


@dataclass(frozen=True)
class Leaks(TypedDetail):
    """What the worst start or call of a tool leaked, largest first."""

    kind = "leaks"

    origins: list[Leak]


@dataclass(frozen=True)
class Batches(TypedDetail):
    """A benchmark batch by batch. Each list has an entry for every batch that was completed."""

    kind = "batches"

    index: list[int]
    target: list[str]
    wall_s: list[float | None]
    top1: list[float | None]
    # Whether batches were prepared while others ran.
    overlapped: bool


@dataclass(frozen=True)
class ReportedMetrics(TypedDetail):
    """What a benchmark's commands printed as metrics of their own, by name."""

    kind = "observed"

    units: dict[str, str]
    counts: dict[str, int]
    # The metrics whose values are not numbers.
    texts: dict[str, str]
