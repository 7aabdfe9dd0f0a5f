"""`--tool listener`: the C listener as an identifier."""

import json

import pytest
from exported_kit import require
from suite_kit import write as write_text
from synthetic_music import cut, music, write

from earbench import run_suite

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def quick_builds(monkeypatch):
    """Optimising the listener takes longer than these tests run it."""
    monkeypatch.setenv("CFLAGS", "-O0")


def figures(done, metric):
    measurements = json.loads(done.stdout)["measurements"]
    return [(m["where"], m["value"]) for m in measurements if m["metric"] == metric]


def test_scale_measures_the_c_program_and_its_flat_index(earbench, tmp_path):
    require("make", "cc")
    for seed in range(2):
        write(tmp_path / "music" / f"{seed}.flac", music(seed))
    words = "scale music --tool listener --start 1 --queries 1 --format json"
    done = earbench(*words.split())
    assert [value for _, value in figures(done, "tpr")] == [1, 1]
    small, large = (value for _, value in figures(done, "index_bytes"))
    assert 2000 < small < large < 10_000
    memory = [value for where, value in figures(done, "peak_rss_mb") if where["step"] == "query"]
    # Python alone would take more than this.
    assert len(memory) == 2
    assert all(0 < megabytes < 8 for megabytes in memory)


def test_a_suite_gets_labels_of_references_with_the_best_match_first(tmp_path):
    require("make", "cc")
    for seed in range(2):
        write(tmp_path / "music" / f"{seed}.flac", music(seed))
    write(tmp_path / "mix.wav", cut(music(0), 0, 3), cut(music(1), 5, 25))
    text = """
        tools: {small: {preset: listener, references: music/}}
        test_suites:
          radio:
            tests:
              - file: mix.wav
                expect:
                  - {label: music/0.flac, time: [0±0.5, 3±0.5]}
                  - {label: music/1.flac, time: [3±0.5, 23±0.5]}
    """
    run = run_suite(write_text(tmp_path / "suite.yml", text))
    [case] = run.cases
    assert run.status == "passed"
    assert list(case.found.label) == ["music/1.flac", "music/0.flac"]


def test_a_missing_compiler_is_named_before_any_work(earbench, tmp_path, monkeypatch):
    require("make")
    monkeypatch.setenv("CC", "no-such-cc -O1")
    done = earbench("robustness", tmp_path, "--tool", "listener", code=3)
    assert "listener: the listener is built from C, and no-such-cc was not found" in done.stderr
