"""The gate of `--fail-on-regression`: what fails it, and when it refuses to give a verdict."""

from collections.abc import Iterator, Sequence

from earbench.commands.compare.cases import CaseOutcomes
from earbench.commands.compare.figures import Figure
from earbench.commands.compare.significance import fewest_for_a_test
from earbench.commands.compare.subjects import ComparedSubject, SubjectPair
from earbench.commands.compare.tallies import TallyFigures
from earbench.core.measurements import subject_of
from earbench.errors import EarbenchError, some
from earbench.runs import CLEAN, Requirement

DEFAULT_MAX_DROP = 0.02
_NEW_BASELINE = "If that is meant, make a new baseline."


def read_max_drop(text: str) -> float:
    """Read a share of a value, written as `5%` or `0.05`."""
    number = text.strip()
    is_percent = number.endswith("%")
    try:
        share = float(number.removesuffix("%")) / (100 if is_percent else 1)
    except ValueError:
        share = -1
    if not share >= 0 or (share > 1 and not is_percent):
        raise EarbenchError(
            f"--max-drop {text}: give a share of the baseline's value, such as 5% or 0.05."
        )
    return share


def requirements(figures: Sequence[Figure], cases: CaseOutcomes) -> Iterator[Requirement]:
    """Yield one for the cases, one for each primary measurement, and one for each other loss."""
    if cases.paired or cases.regressions:
        reason = "is above 0" if cases.regressions else ""
        name = "newly failing expectations"
        yield Requirement(name, "0", len(cases.regressions), not reason, {}, reason)
    for figure in figures:
        if figure.regression or (figure.gating == "primary" and figure.before is not None):
            where = dict(subject_of(figure.where))
            if "label" in figure.where:
                where["label"] = figure.where["label"]
            yield Requirement(
                f"the change in {figure.metric.name}",
                "no regression",
                figure.difference,
                not figure.regression,
                where,
                figure.regression or "",
            )


def require_direction(figures: Sequence[Figure]) -> None:
    """Refuse to gate on a measurement of which neither more nor less is better."""
    for figure in figures:
        if figure.gating and figure.better is None:
            raise EarbenchError(
                f"Neither more nor less {figure.metric.name} is better, so it cannot gate. Name "
                "another measurement with --metric."
            )


def require_same_terms(change_of_rules: str | None, change_of_truth: str | None) -> None:
    """Refuse runs with other rules or another truth, which can hide a loss or make one up."""
    if change_of_rules:
        raise EarbenchError(
            f"The runs were scored by different rules: {change_of_rules}. Score both alike. "
            f"{_NEW_BASELINE}"
        )
    if change_of_truth:
        raise EarbenchError(
            f"{change_of_truth} So a difference need not be the tool's. Were the labels, --labels "
            f"or --annotated changed? {_NEW_BASELINE}"
        )


def obstacles_in_figures(figures: Sequence[Figure], *, may_be_undefined: bool) -> Iterator[str]:
    """Say why a gate that found no regression cannot pass either."""
    overall = [x for x in figures if x.gating and "label" not in x.where]
    needed = fewest_for_a_test(max(sum(x.gating == "primary" for x in overall), 1))
    if not overall and not may_be_undefined:
        yield "The runs share no measurement that can gate. Name one with --metric."
    for figure in overall:
        name = f"{figure.metric.name} ({', '.join(map(str, subject_of(figure.where).values()))})"
        if figure.before is None:
            if figure.gating == "primary" and not may_be_undefined:
                yield (
                    f"{name} is undefined in the baseline, so nothing gates. Make a new baseline, "
                    "or name another measurement with --metric."
                )
            continue
        change = f"{name} went from {figure.before:.4g} to {figure.after:.4g}"
        if figure.metric.role == "cost":
            timings = figure.test.recordings if figure.test else 0
            if timings < needed and (figure.test or figure.change != "same"):
                yield (
                    f"{change}, which cannot be tested: there are too few timed rounds, recordings "
                    f"or batches. Both runs need {needed} or more, and they share {timings}. Time "
                    f"more, as `earbench bench --repeat {max(needed, 10)}` does, or gate with "
                    "`require`."
                )
        elif figure.is_mismatched and figure.change != "same":
            yield (
                f"{change}, which cannot be tested: the runs share no recording by name, or were "
                "scored in different modes. Make a new baseline, or gate with `require`."
            )
    # A label's score above zero becomes undefined only if the label is no longer in the truth.
    scores = (x for x in figures if x.gating == "label" and x.better == "higher")
    if gone := [x for x in scores if x.before and x.after is None]:
        labels = dict.fromkeys(str(figure.where["label"]) for figure in gone)
        yield (
            f"The baseline has {gone[0].metric.name} for labels that the other run does not: "
            f"{some(labels)}. Were the truth or --labels changed? {_NEW_BASELINE}"
        )


def obstacles_in_data(
    shared: Sequence[SubjectPair], gone: Sequence[ComparedSubject], cases: CaseOutcomes
) -> Iterator[str]:
    """Name what the baseline measured and the other run did not, since it may have got worse."""
    if lost := [x.where for x in gone if x.is_clean and x.headline_key()]:
        places = (", ".join(str(v) for v in where.values() if v != CLEAN) for where in lost)
        yield (
            f"The baseline has results that the other run lacks: {some(places)}. Choose one tool "
            f"with --tool, or run them all. {_NEW_BASELINE}"
        )
    if names := cases.left_out.union(*map(_recordings_left_out, shared)):
        yield (
            f"The other run lacks cases or recordings that the baseline has, so it cannot be "
            f"tested on them: {some(sorted(names))}. Run them all. {_NEW_BASELINE}"
        )


def _recordings_left_out(pair: SubjectPair) -> Iterator[str]:
    # The rows of a tally of times may be rounds or batches, of which any number will do.
    scores = {m.metric for m in pair.before.measurements if m.better}
    scores -= set(pair.before.having("cost"))
    for first, second in pair.tallies:
        if second and any(metric in scores for metric, _ in TallyFigures(first).keys):
            yield from set(first.recordings) - set(second.recordings)
    for old, new in pair.jackknives:
        if old.paired:
            yield from old.outputs.keys() - new.outputs.keys()
