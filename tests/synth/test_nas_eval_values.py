"""The values that nas-eval 0.1.0 gave, in its layouts."""

import json

import numpy as np
import pytest
from cli_kit import run_here
from synthesis_kit import figures

from earbench import Comparing, compare_pitch, compare_timbre
from earbench.synth import features
from earbench.synth.nas_eval.files import results_json
from earbench.synth.sound import Recording, Sound


def assert_same(results, case, tolerance):
    ((found,), (wanted,)) = results.values(), case["output"].values()
    for key, value in wanted.items():
        assert found[key] == (value if key == "eval_order" else pytest.approx(value, abs=tolerance))
    rows = {row["file"]: row for row in found["per_file"]}
    for name, row in case["per_file"].items():
        assert {key: rows[name][key] for key in row} == pytest.approx(row, abs=tolerance), name


@pytest.mark.parametrize(
    "name", ["loudness", "loudness_activation", "loudness_resampled", "pitch_pyin"]
)
def test_its_command_lines_give_its_results(synth_data, nas_eval, tmp_path, monkeypatch, name):
    monkeypatch.chdir(synth_data)
    case = nas_eval["cases"][name]
    kind = case["args"][0]
    run_here(*case["args"], "--legacy", "--output", tmp_path / "results.txt")
    results = json.loads((tmp_path / "results.json").read_text())
    assert_same(results, case, 1e-4)
    assert list(results) == ["references->synth"]
    first = next(iter(results["references->synth"]))
    assert first not in next(iter(case["output"].values())), f"{kind} shows a corrected one first"


def test_crepe(synth_data, nas_eval, crepe_weights):
    folders = synth_data / "references", synth_data / "reconstructions"
    run = compare_pitch(*folders, Comparing(legacy=True, maxlen=26460))
    assert_same(json.loads(results_json(run)), nas_eval["cases"]["pitch_crepe_no_dither"], 1e-3)


def test_timbre(synth_data, nas_eval):
    for case in nas_eval["timbre"]:
        _, *folders = case["args"][:3]
        options = Comparing(sample_rate=int(case["args"][-1]) if "--sr" in case["args"] else None)
        run = compare_timbre(*(synth_data / x for x in folders), options)
        value = figures(run.measurements)["mmd_squared"]
        assert value == pytest.approx(case["output"][0][0], abs=1e-5)
        low, high = run.measurements[0].interval
        assert low < value < high


def test_features_frame_by_frame(synth_data):
    analysis = features.Analysis(legacy=True)
    makers = {
        "loudness": lambda x: features.loudness_track(x, analysis).values,
        "pitch_pyin": lambda x: features.pitch_track(x, analysis).values,
        "texture": lambda x: features.textures(x, analysis),
    }
    checked = 0
    for key, wanted in np.load(synth_data / "features.npz").items():
        kind, name = key.split("/", 1)
        if kind in makers:
            path = synth_data / ("timbre" if kind == "texture" else "") / name
            found = makers[kind](Sound(Recording.from_file(path), 44100))
            np.testing.assert_allclose(found, wanted, atol=1e-3 if kind == "texture" else 1e-4)
            checked += 1
    assert checked == 33
