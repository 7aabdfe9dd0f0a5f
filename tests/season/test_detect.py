"""`earbench detect`: a detector over recordings without labels."""

import csv
import json
import signal
import subprocess
import sys

import pytest
import soundfile
from suite_kit import lines_of, value, wait_until, write, write_audio, write_program

from earbench import read_annotations, run_detect

NAMES = ["north/20240501_050000.wav", "north/20240501_060000.wav", "south/20240501_050000.wav"]
OWL = """
    def detect(samples, sample_rate, score=0.75):
        return [{"start": 0.1, "end": 0.2, "label": "=owl", "score": score}]
"""


@pytest.fixture(autouse=True)
def recordings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed, name in enumerate(NAMES):
        write_audio(tmp_path / "season" / name, seed=seed)
    write(tmp_path / "owl.py", OWL)


def rows(path):
    with path.open() as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("name", ["found.csv", "found.jsonl", "found.txt"])
def test_the_table_names_each_recording_by_its_path(earbench, tmp_path, name):
    done = earbench("detect", "season", "--tool", "owl.py:detect", "--set", "score=0.5", "-o", name)
    events = read_annotations(tmp_path / name).events
    assert [(x.file, x.start, x.label, x.score) for x in events] == [
        (file, 0.1, "=owl", 0.5) for file in NAMES
    ]
    assert "PASS" not in done.stdout


def test_audacity_gets_a_file_for_each_recording(tmp_path):
    run = run_detect("season", tool="owl.py:detect", output="labels", output_format="audacity")
    assert value(run, "detections") == 3
    assert [len(lines_of(tmp_path / "labels" / f"{name}.txt")) for name in NAMES] == [1, 1, 1]


def test_a_tool_of_a_suite_file_is_chosen_by_name(earbench, tmp_path):
    tools = {x: {"executable": "printf", "command": [f"0.1\\t0.2\\t{x}"]} for x in ("owl", "wren")}
    write(tmp_path / "tools.yml", json.dumps({"tools": tools}))
    assert "name a detector" in earbench("detect", "season", "--tool", "tools.yml", code=2).stderr
    earbench("detect", "season", "--tool", "tools.yml:wren")
    assert [row["label"] for row in rows(tmp_path / "detections.csv")] == ["wren"] * 3


def test_a_function_may_ask_for_the_path_and_the_metadata(tmp_path):
    write(
        tmp_path / "ask.py",
        """
        def detect(path, metadata):
            label = f"{path.parent.name} {metadata['habitat']} {metadata['hour']}"
            return [{"start": 0, "end": 0.1, "label": label}]
        """,
    )
    table = "file,habitat\n" + "".join(f"{x},h{at}\n" for at, x in enumerate(NAMES))
    options = {"tool": "ask.py:detect", "metadata": write(tmp_path / "m.csv", table), "cache": True}
    found = run_detect("season", **options).detections()
    assert found.label.tolist() == ["north h0 5", "north h1 6", "south h2 5"]
    write(tmp_path / "m.csv", table.replace("h1", "marsh"))
    assert run_detect("season", **options).detections().label[1] == "north marsh 6"


def test_a_failure_costs_no_earlier_table_and_no_file_of_the_users(earbench, tmp_path):
    earbench("detect", "season", "--tool", "owl.py:detect")
    good = (tmp_path / "detections.csv").read_text()
    write(tmp_path / "owl.py", "def detect(samples, sample_rate):\n    raise ValueError")
    assert "Wrote" not in earbench("detect", "season", "--tool", "owl.py:detect", code=3).stdout
    assert (tmp_path / "detections.csv").read_text() == good
    mine = write(tmp_path / "mine.csv", "start,end,label\n1,2,owl\n")
    earbench("detect", "season", "--tool", "energy", "-o", mine, code=2)
    assert lines_of(mine) == ["start,end,label", "1,2,owl"]


def test_a_damaged_recording_is_named_and_the_rest_are_written(earbench, tmp_path):
    write(tmp_path / "season/bad.wav", "not audio")
    done = earbench("detect", "season", "--tool", "owl.py:detect", code=2)
    assert "lacks the recordings that had errors: 'bad.wav'" in done.stderr
    assert len(rows(tmp_path / "detections.csv")) == 3


def test_it_resumes_after_ctrl_c(earbench, tmp_path, tmp_path_factory, monkeypatch):
    notes = tmp_path_factory.mktemp("notes")
    monkeypatch.setenv("NOTES", str(notes))
    write_program(
        tmp_path / "slow",
        """
        echo "$1" >> $NOTES/calls
        case "$1" in *south*) while [ ! -e $NOTES/go ]; do sleep 0.05; done;; esac
        printf '0.1\\t0.2\\towl\\n'
        """,
    )
    write(tmp_path / "t.yml", "tools: {slow: {executable: ./slow, command: '{source}'}}")
    words = ["detect", "season", "--tool", "t.yml", "--jobs", "1"]
    with subprocess.Popen([sys.executable, "-m", "earbench", *words]) as process:
        wait_until(lambda: len(lines_of(notes / "calls")) == 3)
        process.send_signal(signal.SIGINT)
    assert not (tmp_path / "detections.csv").exists()
    (notes / "go").touch()
    earbench(*words, "--resume")
    assert len(lines_of(notes / "calls")) == 4
    assert [row["file"] for row in rows(tmp_path / "detections.csv")] == NAMES


def test_it_runs_on_a_device(tmp_path, device):
    write_program(tmp_path / "owl", "printf '0.1\\t0.2\\towl\\n'")
    write(tmp_path / "t.yml", "tools: {owl: {executable: ./owl, command: '{source}'}}")
    run_detect("season", tool="t.yml", output="found.csv", targets=[device])
    assert [row["file"] for row in rows(tmp_path / "found.csv")] == NAMES


def test_a_preset_that_is_not_installed_says_so(earbench):
    assert "birdnet-analyze" in earbench("detect", "season", "--tool", "BirdNET", code=3).stderr
    assert "birdnet" in earbench("detect", "season", "--tool", "birdnt", code=2).stderr


@pytest.mark.slow
def test_the_silero_preset_gives_the_librarys_stretches(events_data):
    import silero_vad
    import torch

    path = events_data / "audio/speech/sample.wav"
    samples, rate = soundfile.read(path, dtype="float32")
    stretches = silero_vad.get_speech_timestamps(
        torch.from_numpy(samples), silero_vad.load_silero_vad()
    )
    found = run_detect(path, tool="silero").detections()
    assert [(x.start, x.end) for x in found] == [
        (x["start"] / rate, x["end"] / rate) for x in stretches
    ]
    assert found.score.min() > 0.5
