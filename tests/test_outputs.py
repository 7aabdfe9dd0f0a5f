"""No command replaces a file that it did not make, and each may replace its own earlier output."""

import json
import os
import subprocess
from argparse import Namespace
from pathlib import Path

import numpy as np
import pytest
from suite_kit import write, write_audio
from typer.testing import CliRunner

from earbench import EarbenchError, find_run, write_report
from earbench.audio import Audio
from earbench.cli.app import app
from earbench.commands.batch.steps.destinations import StepFiles
from earbench.conditions import write_audio as save_audio

SUITE = "tools: {t: {builtin: energy}}\ntest_suites: {s: {include_tests: [{from: a.csv}]}}\n"


def run(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_refused(command, match="would be lost|an input"):
    before = contents()
    with pytest.raises(EarbenchError, match=match):
        run(command)
    assert contents() == before


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.wav", "other.wav", "ref/a.wav", "rec/a.wav"):
        write_audio(tmp_path / name, seconds=12, seed=sum(name.encode()))
    write(tmp_path / "a.csv", "start,end,label\n0.1,0.5,owl\n")
    write(tmp_path / "out/a.csv", "start,end,label,score\n0.1,0.5,owl,0.9\n")
    write(tmp_path / "labels.json", '[{"start": 1, "end": 2, "label": "owl"}]')
    write(tmp_path / "suite.yml", SUITE)
    write(tmp_path / "model.py", "def same(samples, sample_rate):\n    return samples\n")
    write(tmp_path / "notes.md", "## Notes on earbench\n")
    (tmp_path / "silent.txt").touch()
    (tmp_path / "link.html").symlink_to("a.wav")
    (tmp_path / "hard.json").hardlink_to("a.csv")
    run("score a.csv out/a.csv")


@pytest.mark.parametrize(
    "command",
    [
        "test suite.yml --report",
        "bench suite.yml --report",
        "watch suite.yml --report",
        "robustness ref --report",
        "scale ref --report",
        "demo new --report",
        "score a.csv out --output",
        "score a.csv out --report",
        "score a.csv out --save-thresholds",
        "report --output",
        "runs export --output",
        "compare last last --report",
        "loudness ref rec --output",
        "timbre ref rec --report",
        "latency model.py:same --sr 8000 --output",
        "latency model.py:same --sr 8000 --log",
    ],
)
def test_the_users_files_are_refused_before_any_work(command):
    last = find_run().id
    spellings = ["link.html", "hard.json", "ref/../suite.yml", str(Path("other.wav").absolute())]
    for name in ("a.wav", "a.csv", "labels.json", "model.py", "notes.md", "silent.txt", *spellings):
        assert_refused(f"{command} {name}")
    assert find_run().id == last


@pytest.mark.parametrize("suffix", ["html", "md", "tex", "json", "csv", "xml"])
def test_a_report_replaces_an_earlier_one_wherever_that_was_made(suffix):
    write_report(find_run(), f"old.{suffix}")
    Path(f"old.{suffix}").rename(path := Path(f"moved.{suffix}"))
    path.write_bytes(earlier := path.read_bytes() + b"\n")
    run(f"score a.csv a.csv --report {path}")
    assert path.read_bytes() != earlier


@pytest.mark.parametrize(
    ("first", "second", "flag"),
    [
        ("test suite.yml -s", "score a.csv out", "--report x.csv"),
        ("compare last last", "score a.csv out", "--report x.md"),
        ("score a.csv a.csv", "score a.csv out", "--output x.json"),
        ("loudness ref ref", "loudness ref rec", "--output x.json"),
        ("timbre ref ref", "timbre ref rec", "--save x.npy"),
        ("timbre ref ref", "timbre ref rec", "--plot x.jpg"),
        ("degrade a.wav --condition echo", "degrade a.wav --condition noise", "x.flac"),
    ],
)
def test_each_flag_replaces_its_own_earlier_output(first, second, flag):
    run(f"{first} {flag}")
    earlier = (path := Path(flag.split()[-1])).read_bytes()
    run(f"{second} {flag}")
    assert path.read_bytes() != earlier


def test_latency_replaces_its_own_files_and_not_one_with_the_other():
    command = "latency model.py:same --sr 8000 --lengths 512 --decibels 0 --sources white_noise"
    for trials in (1, 2):
        run(f"{command} --iterations {trials} --output x.json --log y.json")
    assert [len(test["latency"]) for test in json.loads(Path("y.json").read_text()).values()] == [2]
    assert_refused(f"{command} --output y.json")


@pytest.mark.parametrize("name", ["best.csv", "best.tsv", "best.json"])
def test_saved_thresholds_are_replaced_unless_they_are_read(name):
    run(f"score a.csv out --save-thresholds {name}")
    write(Path("out/a.csv"), "start,end,label,score\n0.1,0.5,owl,0.7\n")
    assert_refused(f"score a.csv out --threshold {name} --save-thresholds {name}", "an input")
    assert_refused(f"score a.csv out --output {name}")
    run(f"score a.csv out --save-thresholds {name}")
    assert "0.7" in Path(name).read_text()


def test_an_earlier_output_is_kept_when_it_is_an_input():
    run("runs export --output base.json")
    os.link("base.json", "same.json")
    write(Path("uses.yml"), SUITE.replace("energy", "energy, depends: [base.json]"))
    for command in (
        "compare base.json last --report",
        "report base.json -o",
        "runs export base.json -o",
    ):
        assert_refused(f"{command} same.json", "an input")
    assert_refused("test uses.yml --report same.json", "an input")


def test_two_outputs_need_two_paths():
    Path("link").symlink_to("x.json")
    assert_refused("score a.csv out --output x.json --report link", "two outputs")
    assert_refused("loudness ref rec --report loudness_results.json", "two outputs")
    assert_refused("test suite.yml --report x --figures x", "two outputs")


def test_results_go_to_the_name_that_was_given():
    run("loudness ref ref --output res")
    earlier = Path("res.json").read_bytes()
    run("loudness ref rec --output res.txt")
    assert Path("res.json").read_bytes() == earlier != Path("res.txt").read_bytes()


def test_figures_replace_only_figures():
    for _ in range(2):
        run("report --figures figures")
    write(min(Path("figures").glob("*.svg")), "<svg>drawn by hand</svg>")
    assert_refused("report --figures figures")


def test_an_empty_file_that_was_made_for_the_report_is_filled():
    for name in ("step_summary", "made.json"):
        Path(name).touch()
        run(f"runs export --output {name}")
        assert json.loads(Path(name).read_text())["kind"] == "score"
    run("test suite.yml -s --csv -o results")
    assert next(Path("results").iterdir()).read_text().startswith("suite,")


def test_degrade_keeps_recordings_even_at_a_path_that_it_once_wrote():
    assert_refused("degrade a.wav other.wav --condition echo")
    assert_refused("degrade a.wav a.wav --condition echo --overwrite", "an input")
    run("degrade a.wav x.wav --condition echo")
    write_audio(Path("x.wav"), seed=9)
    assert_refused("degrade a.wav x.wav --condition echo")
    recording = Path("other.wav").read_bytes()
    Path("y.wav").symlink_to("other.wav")
    run("degrade a.wav y.wav --condition echo --overwrite")
    assert Path("other.wav").read_bytes() == recording != Path("y.wav").read_bytes()


def test_the_python_functions_refuse_too():
    before = contents()
    with pytest.raises(EarbenchError, match="would be lost"):
        write_report(find_run(), "a.csv")
    with pytest.raises(EarbenchError, match="would be lost"):
        save_audio(Audio(np.zeros(80, np.float32), 8000), "a.wav")
    assert contents() == before


def test_a_batch_step_keeps_its_inputs_and_the_users_files():
    labels = write(Path("host/lists/all.txt"), "0,owl,a.wav\n")
    files = StepFiles.of(Namespace(labels=labels), [Path("host")])
    Path("host/link").symlink_to("../a.csv")
    Path("host/hard").hardlink_to("a.csv")
    before = contents()
    for path in (labels, Path("a.csv"), Path("host/link")):
        with pytest.raises(EarbenchError, match=r"would be lost|an input"):
            files.write(path, b"new")
    for folder in (labels.parent, Path("ref"), Path("host")):
        with pytest.raises(EarbenchError, match="is emptied"):
            files.empty_folder(folder, [])
    assert contents() == before
    for content in (b"first", b"second"):
        files.write(Path("list.txt"), content)
        files.write(Path("host/hard"), content)
    assert Path("list.txt").read_bytes() == Path("host/hard").read_bytes() == b"second"
    assert Path("a.csv").read_bytes() == before[Path("a.csv")]


def test_standard_output_is_appended_to(tmp_path):
    write(tmp_path / "log", "earlier\n")
    subprocess.run("earbench runs export -o /dev/stdout >> log", shell=True, check=True)
    assert (tmp_path / "log").read_text().startswith('earlier\n{"format_version"')
