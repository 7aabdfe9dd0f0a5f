"""Reading verdicts: `review`'s own, a table with a `Valid` column, or BirdNET's sorted folders."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from earbench.audio import AUDIO_SUFFIXES
from earbench.commands.calibrate.population import RANK_COLUMNS, Population
from earbench.commands.calibrate.thresholds import Heard
from earbench.core.events import Events, Indices
from earbench.errors import EarbenchError, some
from earbench.formats import read_annotations
from earbench.formats.fields.columns import key_of
from earbench.formats.tables.numbers import LARGEST, parse_number
from earbench.scoring.labels import label_key
from earbench.support.folders import files_under

RIGHT, WRONG, UNSURE = VERDICTS = ("right", "wrong", "unsure")
FORMAT_VERSION = 1
NO_LABEL = "(no label)"

_COLUMNS = ("verdict", "valid", "validated", "validation", "correct")
_SPELLINGS = {
    **dict.fromkeys(("right", "1", "1.0", "true", "t", "yes", "y", "positive", "tp"), RIGHT),
    **dict.fromkeys(("wrong", "0", "0.0", "false", "f", "no", "n", "negative", "fp"), WRONG),
    **dict.fromkeys(("unsure", "uncertain", "maybe", "?"), UNSURE),
}
_FOLDERS = {"positive": RIGHT, "negative": WRONG}
# BirdNET-Analyzer's `segments` names a file by its confidence, a number, its recording and times.
_LEADING_SCORE = re.compile(r"([01]\.\d+)_(?:\d+_(.+)_[\d.]+s_[\d.]+s\.)?")


class Judged(NamedTuple):
    """One verdict. `place` is the same for the verdicts of two people on one detection."""

    label: str
    score: float
    verdict: str
    place: object
    ranks: tuple[float, ...] | None = None
    file: str | None = None


def read_verdicts(
    paths: Sequence[Path], columns: Mapping[str, str], warn: Callable[[str], None]
) -> list[Judged]:
    """Read and join files or folders. A detection that listeners disagree on is unsure."""
    joined: dict[object, Judged] = {}
    disputed = set()
    for path in paths:
        for one in _in_folder(path) if path.is_dir() else _in_table(path, columns, warn):
            key = label_key(one.label), one.place
            known = joined.setdefault(key, one)
            if {known.verdict, one.verdict} == {RIGHT, WRONG}:
                disputed.add(key)
            elif known.verdict == UNSURE:
                joined[key] = one
    if not joined:
        raise EarbenchError(f"{some(map(str, paths))}: there are no verdicts here.")
    if disputed:
        warn(f"Listeners disagree on {len(disputed):,} of the detections, which count as unsure.")
    return [x._replace(verdict=UNSURE) if key in disputed else x for key, x in joined.items()]


def heard_of(label: str, verdicts: Sequence[Judged], population: Population | None = None) -> Heard:
    """Gather one label's verdicts. Without a `population`, that comes from their ranks."""
    decided = [x for x in verdicts if x.verdict != UNSURE]
    scores, every = (np.array([x.score for x in own], float) for own in (decided, verdicts))
    if np.isnan(every).any():
        population = None
    elif population is None and verdicts and all(x.ranks for x in verdicts):
        population = Population.of_ranks(every, np.array([x.ranks for x in verdicts]))
    elif population is None:
        population = Population.of_scores(every, is_known=False)
    known = population.scores if population else every
    are_probabilities = bool(((known > -1e-9) & (known <= 1)).all())
    is_right = np.array([x.verdict == RIGHT for x in decided], bool)
    return Heard(
        label, scores, is_right, len(verdicts) - len(decided), population, are_probabilities
    )


def _in_table(
    path: Path, columns: Mapping[str, str], warn: Callable[[str], None]
) -> Iterator[Judged]:
    named = dict(columns)
    wanted = [key_of(named.pop("verdict"))] if "verdict" in named else _COLUMNS
    read = read_annotations(path, columns=named)
    events, extras = (
        read.events,
        {key_of(x): cells.tolist() for x, cells in read.events.extra.items()},
    )
    for note in read.notes:
        warn(note)
    if not len(events):
        return
    cells = next((extras[name] for name in wanted if name in extras), None)
    if cells is None:
        raise EarbenchError(
            f"{path}: there is no column `verdict` or `Valid` with verdicts. Name one with "
            "--column verdict=NAME."
        )
    if any(_count(x) > FORMAT_VERSION for x in extras.get("formatversion", ()) if x):
        raise EarbenchError(f"{path}: a newer earbench wrote this. Upgrade to read it.")
    ranks = zip(*(extras.get(key_of(x), [None] * len(events)) for x in RANK_COLUMNS), strict=True)
    for row, (event, cell, own) in enumerate(zip(events, cells, ranks, strict=True)):
        try:
            verdict, counts = verdict_of(cell), _ranks(own)
        except ValueError as error:
            raise EarbenchError(f"{path}: {error}.") from None
        if not verdict:
            continue
        place = (
            (event.file, event.start, event.end, event.low, event.score)
            if event.file
            else (path, row)
        )
        score = np.nan if event.score is None else event.score
        yield Judged(event.label or NO_LABEL, score, verdict, place, counts, event.file)


def _in_folder(folder: Path) -> Iterator[Judged]:
    for path in files_under(folder.absolute(), AUDIO_SUFFIXES):
        if verdict := _FOLDERS.get(path.parent.name.lower()):
            if not (score := _LEADING_SCORE.match(path.name)):
                raise EarbenchError(f"{path}: its name does not begin with a score, as in 0.873_.")
            label = path.parent.parent.name
            yield Judged(label, float(score[1]), verdict, path.name, file=score[2])


def verdict_of(cell: object) -> str:
    """Return the verdict that a cell spells. An empty one is a detection that nobody has heard."""
    text = "" if cell is None else str(cell).strip().lower()
    if text in ("", "na", "nan"):
        return ""
    if text not in _SPELLINGS:
        raise ValueError(f"{cell!r} is no verdict. Write right, wrong or unsure, or 1 or 0")
    return _SPELLINGS[text]


def _ranks(cells: Sequence[object]) -> tuple[float, ...] | None:
    """Read the counts of detections below, tied and above. A detection ties with itself."""
    if any(cell in (None, "") for cell in cells):
        return None
    counts = tuple(map(_count, cells))
    if -1 in counts or not counts[1]:
        raise ValueError(
            f"{', '.join(map(str, cells))} are not the counts that `review` writes under "
            f"{', '.join(RANK_COLUMNS)}. Delete those columns, and give --detections"
        )
    return counts


def _count(cell: object) -> float:
    """Return the whole number in a cell, or -1 if it holds anything else."""
    with suppress(ValueError):
        if 0 <= (number := parse_number(str(cell))) <= LARGEST and number.is_integer():
            return number
    return -1


def rows_by_label(events: Events) -> dict[str, Indices]:
    """Return the positions of each label's detections, under its first spelling."""
    spellings: dict[str, str] = {}
    names = {
        x: spellings.setdefault(label_key(x), x or NO_LABEL)
        for x in dict.fromkeys(events.label.tolist())
    }
    numbers = {name: at for at, name in enumerate(spellings.values())}
    of_label = {label: numbers[name] for label, name in names.items()}
    codes = np.fromiter(map(of_label.get, events.label.tolist()), np.intp, len(events))
    order, ends = np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))
    return dict(zip(numbers, np.split(order, ends[:-1]), strict=False))
