"""A run's summary in Markdown, for a pull request."""

import re
from collections.abc import Iterator

from earbench.commands.compare import changes_since_previous
from earbench.core.details.comparison import Comparison
from earbench.report import words
from earbench.report.comparison import answer, comparison_of, comparison_tables, side_name
from earbench.report.history import input_name
from earbench.report.overview import overview
from earbench.report.repeats import fold_repeats
from earbench.report.tables import Cell, Table, headline_table, subject_groups
from earbench.runs import Run

_MOST_FAILURES = 15
_MOST_REASONS = 3
_LONGEST_TEXT = 400
_MARKUP = re.compile(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])")
# Entities keep a label from becoming a tag, a mention, or a link to an issue or a site.
_ENTITIES = {"&": "&amp;", "<": "&lt;", ">": "&gt;", "@": "@&#8203;", "://": ":&#8203;//"}


def render_markdown(run: Run) -> str:
    """Return the summary."""
    comparison = Comparison.first(run.details)
    return "\n\n".join(_comparison(run, comparison) if comparison else _summary(run)) + "\n"


def _summary(run: Run) -> Iterator[str]:
    yield f"## earbench {run.kind}: {_text(input_name(run))}"
    yield f"**{words.verdict(run)}**"
    yield from map(_escaped, overview(run))
    for title, subjects in subject_groups(run).items():
        yield _table(headline_table(title, subjects, is_wide=False))
    yield from _requirements(run)
    if changes := changes_since_previous(run):
        data = comparison_of(changes)
        yield f"### Since run {_text(side_name(data.before))}\n\n{_escaped(answer(data))}"
        yield from map(_table, comparison_tables(data))
        yield from _warnings(changes)
    cases, repeats = fold_repeats(run.cases)
    if failures := cases.failures():
        rows = [
            [
                Cell(case.status),
                Cell(f"{case.suite}: {words.case_title(case)}"),
                Cell(" ".join(words.case_reasons(case, _MOST_REASONS))),
            ]
            for case in failures[:_MOST_FAILURES]
        ]
        more = len(failures) - len(rows)
        notes = [f"{case.tool}: {repeats[case.id]}" for case in failures if case.id in repeats]
        notes += [f"... and {more:,} more."] if more else []
        yield _table(Table("Failures", ["verdict", "case", "why"], rows, notes, 3))
    yield from _warnings(run)
    yield f"Run {_text(run.id)}, earbench {_text(str(run.environment.get('earbench')))}."


def _comparison(run: Run, data: Comparison) -> Iterator[str]:
    yield "## earbench compare"
    yield f"A is {_text(side_name(data.before))}, and B is {_text(side_name(data.after))}."
    yield f"**{_escaped(answer(data))}**"
    yield from _requirements(run)
    yield from map(_table, comparison_tables(data))
    yield from _warnings(run)


def _requirements(run: Run) -> Iterator[str]:
    if run.requirements:
        yield "\n".join(
            f"- {'Met' if x.passed else '**Not met**'}: {_text(words.requirement_text(x))}"
            for x in run.requirements
        )


def _warnings(run: Run) -> Iterator[str]:
    if warnings := words.run_warnings(run):
        yield "\n".join(f"- Warning: {_text(text)}" for text in warnings[:_MOST_FAILURES])


def _table(table: Table) -> str:
    rule = [":--" if at < table.text_columns else "--:" for at in range(len(table.header))]
    header, *rows = (map(_text, row) for row in table.text_rows())
    lines = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
    title = table.title and f"### {_text(table.title)}"
    return "\n\n".join(filter(None, [title, lines, " ".join(map(_text, table.notes))]))


def _text(text: str) -> str:
    return _escaped(words.shortened(text, _LONGEST_TEXT))


def _escaped(text: str) -> str:
    text = " ".join(words.printable(text).split())
    text = re.sub(r"[&<>@]|://|#(?=\d)", lambda x: _ENTITIES.get(x[0], "#&#8203;"), text)
    return _MARKUP.sub(lambda found: "\\" + found[0], text)
