"""The details of runs that measure a tool which returns audio."""

from dataclasses import dataclass

from earbench.core.details import TypedDetail


@dataclass(frozen=True)
class Preview:
    """Two tracks, thinned out for a chart, and the output's lag that was taken out of them."""

    period_s: float
    lag_s: float
    reference: list[float | None]
    output: list[float | None]


@dataclass(frozen=True)
class AudioFile:
    """A file that a report plays, unless its content has changed."""

    path: str
    digest: str
    # Where in the file to start, and where in the whole sound a file that is an excerpt starts.
    start: float = 0
    offset: float = 0


@dataclass(frozen=True)
class WorstPair:
    """A reference and its output, for a report to draw and play."""

    file: str
    value: float
    files: list[AudioFile | None]
    preview: Preview | None
    # The higher of the two sides' peaks, so that both can be played at one gain.
    peak: float | None = None


@dataclass(frozen=True)
class Worst:
    """The pairs that do worst on a metric."""

    metric: str
    pairs: list[WorstPair]


@dataclass(frozen=True)
class Synthesis(TypedDetail):
    """How many recordings were paired and how many outputs broke, and each family's worst pairs."""

    kind = "synthesis"

    recordings: int
    broken: int
    tracker: str | None
    worst: dict[str, Worst]


@dataclass(frozen=True)
class Folder(TypedDetail):
    """The files of a folder that were measured, and its key in the file that `--output` writes."""

    kind = "folder"

    key: str
    files: list[str]


@dataclass(frozen=True)
class LatencyTrials(TypedDetail):
    """Every trial of a model's latency."""

    kind = "latency_trials"

    sample_rate: int
    block_size: int | None
    legacy: bool
    # For each test signal, its "latency", "onset", "xcorr" and "offset" in samples, by trial.
    tests: dict[str, dict[str, list[int | None]]]


@dataclass(frozen=True)
class Response(TypedDetail):
    """How an effect's response was measured. Its figures are those with a `frequency`."""

    kind = "response"

    sample_rate: int
    level_db: float
