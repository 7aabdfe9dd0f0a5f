import json
import shutil
from contextlib import closing

import numpy as np
import pytest
from identifier_kit import exact_tool, write_music
from scipy.stats import linregress
from suite_kit import value, write

from earbench.commands.identifiers.planning import choose_identifiers
from earbench.commands.identifiers.scale.run import choose_sizes, run_scale
from earbench.commands.identifiers.scale.scores import growth_exponent
from earbench.commands.shared.placement import Placement
from earbench.report import render
from earbench.report.terminal import render_text
from earbench.targets.local import LocalTarget
from earbench.tools.identifiers.references import References
from earbench.tools.tool import Clip, Workspace


@pytest.mark.parametrize(
    ("available", "start", "every", "sizes"),
    [
        (300, None, None, [64, 128, 256]),
        (79, None, None, [16, 32, 64]),
        (3, None, None, [1, 2]),
        (1, None, None, [1]),
        (35, None, 10, [10, 20, 30]),
        (12, 2, 5, [2, 7, 12]),
        (12, 8, None, [8, 12]),
    ],
)
def test_sizes(available, start, every, sizes):
    assert choose_sizes(available, start, every) == sizes


def test_the_exponent_is_the_slope_on_logarithmic_axes():
    sizes, values = np.array([1, 2, 4, 8, 16]), np.array([3, 4.4, 5.8, 9, 11.5])
    fit = linregress(np.log(sizes), np.log(values))
    exponent, (low, high) = growth_exponent(sizes, values)
    assert exponent == pytest.approx(fit.slope)
    assert (high - low) / 2 == pytest.approx(3.1824 * fit.stderr, rel=1e-3)


@pytest.mark.parametrize("name", ["fingerprint", "olaf", "audfprint"])
def test_real_identifiers_add_to_their_index_and_delete_from_it(tmp_path, name):
    if name != "fingerprint" and not shutil.which(name):
        pytest.skip(f"needs {name} on PATH")
    paths = sorted(write_music(tmp_path, 2).iterdir())
    first, second = clips = [Clip(path, 14) for path in paths]
    [tool] = choose_identifiers([name], Placement())
    with closing(LocalTarget()) as target, closing(Workspace(target)) as space:
        tool = tool.with_references(References(tuple(paths), tmp_path)).with_empty_index(space)
        steps = tool.store([first], space) + tool.store([second], space)
        steps += tool.delete([first], space)
        assert [step.error for step in steps] == [None] * 3
        answers = [tool.run([clip], space)[0].result.label for clip in clips]
    assert "tune 0.wav" not in answers[0]
    assert answers[1][0] == "tune 1.wav"


def test_known_growth_is_found_and_wrong_answers_fail(tmp_path):
    music = write_music(tmp_path / "music", 5, seconds=22)
    tools = {
        "exact": exact_tool(tmp_path),
        "deaf": {"store": "cp {source} {index}", "query": "true {source}"},
    }
    file = write(tmp_path / "tools.yml", json.dumps({"tools": tools}))
    run = run_scale(music, tools=[str(file)], queries=2)
    assert run.settings["sizes"] == [1, 2, 4]
    assert value(run, "audio_s", size=4) == 88
    assert (
        value(run, "index_bytes", tool="deaf", size=4) == 4 * (music / "tune 0.wav").stat().st_size
    )
    where = {"tool": "deaf", "step": "store", "statistic": "index_bytes"}
    assert [m.value for m in run.measurements if m.where == where] == [pytest.approx(1)]
    assert value(run, "net_peak_rss_mb", tool="deaf", size=4) < 1
    assert value(run, "net_peak_rss_mb", tool="exact", size=4) > 5
    assert value(run, "tpr", tool="exact", size=4) == 1
    assert [x.where["tool"] for x in run.requirements if not x.passed] == ["deaf"] * 3
    assert "Growth" in render_text(run)
    assert b"stored audio, hours" in render(run, "html")


@pytest.mark.skipif(not shutil.which("valgrind"), reason="needs valgrind")
def test_the_command_traces_each_step_for_leaks(tmp_path, earbench):
    write_music(tmp_path / "music", 4, seconds=21)
    steps = dict.fromkeys(("store", "query", "delete"), "true {source}")
    write(tmp_path / "t.yml", json.dumps({"tools": {"idle": steps}}))
    words = "scale music --tool fingerprint t.yml:idle --every 2 --queries 2 --leaks --format json"
    figures = json.loads(earbench(*words.split(), code=1).stdout)["measurements"]
    leaked = {(*m["where"].values(),): m["value"] for m in figures if m["metric"] == "leaked_bytes"}
    assert [leaked["idle", step] for step in steps] == [0, 0, 0]
    assert max(leaked["fingerprint", "store"], leaked["fingerprint", "query"]) < 20_000
    ours = [m for m in figures if m["metric"] == "tpr" and m["where"]["tool"] == "fingerprint"]
    assert [(m["where"]["size"], m["value"]) for m in ours] == [(2, 1), (4, 1)]
