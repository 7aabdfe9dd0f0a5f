"""Figures against a tool's swept setting, or against the strength of a condition."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain
from typing import NamedTuple

from matplotlib.axes import Axes

from earbench.core.details.sweep import SettingSweep, Sweep
from earbench.core.measurements import Measurement
from earbench.core.subjects import Subject
from earbench.report import words
from earbench.report.blocks import Chart, Section
from earbench.report.tables import subject_groups
from earbench.runs import Run

ORDER = 12
_MOST_METRICS = 4
# Values that span more than this factor, such as bit rates, get a logarithmic axis.
_WIDE = 12


class _Place(NamedTuple):
    """A subject, as one point of a line."""

    line: str
    value: str
    subject: Subject


# By the title of a group of charts and the name of their axis.
_Groups = dict[tuple[str, str], list[_Place]]


def sections(run: Run) -> Iterator[Section]:
    """Yield a chart for each main metric of each sweep."""
    subjects = list(chain.from_iterable(subject_groups(run).values()))
    yield Section("Settings", list(_charts(_by_setting(run, subjects), set())))
    # The metric that has a breaking point has a chart already.
    followed = {sweep.metric for _, sweep in Sweep.among(run.details)}
    yield Section(
        "Other figures under conditions", list(_charts(_by_strength(run, subjects), followed))
    )


def _by_setting(run: Run, subjects: Sequence[Subject]) -> _Groups:
    groups: _Groups = {}
    for where, sweep in SettingSweep.among(run.details):
        for subject in subjects:
            settings = sweep.variants.get(str(subject.where.get("tool")))
            is_own = subject.where.get("suite") == where["suite"] and "mode" not in subject.where
            if settings and is_own and not Sweep.first(subject.details):
                (axis, value), *others = settings.items()
                tool = ", ".join([sweep.tool, *(f"{key}={x}" for key, x in others)])
                place = _Place(words.subject_name({**subject.where, "tool": tool}), value, subject)
                groups.setdefault((str(where["suite"]), axis), []).append(place)
    return groups


def _by_strength(run: Run, subjects: Sequence[Subject]) -> _Groups:
    groups: _Groups = {}
    for where, sweep in Sweep.among(run.details):
        title = words.joined(str(where.get("suite", "")), str(where["condition"]))
        for subject in subjects:
            if (
                "strength" in subject.where
                and where.items() <= subject.where.items()
                and subject.summary.curves
            ):
                place = _Place(words.tool_name(where), str(subject.where["strength"]), subject)
                groups.setdefault((title, sweep.parameter), []).append(place)
    return groups


def _charts(groups: _Groups, left_out: set[str]) -> Iterator[Chart]:
    for (title, axis), places in groups.items():
        summaries = [place.subject.summary for place in places]
        titles = {x: y.title_of(x) for y in summaries for x in (y.headline, *y.curves) if x}
        for name in [x for x in titles if x not in left_out][:_MOST_METRICS]:
            lines: dict[str, dict[str, Measurement]] = {}
            for line, value, subject in places:
                if (found := subject.overall(name)) and found.value is not None:
                    lines.setdefault(line, {})[value] = found
            said = (
                f"{line}: {', '.join(f'{words.figure(y)} at {x}' for x, y in points.items())}"
                for line, points in lines.items()
            )
            if lines:
                heading = words.joined(title, f"{titles[name]} against {axis}")
                draw = partial(_draw, lines, axis, titles[name])
                yield Chart(heading, draw, words.shortened(f"{'; '.join(said)}.", 300))


def _draw(lines: dict[str, dict[str, Measurement]], axis: str, metric: str, axes: Axes) -> None:
    values = list(dict.fromkeys(value for points in lines.values() for value in points))
    # Values that are no numbers stand in the order in which the suite lists them.
    positions: dict[str, float] = {value: at for at, value in enumerate(values)}
    with suppress(ValueError):
        positions = {value: float(value) for value in values}
    for name, points in lines.items():
        ordered = sorted(points, key=positions.__getitem__)
        scores = [points[x].value or 0 for x in ordered]
        [line] = axes.plot([positions[x] for x in ordered], scores, label=name)
        for value in ordered:
            if interval := points[value].interval:
                axes.vlines(positions[value], *interval, color=line.get_color(), linewidth=1)
    least, most = min(positions.values()), max(positions.values())
    if least > 0 and most > _WIDE * least and not axis.endswith("db"):
        axes.set_xscale("log")
        axes.minorticks_off()
    if len(values) <= _WIDE:
        axes.set_xticks(list(positions.values()), [words.printable(x) for x in positions])
    axes.set(xlabel=words.printable(axis), ylabel=words.printable(metric))
