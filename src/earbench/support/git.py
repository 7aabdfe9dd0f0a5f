"""Asking git about a repository, without changing its files, index, branches or stash."""

import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple, Self

from earbench.errors import EarbenchError

# Nothing is written beside the user's index, and none of the user's hooks runs.
_SETTINGS = ("fsmonitor=false", "splitIndex=false", "sparseCheckout=false", "hooksPath=/dev/null")
# Within a hook, these would point every command at the hook's repository.
LOCATING_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
_SUBMODULE_MODE = "160000"


class Commit(NamedTuple):
    """`time` is when it was committed, in seconds since 1970."""

    id: str
    time: int
    subject: str

    @property
    def short(self) -> str:
        """The start of its id."""
        return self.id[:7]


@dataclass(frozen=True)
class Repository:
    """A working folder that git tracks."""

    root: Path

    @classmethod
    def around(cls, path: Path) -> Self | None:
        """Return the repository that a file or folder lies in, if any."""
        real = Path(os.path.realpath(path))
        return next((cls(x) for x in (real, *real.parents) if os.path.lexists(x / ".git")), None)

    def commit(self, reference: str) -> Commit:
        """Look up a branch, a tag or anything else that git takes for a commit."""
        try:
            name = self._ask("rev-parse", "--verify", "--end-of-options", reference).strip()
            found = self._ask("rev-list", "-1", "--format=%ct %s", f"{name}^{{commit}}", "--")
        except EarbenchError as error:
            raise EarbenchError(
                f"{self.root} has no commit {reference!r}. In CI, fetch the history first. {error}"
            ) from error
        head, _, line = found.partition("\n")
        time, _, subject = line.strip().partition(" ")
        return Commit(head.split()[1], int(time), subject)

    def has_changes(self) -> bool:
        """Whether a tracked file differs from the last commit."""
        return bool(self._ask("status", "--porcelain", "--untracked-files=no"))

    def parents_since(self, good: Commit, bad: Commit) -> dict[str, list[str]]:
        """Return the commits that `bad` has and `good` lacks, each after its parents."""
        if self._ask("rev-list", "-1", good.id, f"^{bad.id}", "--") or good == bad:
            raise EarbenchError(
                f"{good.short} is not an ancestor of {bad.short}. Give one that is."
            )
        listed = self._ask(
            "rev-list", "--parents", "--topo-order", "--reverse", bad.id, f"^{good.id}", "--"
        )
        return {commit: parents for commit, *parents in map(str.split, listed.splitlines())}

    def write_commit(self, commit_id: str, folder: Path) -> None:
        """Write a commit's files into a folder, with those of the submodules that are here."""
        with TemporaryDirectory(dir=folder.parent) as scratch:
            own_index = {"GIT_INDEX_FILE": f"{scratch}/index"}
            self._ask("read-tree", commit_id, variables=own_index)
            self._ask("checkout-index", "--all", f"--prefix={folder}/", variables=own_index)
            entries = self._entries(own_index)
        for name, (mode, content) in entries.items():
            if mode == _SUBMODULE_MODE and os.path.lexists(self.root / name / ".git"):
                Repository(self.root / name).write_commit(content, folder / name)

    def tracked(self) -> list[str]:
        """List the files that git tracks now, by their paths from the root."""
        return self._ask("ls-files", "-z", "--recurse-submodules").split("\0")[:-1]

    def untracked(self) -> list[str]:
        """List all else, ignored or not. A folder in which nothing is tracked is one entry."""
        names = self._ask("ls-files", "-z", "--others", "--directory").split("\0")[:-1]
        for name, (mode, _) in self._entries({}).items():
            if mode == _SUBMODULE_MODE and os.path.lexists(self.root / name / ".git"):
                names += [f"{name}/{inner}" for inner in Repository(self.root / name).untracked()]
        return [name.removesuffix("/") for name in names]

    def _entries(self, variables: Mapping[str, str]) -> dict[str, list[str]]:
        """Return the mode and the id of each file in an index."""
        lines = self._ask("ls-files", "-z", "--stage", variables=variables).split("\0")[:-1]
        return {name: facts.split()[:2] for facts, _, name in (x.partition("\t") for x in lines)}

    def _ask(self, *words: str, variables: Mapping[str, str] | None = None) -> str:
        inherited = {name: x for name, x in os.environ.items() if name not in LOCATING_VARIABLES}
        settings = [word for setting in _SETTINGS for word in ("-c", f"core.{setting}")]
        try:
            done = subprocess.run(
                ["git", "--no-optional-locks", *settings, *words],
                cwd=self.root,
                env={**inherited, **(variables or {})},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                check=False,
            )
        except OSError as error:
            raise EarbenchError(f"git cannot be started: {error.strerror}.") from error
        if done.returncode:
            raise EarbenchError(f"git {words[0]} said: {os.fsdecode(done.stderr).strip()}")
        return os.fsdecode(done.stdout)


def state_around(path: Path) -> dict[str, object]:
    """Say at which commit a path's repository is, or nothing if git cannot tell."""
    try:
        if repository := Repository.around(path):
            return state_of(repository.commit("HEAD"), has_changes=repository.has_changes())
    except EarbenchError:
        pass
    return {}


def state_of(commit: Commit, *, has_changes: bool) -> dict[str, object]:
    """Return what a run records of its commit."""
    return {"commit": commit.id, "commit_time": commit.time, "uncommitted_changes": has_changes}
