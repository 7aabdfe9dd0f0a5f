"""Running a user's model or function in a supervised child, outside a suite.

`render`, `latency` and `--embed` use this. The child is a fresh interpreter, never a fork, so it
can use a GPU. What the user's code prints goes straight to this process's stderr.
"""

import pickle
import sys
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, Generic, TypeVar

from earbench.errors import EarbenchError, ToolError
from earbench.runs import Problem
from earbench.support.progress import Progress
from earbench.targets.local import LocalTarget
from earbench.tools.python.supervisor import Supervisor
from earbench.tools.python.worker import Apply, Make, Raised
from earbench.tools.supervision import Allowance

Hosted = TypeVar("Hosted")
Answer = TypeVar("Answer")


class CannotLoadError(ToolError):
    """The user's code broke while it was loading, so no later call can work."""


class Host(Generic[Hosted]):
    """Applies functions to an object that was made from a user's code. This one does so here."""

    def __init__(self, hosted: Hosted) -> None:
        self._hosted = hosted

    def apply(
        self,
        function: Callable[[Hosted], Answer],
        duration: float = 0,
        progress: Progress | None = None,
    ) -> Answer:
        """Return `function(object)`, with the time that `duration` seconds of audio are allowed.

        In a child, the function and its answer must be picklable, and a crash or a time-out
        raises `ToolError`. The next call then finds the object made anew.
        """
        return function(self._hosted)


class ChildHost(Host[Hosted]):
    """Applies functions in a supervised child process."""

    def __init__(self, name: str, supervisor: Supervisor, allowance: Allowance) -> None:
        self._name, self._supervisor, self._allowance = name, supervisor, allowance

    def apply(
        self,
        function: Callable[[Hosted], Answer],
        duration: float = 0,
        progress: Progress | None = None,
    ) -> Answer:
        limits = self._allowance.limits([duration])
        answer: Any = self._supervisor.ask(Apply(function), limits, progress=progress)
        if isinstance(answer, Raised):
            raise answer.kind(answer.message)
        if isinstance(answer, Problem):
            failure = CannotLoadError if answer.cannot_start else ToolError
            raise failure(f"{self._name}: {answer.message}")
        return answer  # type: ignore[no-any-return]


@contextmanager
def hosting(
    name: str, make: Callable[[], Hosted], allowance: Allowance, *, has_secrets: bool = False
) -> Iterator[Host[Hosted]]:
    """Call `make` in a child process, and keep what it returns there.

    What the running script or notebook defines, named as `__main__:name`, exists only in this
    process, and so stays in it. What the child prints is shown, unless it `has_secrets` to repeat.
    """
    if name.startswith("__main__:"):
        yield Host(make())
        return
    try:
        request = Make(pickle.dumps(make), tuple(sys.path))
    except (pickle.PicklingError, AttributeError, TypeError) as error:
        raise EarbenchError(
            f"{name}: its settings cannot be sent to the process that it runs in ({error}). "
            "Give plain values, and make other objects in the model's own file."
        ) from error
    allowance = replace(allowance, is_from_flags=True)
    with closing(LocalTarget()) as target:
        supervisor = Supervisor(
            request, Path.cwd(), target, allowance, shows_output=not has_secrets
        )
        with closing(supervisor):
            yield ChildHost(name, supervisor, allowance)
