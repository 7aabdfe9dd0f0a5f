"""Where music is really heard: under a speaker in a broadcast, and through a phone in a room."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from earbench.audio import Audio, Samples
from earbench.conditions.degraded import Degraded
from earbench.conditions.effect import Parameter, effect
from earbench.conditions.effects import dsp, filters
from earbench.conditions.effects.reverb import reverb
from earbench.conditions.effects.voices import fill_recorded, fill_synthetic
from earbench.errors import EarbenchError

_VOICES_FILE = ("path", "folder", "speech")
_SILENT = "The audio is silent, so no voices were added."
_RT60_S = (0.3, 0.7)
_SNR_DB = (0.0, 10.0)
_MICROPHONE_ORDER = 4


@effect(
    Parameter(
        "db",
        10,
        -60,
        60,
        aliases=("below_db",),
        description="How far the audio is below the speech.",
    ),
    Parameter(
        "file",
        is_file=True,
        takes_folder=True,
        is_required=True,
        aliases=_VOICES_FILE,
        description="The speech. The recordings of a folder are joined in a random order, "
        "without the silence at their ends. Those that stay below -60 dBFS are "
        "left out.",
    ),
)
def under(
    audio: Audio, rng: "np.random.Generator", *, db: float, file: Sequence[Path]
) -> Audio | Degraded:
    """Puts the audio below continuous speech, or other sound, as in a broadcast.

    `under:file=speech,db=15` is music 15 dB below a speaker. The audio keeps its level, and the
    speech is added to every channel. Powers are compared as for `noise`.
    """
    if not dsp.power(audio.samples):
        return Degraded(audio, notes=(_SILENT,))
    foreground = np.zeros(len(audio.samples), np.float32)
    fill_recorded(file, audio.sample_rate, foreground, rng)
    notes = ("A negative db puts the audio above the other sound.",) if db < 0 else ()
    return Degraded(_mixed(audio, foreground, snr_db=-db), notes=notes)


@effect(
    Parameter(
        "snr_db",
        None,
        -60,
        120,
        harsher="lower",
        aliases=("db",),
        description="How far the chatter is below the audio. By default it is drawn from 0 "
        "to 10 for each recording.",
    ),
    Parameter(
        "rt60_s",
        None,
        0.02,
        20,
        aliases=("t60", "t60_s", "decay_s"),
        description="The reverberation time. By default it is drawn from 0.3 to 0.7 for "
        "each recording.",
    ),
    Parameter("voices", 6, 0, 32, is_whole=True, description="How many people talk at once."),
    Parameter(
        "file",
        is_file=True,
        takes_folder=True,
        aliases=_VOICES_FILE,
        description="Recorded speech for the chatter. Without it the voices are synthetic "
        "syllables, so say which you used when you publish a figure.",
    ),
    Parameter("low_hz", 200, 10, 1_000_000, description="The lower edge of the microphone's band."),
    Parameter("high_hz", 5000, 10, 1_000_000, harsher="lower", description="Its upper edge."),
)
def room(
    audio: Audio,
    rng: "np.random.Generator",
    *,
    snr_db: float | None,
    rt60_s: float | None,
    voices: float,
    file: Sequence[Path] | None,
    low_hz: float,
    high_hz: float,
) -> Audio | Degraded:
    """What a phone picks up in a room where people are talking.

    The audio and the chatter reverberate in the same room. Then only the band of the microphone is
    kept, with slopes of 24 dB an octave.
    """
    if low_hz >= high_hz:
        raise EarbenchError("low_hz must be below high_hz.")
    if not dsp.power(audio.samples):
        return Degraded(audio, notes=(_SILENT,))
    # Both are always drawn, so that every strength of a sweep gets the same room and voices.
    drawn_snr_db, drawn_rt60_s = rng.uniform(*_SNR_DB), rng.uniform(*_RT60_S)
    for_room, for_voices = rng.spawn(2)

    def picked_up(sound: Audio) -> Audio:
        decay_s = drawn_rt60_s if rt60_s is None else rt60_s
        heard = reverb.apply(sound, for_room, rt60_s=decay_s, drr_db=0, file=None)
        assert isinstance(heard, Audio)
        return _through_microphone(heard, low_hz, high_hz)

    heard = picked_up(audio)
    if not voices:
        return heard
    chatter = _chatter(int(voices), file, audio, for_voices)
    return _mixed(
        heard, picked_up(chatter).samples, snr_db=drawn_snr_db if snr_db is None else snr_db
    )


def _chatter(
    voices: int, files: Sequence[Path] | None, like: Audio, rng: "np.random.Generator"
) -> Audio:
    """Return several voices at one level, as long as `like`."""
    total = np.zeros(len(like.samples), np.float32)
    voice = np.empty_like(total)
    for _ in range(voices):
        if files:
            fill_recorded(files, like.sample_rate, voice, rng)
        else:
            fill_synthetic(like.sample_rate, voice, rng)
        dsp.match_power(voice, 1.0)
        total += voice
    return Audio(total, like.sample_rate)


def _through_microphone(audio: Audio, low_hz: float, high_hz: float) -> Audio:
    audio = filters.butterworth(audio, low_hz, -_MICROPHONE_ORDER).audio
    if high_hz >= audio.sample_rate / 2:
        return audio
    return filters.butterworth(audio, high_hz, _MICROPHONE_ORDER).audio


def _mixed(audio: Audio, other: Samples, *, snr_db: float) -> Audio:
    """Add one channel of sound to every channel of `audio`, which keeps its level."""
    output = audio.samples.copy()
    if other_power := dsp.power(other):
        gain = math.sqrt(dsp.power(audio.samples) / other_power) * 10 ** (-snr_db / 20)
        other *= np.float32(gain)
        dsp.columns(output)[:] += other[:, None]
    elif len(other) > 1:
        raise EarbenchError("the voices that were drawn are silent. Cut the silence out of them.")
    return Audio(output, audio.sample_rate)
