"""The task of a diarizer. It returns events as a detector does, but their labels are its own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from earbench.core.events import NO_EVENTS, Events
from earbench.core.measurements import Where
from earbench.core.metrics import Metric
from earbench.entries.gates import Gate
from earbench.entries.loading import Loading
from earbench.entries.sections import SuiteSection
from earbench.entries.tools import ToolEntry
from earbench.runs import CaseRecord, Check
from earbench.tasks.detection.task import Detection
from earbench.tasks.detection.truth import Expected
from earbench.tasks.task import AnyTask, Figures, Heard, Test, Verdict


@dataclass(frozen=True)
class _Turns(Verdict):
    found: Events = NO_EVENTS
    # The true speaker of each found one.
    result: Any = None


@dataclass(frozen=True, eq=False)
class Diarization(Detection):
    """Chosen by `returns: speakers`, or by a suite's `scoring: {mode: diarization}`."""

    name = "speakers"

    collar: float = 0

    @property
    def metrics(self) -> Sequence[Metric]:
        """DER, its parts, and JER."""
        from earbench.scoring.diarization import METRICS

        return METRICS

    @classmethod
    def reassign(
        cls, usual: type[AnyTask], suite: Any, every: Sequence[SuiteSection]
    ) -> type[AnyTask]:
        """Judge detectors as diarizers in a suite that says so."""
        is_asked = suite.scoring and suite.scoring.mode == "diarization"
        return cls if is_asked and usual is Detection else usual

    def for_suite(self, tests: Sequence[Test[Expected]], loading: Loading) -> Self:
        """Read the collar."""
        scoring = loading.suite.scoring
        if any(test.truth.events is None for test in tests):
            raise loading.suite.place.error(
                "tests", "a diarizer needs true turns: `include_tests`."
            )
        if not scoring:
            return self
        others = sorted(scoring.model_fields_set - {"place", "mode", "collar"})
        scoring.refuse(others, "this has no meaning for a diarizer.")
        if (scoring.collar or 0) < 0:
            raise scoring.place.error("collar", "this cannot be negative.")
        return replace(self, collar=scoring.collar or 0)

    def spell_gate(self, gate: Gate) -> Gate:
        """There are no labels to spell."""
        return gate

    def for_tool(self, entry: ToolEntry, loading: Loading) -> Self:
        """Every tool is judged alike."""
        entry.section.refuse(["threshold"], "this has no meaning for a diarizer.")
        return self

    def rules(self) -> dict[str, Any]:
        """Return the collar."""
        return {"mode": "diarization", "collar": self.collar}

    def suite_settings(self) -> dict[str, Any]:
        """The rules say all."""
        return {}

    def judge(self, result: Events | None, truth: Expected, heard: Heard) -> Verdict:
        """A tool that broke has missed all speech."""
        from earbench.scoring.diarization import diarize

        found, true = result or NO_EVENTS, truth.events or NO_EVENTS
        counts, mapping = diarize(true, found, self.collar, truth.annotated, truth.unjudged)
        reason = f"{counts['error_s']:.2f} s of errors in {counts['speech_s']:.2f} s of speech"
        check = Check("the true speakers' turns", "truth", not counts["error_s"], reason)
        return _Turns([check], counts, found=found, result=mapping)

    def summarise(self, cases: Iterable[CaseRecord], where: Where, seed: int) -> Figures:
        """Pool the time of all recordings."""
        from earbench.scoring.diarization import Diarized, measure_diarization

        recordings = (
            (x.file, x.truth or NO_EVENTS, x.found, Diarized(dict(x.counts), x.result))
            for x in cases
        )
        return Figures(measure_diarization(recordings, where, self.collar))

    def swept_metrics(self) -> Sequence[Metric]:
        """A sweep follows DER."""
        return self.metrics[:1]
