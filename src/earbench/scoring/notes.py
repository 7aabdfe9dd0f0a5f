"""The words that go with scores: a sentence on the rules, and warnings about misleading input."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from earbench.core.events import Mask
from earbench.errors import some
from earbench.scoring.labels import UNLABELLED, label_key, number_labels
from earbench.scoring.matching.modes import accepts_any_label
from earbench.scoring.matching.segments import segments_of
from earbench.scoring.options import Scoring
from earbench.scoring.prepared import Prepared
from earbench.scoring.side import merge
from earbench.scoring.spans import SLACK_S


def describe(data: Prepared) -> str:
    """Say in one sentence how things were judged."""
    scoring = data.scoring
    clauses = [_rule(scoring)]
    if data.joins_frames:
        clauses.append("each run of frames that reach the threshold is a detection")
    if isinstance(scoring.threshold, Mapping):
        clauses.append("each label has its own threshold")
    elif scoring.threshold is not None:
        clauses.append(f"scores below {scoring.threshold} are dropped")
    if scoring.collapse:
        clauses.append("all labels count as one")
    if scoring.merge_overlaps:
        clauses.append("events of one label that overlap or touch are merged")
    if scoring.merge_gap is not None:
        clauses.append(f"detections up to {scoring.merge_gap:g} s apart are merged")
    if scoring.annotated:
        clauses.append(f"only {scoring.annotated[0]:g} s to {scoring.annotated[1]:g} s is judged")
    if data.annotated_in_part:
        clauses.append("only the annotated ranges are judged")
    if scoring.shots:
        clauses.append(f"each recording's first {scoring.shots} true events are only examples")
    if len(data.unjudged):
        clauses.append("detections where the truth is unknown are neither right nor wrong")
    return "; ".join(clauses) + "."


def _rule(scoring: Scoring) -> str:
    option = scoring.option
    pairs = "Detections pair one to one with true events of their label"
    match scoring.mode:
        case "overlap" if scoring.iou is not None:
            of = "time-frequency boxes" if scoring.boxes else "times"
            return f"{pairs} if their {of} have an IoU of at least {scoring.iou:g}"
        case "overlap":
            by = f" by {scoring.min_overlap:g} s or more" if scoring.min_overlap else ""
            return (
                f"A true event is found if a detection with its label overlaps it{by}, "
                f"and every such detection is right; detected time over {option('reach'):g} s from "
                f"such events is a false alarm for every {option('reach'):g} s"
            )
        case "event" | "onset":
            rule = f"{pairs} that start within {option('collar'):g} s"
            if scoring.mode == "onset" or scoring.onset_only:
                return rule
            percent = option("length_fraction") * 100
            return f"{rule} and end within that or {percent:g}% of their length"
        case "segment":
            rule = f"Labels are compared in segments of {option('resolution'):g} s"
            if scoring.min_overlap:
                rule += f", which an event must reach into by {scoring.min_overlap:g} s"
            return rule
        case "psds":
            return (
                f"A detection is right if true events cover {option('dtc') * 100:g}% of it, and a "
                f"true event is found if right detections cover {option('gtc') * 100:g}% of it; "
                f"PSDS runs up to {option('max_efpr'):g} false alarms per hour"
            )
    answer = "labels" if scoring.threshold is not None else "best label (or all, without scores)"
    if scoring.top is not None:
        answer = f"{scoring.top} best labels" if scoring.top > 1 else "best label"
    return f"Each recording's true labels are compared with the tool's {answer}, whatever the times"


def warn(data: Prepared, points: Sequence[Mask] = ()) -> list[str]:
    """Warn of what makes the scores misleading. `points` has a mask per operating point."""
    found = chain(_about_labels(data), _about_scores(data), _about_times(data))
    return [*found, *_about_psds(data, points)]


def _about_labels(data: Prepared) -> Iterator[str]:
    scoring = data.scoring
    true, found = number_labels(data.true_labels)[0], number_labels(data.found_labels)[0]
    true_keys, found_keys = set(map(label_key, true)), set(map(label_key, found))
    if true and found and not true_keys & found_keys and not scoring.collapse:
        remedy = "Map one to the other with --label-map (`label_map:`), or ignore"
        if [UNLABELLED] in (true, found):
            remedy = "Ignore"
        yield (
            f"The truth and the detections share no label, so nothing can match: the truth has "
            f"{some(true)}, and the detections have {some(found)}. {remedy} labels with --collapse "
            "(`collapse: true`)."
        )
    known = true_keys | found_keys
    if absent := [name for name in scoring.labels or () if scoring.meant_by(name) not in known]:
        yield f"No event has the chosen label {some(absent)}. The truth has {some(true) or 'none'}."
    yield from _about_unlabelled(data, true, found)
    if scoring.mode == "psds" and not scoring.collapse and true_keys & found_keys:
        never_true = [
            name for name in found if label_key(name) not in true_keys and scoring.keeps(name)
        ]
        if never_true:
            yield (
                f"PSDS leaves out the labels that are never true: {some(never_true)}. In any "
                "other figure, such as precision or F1, their detections are false alarms, unless "
                "--labels (`labels:`) leaves them out."
            )
    if data.has_several_true_labels and scoring.mode != "clip" and not accepts_any_label(scoring):
        yield (
            "Some true events have several labels. Here each label is an event of its own, so a "
            "tool that names one misses the others. In overlap mode without an IoU, any one "
            "suffices."
        )


def _about_unlabelled(data: Prepared, true: list[str], found: list[str]) -> Iterator[str]:
    scoring = data.scoring
    if scoring.keeps(UNLABELLED):
        return
    if UNLABELLED in true:
        yield (
            "True events without a label are left out, as they are not among the chosen labels. "
            f"To keep them, add {UNLABELLED!r} to --labels (`labels:`)."
        )
    if UNLABELLED in found and not scoring.collapse:
        yield (
            "Detections without a label are left out, as they are not among the chosen labels. "
            "With --collapse (`collapse: true`) they count."
        )
    elif scoring.collapse and found and UNLABELLED not in found and not len(data.detections):
        yield (
            f"No detection has a chosen label, so all are left out: they have {some(found)}. "
            "To keep them, add their labels to --labels (`labels:`)."
        )


def _about_scores(data: Prepared) -> Iterator[str]:
    scoring = data.scoring
    unscored = int(np.isinf(data.detections.score).sum())
    if unscored and (scoring.threshold is not None or unscored < len(data.detections)):
        yield (
            f"{unscored:,} of {len(data.detections):,} detections have no score, "
            "and are kept at every threshold."
        )
    elif unscored and scoring.mode == "clip":
        labels_per_clip = np.bincount(data.postprocess().recording)
        if labels_per_clip.max(initial=0) > 1:
            yield "The detections have no scores, so each clip's labels rank in the order listed."
    if isinstance(scoring.threshold, Mapping):
        scored = filter(scoring.keeps, number_labels(data.found_labels)[0])
        if without := [name for name in scored if scoring.threshold_of(name) is None]:
            yield f"No threshold is given for {some(without)}, so all such detections are kept."


def _about_times(data: Prepared) -> Iterator[str]:
    scoring, truth = data.scoring, data.truth
    late = truth.start > data.duration[truth.recording]
    if late.any() and scoring.mode != "clip":
        names = [data.names[one] for one in np.unique(truth.recording[late])]
        yield (
            f"{late.sum():,} true events start after their recording ends, in {some(names)}. "
            "If the audio is an excerpt, state its range with --annotated (`annotated:`)."
        )
    if data.has_whole_recordings and scoring.mode != "clip":
        yield (
            f"Some labels have no times, so {scoring.mode} mode takes them to last their whole "
            "recording, and ranks no classes. Try --mode clip (`mode: clip`)."
        )
    sides = (truth, data.detections)
    if scoring.mode == "overlap" and all(len(s) and (s.start == s.end).all() for s in sides):
        yield "All events are points, which overlap only if they are equal. Try --mode onset."
    if scoring.min_overlap and scoring.mode == "segment":
        marked = segments_of(truth, data)
        if lost := (marked.end <= marked.start).sum():
            yield (
                f"{lost:,} of {len(truth):,} true events reach into no segment by "
                f"{scoring.min_overlap:g} s, so they are left out."
            )
    elif scoring.min_overlap:
        short = (truth.end - truth.start < scoring.min_overlap - SLACK_S).sum()
        if short:
            yield (
                f"{short:,} of {len(truth):,} true events are shorter than the least overlap of "
                f"{scoring.min_overlap:g} s, so they can never be found."
            )
    if scoring.boxes:
        flat = sum(np.isnan(side.low + side.high).sum() for side in sides)
        if flat:
            yield f"{flat:,} events have no frequency range, and are compared in time alone."


def _about_psds(data: Prepared, points: Sequence[Mask]) -> Iterator[str]:
    if data.scoring.mode != "psds":
        return
    if names := [data.names[one] for one in np.flatnonzero(np.isnan(data.seconds)).tolist()]:
        yield f"PSDS needs every recording's duration, and there is none for {some(names)}."
    if data.has_points:
        yield "PSDS leaves out events that have no length. For points, use onset mode."
    if not points and len(data.detections) and np.isinf(data.detections.score).all():
        yield (
            "The detections have no scores, so PSDS rests on one operating point. "
            "Give scores, or an output for each threshold."
        )
    outputs = [data.postprocess(point) for point in points]
    if not points and not data.joins_frames:
        outputs = [data.postprocess()]
    for name, sides in {"true events": [data.truth], "detections": outputs}.items():
        # A gap just below zero leaves apart the events that only touch.
        if any(len(merge(side, -2 * SLACK_S)) < len(side) for side in sides):
            yield (
                f"Some {name} of one label overlap, so their shared time counts twice. "
                "--merge-overlaps (`merge_overlaps: true`) joins them, as psds_eval 0.5 demands."
            )
