"""`earbench scale`: how identifiers' time, memory and index grow with what they store."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, islice, takewhile, zip_longest
from pathlib import Path
from typing import cast

from earbench.commands.identifiers.music import Excerpt, Kinship, Music, Track
from earbench.commands.identifiers.planning import (
    MusicOptions,
    Planner,
    choose_identifiers,
    describe,
    for_tracks,
    stage_size,
)
from earbench.commands.identifiers.scale.scores import MEMORY_STEP, Growth
from earbench.commands.shared.leaks import require_tracers
from earbench.commands.shared.options import takes_options
from earbench.commands.shared.placement import Placement
from earbench.errors import EarbenchError
from earbench.runner import Case, Job, Plan, Stage, run_plan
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
    steps = _Steps(
        Planner(run.kind, seed),
        for_tracks(chosen, tracks, folder.folder),
        tracks,
        excerpts,
        Kinship.find(tracks, fit),
        options,
        # Every shard builds an index of its own, so their figures are not pooled.
        Growth([tool.name for tool in chosen], Placement(targets=options.targets)),
    )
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
    tools: list[Identifier]
    tracks: list[Track]
    excerpts: list[tuple[Track, Excerpt]]
    kinship: Kinship
    placement: Placement
    growth: Growth

    @property
    def stations(self) -> list[tuple[Identifier, str]]:
        return [(tool, target) for tool in self.tools for target in self.placement.targets]

    def growing(self, sizes: list[int]) -> Iterator[Stage]:
        stations = self.stations
        for before, size in zip([0, *sizes], sizes, strict=False):
            test, added = f"{size} files", self.tracks[before:size]
            storing = [self._job(*station, added, "store", test) for station in stations]
            stored = partial(self.growth.stored, size, sum(x.duration for x in self.tracks[:size]))
            set_up = None if before else self._open
            yield Stage(storing, stage_size(storing), stations, set_up, False, True, stored)
            # A query of its own, in a new process, gives the memory and warms the tool up.
            jobs = [self.planner.job(self._queries(*x, MEMORY_STEP, test)[:1]) for x in stations]
            batches = [self._batches(*station, test) for station in stations]
            jobs += [self.planner.job(x) for turn in zip_longest(*batches) for x in turn if x]
            is_last = size == sizes[-1]
            queried = partial(self.growth.queried, size, is_last=is_last)
            yield Stage(jobs, stage_size(jobs), stations, None, is_last, True, queried)

    def tracing(self) -> Iterator[Stage]:
        """Trace each step on a few short tracks, in a new index."""
        jobs = []
        shortest = sorted(self.tracks, key=lambda track: track.duration)
        for tool, target in self.stations:
            files = 1 if tool.traits.is_program else _TRACED_FILES
            tracks = list(dict.fromkeys([self.excerpts[0][0], *shortest]))[:files]
            jobs.append(self._job(tool, target, tracks, "store", "leaks", leaks=True))
            query = self._queries(tool, target, "query", "leaks")[:1]
            jobs.append(self.planner.job(query, leaks=True))
            if tool.can_delete:
                jobs.append(self._job(tool, target, tracks, "delete", "leaks", leaks=True))
        yield Stage(
            jobs, stage_size(jobs), self.stations, self._open, True, True, self.growth.traced
        )

    def _open(self, tool: Tool, workspace: Workspace) -> Tool:
        opened = cast(Identifier, tool).with_empty_index(workspace)
        self.growth.watch(opened, workspace)
        return opened

    def _job(
        self,
        tool: Identifier,
        target: str,
        tracks: list[Track],
        step: str,
        test: str,
        *,
        leaks: bool = False,
    ) -> Job:
        return self.planner.job(
            [self.planner.case(tool, x, step, test, target=target) for x in tracks], leaks=leaks
        )

    def _queries(self, tool: Identifier, target: str, step: str, test: str) -> list[Case]:
        case = partial(self.planner.case, tool, step=step, test=test)
        cases = [
            case(x, excerpt=cut, sources=self.kinship.sources(x, cut)) for x, cut in self.excerpts
        ]
        return [case for case in self.placement.spread(cases) if case.target == target]

    def _batches(self, tool: Identifier, target: str, test: str) -> list[list[Case]]:
        cases, size = self._queries(tool, target, "query", test), tool.batch_size
        return [cases[at : at + size] for at in range(0, len(cases), size)]
