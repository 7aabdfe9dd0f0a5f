"""One pass: every batch of a benchmark, on one target or shared among several.

The host's stages run on the calling thread, one at a time, and batches are judged in their order.
Each target has a thread that takes the next prepared batch.
"""

import logging
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from pathlib import Path
from queue import SimpleQueue

from earbench.commands.batch.execution import CommandError
from earbench.commands.batch.host_stages import Host
from earbench.commands.batch.journal import JUDGE, Notes
from earbench.commands.batch.options import BatchOptions
from earbench.commands.batch.spec.model import Benchmark
from earbench.commands.batch.target_stage import Station, TooBigError
from earbench.core.measurements import Where
from earbench.errors import EarbenchError
from earbench.support.progress import Progress
from earbench.targets.target import Target, TargetLostError

_log = logging.getLogger(__name__)

_MOST_FAILURES_IN_A_ROW = 3
# How many batches a quick target may run ahead of a slow one, whose results it waits behind.
_MOST_AHEAD = 32


@dataclass(frozen=True)
class Failure:
    """A stage that did not succeed. The model's stages have no `index`."""

    stage: str
    index: int | None
    error: CommandError


@dataclass
class Pass:
    """What became of a benchmark on its targets."""

    benchmark: Benchmark
    target: str
    # The `where` of its figures.
    subject: Where
    host: Host
    failures: list[Failure] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def has_overlapped(self) -> bool:
        """Whether any batch was prepared while another ran."""
        return any(x.spent["overlapped"] for x in self.host.journal.batches(JUDGE).values())

    def missing(self) -> list[int]:
        """Return the batches that are not whole."""
        done = self.host.journal.done
        return [index for index in range(self.host.batch_count) if (JUDGE, index) not in done]


def run_pass(
    state: Pass,
    targets: Sequence[Target],
    options: BatchOptions,
    advance: Progress,
) -> None:
    """Do what is left of a pass. `advance` is told how many batches are over, and of how many."""
    try:
        model = state.host.set_up()
        stations = [Station(target, state.benchmark, options, model) for target in targets]
    except (EarbenchError, OSError) as error:
        state.failures.append(Failure("the model's preprocess", None, CommandError.of(error)))
        return
    with ThreadPoolExecutor(len(stations)) as threads:
        scheduler = _Scheduler(state, _Fleet(stations, state.warnings), threads)
        try:
            scheduler.run(advance)
        finally:
            if scheduler.is_busy:
                threads.shutdown(wait=False, cancel_futures=True)
                for target in targets:
                    target.stop()
    if len(stations) > 1 and state.host.why_in_turn:
        state.warnings.append(f"The shards took turns, since {state.host.why_in_turn}.")
    if not state.missing():
        try:
            state.host.conclude()
        except CommandError as error:
            state.failures.append(Failure("the model's postprocess", None, error))


class _Fleet:
    """Gives each batch to the first target that is free, and drops those that are lost."""

    def __init__(self, stations: list[Station], warnings: list[str]) -> None:
        self.size, self._warnings = len(stations), warnings
        self._lock = threading.Lock()
        self._idle: SimpleQueue[Station | TargetLostError] = SimpleQueue()
        for station in stations:
            self._idle.put(station)

    def run(self, values: Mapping[str, str], inputs: Mapping[str, Path], into: Path) -> Notes:
        while True:
            station = self._idle.get()
            if isinstance(station, TargetLostError):
                self._idle.put(station)
                raise station
            try:
                notes = station.run(values, inputs, into)
            except TargetLostError as error:
                self._drop(error)
                continue
            except BaseException:
                self._idle.put(station)
                raise
            self._idle.put(station)
            return notes

    def _drop(self, error: TargetLostError) -> None:
        with self._lock:
            self.size -= 1
            if self.size:
                self._warnings.append(f"{error} The other targets took over its batches.")
            else:
                self._idle.put(error)


class _Scheduler:
    def __init__(self, state: Pass, fleet: _Fleet, threads: ThreadPoolExecutor) -> None:
        self._state, self._host, self._fleet, self._threads = state, state.host, fleet, threads
        self._has_overlapped = False
        self._waiting = deque(state.missing())
        # Prepared and not yet judged, in order. A preparation that failed holds its place.
        self._under_way: deque[tuple[int, Future[Notes] | CommandError]] = deque()

    @property
    def is_busy(self) -> bool:
        return bool(self._unfinished())

    def run(self, advance: Progress) -> None:
        in_a_row = 0
        while self._waiting or self._under_way:
            count = self._host.batch_count
            advance(count - len(self._waiting) - len(self._under_way), count)
            unfinished = self._unfinished()
            if self._under_way and self._under_way[0][1] not in unfinished:
                failure, is_fatal = self._judge()
                in_a_row = in_a_row + 1 if failure else 0
                if failure:
                    self._state.failures.append(failure)
                    is_fatal |= in_a_row == _MOST_FAILURES_IN_A_ROW
                    if is_fatal or not self._host.can_pass_over:
                        return
            elif self._may_prepare(len(unfinished)):
                self._has_overlapped |= bool(unfinished and self._state.benchmark.prepare)
                self._prepare(self._waiting.popleft())
            else:
                wait(unfinished, return_when=FIRST_COMPLETED)
        advance(self._host.batch_count, self._host.batch_count)

    def _unfinished(self) -> list[Future[Notes]]:
        return [x for _, x in self._under_way if isinstance(x, Future) and not x.done()]

    def _may_prepare(self, running: int) -> bool:
        if not self._waiting or not self._under_way:
            return bool(self._waiting)
        if self._host.why_in_turn or any(isinstance(x, CommandError) for _, x in self._under_way):
            return False
        has_room = len(self._under_way) < _MOST_AHEAD + self._fleet.size
        return has_room and running < self._fleet.size + self._host.may_run_ahead

    def _prepare(self, index: int) -> None:
        try:
            inputs = self._host.prepare(index)
        except (EarbenchError, OSError) as error:
            self._under_way.append((index, CommandError.of(error)))
            return
        batch = self._host.values(index), inputs, self._host.outputs(index)
        self._under_way.append((index, self._threads.submit(self._fleet.run, *batch)))
        while self._waiting and self._waiting[-1] >= self._host.batch_count:
            self._waiting.pop()

    def _judge(self) -> tuple[Failure | None, bool]:
        """Finish the oldest batch. Return how it failed, and whether the next would fail too."""
        index, outcome = self._under_way.popleft()
        if isinstance(outcome, CommandError):
            return Failure("preprocess", index, outcome), outcome.problem.blame == "input"
        stage = "commands"
        try:
            notes = outcome.result()
            stage, notes.spent["overlapped"] = "postprocess", self._has_overlapped
            self._host.judge(index, notes)
        except (EarbenchError, OSError) as error:
            is_fatal = isinstance(error, TargetLostError | TooBigError)
            return Failure(stage, index, CommandError.of(error)), is_fatal
        _log.info(
            "done: %s, batch %d, %s", self._state.benchmark.title, index, notes.spent["target"]
        )
        return None, False
