"""Talking to a Dask scheduler, and explaining what goes wrong with that."""

import asyncio
import logging
import os
import pickle
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

from earbench.cluster.session import pack
from earbench.errors import EarbenchError, ToolError

_CONNECT_WITHIN_S = 5
_ANSWER_WITHIN_S = 60
# A result may be large, and the link slow.
_FETCH_WITHIN_S = 600


class WorkerGoneError(Exception):
    """A worker has died, or is closing."""


class WorkerUnreachableError(Exception):
    """A worker reaches the scheduler, but the scheduler cannot fetch its results."""


class TaskError(Exception):
    """A Dask task failed outside earbench's calls, as when it cannot import earbench."""


@contextmanager
def quiet_dask() -> Iterator[None]:
    """Dask would print tracebacks for what is explained here, and warn of large tools."""
    import dask
    from distributed.utils import silence_logging_cmgr

    limit = {"distributed.admin.large-graph-warning-threshold": "1TB"}
    with silence_logging_cmgr(logging.CRITICAL), dask.config.set(limit):
        yield


class Connection:
    """A client of the scheduler at `address`, which messages call `name`."""

    def __init__(self, address: str, name: str) -> None:
        from distributed.comm.addressing import get_address_host_port

        try:
            host, port = get_address_host_port(address)
            if not host or not 0 < port < 1 << 16:
                raise ValueError(address)
        except (ValueError, NotImplementedError) as error:
            raise EarbenchError(
                f"{name}: this is no scheduler's address. Give one such as tcp://HOST:8786, or "
                "local."
            ) from error
        self.address, self.name = address, name
        self._client: Any = None

    async def open(self) -> None:
        """Connect, or raise `ToolError`."""
        from distributed import Client

        try:
            self._client = Client(  # type: ignore[no-untyped-call]
                self.address, asynchronous=True, set_as_default=False, timeout=_CONNECT_WITHIN_S
            )
            await asyncio.wait_for(self._client, 2 * _CONNECT_WITHIN_S)
        except Exception as error:
            raise ToolError(
                f"{self.name}: no Dask scheduler answers there. Check the address that "
                "`dask scheduler` printed, and that no firewall is in the way."
            ) from error

    async def close(self, last_calls: Iterable[tuple[str, bytes]]) -> None:
        """Try to make a packed call on each of some workers, then disconnect."""
        with suppress(Exception):
            async with asyncio.timeout(_CONNECT_WITHIN_S):
                if self._client.status == "running":
                    # Not as tasks, which would wait for a free thread.
                    calls = [
                        self._client.run(pickle.loads, x, workers=[at]) for at, x in last_calls
                    ]
                    await asyncio.gather(*calls, return_exceptions=True)
                await self._client.close()

    async def workers(self) -> dict[str, int]:
        """Return the address of each worker, with its number of threads."""
        try:
            return dict(await asyncio.wait_for(self._client.nthreads(), _ANSWER_WITHIN_S))
        except Exception as error:
            raise self._lost() from error

    async def run(self, worker: str, function: Callable[..., object], *args: object) -> Any:
        """Call a function on one worker."""
        with self.holding(f"earbench-{os.urandom(8).hex()}", worker, function, *args) as result:
            return await result(_FETCH_WITHIN_S)

    @contextmanager
    def holding(
        self, key: str, worker: str, function: Callable[..., object], *args: object
    ) -> Iterator[Callable[..., Any]]:
        """Keep a task on a worker under `key`, and provide a way to await its result."""
        from distributed import KilledWorker

        async def result(fetch_within_s: float = _ANSWER_WITHIN_S) -> Any:
            try:
                # This waits for the task to end. Dask would then try to fetch it for ever.
                await future.exception()
                async with asyncio.timeout(fetch_within_s):
                    return await future
            except KilledWorker as error:
                raise WorkerGoneError from error
            except Exception as error:
                if future.status == "error":
                    raise TaskError(repr(error)) from error
                if isinstance(error, TimeoutError):
                    raise WorkerUnreachableError from error
                raise self._lost() from error

        if self._client.status != "running":
            raise self._lost()
        future = self._client.submit(pickle.loads, pack(function, *args), key=key, workers=[worker])
        try:
            yield result
        finally:
            future.release()

    def _lost(self) -> ToolError:
        return ToolError(
            f"{self.name}: the connection to the scheduler was lost. What was finished is saved."
        )
