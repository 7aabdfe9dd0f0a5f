"""A run's measurements as tables, for any view to draw."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from earbench.core.details.calibration import Calibration, Estimate
from earbench.core.details.costs import ReportedMetrics
from earbench.core.details.scoring import Confusion, ScoringRules
from earbench.core.details.summary import Column
from earbench.core.details.sweep import Sweep
from earbench.core.details.transcripts import WordConfusions
from earbench.core.measurements import QUERY_SECONDS, Measurement, slice_of
from earbench.core.subjects import Subject, from_mild_to_harsh, group_by_subject
from earbench.report import words
from earbench.report.scoring_notes import notes_on_results, notes_on_rules
from earbench.runs import Run

# Of all that scoring measures for each label, these fit a table.
_COUNTS = ("true_positives", "false_negatives", "false_positives")
_PER_LABEL = (*_COUNTS, "precision", "recall", "f1", "average_precision", "auroc", "best_threshold")
_PLACES = ("condition", "strength", QUERY_SECONDS, "target", "step", "size")


class Cell(NamedTuple):
    """A value, and its interval if it has one."""

    text: str
    interval: str = ""
    # The filters that show its examples in the page, as pairs of a name and a value.
    examples: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, measurement: Measurement | None, with_interval: bool = True) -> "Cell":
        """Return the cell of a measurement."""
        ends = measurement.interval if measurement and with_interval else None
        return cls(words.figure(measurement), words.interval(ends))


@dataclass(frozen=True)
class Table:
    """The first `text_columns` columns hold names, and the rest numbers."""

    title: str
    header: list[str]
    rows: list[list[Cell]]
    notes: list[str] = field(default_factory=list)
    text_columns: int = 1
    # The heading of the column that matters most. A page puts it next to the names.
    headline: str = ""

    @classmethod
    def of_text(
        cls, title: str, header: list[str], rows: Iterable[list[str]], notes: list[str], names: int
    ) -> "Table":
        """Make a table without intervals, whose first `names` columns hold names."""
        return cls(title, header, [list(map(Cell, row)) for row in rows], notes, names)

    def with_headline_first(self) -> "Table":
        """Move that column to where a phone shows it without scrolling."""
        if self.headline not in self.header[self.text_columns :]:
            return self
        order = list(range(len(self.header)))
        place = self.header.index(self.headline, self.text_columns)
        order.insert(self.text_columns, order.pop(place))
        rows = [[row[at] for at in order] for row in self.rows]
        return replace(self, header=[self.header[at] for at in order], rows=rows)

    def text_rows(self) -> list[list[str]]:
        """Return the header and the rows as text, with each interval after its value."""
        return [
            self.header,
            *([f"{x.text} {x.interval}".strip() for x in row] for row in self.rows),
        ]


def subject_groups(run: Run) -> dict[str, list[Subject]]:
    """Group the subjects that share a table, under its title."""
    groups: dict[str, list[Subject]] = {}
    for subject in from_mild_to_harsh(group_by_subject(run.measurements, run.details)):
        title = words.joined(words.suite_name(subject.where), subject.summary.title)
        groups.setdefault(title, []).append(subject)
    return groups


def headline_table(title: str, subjects: list[Subject], *, is_wide: bool) -> Table:
    """Put subjects side by side, in the columns that were declared for them."""
    if any(Sweep.first(subject.details) for subject in subjects):
        return _breaking_table(title, subjects)
    header, rows = _places(subjects)
    text_columns = len(header)
    figures = [
        {
            (x.metric, x.where.get("statistic")): x
            for x in subject.measurements
            if _is_of_all_parts(x) and x.where.get("average") != "macro"
        }
        for subject in subjects
    ]
    # The longest list gives the order, since the others usually only lack a column or two.
    declared = sorted((subject.summary.columns for subject in subjects), key=len, reverse=True)
    columns = {(x.metric, x.statistic): x for each in declared for x in each}
    for key, column in columns.items():
        found = [each.get(key) for each in figures]
        if any(_is_worth_a_column(x, column) for x in found if x):
            header.append(column.heading)
            for row, measurement in zip(rows, found, strict=True):
                row.append(_column_cell(measurement, column, is_wide))
    notes = [*notes_on_rules(subjects), *(x for each in subjects for x in each.summary.notes)]
    if any(cell.interval for row in rows for cell in row):
        sampled = filter(None, (subject.summary.sampled for subject in subjects))
        notes += (f"Intervals are 95%, from the variation between {units}." for units in sampled)
    notes += notes_on_results(subjects)
    name = subjects[0].summary.headline
    headline = next((x.heading for x in columns.values() if x.metric == name), "")
    return Table(title, header, rows, list(dict.fromkeys(notes)), text_columns, headline)


def slice_tables(run: Run, *, most: int, is_wide: bool) -> Iterator[Table]:
    """Yield a table for each key that a suite is sliced by, with the worst slices first."""
    groups: dict[tuple[str, str], list[Subject]] = {}
    for subject in group_by_subject(run.measurements, run.details, with_slices=True):
        for key in slice_of(subject.where):
            if subject.is_clean:
                groups.setdefault((words.suite_name(subject.where), key), []).append(subject)
    for (suite, key), subjects in groups.items():
        shown = sorted(subjects, key=_goodness)[:most]
        table = headline_table(
            words.joined(suite, f"By {key}, worst first"), shown, is_wide=is_wide
        )
        rows = [[Cell(str(x.where[key])), *row] for x, row in zip(shown, table.rows, strict=True)]
        notes = words.left_out(len(subjects) - len(shown), "better slice")
        header, names = [key, *table.header], table.text_columns + 1
        yield Table(table.title, header, rows, notes, names, table.headline)


def _goodness(subject: Subject) -> float:
    """Rank a subject by its headline. One that has none comes last."""
    headline = subject.headline
    if headline is None or headline.value is None:
        return math.inf
    return -headline.value if headline.better == "lower" else headline.value


def calibration_table(subject: Subject) -> Table | None:
    """Give a row to each label whose verdicts were calibrated."""
    labels = [calibration for _, calibration in Calibration.among(subject.details)]
    if not labels:
        return None

    def cell(estimate: Estimate | None, metric: str = "") -> Cell:
        if estimate is None:
            return Cell("keeps nothing" if metric else "")
        ends = (
            words.number(x, metric) if x is not None else "unbounded"
            for x in (estimate.low, estimate.high)
        )
        return Cell(words.number(estimate.value, metric), f"[{', '.join(ends)}]")

    rows = [
        [
            Cell(x.label),
            *(Cell(f"{count:,}") for count in (x.right, x.wrong, x.unsure)),
            cell(x.threshold, "threshold"),
            cell(x.precision),
            cell(x.kept_share),
        ]
        for x in labels
    ]
    header = ["label", "right", "wrong", "unsure", "threshold", "precision", "share kept"]
    notes = [f"{x.label}: {x.remark}" for x in labels if x.remark]
    return Table("Thresholds", header, rows, notes, headline="threshold")


def full_table(title: str, subjects: list[Subject]) -> Table:
    """List every measurement that is not of one label or file, with a column for each subject."""
    columns = [
        {
            words.qualified(subject.summary.title_of(x.metric), x.where): x
            for x in filter(_is_of_all_parts, subject.measurements)
        }
        for subject in subjects
    ]
    names = dict.fromkeys(name for column in columns for name in column)
    if len(subjects) > len(names):
        keys, places = _places(subjects)
        rows = [
            [*place, *(Cell.of(column[x]) if x in column else Cell("") for x in names)]
            for place, column in zip(places, columns, strict=True)
        ]
        return Table(title, [*keys, *names], rows, [], len(keys))
    rows = [[Cell(name), *(Cell.of(column.get(name)) for column in columns)] for name in names]
    return Table(title, ["measurement", *(words.subject_name(x.where) for x in subjects)], rows)


def label_table(subject: Subject, *, most: int, is_wide: bool) -> Table | None:
    """Give a row to each label. If there are too many, to those with the most true events."""
    by_label: dict[str, dict[str, Measurement]] = {}
    for found in subject.measurements:
        if "label" in found.where:
            by_label.setdefault(str(found.where["label"]), {})[found.metric] = found
    if len(by_label) < 2:
        return None

    def frequency(label: str) -> tuple[float, float]:
        row = by_label[label]
        found, missed, wrong = ((row[x].value or 0) if x in row else 0 for x in _COUNTS)
        return found + missed, wrong

    shown = set(sorted(by_label, key=frequency, reverse=True)[:most])
    metrics = list(dict.fromkeys(metric for row in by_label.values() for metric in row))
    if ScoringRules.first(subject.details):
        metrics = [metric for metric in _PER_LABEL if metric in metrics] or metrics
    rows = [
        [Cell(label), *(Cell.of(row.get(x), is_wide) for x in metrics)]
        for label, row in by_label.items()
        if label in shown
    ]
    notes = words.left_out(len(by_label) - len(shown), "rarer label")
    header = ["label", *map(subject.summary.title_of, metrics)]
    headline = subject.summary.title_of(subject.summary.headline or "")
    title = f"{words.subject_title(subject.where)}, by label"
    return Table(title, header, rows, notes, headline=headline)


def frequency_table(subject: Subject) -> Table | None:
    """Give a row to each frequency, if figures were measured by frequency."""
    rows: dict[str, dict[str, str]] = {}
    for found in subject.measurements:
        if "frequency" in found.where:
            places = 4 if found.unit == "%" else 3 if found.unit == "ms" else 2
            text = words.UNDEFINED if found.value is None else f"{found.value:z.{places}f}"
            title = subject.summary.title_of(found.metric)
            rows.setdefault(f"{found.where['frequency']:g}", {})[title] = text
    if not rows:
        return None
    header = ["Hz", *next(iter(rows.values()))]
    lines = ([name, *row.values()] for name, row in rows.items())
    return Table.of_text("By frequency", header, lines, ["-200 dB stands for none."], 1)


def confusion_table(subject: Subject, *, most: int) -> Table | None:
    """Show what was taken for what, if there are from two to `most` labels."""
    confusion = Confusion.first(subject.details)
    if not confusion or not 2 <= len(confusion.labels) <= most:
        return None
    counts = {(true, found): count for true, found, count in confusion.cells}
    places = [*range(len(confusion.labels)), None]
    rows = [
        [
            Cell("false alarm" if true is None else f"{true + 1} {confusion.labels[true]}"),
            *(Cell(f"{counts[true, x]:,}" if (true, x) in counts else ".") for x in places),
        ]
        for true in places
    ]
    header = ["true \\ found", *(str(place + 1) for place in range(len(places) - 1)), "missed"]
    return Table(f"{words.subject_title(subject.where)}, confusion", header, rows)


def word_confusion_table(subject: Subject) -> Table | None:
    """List the words that were most often taken for others, lost, or added."""
    confusions = WordConfusions.first(subject.details)
    if not confusions or not confusions.commonest:
        return None
    rows = (
        [x.said or "(inserted)", x.heard or "(deleted)", f"{x.times:,}"]
        for x in confusions.commonest
    )
    return Table.of_text("Commonest confusions", ["said", "heard", "times"], rows, [], 2)


def reported_tables(run: Run, most: int) -> Iterator[Table]:
    """Give a row to each of up to `most` metrics that a subject's commands printed."""
    for title, group in subject_groups(run).items():
        for subject in group:
            if not (reported := ReportedMetrics.first(subject.details)):
                continue
            values = {(x.metric, x.where.get("statistic")): x.value for x in subject.measurements}
            statistics = list(dict.fromkeys(str(x) for _, x in values if x))
            rows = []
            for name, unit in list(reported.units.items())[:most]:
                figures = (words.number(values[name, x]) for x in statistics)
                rows.append([name, unit, f"{reported.counts[name]:,}", *figures])
            notes = [f"{x}: {words.shortened(text, 200)}" for x, text in reported.texts.items()]
            notes = notes[:most] + words.left_out(len(reported.units) - len(rows), "more metric")
            header = ["metric", "unit", "values", *statistics]
            name = f"{title}, {words.subject_name(subject.where)}"
            yield Table.of_text(name, header, rows, notes, 2)


def _is_of_all_parts(measurement: Measurement) -> bool:
    return measurement.where.keys().isdisjoint(("label", "file", "frequency"))


def _places(subjects: Sequence[Subject]) -> tuple[list[str], list[list[Cell]]]:
    """Give a column to the tool, and to whatever else tells the rows apart."""
    keys = ["tool", *(key for key in _PLACES if len({x.where.get(key) for x in subjects}) > 1)]
    if "target" not in keys and any("target" in x.where for x in subjects):
        keys.insert(1, "target")
    return keys, [[Cell(words.place(x.where, key, x.parameter)) for key in keys] for x in subjects]


def _is_worth_a_column(measurement: Measurement, column: Column) -> bool:
    if column.needs == "nonzero":
        return bool(measurement.value)
    return column.needs == "measured" or measurement.value is not None


def _column_cell(measurement: Measurement | None, column: Column, is_wide: bool) -> Cell:
    if measurement is None:
        return Cell("")
    value = measurement.value
    with_interval = column.interval == "always" or (column.interval == "wide" and is_wide)
    if column.in_megabytes and value is not None:
        return Cell(f"{words.number(value / 1e6)} MB")
    if measurement.unit == "s" and value is not None and abs(value) < 1:
        ends = measurement.interval if with_interval else None
        interval = words.interval(ends and (1000 * ends[0], 1000 * ends[1]))
        return Cell(f"{words.number(1000 * value)} ms", interval)
    return Cell.of(measurement, with_interval)


def _breaking_table(title: str, subjects: list[Subject]) -> Table:
    sweeps = [(x, sweep) for x in subjects if (sweep := Sweep.first(x.details))]
    has_chance = any(sweep.chance for _, sweep in sweeps)
    rows = []
    for subject, sweep in sweeps:
        names = (
            words.tool_name(subject.where),
            words.condition_name(subject.where, subject.parameter),
        )
        clean = f"{subject.summary.title_of(sweep.metric)} {words.number(sweep.clean)}"
        if has_chance:
            clean += f" ({'worst' if sweep.rises else 'chance'} {words.number(sweep.chance)})"
        for point in sweep.breaking_points:
            found = point.reason or f"{point.strength:.4g}"
            side = f", {point.side}" if len(sweep.breaking_points) > 1 else ""
            rows.append([*names, sweep.parameter + side, clean, found])
    header = ["tool", "condition", "parameter", "clean", "breaking point"]
    rule = words.breaking_rule(sweep for _, sweep in sweeps)
    note = (
        f"A breaking point is the strength at which the score {rule}, "
        "interpolated between the strengths that were run."
    )
    return Table.of_text(title, header, rows, [note], len(header))
