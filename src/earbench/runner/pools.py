"""Running workers in threads or in forked processes.

A worker keeps its tools loaded between jobs, which sets this apart from mapping a plain function
(`support.parallel`). Jobs are made only as they are taken, and are never pickled. Cases come back
in batches, in the order in which they finish. Closing the generator stops the jobs under way.
"""

import gc
import os
import queue
import select
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice
from multiprocessing.connection import Connection, Pipe
from typing import NoReturn

from earbench.errors import ToolError
from earbench.runner.job import Finished, Job
from earbench.runner.worker import Worker
from earbench.support.lifeline import Lifeline
from earbench.support.parallel import picklable_error

_STOP_WITHIN_S = 2
_COUNTER_BYTES = 8
_GATHER_S = 0.02
_MOST_GATHERED = 500

# What a thread sends: the results of a job, what went wrong, or None when it has no more jobs.
_Message = list[Finished] | Exception | None
# Some jobs, and how many threads take them.
Lane = tuple[Iterable[Job], int]
Batches = Generator[list[Finished], None, None]


def in_threads(make_worker: Callable[[], Worker], lanes: Sequence[Lane]) -> Batches:
    """Run jobs in threads of this process, which share one worker."""
    messages: queue.SimpleQueue[_Message] = queue.SimpleQueue()
    with closing(_Threads(make_worker(), messages.put)) as threads:
        for jobs, count in lanes:
            threads.start(jobs, count)
        running = sum(count for _, count in lanes)
        while running:
            received = [messages.get(), *(messages.get() for _ in range(messages.qsize()))]
            running -= received.count(None)
            yield from _as_batch(received)


def in_forks(make_worker: Callable[[], Worker], jobs: Iterable[Job], count: int) -> Batches:
    """Run jobs in forked processes, each with its own worker. Forking is safe only on Linux.

    Each process goes through its own copy of `jobs`, so making them must be repeatable and have no
    side effect. All stop when the lifeline closes, even if this process was killed.
    """
    counter, lifeline = os.pipe(), Lifeline()
    os.write(counter[1], bytes(_COUNTER_BYTES))
    pids: list[int] = []
    inboxes: list[Connection] = []
    try:
        for _ in range(count):
            inbox, outbox = Pipe(duplex=False)
            inboxes.append(inbox)
            with outbox:
                if not (pid := os.fork()):
                    for inherited in inboxes:
                        inherited.close()
                    _serve(make_worker, _untaken_jobs(jobs, counter), outbox, lifeline)
            pids.append(pid)
        yield from _receive(inboxes)
    finally:
        lifeline.close()
        for descriptor in counter:
            os.close(descriptor)
        for inbox in inboxes:
            inbox.close()
        for pid in pids:
            os.waitpid(pid, 0)


class _Threads:
    """Daemon threads, so that a job that cannot be stopped does not hold up Ctrl-C."""

    def __init__(self, worker: Worker, send: Callable[[_Message], None]) -> None:
        self._worker, self._send = worker, send
        self._busy: set[threading.Thread] = set()
        self._taking = threading.Lock()
        self._is_stopping = False

    def start(self, jobs: Iterable[Job], count: int) -> None:
        pending = iter(jobs)
        for _ in range(count):
            thread = threading.Thread(target=self._work, args=[pending], daemon=True)
            self._busy.add(thread)
            thread.start()

    def close(self) -> None:
        self._is_stopping = True
        with closing(self._worker):
            if busy := list(self._busy):
                self._worker.stop()
            for thread in busy:
                # Ctrl-C may have come before the thread was started.
                with suppress(RuntimeError):
                    thread.join(_STOP_WITHIN_S / len(busy))

    def _work(self, pending: Iterator[Job]) -> None:
        failure: Exception | None = None
        try:
            while not self._is_stopping:
                with self._taking:
                    job = next(pending, None)
                if job is None:
                    break
                results = self._worker.run(job)
                # A job that was stopped has not failed.
                if not self._is_stopping:
                    self._send(results)
        except Exception as error:
            failure = picklable_error(error)
        finally:
            self._busy.discard(threading.current_thread())
            # Nobody may be listening any more.
            with suppress(OSError):
                self._send(failure)


def _as_batch(messages: list[_Message]) -> Iterator[list[Finished]]:
    """Yield the results as one list, so that they are saved, and then raise any error."""
    yield [result for message in messages if isinstance(message, list) for result in message]
    for message in messages:
        if isinstance(message, Exception):
            raise message


def _receive(inboxes: list[Connection]) -> Iterator[list[Finished]]:
    poller = select.poll()
    listening = {inbox.fileno(): inbox for inbox in inboxes}
    for descriptor in listening:
        poller.register(descriptor, select.POLLIN)
    while listening:
        began = time.monotonic()
        ready = poller.poll()
        # Results that come in quick succession are cheaper to save together.
        if time.monotonic() - began < _GATHER_S / 2:
            time.sleep(_GATHER_S)
        received: list[_Message] = []
        while ready and len(received) < _MOST_GATHERED:
            for descriptor, _ in ready:
                received.append(_next_message(listening[descriptor]))
                if not isinstance(received[-1], list):
                    poller.unregister(listening.pop(descriptor))
            ready = poller.poll(0)
        yield from _as_batch(received)


def _next_message(inbox: Connection) -> _Message:
    try:
        message: _Message = inbox.recv()
    except (EOFError, OSError):
        return ToolError(
            "One of earbench's workers was killed, perhaps for want of memory. Finished cases "
            "are saved: try --resume with fewer --jobs."
        )
    return message


def _untaken_jobs(jobs: Iterable[Job], counter: tuple[int, int]) -> Iterator[Job]:
    """Yield the jobs that no other process has taken. The pipe holds the next job's number."""
    pending, passed = iter(jobs), 0
    while True:
        number = int.from_bytes(os.read(counter[0], _COUNTER_BYTES))
        os.write(counter[1], (number + 1).to_bytes(_COUNTER_BYTES))
        if (job := next(islice(pending, number - passed, None), None)) is None:
            return
        passed = number + 1
        yield job


def _serve(
    make_worker: Callable[[], Worker], jobs: Iterable[Job], outbox: Connection, lifeline: Lifeline
) -> NoReturn:
    """Run in a fork, which must never return to the parent's code or free its objects."""
    try:
        gc.freeze()
        # The parent decides what a signal means. Ignoring it here would be inherited by tools.
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: None)
        with closing(_Threads(make_worker(), outbox.send)) as threads:
            threads.start(jobs, 1)
            lifeline.wait()
    finally:
        os._exit(0)
