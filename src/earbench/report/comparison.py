"""A comparison of two runs, as sentences and tables for any view."""

from collections.abc import Iterator, Mapping
from typing import Any

from earbench.measurements import subject_of
from earbench.report import words
from earbench.report.tables import Cell, Table
from earbench.report.terminal import table_lines
from earbench.runs import Run

_MOST_ROWS = 40
_CHANGES = {
    "unclear": "could be chance",
    "untested": "not tested",
    "too few": "too few to tell",
    "same": "",
}
_NOTE = (
    "Intervals are 95%, paired by recording. Only the primary measurement gates; among the others, "
    "one in twenty looks significant by chance."
)


def comparison_of(run: Run) -> Mapping[str, Any]:
    """Return the data of a run of kind "compare"."""
    return next(detail.data for detail in run.details if detail.kind == "comparison")


def side_name(side: Mapping[str, Any]) -> str:
    """Name one side of a comparison."""
    run = side["name"] or side["id"]
    return f"{side['tool']} in {run}" if side["tool"] else str(run)


def answer(data: Mapping[str, Any]) -> str:
    """Say in a sentence or two whether things got better."""
    changes = {figure["change"] for figure in data["figures"] if figure["primary"]}
    verdict = "No significant change."
    if {"better", "worse"} <= changes:
        verdict = "Significantly better in places, and worse in others."
    elif changes & {"better", "worse", "different"}:
        verdict = f"Significantly {min(changes & {'better', 'worse', 'different'})}."
    elif changes == {"same"}:
        verdict = "No change in the primary measurement."
    elif changes <= {"same", "untested", "too few"}:
        verdict = "Whether the difference is significant cannot be tested."
    if data["fixed"] or data["broken"]:
        verdict += (
            f" {words.plural(len(data['fixed']), 'case')} fixed, {len(data['broken']):,} broken."
        )
    return verdict


def comparison_tables(data: Mapping[str, Any]) -> Iterator[Table]:
    """Yield the primary figures, the cases that changed, then all other figures."""
    figures = data["figures"]
    if primary := [figure for figure in figures if figure["primary"]]:
        yield _figure_table("Primary measurement", primary, [])
    for key, title in (("broken", "Cases broken"), ("fixed", "Cases fixed")):
        if data[key]:
            rows = [[_case_name(case), f"{case['before']} → {case['after']}"] for case in data[key]]
            yield _listing(title, ["case", "verdict"], rows)
    if data["regressions"]:
        rows = [[_case_name(x), x["expectation"], x["reason"]] for x in data["regressions"]]
        yield _listing("Expectations that newly fail", ["case", "expected", "but"], rows)
    others = [figure for figure in figures if not figure["primary"]]
    if len({x["where"]["label"] for x in others if "label" in x["where"]}) == 1:
        # The figures of the only label, and their mean, would repeat the pooled ones.
        others = [x for x in others if x["where"].get("average") != "macro"]
        others = [x for x in others if "label" not in x["where"]]
    if any(x["metric"] in ("raw_pitch_accuracy", "loudness_accuracy") for x in figures):
        from earbench.synth.metrics import NAS_EVAL_NAMES

        # Their known faults would pass unmarked among the corrected measures.
        others = [x for x in others if x["metric"] not in NAS_EVAL_NAMES]
    overall = [x for x in others if "label" not in x["where"] and x["difference"] is not None]
    if moved := [x for x in overall if x["change"] != "same"]:
        same = len(overall) - len(moved)
        notes = [f"{same:,} more did not change."] * bool(same)
        yield _figure_table("Other measurements", moved, [*notes, _NOTE])
    by_label = [x for x in others if "label" in x["where"] and x["change"] in ("better", "worse")]
    if by_label := [x for x in by_label if x["metric"] in ("f1", "precision", "recall")]:
        by_label.sort(key=lambda figure: figure["p_value"])
        notes = ["--format json has every measurement of every label."]
        yield _figure_table("Labels that changed significantly", by_label[:_MOST_ROWS], notes)


def render_comparison_text(run: Run) -> str:
    """Return a comparison for the terminal."""
    data = comparison_of(run)
    lines = [f"A: {side_name(data['before'])}", f"B: {side_name(data['after'])}", ""]
    for table in comparison_tables(data):
        lines += [table.title, *table_lines(table), ""]
    lines += [f"FAIL   {words.requirement_text(x)}" for x in run.requirements if not x.passed]
    gate = {"passed": " No regression.", "failed": " This is a regression."}[run.status]
    lines.append(answer(data) + (gate if run.requirements else ""))
    return words.printable("\n".join(lines)) + "\n"


def figure_subject(figure: Mapping[str, Any]) -> str:
    """Name what a figure is of."""
    where = figure["where"]
    parts = [
        where.get("suite"),
        where.get("mode"),
        words.contestant(subject_of(where)),
        where.get("label"),
    ]
    return ", ".join(str(part) for part in parts if part)


def _figure_table(title: str, figures: list[Mapping[str, Any]], notes: list[str]) -> Table:
    rows = [
        [
            Cell(figure_subject(x)),
            Cell(words.metric_title(x["metric"], x["where"])),
            Cell(words.number(x["before"], x["metric"])),
            Cell(words.number(x["after"], x["metric"])),
            _difference(x),
            Cell(_CHANGES.get(x["change"], x["change"])),
        ]
        for x in figures
    ]
    return Table(title, ["of", "measurement", "A", "B", "B − A", "change"], rows, notes, 2)


def _difference(figure: Mapping[str, Any]) -> Cell:
    difference, ends = figure["difference"], figure["interval"]
    if ends and isinstance(difference, int):
        ends = tuple(int(end) if end == int(end) else end for end in ends)
    return Cell(words.number(difference, signed=True), words.interval(ends, signed=True))


def _listing(title: str, header: list[str], rows: list[list[str]]) -> Table:
    more = len(rows) - _MOST_ROWS
    notes = [f"... and {more:,} more; --format json has all."] if more > 0 else []
    cells = [[Cell(text) for text in row] for row in rows[:_MOST_ROWS]]
    return Table(f"{title} ({len(rows):,})", header, cells, notes, len(header))


def _case_name(case: Mapping[str, Any]) -> str:
    return f"{case['suite']}: {case['test']}: {case['file']} [{words.contestant(case)}]"
