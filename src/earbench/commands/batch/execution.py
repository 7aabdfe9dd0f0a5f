"""Running one of a spec's commands, on the host or on a device."""

from collections.abc import Mapping, Sequence

from earbench.commands.batch.metric_lines import Observed
from earbench.errors import EarbenchError, ToolError
from earbench.runs import Problem
from earbench.support.secrets.named import hide_in_command
from earbench.targets.target import Limits, Outcome, Target, TargetLostError
from earbench.tools.supervision import DEFAULT_OUTPUT_MB, problem_of, tail

_STREAM_BYTES = DEFAULT_OUTPUT_MB * 10**6


class CommandError(EarbenchError):
    """A command of a spec did not succeed."""

    def __init__(self, problem: Problem, words: Sequence[str] = ()) -> None:
        super().__init__(problem.message)
        self.problem, self.command = problem, hide_in_command(words) or None

    @classmethod
    def of(cls, error: EarbenchError | OSError, words: Sequence[str] = ()) -> "CommandError":
        """Say of any error who is to blame for it."""
        if isinstance(error, CommandError):
            return error
        message = str(error)
        if isinstance(error, OSError) and error.strerror:
            # Of a copy's two files, it is the second that has no room.
            name = error.filename2 or error.filename
            message = f"{name}: " * bool(name) + f"{error.strerror}."
        return cls(Problem("tool" if isinstance(error, ToolError) else "input", message), words)


def run_command(
    target: Target,
    words: Sequence[str],
    folder: str,
    timeout_s: float,
    observed: Observed,
    *,
    measure_memory: bool = False,
    environment: Mapping[str, str] | None = None,
) -> Outcome:
    """Run a command that must succeed, and take in its metric lines."""
    limits = Limits(timeout_s, _STREAM_BYTES)
    try:
        outcome = target.run(
            words, folder, limits, measure_memory=measure_memory, environment=environment
        )
    except TargetLostError:
        raise
    except ToolError as error:
        raise CommandError.of(error, words) from error
    if outcome.ending != "exited" or outcome.status:
        message = problem_of(outcome, limits).message.replace("the tool", "the command", 1)
        if outcome.ending == "timeout":
            message = message.replace(
                "`timeout`", "--timeout, or the spec's `timeout` if it has one"
            )
        elif outcome.ending == "flood":
            message = f"the command printed over {DEFAULT_OUTPUT_MB} MB. Have it write a file."
        problem = Problem("tool", message, tail(outcome.stderr), outcome.ending == "timeout")
        raise CommandError(problem, words)
    observed.read(outcome.stdout)
    observed.read(outcome.stderr)
    return outcome
