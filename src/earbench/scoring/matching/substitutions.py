"""Substitutions in event mode: a miss and a false alarm that fit in time but not in label.

Which events are left over depends on which of the largest matchings is taken. To give the error
rate that sed_eval gives, ties are broken here as they are there, by the order of the files.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import filterfalse, groupby

import numpy as np

from earbench.core.events import Indices
from earbench.scoring.matching.one_to_one import Candidates, list_candidates
from earbench.scoring.options import Scoring
from earbench.scoring.side import Side

_Choices = Mapping[int, Sequence[int]]


def find_substitutions(truth: Side, found: Side, scoring: Scoring) -> Indices:
    """Return the recording of each substitution."""
    candidates = list_candidates(truth, found, scoring)
    missed, wrong = np.ones(len(truth), dtype=bool), np.ones(len(found), dtype=bool)
    settled, contested = candidates.split()
    missed[candidates.closest[settled]] = wrong[settled] = False
    first_choice = candidates.targets[candidates.offsets[contested]]
    contested = contested[np.lexsort((first_choice, found.group[contested]))]
    holder: dict[int, int] = {}
    for _, rivals in groupby(contested.tolist(), found.group.data.__getitem__):
        choices = _choices(candidates, list(rivals))
        taken = _first_come(choices)
        while _improve(choices, taken):
            pass
        holder |= taken
    missed[list(holder)] = wrong[list(holder.values())] = False

    truth, found = truth.select(missed).ignoring_labels(), found.select(wrong).ignoring_labels()
    candidates = list_candidates(truth, found, scoring)
    settled, contested = candidates.split()
    others = _first_come(_choices(candidates, contested.tolist())).values()
    return np.concatenate([found.recording[settled], found.recording[list(others)]])


def _choices(candidates: Candidates, detections: list[int]) -> _Choices:
    offsets, targets = candidates.offsets.data, candidates.targets.data
    return {one: targets[offsets[one] : offsets[one + 1]] for one in detections}


def _first_come(choices: _Choices) -> dict[int, int]:
    """Give each detection in turn the first true event that is free."""
    holder: dict[int, int] = {}
    for detection, wanted in choices.items():
        true = next(filterfalse(holder.__contains__, wanted), None)
        if true is not None:
            holder[true] = detection
    return holder


def _improve(choices: _Choices, holder: dict[int, int]) -> bool:
    """Run one phase of Hopcroft and Karp, tracing paths back from the free true events."""
    holding = set(holder.values())
    # The detections that a path may still use, each with the true event that it would give up.
    gives_up: dict[int, int | None] = {one: None for one in choices if one not in holding}
    wanted_by: dict[int, list[int]] = {}
    layer = list(gives_up)
    free: list[int] = []
    while layer and not free:
        reached: defaultdict[int, list[int]] = defaultdict(list)
        for detection in layer:
            for true in filterfalse(wanted_by.__contains__, choices[detection]):
                reached[true].append(detection)
        wanted_by |= reached
        free = [true for true in reached if true not in holder]
        displaced = {holder[true]: true for true in reached if true in holder}
        gives_up |= displaced
        layer = list(displaced)
    for end in free:
        _trace_back(end, wanted_by, gives_up, holder)
    return bool(free)


def _trace_back(
    end: int,
    wanted_by: dict[int, list[int]],
    gives_up: dict[int, int | None],
    holder: dict[int, int],
) -> None:
    path = [(end, iter(wanted_by[end]))]
    takers: list[int] = []
    while path:
        taker = next(filter(gives_up.__contains__, path[-1][1]), None)
        if taker is None:
            path.pop()
            del takers[-1:]
            continue
        takers.append(taker)
        vacated = gives_up.pop(taker)
        if vacated is None:
            holder.update(zip((true for true, _ in path), takers, strict=True))
            return
        path.append((vacated, iter(wanted_by[vacated])))
