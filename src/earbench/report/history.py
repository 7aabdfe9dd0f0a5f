"""A list of runs."""

from datetime import datetime
from pathlib import Path

from earbench.report import words
from earbench.report.tables import Cell, Table, arenas
from earbench.runs import Run

_MOST_HEADLINES = 3


def runs_table(runs: list[Run]) -> Table:
    """Give each run a row, with its first few headline figures."""
    rows = [
        [
            run.id,
            run.name or "",
            local_time(run),
            run.kind,
            subject_name(run),
            run.status,
            headlines(run),
        ]
        for run in runs
    ]
    header = ["id", "name", "started", "kind", "of", "status", "headline"]
    return Table("", header, [[Cell(text) for text in row] for row in rows], [], len(header))


def local_time(run: Run) -> str:
    """Say when a run began, on this machine's clock."""
    return f"{datetime.fromisoformat(run.started).astimezone():%Y-%m-%d %H:%M}"


def subject_name(run: Run) -> str:
    """Name what a run measured by the end of its path."""
    return "/".join(Path(run.subject).parts[-2:]).lstrip("/")


def headlines(run: Run) -> str:
    """Give a run's first few headline figures in one line."""
    figures = [
        f"{contestant.name} {words.metric_title(headline.metric)} {words.figure(headline)}".strip()
        for group in arenas(run).values()
        for contestant in group
        if (headline := contestant.headline)
    ]
    return "; ".join(figures[:_MOST_HEADLINES] + ["..."] * (len(figures) > _MOST_HEADLINES))
