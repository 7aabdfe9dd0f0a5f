"""Finding leaked memory: with valgrind in programs, and with tracemalloc in Python."""

import gc
import html
import re
import shutil
import sys
import time
import tracemalloc
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

from earbench.core.details.costs import Leak
from earbench.errors import EarbenchError

# How much slower a tool may be while it is traced.
SLOWDOWN = 50
_MOST_ORIGINS = 20
_FRAMES_SHOWN = 3
_PYTHON_FRAMES = 12
_LEAST_CALLS = 4
_SMALL_BYTES = 10_000
_LOST = re.compile(
    r"<kind>Leak_DefinitelyLost</kind>.*?<leakedbytes>(\d+)<(.*?)</stack>", re.DOTALL
)
_FRAME = re.compile(r"<frame>(.*?)</frame>", re.DOTALL)
_FIELD = re.compile(r"<(\w+)>([^<]*)</\1>")
_OWN_CODE = f"{Path(__file__).parents[1]}/"


def require_valgrind() -> None:
    """Find out that this machine has no valgrind."""
    if not shutil.which("valgrind"):
        raise EarbenchError(
            "--leaks needs valgrind to look into programs. Install it, or leave it out."
        )


def under_valgrind(words: Sequence[str], folder: str) -> list[str]:
    """Return a command that leaves a report in `folder` for each process of a program."""
    return [
        "valgrind",
        "--quiet",
        "--leak-check=full",
        "--show-leak-kinds=definite",
        "--undef-value-errors=no",
        "--vgdb=no",
        "--trace-children=yes",
        # Decoders that a tool calls are not the tool, and take minutes when they are traced.
        "--trace-children-skip=*/ffmpeg,*/ffprobe,*/sox",
        "--child-silent-after-fork=yes",
        "--xml=yes",
        f"--xml-file={folder.replace('%', '%%')}/%p.xml",
        *words,
    ]


def read_valgrind(reports: Iterable[bytes]) -> list[Leak] | None:
    """Return what was definitely lost, with all that only it held. None if nothing was checked."""
    lost: Counter[str] = Counter()
    is_checked = False
    for report in reports:
        text = report.decode(errors="replace")
        is_checked |= "<state>FINISHED</state>" in text
        for size, stack in _LOST.findall(text):
            lost[_origin(stack)] += int(size)
    return _largest(lost) if is_checked else None


def trace_calls(calls: Iterable[Callable[[], object]], patience_s: float) -> list[Leak] | None:
    """Return what every call but the first left behind, or None if there were too few.

    Small caches take many calls to fill. So calls go on while anything small still grows.
    """
    deadline = time.monotonic() + patience_s
    before = steady = None
    tracemalloc.start(_PYTHON_FRAMES)
    try:
        for number, call in enumerate(calls, 1):
            call()
            gc.collect()
            # Python's cache of attributes keeps thousands of names that are otherwise gone.
            getattr(sys, "_clear_internal_caches", sys._clear_type_cache)()
            held = _held(tracemalloc.take_snapshot())
            if before is not None:
                steady = held - before if steady is None else steady & (held - before)
                is_plain = all(size > _SMALL_BYTES for size in steady.values())
                if number >= _LEAST_CALLS and (is_plain or time.monotonic() > deadline):
                    break
            before = held
    finally:
        tracemalloc.stop()
    return None if steady is None else _largest(steady)


def _held(snapshot: tracemalloc.Snapshot) -> Counter[str]:
    """Put each block down to the innermost line that is not a library's, if there is one."""
    held: Counter[str] = Counter()
    for statistic in snapshot.statistics("traceback"):
        frames = list(reversed(statistic.traceback))
        if frames[0].filename not in (tracemalloc.__file__, __file__):
            own = (x for x in frames if not re.search(r"/lib/python|^<", x.filename))
            outside = next(own, frames[0])
            is_harness = outside.filename.startswith(f"{_OWN_CODE}tools/worker")
            held[str(frames[0] if is_harness else outside)] += statistic.size
    return held


def _origin(stack: str) -> str:
    frames = [dict(_FIELD.findall(frame)) for frame in _FRAME.findall(stack)]
    names = []
    for frame in (frame for frame in frames if "vgpreload" not in frame.get("obj", "")):
        has_line = "file" in frame and "line" in frame
        place = f"{frame['file']}:{frame['line']}" if has_line else Path(frame.get("obj", "")).name
        names.append(f"{frame.get('fn', '?')} ({place})")
        if frame.get("fn") == "main":
            break
    return html.unescape(" < ".join(names[:_FRAMES_SHOWN]))


def _largest(sizes: Counter[str]) -> list[Leak]:
    leaks = [Leak(size, origin) for origin, size in sizes.most_common(_MOST_ORIGINS)]
    rest = sizes.total() - sum(leak.size_bytes for leak in leaks)
    return [*leaks, Leak(rest, "elsewhere")] if rest else leaks
