"""The commands on folders as users keep them."""

import json
import os
import shutil
import sys
import time

import numpy as np
import pytest
from cli_kit import run_here
from synthesis_kit import RATE, figures, melody, noise, silence, tone, write

from earbench import Comparing, compare_distance, compare_pitch, compare_timbre, find_run
from earbench import compare_loudness as loudness
from earbench.errors import EarbenchError, ToolError
from earbench.report import render
from earbench.report.blocks import Chart, Sound
from earbench.report.sections.synthesis import sections
from earbench.runs import default_home
from earbench.synth import levels as loudness_features
from earbench.synth.nas_eval.files import results_json

EMBED = """
import numpy as np

def bands(samples, sample_rate):
    print("a chatty model")
    frames = samples[: len(samples) // 512 * 512].reshape(-1, 512)
    return np.log(np.abs(np.fft.rfft(frames))[:, :256].reshape(-1, 4, 64).mean(axis=2) + 1e-6)
"""


@pytest.fixture
def folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for index, name in enumerate(["a.wav", "b.wav"]):
        tune = melody(notes=(55 + index, 62, 58, 67, 60, 64))
        write(tmp_path / "ref" / name, tune)
        write(tmp_path / "out" / name, 0.5 * tune)
    return tmp_path / "ref", tmp_path / "out"


@pytest.fixture
def matrix(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sounds = {"hiss": lambda x: noise(2.5, x), "tone": lambda x: tone(200 + 30 * x, 2.5)}
    places = {
        "data/white-noise": "hiss", "data/sine": "tone", "models/b_sine/white-noise": "tone",
        "models/a_sine/white-noise": "hiss", "models/other/white-noise": "hiss",
        "models/c_sine/unrelated": "tone",
    }  # fmt: skip
    for place, kind in places.items():
        for index in range(2):
            write(tmp_path / place / f"{index}.wav", sounds[kind](index))
    return tmp_path / "data", tmp_path / "models"


def said(run):
    return "\n".join(run.warnings)


def test_the_summary_puts_corrected_figures_first(folders, tmp_path):
    write(folders[1] / "b.wav", silence(2.4))
    done = run_here("pitch", "ref", "out", "--pitch", "PYIN", "--activation")
    order = [done.stdout.index(x) for x in ("raw_pitch_accuracy", "b.wav", "a.wav", "rpa_0.5")]
    assert order == sorted(order)
    assert done.stderr.count("'b.wav': The output is silent.") == 1
    assert "--activation is for `earbench loudness`" in done.stderr
    (entry,) = json.loads((tmp_path / "pitch_results.json").read_text()).values()
    assert "librosa 0.11" in entry["settings"]["tracker"]
    assert entry["settings"]["sample_rate"] == RATE


def test_files_pair_by_relative_name_whatever_the_extension(folders):
    ref, out = folders
    for name, other in [("in/c.v1.flac", "in/c.v1.WAV"), ("Cafe\u0301.aiff", "caf\xe9.ogg")]:
        write(ref / name, melody())
        write(out / other, melody())
    (ref / "._a.wav").write_bytes(b"\0\5\x16\7")
    write(ref / "__MACOSX" / "a.wav", noise(1))
    os.mkfifo(ref / "pipe.wav")
    (ref / "notes.txt").write_text("hello")
    write(ref / "stray" / "phone.wav", noise(1), 8000)
    write(out / "extra.wav", noise(1), 8000)
    run = loudness(ref, out)
    files = {x.where["file"] for x in run.measurements if "file" in x.where}
    assert files == {"a.wav", "b.wav", "in/c.v1.flac", "Cafe\u0301.aiff"}
    assert run.settings["sample_rate"] == RATE
    assert "stray/phone.wav" in said(run)
    assert "extra.wav" in said(run)


def test_several_synthesizers_in_one_run(folders, tmp_path):
    shutil.copytree(folders[0], tmp_path / "late" / "out")
    run_here("loudness", "ref", "out", "late/out", "./out")
    run = find_run()
    names = [f"{tmp_path.name}/out", "late/out"]
    assert [figures(run.measurements, tool=x)["loudness_accuracy"] for x in names] == [0, 1]
    assert "| LUFS difference |" in render(run, "markdown").decode()
    sides = [folders[1], shutil.copytree(folders[0], tmp_path / "same")]
    for compare in (loudness, compare_timbre, compare_distance):
        together = compare(folders[0], sides)
        assert list(json.loads(results_json(together))) == ["ref->out", "ref->same"]
        for side in sides:
            alone = figures(compare(folders[0], side).measurements)
            assert figures(together.measurements, tool=side.name) == alone


def test_two_files_and_nested_folders(folders):
    ref, out = folders
    assert figures(loudness(ref / "a.wav", out / "b.wav").measurements)["lufs_error"] > 5
    assert not loudness(ref, out / "b.wav").warnings
    assert not loudness(ref, out.rename(ref / "rendered")).warnings


def test_a_lost_reconstruction_stops_the_run_unless_skipped(folders):
    (folders[1] / "b.wav").rename(folders[1] / "b_out.wav")
    with pytest.raises(EarbenchError, match=r"'b\.wav'.*'b_out\.wav'.*--skip-unpaired"):
        loudness(*folders)
    assert "'b.wav'" in said(loudness(*folders, Comparing(skip_unpaired=True)))


def test_an_ambiguous_pair_is_refused(folders):
    (folders[1] / "a.wav").rename(folders[1] / "a.aiff")
    write(folders[1] / "a.flac", melody())
    with pytest.raises(EarbenchError, match=r"unclear.*a\.aiff.*a\.flac"):
        loudness(*folders)


@pytest.mark.parametrize("compare", [loudness, compare_timbre, compare_distance])
def test_all_bad_files_are_named_together(folders, compare):
    ref, out = folders
    write(out / "a.wav", np.append(melody(), np.float32("nan")))
    write(out / "b.wav", silence(0))
    (ref / "b.wav").write_text("not audio at all")
    with pytest.raises(EarbenchError) as raised:
        compare(ref, out)
    assert all(
        x in str(raised.value)
        for x in ("a.wav: cannot decode the recording: some samples are NaN", "empty", "decode")
    )


def test_warnings_come_before_any_computing(folders):
    write(folders[1] / "a.wav", silence(0.1))
    heard = []
    options = Comparing(allow_short=True)
    loudness(*folders, options, warn=heard.append, progress=lambda *_: heard.append("work"))
    early = "\n".join(heard[: heard.index("work")])
    assert all(word in early for word in ("silent", "too short", "shorter"))


def test_mixed_rates_need_a_choice(folders):
    write(folders[1] / "a.wav", 0.5 * melody(rate=44100, notes=(55, 62, 58, 67, 60, 64)), 44100)
    with pytest.raises(EarbenchError, match=r"1 at 44100 Hz.*--sr 16000"):
        loudness(*folders)
    found = figures(loudness(*folders, Comparing(sample_rate=RATE)).measurements, "a.wav")
    assert found["lufs_difference"] == pytest.approx(-6.02, abs=0.02)


def test_timbre_gates_no_unheard_channel(tmp_path):
    hiss = np.random.default_rng(0).normal(0, 0.1, 8 * RATE)
    tune = np.resize(melody(), len(hiss))
    write(tmp_path / "ref" / "a.wav", np.column_stack([tune, tune]))
    write(tmp_path / "out" / "a.wav", np.column_stack([tune, hiss]))
    folders, require = (tmp_path / "ref", tmp_path / "out"), ["mmd_squared<0.01"]
    with pytest.raises(EarbenchError, match="only the first channel"):
        compare_timbre(*folders, Comparing(require=require))
    assert compare_timbre(*folders, Comparing(require=require, channel="each")).exit_code == 1


def test_a_dead_channel_is_seen(tmp_path):
    write(tmp_path / "ref" / "a.wav", np.column_stack([melody(), melody()]))
    write(tmp_path / "out" / "a.wav", np.column_stack([melody(), 0 * melody()]))
    first, mix, each = (
        loudness(tmp_path / "ref", tmp_path / "out", Comparing(channel=x))
        for x in ("first", "mix", None)
    )
    assert "Channel 2 of the output is silent" in said(first)
    assert figures(each.measurements)["accuracy"] == figures(first.measurements)["accuracy"] == 1
    assert [figures(x.measurements)["loudness_accuracy"] for x in (first, mix, each)] == [1, 0, 0.5]
    assert figures(each.measurements, "a.wav (channel 2)")["loudness_accuracy"] == 0


def test_distance_sees_swapped_channels(tmp_path):
    left, right = melody(), melody()[::-1]
    write(tmp_path / "ref" / "a.wav", np.column_stack([left, right, left]))
    write(tmp_path / "out" / "a.wav", np.column_stack([left, left, right]))
    run = compare_distance(tmp_path / "ref", tmp_path / "out")
    assert figures(run.measurements, "a.wav (channel 2)")["si_sdr_db"] < 0


def test_the_cache_follows_content_and_settings(folders, tmp_path, monkeypatch):
    def bias(**options):
        run = loudness(*folders, Comparing(cache=True, **options))
        return figures(run.measurements, "a.wav")["loudness_bias_db"]

    before = bias()
    with monkeypatch.context() as patch:
        patch.setattr(loudness_features, "loudness_track", None)
        assert bias() == before
        with pytest.raises(TypeError):
            bias(maxlen=9000)
    write(folders[1] / "a.wav", 0.1 * melody(notes=(55, 62, 58, 67, 60, 64)))
    assert bias() == pytest.approx(-20, abs=0.01)
    for kept in default_home().rglob("*.npz"):
        kept.write_bytes(kept.read_bytes()[:40])
    assert bias() == pytest.approx(-20, abs=0.01)
    assert {path.suffix for path in tmp_path.rglob("*.*")} == {".wav"}


def test_trackers_do_not_share_a_cache(folders):
    options = Comparing(cache=True, maxlen=4000)
    periods = []
    for tracker in ("pyin", "swift"):
        run = compare_pitch(*folders, options, tracker=tracker)
        periods.append(run.details[0].data["worst"]["pitch"]["pairs"][0]["preview"]["period_s"])
    assert periods == [0.005, 0.016]


def test_cuda_falls_back_with_a_warning(folders, monkeypatch, crepe_weights):
    monkeypatch.setitem(sys.modules, "torch", None)
    run = compare_pitch(*folders, Comparing(maxlen=2048), device="cuda")
    assert "runs on the CPU" in said(run)
    assert (run.settings["device"], run.measurements[0].value) == ("cpu", 1)


def test_an_interruption_stops_the_threads_and_saves_no_run(folders, monkeypatch):
    stopped = []

    def endless(sound):
        if sound.recording.path == folders[0] / "a.wav":
            time.sleep(0.05)
            raise KeyboardInterrupt
        deadline = time.monotonic() + 20
        with pytest.raises(InterruptedError):  # noqa: PT012
            while time.monotonic() < deadline:
                next(sound.blocks())
        stopped.append(sound)
        raise InterruptedError

    monkeypatch.setattr(loudness_features, "loudness_track", endless)
    with pytest.raises(KeyboardInterrupt):
        loudness(*folders, Comparing(jobs=2))
    assert stopped
    assert not list(default_home().rglob("*.sqlite"))


def test_self_comes_first_under_its_own_key(folders, tmp_path):
    results = json.loads(results_json(loudness(*folders, Comparing(against_self=True))))
    assert {key: entry["accuracy"][0] == 1 for key, entry in results.items()} == {
        "ref->ref (self)": True,
        f"ref->{tmp_path.name}": False,
    }
    assert next(iter(results)) == "ref->ref (self)"


def test_a_matrix_with_hyphenated_names(matrix, tmp_path):
    flags = ("data", "models", "--matrix", "white-noise-sine")
    assert "'c_sine'" in run_here("loudness", *flags, "--self").stderr
    results = json.loads((tmp_path / "loudness_results_white-noise-sine.json").read_text())
    assert list(results) == [f"white-noise->{x}" for x in ("data", "a_sine", "b_sine")]
    run_here("timbre", *flags, "--save", "saved/mmd", "--plot", "heat")
    values = np.load(tmp_path / "saved" / "mmd.npy")
    assert (values.dtype, values.shape) == (np.float64, (2, 4))
    assert values.argmin(axis=0).tolist() == [0, 1, 0, 1]
    assert (tmp_path / "heat.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("sine", "two names"),
        ("flute-sine", "no folder 'flute'"),
        ("white-noise-flute", "nothing matches"),
        ("white-noise-other", "no folder .*other"),
    ],
)
def test_a_matrix_that_matches_nothing_is_an_error(matrix, spec, message):
    with pytest.raises(EarbenchError, match=message):
        compare_timbre(*matrix, Comparing(matrix=spec))


def test_timbre_skips_short_files_and_stray_subfolders(folders):
    before = figures(compare_timbre(*folders).measurements)
    write(folders[1] / "blip.wav", noise(0.5))
    write(folders[1] / "old" / "phone.wav", noise(3), 8000)
    run = compare_timbre(*folders)
    assert figures(run.measurements) == before
    assert "'blip.wav': The output is too short" in said(run)
    assert "--recursive" in said(run)
    assert (
        figures(compare_timbre(*folders, Comparing(recursive=True, sample_rate=RATE)).measurements)
        != before
    )


@pytest.mark.parametrize(
    ("samples", "message"), [(noise(1.3), "only one texture window"), (silence(9), "as silence is")]
)
def test_timbre_explains_what_it_cannot_measure(tmp_path, samples, message):
    write(tmp_path / "x" / "a.wav", samples)
    with pytest.raises(EarbenchError, match=message):
        compare_timbre(tmp_path / "x", tmp_path / "x")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["pitch", "ref", "out", "--pitch", "yin"], "Did you mean 'pyin'"),
        (["timbre", "ref", "absent"], "absent: there is no such folder"),
        (["loudness", "ref", "out", "--save", "x"], "--save is for `earbench timbre`"),
        (["distance", "ref", "out", "--sr", "44"], "give 4000 to"),
    ],
)
def test_bad_usage(folders, words, message):
    assert message in run_here(*words, code=2).stderr


def test_an_embedding_function_and_saved_embeddings_agree(folders, tmp_path):
    (tmp_path / "embed.py").write_text(EMBED)
    done = run_here("distance", "ref", "out", "--embed", "embed.py:bands", "--format", "json")
    found = {x["metric"]: x["value"] for x in json.loads(done.stdout)["measurements"][::-1]}
    assert found["si_sdr_db"] == 100
    assert found["fad"] > 0.5
    exec(EMBED, scope := {})
    for side, gain in (("x", 1), ("y", 0.5)):
        tunes = (gain * melody(notes=(55 + at, 62, 58, 67, 60, 64)) for at in range(2))
        arrays = [scope["bands"](tune, RATE) for tune in tunes]
        np.save(tmp_path / f"{side}.npy", np.concatenate(arrays))
        np.savez(tmp_path / f"{side}.npz", *arrays)
        (tmp_path / side).mkdir()
        for at, array in enumerate(arrays):
            np.save(tmp_path / side / f"{at}.npy", array)
    for suffix in (".npy", ".npz", ""):
        saved = figures(
            compare_distance(tmp_path / f"x{suffix}", tmp_path / f"y{suffix}").measurements
        )
        assert saved == pytest.approx({name: found[name] for name in saved}, rel=1e-4)


def test_sets_need_no_pairs(folders):
    def embed(samples, sample_rate):
        return [samples.std(), len(samples) / sample_rate]

    write(folders[0] / "c.wav", noise(1))
    run = compare_distance(*folders, embed=embed, sets=True)
    assert list(figures(run.measurements)) == ["fad", "kad", "kad_output_bandwidth", "embeddings"]
    assert "too few for a covariance" in said(run)


@pytest.mark.parametrize(
    ("embed", "message"),
    [
        (lambda x: x, "raised TypeError"),
        (lambda x, _: None, "not real numbers"),
        (lambda x, _: [np.nan], "NaN"),
        (lambda x, _: x, "the limit is"),
    ],
)
def test_a_broken_embedding_function_is_named(folders, embed, message):
    with pytest.raises(ToolError, match=rf"\.wav: .*{message}"):
        compare_distance(*folders, embed=embed, sets=True)


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.array([{}]), "not an array of numbers"),
        (np.ones((9, 5)), "differ in size"),
        (np.ones(4), "only one"),
        (np.ones((2, 3, 4)), "is shaped"),
    ],
)
def test_bad_saved_embeddings(tmp_path, array, message):
    np.save(tmp_path / "good.npy", np.eye(4))
    np.save(tmp_path / "bad.npy", array)
    with pytest.raises(EarbenchError, match=message):
        compare_distance(tmp_path / "good.npy", tmp_path / "bad.npy")


def test_the_report_shows_the_worst_pair_first_with_both_players(folders):
    name = "<b>$x^$.wav"
    write(folders[0] / name, melody())
    write(folders[1] / name, silence(1.6))
    run = compare_pitch(*folders, tracker="pyin")
    run.kind = "test"
    (section,) = sections(run)
    chart, *players = [x for x in section.blocks if isinstance(x, Chart | Sound)][:3]
    assert chart.title == f"Pitch of out: {name}"
    assert [x.path for x in players] == [str(folder / name) for folder in folders]
    page = render(run, "html").decode()
    assert page.count("<audio") == 6
    assert "<b>$x" not in page


def test_the_report_shows_the_matrix(matrix):
    page = render(compare_timbre(*matrix, Comparing(matrix="white-noise/sine")), "html").decode()
    assert "MMD matrix" in page
