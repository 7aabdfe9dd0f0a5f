"""Running a user's measures and embeddings, each in a supervised child of the worker's."""

import pickle
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from earbench.support.plugins import plugin_entry
from earbench.synth.measures.embedded import EMBEDDED
from earbench.synth.sets.embedding import load_pretrained, pretrained_source
from earbench.tools.python.hosting import ChildHost
from earbench.tools.python.supervisor import Supervisor
from earbench.tools.python.worker import Load, Make
from earbench.tools.supervision import Allowance
from earbench.tools.tool import Workspace


@dataclass(frozen=True)
class Children:
    """Keeps the children among a workspace's residents, where what they import is noticed."""

    workspace: Workspace
    folder: Path
    allowance: Allowance

    def apply(self, name: str, call: Callable[[Any], Any], duration: float) -> Any:
        """Return `call(function)`, or raise `ToolError`."""
        key = f"measure\0{self.folder}\0{name}"
        residents = self.workspace.residents
        if key not in residents:
            request = self._loading(name)
            residents[key] = Supervisor(request, self.folder, self.workspace.host, self.allowance)
        supervisor = residents[key]
        assert isinstance(supervisor, Supervisor)
        return ChildHost[Any](name, supervisor, self.allowance).apply(call, duration)

    def _loading(self, name: str) -> Load | Make:
        entry = name.removeprefix(EMBEDDED)
        if entry != name and (source := pretrained_source(entry, self.folder)):
            return Make(pickle.dumps(partial(load_pretrained, source)), tuple(sys.path))
        return Load(entry if ":" in entry else plugin_entry("measures", entry))
