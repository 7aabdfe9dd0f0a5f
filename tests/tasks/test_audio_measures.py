"""The measures of a pair, against libraries and against sounds whose answers are known."""

import re
import subprocess

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from synthesis_kit import figures, sound, write

from earbench import Comparing, EarbenchError, compare, compare_distance
from earbench.core.details.synthesis import Synthesis
from earbench.core.subjects import group_by_subject
from earbench.synth.alignment import find_delay

RATE = 16000


def noise(seconds=1.0, seed=0, channels=None):
    shape = (round(seconds * RATE), channels) if channels else round(seconds * RATE)
    return (0.1 * np.random.default_rng(seed).standard_normal(shape)).astype(np.float32)


def late(samples, count):
    return np.concatenate([np.zeros((count, *samples.shape[1:])), samples])[: len(samples)]


@pytest.fixture
def measured(tmp_path):
    """Write pairs, or triples with what the tool was given, and return the run of `distance`."""

    def measure(*pairs, rate=RATE, options=None, folder="out", **keywords):
        for number, sounds in enumerate(pairs):
            for side, samples in zip(("ref", folder, "in"), sounds, strict=False):
                write(tmp_path / side / f"{number}.wav", samples, rate)
        inputs = tmp_path / "in" if len(pairs[0]) == 3 else None
        sides = tmp_path / "ref", tmp_path / folder
        return compare_distance(*sides, options, inputs=inputs, **keywords)

    return measure


def headline(run):
    return group_by_subject(run.measurements, run.details)[0].summary.headline


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(-3000, 3000), st.sampled_from([0, 50, 440, 1000]), st.sampled_from([1, -0.3]))
def test_any_delay_is_found_in_noise_and_in_a_steady_tone(delay, hertz, gain):
    x = np.cos(2 * np.pi * hertz * np.arange(RATE) / RATE) if hertz else noise()
    y = late(x, delay) if delay >= 0 else np.pad(x[-delay:], (0, -delay))
    assert find_delay([(sound(x, RATE), sound(gain * y, RATE))]) == delay


def test_a_delay_is_taken_out_unless_asked_not_to(measured):
    pair = noise(), late(noise(), 400)
    found = figures(measured(pair, measures=["distance,signal"]).measurements)
    assert (found["delay_samples"], found["si_sdr_db"], found["null_db"]) == (400, 100, -200)
    kept = figures(measured(pair, measures=["signal"], align=False).measurements)
    assert (kept["delay_samples"], round(kept["null_db"])) == (400, 3)


def test_a_delay_between_channels_is_an_error(measured):
    x = noise(channels=2)
    y = np.column_stack([x[:, 0], late(x[:, 1], 10)])
    assert figures(measured((x, y), measures=["signal"]).measurements)["null_db"] > -1


def test_the_delay_is_found_through_the_input_under_loud_noise(measured):
    noisy = noise() + 4 * noise(seed=1)
    found = figures(measured((noise(), late(noisy, 400), noisy)).measurements)
    assert found["delay_samples"] == 400
    assert found["si_sdr_improvement_db"] == pytest.approx(0, abs=0.3)


def test_the_headline_is_si_sdr_only_where_the_waveform_is_kept(measured):
    assert headline(measured((noise(), noise() + noise(seed=1) / 3))) == "si_sdr_db"
    assert headline(measured((noise(), noise(seed=1)))) == "stft_distance"


def test_the_null_test_pools_powers_so_that_one_bad_file_shows(measured):
    pairs = [(noise(seed=x), noise(seed=x)) for x in range(9)] + [(noise(), noise() / 2)]
    run = measured(*pairs, measures=["signal"])
    energies = [np.square(x, dtype=float).sum() for x, _ in pairs]
    expected = 10 * np.log10(energies[-1] / 4 / sum(energies))
    assert figures(run.measurements)["null_db"] == pytest.approx(expected, abs=1e-6)
    assert figures(run.measurements)["max_difference"] == np.abs(noise()).max() / 2
    assert figures(run.measurements, "9.wav")["null_db"] == pytest.approx(-6.0206, abs=1e-4)
    perfect = measured(*[(x, x) for x, _ in pairs], measures=["signal"], folder="same")
    change = compare(perfect, run, fail_on_regression=True)
    assert figures(change.measurements)["null_db"] == pytest.approx(expected + 200)
    assert change.exit_code == 1


def test_peaks_are_the_worst_of_all_files(measured, tmp_path):
    # At a quarter of the rate and 45 degrees, every sample is 3 dB below the sine's peak.
    between = 0.9 * np.sin(np.pi / 2 * np.arange(RATE) + np.pi / 4) * np.hanning(RATE)
    found = figures(
        measured((noise(), noise() - 0.01), (noise(), between), measures=["signal"]).measurements
    )
    assert found["peak_dbfs"] == pytest.approx(20 * np.log10(0.9) - 3.01, abs=0.01)
    assert found["true_peak_dbtp"] == pytest.approx(20 * np.log10(0.9), abs=0.02)
    assert found["dc_offset"] == pytest.approx(0.01 - noise().mean(), abs=1e-6)
    meter = [
        "ffmpeg",
        "-i",
        tmp_path / "out" / "1.wav",
        "-af",
        "ebur128=peak=true",
        "-f",
        "null",
        "-",
    ]
    said = subprocess.run(meter, capture_output=True, text=True, check=True).stderr
    assert found["true_peak_dbtp"] == pytest.approx(
        float(re.findall(r"Peak: +(\S+)", said)[-1]), abs=0.1
    )


def test_clipping_and_changes_of_shape_are_counted(measured):
    loud = (10 * noise()).clip(-1, 1)
    run = measured(
        (noise(channels=2), loud[:-5]), (noise(), np.pad(loud, (0, 3))), measures=["signal"]
    )
    found = figures(run.measurements)
    full = np.abs(loud) >= 32767 / 32768
    assert found["clipped_samples"] == full[:-5].sum() + full.sum()
    assert (found["length_change_samples"], found["channel_change"]) == (-5, -1)
    assert "another number of channels" in " ".join(run.warnings)


@pytest.fixture
def speech(prompts):
    clean = soxr.resample(soundfile.read(prompts / "vm-toreply.wav", dtype="f4")[0], 8000, RATE)
    hiss = noise(len(clean) / RATE)
    return clean, clean + hiss / 10, clean + hiss / 2


@pytest.mark.filterwarnings("ignore:Chunk")
def test_stoi_and_mcd_equal_their_libraries(measured, speech, tmp_path):
    from mel_cepstral_distance import compare_audio_files
    from pystoi import stoi

    clean, better, noisy = speech
    found = figures(measured(speech, speech, measures=["stoi", "estoi", "mcd"]).measurements)
    assert found["stoi"] == pytest.approx(stoi(clean, better, RATE), abs=1e-4)
    assert found["estoi"] == pytest.approx(stoi(clean, better, RATE, extended=True), abs=1e-4)
    gain = stoi(clean, better, RATE) - stoi(clean, noisy, RATE)
    assert found["stoi_improvement"] == pytest.approx(gain, abs=1e-4)
    after, before = (
        compare_audio_files(tmp_path / "ref/0.wav", tmp_path / x / "0.wav")[0]
        for x in ("out", "in")
    )
    assert found["mcd"] == pytest.approx(after, abs=1e-4)
    assert 0 < found["mcd_improvement"] == pytest.approx(before - after, abs=1e-4)


@pytest.mark.slow
def test_dnsmos_equals_its_library_after_resampling(measured, prompts):
    from speechmos import dnsmos

    narrow = soundfile.read(prompts / "vm-toreply.wav", dtype="f4")[0]
    found = figures(measured((narrow, narrow), rate=8000, measures=["dnsmos"]).measurements)
    expected = dnsmos.run(soxr.resample(narrow, 8000, RATE), RATE)
    assert found["dnsmos"] == pytest.approx(expected["ovrl_mos"], abs=1e-4)
    assert found["dnsmos_background"] == pytest.approx(expected["bak_mos"], abs=1e-4)


def test_pesq_equals_its_library(measured, speech):
    pesq = pytest.importorskip("pesq", reason="needs the extra `pesq`, whose terms are restrictive")
    found = figures(measured(speech[:2], measures=["pesq"]).measurements)
    assert found["pesq"] == pytest.approx(pesq.pesq(RATE, *speech[:2], "wb"), abs=1e-4)
    with pytest.raises(EarbenchError, match="at most 30 s"):
        measured((noise(31), noise(31)), measures=["pesq"])


def test_a_mute_output_is_not_left_out_of_a_mean(measured, speech):
    clean = speech[0]
    run = measured(
        (clean, clean), (clean, 0 * clean), (clean[:1600], clean[:1600]), measures=["stoi,mcd"]
    )
    assert figures(run.measurements)["stoi"] == pytest.approx(0.5)
    assert figures(run.measurements)["mcd"] is None
    assert "too little speech for stoi" in " ".join(run.warnings)


OWN = """
import numpy as np

def error(reference, output, sample_rate):
    return np.abs(output - reference).mean()
error.better = "lower"

def several(reference, output, sample_rate):
    return {"seconds": len(output) / sample_rate, "nothing": None, "broken": np.nan}

def clashing(reference, output, sample_rate):
    return {"stoi": 1}

def raising(reference, output, sample_rate):
    raise ValueError("the first line\\nthe second line")
"""


def test_a_users_measures(measured, tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    triples = [(noise(), noise() + x / 100, noise() + 0.1) for x in range(1, 4)]
    names = [f"{tmp_path}/own.py:{name}" for name in ("error", "several")]
    run = measured(*triples, measures=names, options=Comparing(require=["error<0.01", "seconds=1"]))
    found = figures(run.measurements)
    assert [found["error"], found["error_improvement"]] == pytest.approx([0.02, 0.08], abs=1e-6)
    assert (found["seconds"], found["nothing"], found["broken"]) == (1, None, None)
    assert run.measurements[0].interval[0] < 0.02 < run.measurements[0].interval[1]
    assert ([x.passed for x in run.requirements], run.exit_code) == ([False, True], 1)


@pytest.mark.parametrize(
    ("name", "message"), [("clashing", "name of another figure"), ("raising", "the second line")]
)
def test_a_broken_measure_is_named(measured, tmp_path, name, message):
    (tmp_path / "own.py").write_text(OWN)
    with pytest.raises(EarbenchError, match=message):
        measured((noise(), noise()), measures=[f"{tmp_path}/own.py:{name}"])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"measures": ["stio"]}, "Did you mean 'stoi'"),
        ({"options": Comparing(require=["si_sdr>3"])}, "Did you mean 'si_sdr_db'"),
        ({"options": Comparing(require=["si_sdr_db"])}, "a name and a value"),
        ({"options": Comparing(require=["fad<3"])}, "needs --embed"),
        ({"embed": "wisper-tiny"}, "Did you mean 'whisper-tiny'"),
    ],
)
def test_mistakes_are_refused_before_the_work(measured, keywords, message):
    with pytest.raises(EarbenchError, match=message):
        measured((noise(), noise()), **keywords)


def test_the_report_plays_the_worst_stretch_at_one_gain(measured):
    x = noise(30)
    y = x / 10
    y[20 * RATE : round(20.2 * RATE)] = 0
    [pair] = Synthesis.first(measured((x, y)).details).worst["distance"].pairs
    assert [file.start for file in pair.files] == pytest.approx([14.1, 14.1], abs=0.2)
    assert pair.peak == np.abs(x).max()


@pytest.mark.downloads
def test_a_pretrained_embedding_ranks_noise(measured, speech):
    clean, better, noisy = speech
    mild, harsh = (
        figures(measured((clean, x), embed="whisper-tiny").measurements) for x in (better, noisy)
    )
    assert 0 < mild["fad"] < harsh["fad"]
    assert mild["embeddings"] == 5 * len(clean) // RATE
