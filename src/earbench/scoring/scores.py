"""Score whole sets of recordings."""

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
from earbench.scoring.declarations import COUNTS, declare_scores, headline_metric, scoring_metrics
from earbench.scoring.encodings import check_encodings
from earbench.scoring.labels import number_labels, spell
from earbench.scoring.matching.frames import sweep_frames
from earbench.scoring.matching.links import Links, is_one_to_one, link, meet
from earbench.scoring.matching.segments import Segments, count_segments
from earbench.scoring.matching.substitutions import find_substitutions
from earbench.scoring.matching.unjudged import without_unjudged
from earbench.scoring.metrics.areas import area_figures, tally_areas, tally_psds
from earbench.scoring.metrics.chance import chance_scores
from earbench.scoring.metrics.confusion import describe_confusion
from earbench.scoring.metrics.counting import judge
from earbench.scoring.metrics.curves import Curve, auroc, describe_curves
from earbench.scoring.metrics.rates import MICRO, Rates, tally_counts, time_columns
from earbench.scoring.metrics.resampling import Estimate, estimate
from earbench.scoring.metrics.sweeping import as_changes, sweep
from earbench.scoring.metrics.threshold_counts import DETECTION, FALSE, HIT, TRUTH, Ledger, narrowed
from earbench.scoring.notes import describe, warn
from earbench.scoring.options import Scoring
from earbench.scoring.side import Side
from earbench.scoring.trial import Trial


@dataclass(frozen=True)
class Scores:
    """The figures of one tool, with the headline first."""

    measurements: list[Measurement]
    details: list[Detail]
    warnings: list[str]


def score_recordings(
    recordings: Sequence[Recording] | Corpus, scoring: Scoring, *, where: Where, seed: int = 0
) -> Scores:
    """Measure one tool. `where` becomes part of every measurement and detail."""
    corpus = recordings if isinstance(recordings, Corpus) else Corpus.of(recordings)
    trial = Trial(corpus, scoring)
    check_encodings(trial)
    chance = chance_scores(trial)
    found = trial.answers(trial.sift(trial.passing))
    scoring, segments = trial.scoring, None
    if scoring.mode == "segment":
        segments = Segments(trial, found)
        # The confusion matrix counts whole events, also in this mode.
        found = without_unjudged(found, trial.truth, trial.unjudged, scoring)
    links = link(trial.truth, found, scoring)
    details: list[TypedDetail | None] = [_rules(corpus, trial)]
    details.append(describe_confusion(trial, found, links))
    overall = time_columns(trial.seconds)
    if segments is not None:
        ledger = segments.ledger()
        if len(trial.labels) > 1:
            overall["substitution"] = segments.substitutions(len(trial.names))
        del segments
    else:
        ledger = judge(trial, found, links)
        overall |= _substitutions(trial, found, links)
    overall |= _top_hits(trial) if scoring.mode == "clip" else _biases(trial, found, links)
    parameters = {"mode": scoring.mode, "legacy": bool(scoring.legacy)}
    tallies = [tally_counts(trial.names, trial.labels, ledger, overall, parameters)]
    unsampled = list(_counts(tallies[0]))
    unsampled += [(name, {}, value, None) for name, value in chance.items()]

    if np.isfinite(trial.detections.score).any():
        scored = trial.detections.label, trial.detections.score
        if trial.joins_frames and (exact := sweep_frames(trial)):
            # Most frames change no count, so a threshold need not tell their scores apart.
            ledger, scored = exact, (exact.label, exact.level)
        elif found is not trial.detections or trial.joins_frames:
            ledger = sweep(trial)
        details.append(_trace_curves(trial, ledger, scored, tallies, unsampled))
    if scoring.mode == "psds":
        # Counts of detections play no part, and a million of them take room.
        ledger = ledger.select(ledger.kind != DETECTION)
        tally, roc = tally_psds(trial, ledger)
        tallies.append(tally)
        details.append(roc)
    estimates = [*estimate(tallies, seed), *unsampled]
    return _scores(estimates, [*details, *tallies], warn(trial), scoring, where)


def score_operating_points(
    points: Sequence[Corpus], scoring: Scoring, *, where: Where, seed: int = 0
) -> Scores:
    """Measure the PSDS of one tool from its outputs at several settings.

    Every point has the same recordings and truth, in the same order.
    """
    if scoring.mode != "psds":
        raise EarbenchError("Only psds mode scores several operating points as one.")
    # One trial of all the detections gives every point the same numbers for labels.
    pooled = replace(points[0], found=Placed.join([point.found for point in points]))
    trial = Trial(pooled, scoring)
    check_encodings(trial)
    point_of = np.arange(len(points)).repeat([len(point.found.events) for point in points])
    point_of = point_of[trial.detections.source]
    # From the strictest point to the loosest, however they were given, so that runs compare.
    order = np.bincount(point_of, minlength=len(points)).argsort(kind="stable")
    outputs = [trial.passing & (point_of == point) for point in order]
    ledger = as_changes((-step, judge(trial, trial.sift(one))) for step, one in enumerate(outputs))
    tally, roc = tally_psds(trial, ledger)
    details = [_rules(pooled, trial), roc, tally]
    return _scores(estimate([tally], seed), details, warn(trial, outputs), scoring, where)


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
    amounts = {TRUTH: hit + missed, HIT: hit, FALSE: false, DETECTION: hit + false}
    ledger = Ledger.join([Ledger.of(kind, recording, label, 0, n) for kind, n in amounts.items()])
    tallies = [tally_counts(list(names), labels, ledger, {}, {"mode": None, "legacy": False})]
    return _scores([*estimate(tallies, seed), *_counts(tallies[0])], tallies, [], Scoring(), where)


def _rules(corpus: Corpus, trial: Trial) -> ScoringRules:
    return ScoringRules(trial.scoring.mode, corpus.exhaustive, len(corpus.names), describe(trial))


def _substitutions(trial: Trial, found: Side, links: Links) -> dict[str, Floats]:
    count, truth = len(trial.names), links.truth
    if len(trial.labels) < 2:
        return {}
    missed = np.bincount(truth.recording[~links.hit], minlength=count)
    both = np.minimum(missed, np.bincount(found.recording[~links.right], minlength=count))
    if trial.scoring.mode == "event":
        truth, found = (side.select(both[side.recording] > 0) for side in (truth, found))
        both = np.bincount(find_substitutions(truth, found, trial.scoring), minlength=count)
    return {"substitution": both.astype(float)} if trial.scoring.mode in ("event", "clip") else {}


def _top_hits(trial: Trial) -> dict[str, Floats]:
    """Tell, for each clip that has a true label, whether one is among the tool's best few."""
    ranked = trial.sift()
    right = np.isin(ranked.group, trial.truth.group)
    best = np.full(len(trial.names), np.inf)
    np.minimum.at(best, ranked.recording[right], trial.rank(ranked)[right])
    labelled = np.bincount(trial.truth.recording, minlength=len(best)) > 0
    hits = {f"top{k}": (best < k).astype(float) for k in sorted({1, 5, trial.scoring.top or 1})}
    return {"clips": labelled.astype(float), **hits}


def _biases(trial: Trial, found: Side, links: Links) -> dict[str, Floats]:
    """Sum how late the detections start and end. Several for one true event count as one."""
    truth, scoring, hit = links.truth, trial.scoring, links.hit
    if is_one_to_one(scoring):
        start, end = found.start[links.partner[hit]], found.end[links.partner[hit]]
    else:
        found = found.select(links.right)
        meetings = meet(truth, found, scoring)
        start, end = -meetings.greatest(-found.start)[hit], meetings.greatest(found.end)[hit]
    # An event for a whole recording of unknown length has no timing.
    timed = np.isfinite(end) & np.isfinite(truth.end[hit])
    truth = truth.select(hit.nonzero()[0][timed])
    sums = {"timed": np.ones(len(truth)), "onset_bias": start[timed] - truth.start}
    if scoring.mode != "onset":
        sums["offset_bias"] = end[timed] - truth.end
    return {
        name: np.bincount(truth.recording, values, len(trial.names)).astype(float)
        for name, values in sums.items()
    }


def _counts(tally: Tally) -> Iterator[Estimate]:
    rates = Rates(tally)
    truth, hit, false, detection = rates.counts(tally.totals(np.ones((1, len(tally.recordings)))))
    table = np.concatenate([hit, truth - hit, false, detection])
    for metric, values in zip((count.name for count in COUNTS), table, strict=True):
        yield metric, {}, int(values.sum()), None
        for label, value in zip(rates.labels, values.tolist(), strict=True):
            yield metric, {"label": label}, int(value), None


def _trace_curves(
    trial: Trial,
    ledger: Ledger,
    scored: tuple[Indices, Floats],
    tallies: list[Tally],
    unsampled: list[Estimate],
) -> PrecisionRecall:
    """Add what a sweep of the threshold shows, and return the curves.

    `scored` has the labels and scores between which thresholds are placed.
    """
    mode, (label, score) = trial.scoring.mode, scored
    ends = np.bincount(label, minlength=len(trial.labels)).cumsum()
    scores = np.split(score[narrowed(label).argsort(kind="stable")], ends[:-1])
    overall = Curve.of(ledger, mode, score)
    curves = {trial.labels[at]: Curve.of(part, mode, scores[at]) for at, part in ledger.by_label()}
    true = {name: curve for name, curve in curves.items() if curve.truth}
    areas = {
        "average_precision": np.array([x.average_precision() for x in (*true.values(), overall)])
    }
    if (cases := _count_cases(trial)) is not None:
        of_labels = [auroc(curve.counts, cases.sum()) for curve in true.values()]
        areas["auroc"] = np.array([*of_labels, auroc(overall.counts, cases.sum() * len(curves))])
    if tally := tally_areas(trial, ledger, list(true), areas, cases):
        tallies.append(tally)
    else:
        figures = area_figures({name: x[None] for name, x in areas.items()}).named(list(true))
        unsampled += [(metric, where, float(values[0]), None) for metric, where, values in figures]
    for where, curve in [(MICRO, overall), *(({"label": name}, x) for name, x in curves.items())]:
        threshold, f1 = curve.best() or (np.nan, np.nan)
        unsampled += [("best_threshold", where, threshold, None), ("best_f1", where, f1, None)]
    return describe_curves(trial, overall, curves)


def _count_cases(trial: Trial) -> Floats | None:
    """Count each recording's segments or clips. Other modes have no true negatives to count."""
    if len(trial.unjudged):
        return None  # each label would have its own number of them
    if trial.scoring.mode == "segment":
        return count_segments(trial)
    return np.ones(len(trial.names)) if trial.scoring.mode == "clip" else None


def _scores(
    estimates: list[Estimate],
    details: Sequence[TypedDetail | None],
    warnings: list[str],
    scoring: Scoring,
    where: Where,
) -> Scores:
    metrics, headline = scoring_metrics(scoring), headline_metric(scoring)

    def place(found: Estimate) -> tuple[str, bool, bool]:
        metric, more = found[:2]
        label = str(more.get("label", "")).casefold()
        return label, more.get("average") == "macro", metric != headline

    measurements = [
        metrics[metric].measured(value, {**where, **more}, interval)
        for metric, more, value, interval in sorted(estimates, key=place)
    ]
    stored = [detail.at(where) for detail in details if detail]
    return Scores(measurements, [*stored, declare_scores(measurements, scoring, where)], warnings)
