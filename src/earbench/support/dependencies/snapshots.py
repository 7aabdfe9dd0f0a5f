"""The saved states of a tool's dependencies during one run.

Snapshots lie in `dependencies/KEY/ID.json`, where the key stands for the tool's definition. They
may be deleted at any time, which only makes cases run again.
"""

import json
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from earbench.support.cache import write_atomically
from earbench.support.dependencies.states import Stamp
from earbench.support.lock import RunLock, is_held
from earbench.support.secrets.masker import KNOWN

_VERSION = 1
# Enough to go back and forth between several versions of a tool.
_MOST_KEPT = 8


@dataclass
class Snapshot:
    """`ids` starts with its own. The others are of earlier snapshots that are still valid."""

    ids: list[str]
    stamps: dict[str, Stamp] = field(default_factory=dict)
    digests: dict[str, str] = field(default_factory=dict)
    # The stamps on a cluster's workers, where those differ from this machine's.
    elsewhere: dict[str, list[Stamp]] = field(default_factory=dict)
    # What a Python tool's process imported of the user's own code, and the commands that it ran.
    modules: list[str] = field(default_factory=list)
    commands: list[list[str]] = field(default_factory=list)
    # What changed during the run, and the files that the tool writes itself.
    changed: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    # For each file that may be an output, how many starts in a row have changed it.
    rewrites: dict[str, int] = field(default_factory=dict)
    has_ended: bool = False


class SnapshotFolder:
    """The snapshots of one tool. Several runs may use it at the same time."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock: RunLock | None = None

    def load(self) -> list[Snapshot]:
        """Return the snapshots of the runs that are over, newest first."""
        snapshots = []
        for path in self._paths():
            with suppress(OSError, ValueError, TypeError, KeyError):
                data = json.loads(KNOWN.reveal(path.read_text()))
                if data.pop("version") == _VERSION and not is_held(path.with_suffix(".lock")):
                    snapshot = Snapshot(**data)
                    snapshot.stamps = {name: _stamp(x) for name, x in data["stamps"].items()}
                    for name, stamps in data["elsewhere"].items():
                        snapshot.elsewhere[name] = list(map(_stamp, stamps))
                    snapshots.append(snapshot)
        return snapshots

    def save(self, snapshot: Snapshot) -> None:
        """Write the snapshot of this run, which no other run uses until `release`."""
        if self._lock is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._lock = RunLock(self._path(snapshot, ".lock"))
        # Paths and commands may hold the value of an {env:NAME}, or a key.
        text = KNOWN.conceal(json.dumps({"version": _VERSION, **vars(snapshot)}))
        write_atomically(self._path(snapshot, ".json"), text.encode())

    def is_checked(self, snapshot: Snapshot) -> bool:
        """Whether the files were checked after the last output that carries this snapshot's id."""
        return not self._path(snapshot, ".unchecked").exists()

    def set_checked(self, snapshot: Snapshot, is_checked: bool) -> None:
        """Record that, without writing the whole snapshot again."""
        marker = self._path(snapshot, ".unchecked")
        if is_checked:
            marker.unlink(missing_ok=True)
        else:
            marker.touch()

    def release(self, snapshot: Snapshot, superseded: list[str]) -> None:
        """Let other runs use a snapshot, and delete those that it replaces and the oldest."""
        if self._lock is not None:
            self._lock.release()
            self._lock = None
        others = [path.stem for path in self._paths() if path.stem not in superseded]
        for name in (*superseded, *others[_MOST_KEPT:]):
            if not is_held(self._folder / f"{name}.lock"):
                for suffix in (".json", ".unchecked", ".lock"):
                    (self._folder / f"{name}{suffix}").unlink(missing_ok=True)

    def _paths(self) -> list[Path]:
        # An id starts with the time.
        return sorted(self._folder.glob("*.json"), reverse=True)

    def _path(self, snapshot: Snapshot, suffix: str) -> Path:
        return self._folder / f"{snapshot.ids[0]}{suffix}"


def _stamp(saved: list[int] | None) -> Stamp:
    return None if saved is None else tuple(saved)
