"""The calls that wait for a worker: how many go in one task, and when one is given up."""

import asyncio
from collections import deque
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from earbench.cluster.session import Outcome
from earbench.errors import WorkerLostError

_MOST_LOSSES = 3
_MOST_CALLS_PER_TASK = 200


@dataclass
class Call:
    """A packed call, and where its outcome goes."""

    content: bytes
    future: Future[Any] = field(default_factory=Future)
    # How many workers died while they had it. After the first, it runs alone on a worker.
    losses: int = 0

    def settle(self, result: object, error: BaseException | None) -> None:
        """Set the outcome, unless the call was cancelled."""
        with suppress(InvalidStateError):
            self.future.set_exception(error) if error else self.future.set_result(result)


class Backlog:
    """Calls in the order in which they are to be made."""

    def __init__(self) -> None:
        # It grows while tasks finish all of their calls in time, since a task costs more than a
        # quick call.
        self.calls_per_task = 1
        self.failure: BaseException | None = None
        self.has_calls = asyncio.Event()
        self._waiting: deque[Call] = deque()

    def __bool__(self) -> bool:
        return bool(self._waiting)

    @property
    def next_runs_alone(self) -> bool:
        """Whether a worker has died on the next call."""
        return bool(self._waiting and self._waiting[0].losses)

    def add(self, call: Call, *, first: bool = False) -> None:
        """Queue a call, or fail it if the work has failed."""
        if self.failure:
            call.settle(None, self.failure)
        else:
            (self._waiting.appendleft if first else self._waiting.append)(call)
            self.has_calls.set()

    def take(self, threads: int, *, is_alone: bool) -> list[Call]:
        """Take one thread's share of the calls. One that has lost a worker needs `is_alone`."""
        if is_alone and self.next_runs_alone:
            return [self._waiting.popleft()]
        share = min(self.calls_per_task, -(-len(self._waiting) // threads))
        calls: list[Call] = []
        while len(calls) < share and not self.next_runs_alone:
            calls.append(self._waiting.popleft())
        return calls

    def settle(self, calls: list[Call], outcomes: list[Outcome]) -> None:
        """Settle the calls that a task made, and take back those that it had no time for."""
        for call, outcome in zip(calls, outcomes, strict=False):
            call.settle(*outcome)
        if unmade := calls[len(outcomes) :]:
            self.calls_per_task = len(outcomes)
        else:
            self.calls_per_task = min(
                max(self.calls_per_task, 2 * len(calls)), _MOST_CALLS_PER_TASK
            )
        for call in reversed(unmade):
            self.add(call, first=True)

    def lose(self, calls: list[Call]) -> None:
        """Take back calls whose worker died, but give up on one that this keeps happening to."""
        for call in reversed(calls):
            call.losses += 1
            if call.losses < _MOST_LOSSES or self.failure:
                self.add(call, first=True)
            else:
                message = f"{call.losses} workers died while on it, perhaps for want of memory."
                call.settle(None, WorkerLostError(message))

    def fail(self, error: BaseException) -> None:
        """Fail every call, present or future."""
        self.failure = error
        while self._waiting:
            self._waiting.popleft().settle(None, error)
