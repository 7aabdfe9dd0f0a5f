"""Running a voice, measuring its sound, and having the listener hear it under a condition."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from earbench import __version__
from earbench.audio import Audio, Depth, mix_down, read_audio
from earbench.conditions.writing import write_temporary_audio
from earbench.entries.tools import ToolEntry, build_running_tool
from earbench.errors import EarbenchError
from earbench.runs import Problem, default_home
from earbench.support.cache import Cache
from earbench.support.cores import one_matrix_thread
from earbench.synth.features import Analysis, lufs
from earbench.synth.measures.catalogue import measures_of, require_installed
from earbench.synth.measures.measure import Comparison, Measure, PairMetric, Sums, one_value
from earbench.synth.measures.signal import LEVELS
from earbench.synth.sound import Recording, Sound
from earbench.tasks.audio.programs import AudioReader
from earbench.tasks.text.tools import build_recogniser
from earbench.tools.files import ToolFiles
from earbench.tools.programs.command import BUILT_IN, OF_VOICES
from earbench.tools.python.model import ReturnedAudio
from earbench.tools.python.values import sound_data
from earbench.tools.tool import Clip, Output, Tool, Traits, Workspace
from earbench.tools.wrapper import Wrapper

# Slow speech, by which a voice's time limit is set.
_CHARACTERS_PER_S = 5
# Sound before and after the speech that is this far below its peak is silence.
_SILENCE = 10 ** (-40 / 20)
_LEVELS = replace(LEVELS, metrics=[x for x in LEVELS.metrics if x.name != "length_change_samples"])
_LOUDNESS = Measure(
    ("signal",),
    [
        PairMetric(
            "lufs",
            "loudness (LUFS)",
            "LUFS",
            description="The integrated loudness of what the voice made, as a mean over texts. "
            "Like the peaks, it is of the sound before any condition.",
        )
    ],
    lambda _, sound, analysis: Comparison({"lufs": one_value(lufs(sound, analysis))}),
)


def blind_measures(families: Sequence[str]) -> list[Measure]:
    """Return the measures of a sound that has no reference."""
    return [_LEVELS, _LOUDNESS, *(measure for measure in measures_of(families) if measure.is_blind)]


class _SoundReader(AudioReader):
    """Also takes the samples that a Python function returns."""

    conversion = staticmethod(sound_data)


def build_voice(entry: ToolEntry, listener: ToolEntry | None, families: tuple[str, ...]) -> Tool:
    """Make the tool of a program or a function that is given text."""
    section = entry.section
    if entry.kind == "model" and ":" in section.model:
        section = section.model_copy(update={"python": section.model, "model": None})
        section.model_fields_set.discard("model")
        entry = replace(entry, section=section)
    if entry.kind not in ("executable", "python"):
        raise section.place.error(entry.kind, "a voice is a program, or a Python function.")
    if section.per == "folder":
        raise section.place.error("per", "a voice is given one text at a time.")
    require_installed(families)
    voice = build_running_tool(entry, _SoundReader(), (*BUILT_IN, *OF_VOICES))
    kept = Cache(default_home() / "cache" / "sounds")
    return Spoken(
        voice, build_recogniser(listener) if listener else None, families, kept, section.sample_rate
    )


@dataclass(frozen=True, eq=False)
class Spoken(Wrapper):
    """A voice and its listener. Only the voice is timed, and only it may run on a device."""

    listener: Tool | None
    families: tuple[str, ...]
    kept: Cache
    # The rate of a function that returns only samples.
    sample_rate: int | None

    @property
    def traits(self) -> Traits:
        """How it may be run."""
        starts_program = bool(self.listener and self.listener.traits.is_program)
        return replace(
            self.inner.traits,
            takes_audio=False,
            starts_program=starts_program,
            kept_in_home="A voice's output",
        )

    @cached_property
    def files(self) -> ToolFiles:
        """Those of the voice and of the listener."""
        return ToolFiles.of_all([x.files for x in (self.inner, self.listener) if x], [])

    def definition(self) -> dict[str, Any]:
        """Return the settings that decide the outputs."""
        listener = self.listener and self.listener.definition()
        own = {"listener": listener, "measures": list(self.families), "earbench": __version__}
        return self.inner.definition() | own

    def run(self, clips: Sequence[Clip], workspace: Workspace) -> list[Output]:
        """Say each text."""
        folder = workspace.host.make_folder()
        workspace = replace(workspace, result_folder=folder)
        texts = [clip.path.read_bytes().decode() for clip in clips]
        given = [
            replace(x, text=y, duration=len(y) / _CHARACTERS_PER_S)
            for x, y in zip(clips, texts, strict=True)
        ]
        try:
            outputs = self.inner.run(given, workspace)
            return [self._heard(*pair, workspace) for pair in zip(given, outputs, strict=True)]
        finally:
            workspace.host.remove(folder)

    def _heard(self, clip: Clip, output: Output, workspace: Workspace) -> Output:
        if output.error:
            return output
        path = workspace.new_result_file(".wav")
        try:
            audio = self._audio(output.result)
            write_temporary_audio(audio, path)
        except EarbenchError as error:
            message = f"its audio cannot be read: {str(error).split(': ', 1)[-1]}"
            return replace(output, result=None, timing=None, error=Problem("tool", message))
        result = self._measured(audio, path)
        if not self.listener:
            return replace(output, result=result)
        # Recognisers read 16 bits, and many read nothing else.
        audio, path = replace(audio, depth=Depth.INT_16), path.with_name(f"{path.stem}-heard.wav")
        try:
            if clip.change:
                audio = clip.change[0].apply(audio, seed=clip.change[1]).audio
            write_temporary_audio(audio, path)
        except EarbenchError as error:
            return replace(output, result=None, error=Problem("input", str(error)))
        sound = Clip(path, audio.duration, is_temporary=True, seed=clip.seed)
        here = replace(workspace, device=None, leaks=False, measure_memory=False)
        [heard] = self.listener.run([sound], here)
        if problem := heard.error:
            problem = replace(problem, message=f"the listener broke: {problem.message}")
            return replace(output, result=None, command=heard.command, error=problem)
        return replace(output, result=result | {"heard": heard.result})

    def _audio(self, returned: Any) -> Audio:
        if isinstance(returned, ReturnedAudio):
            return read_audio(returned.path, mono=False)
        samples, rate = returned[0], returned[1] or self.sample_rate
        if not rate or rate < 1000 or not len(samples):
            raise EarbenchError("return (samples, sample_rate), with some samples.")
        return Audio(samples, rate, Depth.FLOAT)

    def _measured(self, audio: Audio, path: Path) -> dict[str, Any]:
        """Keep the sound as it was made, and measure it."""
        kept = self.kept.keep(path.read_bytes(), ".wav")
        sound = Sound(Recording.from_file(kept).held(), audio.sample_rate, channel=None)
        sums: Sums = {}
        with one_matrix_thread():
            for measure in blind_measures(self.families):
                sums |= measure.compare(sound, sound, Analysis()).sums
        columns = audio.samples.reshape(len(audio.samples), -1)
        sizes = np.abs(mix_down(columns))
        loud = np.flatnonzero(sizes > _SILENCE * sizes.max())
        speaking_s = float(np.ptp(loud)) / audio.sample_rate if len(loud) else 0
        made = {"path": str(kept), "digest": kept.stem, "duration": audio.duration}
        made |= {"sample_rate": audio.sample_rate, "channels": columns.shape[1]}
        return {
            "broken": False,
            "sums": sums,
            "made": made,
            "speaking_s": speaking_s,
            "is_silent": sound.is_silent,
            "heard": None,
        }
