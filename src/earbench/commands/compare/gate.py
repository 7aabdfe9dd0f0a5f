"""The gate of `--fail-on-regression`: what fails it, and when it refuses to give a verdict."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from earbench.commands.compare.figures import Figure
from earbench.commands.compare.significance import fewest_for_a_test
from earbench.commands.compare.subjects import Subject
from earbench.core.measurements import subject_of
from earbench.errors import EarbenchError, some
from earbench.runs import CLEAN, Requirement, Run

DEFAULT_MAX_DROP = 0.02
_TIMED = ("wall_s", "cpu_s", "realtime_factor", "wall_ratio", "cpu_ratio")
# What decides whether a detection is right. Thresholds and label maps belong to the tool instead.
_RULES = (
    "mode", "collar", "length_fraction", "onset_only", "resolution", "min_overlap", "iou", "boxes",
    "dtc", "gtc", "cttc", "alpha_ct", "alpha_st", "max_efpr", "reach", "shots",
)  # fmt: skip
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


def is_timed(figure: Figure, kind: str) -> bool:
    """Whether a figure varies from run to run by itself, so that only a test can judge it."""
    # In a batch, the commands' own metrics have a direction only if they are times.
    is_observed = kind == "batch" and figure.unit is not None and figure.better == "lower"
    return figure.metric in _TIMED or figure.unit in ("MB", "x") or is_observed


def requirements(
    figures: Sequence[Figure], regressions: Sequence[Any], *, has_cases: bool
) -> Iterator[Requirement]:
    """Yield one for the cases, one for each primary measurement, and one for each other loss."""
    if has_cases or regressions:
        reason = "is above 0" if regressions else ""
        name = "newly failing expectations"
        yield Requirement(name, "0", len(regressions), not reason, {}, reason)
    for figure in figures:
        if figure.regression or (figure.role == "primary" and figure.before is not None):
            where = dict(subject_of(figure.where))
            if "label" in figure.where:
                where["label"] = figure.where["label"]
            yield Requirement(
                f"the change in {figure.metric}",
                "no regression",
                figure.difference,
                not figure.regression,
                where,
                figure.regression or "",
            )


def obstacles_in_figures(
    figures: Sequence[Figure], kind: str, *, may_be_undefined: bool
) -> Iterator[str]:
    """Say why a gate that found no regression cannot pass either."""
    overall = [x for x in figures if x.role and "label" not in x.where]
    primary = [x for x in overall if x.role == "primary"]
    if not overall and not may_be_undefined:
        yield "The runs share no measurement that can gate. Name one with --metric."
    for figure in overall:
        name = f"{figure.metric} ({_place(figure)})"
        if figure.before is None:
            if figure.role == "primary" and not may_be_undefined:
                yield (
                    f"{name} is undefined in the baseline, so nothing gates. Make a new baseline, "
                    "or name another measurement with --metric."
                )
        elif is_timed(figure, kind):
            yield from _too_few_timings(figure, name, kind, len(primary))
        elif figure.is_mismatched and figure.change != "same":
            yield (
                f"{name} went from {figure.before:.4g} to {figure.after:.4g}, which cannot be "
                "tested: the runs share no recording by name, or were scored in different modes. "
                "Make a new baseline, or gate with `require`."
            )
    # These two are undefined only for a label that is never true.
    of_truth = (x for x in figures if x.role == "label" and x.metric in ("f1", "recall"))
    gone = [x for x in of_truth if x.before and x.after is None]
    if gone:
        labels = dict.fromkeys(str(figure.where["label"]) for figure in gone)
        yield (
            f"The baseline has {gone[0].metric} for labels that the other run does not: "
            f"{some(labels)}. Were the truth or --labels changed? {_NEW_BASELINE}"
        )


def require_same_terms(before: Run, after: Run, change_of_truth: str | None) -> None:
    """Refuse runs with other rules or another truth, which can hide a loss or make one up."""
    old, new = _scoring_by_suite(before), _scoring_by_suite(after)
    for suite in (name for name in old if name in new):
        # A rule that only one run states may be one that the other's version did not have.
        for rule in (name for name in _RULES if name in old[suite] and name in new[suite]):
            if old[suite][rule] != new[suite][rule]:
                raise EarbenchError(
                    f"The runs were scored by different rules: {rule} went from "
                    f"{old[suite][rule]} to {new[suite][rule]}. Score both alike. {_NEW_BASELINE}"
                )
    if change_of_truth:
        raise EarbenchError(
            f"{change_of_truth} So a difference need not be the tool's. Were the labels, --labels "
            f"or --annotated changed? {_NEW_BASELINE}"
        )


def obstacles_in_data(
    shared: Sequence[tuple[Subject, Subject]], gone: Sequence[Subject], files_gone: Sequence[str]
) -> Iterator[str]:
    """Name what the baseline measured and the other run did not, since it may have got worse."""
    lost = [x.where for x in gone if x.is_clean and x.headline_key()]
    if lost:
        places = (", ".join(str(v) for v in where.values() if v != CLEAN) for where in lost)
        yield (
            f"The baseline has results that the other run lacks: {some(places)}. Choose one tool "
            f"with --tool, or run them all. {_NEW_BASELINE}"
        )
    names = set(files_gone)
    for before, after in shared:
        for kind, tally in before.keyed_tallies.items():
            # The rows of a tally of times may be rounds or batches, of which any number will do.
            is_by_round = {("rounds",), ("count",)} & set(tally.columns)
            if (other := after.keyed_tallies.get(kind)) and not is_by_round:
                names |= set(tally.recordings) - set(other.recordings)
        for metric in before.jackknives.keys() & after.jackknives.keys():
            old, new = before.jackknives[metric], after.jackknives[metric]
            if old["paired"]:
                names |= old["outputs"].keys() - new["outputs"].keys()
    if names:
        yield (
            f"The other run lacks cases or recordings that the baseline has, so it cannot be "
            f"tested on them: {some(sorted(names))}. Run them all. {_NEW_BASELINE}"
        )


def _scoring_by_suite(run: Run) -> dict[str, Mapping[str, Any]]:
    if run.kind == "score":
        return {"": run.settings}
    suites = run.settings.get("suites", {}) if run.kind == "test" else {}
    return {name: suite.get("scoring", {}) for name, suite in suites.items()}


def _too_few_timings(figure: Figure, name: str, kind: str, tests: int) -> Iterator[str]:
    needed = fewest_for_a_test(max(tests, 1))
    count = figure.test.recordings if figure.test else 0
    if kind == "bench" and figure.test and count < needed:
        yield (
            f"{name}: too few timed rounds for a test. Both runs need {needed} or more, and one "
            f"has {count}. Run `earbench bench` again with --repeat {max(needed, 10)}."
        )
    elif count < needed and figure.change != "same":
        yield (
            f"{name} went from {figure.before:.4g} to {figure.after:.4g}, which cannot be tested: "
            f"that takes {needed} timings or more that both runs have, and there are {count}. "
            "Time more recordings or batches, or gate with `require`."
        )


def _place(figure: Figure) -> str:
    return ", ".join(str(value) for value in subject_of(figure.where).values())
