"""The task of a speech recogniser: it returns text, which is judged by its word error rate."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

from earbench.core.measurements import Where
from earbench.core.metrics import Metric
from earbench.entries.forms import Text
from earbench.entries.loading import Loading
from earbench.entries.section import Section, key
from earbench.entries.sections import SuiteSection, TestSection
from earbench.entries.tools import ToolEntry
from earbench.runs import CaseRecord, Check
from earbench.scoring.text.metrics import METRICS, Sampled
from earbench.scoring.text.normalising import Normalization, normalizer
from earbench.tasks.task import Figures, Heard, Task, Test, Verdict
from earbench.tasks.text.truth import Said
from earbench.tools.tool import Tool


class SaidKeys(TestSection):
    """What is said in a recording, or what a voice is to say."""

    text: Text | None = key(
        'The words of the recording, or "" if it has no speech. In a test without a `file`, '
        "this is the text that each voice is given to say."
    )
    speaker: Text | None = key("Who speaks. If several are named, intervals are by speaker.")


class TextKeys(SuiteSection):
    """How words are compared."""

    normalize: Normalization = key(
        "How both transcripts are normalised before they are compared. `basic` folds case and "
        "Unicode forms (NFKC), and turns punctuation and hyphens into spaces. It keeps "
        "apostrophes inside words, and the marks of scripts such as Hindi and Thai. `english` "
        "is Whisper's English normaliser, which also spells numbers and contractions alike; "
        "it needs the extra `speech`. `none` only splits at white space.",
        "basic",
    )
    intervals_by: Literal["recording", "speaker"] | None = key(
        "Whether the intervals of a word error rate, and the test of `compare`, treat each "
        "recording or each speaker as one sample. By default it is each speaker, if the truth "
        "names several."
    )


@dataclass(frozen=True)
class _Aligned(Verdict):
    alignment: list[list[str | None]] | None = None


@dataclass(frozen=True, eq=False)
class Recognition(Task[Said, Any]):
    """A result is the text that was heard, before it is normalised."""

    name = "text"
    keys: ClassVar[Sequence[type[Section]]] = (SaidKeys, TextKeys)

    normalize: str = "basic"
    sampled: Sampled = "recording"
    # The suite's tests, which only saved results need.
    tests: Sequence[Test[Said]] = ()

    @property
    def metrics(self) -> Sequence[Metric]:
        """The word error rate, its parts, and the character error rate."""
        return METRICS

    def read_truth(self, test: Any, loading: Loading) -> Said:
        """Read a test's `text`."""
        if test.text is None:
            message = 'say what is said, or "" for no speech. Transcripts go under `include_tests`.'
            raise test.place.error("text", message)
        return Said(str(test.text), test.speaker and str(test.speaker))

    def find_included(self, folder: Path) -> list[Path]:
        """List a folder's transcripts."""
        from earbench.formats.transcripts.reading import find_transcript_files

        return find_transcript_files(folder)

    def read_include(
        self, include: Any, paths: Sequence[Path], loading: Loading
    ) -> Iterable[Test[Said]]:
        """Make a test of each utterance."""
        from earbench.tasks.text.includes import tests_of_transcripts

        return tests_of_transcripts(include, paths, loading)

    def for_suite(self, tests: Sequence[Test[Said]], loading: Loading) -> Self:
        """Take the suite's rules."""
        from earbench.scoring.text.alignment import require_alignable
        from earbench.scoring.text.figures import choose_sampled

        suite = loading.suite
        with suite.place.blaming("normalize"):
            normalizer(suite.normalize)
        for test in tests:
            require_alignable(test.truth.text, f"The transcript of {test.path}")
        with suite.place.blaming("intervals_by"):
            speakers = [test.truth.speaker for test in tests]
            sampled = choose_sampled(speakers, suite.intervals_by if tests else None)
        return replace(self, normalize=suite.normalize, sampled=sampled, tests=tests)

    def for_tool(self, entry: ToolEntry, loading: Loading) -> Self:
        """The task is sent to workers with each case, so it keeps the tests only if it must."""
        return self if entry.kind == "results" else replace(self, tests=())

    def build_tool(self, entry: ToolEntry, loading: Loading) -> Tool:
        """Make a recogniser."""
        from earbench.tasks.text.tools import build_recogniser

        return build_recogniser(entry, self.tests)

    def rules(self) -> dict[str, Any]:
        """Return how words are compared."""
        return {"mode": "text", "normalize": self.normalize, "intervals_by": self.sampled}

    def judge(self, result: Any, truth: Said, heard: Heard) -> Verdict:
        """Align the words. A tool that broke has deleted every one."""
        from earbench.scoring.text.alignment import align, count_errors, require_alignable

        require_alignable(result or "", "What the tool heard")
        said, found = map(normalizer(self.normalize), (truth.text, result or ""))
        counts = count_errors(said, found)
        reason = (
            f"{counts.substitutions:,} substituted, {counts.deletions:,} deleted and "
            f"{counts.insertions:,} inserted, of {counts.words:,} words: heard {found[:200]!r}"
        )
        name = repr(said if len(said) <= 200 else f"{said[:199]}…") if said else "no words"
        check = Check(name, "truth", not counts.errors, reason if counts.errors else "")
        alignment = [list(stretch) for stretch in align(said, found)]
        return _Aligned([check], counts._asdict() | {"errors": counts.errors}, alignment=alignment)

    def record_fields(self, result: Any, truth: Said) -> dict[str, Any]:
        """Record the words as they were written."""
        return {"result": result, "expected": {"text": truth.text, "speaker": truth.speaker}}

    def written_truth(self, truth: Said) -> object:
        """After a change to a transcript, earlier results are only judged again."""
        return None

    def summarise(self, cases: Iterable[CaseRecord], where: Where, seed: int) -> Figures:
        """Pool the words of all cases."""
        from earbench.scoring.text.alignment import Counts, Mistake, mistakes_in
        from earbench.scoring.text.figures import measure_transcripts

        counts, recordings, speakers = [], [], []
        mistakes: Counter[Mistake] = Counter()
        for case in cases:
            counts.append(Counts(*(case.counts[name] for name in Counts._fields)))
            recordings.append(case.file)
            speakers.append(case.expected["speaker"])
            if not case.error:
                mistakes.update(mistakes_in(case.alignment or ()))
        return Figures(
            measure_transcripts(
                counts, recordings, speakers, mistakes, where, self.sampled, self.normalize
            )
        )
