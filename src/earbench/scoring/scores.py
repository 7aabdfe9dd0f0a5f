"""Scoring a set of recordings: from events to measurements, details and warnings.

The counts at the chosen threshold give the rates. If detections have scores, a sweep over all
thresholds adds the curves, the areas under them and the best thresholds.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from earbench.core.details import TypedDetail
from earbench.core.details.scoring import PrecisionRecall, ScoringRules
from earbench.core.events import Floats, Indices
from earbench.core.measurements import Detail, Measurement, Where
from earbench.core.stats import Tally
from earbench.errors import EarbenchError
from earbench.scoring.corpus import Corpus, Placed, Recording
from earbench.scoring.declarations import declare_scores, scoring_metrics
from earbench.scoring.encodings import check_encodings
from earbench.scoring.labels import number_labels, spell
from earbench.scoring.matching.frames import sweep_frames
from earbench.scoring.matching.modes import Matching, find_overlaps, is_one_to_one, match_events
from earbench.scoring.matching.segments import Segments, count_segments
from earbench.scoring.matching.substitutions import find_substitutions
from earbench.scoring.matching.unjudged import without_unjudged
from earbench.scoring.metrics.areas import area_figures, tally_areas, tally_psds
from earbench.scoring.metrics.chance import chance_scores
from earbench.scoring.metrics.confusion import describe_confusion
from earbench.scoring.metrics.counting import count_events
from earbench.scoring.metrics.curves import Curve, auroc, describe_curves
from earbench.scoring.metrics.rates import MICRO, Rates, tally_counts, time_columns
from earbench.scoring.metrics.resampling import Estimate, estimate
from earbench.scoring.metrics.sweeping import as_changes, sweep
from earbench.scoring.metrics.threshold_counts import (
    Kind,
    ThresholdCounts,
    entries,
    smallest_type,
)
from earbench.scoring.notes import describe, warn
from earbench.scoring.options import Scoring
from earbench.scoring.prepared import Prepared
from earbench.scoring.side import Side


@dataclass(frozen=True)
class Scores:
    """The figures of one tool, with the headline first."""

    measurements: list[Measurement]
    details: list[Detail]
    warnings: list[str]


def score_recordings(
    recordings: Sequence[Recording] | Corpus, scoring: Scoring, *, where: Where, seed: int = 0
) -> Scores:
    """Measure one tool. `where` becomes part of every measurement and detail.

    >>> from earbench.formats import events_from_records
    >>> truth = events_from_records([(1, 2, "owl"), (5, 6, "owl")], name="truth")
    >>> found = events_from_records([(1.2, 2, "owl")], name="mine")
    >>> scores = score_recordings([Recording("dawn", truth, found)], Scoring(), where={})
    >>> scores.measurements[0].metric, round(scores.measurements[0].value, 2)
    ('f1', 0.67)
    """
    corpus = recordings if isinstance(recordings, Corpus) else Corpus.of(recordings)
    data = Prepared(corpus, scoring)
    check_encodings(data)
    chance = chance_scores(data)
    found = data.answers(data.postprocess(data.passing))
    scoring, segments = data.scoring, None
    if scoring.mode == "segment":
        segments = Segments(data, found)
        # The confusion matrix counts whole events, also in this mode.
        found = without_unjudged(found, data.truth, data.unjudged, scoring)
    matching = match_events(data.truth, found, scoring)
    details: list[TypedDetail | None] = [_rules(corpus, data)]
    details.append(describe_confusion(data, found, matching))
    overall = time_columns(data.seconds)
    if segments is not None:
        counts = segments.counts()
        if len(data.labels) > 1:
            overall["substitution"] = segments.substitutions(len(data.names))
        del segments
    else:
        counts = count_events(data, found, matching)
        overall |= _substitutions(data, found, matching)
    overall |= _top_hits(data) if scoring.mode == "clip" else _biases(data, found, matching)
    parameters = {"mode": scoring.mode, "legacy": bool(scoring.legacy)}
    tallies = [tally_counts(data.names, data.labels, counts, overall, parameters)]
    without_interval = list(_plain_counts(tallies[0]))
    without_interval += [(name, {}, value, None) for name, value in chance.items()]

    if np.isfinite(data.detections.score).any():
        scored = data.detections.label, data.detections.score
        if data.joins_frames and (exact := sweep_frames(data)):
            # Most frames change no count, so a threshold need not tell their scores apart.
            counts, scored = exact, (exact.label, exact.level)
        elif found is not data.detections or data.joins_frames:
            counts = sweep(data)
        details.append(_add_curves(data, counts, scored, tallies, without_interval))
    if scoring.mode == "psds":
        # Counts of detections play no part, and a million of them take room.
        counts = counts.select(counts.kind != Kind.DETECTION)
        tally, roc = tally_psds(data, counts)
        tallies.append(tally)
        details.append(roc)
    estimates = [*estimate(tallies, seed), *without_interval]
    return _scores(estimates, [*details, *tallies], warn(data), scoring, where)


def score_operating_points(
    points: Sequence[Corpus], scoring: Scoring, *, where: Where, seed: int = 0
) -> Scores:
    """Measure the PSDS of one tool from its outputs at several settings.

    Every point has the same recordings and truth, in the same order.
    """
    if scoring.mode != "psds":
        raise EarbenchError("Only psds mode scores several operating points as one.")
    # Preparing all the detections together gives every point the same numbers for labels.
    pooled = replace(points[0], found=Placed.join([point.found for point in points]))
    data = Prepared(pooled, scoring)
    check_encodings(data)
    point_of = np.arange(len(points)).repeat([len(point.found.events) for point in points])
    point_of = point_of[data.detections.source]
    # From the strictest point to the loosest, however they were given, so that runs compare.
    order = np.bincount(point_of, minlength=len(points)).argsort(kind="stable")
    outputs = [data.passing & (point_of == point) for point in order]
    points_counts = (count_events(data, data.postprocess(output)) for output in outputs)
    counts = as_changes((-step, point) for step, point in enumerate(points_counts))
    tally, roc = tally_psds(data, counts)
    details = [_rules(pooled, data), roc, tally]
    return _scores(estimate([tally], seed), details, warn(data, outputs), scoring, where)


def score_counts(
    rows: Iterable[tuple[str, str | None, int, int, int]], *, where: Where, seed: int = 0
) -> Scores:
    """Measure from rows of (recording, label, true positives, false negatives, false positives)."""
    listed = list(rows)
    names = {name: at for at, name in enumerate(dict.fromkeys(row[0] for row in listed))}
    labels, number = number_labels(spell(row[1]) for row in listed)
    recording = np.array([names[row[0]] for row in listed], dtype=np.intp)
    label = np.array([number[spell(row[1])] for row in listed], dtype=np.intp)
    hit, missed, false = np.array([row[2:] for row in listed], dtype=float).reshape(-1, 3).T
    amounts = zip(Kind, (hit + missed, hit, false, hit + false), strict=False)
    counts = ThresholdCounts.join([entries(kind, recording, label, 0, n) for kind, n in amounts])
    tally = tally_counts(list(names), labels, counts, {}, {"mode": None, "legacy": False})
    return _scores([*estimate([tally], seed), *_plain_counts(tally)], [tally], [], Scoring(), where)


def _rules(corpus: Corpus, data: Prepared) -> ScoringRules:
    scoring, count = data.scoring, len(corpus.names)
    return ScoringRules(scoring.mode, corpus.exhaustive, count, describe(data), scoring.as_given())


def _substitutions(data: Prepared, found: Side, matching: Matching) -> dict[str, Floats]:
    count, truth = len(data.names), matching.truth
    if len(data.labels) < 2:
        return {}
    missed = np.bincount(truth.recording[~matching.hit], minlength=count)
    both = np.minimum(missed, np.bincount(found.recording[~matching.right], minlength=count))
    if data.scoring.mode == "event":
        truth, found = (side.select(both[side.recording] > 0) for side in (truth, found))
        both = np.bincount(find_substitutions(truth, found, data.scoring), minlength=count)
    return {"substitution": both.astype(float)} if data.scoring.mode in ("event", "clip") else {}


def _top_hits(data: Prepared) -> dict[str, Floats]:
    """Tell, for each clip that has a true label, whether one is among the tool's best few."""
    ranked = data.postprocess()
    right = np.isin(ranked.group, data.truth.group)
    best = np.full(len(data.names), np.inf)
    np.minimum.at(best, ranked.recording[right], data.rank(ranked)[right])
    labelled = np.bincount(data.truth.recording, minlength=len(best)) > 0
    hits = {f"top{k}": (best < k).astype(float) for k in sorted({1, 5, data.scoring.top or 1})}
    return {"clips": labelled.astype(float), **hits}


def _biases(data: Prepared, found: Side, matching: Matching) -> dict[str, Floats]:
    """Sum how late the detections start and end. Several for one true event count as one."""
    truth, scoring, hit = matching.truth, data.scoring, matching.hit
    if is_one_to_one(scoring):
        start, end = found.start[matching.partner[hit]], found.end[matching.partner[hit]]
    else:
        found = found.select(matching.right)
        overlaps = find_overlaps(truth, found, scoring)
        start, end = -overlaps.greatest(-found.start)[hit], overlaps.greatest(found.end)[hit]
    # An event for a whole recording of unknown length has no timing.
    timed = np.isfinite(end) & np.isfinite(truth.end[hit])
    truth = truth.select(hit.nonzero()[0][timed])
    sums = {"timed": np.ones(len(truth)), "onset_bias": start[timed] - truth.start}
    if scoring.mode != "onset":
        sums["offset_bias"] = end[timed] - truth.end
    return {
        name: np.bincount(truth.recording, values, len(data.names)).astype(float)
        for name, values in sums.items()
    }


def _plain_counts(tally: Tally) -> Iterator[Estimate]:
    rates = Rates(tally)
    figures = rates.plain_counts(tally.totals(np.ones((1, len(tally.recordings)))))
    for metric, where, values in figures.named(rates.labels):
        yield metric, where, int(values[0]), None


def _add_curves(
    data: Prepared,
    counts: ThresholdCounts,
    scored: tuple[Indices, Floats],
    tallies: list[Tally],
    without_interval: list[Estimate],
) -> PrecisionRecall:
    """Add what a sweep of the threshold shows, and return the curves.

    `scored` has the labels and scores between which thresholds are placed.
    """
    mode, (label, score) = data.scoring.mode, scored
    ends = np.bincount(label, minlength=len(data.labels)).cumsum()
    scores = np.split(score[smallest_type(label).argsort(kind="stable")], ends[:-1])
    overall = Curve.of(counts, mode, score)
    curves = {data.labels[at]: Curve.of(part, mode, scores[at]) for at, part in counts.by_label()}
    true = {name: curve for name, curve in curves.items() if curve.truth}
    precisions = [curve.average_precision() for curve in (*true.values(), overall)]
    areas = {"average_precision": np.array(precisions)}
    if (cases := _count_cases(data)) is not None:
        of_labels = [auroc(curve.counts, cases.sum()) for curve in true.values()]
        areas["auroc"] = np.array([*of_labels, auroc(overall.counts, cases.sum() * len(curves))])
    if tally := tally_areas(data, counts, list(true), areas, cases):
        tallies.append(tally)
    else:
        figures = area_figures({name: x[None] for name, x in areas.items()}).named(list(true))
        for metric, where, values in figures:
            without_interval.append((metric, where, float(values[0]), None))
    for where, curve in [(MICRO, overall), *(({"label": name}, x) for name, x in curves.items())]:
        for metric, value in zip(("best_threshold", "best_f1"), curve.best(), strict=True):
            without_interval.append((metric, where, value, None))
    return describe_curves(data, overall, curves)


def _count_cases(data: Prepared) -> Floats | None:
    """Count each recording's segments or clips. Other modes have no true negatives to count."""
    if len(data.unjudged):
        return None  # each label would have its own number of them
    if data.scoring.mode == "segment":
        return count_segments(data)
    return np.ones(len(data.names)) if data.scoring.mode == "clip" else None


def _scores(
    estimates: list[Estimate],
    details: Sequence[TypedDetail | None],
    warnings: list[str],
    scoring: Scoring,
    where: Where,
) -> Scores:
    metrics = scoring_metrics(scoring)

    def place(found: Estimate) -> tuple[str, bool, bool]:
        metric, more = found[:2]
        label = str(more.get("label", "")).casefold()
        return label, more.get("average") == "macro", not metrics[metric].is_headline

    measurements = [
        metrics[metric].measured(value, {**where, **more}, interval)
        for metric, more, value, interval in sorted(estimates, key=place)
    ]
    stored = [detail.at(where) for detail in details if detail]
    return Scores(measurements, [*stored, declare_scores(measurements, scoring, where)], warnings)
