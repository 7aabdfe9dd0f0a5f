"""A list of runs."""

from datetime import datetime
from itertools import chain
from pathlib import Path

from earbench.report import words
from earbench.report.tables import Table, subject_groups
from earbench.runs import Run

_MOST_HEADLINES = 3


def runs_table(runs: list[Run]) -> Table:
    """Give each run a row, with its first few headline figures."""
    rows = (
        [x.id, x.name or "", local_time(x), x.kind, input_name(x), x.status, headlines(x)]
        for x in runs
    )
    header = ["id", "name", "started", "kind", "of", "status", "headline"]
    return Table.of_text("", header, rows, [], len(header))


def local_time(run: Run) -> str:
    """Say when a run began, on this machine's clock."""
    return f"{datetime.fromisoformat(run.started).astimezone():%Y-%m-%d %H:%M}"


def commit_of(run: Run) -> str:
    """Name a run's commit, with a + if there were uncommitted changes, or return nothing."""
    mark = "+" if run.environment.get("uncommitted_changes") else ""
    return str(run.environment.get("commit", ""))[:7] + mark


def input_name(run: Run) -> str:
    """Name what a run measured by the end of its path."""
    return "/".join(Path(run.subject).parts[-2:]).lstrip("/")


def headlines(run: Run) -> str:
    """Give a run's first few headline figures in one line."""
    figures = []
    for subject in chain.from_iterable(subject_groups(run).values()):
        if headline := subject.headline:
            name = words.subject_name(subject.where)
            metric = subject.summary.title_of(headline.metric)
            figures.append(f"{name} {metric} {words.figure(headline)}".strip())
    if len(figures) > _MOST_HEADLINES:
        figures[_MOST_HEADLINES:] = ["..."]
    return "; ".join(figures)
