"""A comparison of two runs, as sentences and tables for any view."""

import math
from collections.abc import Iterable, Iterator
from itertools import islice

from earbench.core.details.comparison import CaseChange, Comparison, Difference, Side
from earbench.core.measurements import slice_of, subject_of
from earbench.errors import some
from earbench.report import words
from earbench.report.changes import (
    changes_in_words,
    commit_table,
    event_tables,
    file_tables,
    first_bad_commit,
    settings_table,
)
from earbench.report.tables import Cell, Table
from earbench.report.terminal import table_lines
from earbench.runs import CLEAN, Run

_MOST_ROWS = 40
_MOST_NAMED = 3
_CHANGES = {
    "unclear": "could be chance",
    "untested": "not tested",
    "too few": "too few to tell",
    "same": "",
}
_NOTE = (
    "Intervals are 95%, paired by recording. These measurements do not gate, and one in twenty "
    "looks significant by chance."
)
_SLICES_NOTE = "Slices do not gate. --format json has every measurement of every slice."


def comparison_of(run: Run) -> Comparison:
    """Return what a run of `compare` found."""
    return next(comparison for _, comparison in Comparison.among(run.details))


def side_name(side: Side) -> str:
    """Name one side of a comparison."""
    run = side.name or side.id
    return f"{side.tool} in {run}" if side.tool else run


def answer(data: Comparison) -> str:
    """Say whether things got better, leaving out no loss that the tables show."""
    sentences = [_primary_verdict([x for x in data.figures if x.primary])]
    losses = [x for x in data.figures if x.regression and not x.primary]
    if labels := {x.where["label"] for x in losses if "label" in x.where}:
        sentences.append(f"Worse for {words.plural(len(labels), 'label')}.")
    overall = [x for x in losses if "label" not in x.where]
    if clean := [x for x in overall if x.where.get("condition", CLEAN) == CLEAN]:
        sentences.append(f"Worse in {_titles(clean)}.")
    if conditions := {
        (x.where["condition"], x.where.get("strength")) for x in overall if x not in clean
    }:
        sentences.append(f"Worse under {words.plural(len(conditions), 'condition')}.")
    if not any(x.regression for x in data.figures):
        shown = [*_other_figures(data.figures), *_label_figures(data.figures)]
        if worse := [x for x in shown if x.change == "worse"]:
            sentences.append(f"Worse only in what does not gate: {_titles(worse)}.")
    sliced = [x for x in data.figures if x.is_listed and x.change == "worse" and slice_of(x.where)]
    if names := [f"{key} {x}" for figure in sliced for key, x in slice_of(figure.where).items()]:
        sentences.append(f"Worse for {some(dict.fromkeys(names), _MOST_NAMED)}.")
    if data.events:
        sentences.append(changes_in_words(data.events))
    if data.fixed or data.broken:
        fixed = words.plural(len(data.fixed), "case")
        sentences.append(f"{fixed} fixed, {len(data.broken):,} broken.")
    if data.regressions:
        sentences.append(f"{words.plural(len(data.regressions), 'expectation')} newly failed.")
    if not data.same_truth:
        sentences.append("The truth changed between the runs, so this is not only about the tool.")
    if data.gate:
        sentences.append("No regression." if data.gate == "passed" else "This is a regression.")
    if data.fails_by_itself:
        sentences.append("B has an error or an unmet requirement of its own, so it fails.")
    verdict = " ".join(sentences)
    return f"{verdict}\n{first_bad_commit(data.bisection)}" if data.bisection else verdict


def comparison_tables(data: Comparison, *, with_events: bool = True) -> Iterator[Table]:
    """Yield the figures that gate, the events, files and cases that changed, then the rest."""
    figures = data.figures
    yield from filter(None, [settings_table(data)])
    if primary := [figure for figure in figures if figure.primary]:
        yield _figure_table("Primary measurement", primary, [])
    guards = [x for x in figures if x.gates and not x.primary and "label" not in x.where]
    if moved := [x for x in guards if _has_moved(x)]:
        moved.sort(key=lambda figure: not figure.regression)
        yield _figure_table("Other measurements that gate", moved, _unchanged(guards, moved))
    if by_label := _label_figures(figures):
        notes = [
            "Changes that could be chance after Holm's correction are left out. --format json has "
            "every measurement of every label."
        ]
        yield _figure_table("Labels that changed", by_label[:_MOST_ROWS], notes)
    if slices := [x for x in figures if x.is_listed and slice_of(x.where)]:
        slices.sort(key=lambda figure: -_loss(figure))
        yield _figure_table("Slices, the greatest loss first", slices[:_MOST_ROWS], [_SLICES_NOTE])
    if with_events:
        yield from event_tables(data.events)
    # Where events changed, they say more than their recordings' figures.
    if not data.events:
        yield from file_tables(data.files)
    for title, cases in (("Cases broken", data.broken), ("Cases fixed", data.fixed)):
        if cases:
            rows = ([_case_name(case), f"{case.before} → {case.after}"] for case in cases)
            yield _listing(title, ["case", "verdict"], rows, len(cases))
    if count := len(data.regressions):
        rows = ([_case_name(x), x.expectation, x.reason] for x in data.regressions)
        yield _listing("Expectations that newly fail", ["case", "expected", "but"], rows, count)
    others = _other_figures(figures)
    if moved := [x for x in others if _has_moved(x)]:
        notes = [*_unchanged(others, moved), _NOTE]
        yield _figure_table("Other measurements", moved, notes)
    if data.bisection:
        yield commit_table(data.bisection)


def render_comparison_text(run: Run) -> str:
    """Return a comparison for the terminal."""
    data = comparison_of(run)
    lines = [f"A: {side_name(data.before)}", f"B: {side_name(data.after)}", ""]
    for table in comparison_tables(data):
        lines += [table.title, *table_lines(table), ""]
    lines += [f"FAIL   {words.requirement_text(x)}" for x in run.requirements if not x.passed]
    lines.append(answer(data))
    return words.printable("\n".join(lines)) + "\n"


def figure_subject(figure: Difference) -> str:
    """Name what a figure is of."""
    where = figure.where
    parts = [
        where.get("suite"),
        where.get("mode"),
        words.subject_name(subject_of(where)),
        where.get("label"),
    ]
    return ", ".join(str(part) for part in parts if part)


def _primary_verdict(primary: list[Difference]) -> str:
    changes = {figure.change for figure in primary}
    lost = [x for x in primary if x.regression]
    if lost and "better" in changes:
        return "Significantly better in places, and worse in others."
    if "worse" in changes:
        return "Significantly worse."
    if any(x.after is None for x in lost):
        return "The primary measurement is no longer defined."
    if lost:
        return "Worse by more than --max-drop, with too few recordings for a test."
    if changes & {"better", "different"}:
        return f"Significantly {min(changes & {'better', 'different'})} in the primary measurement."
    if changes == {"same"}:
        return "No change in the primary measurement."
    if "unclear" in changes:
        return "No significant change in the primary measurement."
    if any(x.difference is not None for x in primary):
        return "Whether the difference is significant cannot be tested."
    return "There is no primary measurement to compare."


def _other_figures(figures: list[Difference]) -> list[Difference]:
    """Return the overall figures that do not gate and are worth showing."""
    others = [x for x in figures if x.is_listed and not x.gates and "label" not in x.where]
    others = [x for x in others if not slice_of(x.where)]
    if _has_one_label(figures):
        # The mean over the only label would repeat the pooled figure.
        others = [x for x in others if x.where.get("average") != "macro"]
    return [x for x in others if x.difference is not None]


def _label_figures(figures: list[Difference]) -> list[Difference]:
    """Return the labels' figures that changed significantly or were lost, regressions first."""
    if _has_one_label(figures):
        return []
    by_label = [x for x in figures if x.is_listed and "label" in x.where and not slice_of(x.where)]
    changed = [x for x in by_label if x.regression or x.change in ("better", "worse")]
    return sorted(changed, key=lambda figure: (not figure.regression, figure.p_value or 1))


def _has_one_label(figures: list[Difference]) -> bool:
    by_label = [x for x in figures if "label" in x.where]
    labels = {x.where["label"] for x in by_label}
    return len(labels) == 1 and not any(x.gates for x in by_label)


def _loss(figure: Difference) -> float:
    return (figure.difference or 0) * (1 if figure.better == "lower" else -1)


def _has_moved(figure: Difference) -> bool:
    return figure.change != "same" and figure.before != figure.after


def _unchanged(figures: list[Difference], moved: list[Difference]) -> list[str]:
    same = len(figures) - len(moved)
    return [f"{same:,} more did not change."] if same else []


def _titles(figures: list[Difference]) -> str:
    titles = list(dict.fromkeys(words.qualified(x.title, x.where) for x in figures))
    more = len(titles) - _MOST_NAMED
    return ", ".join(titles[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")


def _change(figure: Difference) -> str:
    if figure.regression and figure.change != "worse":
        if "label" in figure.where:
            return "no longer found" if not figure.after else "mostly lost"
        if figure.after is None:
            return "no longer defined"
        return f"{_CHANGES[figure.change]}, but over --max-drop"
    return _CHANGES.get(figure.change, figure.change)


def _figure_table(title: str, figures: list[Difference], notes: list[str]) -> Table:
    rows = [
        [
            Cell(figure_subject(x)),
            Cell(words.qualified(x.title, x.where)),
            Cell(words.number(x.before, x.metric)),
            Cell(words.number(x.after, x.metric)),
            _difference(x),
            Cell(_change(x)),
        ]
        for x in figures
    ]
    header = ["of", "measurement", "A", "B", "B − A", "change"]
    return Table(title, header, rows, notes, 2, headline="B − A")


def _difference(figure: Difference) -> Cell:
    difference, ends = figure.difference, figure.interval
    if ends and isinstance(difference, int):
        # Rounding inwards keeps zero on the side of the interval where the test put it.
        ends = math.ceil(ends[0]), math.floor(ends[1])
    return Cell(words.number(difference, signed=True), words.interval(ends, signed=True))


def _listing(title: str, header: list[str], rows: Iterable[list[str]], count: int) -> Table:
    more = count - _MOST_ROWS
    notes = [f"... and {more:,} more; --format json has all."] if more > 0 else []
    shown = islice(rows, _MOST_ROWS)
    return Table.of_text(f"{title} ({count:,})", header, shown, notes, len(header))


def _case_name(case: CaseChange) -> str:
    tool = words.subject_name({"tool": case.tool, "condition": case.condition})
    return f"{case.suite}: {case.test}: {case.file} [{tool}]"
