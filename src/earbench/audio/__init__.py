"""One streaming decoder for every audio format, and for the sound track of a video.

`decoder` picks libsndfile or FFmpeg by a file's content. Both skip some kinds of damage silently,
which would shift every later event, so `headers`, `framing` and `timeline` check for it.
"""

from earbench.audio.decoder import (
    AUDIO_SUFFIXES,
    DECODER_VERSION,
    Audio,
    AudioInfo,
    AudioStream,
    measure_audio,
    open_audio,
    read_audio,
)
from earbench.audio.mixing import Mixer, mix_blocks, mix_down
from earbench.audio.resampler import Resampler
from earbench.audio.source import Depth, Samples

__all__ = [
    "AUDIO_SUFFIXES",
    "DECODER_VERSION",
    "Audio",
    "AudioInfo",
    "AudioStream",
    "Depth",
    "Mixer",
    "Resampler",
    "Samples",
    "measure_audio",
    "mix_blocks",
    "mix_down",
    "open_audio",
    "read_audio",
]
