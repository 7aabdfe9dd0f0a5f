"""The pages on formats, audio and scoring."""

import json
import re
import shutil

import numpy as np
import pytest
import soundfile
from pages import DOCS, defined, follow, written
from suite_kit import counts, value, write, write_audio, write_suite

from earbench import run_suite
from earbench.runs import RunStore


def test_formats(tmp_path):
    write(tmp_path / "labels.txt", "0.1\t0.2\towl\n")
    write(tmp_path / "calls.csv", "Anfang;end;Art\n0,1;0,2;Kauz\n")
    shutil.copy(tmp_path / "labels.txt", write_audio(tmp_path / "recordings/labels.wav").parent)
    first, named = follow(DOCS / "reference/formats.md", tmp_path)
    assert re.search(r"Format +audacity", first)
    assert ",0.1,0.2,,,owl,\n" in first
    assert "labels.txt" in (tmp_path / "recordings" / "suite.yml").read_text()
    assert json.loads(named).items() >= {"start": 0.1, "end": 0.2, "label": "Kauz"}.items()
    [include] = written("reference/formats.md", "yaml")
    write_audio(tmp_path / "calls.wav")
    suite = write_suite(tmp_path, {"t": {"results": "labels.txt"}}, [])
    text = "tools: {t: {results: calls.csv, columns: {start: 1, end: 2, label: 3}}}\n"
    write(suite, text + "test_suites:\n  s:\n    " + include.replace("\n", "\n    "))
    assert counts(run_suite(suite)) == (1, 0, 0)
    parse = defined(written("reference/formats.md", "python")[1])["parse"]
    assert parse(b"CHIRP 1 2.5", name="a", columns={}).events.start.tolist() == [1, 2.5]
    assert parse(b"other", name="a", columns={}) is None


def test_audio(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_audio(tmp_path / "dawn.flac", seconds=2)
    # The content decides the format, and at this rate an hour is small.
    night = np.r_[np.full(3600 * 10, 0.75), np.full(10, 0.25)]
    soundfile.write(tmp_path / "night.mp3", night, 10, format="WAV")
    [code] = written("reference/audio.md", "python")
    names = defined(code)
    assert (names["info"].duration, len(names["audio"].samples)) == (2, 32000)
    assert names["loudest"] == 0.25


def test_scoring(tmp_path):
    truth = "filename\tonset\toffset\tevent_label\na.wav\t1\t2\towl\na.wav\t5\t6\towl\n"
    files = {
        "labels/a.txt": "1\t2\tWOTH\n",
        "birdnet_output/a.BirdNET.results.csv": (
            "Start (s),End (s),Scientific name,Common name,Confidence\n"
            "0,3,Hylocichla mustelina,Wood Thrush,0.8\n"
        ),
        "codes.csv": "from,to\nWood Thrush,WOTH\n",
        "output/a.txt": "1\t2\tWOTH\n",
        "truth.tsv": truth,
        "old.tsv": truth.replace("\t5\t6", "\t5.3\t6"),
        "new.tsv": truth.replace("\t5\t6", "\t5.22\t6"),
        "points/0.1.tsv": truth + "a.wav\t8\t9\towl\n",
        "points/0.9.tsv": truth.rpartition("a.wav")[0],
        "durations.tsv": "filename\tduration\na.wav\t3600\n",
    }
    for part in ("tuning", "test"):
        files[f"{part}/labels/a.txt"] = "1\t2\towl\n"
        files[f"{part}/output/a.txt"] = "1\t2\towl\t0.6\n4\t5\towl\t0.3\n"
    for name, text in files.items():
        write(tmp_path / name, text)
    follow(DOCS / "reference/scoring.md", tmp_path)
    store = RunStore()
    runs = sorted((store.load(head.id) for head in store.heads()), key=lambda run: run.started)
    mapped, both, psds, tuning, test, pexeso, from_python = runs
    assert value(pexeso, "length_tp") == 10
    assert counts(mapped) == counts(test) == counts(from_python) == (1, 0, 0)
    assert [value(both, "f1", tool=tool) for tool in ("old", "new")] == [0.5, 1]
    # Half of the truth below one false alarm an hour, and all of it from there to 100.
    assert value(psds, "psds") == pytest.approx(0.995)
    assert counts(tuning) == (1, 0, 1)
    assert "owl,0.4" in (tmp_path / "best.csv").read_text()
