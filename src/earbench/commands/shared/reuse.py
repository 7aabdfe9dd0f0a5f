"""Carrying outputs over from an earlier run, where nothing that they depend on has changed."""

import os
import pickle
import sys
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, NamedTuple

from earbench.commands.shared.origins import condition_origins, device_state, tool_origins
from earbench.errors import AudioError, some
from earbench.runner import Case, Executor, LazyCases
from earbench.runner.coordinator import Station
from earbench.runner.evidence import Tracking
from earbench.runner.job import Finished
from earbench.runs import CaseRecord, Run, RunStore
from earbench.runs.store import usable_home
from earbench.support.cache import Cache, data_digest, file_digest
from earbench.support.dependencies.states import (
    Stamp,
    differs_only_in_links,
    own_version,
    settle,
    stamp,
)
from earbench.support.dependencies.survey import Origins
from earbench.support.dependencies.tracker import Surroundings, Tracker
from earbench.targets.target import LOCAL
from earbench.tools.tool import Tool

if TYPE_CHECKING:
    from earbench.conditions import Condition

# The cache holds a case's output for this many versions of its tool.
_MOST_VERSIONS = 4


class Tracked(NamedTuple):
    """Cases with the earlier outcomes that hold, and the stations that still have work to do."""

    cases: LazyCases
    size: int
    stations: list[Station]


class Reuse:
    """Ties one run's outputs to the files that produced them, and reuses those that still hold.

    A case's `inputs` become `SETTINGS.RECORDING.SNAPSHOT[.SNAPSHOT]`: a digest of its settings, a
    digest of its recording's stamp, and the ids of its tool's and its condition's snapshots.
    """

    def __init__(self, store: RunStore, earlier: Run | None = None) -> None:
        self._store, self._earlier = store, earlier
        # By the id of its snapshot, with what a message calls it.
        self.trackers: dict[str, tuple[str, Tracker]] = {}
        self._by_key: dict[str, Tracker] = {}
        self._trackings: dict[tuple[Station, Condition | None], Tracking] = {}
        self._recordings: dict[str, Stamp] = {}
        self._downloads: set[str] = set()
        self._digests: dict[Path, str | None] = {}
        self._last_checks: list[Callable[[], None]] = []

    @contextmanager
    def tracking(
        self, cases: Iterable[Case], run: Run, executor: Executor, cache: Cache | None = None
    ) -> Iterator[Tracked]:
        """Give the cases with the earlier outcomes that hold. Run them within this context."""
        self._cache, self._executor = cache, executor
        with ExitStack() as self._closers:
            with ExitStack() as on_error:
                on_error.enter_context(closing(executor))
                usable_home()
                tracked = self._track(cases, run)
                on_error.pop_all()
            yield tracked

    def review(self, batch: list[Finished]) -> list[Finished]:
        """Check the dependencies of finished cases, and then cache their outputs."""
        concerned: dict[str, None] = {}
        for _, record, evidence in batch:
            if evidence:
                concerned.update(dict.fromkeys(evidence.ids))
                _, tracker = self.trackers[evidence.ids[0]]
                if evidence.uses:
                    tracker.learn(evidence.uses)
                # A device changes only its own copies.
                for changes in evidence.starts if record.target == LOCAL else ():
                    tracker.observe(changes)
        for snapshot in concerned:
            self.trackers[snapshot][1].review()
        return [finished._replace(record=self._kept(finished)) for finished in batch]

    def conclude(self, run: Run) -> None:
        """Look at everything once more, and say which files changed while the cases ran."""
        for check in self._last_checks:
            check()
        self._closers.close()
        for name, tracker in self.trackers.values():
            if changed := tracker.changed:
                warning = (
                    f"{name}: {some(changed)} changed during the run, so the results may come "
                    "from two versions. They will not be reused."
                )
                if warning not in run.warnings:
                    run.warnings.append(warning)

    def _track(self, cases: Iterable[Case], run: Run) -> Tracked:
        sizes: Counter[tuple[Station, Condition | None]] = Counter()
        linked, stems = set(), set()
        for case in cases:
            sizes[(case.tool, case.target), case.change] += 1
            if (path := str(case.path)) not in self._recordings:
                if self._earlier and case.uri and not case.checksum and case.path.is_file():
                    _refresh_download(case.uri, case.path)
                self._recordings[path] = stamp(path)
                stems.add(case.path.stem)
            if case.companion and str(case.companion) not in self._recordings:
                self._recordings[str(case.companion)] = stamp(str(case.companion))
            if case.uri:
                self._downloads.add(path)
            if case.tool.traits.links_recordings:
                linked.add(path)
        settle(self._recordings.values())
        self._around = Surroundings(
            self._store.home,
            reads_everything=self._cache is not None,
            recording_folders={os.path.dirname(path) for path in self._recordings},  # noqa: PTH120
            recording_stems=stems,
            linked=linked,
            ask_workers=self._executor.ask_workers,
        )
        tools = {x: self._track_tool(*x) for x in dict.fromkeys(station for station, _ in sizes)}
        changes = dict.fromkeys(change for _, change in sizes)
        conditions = {x: self._track_condition(x) if x else None for x in changes}
        self._trackings = {(at, x): _joined(tools[at], conditions[x]) for at, x in sizes}
        tracked = LazyCases(lambda: map(self._with_inputs, cases))
        if not self._earlier:
            return Tracked(tracked, sizes.total(), list(tools))
        return self._with_outcomes(tracked, self._earlier, is_resumed=self._earlier.id == run.id)

    def _with_inputs(self, case: Case) -> Case:
        tracking = self._trackings[(case.tool, case.target), case.change]
        audio = f"{hash(self._recordings[str(case.path)] or 0) & 0xFFFFFFFFFFFFFFFF:x}"
        settings = case.inputs
        if case.companion:
            settings = data_digest(settings, self._recordings[str(case.companion)])[:16]
        inputs = ".".join([settings, audio, *tracking.ids])
        return replace(case, inputs=inputs, tracking=tracking)

    def _with_outcomes(self, cases: LazyCases, earlier: Run, *, is_resumed: bool) -> Tracked:
        """Find the outcomes that hold. They wait in a temporary file until their cases run."""
        places = {case_id: at for at, (case_id,) in enumerate(earlier.cases.values("id"))}
        file = self._closers.enter_context(TemporaryFile(dir=self._store.home))  # noqa: SIM115
        # Where each case's outcome starts in the file. That of a case that must run is empty.
        offsets = array("q", [0])
        stations: dict[Station, None] = {}
        for case in cases:
            record = earlier.cases[places[case.id]] if case.id in places else None
            if record and self._holds(record, case) and _is_final(record, is_resumed=is_resumed):
                # Timings belong to the run that took them.
                outcome = record if is_resumed else replace(record, timing=None, cached=True)
                pickle.dump(outcome, file)
            else:
                stations[case.tool, case.target] = None
            offsets.append(file.tell())
        file.flush()

        def make() -> Iterator[Case]:
            for case, (start, end) in zip(cases, pairwise(offsets), strict=True):
                yield replace(case, earlier=os.pread(file.fileno(), end - start, start) or None)

        return Tracked(LazyCases(make), len(offsets) - 1, list(stations))

    def _track_tool(self, tool: Tool, target: str) -> Tracking:
        origins, definition = tool_origins(tool), tool.definition()
        place: list[object] = [target]
        device = None if target == LOCAL else self._executor.workspace(target).device
        look = None
        if device and origins.is_program:
            # A program with a placeholder in its path is sent from here.
            programs = [word for word in definition["command"][:1] if "{" not in word]
            look = partial(
                device_state, device.target, programs, origins.words, folder=origins.folder
            )
            state = look()
            # What cannot be checked is never taken to be the same.
            place.append(state[0] if state else os.urandom(8).hex())
        python = sys.executable, os.environ.get("PYTHONPATH")
        key = data_digest(definition, origins.folder, origins.inputs, place, python, own_version())
        tracker = self._new_tracker(tool.name, key, origins)
        if look:
            self._last_checks.append(partial(_check_device, tracker, target, state, look))
        # Saved results go by a recording's name, not its content, and cost little to read again.
        is_cached = self._cache is not None and not tool.traits.is_saved
        return Tracking(
            (tracker.id,),
            tracker.valid_ids,
            tracker.observed if target == LOCAL else (),
            key if is_cached else None,
            sees_path=tool.traits.sees_path,
        )

    def _track_condition(self, condition: "Condition") -> Tracker | None:
        origins = condition_origins(condition)
        if origins is None:
            return None
        key = data_digest("condition", origins.inputs, origins.plugins)
        return self._new_tracker(f"The condition {condition.name}", key, origins)

    def _new_tracker(self, name: str, key: str, origins: Origins) -> Tracker:
        # One tool may be in several suites, and one noise in every step of a sweep.
        if key not in self._by_key:
            self._by_key[key] = tracker = Tracker(key, origins, self._around)
            self._closers.callback(tracker.close)
            self._last_checks.append(tracker.check_workers)
            self.trackers[tracker.id] = name, tracker
        return self._by_key[key]

    def _holds(self, record: CaseRecord, case: Case) -> bool:
        """Whether an earlier outcome came from the same settings, files and recording."""
        assert case.tracking
        if record.inputs.count(".") != case.inputs.count(".") or not case.tool.traits.is_reusable:
            return False
        settings, audio, *ids = record.inputs.split(".")
        own_settings, own_audio, *_ = case.inputs.split(".")
        if settings != own_settings or not case.tracking.valid_ids.issuperset(ids):
            return False
        if audio == own_audio:
            return True
        if case.path not in self._digests:
            is_readable = case.path.is_file() and os.access(case.path, os.R_OK)
            self._digests[case.path] = file_digest(case.path) if is_readable else None
        return record.audio.digest is not None and record.audio.digest == self._digests[case.path]

    def _kept(self, finished: Finished) -> CaseRecord:
        """Cache a fresh output, unless its recording has changed since the run began."""
        _, record, evidence = finished
        if not evidence:
            return record
        for path in evidence.files:
            before, now = self._recordings[path], stamp(path)
            is_downloaded = path in self._downloads and before is None
            is_linked = path in self._around.linked and differs_only_in_links(before, now)
            if now != before and not is_downloaded and not is_linked:
                return replace(record, inputs="")
        if self._cache and evidence.entry:
            key, output = evidence.entry
            versions = [[evidence.ids, output], *(self._cache.get(key) or ())]
            self._cache.put(key, versions[:_MOST_VERSIONS])
        return record


def _refresh_download(uri: str, path: Path) -> None:
    """Fetch again what has no checksum and has changed, before any output of it is reused."""
    from earbench.support.download import ensure_downloaded

    # The case itself reports what goes wrong.
    with suppress(AudioError):
        ensure_downloaded(uri, None, path)


def _joined(tracking: Tracking, condition: Tracker | None) -> Tracking:
    if condition is None:
        return tracking
    valid_ids = tracking.valid_ids | condition.valid_ids
    return replace(tracking, ids=(*tracking.ids, condition.id), valid_ids=valid_ids)


def _check_device(
    tracker: Tracker, target: str, state: object, look_again: Callable[[], object]
) -> None:
    now = look_again()
    # A device that was lost says nothing, and is asked again when the run is resumed.
    if now is not None and now != state:
        tracker.spoil(f"a file on {target}")


def _is_final(record: CaseRecord, *, is_resumed: bool) -> bool:
    """An error stands only in the run that had it, and only if the tool was really tried."""
    error = record.error
    return not error or (is_resumed and not error.is_lost and not error.cannot_start)


def take_over_interrupted(run: Run, keys: Sequence[str], store: RunStore) -> Run | None:
    """If the last run with the same settings under `keys` is unfinished, continue it in `run`."""
    selection = {key: run.settings[key] for key in keys}
    alike = [head for head in store.history(run) if selection.items() <= head.settings.items()]
    settled = [head for head in alike if head.status != "running"]
    if settled and settled[-1].status in ("interrupted", "error"):
        last = store.load(settled[-1].id)
        if last.status == "interrupted" or _count_lost(last):
            run.id, run.started, run.name = last.id, last.started, last.name
            run.environment |= {key: x for key, x in last.environment.items() if key == "targets"}
            return last
    run.warnings.append("There is no interrupted run of these cases to resume, so all of them ran.")
    return None


def warn_of_lost(run: Run) -> None:
    """Say how many cases went with their target, and what to do."""
    if lost := _count_lost(run):
        run.warnings.append(
            f"{lost:,} of the cases were lost with their target, and count as missed. "
            "When it is back, add --resume."
        )


def _count_lost(run: Run) -> int:
    return sum(is_lost for (is_lost,) in run.cases.where(status="error").values("error.is_lost"))
