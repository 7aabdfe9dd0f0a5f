"""A run's measurements as tables, for any view to draw."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from earbench.core.measurements import Measurement, Where, subject_of
from earbench.report import words
from earbench.runs import CLEAN, Run

_COUNTS = ("true_positives", "false_negatives", "false_positives")
_PER_LABEL = (*_COUNTS, "precision", "recall", "f1", "average_precision", "auroc", "best_threshold")
_PLACES = ("tool", "condition", "strength", "target", "step", "size")
# Beside the interval of the time, these would only make a table wider.
_WITHOUT_INTERVAL = ("cpu_s", "realtime_factor")
_BREAKING = (
    "A breaking point is the strength at which the score falls {}, "
    "interpolated between the strengths that were run."
)
_CHANCE = "Chance is what a tool scores that is always on."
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
        topic = contestant.details.get("summary", {}).get("title")
        topic = "Breaking points" if "sweep" in contestant.details else topic
        name = ": ".join(filter(None, [_arena(contestant.where), topic]))
        grouped.setdefault(name, []).append(contestant)
    return grouped


def headline_table(title: str, contestants: list[Contestant], *, every_interval: bool) -> Table:
    """Put tools side by side on the few figures that matter most."""
    if any("sweep" in c.details for c in contestants):
        return _breaking_table(title, contestants)
    if any("summary" in c.details for c in contestants):
        return _summary_table(title, contestants)
    headline = next((c.headline.metric for c in contestants if c.headline), "")
    metrics = [headline, "chance_top1", "top5"]
    if headline in ("f1", "psds"):
        # One detection may find several calls, and then the other counts do not give precision.
        extra = ["detections"] * any(map(_counts_differ, contestants))
        metrics = [*_COUNTS, *extra, "precision", "recall", headline]
        metrics += ["chance_f1"] if headline == "f1" else []
    metrics = [x for x in metrics if x == headline or any(c.overall(x) for c in contestants)]
    metrics += [
        metric
        for metric in ("realtime_factor", "errors")
        if metric != headline and any((m := c.overall(metric)) and m.value for c in contestants)
    ]
    keys, places = _places(contestants)
    rows = [
        [*place, *(_cell(c.overall(x), every_interval or x == headline) for x in metrics)]
        for c, place in zip(contestants, places, strict=True)
    ]
    notes = [*_rules(contestants), *dict.fromkeys(x for c in contestants for x in _notes(c))]
    if any(cell.interval for row in rows for cell in row):
        units = "trials" if any(c.overall("trials") for c in contestants) else "recordings"
        notes.append(f"Intervals are 95%, from the variation between {units}.")
    if f"chance_{headline}" in metrics:
        notes.append(_CHANCE)
        notes += dict.fromkeys(filter(None, map(_no_better_than_chance, contestants)))
    notes += filter(None, map(_better_threshold, contestants))
    return Table(title, [*keys, *map(words.metric_title, metrics)], rows, notes, len(keys))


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
    if len(contestants) > len(names):
        keys, places = _places(contestants)
        rows = [
            [*place, *(_cell(column[x]) if x in column else Cell("") for x in names)]
            for place, column in zip(places, columns, strict=True)
        ]
        return Table(title, [*keys, *names], rows, [], len(keys))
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


def _counts_differ(contestant: Contestant) -> bool:
    names = ("true_positives", "false_positives", "detections")
    found, false, detections = ((contestant.overall(x) or _ZERO).value or 0 for x in names)
    return found + false != detections


def _places(contestants: list[Contestant]) -> tuple[list[str], list[list[Cell]]]:
    """Give a column to the tool, and to whatever else tells the rows apart."""
    varied = (key for key in _PLACES[1:] if len({c.where.get(key) for c in contestants}) > 1)
    keys = ["tool", *varied]
    if "target" not in keys and any("target" in c.where for c in contestants):
        keys.insert(1, "target")
    return keys, [[Cell(str(c.where.get(key, ""))) for key in keys] for c in contestants]


def _summary_table(title: str, contestants: list[Contestant]) -> Table:
    """Show the `columns` that a "summary" detail asks for: [heading, metric, statistic or None]."""
    summaries = [c.details["summary"] for c in contestants if "summary" in c.details]
    header, rows = _places(contestants)
    text_columns = len(header)
    figures = [
        {
            (m.metric, m.where.get("statistic")): m
            for m in c.measurements
            if not m.where.keys() & {"label", "file"} and m.where.get("average") != "macro"
        }
        for c in contestants
    ]
    for heading, *key in dict.fromkeys(tuple(x) for each in summaries for x in each["columns"]):
        column = [each.get((key[0], key[1])) for each in figures]
        values = [m.value for m in column if m and m.value is not None]
        if not values or (key[0] in ("errors", "timeouts") and not any(values)):
            continue
        header.append(heading)
        for row, measurement in zip(rows, column, strict=True):
            row.append(_summary_cell(measurement))
    notes = dict.fromkeys(note for each in summaries for note in each.get("notes", ()))
    return Table(title, header, rows, list(notes), text_columns)


def _summary_cell(measurement: Measurement | None) -> Cell:
    if measurement is None:
        return Cell("")
    value = measurement.value
    ends = None if measurement.metric in _WITHOUT_INTERVAL else measurement.interval
    if measurement.metric == "index_bytes" and value is not None:
        return Cell(f"{words.number(value / 1e6)} MB")
    if measurement.unit == "s" and value is not None and value < 1:
        interval = words.interval(ends and (1000 * ends[0], 1000 * ends[1]))
        return Cell(f"{words.number(1000 * value)} ms", interval)
    return Cell(words.figure(measurement), words.interval(ends))


def _breaking_table(title: str, contestants: list[Contestant]) -> Table:
    rows = []
    has_chance = any(c.details["sweep"].get("chance") for c in contestants)
    for contestant in contestants:
        sweep = contestant.details["sweep"]
        names = words.entrant(contestant.where), contestant.where["condition"], sweep["parameter"]
        clean = f"{words.metric_title(sweep['metric'])} {words.number(sweep['clean'])}"
        if has_chance:
            clean += f" (chance {words.number(sweep.get('chance', 0.0))})"
        for point in sweep["breaking_points"]:
            found = point["reason"] or f"{point['strength']:.4g}"
            side = f", {point['side']}" if len(sweep["breaking_points"]) > 1 else ""
            rows.append([Cell(str(x)) for x in (*names[:2], names[2] + side, clean, found)])
    header = ["tool", "condition", "parameter", "clean", "breaking point"]
    fall = "halfway from the clean one to chance" if has_chance else "to half of the clean one"
    return Table(title, header, rows, [_BREAKING.format(fall)], len(header))


def _arena(where: Where) -> str:
    name = str(where.get("suite", ""))
    mode = {"expectations": "written expectations"}.get(str(where.get("mode")), where.get("mode"))
    return f"{name} ({mode})".strip() if mode else name


def _cell(measurement: Measurement | None, with_interval: bool = True) -> Cell:
    ends = measurement.interval if measurement and with_interval else None
    return Cell(words.figure(measurement), words.interval(ends))


def _no_better_than_chance(contestant: Contestant) -> str:
    score = contestant.headline
    chance = contestant.overall(f"chance_{score.metric}") if score else None
    is_clean = contestant.where.get("condition", CLEAN) == CLEAN
    if not (is_clean and score and chance and score.value and chance.value):
        return ""
    if chance.value == 1 and contestant.details["scoring"]["mode"] == "overlap":
        return (
            "Here even that scores 1, since every moment is within reach of a true event. To tell "
            "a tool from it, use a shorter --reach (`reach:`), or segment mode."
        )
    return f"{contestant.name} is no better than chance." if score.value <= chance.value else ""


def _better_threshold(contestant: Contestant) -> str:
    now, best, threshold = map(contestant.overall, ("f1", "best_f1", "best_threshold"))
    is_clean = contestant.where.get("condition", CLEAN) == CLEAN
    # Only a gain that the table's three places would show is worth a line.
    if not (is_clean and now and best) or (best.value or 0) < (now.value or 0) + 0.001:
        return ""
    gain = f"a threshold of {words.figure(threshold)} would give F1 {words.figure(best)}"
    return f"{contestant.name}: {gain} on these recordings."


def _rules(contestants: list[Contestant]) -> Iterator[str]:
    """Say how things were judged, and for which tools if some have a threshold of their own."""
    tools: dict[str, dict[str, None]] = {}
    for contestant in contestants:
        if scoring := contestant.details.get("scoring"):
            tools.setdefault(scoring["description"], {})[words.entrant(contestant.where)] = None
    for rule, names in tools.items():
        yield f"{', '.join(names)}: {rule}" if len(tools) > 1 else rule


def _notes(contestant: Contestant) -> Iterator[str]:
    if scoring := contestant.details.get("scoring"):
        is_loose = scoring["mode"] == "expectations" and not scoring["exhaustive"]
        if contestant.overall("precision"):
            yield _WRITTEN_NOT_EXHAUSTIVE if is_loose else _EXHAUSTIVE[scoring["exhaustive"]]
        if scoring["mode"] == "segment":
            yield "The counts are of segments, not of events."
    if (errors := contestant.overall("errors")) and errors.value:
        yield "What a case with an error should have found counts as missed."
