"""The task of a voice: it is given text and returns audio, which a recogniser then listens to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import WithJsonSchema

from earbench.core.details.summary import Column, declare
from earbench.core.measurements import Where
from earbench.core.metrics import Metric, Ratio
from earbench.core.ratios import measure_ratios
from earbench.entries.loading import Loading
from earbench.entries.section import key, validate
from earbench.entries.sections import SuiteSection
from earbench.entries.tools import ToolEntry
from earbench.errors import EarbenchError, suggest
from earbench.formats.text import lines_of
from earbench.formats.yaml_files import Map
from earbench.runs import CaseRecord, Check, RecordingFacts, default_home
from earbench.support.cache import Cache, data_digest
from earbench.tasks.task import AnyTask, Figures, Heard, Test, Verdict
from earbench.tasks.text.task import Recognition, SaidKeys, TextKeys
from earbench.tasks.text.truth import Said
from earbench.tools.tool import Tool

SPEAKING_RATE = Ratio(
    "speaking_rate_wpm",
    "words a minute",
    "words/min",
    numerator="spoken",
    denominator="speaking_min",
    scale="positive",
    description="Words a minute, without the silence at either end of each output.",
)
# Linux takes no longer argument, and a test is a sentence or a paragraph.
_MOST_BYTES = 100_000
_LONGEST_NAME = 50


class ListenerKeys(SuiteSection):
    """Who hears what a voice says."""

    listener: Annotated[Any, WithJsonSchema({"type": ["string", "object"]})] = key(
        "The recogniser that transcribes what each voice says, under each condition. Give the "
        "name of a tool, or a tool's own keys. Its time is not counted as the voice's."
    )


@dataclass(frozen=True, eq=False)
class Voice(Recognition):
    """A result has the sound that was "made", its measures, and what the listener "heard"."""

    name = "speech"
    keys = (SaidKeys, TextKeys, ListenerKeys)

    has_listener: bool = True
    # The measures of audio that need no reference.
    families: tuple[str, ...] = ("signal", "dnsmos")

    @property
    def metrics(self) -> Sequence[Metric]:
        """Those of words if there is a listener, the speaking rate, and those of the sound."""
        from earbench.tasks.text.spoken import blind_measures

        of_sound = [x for measure in blind_measures(self.families) for x in measure.metrics]
        return [*(super().metrics if self.has_listener else ()), SPEAKING_RATE, *of_sound]

    @classmethod
    def reassign(
        cls, usual: type[AnyTask], suite: SuiteSection, every: Sequence[SuiteSection]
    ) -> type[AnyTask] | None:
        """Where a file has suites of texts, tools that return audio take those, and only they."""
        if usual.name not in ("audio", cls.name):
            return None if _is_of_texts(suite) else usual
        if _is_of_texts(suite):
            return cls
        return None if any(map(_is_of_texts, every)) else usual

    def read_truth(self, test: Any, loading: Loading) -> Said:
        """Read the text to say."""
        test.refuse(
            ["file", "uri"], "a voice is given only `text`. Put recordings in another suite."
        )
        return super().read_truth(test, loading)

    def test_without_recording(self, name: str | None, truth: Said) -> Test[Said]:
        """Keep the text in a file, which stands for the test's recording."""
        content = truth.text.encode(errors="replace")
        if not content.strip() or b"\0" in content or len(content) > _MOST_BYTES:
            raise EarbenchError(f"a voice needs plain text, of at most {_MOST_BYTES:,} bytes.")
        texts, digest = Cache(default_home() / "cache" / "texts"), data_digest(truth.text)
        path = texts.path(digest, ".txt")
        if not path.is_file() or path.read_bytes() != content:
            texts.write(digest, ".txt", content)
        words = " ".join(truth.text.split())
        shown = words if len(words) <= _LONGEST_NAME else f"{words[:_LONGEST_NAME]}… ({digest[:6]})"
        return Test(path, truth, name, name or "#", shown_as=shown)

    def read_include(
        self, include: Any, paths: Sequence[Path], loading: Loading
    ) -> Iterable[Test[Said]]:
        """Make a test of each utterance of a listing, and of each line of plain text."""
        from earbench.tasks.text.includes import read_included

        texts = (x.text for _, x in read_included(include, paths, loading, None))
        lines = (line.strip() for text in texts for line in lines_of(text))
        return [self.test_without_recording(None, Said(line)) for line in lines if line]

    def for_suite(self, tests: Sequence[Test[Said]], loading: Loading) -> Self:
        """Take the suite's rules. It may list measures that need no reference."""
        suite = loading.suite
        for name in map(str.lower, suite.measures):
            if name not in self.families:
                message = f"{name} needs a reference, and a voice has none."
                raise suite.place.error("measures", message)
        return replace(
            super().for_suite(tests, loading), has_listener=bool(suite.listener), tests=()
        )

    def for_tool(self, entry: ToolEntry, loading: Loading) -> Self:
        """Measure DNSMOS only if it is listed or required."""
        wanted = [*map(str.lower, loading.suite.measures), *(gate.metric for gate in entry.gates)]
        if any(name.startswith("dnsmos") for name in wanted):
            return self
        return replace(self, families=("signal",))

    def build_tool(self, entry: ToolEntry, loading: Loading) -> Tool:
        """Make a tool that speaks, and has the listener hear that."""
        from earbench.tasks.text.spoken import build_voice

        return build_voice(entry, _listener(loading), self.families)

    def why_unmeasured(self, metric: str) -> str:
        """Explain a missing word error rate."""
        return "" if self.has_listener else "the suite has no `listener`"

    def judge(self, result: Any, truth: Said, heard: Heard) -> Verdict:
        """Judge what the listener heard. A voice that broke has said no word."""
        verdict = super().judge(result and result["heard"], truth, heard)
        seconds = result["speaking_s"] if result else 0
        spoken = {"spoken": verdict.counts["words"] if seconds else 0, "speaking_min": seconds / 60}
        is_silent = result and result["is_silent"]
        checks = [Check("some sound", "segment", False, "it is silent")] if is_silent else []
        if not self.has_listener:
            return Verdict(checks, spoken)
        return replace(
            verdict, checks=[*verdict.checks, *checks], counts={**verdict.counts, **spoken}
        )

    def record_fields(self, result: Any, truth: Said) -> dict[str, Any]:
        """Record the sound too, for its duration and for the report's player."""
        made = result and RecordingFacts(**result["made"])
        return super().record_fields(result, truth) | {"made": made}

    def summarise(self, cases: Iterable[CaseRecord], where: Where, seed: int) -> Figures:
        """Pool the words, the speaking time and the measures of the sound."""
        from earbench.synth.pooling import pool_pairs
        from earbench.tasks.text.spoken import blind_measures

        of_words = super().summarise(cases, where, seed).items if self.has_listener else []
        rate = measure_ratios([SPEAKING_RATE], ((x.file, x.counts) for x in cases), where)
        pairs = ((case.file, case.result) for case in cases)
        sound = pool_pairs(pairs, blind_measures(self.families), where, per_file=False)
        shown = [SPEAKING_RATE, *(x for x in sound.metrics if x.is_headline or x.has_column)]
        headline = next((x.name for x in shown if x.is_headline), SPEAKING_RATE.name)
        summary = declare(
            [SPEAKING_RATE, *(replace(x, is_headline=False) for x in sound.metrics)],
            where,
            headline=None if self.has_listener else headline,
            columns=[Column(x.title, x.name, interval="wide") for x in shown],
            sampled=None if self.has_listener else "texts",
        )
        return Figures([*of_words, *rate, *sound.items, summary])

    def swept_metrics(self) -> Sequence[Metric]:
        """A sweep follows what the listener hears."""
        return self.metrics[:1] if self.has_listener else []


def _is_of_texts(suite: Any) -> bool:
    has_bare_text = any(x.text is not None and not (x.file or x.uri) for x in suite.tests)
    return bool(suite.listener) or has_bare_text


def _listener(loading: Loading) -> ToolEntry | None:
    suite, tools = loading.suite, loading.tools
    if not (named := suite.listener):
        return None
    if isinstance(named, Map):
        return ToolEntry("listener", validate(type(next(iter(tools.values()))), named), {})
    if not isinstance(named, str) or named not in tools:
        raise suite.place.error("listener", f"no tool is {named!r}. {suggest(str(named), tools)}")
    if tools[named].results is not None or tools[named].sweep:
        raise suite.place.error("listener", f"{named} must be one tool that can be run.")
    return ToolEntry(named, tools[named], suite.tool_configs.get(named) or {})
