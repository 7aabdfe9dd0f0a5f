"""`earbench robustness`: how well identifiers recognise degraded excerpts, and reject others."""

import math
import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, product
from pathlib import Path
from typing import NamedTuple, TypeGuard, cast

from earbench.commands.identifiers.music import Excerpt, Music, SharedMaterial, Track
from earbench.commands.identifiers.planning import (
    MusicOptions,
    Planner,
    choose_identifiers,
    describe,
)
from earbench.commands.identifiers.robustness.scores import Rates
from earbench.commands.shared.options import takes_options
from earbench.commands.shared.reuse import Reuse, take_over_interrupted
from earbench.conditions import Condition
from earbench.core.details.identification import Split
from earbench.errors import EarbenchError
from earbench.fingerprint import Index
from earbench.runner import Case, Plan, run_plan
from earbench.runs import Run, RunStore
from earbench.suite.conditions import read_conditions, with_clean
from earbench.support.cache import data_digest
from earbench.tools.python.tool import BuiltinIdentifier
from earbench.tools.tool import Identifier, Tool, Workspace

CONDITIONS = ("clean", "flanger", "bandpass", "chorus", "echo")
_TRACKS_A_SIDE = 100
_SIDES = ("positives", "negatives", "distractors")
_SAME_TO_RESUME = (
    "conditions", "seed", "queries_per_track", "query_seconds", "data", "targets", "shard",
)  # fmt: skip


@dataclass(frozen=True)
class _Split:
    """Positives and distractors are stored. Positives and negatives are queried."""

    positives: list[Track]
    negatives: list[Track]
    distractors: list[Track]

    @property
    def stored(self) -> list[Track]:
        # By name, so that their order says nothing of which are asked for.
        return sorted([*self.positives, *self.distractors], key=lambda track: track.name)


class _Query(NamedTuple):
    """An excerpt, and the tracks that are right answers for it. A negative has none."""

    track: Track
    excerpt: Excerpt
    test: str
    sources: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class RobustnessOptions(MusicOptions):
    """The options of `earbench robustness`.

    Attributes:
        positives: Tracks that are stored and queried. The default is 100, or what fits.
        negatives: Tracks that are only queried. The default is the same.
        distractors: Tracks that are only stored. The default is the same.
        queries_per_track: Excerpts of each positive and negative.
        query_seconds: The length of an excerpt, or several lengths for a sweep.
        conditions: Conditions and sweeps. Clean is always run.
        resume: Go on with the last such run, if it was interrupted. Only storing is done again.
        jobs: How many cases run at once. The default is one per core.
        cluster: Run on the Dask scheduler at this address, or on "local".
    """

    positives: int | None = None
    negatives: int | None = None
    distractors: int | None = None
    queries_per_track: int = 1
    query_seconds: float | Sequence[float] = 10.0
    conditions: Sequence[str] = CONDITIONS
    resume: bool = False
    jobs: int | None = None
    cluster: str | None = None


@takes_options(RobustnessOptions)
def run_robustness(options: RobustnessOptions) -> Run:
    """Store some tracks, query degraded excerpts of those and of others, and save the run.

    >>> run_robustness("music", positives=2, conditions=["echo"]).measurements[0].value
    1.0

    Raises:
        EarbenchError: A setting is wrong, or there is too little music.
    """
    asked: dict[str, int | None] = {side: getattr(options, side) for side in _SIDES}
    lengths, jobs = _longest_first(options.query_seconds), options.jobs
    if not lengths or not all(0 < x < math.inf for x in lengths) or options.queries_per_track < 1:
        raise EarbenchError("--query-seconds and --queries-per-track must be above 0.")
    seconds = lengths[0]
    if options.positives == 0 or any(count and count < 0 for count in asked.values()):
        raise EarbenchError("--positives must be above 0, and the other counts 0 or more.")
    changes = with_clean(read_conditions(options.conditions))
    chosen = choose_identifiers(options.tools, options)
    store = RunStore()
    folder = Music(Path(options.music), seed=options.seed, home=store.home, cluster=options.cluster)
    wanted = {side: _TRACKS_A_SIDE if count is None else count for side, count in asked.items()}
    tracks: list[Track] = []
    lacking = sum(wanted.values())
    # Copies stay together, so a side may come out short and need more tracks.
    while more := lacking and folder.take(
        lacking, seconds=seconds, jobs=jobs, progress=options.progress
    ):
        tracks += more
        material = SharedMaterial.find(tracks)
        families = material.families(tracks)
        split = _divide(families, _quotas(asked, len(tracks)))
        lacking = sum(wanted[side] - len(getattr(split, side)) for side in _SIDES)
    if not tracks:
        raise EarbenchError(
            f"{options.music}: no track has {seconds:g} s of sound. {' '.join(folder.notes)} "
            "Try a lower --query-seconds."
        )
    used = {side: [track.name for track in getattr(split, side)] for side in _SIDES}
    described = describe(chosen, [*split.positives, *split.negatives, *split.distractors])
    run = options.start_run(
        "robustness",
        options.music,
        **{side: len(names) for side, names in used.items()},
        query_seconds=lengths[::-1] if len(lengths) > 1 else seconds,
        conditions=[change.text for change in changes],
        **described,
    )
    related = [[track.name for track in family] for family in families if len(family) > 1]
    run.details.append(Split(**used, related=related).at({}))
    run.warnings += folder.notes
    if any(len(used[side]) < wanted[side] for side in _SIDES):
        run.warnings.append(
            f"Scaled down to {', '.join(f'{len(used[x])} {x}' for x in _SIDES)} from "
            f"{', '.join(map(str, wanted.values()))}: usable tracks number only {len(tracks)}"
            + (", and copies stay together." if related else ".")
        )

    planner = Planner(run.kind, options, chosen, folder.references(split.stored))
    storing = [
        [planner.case(tool, x, "store", "store", target=target) for x in split.stored]
        for tool, target in planner.stations
    ]
    queries = _draw_queries(split, material, lengths, options, run.warnings)
    querying = list(_query_batches(planner, queries, changes, options))
    stored = data_digest(described["data"], used)[:16]
    cases = [replace(case, inputs=stored) for case in chain(*storing, *querying)]
    reuse = Reuse(store, _earlier_answers(run, store) if options.resume else None)
    names = [tool.name for tool in chosen]
    measure = Rates(options, names, changes, lengths, families, len(split.stored)).measure
    executor = options.executor(run, jobs, cases=cases)
    with reuse.tracking(cases, run, executor) as reusing:
        tracked = iter(list(reusing.cases))
        first, second = (
            planner.stage(list(islice(tracked, len(batch))) for batch in batches)
            for batches in (storing, querying)
        )
        stages = [
            replace(first, set_up=partial(_open, split), serial=jobs == 1),
            replace(second, tears_down=True, serial=jobs == 1, reduce=measure),
        ]
        return run_plan(Plan(stages, reuse), run, store, executor, options.progress)


def _longest_first(seconds: float | Sequence[float]) -> list[float]:
    given = seconds if isinstance(seconds, Iterable) else [seconds]
    return sorted(set(map(float, given)), reverse=True)


def _earlier_answers(run: Run, store: RunStore) -> Run | None:
    """Return the queries of the run that is resumed. Its indexes are gone, so it stores again."""
    if earlier := take_over_interrupted(run, _SAME_TO_RESUME, store):
        # Answers from an index that lacked some tracks do not belong beside those from a whole one.
        flawed = earlier.cases.where(step="store", status="error").grouped("tool", "target")
        fields = enumerate(earlier.cases.values("step", "tool", "target"))
        kept = [at for at, (step, *who) in fields if step != "store" and tuple(who) not in flawed]
        earlier.cases = earlier.cases[kept]
    return earlier


def _quotas(asked: dict[str, int | None], usable: int) -> dict[str, int]:
    """Share out the tracks in proportion, first among the counts that the user gave."""
    quotas = dict.fromkeys(_SIDES, 0)
    given = {side: count for side, count in asked.items() if count is not None}
    usual = {side: _TRACKS_A_SIDE for side in _SIDES if side not in given}
    for wanted in ({"positives": 1}, given, usual):
        while usable and (short := [side for side in wanted if quotas[side] < wanted[side]]):
            quotas[min(short, key=lambda side: quotas[side] / wanted[side])] += 1
            usable -= 1
    return quotas


def _divide(families: list[list[Track]], quotas: dict[str, int]) -> _Split:
    """A family is stored or it is not: a negative must have no copy in the index."""
    negatives: list[Track] = []
    stored = [families[0]]
    for family in families[1:]:
        if len(negatives) + len(family) <= quotas["negatives"]:
            negatives += family
        else:
            stored.append(family)
    if len(negatives) < quotas["negatives"] and len(stored) > 1:
        smallest = min(stored[1:], key=len)
        stored.remove(smallest)
        negatives += smallest[: quotas["negatives"] - len(negatives)]
    # Copies come last, as a second positive of one family tells little.
    tracks = [family[0] for family in stored] + [x for family in stored for x in family[1:]]
    count = quotas["positives"]
    return _Split(tracks[:count], negatives, tracks[count : count + quotas["distractors"]])


def _is_own_fingerprinter(tool: Identifier) -> TypeGuard[BuiltinIdentifier]:
    return isinstance(tool, BuiltinIdentifier) and tool.entry == "fingerprint"


def _open(split: _Split, tool: Tool, workspace: Workspace) -> Tool:
    opened = cast(Identifier, tool).with_empty_index(workspace)
    if _is_own_fingerprinter(opened):
        # The search for copies made these already. Its `store` will find them unchanged.
        with Index(opened.index) as index:
            index.store_cached([track.fingerprint_file for track in split.stored])
    return opened


def _draw_queries(
    split: _Split,
    material: SharedMaterial,
    lengths: list[float],
    options: RobustnessOptions,
    warnings: list[str],
) -> list[_Query]:
    """Each length has the excerpts that a run of that length alone would draw from these tracks."""
    count, queries = options.queries_per_track, []
    for side, tracks in (("positive", split.positives), ("negative", split.negatives)):
        for track, seconds in product(tracks, lengths):
            test = f"{side} of {seconds:g} s" if len(lengths) > 1 else side
            for excerpt in track.excerpts(count, seconds, options.seed):
                sources = material.sources(track, excerpt) if side == "positive" else ()
                queries.append(_Query(track, excerpt, test, sources))
    if len(queries) < count * len(lengths) * (len(split.positives) + len(split.negatives)):
        warnings.append(f"Some tracks are too short for {count} different excerpts.")
    return queries


def _query_batches(
    planner: Planner, queries: list[_Query], changes: list[Condition], options: RobustnessOptions
) -> Iterator[list[Case]]:
    distinct = list(dict.fromkeys(changes))
    in_order = list(product(queries, distinct))
    # In order, a tool could tell a negative by its turn, and repeat its answer to a clean query
    # for the degraded ones.
    shuffled = random.Random(options.seed).sample(in_order, len(in_order))
    # Tools that take many queries to a start go first, as their jobs are the longest.
    for tool in sorted(planner.tools, key=lambda tool: -tool.batch_size):
        # Our own keeps nothing between queries, and in order each excerpt is decoded only once.
        asked = in_order if _is_own_fingerprinter(tool) else shuffled
        cases = [
            planner.case(tool, track, "query", test, excerpt=cut, sources=sources, condition=change)
            for (track, cut, test, sources), change in asked
        ]
        size = len(distinct) * max(1, tool.batch_size // len(distinct))
        cases = list(options.spread(cases))
        for target in options.targets:
            own = [case for case in cases if case.target == target]
            yield from (own[at : at + size] for at in range(0, len(own), size))
