"""`earbench match`, on files and pipes."""

import json
import select
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from itertools import pairwise

import mido
import pytest
from cli_kit import run_here

from earbench.commands.match.run import match_file
from earbench.core.events import Event, Events
from earbench.entries.pattern_files import read_patterns
from earbench.errors import EarbenchError
from earbench.formats import read_annotations

DUET = "patterns: [{pattern: (owl) -> (frog), action: duet}]"
TAPS = "timeout_ms: 100\npatterns: [{pattern: (A), taps: {1: one, 2: two}}]"


@pytest.fixture
def write(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def write(name, text):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


@pytest.fixture
def run(write):
    def run(patterns, path, **options):
        batches = match_file(read_patterns(write("p.yml", patterns)), path, **options)
        return [(e.label, e.start, e.end) for e in Events.concatenate(list(batches))]

    return run


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_trace_of_steps_from_a_word_a_file_or_stdin(earbench, write):
    write("p.yml", TAPS)
    write("steps.txt", "X A\r\na x ~101\r\n")
    expected = {
        "actions": ["one"],
        "edges": [[4, "one", "on"], [4, "one", "off"]],
        "flushed": "X x",
        "signals": ["timeout"],
    }
    for done in (
        run_here("match", "p.yml", "X A a x ~101", "--steps", "-f", "trace"),
        run_here("match", "p.yml", "steps.txt", "--steps", "-f", "trace"),
        earbench("match", "p.yml", "-", "--steps", "-f", "trace", input="X A a x ~101"),
    ):
        assert json.loads(done.stdout) == expected
    done = run_here("match", "p.yml", "--steps", "A A", code=2)
    assert "step 1" in done.stderr
    assert "pressed twice" in done.stderr


@pytest.mark.parametrize("format", ["jsonl", "csv", "raven", "audacity"])
def test_matches_read_back(write, format):
    write("p.yml", DUET)
    write("e.csv", "start,end,low,high,label,score\n2,3,100,900,Frog,0.5\n0,1,200,400,owl,1\n")
    written = write("out.txt", run_here("match", "p.yml", "e.csv", "--format", format).stdout)
    [found] = read_annotations(written).events
    assert replace(found, extra={}) == Event(0, 3, 100, 900, "duet", 0.75)


def test_a_real_canary_song_against_a_count_of_its_rows(run, events_data):
    path = events_data / "audacity" / "100_marron1_May_24_2016_62101389.audacity.txt"
    rows = [line.split("\t") for line in path.read_text().splitlines()]
    expected = [
        ("intro", float(first[0]), float(second[1]))
        for first, second in pairwise(rows)
        if (first[2], second[2]) == ("Z", "SIL")
    ]
    assert expected
    assert run("patterns: [{pattern: (Z) (SIL), action: intro}]", path) == expected


def test_a_pipe_gives_what_the_file_gives(earbench, write, events_data):
    write("p.yml", "patterns: [{pattern: '[Speech, Dog]', action: both}]")
    converted = run_here("convert", events_data / "desed" / "dcase2019t4_gt.csv").stdout
    records = [json.loads(line) for line in converted.splitlines()]
    text = lines(*sorted(records, key=lambda row: (row["start"], row["end"], row["label"])))
    from_file = run_here("match", "p.yml", write("e.jsonl", converted), "-f", "csv").stdout
    from_pipe = earbench("match", "p.yml", "-f", "csv", input=text).stdout
    assert len(from_file.splitlines()) > 10
    assert sorted(from_pipe.splitlines()) == sorted(from_file.splitlines())


def test_overlaps_join_and_the_end_is_a_time_out(run, write):
    taps = TAPS.replace("100", "5000")
    assert run(taps, write("e.txt", "0\t2\tA\n1\t3\tA\n")) == [("one", 0, 3)]
    assert run(taps, write("e.txt", "0\t2\tA\n2\t3\tA\n")) == [("two", 0, 3)]


def test_unnamed_labels_interrupt_and_absent_ones_are_warned_of(run, write):
    path, warnings = write("e.txt", "0\t1\towl\n1\t2\tfrogs\n2\t3\tfrog\n"), []
    assert run(DUET, path) == []
    assert run(f"ignore_unnamed: true\n{DUET}", path) == [("duet", 0, 3)]
    run(DUET.replace("owl", "owls"), path, warn=warnings.append)
    assert warnings == ["no event is labelled 'owls'. Did you mean 'owl'?"]


def test_recordings_are_apart(run, write):
    path = write("e.csv", "file,start,end,label\na.wav,0,1,owl\nb.wav,0,1,owl\nb.wav,2,3,frog\n")
    assert run(DUET, path) == run(DUET, path, recording="b") == [("duet", 0, 3)]
    assert run(DUET, path, recording="a") == []


def test_presses_layers_and_aborts_as_lines(run, write):
    def tap(name, time):
        return {"input": name, "on": True, "time": time}, {
            "input": name,
            "on": False,
            "time": time + 1,
        }

    patterns = "patterns: [{pattern: (A) (B), action: low}, {pattern: (B), action: up, layer: 1}]"
    text = lines(*tap("A", 0), {"abort": True}, *tap("B", 2), {"layer": 1}, *tap("B", 4))
    assert run(patterns, write("e.jsonl", text)) == [("up", 4, 5)]


@contextmanager
def piped(patterns):
    command = [sys.executable, "-m", "earbench", "match", str(patterns), "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:

        def answer(*records):
            process.stdin.write(lines(*records).encode())
            process.stdin.flush()
            assert select.select([process.stdout], [], [], 60)[0], "nothing came"
            return json.loads(process.stdout.readline())["label"]

        yield answer
    assert process.returncode == 0


def test_matches_come_while_the_pipe_is_open(write):
    with piped(write("p.yml", TAPS)) as answer:
        assert answer(*({"start": t, "end": t + 0.01, "label": "A"} for t in (0, 0.05))) == "two"
        assert answer({"start": 1, "end": 1.01, "label": "A"}, {"time": 2}) == "one"
    with piped(write("p.yml", TAPS)) as answer:
        assert answer({"input": "A", "on": True}, {"input": "A", "on": False}) == "one"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("{oops", "not a JSON object"),
        ('{"start": 0, "end": 1, "label": "owl"}', "in order of start"),
        ('{"start": "soon", "end": 9, "label": "owl"}', "soon"),
    ],
)
def test_a_bad_line_loses_no_earlier_match(earbench, write, line, words):
    good = lines({"start": 0, "end": 1, "label": "owl"}, {"start": 2, "end": 3, "label": "frog"})
    done = earbench("match", write("p.yml", DUET), input=f"{good}{line}\n", code=2)
    assert json.loads(done.stdout)["label"] == "duet"
    assert "line 3" in done.stderr
    assert words in done.stderr


@pytest.mark.parametrize(
    ("record", "words"),
    [
        ({"input": "A", "on": True, "time": 1}, "pressed twice"),
        ({"input": "B", "on": False, "time": 1}, "released without"),
        ({"input": "B", "on": "maybe", "time": 1}, "true, false"),
        ({"input": "B", "on": True}, "on every press"),
        ({"input": "B", "on": True, "time": "1"}, "number of seconds"),
        ({"on": True, "time": 1}, "needs its `input`"),
        ({"layer": "top"}, "whole number"),
    ],
)
def test_bad_instructions(run, write, record, words):
    with pytest.raises(EarbenchError, match=f"line 2: .*{words}"):
        run(TAPS, write("e.jsonl", lines({"input": "A", "on": True, "time": 0}, record)))


@pytest.fixture
def tune(tmp_path):
    """C4 twice, the second starting as the first ends, then a chord at twice the tempo."""

    def key(number, ticks, velocity=64):
        return mido.Message("note_on", note=number, velocity=velocity, time=ticks)

    midi = mido.MidiFile(ticks_per_beat=100)
    midi.add_track().append(mido.MetaMessage("set_tempo", tempo=250_000, time=200))
    midi.add_track().extend([key(60, 0), key(60, 100), key(60, 0, 0), key(60, 100, 0)])
    midi.add_track().extend([key(70, 0, 0), key(61, 200), key(77, 0), key(61, 100, 0)])
    midi.save(tmp_path / "tune.mid")
    assert midi.length == pytest.approx(1.25)
    return tmp_path / "tune.mid"


@pytest.mark.parametrize("text", ["(C4) (60) [Db4, f5]", "(C) (B#) [C#, F]"])
def test_midi_notes_by_any_name(run, tune, text):
    assert run(f"patterns: [{{pattern: '{text}', action: x}}]", tune) == [("x", 0, 1.25)]


def test_cut_midi(run, tune):
    tune.write_bytes(tune.read_bytes()[:-9])
    with pytest.raises(EarbenchError, match="cannot read this MIDI file"):
        run(DUET, tune)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("pattern: [A, B]", "needs quotes"),
        ("pattern: [A, B] -> (C)", "needs quotes"),
        ("pattern: (A) -> B", "pattern: column 8"),
        ("{pattern: (A), pedantik: [1]}", "Did you mean 'pedantic'"),
        ("{pattern: (A), fallback: 2}", "fallback names token 2"),
        ("{pattern: (A), taps: {two: x}}", "whole number"),
        ("{pattern: (A), taps: {2: x}, action: y}", "`taps` gives the actions"),
        ("{pattern: (A), abbreviate: true}", "needs `words`"),
    ],
)
def test_mistakes_in_patterns_name_their_line(write, entry, words):
    with pytest.raises(EarbenchError, match=f"p.yml:3: .*{words}"):
        read_patterns(write("p.yml", f"timeout_ms: 5\npatterns:\n  - {entry}\n"))


@pytest.mark.parametrize(
    ("name", "key", "on", "off"),
    [
        ("input", "state", "on", "off"),
        ("label", "state", 1, 0),
        ("label", "type", "note_on", "note_off"),
        ("input", "event", "Press", "Release"),
        ("input", "edge", "down", "up"),
    ],
)
def test_spellings_of_presses_and_releases(run, write, name, key, on, off):
    steps = [("owl", on, 1), ("owl", off, 2), ("frog", on, 3), ("frog", off, 4)]
    text = lines(*({name: label, key: state, "time": time} for label, state, time in steps))
    assert run(DUET, write("e.jsonl", text)) == [("duet", 1, 4)]


def test_an_event_with_a_type_is_no_press(run, write):
    calls = [("owl", 1), ("frog", 3)]
    text = lines(*({"label": x, "onset": t, "offset": t + 1, "type": "up"} for x, t in calls))
    assert run(DUET, write("e.jsonl", text)) == [("duet", 1, 4)]


def test_a_name_that_is_never_pressed_is_warned_of(earbench, write):
    text = lines({"input": "owls", "on": True, "time": 1})
    assert "Did you mean 'owls'?" in earbench("match", write("p.yml", DUET), input=text).stderr


def test_a_missing_file_of_steps_is_not_read_as_a_step(earbench, write):
    done = earbench("match", write("p.yml", DUET), "steps.txt", "--steps", code=2)
    assert "steps.txt: No such file" in done.stderr
