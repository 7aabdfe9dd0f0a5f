"""A tool that is a model: it takes samples, and returns samples.

The model runs in a supervised child process (`model_host`), which writes its output to a file in
the workspace's folder for results.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from earbench.tools.files import ToolFiles
from earbench.tools.python.tool import PythonTool
from earbench.tools.python.worker import Process
from earbench.tools.tool import Clip, Output, Traits, Workspace

MODEL_HOST = "earbench.tools.python.model_host:render"


@dataclass(frozen=True)
class ReturnedAudio:
    """The sound that a tool made of one recording and, if it was measured, its latency."""

    path: Path
    latency: dict[str, float | None] | None = None
    # Whether the tool was given the mix of several channels.
    was_mixed: bool = False


@dataclass(frozen=True, eq=False)
class ModelTool(PythonTool):
    """A model of any kind that `earbench render` takes. `config` is the model's own."""

    spec: str = ""
    device: str = "cpu"
    block_size: int | None = None
    with_latency: bool = False

    @cached_property
    def files(self) -> ToolFiles:
        """The model's file, what its settings name, and what the suite lists."""
        entry, depends = self.spec, self.depends
        if ":" not in self.spec:
            entry, depends = self.entry, (*depends, self.config_dir / self.spec)
        parts = self.config_dir, self.config, self.reader, self.allowance
        return PythonTool(self.name, entry, *parts, depends=depends).files

    def definition(self) -> dict[str, Any]:
        """Return the settings that decide the outputs."""
        model = {"kind": "model", "entry": self.spec, "device": self.device}
        return (
            super().definition()
            | model
            | {"block_size": self.block_size, "latency": self.with_latency}
        )

    @cached_property
    def traits(self) -> Traits:
        """Every recording starts from the run's seed, so a suite agrees with `render --seed`."""
        return Traits(seed_scope="run", working_folder=self.config_dir)

    def run(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Render each clip."""
        return [self._render(clip, workspace) for clip in clips]

    def _render(self, clip: Clip, workspace: Workspace) -> Output:
        options: dict[str, Any] = {"spec": self.spec, "settings": dict(self.config)}
        options |= {"device": self.device, "block_size": self.block_size, "destination": None}
        options |= {"seed": clip.seed, "mono": self.mono}
        limits = self.allowance.limits([clip.duration])
        latency = workspace.new_result_file(".json") if self.with_latency else None
        ready = Process(
            clip.path,
            options | {"latency_file": latency and str(latency)},
            self.sample_rate,
            mono=False,
        )
        output = self._ask([ready], limits, replace(workspace, leaks=False))
        if not output.error:
            sound = workspace.new_result_file(".wav")
            output = self._process(clip, options | {"destination": str(sound)}, workspace)
        if not output.error:
            figures = json.loads(latency.read_bytes()) if latency else None
            output = replace(output, result=ReturnedAudio(sound, figures, output.result))
        return replace(output, command=f"{self.spec} on {clip.path}")

    @property
    def _reads_mono(self) -> bool:
        """Only the model's own process knows whether it takes channels."""
        return False

    @property
    def _worker_name(self) -> str:
        return repr(self.definition())
