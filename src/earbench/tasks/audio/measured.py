"""Measuring the audio that a tool returns. The time that this takes is not the tool's."""

import io
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import soundfile

from earbench import __version__
from earbench.audio import mix_blocks
from earbench.errors import AudioError
from earbench.runs import Problem
from earbench.support.cache import Cache
from earbench.support.cores import one_matrix_thread
from earbench.synth.features import Analysis
from earbench.synth.frames import sliced
from earbench.synth.pairs import measure_pair
from earbench.synth.sound import Recording, Sound
from earbench.tools.python.model import ReturnedAudio
from earbench.tools.tool import Clip, Output, Traits, Workspace
from earbench.tools.wrapper import Wrapper

# As much as the report plays.
_KEPT_S = 12


@dataclass(frozen=True, eq=False)
class Measured(Wrapper):
    """Turns the inner tool's sounds into measures. Their beginnings are kept in `sounds`."""

    families: tuple[str, ...]
    tracker: str
    sounds: Cache

    @property
    def traits(self) -> Traits:
        """How it may be run."""
        return replace(self.inner.traits, kept_in_home="A synthesizer's output")

    def definition(self) -> dict[str, Any]:
        """Return the settings that decide the outputs."""
        measures = {"measures": list(self.families), "pitch": self.tracker, "earbench": __version__}
        return self.inner.definition() | measures

    def run(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Run the inner tool, and measure each sound that it returns."""
        folder = workspace.host.make_folder()
        try:
            outputs = self.inner.run(clips, replace(workspace, result_folder=folder))
            with one_matrix_thread():
                return [self._measured(*pair, folder) for pair in zip(clips, outputs, strict=True)]
        finally:
            workspace.host.remove(folder)

    def _measured(self, clip: Clip, output: Output, folder: str) -> Output:
        made = None
        returned: ReturnedAudio | None = output.result
        sound = returned.path if returned else None
        is_saved = sound is not None and not sound.is_relative_to(folder)
        try:
            made = Recording.from_file(sound) if sound else None
        except AudioError as error:
            message = str(error) if is_saved else str(error).replace(str(sound), "its audio")
            output = replace(
                output, timing=None, error=Problem("input" if is_saved else "tool", message)
            )
        try:
            reference = Recording.from_file(clip.original or clip.path)
            mixed = partial(Sound, sample_rate=reference.sample_rate, channel=None)
            analysis = Analysis(self.tracker)
            pair = measure_pair(
                mixed(reference), mixed(made) if made else None, self.families, analysis
            )
            if made and not pair["broken"]:
                if clip.is_temporary and not clip.original:
                    pair["files"][0] = self._keep(reference)
                if not is_saved:
                    pair["files"][1] = self._keep(made)
        except AudioError as error:
            return replace(output, result=None, error=Problem("input", str(error)))
        if returned and returned.latency:
            pair["latency"] = returned.latency
        return replace(output, result=pair, warnings=(*output.warnings, *pair["warnings"]))

    def _keep(self, recording: Recording) -> str:
        """A report can remake any excerpt but these, so they are kept, by their content."""
        rate = recording.sample_rate
        samples = np.concatenate(list(sliced(mix_blocks(recording.read()), 0, _KEPT_S * rate)))
        samples /= max(1.0, float(np.abs(samples).max()))
        content = io.BytesIO()
        soundfile.write(content, samples, rate, format="WAV", subtype="PCM_16")
        return str(self.sounds.keep(content.getvalue(), ".wav"))
