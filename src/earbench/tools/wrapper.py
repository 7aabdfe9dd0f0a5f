"""A tool that does something more with another's outputs."""

from dataclasses import dataclass, replace
from typing import Self

from earbench.tools.files import ToolFiles
from earbench.tools.tool import Tool, Traits, Workspace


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
    def traits(self) -> Traits:
        """How it may be run."""
        return self.inner.traits

    def set_up(self, workspace: Workspace) -> Self:
        """Set up the inner tool."""
        ready = self.inner.set_up(workspace)
        return self if ready is self.inner else replace(self, inner=ready)

    def tear_down(self, workspace: Workspace) -> None:
        """Tear down the inner tool."""
        self.inner.tear_down(workspace)
