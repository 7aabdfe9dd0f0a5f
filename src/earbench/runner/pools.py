"""Two ways to work through jobs on this machine: in threads, and in forked processes.

Threads share one interpreter, which limits them to about 400 cases a second.
"""

import gc
import os
import queue
import select
import signal
import threading
import time
import traceback
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice
from multiprocessing.connection import Connection, Pipe
from typing import NoReturn

from earbench.errors import EarbenchError, ToolError
from earbench.runner.job import Finished, Job
from earbench.runner.recordings import Recordings
from earbench.support.cache import Cache
from earbench.targets import LocalTarget
from earbench.tools.tool import Workspace

_STOP_WITHIN_S = 2
_TICKET_BYTES = 8
_GATHER_S = 0.02
_MOST_GATHERED = 500

# What a worker reports: finished cases, what went wrong with it, or None when it is done.
_Message = list[Finished] | BaseException | None
_Batches = Generator[list[Finished], None, None]


class Crew:
    """Threads that run jobs on one target."""

    def __init__(self, cache: Cache | None, weigh: bool) -> None:
        self._cache, self._weigh = cache, weigh
        self._recordings = Recordings(cache)
        self._target = LocalTarget()
        self._threads: list[threading.Thread] = []
        self._stopping = False

    def add(self, draw: Callable[[], Job | None], report: Callable[[_Message], None]) -> None:
        """Start a thread that runs jobs until `draw` has none left."""
        self._threads.append(threading.Thread(target=self._work, args=[draw, report], daemon=True))
        self._threads[-1].start()

    def abandon(self) -> None:
        """Give up the jobs that are under way."""
        self._stopping = True

    def close(self) -> None:
        """Stop whatever still runs, and clean up."""
        self._stopping = True
        try:
            self._target.stop()
            for thread in self._threads:
                thread.join(_STOP_WITHIN_S / len(self._threads))
        finally:
            self._target.close()

    def _carry_out(self, job: Job, workspace: Workspace) -> list[Finished]:
        return job.run(workspace, self._recordings, self._cache)

    def _work(self, draw: Callable[[], Job | None], report: Callable[[_Message], None]) -> None:
        workspace = Workspace(self._target, self._weigh)
        failure: Exception | None = None
        try:
            while not self._stopping and (job := draw()):
                finished = self._carry_out(job, workspace)
                # A tool that was stopped has not failed.
                if not self._stopping:
                    report(finished)
        except Exception as error:
            # Only these are sure to survive the journey to another process.
            is_plain = isinstance(error, EarbenchError | OSError | MemoryError | UnicodeError)
            failure = error if is_plain else RuntimeError(repr(error))
            failure.add_note("".join(traceback.format_tb(error.__traceback__)))
        try:
            workspace.close()
        finally:
            # Nobody may be listening any more.
            with suppress(OSError):
                report(failure)


def in_threads(jobs: Iterable[Job], workers: int, make_crew: Callable[[], Crew]) -> _Batches:
    """Run jobs in threads of this process."""
    return in_lanes([(jobs, workers)], make_crew)


def in_lanes(lanes: Sequence[tuple[Iterable[Job], int]], make_crew: Callable[[], Crew]) -> _Batches:
    """Run several lines of jobs side by side, each with its number of threads."""
    drawing = threading.Lock()
    messages: queue.SimpleQueue[_Message] = queue.SimpleQueue()

    def draw(pending: Iterator[Job]) -> Job | None:
        with drawing:
            return next(pending, None)

    crew, workers = make_crew(), sum(threads for _, threads in lanes)
    try:
        for jobs, threads in lanes:
            draw_from_lane = partial(draw, iter(jobs))
            for _ in range(threads):
                crew.add(draw_from_lane, messages.put)
        while workers:
            message = messages.get()
            if isinstance(message, BaseException):
                raise message
            if message is None:
                workers -= 1
            else:
                yield message
    finally:
        if workers:
            crew.abandon()
        crew.close()


def in_forks(jobs: Iterable[Job], workers: int, make_crew: Callable[[], Crew]) -> _Batches:
    """Run jobs in forked processes.

    Each has its own copy of `jobs`, and takes the number of its next one from a pipe that holds
    a single ticket. All stop when the lifeline closes, even if this process was killed.
    """
    tickets, lifeline = os.pipe(), os.pipe()
    os.write(tickets[1], bytes(_TICKET_BYTES))
    pids: list[int] = []
    inboxes: list[Connection] = []
    try:
        for _ in range(workers):
            inbox, outbox = Pipe(duplex=False)
            inboxes.append(inbox)
            with outbox:
                if not (pid := os.fork()):
                    for descriptor in (lifeline[1], *(each.fileno() for each in inboxes)):
                        os.close(descriptor)
                    _serve(_Drawer(iter(jobs), tickets), outbox, lifeline[0], make_crew)
            pids.append(pid)
        yield from _receive(inboxes)
    finally:
        for descriptor in (*lifeline, *tickets):
            os.close(descriptor)
        for inbox in inboxes:
            inbox.close()
        for pid in pids:
            os.waitpid(pid, 0)


def _receive(inboxes: list[Connection]) -> Iterator[list[Finished]]:
    poller = select.poll()
    listening = {inbox.fileno(): inbox for inbox in inboxes}
    for descriptor in listening:
        poller.register(descriptor, select.POLLIN)
    while listening:
        began = time.monotonic()
        ready = poller.poll()
        # Cases that finish in quick succession are cheaper to save together.
        if time.monotonic() - began < _GATHER_S / 2:
            time.sleep(_GATHER_S)
        batch: list[Finished] = []
        while ready and len(batch) < _MOST_GATHERED:
            for descriptor, _ in ready:
                message = _next_message(listening[descriptor])
                if isinstance(message, BaseException):
                    yield batch
                    raise message
                if message is None:
                    poller.unregister(listening.pop(descriptor))
                batch += message or ()
            ready = poller.poll(0)
        yield batch


def _next_message(inbox: Connection) -> _Message:
    try:
        message: _Message = inbox.recv()
    except (EOFError, OSError):
        return ToolError(
            "One of earbench's workers was killed, perhaps for want of memory. Finished cases "
            "are saved: try --resume with fewer --jobs."
        )
    return message


class _Drawer:
    def __init__(self, jobs: Iterator[Job], tickets: tuple[int, int]) -> None:
        self._jobs, self._tickets = jobs, tickets
        self._passed = 0

    def __call__(self) -> Job | None:
        number = int.from_bytes(os.read(self._tickets[0], _TICKET_BYTES))
        os.write(self._tickets[1], (number + 1).to_bytes(_TICKET_BYTES))
        skipped, self._passed = number - self._passed, number + 1
        return next(islice(self._jobs, skipped, None), None)


def _serve(
    draw: _Drawer, outbox: Connection, lifeline: int, make_crew: Callable[[], Crew]
) -> NoReturn:
    """Be a forked worker, which must never return to its parent's code or free its objects."""
    try:
        gc.freeze()
        # The parent decides what a signal means. Ignoring it here would be inherited by tools.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        crew = make_crew()
        crew.add(draw, outbox.send)
        os.read(lifeline, 1)
        crew.close()
    finally:
        os._exit(0)
