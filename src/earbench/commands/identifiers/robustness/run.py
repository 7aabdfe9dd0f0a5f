"""`earbench robustness`: how well identifiers recognise degraded excerpts, and reject others."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import cast

from earbench.commands.identifiers.music import Music, SharedMaterial, Track
from earbench.commands.identifiers.planning import (
    MusicOptions,
    Planner,
    choose_identifiers,
    describe,
)
from earbench.commands.shared.costs import SPEED, realtime_factor
from earbench.commands.shared.options import takes_options
from earbench.commands.shared.reuse import Reuse, take_over_interrupted, warn_of_lost
from earbench.commands.shared.sweeps import condition_where, measure_sweeps
from earbench.conditions import Condition
from earbench.core.details.identification import Split
from earbench.core.details.summary import declare
from earbench.core.measurements import Measurement
from earbench.errors import EarbenchError
from earbench.fingerprint import Index
from earbench.runner import Case, Plan, run_plan
from earbench.runs import Cases, Run, RunStore
from earbench.suite.conditions import read_conditions, with_clean
from earbench.support.cache import data_digest
from earbench.tasks.identification.queries import TPR, Queries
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


@dataclass(frozen=True, kw_only=True)
class RobustnessOptions(MusicOptions):
    """The options of `earbench robustness`.

    Attributes:
        positives: Tracks that are stored and queried. The default is 100, or what fits.
        negatives: Tracks that are only queried. The default is the same.
        distractors: Tracks that are only stored. The default is the same.
        queries_per_track: Excerpts of each positive and negative.
        query_seconds: The length of an excerpt.
        conditions: Conditions and sweeps. Clean is always run.
        resume: Go on with the last such run, if it was interrupted. Only storing is done again.
        jobs: How many cases run at once. The default is one per core.
        cluster: Run on the Dask scheduler at this address, or on "local".
    """

    positives: int | None = None
    negatives: int | None = None
    distractors: int | None = None
    queries_per_track: int = 1
    query_seconds: float = 10.0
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
    seconds, jobs = options.query_seconds, options.jobs
    if not 0 < seconds < math.inf or options.queries_per_track < 1:
        raise EarbenchError("--query-seconds and --queries-per-track must be above 0.")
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
    querying = list(_query_batches(planner, split, material, changes, options, run))
    stored = data_digest(described["data"], used)[:16]
    cases = [replace(case, inputs=stored) for case in chain(*storing, *querying)]
    reuse = Reuse(store, _earlier_answers(run, store) if options.resume else None)
    measure = partial(_measure, options, [tool.name for tool in chosen], changes, split, families)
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


def _open(split: _Split, tool: Tool, workspace: Workspace) -> Tool:
    opened = cast(Identifier, tool).with_empty_index(workspace)
    if isinstance(opened, BuiltinIdentifier) and opened.entry == "fingerprint":
        # The search for copies made these already. Its `store` will find them unchanged.
        with Index(opened.index) as index:
            index.store_cached([track.fingerprint_file for track in split.stored])
    return opened


def _query_batches(
    planner: Planner,
    split: _Split,
    material: SharedMaterial,
    changes: list[Condition],
    options: RobustnessOptions,
    run: Run,
) -> Iterator[list[Case]]:
    count = options.queries_per_track
    queries = [
        (track, excerpt, test, material.sources(track, excerpt) if test == "positive" else ())
        for test, tracks in (("positive", split.positives), ("negative", split.negatives))
        for track in tracks
        for excerpt in track.excerpts(count, options.query_seconds, options.seed)
    ]
    if len(queries) < count * (len(split.positives) + len(split.negatives)):
        run.warnings.append(f"Some tracks are too short for {count} different excerpts.")
    distinct = list(dict.fromkeys(changes))
    # Tools that take many queries to a start go first, as their jobs are the longest.
    for tool in sorted(planner.tools, key=lambda tool: -tool.batch_size):
        cases = [
            planner.case(tool, track, "query", test, excerpt=cut, sources=sources, condition=change)
            for track, cut, test, sources in queries
            for change in distinct
        ]
        # A job holds all conditions of its excerpts, so that each is decoded once.
        size = len(distinct) * max(1, tool.batch_size // len(distinct))
        cases = list(options.spread(cases))
        for target in options.targets:
            own = [case for case in cases if case.target == target]
            yield from (own[at : at + size] for at in range(0, len(own), size))


def _measure(
    options: RobustnessOptions,
    tool_names: list[str],
    changes: list[Condition],
    split: _Split,
    families: list[list[Track]],
    run: Run,
    records: Cases,
) -> None:
    task = Queries(groups={x.name: min(y.name for y in each) for each in families for x in each})
    for subject, own in options.by_subject(records, tool_names):
        rates = []
        for change in changes:
            where = {**subject, **condition_where(change)}
            cases = own.where(condition=change.text)
            found = task.summarise(cases, where, options.seed).items
            measured = {x.metric: x for x in found if isinstance(x, Measurement)}
            rates.append((change, measured[TPR.name]))
            note = (
                f"Queries of {options.query_seconds:g} s in each row: "
                f"{measured['positives'].value:,} of stored tracks and "
                f"{measured['negatives'].value:,} of others. Stored tracks: {len(split.stored):,}."
            )
            run.add([*found, SPEED.measured(realtime_factor(cases), where)])
            run.details.append(declare([SPEED], where, columns=[], notes=[note]))
        run.add(measure_sweeps(rates, TPR, subject))
    warn_of_lost(run)
