"""Where returned audio comes from: a model, a program, or files that were made elsewhere.

Each gives outputs whose `sound` is a file. New ones are put in the workspace's folder `sounds`.
"""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, Self

from earbench.errors import EarbenchError
from earbench.formats import join_recordings
from earbench.runs import Problem
from earbench.targets import Outcome
from earbench.tools.files import ToolFiles
from earbench.tools.programs.program import Program
from earbench.tools.python.tool import PythonTool
from earbench.tools.python.worker import Detect
from earbench.tools.tool import Clip, Output, Workspace

MODEL_HOST = "earbench.tools.python.model_host:render"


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
    def seed_scope(self) -> Literal["run", "case"] | None:
        """Every recording starts from the run's seed, so a suite agrees with `render --seed`."""
        return "run"

    def run(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Render each clip."""
        return [self._render(clip, workspace) for clip in clips]

    def _render(self, clip: Clip, workspace: Workspace) -> Output:
        options: dict[str, Any] = {"spec": self.spec, "settings": dict(self.config)}
        options |= {"device": self.device, "block_size": self.block_size, "destination": None}
        options["seed"] = clip.seed
        limits = self.allowance.limits([clip.duration])
        latency = _new_file(workspace, ".json") if self.with_latency else None
        ready = Detect(
            clip.path, options | {"latency_file": latency and str(latency)}, self.sample_rate
        )
        output = self._ask([ready], limits, replace(workspace, leaks=False))
        if not output.error:
            sound = _new_file(workspace, ".wav")
            output = self._detect(clip, options | {"destination": str(sound)}, workspace)
            pair = {"latency": json.loads(latency.read_bytes())} if latency else None
            output = output if output.error else replace(output, sound=sound, pair=pair)
        return replace(output, command=f"{self.spec} on {clip.path}")

    @property
    def _worker_name(self) -> str:
        return repr(self.definition())


@dataclass(frozen=True, eq=False)
class AudioProgram(Program):
    """A program that writes one audio file for each recording, or writes it to stdout."""

    def _results(
        self, outcome: Outcome, folder: str, names: list[str], workspace: Workspace
    ) -> list[Output]:
        most_bytes = self.allowance.limits([0]).stream_bytes * len(names)
        files: Iterable[tuple[str, bytes]] = [("stdout", outcome.stdout)]
        if self.result_pattern:
            files = workspace.target.get(folder, self._is_result_file.match, most_bytes)
        sounds = {}
        for name, content in files:
            sounds[name] = _new_file(workspace, Path(name).suffix)
            sounds[name].write_bytes(content)
        if len(names) == 1:
            if len(sounds) != 1:
                raise EarbenchError(f"{len(sounds)} files match {self.result_pattern!r}, not one.")
            return [Output(sound=sound) for sound in sounds.values()]
        ours = {name: sounds[file] for file, name in join_recordings(names, sounds).items()}
        if lacking := [Path(name).name for name in names if name not in ours]:
            raise EarbenchError(f"no audio file is named after {lacking[0]}.")
        return [Output(sound=ours[name]) for name in names]


@dataclass(frozen=True, eq=False)
class SavedAudio:
    """Reconstructions that were made elsewhere, joined to a suite's recordings by name."""

    name: str
    files: ToolFiles
    sounds: Mapping[str, Path]
    batch_size: int = 1

    @classmethod
    def load(cls, name: str, paths: Sequence[Path], audio: Iterable[Path]) -> Self:
        """Join the files. One file and one recording pair whatever their names."""
        recordings = list(dict.fromkeys(map(str, audio)))
        joined = join_recordings(recordings, map(str, paths))
        if len(recordings) == len(paths) == 1:
            joined = {str(paths[0]): recordings[0]}
        return cls(name, ToolFiles(tuple(paths)), {ours: Path(x) for x, ours in joined.items()})

    def definition(self) -> dict[str, Any]:
        """Return the settings that decide the outputs."""
        return {"kind": "results"}

    def set_up(self, workspace: Workspace) -> Self:
        """Saved audio needs no setting up."""
        return self

    def run(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Look up each clip's reconstruction."""
        absent = Output(error=Problem("input", "no saved audio is named after this recording."))
        found = (self.sounds.get(str(clip.path)) for clip in clips)
        return [Output(sound=sound) if sound else absent for sound in found]


def _new_file(workspace: Workspace, suffix: str) -> Path:
    assert workspace.sounds
    return Path(workspace.sounds, os.urandom(8).hex() + suffix)
