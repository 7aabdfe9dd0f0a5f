"""A detector's figures: its scores against label tables, and its counts of written expectations."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace

from earbench.core.details.scoring import ExpectationCounts, ScoringRules
from earbench.core.events import NO_EVENTS
from earbench.core.measurements import Where
from earbench.errors import EarbenchError
from earbench.runs import CaseRecord
from earbench.scoring import Corpus, Recording, Scoring, score_counts, score_recordings
from earbench.scoring.declarations import declare_scores
from earbench.tasks.task import Figures

_WRITTEN = "Each written expectation is paired with one result that passes all of its checks."


def summarise(
    cases: Iterable[CaseRecord], scoring: Scoring, where: Where, seed: int, *, has_tables: bool
) -> Figures:
    """Measure one tool. Beside label tables, the figures of expectations have their own mode."""
    written, has_broken = _WrittenCounts(), False

    def labelled() -> Iterator[Recording]:
        nonlocal has_broken
        for case in cases:
            if case.counts:
                written.add(case)
            if case.truth is not None:
                has_broken |= case.error is not None
                yield Recording(
                    case.file,
                    case.truth,
                    case.found,
                    case.duration,
                    case.exhaustive,
                    case.annotated,
                    case.unjudged or NO_EVENTS,
                )

    corpus, parts = Corpus.of_many(labelled()), []
    if corpus.names:
        parts.append(_score_tables(corpus, scoring, where, seed, has_broken=has_broken))
    if written.recordings:
        own_mode = {"mode": "expectations"} if has_tables else {}
        parts.append(written.figures({**where, **own_mode}, seed))
    return Figures(
        [item for part in parts for item in part.items],
        [warning for part in parts for warning in part.warnings],
    )


def _score_tables(
    corpus: Corpus, scoring: Scoring, where: Where, seed: int, *, has_broken: bool
) -> Figures:
    try:
        scores = score_recordings(corpus, scoring, where=where, seed=seed)
    except EarbenchError as error:
        if not has_broken:
            raise
        return Figures(
            [declare_scores([], scoring, where)], [f"the label tables cannot be scored: {error}"]
        )
    measurements = scores.measurements
    if has_broken:
        # The hours that a broken tool never heard would lower its rate.
        rate = "false_alarms_per_hour"
        measurements = [replace(x, value=None) if x.metric == rate else x for x in measurements]
    return Figures([*measurements, *scores.details], scores.warnings)


class _WrittenCounts:
    """The totals of written expectations, over the cases that have been added."""

    def __init__(self) -> None:
        self.recordings: set[str] = set()
        # A recording, a label, and its hits, misses and false alarms.
        self._rows: list[tuple[str, str | None, int, int, int]] = []
        self._without_rows: list[str] = []
        self._segments: Counter[str] = Counter()
        self._true_negatives = 0
        self._are_exhaustive = True
        self._unjudged_labels: set[str] = set()

    def add(self, case: CaseRecord) -> None:
        self.recordings.add(case.file)
        for label, hits, misses, false_alarms in case.counts["events"]:
            self._rows.append((case.file, label, hits, misses, false_alarms))
        if not case.counts["events"]:
            self._without_rows.append(case.file)
        self._segments.update(case.counts["segments"])
        self._true_negatives += case.counts["true_negatives"]
        self._are_exhaustive &= case.exhaustive
        self._unjudged_labels.update(case.counts.get("unjudged_labels", ()))

    def figures(self, where: Where, seed: int) -> Figures:
        # A recording with nothing to count still belongs in the resampling.
        label = self._rows[0][1] if self._rows else None
        rows = self._rows + [(file, label, 0, 0, 0) for file in self._without_rows]
        scores = score_counts(rows, where=where, seed=seed)
        rules = ScoringRules("expectations", self._are_exhaustive, len(self.recordings), _WRITTEN)
        counts = ExpectationCounts(
            self._true_negatives, dict(self._segments), sorted(self._unjudged_labels)
        )
        details = [rules.at(where), counts.at(where), *scores.details]
        return Figures([*scores.measurements, *details], scores.warnings)
