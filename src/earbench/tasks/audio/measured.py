"""Measuring the audio that a tool returns. The time that this takes is not the tool's."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from earbench import __version__
from earbench.audio import Depth, mix_blocks, open_audio
from earbench.errors import AudioError, EarbenchError, ToolError
from earbench.runs import Problem
from earbench.support.cores import one_matrix_thread
from earbench.synth.features import Analysis
from earbench.synth.frames import sliced
from earbench.synth.measures.catalogue import users_families
from earbench.synth.measures.embedded import EMBEDDED
from earbench.synth.pairs import PLAYED_S, measure_pair
from earbench.synth.sound import Recording, channels_of
from earbench.tasks.audio.programs import TRIALS_OF_A_PROGRAM, program_model
from earbench.tasks.audio.references import update_golden
from earbench.tasks.audio.user_code import Children
from earbench.tools.files import ToolFiles
from earbench.tools.python.model import ReturnedAudio
from earbench.tools.supervision import Allowance
from earbench.tools.tool import Clip, Output, Traits, Workspace
from earbench.tools.wrapper import Wrapper

_MIXED = "The channels were mixed to mono for the model. `mono: false` gives it all of them."
_BITS = {Depth.FLOAT: 32, Depth.INT_32: 24, Depth.INT_24: 24}
_MOVED = (
    "this condition moves times or frequencies, so the output cannot be compared with the test's "
    "`reference`. Use it in a suite without one."
)


@dataclass
class _Latencies:
    """What one worker has measured of a program, for each layout of recording."""

    figures: dict[object, dict[str, float | None]] = field(default_factory=dict)

    def close(self) -> None:
        """There is nothing to end."""


@dataclass(frozen=True, eq=False)
class Measured(Wrapper):
    """Turns the inner tool's sounds into measures. What a report plays is kept in a cache."""

    families: tuple[str, ...]
    analysis: Analysis
    # Which channels are judged: "each", "first" or "mix".
    channel: str
    # The suite's folder.
    folder: Path
    # Whether each output is first written as its golden file.
    updates_references: bool = False

    @property
    def traits(self) -> Traits:
        """How it may be run."""
        return replace(self.inner.traits, kept_in_home="A synthesizer's output")

    @cached_property
    def files(self) -> ToolFiles:
        """The inner tool's files, and those of the user's measures."""
        names = [x.removeprefix(EMBEDDED) for x in users_families(self.families)]
        paths = [Path(name.rpartition(":")[0] or name) for name in names]
        own = ToolFiles.gather([path for path in paths if path.is_absolute()], [], self.folder)
        if not own.inputs:
            return self.inner.files
        inner = replace(self.inner.files, given=self.inner.files.given or self.inner.files.inputs)
        return ToolFiles.of_all([inner, own], [])

    def definition(self) -> dict[str, Any]:
        """Return the settings that decide the outputs."""
        measures = {"measures": list(self.families), "pitch": self.analysis.tracker}
        reading = {"align": self.analysis.align, "channel": self.channel}
        return self.inner.definition() | measures | reading | {"earbench": __version__}

    def run(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Run the inner tool, and measure each sound that it returns."""
        folder = workspace.host.make_folder()
        workspace = replace(workspace, result_folder=folder)
        try:
            outputs = self.inner.run(clips, workspace)
            with one_matrix_thread():
                return [self._measured(*x, workspace) for x in zip(clips, outputs, strict=True)]
        finally:
            workspace.host.remove(folder)

    def _measured(self, clip: Clip, output: Output, workspace: Workspace) -> Output:
        made = None
        returned: ReturnedAudio | None = output.result
        sound = returned.path if returned else None
        try:
            made = Recording.from_file(sound) if sound else None
        except AudioError as error:
            is_saved = self.traits.is_saved
            message = str(error) if is_saved else str(error).replace(str(sound), "its audio")
            output = replace(
                output, timing=None, error=Problem("input" if is_saved else "tool", message)
            )
        try:
            if self.updates_references:
                is_new = bool(
                    made and sound and clip.companion and update_golden(clip.companion, sound)
                )
                return replace(output, result={"was_written": is_new})
            pair = self._compare(clip, made, bool(returned and returned.was_mixed), workspace)
            if made and returned and "latency" in self.families:
                pair["latency"] = returned.latency or self._latency_of_program(clip, workspace)
        except EarbenchError as error:
            problem = Problem("tool" if isinstance(error, ToolError) else "input", str(error))
            return replace(output, result=None, error=output.error or problem)
        return replace(output, result=pair, warnings=(*output.warnings, *pair["warnings"]))

    def _compare(
        self, clip: Clip, made: Recording | None, was_mixed: bool, workspace: Workspace
    ) -> dict[str, Any]:
        is_moved = clip.is_temporary and not clip.original
        if clip.companion and is_moved:
            raise EarbenchError(_MOVED)
        if clip.companion and not clip.companion.exists():
            raise EarbenchError(
                f"its reference, {clip.companion}, does not exist. If that is to be a golden file, "
                "write it with `earbench test --update-references`."
            )
        reference = Recording.from_file(clip.companion or clip.original or clip.path)
        rate = reference.sample_rate
        is_mixed = was_mixed and not (
            clip.companion and made and len(made.peaks) == len(reference.peaks)
        )
        choice = "mix" if is_mixed else self.channel
        wanted = given = channels_of(reference, rate, choice)
        if reference.path != clip.path:
            given = channels_of(
                Recording.from_file(clip.path), rate, "mix" if was_mixed else choice
            )
        children = Children(workspace, self.folder, Allowance())
        analysis = replace(self.analysis, user_code=children)
        output = channels_of(made, rate, choice) if made else None
        pair = measure_pair(wanted, output, self.families, analysis, given)
        pair["reference_s"] = reference.length / rate
        pair["reference_digest"] = reference.digest if clip.companion else None
        pair["warnings"] += [_MIXED] if was_mixed else []
        if made and choice == "each" and len(made.peaks) != len(reference.peaks):
            pair["channel_counts"] = [len(reference.peaks), len(made.peaks)]
        if made and not pair["broken"]:
            for channel in (pair, *pair["other_channels"]):
                if is_moved:
                    channel["files"][0] |= self._keep(reference, channel["files"][0]["start"])
                if not self.traits.is_saved:
                    channel["files"][1] |= self._keep(made, channel["files"][1]["start"])
        return pair

    def _latency_of_program(self, clip: Clip, workspace: Workspace) -> dict[str, Any] | None:
        """Play test signals to a program, in files like the recording that it has just taken."""
        from earbench.synth.latency.figures import measure_briefly
        from earbench.synth.latency.trials import Method

        if not self.traits.is_program:
            return None
        with open_audio(clip.path) as stream:
            layout = rate, channels, depth = stream.sample_rate, stream.channels, stream.depth
        key = f"latency\0{self.inner.definition()}\0{workspace.target.name}"
        known = workspace.residents.setdefault(key, _Latencies())
        assert isinstance(known, _Latencies)
        if layout not in known.figures:
            model = program_model(self.inner, workspace, _BITS.get(depth, 16))
            model.channels = channels
            known.figures[layout] = measure_briefly(model, Method(rate, TRIALS_OF_A_PROGRAM))
        return known.figures[layout]

    def _keep(self, recording: Recording, start_s: float) -> dict[str, Any]:
        """A report can remake any excerpt but these, so they are kept, by their content."""
        rate = recording.sample_rate
        start = round(start_s * rate)
        blocks = sliced(mix_blocks(recording.read()), start, start + PLAYED_S * rate)
        samples, content = np.concatenate(list(blocks)), io.BytesIO()
        subtype = "PCM_16" if 0.01 < np.abs(samples).max(initial=0) <= 1 else "FLOAT"
        soundfile.write(content, samples, rate, format="AU", subtype=subtype)
        assert self.analysis.kept
        path = self.analysis.kept.keep(content.getvalue(), ".au")
        return {"path": str(path), "start": 0, "offset": start_s}
