"""The verdict on the events that a tool found in one recording."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from earbench.core.descriptions import describe_event
from earbench.core.events import IS_FRAME, NO_EVENTS, Events, Mask, is_frame
from earbench.errors import EarbenchError, ToolError
from earbench.runs import Check
from earbench.scoring import Corpus, EventVerdicts, Recording, Scoring, mark_recording
from earbench.scoring.matching.event_verdicts import events_of_frames
from earbench.scoring.plausibility import check_detections, check_truth
from earbench.tasks.detection.expectations.judge import Judgement, judge, without_results
from earbench.tasks.detection.expectations.labels import Aliases
from earbench.tasks.detection.truth import Expected
from earbench.tasks.task import Heard, Verdict

_NAMED_IN_A_REASON = 3


@dataclass(frozen=True)
class EventVerdict(Verdict):
    """A verdict with the events that were judged. The fields are those of `CaseRecord`."""

    found: Events = NO_EVENTS
    exhaustive: bool = False
    marks: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Judge:
    """The rules by which one tool's events are judged."""

    scoring: Scoring
    aliases: Aliases
    # Whether the threshold of `scoring` is the tool's own, which holds for expectations too.
    has_own_threshold: bool = False

    def verdict(self, found: Events | None, expected: Expected, heard: Heard) -> EventVerdict:
        """Judge events. If the tool broke, all that was expected counts as missed."""
        if found is None:
            return _with_judgement(without_results(expected.expectations), expected, NO_EVENTS)
        recording = Recording(
            heard.file,
            NO_EVENTS if expected.events is None else expected.events,
            found,
            heard.duration,
            expected.exhaustive,
            expected.annotated,
            expected.unjudged,
        )
        self._require_plausible_times(recording, has_table=expected.events is not None)
        results = found
        if IS_FRAME in found.extra and expected.events is None:
            # Expectations are about events. The frames are kept too, for another threshold.
            frames = found.select(is_frame(found))
            results = events_of_frames(frames, self.scoring)
            found = Events.concatenate([results, frames])
        verdict = _with_judgement(self._judge_written(expected, results), expected, found)
        if expected.events is None:
            return verdict
        marks = mark_recording(recording, self.scoring)
        return replace(
            verdict,
            checks=[*verdict.checks, *_truth_checks(marks, expected, self.scoring)],
            warnings=_outside_the_audio(marks.truth, heard.duration),
            marks=marks.to_json(),
        )

    def _judge_written(self, expected: Expected, results: Events) -> Judgement:
        """Judge the results that reach the tool's own threshold. The record keeps them all."""
        if not (expected.expectations and self.has_own_threshold):
            return judge(expected.expectations, results, self.aliases)
        scoring, labels = self.scoring, results.label.tolist()
        least = {label: scoring.threshold_of(scoring.rename(label)) for label in set(labels)}
        kept = np.flatnonzero(~(results.score < np.array([least[x] for x in labels], dtype=float)))
        judgement = judge(expected.expectations, results.select(kept), self.aliases)
        checks = [replace(x, results=kept[x.results].tolist()) for x in judgement.checks]
        return replace(judgement, checks=checks)

    def _require_plausible_times(self, recording: Recording, *, has_table: bool) -> None:
        """Refuse labels or results whose times cannot be seconds of the recording."""
        if not has_table and not len(recording.found):
            return
        corpus = Corpus.of([recording])
        check_truth(corpus, self.scoring)
        try:
            # Written expectations state their own times, and so judge what is only a little late.
            check_detections(corpus, self.scoring, only_far=not has_table)
        except EarbenchError as cause:
            raise ToolError(str(cause)) from cause


def _with_judgement(judgement: Judgement, expected: Expected, found: Events) -> EventVerdict:
    exhaustive = expected.exhaustive or judgement.exhaustive
    return EventVerdict(judgement.checks, judgement.counts, found=found, exhaustive=exhaustive)


def _truth_checks(marks: EventVerdicts, expected: Expected, scoring: Scoring) -> list[Check]:
    """Check what the suite's mode counts: events, segments or the labels of a clip."""
    missed, wrong = ~marks.hit, ~marks.right
    in_segments = scoring.mode == "segment"
    true_unit, found_unit = ("segments", "segments") if in_segments else ("calls", "detections")
    reason = ""
    if missed.any():
        share = f"{marks.true_count[missed].sum()} of {marks.true_count.sum()}"
        reason = f"missed {share} {true_unit}: {_listed(marks.truth, missed)}"
        reason += _nearest(marks, int(missed.argmax()))
    name = "every labelled segment is found" if in_segments else "every labelled call is found"
    checks = [Check(name, "truth", not reason, reason)]
    # A table with no rows says that there is nothing to hear.
    if expected.exhaustive or not expected.events:
        reason = ""
        if wrong.any():
            share = f"{marks.found_count[wrong].sum()} false of {marks.found_count.sum()}"
            reason = f"{share} {found_unit}: {_listed(marks.found, wrong)}"
        name = "every detection is a labelled call"
        if in_segments:
            name = "every detected segment is labelled"
        checks.append(Check(name, "truth", not reason, reason))
    return checks


def _listed(events: Events, which: Mask) -> str:
    positions = np.flatnonzero(which)
    named = [describe_event(events, position) for position in positions[:_NAMED_IN_A_REASON]]
    if len(positions) > _NAMED_IN_A_REASON:
        named.append("...")
    return "; ".join(named)


def _nearest(marks: EventVerdicts, missed: int) -> str:
    if not len(marks.found):
        return " (the tool found nothing)"
    truth, found = marks.truth, marks.found
    apart = np.abs(found.start - truth.start[missed]) + np.abs(found.end - truth.end[missed])
    nearest = int(np.nan_to_num(apart, nan=np.inf).argmin())
    return f" (nearest to the first is {describe_event(found, nearest)})"


def _outside_the_audio(truth: Events, duration: float | None) -> list[str]:
    if duration is None or not (truth.start > duration).any():
        return []
    return [
        "some labels start after the recording ends, and count as missed. If the recording is an "
        "excerpt, give the include an `annotated: [start, end]` range."
    ]
