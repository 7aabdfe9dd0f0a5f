"""Changes of level, over the whole recording or from moment to moment."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from earbench.audio import Audio, Samples
from earbench.conditions.degraded import Degraded
from earbench.conditions.effect import Parameter, effect
from earbench.conditions.effects import dsp

_RADIO_CROSSOVERS_HZ = (100, 400, 1600, 6400)
_RADIO_TOP_HZ = 15_000
_RADIO_FRAME_S = 0.02
_RADIO_THRESHOLD_DB = -30
_RADIO_RELEASE_DB_PER_S = 60


@effect(
    Parameter(
        "db",
        -20,
        -120,
        120,
        harsher="away",
        aliases=("gain_db", "level_db"),
        description="Positive is louder.",
    )
)
def gain(audio: Audio, _rng: object, *, db: float) -> Degraded:
    """Louder or softer.

    What it raises past full scale clips, as in a recorder, and a note says so.
    """
    output = audio.samples * np.float32(10 ** (db / 20))
    notes = []
    if db > 0 and dsp.peak(output) > 1:
        notes.append(f"A gain of {db:g} dB went past full scale, and clipped.")
        np.clip(output, -1, 1, out=output)
    return Degraded(Audio(output, audio.sample_rate), notes=tuple(notes))


@effect(
    Parameter(
        "level_db",
        -12,
        -80,
        0,
        harsher="lower",
        aliases=("db", "threshold_db"),
        description="Where to clip, relative to the recording's peak.",
    ),
    Parameter(
        "percent",
        None,
        0,
        99,
        replaces=("level_db",),
        description="The share of the non-zero samples to clip.",
    ),
)
def clip(audio: Audio, _rng: object, *, level_db: float, percent: float | None) -> Audio:
    """Flattens the peaks of the waveform."""
    if percent is None:
        limit = dsp.peak(audio.samples) * 10 ** (level_db / 20)
    else:
        # Digital silence is left out, or a sparse recording would be clipped to nothing.
        sizes = np.abs(audio.samples).reshape(-1)
        rank = max(0, sizes.size - 1 - int(np.count_nonzero(sizes) * percent / 100))
        sizes.partition(rank)
        limit = float(sizes[rank])
        del sizes
    return Audio(np.clip(audio.samples, -limit, limit), audio.sample_rate)


@effect(
    Parameter(
        "rate_hz",
        8,
        0.1,
        100,
        aliases=("hz", "speed", "speed_hz", "frequency"),
        description="How often the level dips.",
    ),
    Parameter("depth_percent", 40, 0, 100, description="How much of the amplitude each dip takes."),
)
def tremolo(audio: Audio, _rng: object, *, rate_hz: float, depth_percent: float) -> Audio:
    """A level that wavers, as sox's `tremolo 8`."""
    output = dsp.silence_like(audio.samples)
    swing = np.float32(depth_percent / 200)
    for start, stop in dsp.block_bounds(len(output)):
        phase = dsp.lfo_phase(start, stop, rate_hz / audio.sample_rate)
        level = np.cos(phase * np.float32(2 * np.pi)) * swing + (1 - swing)
        for source, target in dsp.channel_pairs(audio.samples, output):
            np.multiply(source[start:stop], level, out=target[start:stop])
    return Audio(output, audio.sample_rate)


@effect(
    Parameter(
        "percent",
        5,
        0,
        100,
        aliases=("loss", "loss_percent"),
        description="The share of the audio that is lost.",
    ),
    Parameter(
        "length_ms",
        20,
        1,
        60_000,
        aliases=("duration_ms", "ms"),
        description="The length of a packet.",
    ),
)
def dropouts(
    audio: Audio, rng: "np.random.Generator", *, percent: float, length_ms: float
) -> Audio:
    """Lost packets: short pieces of the audio are replaced by silence."""
    output = audio.samples.copy()
    size = max(1, round(length_ms * audio.sample_rate / 1000))
    to_lose = round(len(output) * percent / 100)
    # With one seed, a harsher strength loses the same packets and more.
    for packet in rng.permutation(math.ceil(len(output) / size)):
        if not to_lose:
            break
        lost = output[packet * size :][: min(size, to_lose)]
        lost[:] = 0
        to_lose -= len(lost)
    return Audio(output, audio.sample_rate)


@effect(Parameter("ratio", 4, 1, 50, description="The compression ratio."))
def fm_radio(audio: Audio, _rng: object, *, ratio: float) -> Audio:
    """The multiband compression and the bandwidth of FM radio.

    Five bands, split at 100, 400, 1,600 and 6,400 Hz, are each compressed from 30 dB below the
    recording's level. What lies above 15 to 16 kHz is removed. The power stays the same.
    """
    level = dsp.power(audio.samples)
    if not level:
        return audio
    rate = audio.sample_rate
    hop = 1 << max(2, round(math.log2(_RADIO_FRAME_S * rate / 2)))
    window = np.sin(np.pi * (np.arange(2 * hop, dtype=np.float32) + 0.5) / (2 * hop))
    bands = _radio_bands(np.fft.rfftfreq(2 * hop, 1 / rate))
    release = _RADIO_RELEASE_DB_PER_S * hop / rate
    # The station sets its levels to the programme, so the threshold follows the recording's.
    threshold_db = 10 * math.log10(level) + _RADIO_THRESHOLD_DB
    held = np.zeros(len(bands), np.float32)
    output = dsp.silence_like(audio.samples)
    source, target = dsp.columns(audio.samples), dsp.columns(output)
    kept_power = 0.0
    for start, stop in dsp.block_bounds(len(output) + hop, max(hop, 2 * dsp.BLOCK)):
        count = math.ceil((stop - start) / hop)
        segment = np.ascontiguousarray(dsp.excerpt(source, start - hop, start + count * hop).T)
        frames = sliding_window_view(segment, 2 * hop, axis=1)[:, ::hop] * window
        spectra = np.fft.rfft(frames, norm="forward")
        powers = (np.square(spectra.real) + np.square(spectra.imag)).mean(axis=0)
        band_powers = 4 * np.einsum("tf,bf->tb", powers, bands)
        kept_power += float(band_powers.sum()) * hop / len(output)
        over_db = np.maximum(10 * np.log10(band_powers + np.float32(1e-30)) - threshold_db, 0)
        # A level is followed upward at once and falls back slowly: a running maximum on a slope.
        slope = np.arange(1, count + 1, dtype=np.float32)[:, None] * np.float32(release)
        over_db = np.maximum(np.maximum.accumulate(over_db + slope), held) - slope
        held = over_db[-1]
        spectra *= np.einsum("tb,bf->tf", 10 ** (over_db * ((1 / ratio - 1) / 20)), bands)
        frames = np.fft.irfft(spectra) * (window * (2 * hop))
        for offset, halves in ((start - hop, frames[..., :hop]), (start, frames[..., hop:])):
            for channel, half in zip(target.T, halves.reshape(len(frames), -1), strict=True):
                part = channel[max(0, offset) : offset + len(half)]
                part += half[max(0, -offset) :][: len(part)]
    dsp.match_power(output, min(level, kept_power))
    return Audio(output, rate)


def _radio_bands(hertz: "np.ndarray") -> Samples:
    """Return each band's share of each frequency. The shares add up to one below the top."""
    below = [1 / (1 + (hertz / crossover) ** 4) for crossover in _RADIO_CROSSOVERS_HZ]
    shares = np.diff([np.zeros_like(hertz), *below, np.ones_like(hertz)], axis=0)
    bands: Samples = (shares * np.clip((_RADIO_TOP_HZ - hertz) / 1000 + 1, 0, 1)).astype(np.float32)
    return bands
