"""Writing events, and the commands that show and convert files."""

import csv
import io
import json
import subprocess
import sys
from dataclasses import replace

import pytest
from cli_kit import run_here
from hypothesis import given
from hypothesis import strategies as st

from earbench.core.events import FIELDS, Event, Events
from earbench.formats import parse_annotations, write_events
from earbench.formats.annotations import UnknownFormatError

AWKWARD = ["=CMD()", "'=1", "-", "a,b;c", '"a', 'a "b"', "start", "nan", "7", "# x", "\\", "é🐦"]
numbers = st.floats(0, 1e6)
labels = st.none() | st.sampled_from([*AWKWARD, "Total", "x.wav", "[1]"])


@st.composite
def event_lists(draw):
    has_score = draw(st.booleans())
    files = draw(st.sampled_from([[None], ["a b.wav", "-v.wav", "#1.wav", "d\\e.wav"]]))
    events = []
    for _ in range(draw(st.integers(0, 4))):
        times = sorted(draw(st.tuples(numbers, numbers)))
        band = draw(st.sampled_from([(None, None), (0, 1500.5), (1.125, 1.125)]))
        score = draw(st.floats(-9, 9)) if has_score else None
        events.append(Event(*times, *band, draw(labels), score, draw(st.sampled_from(files))))
    return events


def written(events, form):
    write_events(Events.of(events), form, stream := io.StringIO())
    return stream.getvalue()


@pytest.mark.parametrize("form", ["jsonl", "csv", "raven", "audacity"])
@given(events=event_lists())
def test_events_read_back(form, events):
    if form == "audacity":
        events = [replace(event, file=None) for event in events]
    content = written(events, form).encode()
    try:
        read = parse_annotations(content, name="written")
    except UnknownFormatError:
        # Four numbers without a header may as well end in a range of frequencies.
        if form != "audacity" or {"7", "nan"}.isdisjoint(event.label for event in events):
            raise
        columns = {"start": "1", "end": "2", "label": "3", "score": "4"}
        read = parse_annotations(content, name="written", columns=columns)
    assert [replace(event, extra={}) for event in read.events] == events


@pytest.mark.parametrize("form", ["jsonl", "csv"])
def test_clips_and_extras_read_back(form):
    for events in (
        [Event(label="owl", score=0.5, file="a.wav", extra={"duration": 9, "time": "dusk"})],
        [Event(1, 2, label="a", extra={"labels": ["a", "b, c"], "=x": "+y"})],
    ):
        assert list(parse_annotations(written(events, form).encode(), name="w").events) == events


def test_a_formula_stays_text_in_csv():
    [row] = csv.DictReader(io.StringIO(written([Event(1, 2, label="=CMD()", score=-1)], "csv")))
    assert (row["label"], row["score"]) == ("'=CMD()", "-1.0")


def test_convert(earbench, tmp_path):
    (tmp_path / "t.csv").write_text("file,a,b,who\nx.wav,3,4,owl\ny.wav,1,2,\nn.wav\n")
    named = ("t.csv", "--column", "start=a", "--columns", "end=b,label=who")
    done = earbench("convert", *named)
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    assert rows == [
        dict(zip(FIELDS, ["x.wav", 3, 4, None, None, "owl", None], strict=True)),
        dict(zip(FIELDS, ["y.wav", 1, 2, None, None, None, None], strict=True)),
    ]
    assert "1 of its recordings" in done.stderr
    assert "--recording" in earbench("convert", *named, "--format", "audacity", code=2).stderr
    one = earbench("convert", "-", "-f", "audacity", "--recording", "x", input=done.stdout)
    assert one.stdout == "3.0\t4.0\towl\n"
    refused = earbench("convert", "t.csv", code=2)
    assert (refused.stdout, "--column start=NAME" in refused.stderr) == ("", True)


def test_munging(tmp_path, monkeypatch, events_data):
    monkeypatch.chdir(tmp_path)
    assert "event start offset" in run_here("munging").stdout
    shown = run_here("munging", events_data / "raven/7817.230831000000.Table.1.selections.txt")
    lines = [" ".join(line.split()) for line in shown.stdout.splitlines()]
    assert {"Format raven", "Events 5", "Labels CE (5)", "label Sound type"} <= set(lines)


def test_plain_text_needs_nothing_heavy():
    code = (
        "import sys; from earbench.formats import parse_annotations;"
        "parse_annotations('1\\t2\\té'.encode(), name='x');"
        "print({'openpyxl', 'scipy', 'pyarrow', 'importlib.metadata'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_labels_that_audacity_cannot_hold_are_warned_of(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.data").write_text('[[1, 2, 0, 0, ["kiwi", "ruru"]], [3, 4, 0, 0, ["kiwi"]]]')
    assert "1 of its events have several" in run_here("convert", "a.data", "-f", "audacity").stderr
    assert run_here("convert", "a.data", "-f", "raven").stderr == ""
    twice = ["--recording", "a", "--recording", "b"]
    assert "given 2 times" in run_here("convert", "a.data", *twice, code=2).stderr


def test_a_folder_of_tables_becomes_one(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    header = "Start (s),End (s),Scientific name,Common name,Confidence\n"
    for site in ("north", "south"):
        (tmp_path / "out" / site).mkdir(parents=True)
        rows = "0,3,Strix aluco,Tawny Owl,0.8\n3,6,Strix aluco,Tawny Owl,0.2\n"
        (tmp_path / "out" / site / "dawn.BirdNET.results.csv").write_text(header + rows)
    printed = run_here("convert", "out", "--threshold", "0.5").stdout
    kept = [(x["file"], x["score"]) for x in map(json.loads, printed.splitlines())]
    assert kept == [("north/dawn", 0.8), ("south/dawn", 0.8)]
