"""The child process in which a Python tool lives. It answers requests until its socket closes."""

import faulthandler
import os
import pickle
import resource
import socket
import sys
import time
import traceback
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from earbench import __version__
from earbench.audio import read_audio
from earbench.core.details.costs import Leak
from earbench.errors import AudioError, EarbenchError, ToolError
from earbench.runs import Problem, Timing
from earbench.support.dependencies.bytecode import distrusting_older_bytecode
from earbench.support.dependencies.tracing import Tracer, Use
from earbench.support.plugins import load_plugin
from earbench.support.seeding import seeded
from earbench.support.user_code import attribute_of, load_module, parameters_of
from earbench.tools.leaks import trace_calls
from earbench.tools.python.messages import Notice, receive, send
from earbench.tools.python.values import plain_data

_TRACE_FOR_S = 20
# The socket to the parent. It is empty in any process but a supervised child.
_parent: list[socket.socket] = []


@dataclass(frozen=True)
class Load:
    """Import `file.py:function`, `module:function` or the name of a built-in."""

    entry: str


@dataclass(frozen=True)
class Change:
    """Have a built-in identifier "store" or "delete" references."""

    step: str
    references: tuple[Path, ...]
    index: Path


@dataclass(frozen=True)
class Process:
    """Run the tool on one recording."""

    path: Path
    config: Mapping[str, Any]
    sample_rate: int | None = None
    mono: bool = True
    # Applied to the value that the tool returns.
    conversion: Callable[[Any], Any] = plain_data
    seed: int = 0
    # If given, the tool is called with this instead of the recording.
    text: str | None = None
    # For a tool that asks for its `metadata`: the recording itself, and its row of the table.
    source: Path | None = None
    metadata: Mapping[str, str] | None = None


Call = Change | Process


@dataclass(frozen=True)
class Trace:
    """Make several calls, and find what each of them leaks."""

    calls: tuple[Call, ...]


@dataclass(frozen=True)
class Make:
    """Call a pickled function, and keep the object that it returns."""

    function: bytes
    # The parent's `sys.path`, which a script may have added to.
    import_path: tuple[str, ...]


@dataclass(frozen=True)
class Apply:
    """Call a function with the object that was made, and answer with its result."""

    function: Callable[[Any], Any]


@dataclass(frozen=True)
class Raised:
    """The answer to a `Make` or an `Apply` that raised an `EarbenchError`."""

    kind: type[EarbenchError]
    message: str


@dataclass(frozen=True)
class Used:
    """Sent before an answer: what the tool has imported, opened or started since the last one."""

    uses: list[Use]


Request = Load | Call | Trace | Make | Apply


def notify(notice: Notice) -> None:
    """Tell the supervising process, if there is one, that the work goes on."""
    for connection in _parent:
        send(connection, pickle.dumps(notice))


def _metadata(call: Process) -> dict[str, Any]:
    from earbench.metadata.times import start_of, time_values

    path = call.source or call.path
    start = start_of(path.name, path)
    known = {"file": str(path), "folder": path.parent.name, "start": start}
    return known | time_values(start) | dict(call.metadata or {})


# What a function gets if it has a parameter of that name.
_ASKABLE: dict[str, Callable[[Process], Any]] = {
    "path": lambda call: call.path,
    "metadata": _metadata,
}


class _Host:
    _tool: Any
    _asks: Sequence[str] = ()

    def answer(self, request: Request) -> Any:
        if isinstance(request, Make | Apply):
            return self._make_or_apply(request)
        if isinstance(request, Load):
            # Seeded, so that weights drawn at random are the same in every worker.
            with seeded(0):
                return self._load(request.entry)
        call = request.calls[0] if isinstance(request, Trace) else request
        with seeded(call.seed if isinstance(call, Process) else 0):
            return self._traced(request.calls) if isinstance(request, Trace) else self._timed(call)

    def _make_or_apply(self, request: Make | Apply) -> Any:
        try:
            if isinstance(request, Apply):
                return request.function(self._tool)
            sys.path[:] = request.import_path
            self._tool = pickle.loads(request.function)()
        except EarbenchError as error:
            kinds = (AudioError, ToolError, EarbenchError)
            return Raised(next(kind for kind in kinds if isinstance(error, kind)), str(error))
        return None

    def _load(self, entry: str) -> str | None:
        """Return the tool's version, if it states one."""
        source, _, attribute = entry.rpartition(":")
        self._is_builtin = not source
        if self._is_builtin:
            self._tool = load_plugin("tools", entry)
            is_ours = self._tool.__name__.startswith("earbench.")
            return __version__ if is_ours else _version(self._tool)
        module = load_module(source)
        self._tool = attribute_of(module, attribute, where=source)
        parameters = parameters_of(self._tool) or []
        # One with a default of its own, such as the path of some weights, is a setting.
        self._asks = [
            x.name
            for x in parameters
            if x.name in _ASKABLE and (x.default is None or x.default is x.empty)
        ]
        self._takes_no_samples = bool(parameters) and parameters[0].name == "path"
        return _version(module)

    def _call(self, call: Call) -> Any:
        if isinstance(call, Change):
            getattr(self._tool, call.step)(call.references, call.index)
            return None
        if call.text is not None:
            value = self._tool(call.text, **call.config)
        elif self._is_builtin:
            value = self._tool.detect(call.path, **call.config)
        else:
            asked = {name: _ASKABLE[name](call) for name in self._asks if name not in call.config}
            if "path" in asked and self._takes_no_samples:
                value = self._tool(**asked, **call.config)
            else:
                audio = read_audio(call.path, sample_rate=call.sample_rate, mono=call.mono)
                value = self._tool(audio.samples, audio.sample_rate, **asked, **call.config)
        # Converted before the clock stops, as a generator does its work only now.
        return call.conversion(value)

    def _timed(self, call: Call) -> tuple[Any, Timing, None]:
        _reset_peak_memory()
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        wall, cpu = time.perf_counter(), time.process_time()
        value = self._call(call)
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        after, peak_mb = resource.getrusage(resource.RUSAGE_CHILDREN), _peak_memory_mb()
        cpu += after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
        if peak_mb and after != before:
            # The system keeps only the largest child so far, which may be an earlier call's.
            peak_mb = max(peak_mb, after.ru_maxrss * 1024 / 1e6)
        return value, Timing(wall, cpu, peak_mb), None

    def _traced(self, calls: tuple[Call, ...]) -> tuple[Any, None, list[Leak] | None]:
        # Each call gets a copy, since a path keeps what was worked out from it.
        copies = (partial(self._call, pickle.loads(pickle.dumps(call))) for call in calls)
        leaks = trace_calls(copies, _TRACE_FOR_S)
        value = self._call(calls[0]) if isinstance(calls[0], Process) else None
        return value, None, leaks


def _version(module: object) -> str | None:
    return str(getattr(module, "__version__", "")) or None


def _reset_peak_memory() -> None:
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def _peak_memory_mb() -> float | None:
    """Unlike `ru_maxrss`, this figure does not start from the parent's."""
    with suppress(OSError, IndexError):
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e6
    return None


def _problem(error: Exception) -> Problem:
    if isinstance(error, EarbenchError):
        return Problem("input" if isinstance(error, AudioError) else "tool", str(error))
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename == __file__:
        frames = frames.tb_next
    traceback.print_exception(type(error), error, frames)
    summary = traceback.format_exception_only(error)[-1].strip()[:500]
    return Problem("tool", f"the tool raised {summary}")


def main() -> None:
    """Serve on the socket whose descriptor is the first argument. Print to the second, if given."""
    host = _Host()
    connection = socket.socket(fileno=int(sys.argv[1]))
    connection.set_inheritable(False)
    _parent.append(connection)
    if len(sys.argv) > 2:
        _print_to(int(sys.argv[2]))
    sys.argv = sys.argv[:1]
    tracer = None
    with suppress(EOFError, ConnectionError), distrusting_older_bytecode():
        while True:
            request = pickle.loads(receive(connection))
            if isinstance(request, Load):
                tracer = Tracer()
            try:
                reply = pickle.dumps(host.answer(request))
            except Exception as error:
                reply = pickle.dumps(_problem(error))
            sys.stdout.flush()
            sys.stderr.flush()
            if tracer and (uses := tracer.take(_paths_given(request))):
                send(connection, pickle.dumps(Used(uses)))
            send(connection, reply)


def _paths_given(request: Request) -> set[str]:
    """Return the recordings and the index of a request, which are no part of the tool."""
    if isinstance(request, Trace):
        return {path for call in request.calls for path in _paths_given(call)}
    paths: list[object] = []
    if isinstance(request, Change):
        paths = [*request.references, request.index]
    elif isinstance(request, Process):
        paths = [request.path, request.source, request.config.get("index")]
    return {os.path.normpath(path.absolute()) for path in paths if isinstance(path, Path)}


def _print_to(descriptor: int) -> None:
    os.dup2(descriptor, 1)
    os.dup2(descriptor, 2)
    os.close(descriptor)
    sys.stdout = sys.stderr
    # After a crash in native code, this shows the line of Python that it was on.
    faulthandler.enable()
