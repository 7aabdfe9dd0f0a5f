"""Keeping a Python tool's child process alive, and replacing it after a crash or time-out."""

import os
import pickle
import socket
import sys
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from earbench.runs import Problem
from earbench.support.dependencies.tracing import UNTRACED, Use
from earbench.support.progress import Progress
from earbench.targets.local import LocalTarget
from earbench.targets.memory import TreeSampler
from earbench.targets.process import Process
from earbench.targets.target import Ending, Limits
from earbench.tools.python.messages import Notice, receive, send
from earbench.tools.python.worker import Load, Make, Raised, Request, Used
from earbench.tools.supervision import Allowance, problem_of, tail

# -P keeps the suite's folder from shadowing earbench's imports; -B leaves no bytecode there.
_WORKER = (
    sys.executable,
    "-P",
    "-B",
    "-c",
    "from earbench.tools.python.worker import main; main()",
)


class Supervisor:
    """One child process with one tool loaded in it. A tool that fails to load is not tried again.

    With `shows_output`, the child prints to this process's stderr.
    """

    def __init__(
        self,
        load: Load | Make,
        folder: Path,
        target: LocalTarget,
        allowance: Allowance,
        *,
        shows_output: bool = False,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        self._load_request, self._folder, self._target = load, folder, target
        self._allowance, self._shows_output = allowance, shows_output
        self._child: tuple[Process, socket.socket] | None = None
        self._variables = dict(variables or {})
        self._is_loading = False
        self._load_failure: Problem | Raised | None = None
        self.version: str | None = None
        # The memory of the child's process tree, during the last request that measured it.
        self.tree: TreeSampler | None = None
        # All that its children have imported, opened and started, and how often it was asked.
        self.uses: list[Use] = []
        self.requests = 0

    def ask(
        self,
        request: Request,
        limits: Limits,
        *,
        measure_memory: bool = False,
        progress: Progress | None = None,
    ) -> Any:
        """Return the child's answer, or the `Problem` that prevented one."""
        self.requests += 1
        if self._child is None and self._load_failure is None:
            self._load(limits)
        self.tree = self._child[0].sample_tree() if self._child and measure_memory else None
        if self._load_failure:
            return self._load_failure
        answer = self._exchange(request, limits, progress)
        # A model may also be loaded in the course of a request.
        if self._is_loading and isinstance(answer, Problem):
            return self._give_up(answer)
        self._is_loading = False
        return answer

    def close(self) -> None:
        """End the child."""
        if self._child:
            process, connection = self._child
            connection.close()
            # A moment to finish properly, so that the tool's own files are flushed.
            ending = process.wait(Limits(timeout_s=1, stream_bytes=1 << 20))
            self._target.end(process, ending or "exited")
            self._child = None

    def _load(self, limits: Limits) -> None:
        ours, theirs = socket.socketpair()
        with theirs, ExitStack() as copies:
            descriptors = [theirs.fileno()]
            if self._shows_output:
                descriptors.append(os.dup(2))
                copies.callback(os.close, descriptors[-1])
            # Otherwise the order of a set of strings would differ from worker to worker.
            environment = {"PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED", "0")}
            # ONNX Runtime's log of its own use would count as a file of the tool's that changed.
            environment["ORT_DISABLE_TELEMETRY"] = os.environ.get("ORT_DISABLE_TELEMETRY", "1")
            process = self._target.start(
                [*_WORKER, *map(str, descriptors)],
                str(self._folder),
                keep_fds=descriptors,
                environment=environment | self._variables,
            )
        self._child = process, ours
        self._is_loading = True
        loading = self._allowance.loading_limits(limits)
        answer = self._exchange(self._load_request, loading)
        if isinstance(answer, Problem | Raised):
            self._give_up(answer)
        else:
            self.version, self._is_loading = answer, False

    def _give_up(self, failure: Problem | Raised) -> Problem | Raised:
        if isinstance(failure, Problem):
            is_said = "while loading" in failure.message
            message = failure.message if is_said else f"while loading, {failure.message}"
            failure = replace(failure, message=message, cannot_start=True)
        self._load_failure = failure
        self.close()
        return failure

    def _exchange(self, request: Request, limits: Limits, progress: Progress | None = None) -> Any:
        assert self._child
        process, connection = self._child
        # The child works in the suite's folder, whose size is not its doing.
        working = limits = replace(limits, folder_bytes=None)
        process.stdout.clear()
        process.stderr.clear()
        ending: Ending | None = None
        with suppress(EOFError, OSError, pickle.UnpicklingError):
            connection.settimeout(limits.timeout_s)
            send(connection, pickle.dumps(request))
            while (ending := process.wait(limits, or_readable=connection.fileno())) is None:
                answer = pickle.loads(receive(connection))
                if isinstance(answer, Used):
                    self.uses += answer.uses
                    continue
                if not isinstance(answer, Notice):
                    process.drain()
                    if isinstance(answer, Problem):
                        return replace(answer, stderr=tail(process.stderr))
                    return answer
                self._is_loading = answer.is_loading
                limits = self._allowance.loading_limits(working) if answer.is_loading else working
                if progress and answer.total:
                    progress(answer.done, answer.total)
        self._child = None
        self.uses.append(UNTRACED)
        connection.close()
        outcome = self._target.end(process, ending or process.wait(limits) or "exited")
        return problem_of(outcome, limits, self._allowance.setting(is_loading=self._is_loading))
