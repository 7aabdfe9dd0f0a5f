"""One streaming decoder for every audio format, and for the sound track of a video."""

from earbench.audio.convert import Resampler, mix_down
from earbench.audio.decoder import (
    AUDIO_SUFFIXES,
    Audio,
    AudioInfo,
    AudioStream,
    measure_audio,
    open_audio,
    read_audio,
)
from earbench.audio.source import Samples

__all__ = [
    "AUDIO_SUFFIXES",
    "Audio",
    "AudioInfo",
    "AudioStream",
    "Resampler",
    "Samples",
    "measure_audio",
    "mix_down",
    "open_audio",
    "read_audio",
]
