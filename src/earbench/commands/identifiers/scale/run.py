"""`earbench scale`: how identifiers' time, memory and index grow with what they store."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count, islice, pairwise, takewhile, zip_longest
from pathlib import Path
from typing import cast

from earbench.commands.identifiers.music import Excerpt, Music, SharedMaterial, Track
from earbench.commands.identifiers.planning import (
    MusicOptions,
    Planner,
    choose_identifiers,
    describe,
)
from earbench.commands.identifiers.scale.scores import MEMORY_STEP, Growth
from earbench.commands.shared.leaks import require_tracers
from earbench.commands.shared.options import takes_options
from earbench.commands.shared.placement import Placement
from earbench.errors import EarbenchError
from earbench.runner import Case, Plan, Stage, run_plan
from earbench.runs import Run, RunStore
from earbench.targets.target import LOCAL
from earbench.tools.tool import Identifier, Tool, Workspace

_START = 64
_QUERY_S = 20
# Python is traced over several calls: the first fills caches, and a leak shows in all the others.
_TRACED_FILES = 16


@dataclass(frozen=True, kw_only=True)
class ScaleOptions(MusicOptions):
    """The options of `earbench scale`.

    Attributes:
        start: The first size in files. The default is 64, or less for a small folder.
        every: Add this many files at each step, instead of doubling.
        most: The largest size in files. The default is as many as there are.
        queries: How many excerpts of 20 s are timed at each size.
        leaks: Also trace store, query and delete for leaked memory.
    """

    start: int | None = None
    every: int | None = None
    most: int | None = None
    queries: int = 10
    leaks: bool = False


@takes_options(ScaleOptions)
def run_scale(options: ScaleOptions) -> Run:
    """Store ever more tracks, time the same queries at each size, and save the run.

    >>> run_scale("music", start=2, queries=2).status
    'passed'

    Raises:
        EarbenchError: A setting is wrong, or there is too little music.
    """
    start, every, most, queries = options.start, options.every, options.most, options.queries
    if any(number is not None and number < 1 for number in (start, every, most, queries)):
        raise EarbenchError("--start, --every, --max and --queries must be above 0.")
    if start and most and start > most:
        raise EarbenchError(f"--start {start} is above --max {most}.")
    chosen = choose_identifiers(options.tools, options)
    if options.leaks and LOCAL in options.targets:
        require_tracers(chosen)
    store, seed = RunStore(), options.seed
    folder = Music(Path(options.music), seed=seed, home=store.home)
    wanted = most or len(folder.waiting)
    tracks = folder.take(wanted, seconds=0, jobs=None, progress=options.progress)
    if not tracks:
        raise EarbenchError(f"{options.music}: no track has any sound. {' '.join(folder.notes)}")
    sizes = choose_sizes(len(tracks), start, every)
    seconds = _query_seconds(tracks)
    # The queries must be of tracks that the smallest index has.
    fit = list(islice((x for x in tracks if x.excerpts(1, seconds, seed)), min(queries, sizes[0])))
    usable, tracks = len(tracks), list(dict.fromkeys([*fit, *tracks]))[: sizes[-1]]
    rows = zip_longest(*([(x, cut) for cut in x.excerpts(queries, seconds, seed)] for x in fit))
    excerpts = [query for row in rows for query in row if query][:queries]
    # Or they would come in the order in which their tracks were stored.
    random.Random(seed).shuffle(excerpts)
    if options.shard and len(excerpts) < len(options.targets):
        raise EarbenchError("--shard: there are fewer queries than targets. Raise --queries.")

    resolved = {"sizes": sizes, "queries": len(excerpts), "query_seconds": seconds}
    run = options.start_run("scale", options.music, **resolved, **describe(chosen, tracks))
    run.warnings += folder.notes
    if sizes[0] < (start or every or _START):
        run.warnings.append(f"Scaled down to start at {sizes[0]}, to have several sizes.")
    if sizes[-1] < usable:
        run.warnings.append(
            f"The last whole step ends at {sizes[-1]:,} of {usable:,} files. To store more of "
            "them, choose another --start, or --every."
        )
    if seconds < _QUERY_S:
        run.warnings.append(f"No track has {_QUERY_S} s of sound, so queries have {seconds:g} s.")
    planner = Planner(run.kind, options, chosen, folder.references(tracks))
    # Every shard builds an index of its own, so their figures are not pooled.
    growth = Growth([tool.name for tool in chosen], Placement(targets=options.targets))
    steps = _Steps(planner, tracks, excerpts, SharedMaterial.find(tracks, fit), options, growth)
    stages = [*steps.growing(sizes), *(steps.tracing() if options.leaks else ())]
    executor = options.executor(run, 1, measure_memory=True)
    return run_plan(Plan(stages), run, store, executor, options.progress)


def choose_sizes(available: int, start: int | None, every: int | None) -> list[int]:
    """Return the sizes of the index in files. There are at least two, if there are two files."""
    first = start or every or _START
    if first > available or (not start and not every and 2 * first > available):
        first = 1 << max(available.bit_length() - 3, 0)
    steps = count(first, every) if every else (first << doublings for doublings in count())
    sizes = list(takewhile(lambda size: size <= available, steps))
    return [*sizes, available] if len(sizes) == 1 and available > first else sizes


def _query_seconds(tracks: list[Track]) -> float:
    for seconds in (*range(_QUERY_S, 0, -1), 0.25):
        if any(track.excerpts(1, seconds, 0) for track in tracks):
            return seconds
    raise EarbenchError("No track is long enough to query.")


@dataclass
class _Steps:
    """The stages of the run. All are serial, and the tools take turns."""

    planner: Planner
    tracks: list[Track]
    excerpts: list[tuple[Track, Excerpt]]
    material: SharedMaterial
    placement: Placement
    growth: Growth

    def growing(self, sizes: list[int]) -> Iterator[Stage]:
        planner = self.planner
        for before, size in pairwise([0, *sizes]):
            test, added = f"{size} files", self.tracks[before:size]
            storing = planner.stage(self._each(*x, added, "store", test) for x in planner.stations)
            stored = partial(self.growth.stored, size, sum(x.duration for x in self.tracks[:size]))
            yield replace(storing, set_up=None if before else self._open, reduce=stored)
            # A query of its own, in a new process, gives the memory and warms the tool up.
            first = [self._queries(*x, MEMORY_STEP, test)[:1] for x in planner.stations]
            turns = zip_longest(*(self._batches(*x, test) for x in planner.stations), fillvalue=[])
            is_last = size == sizes[-1]
            queried = partial(self.growth.queried, size, is_last=is_last)
            yield replace(planner.stage(chain(first, *turns)), tears_down=is_last, reduce=queried)

    def tracing(self) -> Iterator[Stage]:
        """Trace each step on a few short tracks, in a new index."""
        batches = []
        shortest = sorted(self.tracks, key=lambda track: track.duration)
        for tool, target in self.planner.stations:
            files = 1 if tool.traits.is_program else _TRACED_FILES
            tracks = list(dict.fromkeys([self.excerpts[0][0], *shortest]))[:files]
            batches.append(self._each(tool, target, tracks, "store", "leaks"))
            batches.append(self._queries(tool, target, "query", "leaks")[:1])
            if tool.can_delete:
                batches.append(self._each(tool, target, tracks, "delete", "leaks"))
        stage = self.planner.stage(batches, leaks=True)
        yield replace(stage, set_up=self._open, tears_down=True, reduce=self.growth.traced)

    def _open(self, tool: Tool, workspace: Workspace) -> Tool:
        opened = cast(Identifier, tool).with_empty_index(workspace)
        self.growth.watch(opened, workspace)
        return opened

    def _each(
        self, tool: Identifier, target: str, tracks: list[Track], step: str, test: str
    ) -> list[Case]:
        return [self.planner.case(tool, x, step, test, target=target) for x in tracks]

    def _queries(self, tool: Identifier, target: str, step: str, test: str) -> list[Case]:
        case = partial(self.planner.case, tool, step=step, test=test)
        cases = [
            case(x, excerpt=cut, sources=self.material.sources(x, cut)) for x, cut in self.excerpts
        ]
        return [case for case in self.placement.spread(cases) if case.target == target]

    def _batches(self, tool: Identifier, target: str, test: str) -> list[list[Case]]:
        cases, size = self._queries(tool, target, "query", test), tool.batch_size
        return [cases[at : at + size] for at in range(0, len(cases), size)]
