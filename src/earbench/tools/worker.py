"""The child process in which a Python tool lives. It answers requests until its socket closes."""

import pickle
import socket
import sys
import time
import traceback
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from earbench import __version__
from earbench.audio import read_audio
from earbench.errors import AudioError, EarbenchError
from earbench.formats import events_from_records
from earbench.plugins import load_plugin
from earbench.runs import Problem, Timing
from earbench.user_code import attribute_of, load_module


@dataclass(frozen=True)
class Load:
    """Import `file.py:function`, `module:function` or the name of a built-in."""

    entry: str


@dataclass(frozen=True)
class Store:
    """Have a built-in identifier store its references."""

    references: tuple[Path, ...]
    index: Path


@dataclass(frozen=True)
class Detect:
    """Run the tool on one recording."""

    path: Path
    config: Mapping[str, Any]
    sample_rate: int | None = None
    mono: bool = True
    columns: Mapping[str, str] = field(default_factory=dict)


Request = Load | Store | Detect


class _Host:
    def answer(self, request: Request) -> Any:
        if isinstance(request, Load):
            return self._load(request.entry)
        if isinstance(request, Store):
            return self._tool.store(request.references, request.index)
        return self._detect(request)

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
        return _version(module)

    def _detect(self, request: Detect) -> Any:
        _reset_peak_memory()
        wall, cpu = time.perf_counter(), time.process_time()
        if self._is_builtin:
            records = self._tool.detect(request.path, **request.config)
        else:
            audio = read_audio(request.path, sample_rate=request.sample_rate, mono=request.mono)
            records = self._tool(audio.samples, audio.sample_rate, **request.config)
        # Read before the clock stops, as a generator does its work only now.
        events = events_from_records(
            records, name="what the tool returned", columns=request.columns or None
        )
        wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
        return events, Timing(wall, cpu, _peak_memory_mb())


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
    """Serve on the socket whose descriptor is the first argument."""
    host = _Host()
    connection = socket.socket(fileno=int(sys.argv[1]))
    connection.set_inheritable(False)
    sys.argv = sys.argv[:1]
    with connection.makefile("rb") as requests, suppress(EOFError):
        while True:
            request = pickle.load(requests)
            try:
                reply = pickle.dumps(host.answer(request))
            except Exception as error:
                reply = pickle.dumps(_problem(error))
            sys.stdout.flush()
            sys.stderr.flush()
            connection.sendall(reply)
