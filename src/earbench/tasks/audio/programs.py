"""Programs that return audio: reading what they write, and playing test signals to them."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from earbench.audio import AUDIO_SUFFIXES, Audio, Samples, read_audio
from earbench.conditions.writing import write_temporary_audio
from earbench.errors import AudioError, EarbenchError, ToolError
from earbench.synth.models.instance import Instance
from earbench.synth.models.synthesizer import Model
from earbench.tasks.raw import one_for_each_recording
from earbench.tools.programs.command import Command
from earbench.tools.programs.program import Program
from earbench.tools.python.model import ReturnedAudio
from earbench.tools.python.values import plain_data
from earbench.tools.reading import Written
from earbench.tools.supervision import Allowance, as_error
from earbench.tools.tool import Clip, Output, Tool, Workspace

# Each trial starts the program, and a program seldom answers one trial later than another.
TRIALS_OF_A_PROGRAM = 3
_OUTPUT_AS_FILE = re.compile(r"\{output\}(?!/)(\.\w+)?", re.IGNORECASE)


class AudioReader:
    """Keeps the audio that a program wrote, to a file or to stdout, until it has been measured."""

    conversion = staticmethod(plain_data)

    def definition(self) -> dict[str, Any]:
        """Reading audio has no settings."""
        return {}

    def read_value(self, value: Any) -> Any:
        """A model writes its own file."""
        return value

    def read_written(self, written: Written, workspace: Workspace) -> list[Output]:
        """Save each recording's audio in the workspace's folder for results."""
        outputs = []
        for raw in one_for_each_recording(written):
            path = workspace.new_result_file(Path(raw.name).suffix)
            path.write_bytes(raw.content or b"")
            outputs.append(Output(ReturnedAudio(path)))
        return outputs


class _AnyAudioReader(AudioReader):
    """Takes the one sound file that a program wrote or, if there is none, what it printed."""

    def read_written(self, written: Written, workspace: Workspace) -> list[Output]:
        files = list(written.fetch(lambda name: Path(name).suffix.lower() in AUDIO_SUFFIXES))
        if len(files) > 1 or not (files or (written.stream and written.stream[1])):
            raise EarbenchError(f"it wrote {len(files)} sound files. Write one, to {{output}}.")
        stream = files[0] if files else written.stream
        return super().read_written(replace(written, stream=stream), workspace)


def is_command(model: str) -> bool:
    """Whether what a user names as a model is a command line."""
    return "{source}" in model.lower()


def command_tool(text: str, config: Mapping[str, Any], allowance: Allowance) -> Program:
    """Make the tool of a command line, in which a bare `{output}` is the file to write."""
    text = _OUTPUT_AS_FILE.sub(lambda found: f"{{output}}/out{found[1] or '.wav'}", text)
    command = Command.parse(None, text, {name: str(value) for name, value in config.items()})
    name = Path(command.template()[0]).name
    return Program(name, command, Path.cwd(), _AnyAudioReader(), allowance, "stdout", None)


def program_model(tool: Tool, workspace: Workspace, bits: int, *, mono: bool = True) -> Model:
    """Return a model that gives each signal to a program, as a WAV file of so many bits."""
    process = partial(_through, tool, workspace, bits)
    instance = Instance(process, lambda: None, takes_channels=True, is_program=True)
    return Model(tool.name, lambda: instance, mono=mono)


def _through(tool: Tool, workspace: Workspace, bits: int, samples: Samples, rate: int) -> Samples:
    folder = workspace.host.make_folder()
    try:
        given, source = Audio(samples, rate), Path(folder, "signal.wav")
        write_temporary_audio(given, source, bits=bits)
        clip = Clip(source, given.duration, is_temporary=True)
        [output] = tool.run([clip], replace(workspace, result_folder=folder, leaks=False))
        if output.error:
            raise as_error(tool.name, output.error)
        try:
            return read_audio(output.result.path, sample_rate=rate, mono=False).samples
        except AudioError as error:
            reason = str(error).replace(str(output.result.path), "its audio")
            raise ToolError(f"{tool.name}: {reason}") from error
    finally:
        workspace.host.remove(folder)
