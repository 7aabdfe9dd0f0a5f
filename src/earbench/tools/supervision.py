"""The limits that a tool runs under, and the words for how it broke."""

import math
import signal
from dataclasses import dataclass, replace

from earbench.errors import EarbenchError, ToolError
from earbench.runs import Problem
from earbench.targets.target import Limits, Outcome

DEFAULT_OUTPUT_MB = 100
_BASE_TIMEOUT_S = 60
_TIMEOUT_PER_AUDIO_S = 2
# Loading may mean downloading weights, or compiling for a GPU.
_LOAD_TIMEOUT_S = 600
# The system's timers overflow at about 25 days.
_LONGEST_TIMEOUT_S = 2_000_000
# Tools also write pictures and cut audio, so their folder may hold more than their results.
_FOLDER_TO_STREAM = 20
_TAIL_LINES = 12
_TAIL_BYTES = 2000


@dataclass(frozen=True)
class Allowance:
    """How long a tool may take to load and on one recording, and how much it may write."""

    timeout_s: float | None = None
    output_mb: float = DEFAULT_OUTPUT_MB
    load_timeout_s: float | None = None
    # Whether messages should name a command's flags instead of a suite's keys.
    is_from_flags: bool = False

    def __post_init__(self) -> None:
        for seconds in (self.timeout_s, self.load_timeout_s):
            if seconds is not None and (math.isnan(seconds) or seconds <= 0):
                raise EarbenchError(f"A time limit must be above 0 seconds, not {seconds:g}.")

    def limits(self, durations: list[float]) -> Limits:
        """Return the limits for one call on recordings of these lengths."""
        usual = _BASE_TIMEOUT_S + _TIMEOUT_PER_AUDIO_S * sum(durations)
        timeout = self.timeout_s * len(durations) if self.timeout_s else usual
        stream_bytes = round(self.output_mb * 1e6)
        timeout = min(timeout, _LONGEST_TIMEOUT_S)
        return Limits(timeout, stream_bytes, stream_bytes * _FOLDER_TO_STREAM)

    def program_limits(self, durations: list[float]) -> Limits:
        """Return the limits for one start of a program, which loads anew each time."""
        limits = self.limits(durations)
        timeout = limits.timeout_s + (self.load_timeout_s or 0)
        return replace(limits, timeout_s=min(timeout, _LONGEST_TIMEOUT_S))

    def loading_limits(self, working: Limits) -> Limits:
        """Return the limits for loading Python code. By default they are at least a call's."""
        timeout = self.load_timeout_s or max(_LOAD_TIMEOUT_S, working.timeout_s)
        return replace(working, timeout_s=min(timeout, _LONGEST_TIMEOUT_S))

    def setting(self, *, is_loading: bool) -> str:
        """Name the flag or key that sets a time limit."""
        if self.is_from_flags:
            return "--load-timeout" if is_loading else "--timeout"
        return "`load_timeout`" if is_loading else "`timeout`"


def problem_of(outcome: Outcome, limits: Limits, setting: str = "`timeout`") -> Problem:
    """Say how a program that did not succeed ended. `setting` is what sets its time limit."""
    if outcome.ending == "timeout":
        message = f"timed out after {limits.timeout_s:.4g} s. If it needs longer, raise {setting}."
    elif outcome.ending == "flood":
        message = (
            f"flooded its output (the limit is {limits.stream_bytes / 1e6:g} MB a stream, and "
            f"{_FOLDER_TO_STREAM} times that in files). If that is meant, raise `max_output_mb`."
        )
    elif outcome.status < 0:
        message = f"was killed by signal {-outcome.status} ({signal.strsignal(-outcome.status)})."
    else:
        message = f"exited with code {outcome.status}."
    return Problem("tool", f"the tool {message}", tail(outcome.stderr), outcome.ending == "timeout")


def as_error(what: str, problem: Problem) -> EarbenchError:
    """Make an error of a problem that ends a tool's set-up or tear-down."""
    failure = EarbenchError if problem.blame == "input" else ToolError
    return failure("\n".join(filter(None, [f"{what}: {problem.message}", problem.stderr])))


def tail(stream: bytes | bytearray) -> str:
    """Return the last few lines that a program wrote."""
    lines = stream[-_TAIL_BYTES:].decode(errors="replace").splitlines()
    return "\n".join([line for line in lines if line.strip()][-_TAIL_LINES:])
