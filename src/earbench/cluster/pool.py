"""A Dask cluster as an executor, for code that is not asynchronous."""

import asyncio
import os
import pickle
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import Executor, Future
from contextlib import ExitStack, closing
from functools import partial
from importlib.util import find_spec
from tempfile import NamedTemporaryFile
from typing import Any, ParamSpec, TypeVar

from earbench.cluster.backlog import Call
from earbench.cluster.connection import Connection, quiet_dask
from earbench.cluster.dispatcher import DaskWorker, Dispatcher, UnusableWorkerError
from earbench.cluster.files import first_difference
from earbench.cluster.session import pack
from earbench.errors import EarbenchError
from earbench.support.cores import usable_cores

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

_SAME_FILES = (
    "Every worker must see the same files under the same paths: mount a shared disk there, or "
    "copy them."
)
_SHARED_HOME = (
    "{} must lie where every worker can read and write, as the same user. Set EARBENCH_HOME to a "
    "folder on a shared disk."
)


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
        self._closers = ExitStack()
        try:
            self._start(address, most)
            self._await_steps()
        except BaseException:
            self.shutdown()
            raise

    @property
    def max_in_flight(self) -> int:
        """How many calls should be under way to keep every worker busy."""
        return 2 * self._dispatcher.threads * self._dispatcher.backlog.calls_per_task

    def submit(
        self,
        function: Callable[_Arguments, _Result],
        /,
        *args: _Arguments.args,
        **kwargs: _Arguments.kwargs,
    ) -> Future[_Result]:
        """Have some worker call a function that it can import."""
        call = Call(pack(partial(function, **kwargs) if kwargs else function, *args))
        self._loop.call_soon_threadsafe(self._dispatcher.backlog.add, call)
        return call.future

    def on_each_worker(
        self, function: Callable[..., object], *args: object, wait: bool = True
    ) -> list[Any]:
        """Have every worker, present or future, call a function before anything later.

        Return the results so far, which with `wait` are those of all that are present.
        """
        content, results = pack(function, *args), []

        async def call(worker: DaskWorker) -> None:
            results.append(await self._dispatcher.ask(worker, pickle.loads, content))

        self._dispatcher.steps.append(call)
        if wait:
            self._await_steps()
        return results.copy()

    def require_files(self, paths: Iterable[str | os.PathLike[str]]) -> None:
        """Raise `EarbenchError` unless every worker sees at these paths what this machine does."""
        self._require(list(dict.fromkeys(os.fspath(path) for path in paths)), os.R_OK, _SAME_FILES)

    def require_shared(self, folder: str | os.PathLike[str], what: str) -> None:
        """Raise `EarbenchError` unless every worker can write to this same folder, for `what`."""
        # It stays, for the workers that join later.
        probe = self._closers.enter_context(NamedTemporaryFile(dir=folder, prefix="probe-"))  # noqa: SIM115
        self._require([probe.name], os.R_OK | os.W_OK, _SHARED_HOME.format(what))

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = True) -> None:
        """Drop the calls that are left, end what was started on the workers, and disconnect."""
        self._closers.close()

    def _start(self, address: str, most: int | None) -> None:
        name, local = f"--cluster {address}", None
        if address == "local":
            from earbench.cluster.local import LocalCluster

            local = self._closers.enter_context(closing(LocalCluster(most or usable_cores())))
        # This loads Dask, while a local cluster does the same.
        self._closers.enter_context(quiet_dask())
        self._dispatcher = Dispatcher(Connection(local.address() if local else address, name), most)
        runner, leave = asyncio.Runner(loop_factory=asyncio.new_event_loop), asyncio.Event()
        self._loop = runner.get_loop()

        def run() -> None:
            with runner:
                runner.run(self._dispatcher.work_until(leave))

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        self._closers.callback(thread.join)
        self._closers.callback(self._loop.call_soon_threadsafe, leave.set)

    def _require(self, names: list[str], access: int, advice: str) -> None:
        digests: dict[str, str] = {}
        verdicts: dict[str, str | None] = {}
        locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

        async def check(worker: DaskWorker) -> None:
            async with locks[worker.view]:
                if worker.view not in verdicts:
                    ask = partial(self._dispatcher.ask, worker)
                    verdicts[worker.view] = await first_difference(names, ask, digests, access)
            if difference := verdicts[worker.view]:
                raise UnusableWorkerError(f"{difference}. {advice}")

        self._dispatcher.steps.append(check)
        self._await_steps()

    def _await_steps(self) -> None:
        asyncio.run_coroutine_threadsafe(self._dispatcher.await_steps(), self._loop).result()
