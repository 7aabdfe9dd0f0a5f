"""What changed between two runs, by event, file, setting and commit."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, get_args

from earbench.core.details.comparison import (
    Bisection,
    Comparison,
    EventChange,
    EventChangeKind,
    MovedFiles,
)
from earbench.report import words
from earbench.report.tables import Cell, Table

# The losses come first.
KINDS: tuple[str, ...] = get_args(EventChangeKind)
_MOST_EVENTS = 200
_MOST_TABLES_OF_FILES = 6
_LONGEST_VALUE = 200
# What each kind is counted in, and what is said of those.
_COUNTED = {
    "newly missed": ("call", "newly missed"),
    "false alarm gained": ("false alarm", "gained"),
    "newly found": ("call", "newly found"),
    "false alarm lost": ("false alarm", "lost"),
}


def changes_in_words(events: Sequence[EventChange]) -> str:
    """Count the changes of each kind in one sentence."""
    counts = Counter[str](event.change for event in events)
    parts = (
        f"{words.plural(counts[kind], noun)} {fate}"
        for kind, (noun, fate) in _COUNTED.items()
        if kind in counts
    )
    return f"{', '.join(parts)}, in {words.plural(len({x.file for x in events}), 'recording')}."


def event_tables(events: Sequence[EventChange]) -> Iterator[Table]:
    """Yield a table for each kind of change."""
    for kind, (noun, fate) in _COUNTED.items():
        own = [event for event in events if event.change == kind]
        rows = [
            [
                words.joined(
                    x.suite, words.subject_name({"tool": x.tool, "condition": x.condition})
                ),
                x.file,
                "" if x.event.start is None else f"{x.event.start:.2f} s",
                x.original_label or x.event.label or "",
                x.reason,
            ]
            for x in own[:_MOST_EVENTS]
        ]
        if rows:
            why = "why" if kind in KINDS[:2] else "why it was a mistake"
            notes = words.left_out(len(own) - len(rows), "more change")
            title = f"{noun.capitalize()}s {fate} ({len(own):,})"
            yield Table.of_text(title, ["of", "recording", "at", "label", why], rows, notes, 5)


def file_tables(moved: Sequence[MovedFiles]) -> Iterator[Table]:
    """Yield the recordings whose own figure moved most."""
    for one in moved[:_MOST_TABLES_OF_FILES]:
        rows = []
        for file in one.files:
            change = None if file.before is None or file.after is None else file.after - file.before
            figures = (words.number(x, one.metric.name) for x in (file.before, file.after))
            rows.append(
                [Cell(file.file), *map(Cell, figures), Cell(words.number(change, signed=True))]
            )
        title = f"{words.subject_title(one.where)}: recordings whose {one.metric.title} moved most"
        notes = [f"It moved in {one.count:,} in all."] if one.count > len(rows) else []
        yield Table(title, ["recording", "A", "B", "B − A"], rows, notes, headline="B − A")


def settings_table(data: Comparison) -> Table | None:
    """Show each changed setting with its old and its new value."""
    rows = [
        [x.name, ", ".join(x.suites), _setting(x.before), _setting(x.after)] for x in data.settings
    ]
    header = ["setting", "in suites", "A", "B"]
    if not any(x.suites for x in data.settings):
        header, *rows = ([name, *values] for name, _, *values in (header, *rows))
    return Table.of_text("Settings that changed", header, rows, [], len(header)) if rows else None


def commit_table(bisection: Bisection) -> Table:
    """List the commits that `bisect` tried."""
    header = ["commit", "verdict", "subject"]
    if any(commit.reason for commit in bisection.tried):
        header.append("why")
    rows = ([x.id[:7], x.verdict, x.subject, x.reason][: len(header)] for x in bisection.tried)
    return Table.of_text("Commits tried", header, rows, [], len(header))


def first_bad_commit(bisection: Bisection) -> str:
    """Name what `bisect` found."""
    names = [f"{commit.id} ({commit.subject})" for commit in bisection.first]
    if len(names) == 1:
        return f"The first commit that regresses is {names[0]}."
    listed = ", ".join(names)
    return f"Skipped commits leave {len(names):,} that may be the first to regress: {listed}."


def _setting(value: Any) -> str:
    """Write a value as a suite would have it."""
    if value is None:
        return "not set"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if value and isinstance(value, list) and all(isinstance(word, str) for word in value):
        value = " ".join(x if x and " " not in x else json.dumps(x) for x in value)
    text = value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)
    return words.shortened(text, _LONGEST_VALUE)
