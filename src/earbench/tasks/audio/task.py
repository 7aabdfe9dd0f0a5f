"""The task of a tool that returns audio. The truth is a reference, or else the recording.

Every suite imports this module, so the engines that measure audio are imported only on use.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any, Literal, Self

from earbench.audio import AUDIO_SUFFIXES
from earbench.core.measurements import Where
from earbench.core.metrics import Metric
from earbench.entries.forms import Text, Texts
from earbench.entries.loading import Loading
from earbench.entries.section import key
from earbench.entries.sections import SuiteSection, TestSection, ToolSection
from earbench.entries.tools import ToolEntry
from earbench.runs import CLEAN, CaseRecord, Check, default_home
from earbench.support.cache import Cache
from earbench.support.globs import local_path
from earbench.synth.measures import FAMILIES
from earbench.tasks.audio.references import Reference, join_references
from earbench.tasks.task import Figures, Heard, Task, Test, Verdict
from earbench.tools.tool import Tool

if TYPE_CHECKING:
    from earbench.synth.features import Analysis
    from earbench.synth.measures.measure import Measure

# These need no pitch tracker, whose model is large.
_USUAL_MEASURES = ("loudness", "distance")
# The scores that have a worst value, to which a sweep can follow them, and their families.
_SWEPT = {
    "raw_pitch_accuracy": "pitch",
    "stoi": "stoi",
    "estoi": "estoi",
    "pesq": "pesq",
    "dnsmos": "dnsmos",
    "loudness_accuracy": "loudness",
}


class MeasureKeys(SuiteSection):
    """What a suite measures of the audio that tools return."""

    measures: Texts = key(
        f"What is measured of a tool that returns audio: any of {', '.join(FAMILIES)}, or your "
        "own file.py:function. The measures that `require` needs are added. With neither, they are "
        "loudness and distance. Latency is measured as by `earbench latency`, with 20 trials of "
        "each test signal for a model and 3 for a program.\n\n"
        "The headline is pitch accuracy if that is measured. Otherwise it is SI-SDR where most "
        "outputs keep the waveform, and else the first of the other measures. A breaking point "
        "follows the first that is measured of pitch accuracy, STOI, ESTOI, PESQ, DNSMOS and "
        "loudness accuracy.",
        [],
    )
    pitch: Literal["crepe", "pyin", "swift"] = key(
        "The pitch tracker that the measure `pitch` uses.", "crepe"
    )
    align: bool = key(
        "Takes one constant delay of up to half a second out of all of an output's channels "
        "before it is compared. An output has a delay only if it keeps the waveform: it must "
        "correlate by over 0.5 with its reference, or with its input.",
        True,
    )
    channel: Literal["each", "first", "mix"] = key(
        "Which channels are judged. With `each`, an output that has another number of channels "
        "than its reference fails its case, and `channel_change` gives the difference. A "
        "model that takes mono is compared with the mix.",
        "each",
    )
    embed: Text | None = key(
        "Measures FAD and KAD with this embedding: a model such as whisper-tiny, or your own "
        "file.py:function. Embeddings are kept in .earbench/cache/sounds."
    )


class ReferenceKeys(TestSection):
    """What the audio that a tool returns should be."""

    reference: Text | None = key(
        "What the output should be: a file, or a folder whose files are joined to the "
        "recordings by name. The path may hold {tool}. The default is the recording as it was "
        "before any condition. Under a condition that moves times or frequencies, the output "
        "is compared with what the tool was given instead, and a test with a `reference` is an "
        "error."
    )


@dataclass(frozen=True, eq=False)
class Audio(Task[Reference | None, dict[str, Any]]):
    """A result is what one pair of sounds adds to the figures: see `synth.pairs`."""

    name = "audio"
    keys = (MeasureKeys, ReferenceKeys)

    # What is measured of one tool, and which of those metrics the suite requires.
    families: tuple[str, ...] = FAMILIES
    required: tuple[str, ...] = ()
    # The families that the suite lists.
    listed: tuple[str, ...] = ()
    tracker: str = "crepe"
    align: bool = True
    channel: str = "each"
    tool: str = ""

    @property
    def metrics(self) -> Sequence[Metric]:
        """Those of its measures."""
        from earbench.synth.measures.catalogue import metrics_of

        return metrics_of(self._measures)

    @property
    def has_unknown_metrics(self) -> bool:
        """A user's measure names its figures as it returns them."""
        return any(not measure.metrics for measure in self._measures)

    @property
    def _measures(self) -> "list[Measure]":
        from earbench.synth.measures.catalogue import measures_of

        return measures_of(self.families)

    @property
    def _analysis(self) -> "Analysis":
        from earbench.synth.features import Analysis

        return Analysis(self.tracker, align=self.align)

    @classmethod
    def recognises(cls, tool: ToolSection) -> bool:
        """Whether a tool is a model, or names audio as its results."""
        ending = PurePath(tool.result_pattern or tool.results or "").suffix.lower()
        return tool.model is not None or ending in AUDIO_SUFFIXES

    def read_truth(self, test: Any, loading: Loading) -> Reference | None:
        """Without a `reference`, the recording is the truth."""
        if not test.reference:
            return None
        with test.place.blaming("reference"):
            path = local_path(test.reference, test.place.path.parent)
            # A golden file need not exist yet, but its path must be a possible one.
            with suppress(FileNotFoundError):
                path.stat()
        return Reference(path)

    def combine(self, tests: list[Test[Reference | None]]) -> list[Test[Reference | None]]:
        """Find each recording's file in its folder of references."""
        return join_references(tests)

    def for_suite(self, tests: Sequence[Test[Reference | None]], loading: Loading) -> Self:
        """Take the suite's choice of measures."""
        from earbench.synth.measures.catalogue import read_embedding, read_family

        suite = loading.suite
        folder = suite.place.path.parent
        with suite.place.blaming("measures"):
            listed = tuple(read_family(text, folder) for text in suite.measures)
        with suite.place.blaming("embed"):
            embedded = [read_embedding(suite.embed, folder)] if suite.embed else []
        families = tuple(dict.fromkeys([*FAMILIES, *listed, *embedded]))
        chosen = {"tracker": suite.pitch, "align": suite.align, "channel": suite.channel}
        return replace(self, families=families, listed=listed, **chosen)

    def for_tool(self, entry: ToolEntry, loading: Loading) -> Self:
        """Measure a tool as the suite says, and as its gates need."""
        from earbench.synth.measures.catalogue import families_for

        required = tuple(gate.metric for gate in entry.gates)
        wanted = families_for(required, self.listed)
        if not self.listed and not wanted - {"latency"}:
            wanted |= set(_USUAL_MEASURES)
        if entry.has_conditions and wanted.isdisjoint(_SWEPT.values()):
            # A sweep needs a score that can fall to half.
            wanted.add("loudness")
        if "latency" in wanted and entry.kind == "results":
            loading.warn(f"{entry.name} has saved results, so it has no latency.")
        families = tuple(x for x in self.families if x in wanted or x not in FAMILIES)
        return replace(self, families=families, required=required, tool=entry.name)

    def build_tool(self, entry: ToolEntry, loading: Loading) -> Tool:
        """Make a tool whose results are measured pairs."""
        from earbench.synth.features import require_tracker
        from earbench.synth.measures.catalogue import require_installed
        from earbench.tasks.audio.measured import Measured
        from earbench.tasks.audio.tools import build_source

        if "pitch" in self.families:
            with loading.suite.place.blaming("pitch"):
                require_tracker(self.tracker)
        with loading.suite.place.blaming("measures" if self.listed else "require"):
            require_installed(self.families)
        source = build_source(entry, with_latency="latency" in self.families)
        analysis = replace(self._analysis, kept=Cache(default_home() / "cache" / "sounds"))
        return Measured(source, self.families, analysis, self.channel, entry.folder)

    def companion(self, truth: Reference | None) -> Path | None:
        """A result is made with the test's reference."""
        return truth.of_tool(self.tool).file if truth else None

    def why_unmeasured(self, metric: str) -> str:
        """Explain an improvement, or a figure that a user's measure did not give."""
        if "_improvement" in metric:
            return "it needs a `reference`, or a condition that the requirement names in `where`"
        is_known = any(metric == known.name for known in self.metrics)
        return "" if is_known else "no measure of this tool gives a figure of that name"

    def rules(self) -> dict[str, Any]:
        """A suite takes each recording whole and at its own rate."""
        from earbench.tasks.audio.judging import rules_of

        reading = {"channel": self.channel, "maxlen": None, "sample_rate": None}
        return rules_of(self.families, self._analysis) | reading

    def judge(
        self, result: dict[str, Any] | None, truth: Reference | None, heard: Heard
    ) -> Verdict:
        """Fail an output that is much too short, or has other channels than its reference."""
        from earbench.tasks.audio.judging import is_too_short

        if result is None or "sums" not in result:
            return Verdict()
        short_s, duration = result["sums"].get("shortfall_s", [0])[0], result["reference_s"]
        is_whole = not is_too_short(short_s, duration)
        reason = "" if is_whole else f"it is {short_s:.3g} s short of {duration:.3g} s"
        checks = [Check("an output as long as the recording", "segment", is_whole, reason)]
        if counts := result.get("channel_counts"):
            reason = f"it has {counts[1]}, not {counts[0]}. If that is meant, set `channel: mix`"
            checks.append(Check("an output with the same channels", "segment", False, reason))
        return Verdict(checks)

    def record_fields(self, result: Any, truth: Reference | None) -> dict[str, Any]:
        """The truth is recorded by its content, so that `compare` sees when it has changed."""
        return {"result": result, "expected": result.get("reference_digest") if result else None}

    def summarise(self, cases: Iterable[CaseRecord], where: Where, seed: int) -> Figures:
        """Pool the measures of all pairs. Single files are shown on clean audio only."""
        from earbench.tasks.audio.judging import summarise_pairs

        pairs = ((case.file, case.result) for case in cases)
        is_clean = where.get("condition", CLEAN) == CLEAN
        found = summarise_pairs(
            pairs,
            self._measures,
            where,
            seed=seed,
            required=self.required,
            is_brief=True,
            per_file=is_clean,
        )
        return Figures(found)

    def swept_metrics(self) -> Sequence[Metric]:
        """Return the scores that fall towards a known worst as a tool does worse."""
        metrics = {metric.name: metric for metric in self.metrics}
        return [metrics[name] for name in _SWEPT if name in metrics]
