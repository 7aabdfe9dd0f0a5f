"""A Dask cluster as an executor.

Each task is sent to a named worker that has a thread free. Left to place them itself, Dask would
use workers that were never checked, and blame a dead worker on every task in its queue.
"""

import asyncio
import logging
import os
import pickle
import threading
import time
from collections import defaultdict, deque
from collections.abc import Awaitable, Callable, Iterable
from concurrent.futures import Executor, Future, InvalidStateError
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import partial
from importlib.util import find_spec
from typing import Any, ParamSpec, TypeVar

from earbench.cluster import session
from earbench.cluster.files import first_difference
from earbench.cluster.session import pack
from earbench.cores import usable_cores
from earbench.errors import EarbenchError, ToolError, WorkerLostError

LOCAL = "local"

_log = logging.getLogger(__name__)
_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_CONNECT_WITHIN_S = 5
_FIRST_WORKER_WITHIN_S = 5
# Time for a worker to be restarted, or for a busy scheduler to answer.
_PATIENCE_S = 30
_LOOK_EVERY_S = 0.25
_MOST_LOSSES = 3
_MOST_CALLS_A_TASK = 200
_SAME_VERSION = "Install the same earbench on every machine, and restart the workers."
_SAME_FILES = (
    "Every worker must see the same files under the same paths: mount a shared disk there, or "
    "copy them."
)


@dataclass
class _Call:
    content: bytes
    future: Future[Any] = field(default_factory=Future)
    # How many workers died while they had it.
    losses: int = 0

    def settle(self, result: object, error: BaseException | None) -> None:
        with suppress(InvalidStateError):
            self.future.set_exception(error) if error else self.future.set_result(result)


@dataclass(eq=False)
class _Worker:
    address: str
    threads: int
    session: str = field(default_factory=lambda: f"earbench_session-{os.urandom(8).hex()}")
    view: str = ""
    steps_taken: int = 0
    # Why it is given no work.
    refusal: Exception | None = None
    # It joined in the middle of the work, so its refusal stops nothing.
    is_ignored: bool = False
    serving: asyncio.Task[None] | None = None


class _GoneError(Exception):
    """A worker has died, or is closing."""


class _RefusalError(Exception):
    """What makes a worker unfit, as the rest of a sentence about it."""


class _TaskError(Exception):
    """A task itself failed, which no call in it can cause."""


class Cluster(Executor):
    """Makes calls on the workers at `address`, at most `most` at once. It connects when made.

    A call whose worker dies is made again, so it must be safe to repeat. If it keeps killing
    workers, its future raises `WorkerLostError`. Workers that join later are checked and used too.
    """

    def __init__(self, address: str, most: int | None = None) -> None:
        if not find_spec("distributed"):
            raise EarbenchError(
                '--cluster needs Dask. In the earbench checkout, run: pip install ".[cluster]"'
            )
        self._name, self._most = f"--cluster {address}", most
        self._workers: dict[str, _Worker] = {}
        self._waiting: deque[_Call] = deque()
        self._calls_a_task = 1
        # What each worker must do before its next call.
        self._steps: list[Callable[[_Worker], Awaitable[None]]] = []
        self._failure: Future[None] = Future()
        self._is_checking = True
        self._client: Any = None
        self._closers = ExitStack()
        try:
            self._start(address)
            self._await_steps()
        except BaseException:
            self.shutdown()
            raise

    @property
    def appetite(self) -> int:
        """How many calls should be under way to keep every worker busy."""
        return 2 * self._threads() * self._calls_a_task

    def submit(
        self,
        function: Callable[_Arguments, _Result],
        /,
        *args: _Arguments.args,
        **kwargs: _Arguments.kwargs,
    ) -> Future[_Result]:
        """Have some worker call a function that it can import."""
        call = _Call(pack(partial(function, **kwargs) if kwargs else function, *args))
        self._loop.call_soon_threadsafe(self._enqueue, call)
        return call.future

    def on_each_worker(
        self, function: Callable[..., object], *args: object, wait: bool = True
    ) -> None:
        """Have every worker, present or future, call a function before anything later."""
        content = pack(function, *args)
        self._steps.append(lambda worker: self._ask(worker, pickle.loads, content))
        if wait:
            self._await_steps()

    def require_files(
        self,
        paths: Iterable[str | os.PathLike[str]],
        advice: str = _SAME_FILES,
        *,
        writable: bool = False,
    ) -> None:
        """Raise `EarbenchError` unless every worker sees at these paths what this machine does."""
        names = list(dict.fromkeys(os.fspath(path) for path in paths))
        access = os.R_OK | os.W_OK if writable else os.R_OK
        digests: dict[str, str] = {}
        verdicts: dict[str, str | None] = {}
        turns: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

        async def check(worker: _Worker) -> None:
            async with turns[worker.view]:
                if worker.view not in verdicts:
                    ask = partial(self._ask, worker)
                    verdicts[worker.view] = await first_difference(names, ask, digests, access)
            if difference := verdicts[worker.view]:
                raise _RefusalError(f"{difference}. {advice}")

        self._steps.append(check)
        self._await_steps()

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        """Drop the calls that are left, end what was started on the workers, and disconnect."""
        self._closers.close()

    def _start(self, address: str) -> None:
        local = None
        if address == LOCAL:
            from earbench.cluster.local import LocalCluster

            local = self._closers.enter_context(closing(LocalCluster(self._most or usable_cores())))
        import dask
        from distributed.comm.addressing import get_address_host_port
        from distributed.utils import silence_logging_cmgr

        address = local.address() if local else address
        try:
            host, port = get_address_host_port(address)
            if not host or not 0 < port < 1 << 16:
                raise ValueError(address)
        except (ValueError, NotImplementedError) as error:
            raise EarbenchError(
                f"{self._name}: this is no scheduler's address. Give one such as "
                f"tcp://HOST:8786, or {LOCAL}."
            ) from error
        # Dask would print tracebacks for what is explained here, and warn of large tools.
        self._closers.enter_context(silence_logging_cmgr(logging.CRITICAL))
        limit = {"distributed.admin.large-graph-warning-threshold": "1TB"}
        self._closers.enter_context(dask.config.set(limit))

        runner = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._loop = runner.get_loop()
        self._has_calls, self._has_news = asyncio.Event(), asyncio.Event()
        self._permits = asyncio.Semaphore(self._most or 1 << 30)
        leave = asyncio.Event()

        def run() -> None:
            with runner:
                runner.run(self._live(address, leave))

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        self._closers.callback(thread.join)
        self._closers.callback(self._loop.call_soon_threadsafe, leave.set)

    def _await_steps(self) -> None:
        """Wait until each worker has taken every step, or one cannot."""

        async def wait() -> None:
            self._has_calls.set()
            while True:
                self._has_news.clear()
                if self._failure.done():
                    self._failure.result()
                workers = [x for x in self._workers.values() if not x.is_ignored]
                for worker in workers:
                    if worker.refusal:
                        raise worker.refusal
                if workers and all(x.view and x.steps_taken == len(self._steps) for x in workers):
                    return
                await self._has_news.wait()

        self._is_checking = True
        asyncio.run_coroutine_threadsafe(wait(), self._loop).result()
        self._is_checking = False

    def _threads(self) -> int:
        threads = sum(x.threads for x in list(self._workers.values()) if not x.refusal)
        return max(1, min(threads, self._most or threads))

    # All that follows runs in the loop's thread.

    async def _live(self, address: str, leave: asyncio.Event) -> None:
        from distributed import Client

        self._client = Client(  # type: ignore[no-untyped-call]
            address, asynchronous=True, set_as_default=False, timeout=_CONNECT_WITHIN_S
        )
        following = asyncio.create_task(self._follow_workers())
        following.add_done_callback(self._fail_with)
        await leave.wait()
        following.cancel()
        workers = list(self._workers.values())
        # Should this fail, the workers end their sessions by themselves.
        with suppress(Exception):
            async with asyncio.timeout(_CONNECT_WITHIN_S):
                if self._client.status == "running":
                    await asyncio.gather(*map(self._part_with, workers), return_exceptions=True)
                await self._client.close()

    async def _part_with(self, worker: _Worker) -> None:
        # Not a task, which would wait for a free thread.
        end = pack(session.end, worker.session)
        await self._client.run(pickle.loads, end, workers=[worker.address])

    async def _follow_workers(self) -> None:
        try:
            await asyncio.wait_for(self._client, 2 * _CONNECT_WITHIN_S)
        except Exception as error:
            raise ToolError(
                f"{self._name}: no Dask scheduler answers there. Check the address that "
                "`dask scheduler` printed, and that no firewall is in the way."
            ) from error
        deadline, complaint = time.monotonic() + _FIRST_WORKER_WITHIN_S, self._no_workers()
        while True:
            try:
                present = await asyncio.wait_for(self._client.nthreads(), _PATIENCE_S)
            except Exception as error:
                raise self._lost_scheduler() from error
            for address in self._workers.keys() - present.keys():
                self._drop(self._workers[address])
            for address in present.keys() - self._workers.keys():
                worker = self._workers[address] = _Worker(address, present[address])
                worker.serving = asyncio.create_task(self._serve(worker))
                worker.serving.add_done_callback(self._fail_with)
            if any(not worker.refusal for worker in self._workers.values()):
                deadline = time.monotonic() + _PATIENCE_S
                complaint = (
                    f"no worker has been left for {_PATIENCE_S} s. What was finished is saved: "
                    "start some, and go on from there."
                )
            elif time.monotonic() > deadline:
                raise ToolError(f"{self._name}: {complaint}")
            await asyncio.sleep(_LOOK_EVERY_S)

    def _no_workers(self) -> str:
        address = self._client.scheduler.address
        return f"the scheduler has no workers. Start some with: dask worker {address}"

    def _lost_scheduler(self) -> ToolError:
        return ToolError(
            f"{self._name}: the connection to the scheduler was lost. What was finished is saved."
        )

    def _fail_with(self, task: asyncio.Task[None]) -> None:
        if not task.cancelled() and (error := task.exception()) and not self._failure.done():
            self._failure.set_exception(error)
            for worker in list(self._workers.values()):
                assert worker.serving
                worker.serving.cancel()
            while self._waiting:
                self._enqueue(self._waiting.popleft())
            self._has_news.set()

    def _drop(self, worker: _Worker) -> None:
        if self._workers.get(worker.address) is worker:
            del self._workers[worker.address]
            assert worker.serving
            worker.serving.cancel()
            self._has_news.set()

    def _enqueue(self, call: _Call, *, first: bool = False) -> None:
        if self._failure.done():
            call.settle(None, self._failure.exception())
        else:
            (self._waiting.appendleft if first else self._waiting.append)(call)
            self._has_calls.set()

    async def _serve(self, worker: _Worker) -> None:
        lease = self._client.submit(int, key=worker.session, workers=[worker.address])
        free, running = asyncio.Semaphore(worker.threads), set[asyncio.Task[None]]()
        try:
            await self._greet(worker, lease)
            while True:
                await self._catch_up(worker)
                if not self._waiting:
                    self._has_calls.clear()
                    await self._has_calls.wait()
                    continue
                with ExitStack() as held:
                    for semaphore in (free, self._permits):
                        await semaphore.acquire()
                        held.callback(semaphore.release)
                    # A suspect gets the worker to itself, so that no other call shares its blame.
                    is_alone = worker.threads == 1 or self._next_is_suspect()
                    for _ in range(worker.threads - 1 if is_alone else 0):
                        await free.acquire()
                        held.callback(free.release)
                    is_ready = worker.steps_taken == len(self._steps)
                    if is_ready and (calls := self._take(is_alone)):
                        running.add(task := asyncio.create_task(self._make(worker, calls)))
                        task.add_done_callback(partial(self._after, calls, held.pop_all()))
                        task.add_done_callback(running.discard)
        except _GoneError:
            self._drop(worker)
        except _RefusalError as refusal:
            worker.refusal = EarbenchError(f"{self._name}: worker {worker.address} {refusal}")
            if not self._is_checking:
                worker.is_ignored = True
                _log.warning("Warning: %s It is given no work.", worker.refusal)
            self._has_news.set()
        finally:
            for task in running:
                task.cancel()
            lease.release()

    async def _greet(self, worker: _Worker, lease: Any) -> None:
        try:
            await self._outcome(lease)
            version, view = await self._run(worker, session.begin, worker.session)
        except _TaskError as error:
            raise _RefusalError(f"cannot run this earbench ({error}). {_SAME_VERSION}") from error
        if version != session.VERSION:
            raise _RefusalError(
                f"runs earbench {version}, and this is {session.VERSION}. {_SAME_VERSION}"
            )
        worker.view = view
        self._has_news.set()

    async def _catch_up(self, worker: _Worker) -> None:
        while worker.steps_taken < len(self._steps):
            try:
                await self._steps[worker.steps_taken](worker)
            except (OSError, RuntimeError) as error:
                raise _RefusalError(f"failed to get ready: {error}") from error
            worker.steps_taken += 1
            self._has_news.set()

    def _next_is_suspect(self) -> bool:
        return bool(self._waiting and self._waiting[0].losses)

    def _take(self, is_alone: bool) -> list[_Call]:
        """Take one suspect, or a worker's share of the other calls."""
        if is_alone and self._next_is_suspect():
            return [self._waiting.popleft()]
        share = min(self._calls_a_task, -(-len(self._waiting) // self._threads()))
        calls: list[_Call] = []
        while len(calls) < share and not self._next_is_suspect():
            calls.append(self._waiting.popleft())
        return calls

    async def _make(self, worker: _Worker, calls: list[_Call]) -> None:
        """Make some calls. Those that are left in the list were lost with the worker."""
        try:
            outcomes = await self._make_calls(worker, [call.content for call in calls])
        except _GoneError:
            self._drop(worker)
            return
        for call, outcome in zip(calls, outcomes, strict=False):
            call.settle(*outcome)
        if unmade := calls[len(outcomes) :]:
            self._calls_a_task = len(outcomes)
        else:
            self._calls_a_task = min(max(self._calls_a_task, 2 * len(calls)), _MOST_CALLS_A_TASK)
        calls.clear()
        for call in reversed(unmade):
            self._enqueue(call, first=True)

    def _after(self, lost: list[_Call], held: ExitStack, task: asyncio.Task[None]) -> None:
        held.close()
        self._fail_with(task)
        for call in reversed(lost):
            call.losses += 1
            if call.losses < _MOST_LOSSES or self._failure.done():
                self._enqueue(call, first=True)
            else:
                message = f"{call.losses} workers died while on it, perhaps for want of memory."
                call.settle(None, WorkerLostError(message))

    async def _ask(self, worker: _Worker, function: Callable[..., object], *args: object) -> Any:
        [(result, error)] = await self._make_calls(worker, [pack(function, *args)])
        if error:
            raise error
        return result

    async def _make_calls(
        self, worker: _Worker, calls: list[bytes]
    ) -> list[tuple[Any, Exception | None]]:
        if not (answer := await self._run(worker, session.make_calls, worker.session, calls)):
            raise _GoneError
        return list(pickle.loads(answer))

    async def _run(self, worker: _Worker, function: Callable[..., object], *args: object) -> Any:
        key, content = f"earbench-{os.urandom(8).hex()}", pack(function, *args)
        future = self._client.submit(pickle.loads, content, key=key, workers=[worker.address])
        try:
            return await self._outcome(future)
        finally:
            future.release()

    async def _outcome(self, future: Any) -> Any:
        from distributed import KilledWorker

        try:
            return await future
        except KilledWorker as error:
            raise _GoneError from error
        except Exception as error:
            if future.status == "error":
                raise _TaskError(repr(error)) from error
            raise self._lost_scheduler() from error
