"""The pages on expectations, patterns, conditions, formats, audio and scoring."""

import json
import re
import shutil

import numpy as np
import pytest
import soundfile
from pages import ROOT, blocks_of, follow
from suite_kit import counts, judge_yaml, value, write, write_audio, write_suite

from earbench import run_suite
from earbench.audio import measure_audio, read_audio
from earbench.conditions import parse_conditions
from earbench.conditions.catalogue import BUILT_IN
from earbench.entries.values import parse_range
from earbench.runs import RunStore

DOCS = ROOT / "docs"


def written(page, language):
    return [block.text for block in blocks_of(DOCS / page) if block.language == language]


def table(page, heading):
    """Return the cells of the first table under a heading, without its header."""
    text = (DOCS / page).read_text().partition(f"# {heading}\n")[2]
    rows = re.search(r"(?:^\|.*\n)+", text, re.MULTILINE)[0].splitlines()[2:]
    return [[cell.strip() for cell in row.split("|")[1:-1]] for row in rows]


def quoted(cell):
    return re.findall(r"`([^`]+)`", cell)


def defined(code):
    exec(code, names := {})
    return names


def calls(*rows):
    keys = ("start", "end", "label", "score", "low", "high")
    return [dict(zip(keys, row, strict=False)) for row in rows]


def test_expectations(tmp_path):
    entries, when = written("expectations.md", "yaml")
    expect = entries.removeprefix("expect:\n")
    hoots = [(start, start + 0.7, "boobook", 0.9, 450, 800) for start in (1.2, 4, 6)]
    heard = calls(*hoots, (8, 8.2, "tree frog", 0.8))
    assert counts(judge_yaml(tmp_path, heard, f"{expect}  - {when}")) == (3, 0, 0)
    late = judge_yaml(tmp_path, calls((1.5, 2, "boobook", None, 450, 800)), expect)
    [failure] = written("expectations.md", "text")
    assert late.cases[0].checks[0].reason == failure.splitlines()[1].strip()


def test_the_forms_of_values_accept_what_the_table_says():
    rows = [row for row in table("expectations.md", "Values") if re.match(r"[\d.]+ to", row[2])]
    assert len(rows) == 3
    for forms, in_ascii, accepted in rows:
        for form in quoted(forms + in_ascii):
            assert parse_range(form)[1:3] == tuple(map(float, accepted.split(" to ")))


def test_patterns(tmp_path):
    write(tmp_path / "night.txt", "1\t2\towl\n4\t4.5\towl\n")
    assert len(follow(DOCS / "patterns.md", tmp_path)) == 2
    _, entries, tools = written("patterns.md", "yaml")
    duets = [(at, at + 1, label) for at, label in enumerate(["owl", "owl", "frog"] * 3)]
    heard = calls(*duets, *((at, at + 1, "cricket") for at in (2, 5, 8)))
    assert judge_yaml(tmp_path, heard, entries.removeprefix("expect:\n")).status == "passed"
    syllables = calls((0, 1, "a"), (1, 2, "b"), (3, 4, "owl"), (4, 5, "owl"))
    write(tmp_path / "syllables.py", f"def detect(samples, sample_rate):\n    return {syllables}")
    run = run_suite(write(tmp_path / "suite.yml", tools + "test_suites: {s: [{file: a.wav}]}"))
    songs = {case.tool: [(x.label, x.start) for x in case.found] for case in run.cases}
    assert songs == {"songs": [("duet", 0)], "close_songs": [("duet", 0)], "matched": [("duet", 3)]}


def test_conditions(tmp_path):
    dawn = read_audio(write_audio(tmp_path / "dawn.wav", seconds=10))
    [listed] = follow(DOCS / "conditions.md", tmp_path)
    assert re.findall(r"^\w+", listed, re.MULTILINE) == ["clean", *BUILT_IN]
    noise = read_audio(tmp_path / "noisy.wav").samples - dawn.samples
    assert noise.std() == pytest.approx(dawn.samples.std(), rel=0.01)
    assert measure_audio(tmp_path / "dawn-1.1.wav").duration == pytest.approx(10 / 1.1, abs=1e-3)
    late = defined(written("conditions.md", "python")[1])["apply"](dawn, None, delay_s=2)
    assert (late.delay, late.audio.duration) == (2, 12)


def test_the_tables_of_conditions_agree_with_the_effects(tmp_path):
    write_audio(tmp_path / "rain, far.wav")
    (tmp_path / "noises").mkdir()
    write_audio(tmp_path / "noises" / "wind.wav")
    rows = table("conditions.md", "Notation")
    sizes = [len(parse_conditions(quoted(row[0])[0], folder=tmp_path)) for row in rows]
    assert sizes == [1, 1, 1, 1, 3, 1, 1, 1]
    stated = {quoted(row[0])[0]: quoted(row[1]) for row in table("conditions.md", "Effects")}
    assert stated.keys() == BUILT_IN.keys()
    for name, effect in BUILT_IN.items():
        actual = [f"{x.name}={x.default}".removesuffix("=None") for x in effect.parameters]
        assert sorted(stated[name]) == sorted(x.removesuffix(".0") for x in actual)


def test_formats(tmp_path):
    write(tmp_path / "labels.txt", "0.1\t0.2\towl\n")
    write(tmp_path / "calls.csv", "Anfang;end;Art\n0,1;0,2;Kauz\n")
    shutil.copy(tmp_path / "labels.txt", write_audio(tmp_path / "recordings/labels.wav").parent)
    first, named = follow(DOCS / "formats.md", tmp_path)
    assert re.search(r"Format +audacity", first)
    assert ",0.1,0.2,,,owl,\n" in first
    assert "labels.txt" in (tmp_path / "recordings" / "suite.yml").read_text()
    assert json.loads(named).items() >= {"start": 0.1, "end": 0.2, "label": "Kauz"}.items()
    [include] = written("formats.md", "yaml")
    write_audio(tmp_path / "calls.wav")
    suite = write_suite(tmp_path, {"t": {"results": "labels.txt"}}, [])
    text = "tools: {t: {results: calls.csv, columns: {start: 1, end: 2, label: 3}}}\n"
    write(suite, text + "test_suites:\n  s:\n    " + include.replace("\n", "\n    "))
    assert counts(run_suite(suite)) == (1, 0, 0)
    parse = defined(written("formats.md", "python")[1])["parse"]
    assert parse(b"CHIRP 1 2.5", name="a", columns={}).events.start.tolist() == [1, 2.5]
    assert parse(b"other", name="a", columns={}) is None


def test_audio(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_audio(tmp_path / "dawn.flac", seconds=2)
    # The content decides the format, and at this rate an hour is small.
    night = np.r_[np.full(3600 * 10, 0.75), np.full(10, 0.25)]
    soundfile.write(tmp_path / "night.mp3", night, 10, format="WAV")
    [code] = written("audio.md", "python")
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
    follow(DOCS / "scoring.md", tmp_path)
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
