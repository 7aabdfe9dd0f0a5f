"""The main jobs on real recordings in lossy formats, through the installed command.

`quick-run` runs these in a fresh environment. Tests with "extra" in their names need the extras.
"""

import csv
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[1]
DATA = PROJECT.parent / "shared" / "data"
BIRDS = DATA / "events/audio/spinetail"
SPEECH = DATA / "events/audio/speech/sample.wav"
LOSSY = ("mp3", "m4a", "opus", "ogg")


@pytest.fixture
def earbench(tmp_path):
    programs = Path(sys.executable).parent
    environment = os.environ | {
        "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}",
        "EARBENCH_HOME": str(tmp_path / "home"),
        "XDG_DATA_HOME": str(tmp_path / "data"),
    }

    def run(*words):
        command = [programs / "earbench", *map(str, words), "--debug"]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{done.stdout}\n{done.stderr}"
        assert "DeprecationWarning" not in done.stderr
        assert "FutureWarning" not in done.stderr
        return done.stdout

    return run


def encode(source, target, *options):
    target.parent.mkdir(exist_ok=True)
    # Old files have tags that are not UTF-8.
    tag = ["-metadata", b"title=caf\xe9"]
    subprocess.run(["ffmpeg", "-v", "error", "-i", source, *options, *tag, target], check=True)


def values(printed, name):
    return [x["value"] for x in json.loads(printed)["measurements"] if x["metric"] == name]


def test_the_wheel_is_what_runs():
    import earbench

    assert Path(earbench.__file__).is_relative_to(sys.prefix)


def test_the_demo_writes_its_report(earbench, tmp_path):
    earbench("demo")
    assert "<audio" in next(tmp_path.glob("earbench-demo/*.html")).read_text()
    assert "passed" in earbench("runs", "list")


def test_the_birdsong_example(earbench, tmp_path):
    for path in (BIRDS / "spinetail.wav", BIRDS / "spinetail.txt"):
        shutil.copyfile(path, tmp_path / path.name)
    shutil.copyfile(PROJECT / "examples/birdsong/suite.yml", tmp_path / "suite.yml")
    earbench("test", "suite.yml", "--report", "report.html")
    assert "<audio" in (tmp_path / "report.html").read_text()


def test_a_song_is_found_at_its_time_in_every_format_and_under_every_codec(earbench, tmp_path):
    for suffix in LOSSY:
        encode(BIRDS / "spinetail.wav", tmp_path / f"birds.{suffix}", "-t", "9")
    (tmp_path / "suite.yml").write_text(
        "tools:\n"
        "  energy: {builtin: energy, config: {low: 2000, high: 14000, max_gap: 0.15}}\n"
        "test_suites:\n"
        "  songs:\n"
        "    conditions: ['mp3:kbps=128', 'aac:kbps=128', 'opus:kbps=96']\n"
        "    tests: [{file: 'birds.*', expect: [{time: [5.22±0.3, 7.87±0.3]}]}]\n"
    )
    run = json.loads(earbench("test", "suite.yml", "--format", "json", "--report", "report.html"))
    assert [case["status"] for case in run["cases"]] == ["passed"] * 16


def test_fingerprints_of_mp3_files_find_clips_in_every_format(earbench, tmp_path):
    encode(SPEECH, tmp_path / "archive/speech.mp3")
    encode(BIRDS / "spinetail.wav", tmp_path / "archive/birds.mp3")
    for suffix in LOSSY:
        encode(SPEECH, tmp_path / f"clips/clip.{suffix}", "-ss", "12", "-t", "10")
    earbench("fingerprint", "store", "archive")
    printed = earbench("fingerprint", "query", "clips", "--format", "jsonl")
    matches = [json.loads(line) for line in printed.splitlines()]
    assert len(matches) == len(LOSSY)
    for match in matches:
        assert match["label"].endswith("speech.mp3")
        assert match["reference_start"] - match["start"] == pytest.approx(12, abs=0.05)


def test_the_wheel_holds_the_listeners_sources(earbench, tmp_path):
    earbench("fingerprint", "store", SPEECH)
    earbench("fingerprint", "export", "--output", "kit")
    sources = Path(__file__).parents[1] / "src/earbench/fingerprint/export/kit"
    names = [path.relative_to(sources) for path in sources.rglob("[!.]*") if path.is_file()]
    assert Path("listener/earbench.h") in names
    for name in names:
        assert (tmp_path / "kit" / name).read_bytes() == (sources / name).read_bytes()


def test_labels_are_converted_and_scored(earbench, tmp_path):
    (tmp_path / "found.csv").write_text(
        earbench("convert", BIRDS / "spinetail.txt", "--format", "csv")
    )
    with (tmp_path / "found.csv").open() as file:
        assert len(list(csv.DictReader(file))) == 18
    printed = earbench("score", BIRDS / "spinetail.txt", "found.csv", "--format", "json")
    assert set(values(printed, "f1")) == {1}


def test_extra_synthesizer_metrics_hear_a_quieter_copy(earbench, tmp_path):
    trumpet = DATA / "synth/references/trumpet_gain_m3.wav"
    encode(trumpet, tmp_path / "references/a.mp3")
    encode(trumpet, tmp_path / "outputs/a.ogg", "-af", "volume=-6dB")
    printed = earbench("loudness", "references", "outputs", "--format", "json")
    assert values(printed, "lufs_difference")[0] == pytest.approx(-6, abs=1)
    for tracker in ("pyin", "swift"):
        printed = earbench("pitch", "references", "outputs", "--pitch", tracker, "--format", "json")
        assert values(printed, "raw_pitch_accuracy")[0] > 0.75


def test_extra_a_local_cluster_runs_a_suite(earbench, tmp_path):
    encode(BIRDS / "spinetail.wav", tmp_path / "birds.mp3", "-t", "5")
    (tmp_path / "suite.yml").write_text(
        "tools: {energy: {builtin: energy}}\ntest_suites: {songs: [{file: birds.mp3}]}\n"
    )
    printed = earbench("test", "suite.yml", "--cluster", "local", "--jobs", "1", "--format", "json")
    [case] = json.loads(printed)["cases"]
    assert case["found"]["start"]
