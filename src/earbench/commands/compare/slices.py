"""`compare --by`, for runs that were not sliced: their counts per recording are divided now."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from earbench.commands.compare.subjects import ComparedSubject, SubjectPair
from earbench.commands.compare.tallies import TallyFigures
from earbench.commands.shared.slicing import slices_of
from earbench.core.events import Indices, fold
from earbench.core.measurements import Where, slice_of
from earbench.core.stats import Tally
from earbench.errors import EarbenchError
from earbench.runs import Run


def sliced_pairs(
    pairs: Sequence[SubjectPair],
    run: Run,
    by: Collection[str],
    metadata: Any,
    audio: Any,
    warnings: list[str],
) -> Iterator[SubjectPair]:
    """Yield a pair for each slice of each subject on clean audio, unless both runs have it."""
    known = {fold(key) for pair in pairs for key in slice_of(pair.before.where)}
    keys = [key for key in ([by] if isinstance(by, str) else by) if fold(key) not in known]
    if by and not keys:
        return
    wholes = [x for x in pairs if x.before.is_clean and not slice_of(x.before.where)]
    tallied = [(x, old, new) for x in wholes for old, new in x.tallies if new]
    if keys and not tallied:
        raise EarbenchError("--by: these runs keep no counts per recording that could be divided.")
    names = list(dict.fromkeys(name for _, _, new in tallied for name in new.recordings))
    paths = (
        {file: Path(path) for file, path in run.cases.values("file", "audio.path")} if keys else {}
    )
    if not (slices := slices_of(names, keys, metadata, audio or paths or None, warnings)):
        return
    for key in slices.values:
        for pair, old, new in tallied:
            before, after = (slices.divide(key, tally.recordings) for tally in (old, new))
            for value in (value for value in after if value in before):
                yield SubjectPair(
                    _part(pair.before, old, before[value], {key: value}),
                    _part(pair.after, new, after[value], {key: value}),
                )


def _part(
    whole: ComparedSubject, tally: Tally, positions: Indices, place: Where
) -> ComparedSubject:
    """Return a slice with the figures that its counts give."""
    own, figures = tally.of_recordings(positions), TallyFigures(tally)
    values = dict(
        zip(
            figures.keys,
            figures(own.by_recording().sum(axis=0, keepdims=True))[0].tolist(),
            strict=True,
        )
    )
    measurements = [
        replace(x, value=values[key], interval=None, where={**x.where, **place})
        for key, x in whole.figures.items()
        if key in values
    ]
    where = {**whole.where, **place}
    return ComparedSubject(where, measurements, [own.at(where), whole.summary.at(where)])
