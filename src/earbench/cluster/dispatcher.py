"""Following a cluster's workers as they come and go, checking each, and giving it calls.

Each task is sent to a named worker that has a thread free. Left to place them itself, Dask would
use workers that were never checked, and count a worker's death against all its queued tasks.
"""

import asyncio
import logging
import os
import pickle
import time
from collections.abc import Awaitable, Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from earbench.cluster import session
from earbench.cluster.backlog import Backlog, Call
from earbench.cluster.connection import (
    Connection,
    TaskError,
    WorkerGoneError,
    WorkerUnreachableError,
)
from earbench.cluster.session import Outcome, pack
from earbench.errors import EarbenchError, ToolError

_log = logging.getLogger(__name__)

_FIRST_WORKER_WITHIN_S = 5
# Time for a worker to be restarted.
_WORKERLESS_FOR_S = 30
_LOOK_EVERY_S = 0.25
_SAME_VERSION = "Install the same earbench on every machine, and restart the workers."
_UNREACHABLE = (
    "cannot be reached from the scheduler. Open that port in its firewall; "
    "`dask worker --worker-port` chooses the port."
)


@dataclass(eq=False)
class DaskWorker:
    """What is known of one worker."""

    address: str
    threads: int
    session: str = field(default_factory=lambda: f"earbench_session-{os.urandom(8).hex()}")
    # Equal for workers that see the same files, and empty until it has answered.
    view: str = ""
    steps_taken: int = 0
    # Why it is given no work.
    fault: Exception | None = None
    # It joined in the middle of the work, so its fault stops nothing.
    is_ignored: bool = False
    serving: asyncio.Task[None] = field(init=False)


class UnusableWorkerError(Exception):
    """Why a worker cannot be used, as the rest of a sentence about it."""


class Dispatcher:
    """Keeps at most `most` threads of the workers busy. Its coroutines share one event loop."""

    def __init__(self, connection: Connection, most: int | None) -> None:
        self.backlog = Backlog()
        # What each worker must do before its next call.
        self.steps: list[Callable[[DaskWorker], Awaitable[None]]] = []
        self._connection, self._most = connection, most or 1 << 30
        self._workers: dict[str, DaskWorker] = {}
        self._permits = asyncio.Semaphore(self._most)
        self._has_changed = asyncio.Event()
        self._is_checking = True

    @property
    def threads(self) -> int:
        """How many tasks can run at once. Any thread may ask."""
        usable = sum(x.threads for x in list(self._workers.values()) if not x.fault)
        return min(usable, self._most) or 1

    async def work_until(self, leave: asyncio.Event) -> None:
        """Connect and dispatch. Then end the workers' sessions, and disconnect."""
        following = asyncio.create_task(self._follow_workers())
        following.add_done_callback(self._fail_with)
        await leave.wait()
        following.cancel()
        # Should this fail, the workers end their sessions by themselves.
        await self._connection.close(
            [(x.address, pack(session.end, x.session)) for x in self._workers.values()]
        )

    async def await_steps(self) -> None:
        """Wait until each worker has taken every step, or raise why one cannot."""
        self._is_checking = True
        self.backlog.has_calls.set()
        while True:
            self._has_changed.clear()
            workers = [x for x in self._workers.values() if not x.is_ignored]
            for error in filter(None, [self.backlog.failure, *(x.fault for x in workers)]):
                raise error
            if workers and all(x.view and x.steps_taken == len(self.steps) for x in workers):
                break
            await self._has_changed.wait()
        self._is_checking = False

    async def ask(self, worker: DaskWorker, function: Callable[..., object], *args: object) -> Any:
        """Call a function on one worker, as part of a step."""
        [(result, error)] = await self._make_calls(worker, [pack(function, *args)])
        if error:
            raise error
        return result

    async def _follow_workers(self) -> None:
        await self._connection.open()
        deadline = time.monotonic() + _FIRST_WORKER_WITHIN_S
        message = (
            f"the scheduler has no workers. Start some with: dask worker {self._connection.address}"
        )
        while True:
            present = await self._connection.workers()
            for address in self._workers.keys() - present.keys():
                self._drop(self._workers[address])
            for address in present.keys() - self._workers.keys():
                worker = self._workers[address] = DaskWorker(address, present[address])
                worker.serving = asyncio.create_task(self._serve(worker))
                worker.serving.add_done_callback(self._fail_with)
            if any(not worker.fault for worker in self._workers.values()):
                deadline = time.monotonic() + _WORKERLESS_FOR_S
                message = (
                    f"there has been no worker for {_WORKERLESS_FOR_S} s. What was finished is "
                    "saved: start some, and go on from there."
                )
            elif time.monotonic() > deadline:
                raise ToolError(f"{self._connection.name}: {message}")
            await asyncio.sleep(_LOOK_EVERY_S)

    def _fail_with(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()) and not self.backlog.failure:
            self.backlog.fail(error)
            for worker in self._workers.values():
                worker.serving.cancel()
            self._has_changed.set()

    def _drop(self, worker: DaskWorker) -> None:
        if self._workers.get(worker.address) is worker:
            del self._workers[worker.address]
            worker.serving.cancel()
            self._has_changed.set()

    async def _serve(self, worker: DaskWorker) -> None:
        try:
            with self._connection.holding(worker.session, worker.address, int) as lease:
                await self._begin_session(worker, lease)
                await self._give_calls(worker)
        except WorkerGoneError:
            self._drop(worker)
        except WorkerUnreachableError:
            self._set_aside(worker, _UNREACHABLE, stops_work=self._is_checking and not worker.view)
        except UnusableWorkerError as fault:
            self._set_aside(worker, str(fault), stops_work=self._is_checking)

    def _set_aside(self, worker: DaskWorker, reason: str, *, stops_work: bool) -> None:
        worker.fault = EarbenchError(f"{self._connection.name}: worker {worker.address} {reason}")
        if not stops_work:
            worker.is_ignored = True
            _log.warning("Warning: %s It is given no work.", worker.fault)
        self._has_changed.set()

    async def _begin_session(
        self, worker: DaskWorker, lease: Callable[[], Awaitable[object]]
    ) -> None:
        try:
            await lease()
            version, view = await self._connection.run(
                worker.address, session.begin, worker.session
            )
        except TaskError as error:
            raise UnusableWorkerError(
                f"cannot run this earbench ({error}). {_SAME_VERSION}"
            ) from error
        if version != session.VERSION:
            raise UnusableWorkerError(
                f"runs earbench {version}, and this is {session.VERSION}. {_SAME_VERSION}"
            )
        worker.view = view
        self._has_changed.set()

    async def _give_calls(self, worker: DaskWorker) -> None:
        free, running = asyncio.Semaphore(worker.threads), set[asyncio.Task[None]]()
        try:
            while True:
                await self._take_steps(worker)
                if not self.backlog:
                    self.backlog.has_calls.clear()
                    await self.backlog.has_calls.wait()
                elif task := await self._start_task(worker, free):
                    running.add(task)
                    task.add_done_callback(running.discard)
        finally:
            for task in running:
                task.cancel()

    async def _take_steps(self, worker: DaskWorker) -> None:
        while worker.steps_taken < len(self.steps):
            try:
                await self.steps[worker.steps_taken](worker)
            except (OSError, RuntimeError, MemoryError, UnicodeError) as error:
                raise UnusableWorkerError(f"failed to get ready: {error}") from error
            worker.steps_taken += 1
            self._has_changed.set()

    async def _start_task(
        self, worker: DaskWorker, free: asyncio.Semaphore
    ) -> asyncio.Task[None] | None:
        with ExitStack() as held:
            for semaphore in (free, self._permits):
                await semaphore.acquire()
                held.callback(semaphore.release)
            # A call that may have killed a worker runs alone, so that no other fails with it.
            is_alone = worker.threads == 1 or self.backlog.next_runs_alone
            for _ in range(worker.threads - 1 if is_alone else 0):
                await free.acquire()
                held.callback(free.release)
            is_ready = worker.steps_taken == len(self.steps)
            if not is_ready or not (calls := self.backlog.take(self.threads, is_alone=is_alone)):
                return None
            task = asyncio.create_task(self._make(worker, calls))
            task.add_done_callback(partial(self._end_task, calls, held.pop_all()))
            return task

    async def _make(self, worker: DaskWorker, calls: list[Call]) -> None:
        """Make some calls. Those that are left in the list were lost with the worker."""
        try:
            self.backlog.settle(calls, await self._make_calls(worker, [x.content for x in calls]))
            calls.clear()
        except WorkerGoneError:
            self._drop(worker)
        except WorkerUnreachableError:
            self._set_aside(worker, _UNREACHABLE, stops_work=False)
            worker.serving.cancel()

    def _end_task(self, lost: list[Call], held: ExitStack, task: asyncio.Task[None]) -> None:
        held.close()
        self._fail_with(task)
        self.backlog.lose(lost)

    async def _make_calls(self, worker: DaskWorker, calls: list[bytes]) -> list[Outcome]:
        work = session.make_calls, worker.session, calls
        if not (answer := await self._connection.run(worker.address, *work)):
            raise WorkerGoneError
        return list(pickle.loads(answer))
