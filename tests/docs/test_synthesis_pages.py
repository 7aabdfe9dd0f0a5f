"""The synthesizers' tutorial, and the pages on synthesis, latency and nas-eval."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soundfile
from pages import DOCS, ROOT, follow
from synthesis_kit import crepe_weights_file, figures, tone, write

from earbench import find_run
from earbench.runs import RunStore

# So high that a short note, which is quick to track, still fills texture windows.
RATE = 96000


def saved_runs():
    store = RunStore()
    return [store.load(head.id) for head in store.heads()]


def overall(run, tool=None):
    return figures([one for one in run.measurements if one.is_overall], tool=tool)


def write_notes(folder, gain=1.0, cents=0, seconds=0.45):
    for hertz in (220, 330):
        note = tone(hertz * 2 ** (cents / 1200), seconds, RATE, level=0.3 * gain)
        write(folder / f"{hertz}.wav", note, RATE)


def test_the_pytorch_example_and_the_researchers_job(tmp_path):
    pytest.importorskip("torch")
    folder = shutil.copytree(ROOT / "examples" / "torch_synth", tmp_path / "copy")
    done = subprocess.run([sys.executable, "run.py", "."], cwd=folder, capture_output=True)
    assert done.returncode == 0, done.stderr
    alone = {run.kind: overall(run) for run in saved_runs()}
    assert list(alone) == ["pitch", "loudness", "timbre", "distance", "latency"]
    assert alone["latency"]["xcorr_latency_samples"] == 128
    assert 0 < alone["latency"]["onset_latency_samples"] <= alone["latency"]["latency_samples"]

    _, compared, _ = follow(DOCS / "tutorials/synthesizers.md", folder)
    # What follows this sentence depends on which checkpoint happened to run faster.
    assert compared.splitlines()[-1].startswith("Significantly better in the primary measurement.")
    early, late = (overall(find_run(), tool) for tool in ("early", "late"))
    assert early["raw_pitch_accuracy"] < 0.9 < late["raw_pitch_accuracy"]
    assert early["loudness_accuracy"] < 0.8 < late["loudness_accuracy"]
    assert early["mmd_squared"] > late["mmd_squared"]
    assert late["latency_ms"] == 8
    # The checkpoint in a suite, and its export through `render` and the folder commands.
    headlines = {"raw_pitch_accuracy": "pitch", "loudness_accuracy": "loudness"}
    headlines |= {"mmd_squared": "timbre"}
    for metric, kind in headlines.items():
        assert late[metric] == pytest.approx(alone[kind][metric], abs=1e-3)
    [row] = re.findall(r"^\s*late &.*", (folder / "table.tex").read_text(), re.MULTILINE)
    assert all(f"{late[metric]:.3f}" in row for metric in [*headlines, "latency_ms"])
    drawn = (folder / "figures" / "melodies-overview.svg").read_text()
    assert all(x in drawn for x in ("early", "late", "pitch", "loudness", "timbre", "latency"))
    assert (folder / "figures" / "melodies-overview.pdf").read_bytes().startswith(b"%PDF")


def test_synthesis(tmp_path):
    crepe_weights_file()
    write_notes(tmp_path / "references")
    write_notes(tmp_path / "outputs", gain=0.5, cents=80)
    write_notes(tmp_path / "retrained", gain=0.9)
    write_notes(tmp_path / "saxophone", cents=1900)
    points = np.random.default_rng(0).normal(size=(50, 4))
    np.save(tmp_path / "references.npy", points)
    np.save(tmp_path / "outputs.npy", points + 1)
    compared, _ = follow(DOCS / "guides/synthesis.md", tmp_path)
    assert "too few to tell" in compared
    crepe, timbre, distance, loudness, paired, unpaired, saved, pyin = saved_runs()
    for run in (crepe, pyin):
        assert overall(run)["pitch_bias_cents"] == pytest.approx(80, abs=10)
    assert (tmp_path / "pitch.html").read_text().count("<audio") == 4
    assert overall(timbre)["mmd_squared"] > 0
    assert overall(distance)["lufs_difference"] == pytest.approx(-6, abs=0.1)
    assert overall(loudness, "retrained")["loudness_bias_db"] == pytest.approx(-0.915, abs=0.01)
    assert {"fad", "stft_distance"} <= overall(paired).keys()
    assert "stft_distance" not in overall(unpaired)
    assert overall(saved)["fad"] == pytest.approx(4)


def test_latency(tmp_path):
    write_notes(tmp_path / "references")
    follow(DOCS / "guides/latency.md", tmp_path)
    assert overall(find_run())["latency_samples"] == 100
    assert "Latency histogram" in (tmp_path / "latency.html").read_text()
    given, made = (
        soundfile.read(tmp_path / side / "220.wav")[0] for side in ("references", "reconstructions")
    )
    np.testing.assert_array_equal(made[100:], given[:-100])


def test_nas_eval(tmp_path):
    crepe_weights_file()
    for side in ("references", "reconstructions"):
        write_notes(tmp_path / side, seconds=0.05)
    follow(DOCS / "guides/nas-eval.md", tmp_path)
    [entry] = json.loads((tmp_path / "results.json").read_text()).values()
    assert (entry["rpa_0.5"], entry["eval_order"]) == ([1], ["220.wav", "330.wav"])
    shown = re.search(r"```json\n(.*?)```", (DOCS / "guides/nas-eval.md").read_text(), re.DOTALL)
    [example] = json.loads(shown[1]).values()
    assert example.keys() <= entry.keys()
    assert example["settings"].keys() <= entry["settings"].keys()
