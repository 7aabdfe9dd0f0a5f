"""The task of a tool that returns audio. The recording that it was given is the truth.

Every suite imports this module, so the engines that measure audio are imported only on use.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator

from earbench.audio import AUDIO_SUFFIXES
from earbench.core.measurements import Where
from earbench.core.metrics import Metric
from earbench.entries.forms import as_list
from earbench.entries.loading import Loading
from earbench.entries.section import key
from earbench.entries.sections import SuiteSection, ToolSection
from earbench.entries.tools import ToolEntry
from earbench.runs import CLEAN, CaseRecord, Check, default_home
from earbench.support.cache import Cache
from earbench.synth.measures import Family
from earbench.tasks.task import Figures, Heard, Task, Test, Verdict
from earbench.tools.tool import Tool

if TYPE_CHECKING:
    from earbench.synth.measures.measure import Measure

# These need no pitch tracker, whose model is large.
_USUAL_MEASURES = ("loudness", "distance")
# Beside those that a suite requires, these have a column in its table.
_COLUMNS = ("raw_pitch_accuracy", "loudness_accuracy", "mmd_squared", "stft_distance", "latency_ms")


class MeasureKeys(SuiteSection):
    """What a suite measures of the audio that tools return."""

    measures: Annotated[list[Family], BeforeValidator(as_list)] = key(
        "What is measured of a tool that returns audio, besides what `require` names.", []
    )
    pitch: Literal["crepe", "pyin", "swift"] = key("The pitch tracker.", "crepe")


@dataclass(frozen=True, eq=False)
class Audio(Task[None, dict[str, Any]]):
    """A result is what one pair of sounds adds to the figures: see `synth.pairs`."""

    name = "audio"
    keys = (MeasureKeys,)

    # What is measured of one tool, and which of those metrics the suite requires.
    families: tuple[str, ...] = get_args(Family)
    tracker: str = "crepe"
    required: tuple[str, ...] = ()

    @property
    def metrics(self) -> Sequence[Metric]:
        """Those of its measures."""
        return [metric for measure in self._measures for metric in measure.metrics]

    @property
    def _measures(self) -> "list[Measure]":
        from earbench.synth.measures.catalogue import measures_of

        return measures_of(self.families)

    @classmethod
    def recognises(cls, tool: ToolSection) -> bool:
        """Whether a tool is a model, or names audio as its results."""
        ending = PurePath(tool.result_pattern or tool.results or "").suffix.lower()
        return tool.model is not None or ending in AUDIO_SUFFIXES

    def read_truth(self, test: Any, loading: Loading) -> None:
        """A test only names its recording."""

    def for_suite(self, tests: Sequence[Test[None]], loading: Loading) -> Self:
        """Take the suite's pitch tracker."""
        return replace(self, tracker=loading.suite.pitch)

    def for_tool(self, entry: ToolEntry, loading: Loading) -> Self:
        """Measure a tool as the suite says, and as its gates need."""
        required = tuple(gate.metric for gate in entry.gates)
        wanted = {x.families[0] for x in self._measures for y in x.metrics if y.name in required}
        wanted |= set(loading.suite.measures or ([] if wanted - {"latency"} else _USUAL_MEASURES))
        if entry.has_conditions and "pitch" not in wanted:
            # A sweep needs a share that can fall to half.
            wanted.add("loudness")
        families = tuple(family for family in self.families if family in wanted)
        return replace(self, families=families, required=required)

    def build_tool(self, entry: ToolEntry, loading: Loading) -> Tool:
        """Make a tool whose results are measured pairs."""
        from earbench.synth.features import require_tracker
        from earbench.tasks.audio.measured import Measured
        from earbench.tasks.audio.tools import build_source

        if "pitch" in self.families:
            with loading.suite.place.blaming("pitch"):
                require_tracker(self.tracker)
        source = build_source(entry, with_latency="latency" in self.families)
        return Measured(
            source, self.families, self.tracker, Cache(default_home() / "cache" / "sounds")
        )

    def rules(self) -> dict[str, Any]:
        """A suite mixes the channels, and takes each recording whole and at its own rate."""
        from earbench.synth.features import Analysis
        from earbench.tasks.audio.judging import rules_of

        reading = {"channel": "mix", "maxlen": None, "sample_rate": None}
        return rules_of(self.families, Analysis(self.tracker)) | reading

    def judge(self, result: dict[str, Any] | None, truth: None, heard: Heard) -> Verdict:
        """Fail an output that is much too short."""
        from earbench.tasks.audio.judging import is_too_short

        if result is None:
            return Verdict()
        short_s, duration = result["sums"].get("shortfall_s", [0])[0], heard.duration or 0
        is_whole = not is_too_short(short_s, duration)
        reason = "" if is_whole else f"it is {short_s:.3g} s short of {duration:.3g} s"
        return Verdict([Check("an output as long as the recording", "segment", is_whole, reason)])

    def summarise(self, cases: Iterable[CaseRecord], where: Where, seed: int) -> Figures:
        """Pool the measures of all pairs. Single files are shown on clean audio only."""
        from earbench.tasks.audio.judging import summarise_pairs

        titles = {metric.name: metric.title for metric in self.metrics}
        headings = {name: name for name in self.required if name in titles}
        headings |= {name: titles[name] for name in _COLUMNS if name in titles}
        pairs = ((case.file, case.result) for case in cases)
        is_clean = where.get("condition", CLEAN) == CLEAN
        found = summarise_pairs(
            pairs, self._measures, where, seed=seed, headings=headings, per_file=is_clean
        )
        return Figures(found)

    def swept_metrics(self) -> Sequence[Metric]:
        """Return the shares that fall as a tool does worse."""
        return [x for x in self.metrics if x.name in ("raw_pitch_accuracy", "loudness_accuracy")]
