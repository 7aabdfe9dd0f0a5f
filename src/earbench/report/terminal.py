"""A run as text: verdicts, then figures, then the one line that sums it up."""

import textwrap
import unicodedata
from collections.abc import Iterator

from earbench.core.details.synthesis import Folder
from earbench.report import words
from earbench.report.repeats import fold_repeats
from earbench.report.tables import (
    Table,
    calibration_table,
    confusion_table,
    frequency_table,
    full_table,
    headline_table,
    label_table,
    reported_tables,
    slice_tables,
    subject_groups,
)
from earbench.runs import CLEAN, CaseRecord, Run

_MOST_PASSES = 30
_MOST_FAILURES = 40
_MOST_CHECKS = 10
_MOST_LABELS = 30
_MOST_CONFUSED_LABELS = 15
_MOST_FILES = 10
_MOST_METRICS = 20
_NOTE_WIDTH = 96
_BADGES = {"passed": "PASS", "scored": "SCORED", "failed": "FAIL", "error": "ERROR"}
_COLOURS = {"passed": "32", "scored": "36", "failed": "31", "error": "35", "title": "1"}


def render_text(run: Run, *, colour: bool = False) -> str:
    """Return the summary of a run."""
    return "\n".join(_Text(run, colour).lines()) + "\n"


def table_lines(table: Table) -> Iterator[str]:
    """Lay a table out in columns, with its notes below."""
    rows = [[" ".join(words.printable(text).split()) for text in row] for row in table.text_rows()]
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        cells = []
        for column, (text, width) in enumerate(zip(row, widths, strict=True)):
            gap = " " * (width - _width(text))
            cells.append(text + gap if column < table.text_columns else gap + text)
        yield f"  {'  '.join(cells)}".rstrip()
    for note in table.notes:
        yield from (f"  {line}" for line in textwrap.wrap(words.printable(note), _NOTE_WIDTH))


class _Text:
    def __init__(self, run: Run, colour: bool) -> None:
        self._run, self._colour = run, colour

    def lines(self) -> Iterator[str]:
        run = self._run
        yield from self._verdicts()
        for table in self._tables():
            if table.title:
                yield self._paint(table.title, "title")
            yield from table_lines(table)
            yield ""
        for requirement in run.requirements:
            badge = self._badge("passed" if requirement.passed else "failed")
            yield f"{badge}require {words.printable(words.requirement_text(requirement))}"
        if run.requirements:
            yield ""
        yield f"{self._paint(words.verdict(run), run.status)} Run {run.id}."

    def _verdicts(self) -> Iterator[str]:
        cases = self._run.cases
        folded, repeats = fold_repeats(cases)
        failures, firsts = folded.failures(), dict[object, int]()
        for position, case in enumerate(failures):
            firsts.setdefault(_fault(case), position)
            if len(firsts) == _MOST_FAILURES:
                break
        shown = failures[list(firsts.values())]
        # Under a condition, or in a benchmark, the figures speak and single cases do not.
        good = cases.where(status={"passed", "scored"}, step=None)
        others = good.where(condition=CLEAN)
        shown = cases.among(shown, others) if len(others) <= _MOST_PASSES else cases.among(shown)
        suite = None
        for case in shown:
            if case.suite != suite:
                yield self._paint(suite := case.suite, "title")
            yield from self._case(case)
            if case.id in repeats:
                yield " " * 9 + repeats[case.id]
        hidden = cases.among(cases.failures(), good).without(shown)
        if hidden:
            yield f"Not listed: {words.case_counts(hidden)}. --format json has every case."
        if shown or hidden:
            yield ""

    def _case(self, case: CaseRecord) -> Iterator[str]:
        title = words.printable(words.case_title(case)).replace("\n", " ")
        if case.status == "scored":
            faults = (check.reason.partition(":")[0] for check in case.checks if not check.passed)
            title += f"  {words.printable('; '.join(faults))}"
        yield f"  {self._badge(case.status)}{title}{' (cached)' if case.cached else ''}"
        if case.exit_code:
            reasons = "\n".join(words.case_reasons(case, _MOST_CHECKS))
            yield textwrap.indent(words.printable(reasons), " " * 9)

    def _tables(self) -> Iterator[Table]:
        run = self._run
        if Folder.first(run.details):
            from earbench.report.sections.synthesis import summary_tables

            yield from summary_tables(run, most_files=_MOST_FILES)
            return
        yield from reported_tables(run, _MOST_METRICS)
        for title, subjects in subject_groups(run).items():
            yield headline_table(title, subjects, is_wide=False)
            for own_table in (frequency_table, calibration_table):
                yield from filter(None, map(own_table, subjects))
            for subject in subjects:
                if subject.summary.lists_labels:
                    yield from filter(
                        None, [label_table(subject, most=_MOST_LABELS, is_wide=False)]
                    )
            if any(subject.summary.in_full for subject in subjects):
                yield full_table("All measurements", subjects)
                for subject in subjects:
                    labels = label_table(subject, most=_MOST_LABELS, is_wide=False)
                    confusion = confusion_table(subject, most=_MOST_CONFUSED_LABELS)
                    yield from filter(None, [labels, confusion])
        yield from slice_tables(run, most=_MOST_LABELS, is_wide=False)

    def _badge(self, status: str) -> str:
        return self._paint(f"{_BADGES[status]:<7}", status)

    def _paint(self, text: str, style: str) -> str:
        text = words.printable(text)
        return (
            f"\x1b[{_COLOURS[style]}m{text}\x1b[0m" if self._colour and style in _COLOURS else text
        )


def _fault(case: CaseRecord) -> object:
    """What is said only once: each round or condition would repeat an error word for word."""
    place = case.suite, case.test, case.file, case.tool, case.target
    return place if case.step else (place, case.error.message) if case.error else case.id


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(character) in "WF" for character in text)
    return len(text) + wide - sum(bool(unicodedata.combining(character)) for character in text)
