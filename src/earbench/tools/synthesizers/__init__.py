"""Tools that return audio, which is then measured against the recording."""

from earbench.tools.synthesizers.measured import Synthesizer
from earbench.tools.synthesizers.sources import AudioProgram, ModelTool, SavedAudio

__all__ = ["AudioProgram", "ModelTool", "SavedAudio", "Synthesizer"]
