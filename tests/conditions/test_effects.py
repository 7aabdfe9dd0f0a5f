"""Each condition, by its physical effect."""

import numpy as np
import pytest
import soundfile
from conditions.conditions_kit import (
    band_power,
    decibels,
    degrade,
    heard,
    hiss,
    lag,
    sound,
    strongest_hz,
    tone,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx  # noqa: PT013
from scipy import signal, stats

from earbench.conditions.catalogue import BUILT_IN
from earbench.conditions.effects.convolution import filtered
from earbench.errors import EarbenchError


def impulse(seconds=3, at=0.5, rate=16000):
    samples = np.zeros(seconds * rate)
    samples[round(at * rate)] = 1
    return sound(samples, rate)


@pytest.mark.parametrize("color", ["white", "pink", "brown"])
@pytest.mark.parametrize("snr_db", [30, 0, -10])
@pytest.mark.parametrize("channels", [None, 2])
def test_noise_has_its_snr(color, snr_db, channels):
    audio = hiss(channels=channels)
    added = heard(f"noise:snr_db={snr_db},color={color}", audio) - audio.samples
    assert decibels(audio.samples, added) == approx(snr_db, abs=0.02)


@pytest.mark.parametrize(("color", "per_octave_db"), [("white", 3), ("pink", 0), ("brown", -3)])
def test_noise_has_its_color_and_is_steady_and_gaussian(color, per_octave_db):
    audio = tone(440, 60)
    added = heard(f"noise:color={color}", audio) - audio.samples
    octaves = [band_power(added, 16000, low, 2 * low) for low in 50 * 2 ** np.arange(7)]
    assert np.diff(10 * np.log10(octaves)) == approx(per_octave_db, abs=0.4)
    assert band_power(added, 16000, 0, 10) < 0.02 * band_power(added, 16000, 0, 8000)
    assert stats.kurtosis(added) == approx(0, abs=0.1)
    # Seams between pieces would show as clicks in the differences.
    assert np.abs(np.diff(added)).max() < 6 * np.diff(added).std()


def test_noise_differs_between_channels_and_is_shared_by_a_sweep():
    audio = hiss(channels=2)
    mild, harsh = (heard(f"noise:snr_db={snr}", audio) - audio.samples for snr in (20, 0))
    assert abs(np.corrcoef(harsh.T)[0, 1]) < 0.03
    assert np.allclose(10 * mild, harsh, atol=1e-5)


def test_a_recorders_offset_does_not_count_as_signal():
    audio = tone(440, amplitude=0.01)
    added = heard("noise:snr_db=10", sound(audio.samples + 0.2)) - audio.samples - 0.2
    assert decibels(audio.samples, added) == approx(10, abs=0.02)


def test_silence_gets_no_noise_and_says_so():
    degraded = degrade("noise", sound(np.zeros(100)))
    assert not degraded.audio.samples.any()
    assert "silent" in degraded.notes[0]


@pytest.mark.parametrize("seconds", [1, 5])
def test_recorded_noise_is_resampled_and_covers_the_audio(seconds, tmp_path):
    soundfile.write(tmp_path / "hum.wav", tone(3000, seconds, 44100).samples, 44100)
    audio = tone(440, 3)
    added = heard("noise:file=hum.wav,snr_db=6", audio, folder=tmp_path) - audio.samples
    assert strongest_hz(added, 16000) == approx(3000, abs=2)
    for part in np.split(added, 6):
        assert decibels(audio.samples, part) == approx(6, abs=0.05)


def test_a_noise_file_is_read_again_when_it_changes(tmp_path):
    for hertz, seconds in ((1000, 1), (2000, 2)):
        soundfile.write(tmp_path / "hum.wav", tone(hertz, seconds).samples, 16000)
        noisy = heard("noise:file=hum.wav,snr_db=-20", tone(440), folder=tmp_path)
        assert strongest_hz(noisy, 16000) == approx(hertz, abs=2)


@pytest.mark.parametrize("effect", ["noise", "reverb"])
def test_a_silent_file_is_refused(effect, tmp_path):
    soundfile.write(tmp_path / "nothing.wav", np.zeros(100), 16000)
    with pytest.raises(EarbenchError, match=r"nothing\.wav is silent"):
        degrade(f"{effect}:file=nothing.wav", hiss(), folder=tmp_path)


@pytest.mark.parametrize(("rt60_s", "drr_db"), [(0.3, 10), (1.5, -5)])
def test_reverb_has_its_decay_time_and_direct_share(rt60_s, drr_db):
    response = heard(f"reverb:rt60_s={rt60_s},drr_db={drr_db}", impulse())
    assert np.abs(response[:8000]).max() < 1e-5
    assert np.sum(response**2) == approx(1, rel=0.01)
    tail = response[8001:] ** 2
    assert 10 * np.log10(response[8000] ** 2 / tail.sum()) == approx(drr_db, abs=0.05)
    # Schroeder's backward integration, from -5 to -35 dB.
    left_db = 10 * np.log10(np.cumsum(tail[::-1])[::-1] / tail.sum() + 1e-30)
    assert 2 * np.sum((left_db < -5) & (left_db > -35)) / 16000 == approx(rt60_s, rel=0.07)


def test_an_impulse_response_is_aligned_on_its_direct_sound(tmp_path):
    response = np.zeros(9000)
    response[[700, 1500, 8999]] = 0.5, -0.8, 0.2
    soundfile.write(tmp_path / "hall.wav", response, 16000, "FLOAT")
    audio = hiss(12)
    expected = signal.fftconvolve(audio.samples, response)[700:][: len(audio.samples)]
    expected *= audio.samples.std() / expected.std()
    assert np.allclose(heard("reverb:file=hall.wav", audio, folder=tmp_path), expected, atol=1e-5)


@pytest.mark.parametrize(("rate", "cutoff"), [(16000, 100), (44100, 4000), (384000, 40000)])
@pytest.mark.parametrize("order", [1, 2, 8])
@pytest.mark.parametrize("kind", ["lowpass", "highpass"])
def test_filters_follow_butterworth_with_no_delay(kind, order, rate, cutoff):
    for hertz in (cutoff / 2, cutoff, cutoff * 2):
        audio = tone(hertz, 1, rate)
        _, (gain,) = signal.freqs(*signal.butter(order, cutoff, kind, analog=True), [hertz])
        error = heard(f"{kind}:cutoff_hz={cutoff},order={order}", audio) - abs(gain) * audio.samples
        assert np.abs(error[rate // 4 : -rate // 4]).max() < 1e-3


def test_a_filter_beyond_the_audio_is_noted_or_refused():
    assert "above all" in degrade("lowpass:cutoff_hz=20000", hiss()).notes[0]
    with pytest.raises(EarbenchError, match="holds nothing at 9000 Hz"):
        degrade("bandpass:center_hz=9000", hiss())


def test_resampling_keeps_what_fits_and_does_not_alias():
    both = sound(tone(1000).samples + tone(6000).samples)
    made = degrade("resample:rate_hz=8000", both).audio
    assert made.sample_rate == 8000
    assert np.allclose(made.samples[500:-500], tone(1000, rate=8000).samples[500:-500], atol=1e-4)


def test_gain_clips_only_past_full_scale_and_says_so():
    audio = tone(440)
    assert decibels(heard("gain:db=6", audio), audio.samples) == approx(6, abs=1e-4)
    assert not degrade("gain:db=6", audio).notes
    assert np.allclose(heard("gain:db=20", audio), np.clip(10 * audio.samples, -1, 1), atol=1e-6)
    assert "clipped" in degrade("gain:db=20", audio).notes[0]


def test_clipping_by_level_and_by_share():
    audio = tone(441)
    assert np.allclose(heard("clip:level_db=-20", audio), np.clip(audio.samples, -0.03, 0.03))
    sparse = sound(np.concatenate([hiss(1).samples, np.zeros(160000)]))
    assert np.sum(heard("clip:percent=25", sparse) != sparse.samples) == 4000


def test_dropouts_lose_whole_packets_in_all_channels():
    audio = hiss(10, channels=2)
    mild, harsh = (heard(f"dropouts:percent={p},length_ms=50", audio) for p in (10, 30))
    lost = (mild == 0).reshape(-1, 1600)
    assert set(lost.mean(axis=1)) == {0, 1}
    assert (lost.mean(), (harsh == 0).mean()) == approx((0.1, 0.3))
    assert not harsh[mild == 0].any()
    assert np.array_equal(mild[mild != 0], audio.samples[mild != 0])


def test_radio_narrows_the_dynamics_by_its_ratio():
    loud = tone(800, 2, 44100).samples
    audio = sound(np.concatenate([loud, loud / 10]), 44100)
    made = heard("fm_radio:ratio=4", audio)
    assert decibels(made[44100:80000], made[132300:170000]) == approx(20 / 4, abs=1)
    assert decibels(made, audio.samples) == approx(0, abs=0.1)


def test_radio_compresses_each_band_by_itself_and_ends_at_15_khz():
    parts = [tone(200, 2, 44100), tone(10000, 2, 44100, 0.03), tone(18000, 2, 44100, 0.1)]
    made = heard("fm_radio", sound(sum(part.samples for part in parts), 44100))
    low, high, beyond = (band_power(made, 44100, f - 50, f + 50) for f in (200, 10000, 18000))
    assert 3 < 10 * np.log10(low / high) < 8
    assert beyond < 1e-8 * low


def test_radio_with_no_compression_changes_nothing_below_its_top():
    audio = hiss(5, channels=2)
    assert decibels(heard("fm_radio:ratio=1", audio) - audio.samples, audio.samples) < -50


def rumble(rate, channels):
    """Noise below 2 kHz, which every codec keeps."""
    spectrum = np.fft.rfft(hiss(1, rate, channels).samples, axis=0)
    spectrum[2000:] = spectrum[:150] = 0
    samples = np.fft.irfft(spectrum, rate, axis=0)
    return sound(samples * 0.1 / samples.std(), rate)


@pytest.mark.parametrize(
    ("rate", "channels"), [(8000, 1), (22050, 2), (44100, 1), (48000, 3), (250000, 1)]
)
@pytest.mark.parametrize("text", ["mp3:kbps=24", "mp3:kbps=192", "opus:64", "aac:64", "gsm"])
def test_codecs_keep_each_channel_aligned_from_end_to_end(text, rate, channels):
    audio = rumble(rate, channels)
    made = heard(text, audio)
    assert made.shape == audio.samples.shape
    for ours, original in zip(made.T, audio.samples.T, strict=True):
        assert abs(lag(ours, original)) <= rate // 40000
        for part in (slice(rate // 50), slice(-rate // 50, None)):
            assert np.corrcoef(ours[part], original[part])[0, 1] > 0.7


@pytest.mark.parametrize(
    ("codec", "rates"),
    [("mp3", (8, 16, 32, 64, 128)), ("opus", (8, 32, 128)), ("aac", (8, 32, 96))],
)
def test_fewer_bits_do_more_harm(codec, rates):
    notes = [tone(hertz, 1, 44100, 10 / hertz).samples for hertz in np.geomspace(200, 12000, 40)]
    audio = sound(sum(notes), 44100)
    errors = [decibels(heard(f"{codec}:{k}", audio) - audio.samples, audio.samples) for k in rates]
    assert errors == sorted(set(errors), reverse=True)
    assert errors[-1] < -15


def test_gsm_is_a_telephone_band_and_does_not_wrap_around():
    made = heard("gsm", hiss())
    assert band_power(made, 16000, 4100, 8000) < 1e-6 * band_power(made, 16000, 0, 4000)
    loud = tone(440, amplitude=3)
    assert decibels(heard("gsm", loud) - loud.samples, loud.samples) < -10


EXTREMES = """
    noise:color=pink tempo:0.25 tempo:4 pitch:2400 pitch:-2400 speed:4 speed:0.25 mp3:8 mp3:320
    aac:8 aac:256 opus:6 opus:256 clip:percent=10 dropouts:100 highpass:10 chorus:10 flanger:0
"""


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("text", [*sorted(BUILT_IN.keys() - {"under", "room"}), *EXTREMES.split()])
@settings(max_examples=12)
@given(
    rate=st.sampled_from([4410, 8000, 11025, 44100, 384000]),
    frames=st.sampled_from([1, 2, 37, 1024, 5000]),
    channels=st.sampled_from([None, 1, 2, 5]),
    level=st.sampled_from([0, 1, 30]),
)
def test_any_audio_keeps_its_shape_and_its_mapped_length(text, rate, frames, channels, level):
    audio = sound(level * hiss(frames / rate, rate, channels).samples, rate)
    audio.samples.flags.writeable = False
    degraded = degrade(text, audio)
    made = degraded.audio
    assert (made.samples.dtype, made.samples.shape[1:]) == (np.float32, audio.samples.shape[1:])
    assert made.duration == approx(audio.duration * degraded.time_scale, abs=1 / made.sample_rate)
    assert np.abs(made.samples).max() < 1e-3 + 5 * level
    assert np.array_equal(made.samples, degrade(text, audio).audio.samples)


@pytest.mark.parametrize("text", ["noise", "noise:color=pink", "reverb", "dropouts"])
def test_the_seed_decides(text):
    assert not np.array_equal(heard(text, hiss(), seed=1), heard(text, hiss(), seed=-1))


def test_a_chain_applies_its_effects_in_order():
    audio = hiss()
    in_turn = heard("lowpass", degrade("noise", audio).audio)
    assert np.array_equal(heard("noise+lowpass", audio), in_turn)
    assert not np.allclose(heard("lowpass+noise", audio), in_turn, atol=1e-3)
    twice = heard("noise:snr_db=30+noise:snr_db=30", audio) - audio.samples
    assert decibels(audio.samples, twice) == approx(27, abs=0.1)


def test_a_chain_that_would_fill_the_memory_is_refused():
    with pytest.raises(EarbenchError, match="16 times as long"):
        degrade("+".join(["speed:factor=0.25"] * 12), hiss(0.1))


@pytest.mark.parametrize("text", ["opus", "mp3:kbps=320", "gsm", "reverb", "fm_radio"])
def test_block_edges_do_not_show_in_a_long_recording(text):
    audio = tone(500, 20, 8000)
    for part in np.split(heard(text, audio)[16000:-8000], 170):
        assert decibels(part, audio.samples) == approx(0, abs=1)


@settings(max_examples=60)
@given(
    frames=st.sampled_from([1, 900, 1024, 65536, 150001]),
    taps=st.sampled_from([1, 2, 200, 3000, 16384, 16385, 40000, 200000]),
    share=st.sampled_from([0, 0.01, 0.5, 0.999]),
    channels=st.integers(1, 3),
)
def test_convolution_agrees_with_scipy(frames, taps, share, channels):
    audio, response = hiss(frames, 1, channels), hiss(taps, 1, seed=2).samples / taps**0.5
    lead = int(share * taps)
    expected = signal.fftconvolve(audio.samples, response[:, None])[lead:][:frames]
    assert np.allclose(filtered(audio, response, lead=lead).samples, expected, atol=1e-6)


@pytest.mark.parametrize("kbps", [6, 12, 16])
def test_opus_keeps_the_level_of_a_rising_whistle(kbps):
    t = np.arange(96000) / 48000
    whistle = sound(0.3 * np.sin(2 * np.pi * (300 + 675 * t) * t) * (t > 0.5), 48000)
    coded = degrade(f"opus:{kbps}", whistle).audio
    assert abs(decibels(coded.samples, whistle.samples)) < 1
