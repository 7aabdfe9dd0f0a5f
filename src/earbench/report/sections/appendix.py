"""What follows the cases: a subject's measurements over time, and every measurement."""

from collections.abc import Iterator
from functools import partial

from matplotlib.axes import Axes

from earbench.commands.compare import is_whole
from earbench.core.measurements import Measurement
from earbench.core.subjects import Subject
from earbench.report import words
from earbench.report.blocks import Chart, Section
from earbench.report.history import commit_of, local_time
from earbench.report.tables import full_table, subject_groups
from earbench.runs import Run, RunStore

ORDER = 100
_MOST_RUNS = 50
_MOST_CHARTS = 8
_MOST_LINES = 7
_MOST_TICKS = 4
_ALSO_FOLLOWED = ("precision", "recall", "realtime_factor")

# For each tool, its measurement in each run that has one, by the run's position.
_Series = dict[str, dict[int, Measurement]]


def sections(run: Run) -> Iterator[Section]:
    """Yield the history, if there is one, and the full tables."""
    yield Section("History", list(_history(run)), after_cases=True)
    tables = [full_table(*group) for group in subject_groups(run).items()]
    yield Section("All measurements", tables, after_cases=True)


def _history(run: Run) -> Iterator[Chart]:
    store = RunStore()
    heads = [head for head in store.history(run) if head.started < run.started and is_whole(head)]
    if not heads or not is_whole(run):
        return
    runs = [*(store.load(x.id, cases=False, details=False) for x in heads[1 - _MOST_RUNS :]), run]
    is_by_commit = all("commit" in each.environment for each in runs)
    if is_by_commit:
        runs = _by_commit(runs)
    past, now = [subject_groups(each) for each in runs], subject_groups(run)
    wanted = [(title, group[0].summary.headline or "") for title, group in now.items()]
    wanted += [(title, metric) for metric in _ALSO_FOLLOWED for title in now]
    drawn = 0
    for title, metric in dict.fromkeys(wanted):
        series = _series([each.get(title, []) for each in past], metric)
        if any(len(points) > 1 for points in series.values()) and drawn < _MOST_CHARTS:
            name = now[title][0].summary.title_of(metric)
            description = f"The last {len(runs)} runs, oldest first. Bars are 95% intervals."
            if is_by_commit:
                description = (
                    "The latest run of each commit, in the commits' order. A + marks a run with "
                    "uncommitted changes. Bars are 95% intervals."
                )
            draw = partial(_draw, series, runs, name)
            yield Chart(words.joined(title, f"{name} over time"), draw, description, (5.2, 3))
            drawn += 1


def _by_commit(runs: list[Run]) -> list[Run]:
    """Runs with uncommitted changes may all differ, and so all of them stay."""
    latest = {
        x.id if x.environment["uncommitted_changes"] else x.environment["commit"]: x for x in runs
    }
    return sorted(
        latest.values(),
        key=lambda x: (
            x.environment["commit_time"],
            x.environment["uncommitted_changes"],
            x.started,
        ),
    )


def _series(runs: list[list[Subject]], metric: str) -> _Series:
    series: _Series = {}
    for position, subjects in reversed(list(enumerate(runs))):
        for subject in subjects:
            measurement = subject.overall(metric)
            if subject.is_clean and measurement and measurement.value is not None:
                series.setdefault(words.subject_name(subject.where), {})[position] = measurement
    return dict(list(series.items())[:_MOST_LINES])


def _draw(series: _Series, runs: list[Run], metric: str, axes: Axes) -> None:
    for number, (name, points) in enumerate(series.items()):
        # A small shift keeps the tools' bars apart.
        shift = 0.04 * (number - (len(series) - 1) / 2)
        values = [measurement.value or 0 for measurement in points.values()]
        [line] = axes.plot([position + shift for position in points], values, label=name)
        for position, measurement in points.items():
            if measurement.interval:
                axes.vlines(
                    position + shift, *measurement.interval, color=line.get_color(), alpha=0.4
                )
    ticks = range(len(runs) - 1, -1, -((len(runs) - 1) // _MOST_TICKS + 1))
    labels = [
        runs[at].name or commit_of(runs[at]) or local_time(runs[at]).replace(" ", "\n")
        for at in ticks
    ]
    axes.set_xticks(ticks, [words.shortened(label, 18) for label in labels])
    axes.set_ylabel(metric)
