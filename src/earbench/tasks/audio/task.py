"""The task of a tool that returns audio. The recording that it was given is the truth.

Every suite imports this module, so the engines that measure audio are imported only on use.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator

from earbench.audio import AUDIO_SUFFIXES
from earbench.core.details.summary import Column, declare
from earbench.core.measurements import Where
from earbench.core.metrics import Metric
from earbench.entries.forms import as_list
from earbench.entries.loading import Loading
from earbench.entries.section import key
from earbench.entries.sections import SuiteSection, ToolSection
from earbench.entries.tools import ToolEntry
from earbench.runs import CLEAN, CaseRecord, Check, default_home
from earbench.synth.lengths import allowed_shortfall_s
from earbench.tasks.task import Figures, Heard, Task, Verdict
from earbench.tools.tool import Tool

# These need no pitch tracker, whose model is large.
_USUAL_MEASURES = ("loudness", "distance")
_LATENCY = (
    Metric("latency_samples", "latency", "samples", "lower"),
    Metric("latency_ms", "latency (ms)", "ms", "lower"),
)
_COLUMNS = {
    "raw_pitch_accuracy": "pitch accuracy",
    "loudness_accuracy": "loudness accuracy",
    "mmd_squared": "MMD²",
    "stft_distance": "STFT distance",
    "latency_ms": "latency (ms)",
}
_NOTE = "Each output is compared with its recording. Intervals are 95%, by recording."


class MeasureKeys(SuiteSection):
    """What a suite measures of the audio that tools return."""

    measures: Annotated[
        list[Literal["pitch", "loudness", "timbre", "distance", "latency"]],
        BeforeValidator(as_list),
    ] = key("What is measured of a tool that returns audio, besides what `require` names.", [])
    pitch: Literal["crepe", "pyin", "swift"] = key("The pitch tracker.", "crepe")


@dataclass(frozen=True, eq=False)
class Audio(Task[None, dict[str, Any]]):
    """A result is what one pair of sounds adds to the figures: see `synth.pairs`."""

    name = "audio"
    keys = (MeasureKeys,)

    # The metrics that the suite requires, which get a column each.
    required: tuple[str, ...] = ()

    @property
    def metrics(self) -> Sequence[Metric]:
        """Those of every measure, and a model's latency."""
        from earbench.synth.metrics import PAIR_METRICS

        of_pairs = [Metric(name, name, x.unit, x.better) for name, x in PAIR_METRICS.items()]
        return [*of_pairs, *_LATENCY]

    @classmethod
    def recognises(cls, tool: ToolSection) -> bool:
        """Whether a tool is a model, or names audio as its results."""
        ending = PurePath(tool.result_pattern or tool.results or "").suffix.lower()
        return tool.model is not None or ending in AUDIO_SUFFIXES

    def read_truth(self, test: Any, loading: Loading) -> None:
        """A test only names its recording."""

    def for_tool(self, entry: ToolEntry, loading: Loading) -> Self:
        """Note which metrics are required."""
        return replace(self, required=tuple(gate.metric for gate in entry.gates))

    def build_tool(self, entry: ToolEntry, loading: Loading) -> Tool:
        """Make a tool that is measured as the suite says, and as its gates need."""
        from earbench.synth.features import require_tracker
        from earbench.synth.metrics import FAMILIES, PAIR_METRICS
        from earbench.tasks.audio.measured import Measured
        from earbench.tasks.audio.tools import build_source

        suite = loading.suite
        wanted: set[str] = {PAIR_METRICS[x].family for x in self.required if x in PAIR_METRICS}
        wanted |= set(suite.measures or ([] if wanted else _USUAL_MEASURES))
        if entry.has_conditions and "pitch" not in wanted:
            # A sweep needs a share that can fall to half.
            wanted.add("loudness")
        if "pitch" in wanted:
            with suite.place.blaming("pitch"):
                require_tracker(suite.pitch)
        with_latency = "latency" in wanted or any(x.name in self.required for x in _LATENCY)
        source = build_source(entry, with_latency=with_latency)
        families = tuple(family for family in FAMILIES if family in wanted)
        return Measured(source, families, suite.pitch, default_home() / "cache" / "sounds")

    def judge(self, result: dict[str, Any] | None, truth: None, heard: Heard) -> Verdict:
        """Only the overlap of two sounds is measured, so a stump would meet every requirement."""
        if result is None:
            return Verdict()
        short_s, duration = result["sums"].get("shortfall_s", [0])[0], heard.duration or 0
        is_whole = short_s <= allowed_shortfall_s(duration)
        reason = "" if is_whole else f"it is {short_s:.3g} s short of {duration:.3g} s"
        return Verdict([Check("an output as long as the recording", "segment", is_whole, reason)])

    def summarise(self, cases: Iterable[CaseRecord], where: Where, seed: int) -> Figures:
        """Pool the measures of all pairs."""
        from earbench.synth.pooling import pool_pairs

        pairs = [(case.file, case.result) for case in cases]
        is_clean = where.get("condition", CLEAN) == CLEAN
        measurements, details = pool_pairs(pairs, where=where, seed=seed, per_file=is_clean)
        # Recordings at different rates give different latencies, of which the worst counts.
        if latencies := [pair["latency"] for _, pair in pairs if pair and "latency" in pair]:
            for metric in _LATENCY:
                values = [latency[metric.name] for latency in latencies]
                measurements.append(metric.measured(None if None in values else max(values), where))
        measured = [x.metric for x in measurements]
        headings = {name: name for name in self.required if name in measured} | _COLUMNS
        columns = [Column(heading, name) for name, heading in headings.items()]
        metrics = [metric for metric in self.metrics if metric.name in measured]
        headline = next(iter(measured), None)
        summary = declare(metrics, where, headline=headline, columns=columns, notes=[_NOTE])
        # A report shows the worst pairs on clean audio only.
        details = [x for x in details if is_clean or x.kind != "synthesis"]
        return Figures([*measurements, summary, *details])

    def swept_metrics(self) -> Sequence[Metric]:
        """Return the shares that fall as a tool does worse."""
        return [x for x in self.metrics if x.name in ("raw_pitch_accuracy", "loudness_accuracy")]
