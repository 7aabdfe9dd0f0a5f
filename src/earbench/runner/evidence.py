"""What a job finds out about its tool's dependencies, for the coordinator to act on."""

from dataclasses import dataclass, field
from typing import Any, Protocol, runtime_checkable

from earbench.support.dependencies.outputs import Change
from earbench.support.dependencies.states import stamp
from earbench.support.dependencies.tracing import Use
from earbench.tools.tool import Workspace


@dataclass(frozen=True)
class Tracking:
    """How the cases of one tool, condition and target are tied to snapshots of their files."""

    # This run's snapshots: the tool's, then the condition's if it has any files.
    ids: tuple[str, ...]
    # These, and the earlier snapshots that still hold.
    valid_ids: frozenset[str]
    # The files that each start of the tool may be seen to change.
    observed: tuple[str, ...] = ()
    # Names the tool in the cache of outputs. Without it, the cache is not used.
    cache_key: str | None = None
    # Whether the tool sees the recording's path, and not only its samples.
    sees_path: bool = True


@dataclass
class Evidence:
    """Comes with a case whose tool ran. The first case of a batch has its `starts` and `uses`."""

    # Those of the case's `Tracking`.
    ids: tuple[str, ...] = ()
    # The recording, and its companion if it has one.
    files: tuple[str, ...] = ()
    starts: list[list[Change]] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    # The key and content of the output, to be cached once its dependencies have been checked.
    entry: tuple[str, list[Any]] | None = None


@runtime_checkable
class _Traced(Protocol):
    uses: list[Use]
    requests: int


class Observer:
    """Looks at a tool's files and its child process before and after the tool runs."""

    def __init__(self, tracking: Tracking, workspace: Workspace) -> None:
        self._tracking, self._workspace = tracking, workspace
        self._stamps = [stamp(name) for name in tracking.observed]
        self._requests = {name: child.requests for name, child in self._children().items()}

    def add_to(self, evidence: Evidence) -> None:
        """Record what has happened since this was made."""
        before = zip(self._tracking.observed, self._stamps, strict=True)
        evidence.starts.append([Change(name, state, stamp(name)) for name, state in before])
        reported = self._workspace.reported
        for name, child in self._children().items():
            # Several tools may share a child, and each depends on all that it has loaded.
            if child.requests != self._requests.get(name):
                key = self._tracking.ids[0], name
                evidence.uses += child.uses[reported.get(key, 0) :]
                reported[key] = len(child.uses)

    def _children(self) -> dict[str, _Traced]:
        residents = self._workspace.residents.items()
        return {name: child for name, child in residents if isinstance(child, _Traced)}
