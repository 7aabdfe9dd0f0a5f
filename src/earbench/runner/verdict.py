"""From a tool's output to a case's record."""

from dataclasses import replace
from typing import Any

import numpy as np

from earbench.core.events import IS_FRAME, NO_EVENTS, Events, Mask, is_frame
from earbench.errors import EarbenchError
from earbench.runner.case import Case, Oracle
from earbench.runner.recordings import Prepared
from earbench.runs import CaseRecord, Check, Problem
from earbench.runs.record import CaseStatus
from earbench.scoring import Corpus, Marks, Recording, mark_recording
from earbench.scoring.matching.event_verdicts import events_of_frames
from earbench.scoring.plausibility import check_detections, check_truth
from earbench.synth.lengths import allowed_shortfall_s
from earbench.tasks.detection.expectations import Judgement, describe_event, judge, without_results
from earbench.tools.tool import Output

_NAMED_IN_A_REASON = 3


def judge_case(case: Case, audio: Prepared, output: Output) -> CaseRecord:
    """Judge an output. After an error, all that was expected counts as missed."""
    oracle, error = case.oracle, output.error
    warnings = [*audio.warnings, *output.warnings]
    duration = case.excerpt[1] - case.excerpt[0] if case.excerpt else audio.facts.duration
    marks: dict[str, Any] | None = None
    truth_checks: list[Check] = []
    judgement: Judgement | None = None
    error = error or _implausible_times(case, output.events, duration)
    found = results = output.events
    if not error:
        try:
            if IS_FRAME in found.extra and oracle.truth is None:
                # Expectations are about events. The frames are kept too, for another threshold.
                frames = found.select(is_frame(found))
                results = events_of_frames(frames, oracle.scoring)
                found = Events.concatenate([results, frames])
            judgement = _judge_written(oracle, results)
            if oracle.truth is not None:
                marked = _mark(case, oracle.truth, output.events, duration)
                marks, truth_checks = marked.to_json(), _truth_checks(marked, oracle)
                warnings += _outside_the_audio(marked.truth, duration)
        except EarbenchError as cause:
            error, judgement = Problem("input", str(cause)), None
    judgement = judgement or without_results(oracle.expectations)
    checks = [*judgement.checks, *truth_checks]
    if output.pair and not error:
        checks.append(_length_check(output.pair, duration or 0))
    if oracle.answer and not error:
        checks.append(oracle.answer.check(output.events))
    return CaseRecord(
        id=case.id,
        suite=case.suite,
        test=case.test,
        file=case.file,
        tool=case.tool.name,
        status="error" if error else _status(case, checks),
        audio=audio.facts,
        condition=case.condition,
        condition_folder=case.condition_folder,
        excerpt=case.excerpt and list(case.excerpt),
        target=case.target,
        step=case.step,
        repeat=case.repeat,
        seed=case.seed,
        inputs=case.inputs,
        checks=checks,
        error=error,
        warnings=list(dict.fromkeys(warnings)),
        command=output.command,
        tool_version=output.version,
        timing=output.timing,
        leaks=output.leaks,
        found=NO_EVENTS if error else found,
        truth=oracle.truth,
        annotated=list(oracle.annotated) if oracle.annotated else None,
        unjudged=oracle.unjudged or None,
        exhaustive=oracle.exhaustive or judgement.exhaustive,
        marks=marks,
        counts=judgement.counts,
        pair=output.pair,
    )


def _judge_written(oracle: Oracle, results: Events) -> Judgement:
    """Judge the results that reach the tool's own threshold. The record keeps them all."""
    if not (oracle.expectations and oracle.has_own_threshold):
        return judge(oracle.expectations, results, oracle.aliases)
    scoring, labels = oracle.scoring, results.label.tolist()
    least = {label: scoring.threshold_of(scoring.rename(label)) for label in set(labels)}
    kept = np.flatnonzero(~(results.score < np.array([least[x] for x in labels], dtype=float)))
    judgement = judge(oracle.expectations, results.select(kept), oracle.aliases)
    checks = [replace(check, results=kept[check.results].tolist()) for check in judgement.checks]
    return replace(judgement, checks=checks)


def _implausible_times(case: Case, found: Events, duration: float | None) -> Problem | None:
    """Find labels or results whose times cannot be seconds of the recording."""
    oracle = case.oracle
    if oracle.answer or (oracle.truth is None and not len(found)):
        return None
    truth = NO_EVENTS if oracle.truth is None else oracle.truth
    corpus = Corpus.of([Recording(case.file, truth, found, duration, None, oracle.annotated)])
    try:
        check_truth(corpus, oracle.scoring)
    except EarbenchError as cause:
        return Problem("input", str(cause))
    try:
        # Written expectations state their own times, and so judge what is only a little late.
        check_detections(corpus, oracle.scoring, only_far=oracle.truth is None)
    except EarbenchError as cause:
        return Problem("tool", str(cause))
    return None


def _status(case: Case, checks: list[Check]) -> CaseStatus:
    failed = [check for check in checks if not check.passed]
    if not failed:
        return "passed"
    gates = case.oracle.truth_gates or any(check.kind != "truth" for check in failed)
    return "failed" if gates and case.oracle.gates and not case.change else "scored"


def _length_check(pair: dict[str, Any], duration: float) -> Check:
    """Only the overlap of two sounds is measured, so a stump would meet every requirement."""
    short_s = pair["sums"].get("shortfall_s", [0])[0]
    is_whole = short_s <= allowed_shortfall_s(duration)
    reason = "" if is_whole else f"it is {short_s:.3g} s short of {duration:.3g} s"
    return Check("an output as long as the recording", "segment", is_whole, reason)


def _mark(case: Case, truth: Events, found: Events, duration: float | None) -> Marks:
    oracle = case.oracle
    recording = Recording(
        case.file, truth, found, duration, oracle.exhaustive, oracle.annotated, oracle.unjudged
    )
    return mark_recording(recording, oracle.scoring)


def _truth_checks(marks: Marks, oracle: Oracle) -> list[Check]:
    """Check what the suite's mode counts: events, segments or the labels of a clip."""
    missed, wrong = ~marks.hit, ~marks.right
    in_segments = oracle.scoring.mode == "segment"
    true_unit, found_unit = ("segments", "segments") if in_segments else ("calls", "detections")
    reason = ""
    if missed.any():
        share = f"{marks.true_count[missed].sum()} of {marks.true_count.sum()}"
        reason = f"missed {share} {true_unit}: {_listed(marks.truth, missed)}"
        reason += _nearest(marks, int(missed.argmax()))
    name = "every labelled segment is found" if in_segments else "every labelled call is found"
    checks = [Check(name, "truth", not reason, reason)]
    # A table with no rows says that there is nothing to hear.
    if oracle.exhaustive or (oracle.truth is not None and not len(oracle.truth)):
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
    return "; ".join(named + ["..."] * (len(positions) > _NAMED_IN_A_REASON))


def _nearest(marks: Marks, missed: int) -> str:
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
