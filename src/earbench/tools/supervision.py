"""The limits that a tool runs under, and the words for how it broke."""

import signal
from dataclasses import dataclass

from earbench.errors import EarbenchError, ToolError
from earbench.runs import Problem
from earbench.targets import Limits, Outcome

DEFAULT_OUTPUT_MB = 100
_BASE_TIMEOUT_S = 60
_TIMEOUT_PER_AUDIO_S = 2
# Tools also write pictures and cut audio, so their folder may hold more than their results.
_FOLDER_TO_STREAM = 20
_TAIL_LINES = 12
_TAIL_BYTES = 2000


@dataclass(frozen=True)
class Allowance:
    """How long a tool may take on one recording, and how much it may write."""

    timeout_s: float | None = None
    output_mb: float = DEFAULT_OUTPUT_MB

    def limits(self, durations: list[float]) -> Limits:
        """Return the limits for one start on recordings of these lengths."""
        usual = _BASE_TIMEOUT_S + _TIMEOUT_PER_AUDIO_S * sum(durations)
        timeout = self.timeout_s * len(durations) if self.timeout_s else usual
        stream_bytes = round(self.output_mb * 1e6)
        return Limits(timeout, stream_bytes, stream_bytes * _FOLDER_TO_STREAM)


def problem_of(outcome: Outcome, limits: Limits) -> Problem:
    """Say how a program that did not succeed ended."""
    if outcome.ending == "timeout":
        message = f"timed out after {limits.timeout_s:.4g} s. If it needs longer, raise `timeout`."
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
