"""Tools that return audio, which is then measured against the recording."""

from earbench.tasks.audio.measured import Synthesizer
from earbench.tools.python.model import AudioProgram, ModelTool, SavedAudio

__all__ = ["AudioProgram", "ModelTool", "SavedAudio", "Synthesizer"]
