"""A run's measurements as tables, for any view to draw."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from earbench.measurements import Measurement, Where, subject_of
from earbench.report import words
from earbench.runs import Run

_COUNTS = ("true_positives", "false_negatives", "false_positives")
_PER_LABEL = (*_COUNTS, "precision", "recall", "f1", "average_precision", "best_threshold")
_EXHAUSTIVE = {
    True: "The truth is exhaustive, so every other detection is a false alarm.",
    False: "The truth is not exhaustive: a false alarm may be a real call that nobody labelled, "
    "so precision may be too low.",
    None: "It is not stated whether the truth is exhaustive. If it is not, precision is too low.",
}
_WRITTEN_NOT_EXHAUSTIVE = (
    "The expectations are not exhaustive: only results that miss or break one count as false "
    "alarms, so precision may be too high."
)


class Cell(NamedTuple):
    """A value, and its interval if it has one."""

    text: str
    interval: str = ""


@dataclass(frozen=True)
class Table:
    """The first `text_columns` columns hold names, and the rest numbers."""

    title: str
    header: list[str]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)
    text_columns: int = 1


@dataclass
class Contestant:
    """One tool in one suite, under one condition, with its measurements."""

    where: Where
    measurements: list[Measurement] = field(default_factory=list)
    details: dict[str, Mapping[str, Any]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        """What a table calls it."""
        return words.contestant(self.where)

    @property
    def title(self) -> str:
        """Its name with its suite's, for a table or chart of its own."""
        return ": ".join(filter(None, [_arena(self.where), self.name]))

    @property
    def headline(self) -> Measurement | None:
        """Its one most telling figure."""
        metric = self.details.get("scoring", {}).get("headline")
        return self.overall(metric) if metric else next(iter(self.measurements), None)

    def overall(self, metric: str) -> Measurement | None:
        """Return a measurement of everything at once."""
        return next((m for m in self.measurements if m.metric == metric and m.is_overall), None)


def arenas(run: Run) -> dict[str, list[Contestant]]:
    """Group the tools that were measured on the same thing, under that thing's name."""
    contestants: dict[frozenset[Any], Contestant] = {}
    for measurement in run.measurements:
        where = subject_of(measurement.where)
        key = frozenset(where.items())
        contestants.setdefault(key, Contestant(where)).measurements.append(measurement)
    for detail in run.details:
        if (key := frozenset(detail.where.items())) in contestants:
            contestants[key].details[detail.kind] = detail.data
    grouped: dict[str, list[Contestant]] = {}
    for contestant in contestants.values():
        grouped.setdefault(_arena(contestant.where), []).append(contestant)
    return grouped


def headline_table(title: str, contestants: list[Contestant], *, every_interval: bool) -> Table:
    """Put tools side by side on the few figures that matter most."""
    headline = next((c.headline.metric for c in contestants if c.headline), "")
    metrics = [*_COUNTS, "precision", "recall"] if headline in ("f1", "psds") else ["top5"]
    metrics = [x for x in metrics if any(c.overall(x) for c in contestants)] + [headline]
    metrics += [
        metric
        for metric in ("realtime_factor", "errors")
        if metric != headline and any((m := c.overall(metric)) and m.value for c in contestants)
    ]
    rows = [
        [Cell(c.name), *(_cell(c.overall(x), every_interval or x == headline) for x in metrics)]
        for c in contestants
    ]
    notes = list(dict.fromkeys(note for c in contestants for note in _notes(c)))
    if any(cell.interval for row in rows for cell in row):
        notes.append("Intervals are 95%, from resampling the recordings.")
    return Table(title, ["tool", *map(words.metric_title, metrics)], rows, notes)


def full_table(title: str, contestants: list[Contestant]) -> Table:
    """List every measurement that is not of one label or file, with a column for each tool."""
    columns = [
        {
            words.metric_title(m.metric, m.where): m
            for m in contestant.measurements
            if not m.where.keys() & {"label", "file"}
        }
        for contestant in contestants
    ]
    names = dict.fromkeys(name for column in columns for name in column)
    rows = [[Cell(name), *(_cell(column.get(name)) for column in columns)] for name in names]
    return Table(title, ["measurement", *(c.name for c in contestants)], rows)


def label_table(contestant: Contestant, *, most: int, every_interval: bool) -> Table | None:
    """Give a row to each label. If there are too many, to those with the most true events."""
    by_label: dict[str, dict[str, Measurement]] = {}
    for measurement in contestant.measurements:
        if "label" in measurement.where:
            by_label.setdefault(str(measurement.where["label"]), {})[measurement.metric] = (
                measurement
            )
    if len(by_label) < 2:
        return None

    def weight(label: str) -> tuple[float, float]:
        found, missed, wrong = ((by_label[label].get(x) or _ZERO).value or 0 for x in _COUNTS)
        return found + missed, wrong

    shown = set(sorted(by_label, key=weight, reverse=True)[:most])
    present = dict.fromkeys(metric for row in by_label.values() for metric in row)
    metrics = [metric for metric in _PER_LABEL if metric in present] or list(present)
    rows = [
        [Cell(label), *(_cell(row.get(x), every_interval) for x in metrics)]
        for label, row in by_label.items()
        if label in shown
    ]
    left_out = len(by_label) - len(shown)
    notes = [f"{words.plural(left_out, 'rarer label')} left out; --format json has all."]
    header = ["label", *map(words.metric_title, metrics)]
    return Table(f"{contestant.title}, by label", header, rows, notes if left_out else [])


def confusion_table(contestant: Contestant, *, most: int) -> Table | None:
    """Show what was taken for what, if there are from two to `most` labels."""
    data = contestant.details.get("confusion")
    if not data or not 2 <= len(data["labels"]) <= most:
        return None
    counts = {(true, found): count for true, found, count in data["cells"]}
    places = [*range(len(data["labels"])), None]
    rows = [
        [
            Cell("false alarm" if true is None else f"{true + 1} {data['labels'][true]}"),
            *(Cell(f"{counts[true, x]:,}" if (true, x) in counts else ".") for x in places),
        ]
        for true in places
    ]
    header = ["true \\ found", *(str(place + 1) for place in range(len(places) - 1)), "missed"]
    return Table(f"{contestant.title}, confusion", header, rows)


_ZERO = Measurement("", 0)


def _arena(where: Where) -> str:
    name = str(where.get("suite", ""))
    mode = {"expectations": "written expectations"}.get(str(where.get("mode")), where.get("mode"))
    return f"{name} ({mode})".strip() if mode else name


def _cell(measurement: Measurement | None, with_interval: bool = True) -> Cell:
    ends = measurement.interval if measurement and with_interval else None
    return Cell(words.figure(measurement), words.interval(ends))


def _notes(contestant: Contestant) -> Iterator[str]:
    if scoring := contestant.details.get("scoring"):
        yield scoring["description"]
        is_loose = scoring["mode"] == "expectations" and not scoring["exhaustive"]
        yield _WRITTEN_NOT_EXHAUSTIVE if is_loose else _EXHAUSTIVE[scoring["exhaustive"]]
        if scoring["mode"] == "segment":
            yield "The counts are of segments, not of events."
    if (errors := contestant.overall("errors")) and errors.value:
        yield "What a case with an error should have found counts as missed."
