"""A tool that does something more with another's outputs."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from earbench.tools.files import ToolFiles
from earbench.tools.tool import Tool, Workspace, seed_scope


@dataclass(frozen=True, eq=False)
class Wrapper:
    """Passes on to `inner` all of being a tool, except `definition` and `run`."""

    inner: Tool

    @property
    def name(self) -> str:
        """What the suite calls it."""
        return self.inner.name

    @property
    def batch_size(self) -> int:
        """How many clips `run` should be given at once."""
        return self.inner.batch_size

    @property
    def files(self) -> ToolFiles:
        """The files that its outputs depend on."""
        return self.inner.files

    @property
    def seed_scope(self) -> Literal["run", "case"] | None:
        """Which seed it gets."""
        return seed_scope(self.inner)

    def set_up(self, workspace: Workspace) -> Self:
        """Set up the inner tool."""
        ready = self.inner.set_up(workspace)
        return self if ready is self.inner else replace(self, inner=ready)
