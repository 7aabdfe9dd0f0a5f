"""JSON, TextGrid, RTTM, Python's values, and formats from plug-ins."""

import json
import os
from collections import namedtuple

import numpy as np
import pytest
from praatio import textgrid

from earbench.core.events import ALL_LABELS, Event, Events
from earbench.errors import EarbenchError
from earbench.formats import events_from_records, parse_annotations, read_annotations

OWL = {"start": 1, "end": 2, "label": "owl"}
TWO = [Event(1, 2, label="owl")] * 2


def parse(content):
    text = content if isinstance(content, str) else json.dumps(content, indent=1)
    return parse_annotations(text.encode(), name="t.json")


@pytest.mark.parametrize(
    "content",
    [
        [OWL, OWL],
        [[1, 2, "owl"], [1, 2, "owl"]],
        {"model": "v2", "duration": 9, "detections": [OWL, OWL]},
        {"calls": [OWL, OWL], "warnings": []},
        {"start": [1, 1], "end": [2, 2], "label": ["owl", "owl"]},
        [{"EventStartSeconds": "1", "event-end-seconds": 2, "Tags": ["owl"]}] * 2,
        f"{json.dumps(OWL)}\n\n{json.dumps(OWL)}\n",
        f"{json.dumps([OWL])}\n[]\n{json.dumps([OWL])}\n",
        '[1, 2, "owl"]\n[1, 2, "owl"]\n',
    ],
)
def test_shapes_of_json(content):
    assert list(parse(content).events) == TWO


@pytest.mark.parametrize("content", ["[]", "{}", '{"events": []}', '{"start": [], "end": []}'])
def test_empty_json(content):
    assert len(parse(content).events) == 0


def test_json_names_its_recordings():
    for content in (
        {"a.wav": [OWL], "n.wav": []},
        [{"file": "a.wav", "events": [OWL]}, {"file": "n.wav", "events": []}],
        '{"file": "a.wav", "events": [[1, 2, "owl"]]}\n{"file": "n.wav", "events": []}',
    ):
        read = parse(content)
        assert list(read.events) == [Event(1, 2, label="owl", file="a.wav")]
        assert read.recordings == ("a.wav", "n.wav")
    read = parse({"id": "n.wav", "time_exp": 1, "annotation": []})
    assert (read.format, len(read.events), read.recordings) == ("batdetect2", 0, ("n.wav",))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([OWL, {"start": 2, "end": 1}], r"line 7 \(event 2\): the end, 1, is before"),
        ({"events": [OWL, {"start": "x", "end": 1}]}, r"line 8 \(event 2\): the start is 'x'"),
        ([OWL, {"start": True, "end": 1}], "the start is True"),
        ([OWL, {"start": [1], "end": 1}], r"the start is \[1\]"),
        ([OWL, {"start": 10**400, "end": 1}], "the start is 1000"),
        ([OWL, None], r"event 2\): None is not an event"),
        ('{"start": 1}\n\n{"start": NaN}\n', "line 3: the start is NaN"),
        ('{"start": 1}\n{"start": \n', "line 3: this is not valid JSON"),
        ([{"Operator": "a"}, [1, 2, 0, 0]], r"item 2\): .* is not an AviaNZ segment"),
    ],
)
def test_bad_json_is_placed(content, message):
    with pytest.raises(EarbenchError, match=message):
        parse(content)


def test_avianz_old_and_new():
    old = [[-1, 60.0, "Operator", "Reviewer", -1], [1, 2, 0, 0, "Kiwi?"], [3, 4, 5, 6, ["A", "B"]]]
    new = [
        {"Duration": 60},
        [1, 2, 0, 0, [{"species": "Kiwi", "certainty": 50}]],
        [3, 4, 5, 6, [{"species": "A", "certainty": 100}, {"species": "B"}]],
    ]
    for content in (old, new, json.dumps(old), json.dumps(old).replace("], [", "],\n[")):
        read = parse(content)
        kiwi, both = read.events
        assert read.format == "avianz"
        assert (kiwi.start, kiwi.low, kiwi.high, kiwi.label) == (1, None, None, "Kiwi")
        assert (both.low, both.label, both.extra[ALL_LABELS]) == (5, "A", ["A", "B"])
    assert len(parse(old[:1]).events) == 0


def test_extras_from_json_hold_no_nan():
    [event] = parse('[{"start": 1, "snr": NaN, "more": {"peaks": [1, Infinity]}}]').events
    assert event.extra == {"snr": None, "more": {"peaks": [1, None]}}


@pytest.mark.parametrize("form", ["long_textgrid", "short_textgrid"])
def test_textgrids_written_by_praatio(tmp_path, form):
    intervals = [(0.5, 1, 'say "hi"! 3'), (2, 3, "xmin = 4"), (3, 4, "two\nlines")]
    grid = textgrid.Textgrid()
    grid.addTier(textgrid.IntervalTier("words", intervals, 0, 5))
    grid.addTier(textgrid.PointTier("beats", [(1e-05, "x")], 0, 5))
    grid.save(str(path := tmp_path / "grid"), form, includeBlankSpaces=True)
    assert [(e.start, e.end, e.label) for e in read_annotations(path).events] == [
        *intervals,
        (1e-05, 1e-05, "x"),
    ]
    with pytest.raises(EarbenchError, match=r"line \d+: the file ends where"):
        parse("\n".join(path.read_text().splitlines()[:-2]))


def test_rttm():
    turn = "SPEAKER a 1 0.1 0.2 <NA> <NA> ann <NA> <NA>\n"
    read = parse(f";; remark\nSPKR-INFO a 1 <NA> <NA> <NA> unknown ann <NA> <NA>\n{turn}")
    assert list(read.events) == [Event(0.1, 0.3, label="ann", file="a", extra={"channel": 1})]
    with pytest.raises(EarbenchError, match="line 2: the start is 'x'"):
        parse(turn + turn.replace("0.1", "x"))
    with pytest.raises(EarbenchError, match=r"line 2: .* is not a turn"):
        parse(turn + "SPEAKER a 1\n")


class Frame:
    """The part of a pandas DataFrame that is read."""

    columns = ("onset", "offset", "event_label")
    to_dict = None

    def __getitem__(self, name):
        return np.array([dict(zip(self.columns, OWL.values(), strict=True))[name]] * 2)


@pytest.mark.parametrize(
    "records",
    [
        TWO,
        Events.of(TWO),
        [OWL, {"start": "1", "end": "2,0", "label": " owl "}],
        ((np.float32(1), np.int64(2), np.str_("owl")) for _ in range(2)),
        [namedtuple("Call", "label onset duration")("owl", 1, 1)] * 2,
        {"start": np.ones(2), "end": [2, 2], "species": np.array(["owl", "owl"])},
        np.array([(1, 2, "owl")] * 2, dtype=[("start", "f4"), ("end", "f4"), ("tag", "U3")]),
        Frame(),
    ],
)
def test_what_a_detector_may_return(records):
    assert list(events_from_records(records, name="detect")) == TWO


def test_bare_numbers_and_nothing():
    def read(records):
        return list(events_from_records(records, name="detect"))

    assert read(None) == read([]) == read(np.empty((0, 2))) == read(Events.of([])) == []
    assert read(np.array([0.5])) == read([0.5]) == read([(0.5,)]) == [Event(0.5, 0.5)]
    assert read([Event(0.5)]) == read({"time": 0.5}) == [Event(0.5, 0.5)]
    assert read(np.array([[1, 2, 3, 0.5]])) == [Event(1, 2, label="3", score=0.5)]
    assert read([{"label": "owl"}]) == read([Event(label="owl")]) == [Event(label="owl")]


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ("owl", "not a list of events"),
        (3, "not a list of events"),
        ([object()], "item 1: .* is not an event"),
        ([(1, 2), (4, 3)], "item 2: the end, 3, is before"),
        (Events.of([Event(4, 3)]), "item 1: the end, 3, is before"),
        (np.array([np.nan]), "item 1: the start is NaN"),
        ({"start": [1, 2], "end": [3]}, "differ in length"),
        ([{"foo": 1}], "known to hold start times"),
    ],
)
def test_bad_records(records, message):
    with pytest.raises(EarbenchError, match=f"^detect.*{message}"):
        events_from_records(records, name="detect")


def test_a_plugin_adds_a_format(earbench, tmp_path):
    (info := tmp_path / "chirps-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: chirps\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[earbench.formats]\nchirps = chirps:parse\n")
    (tmp_path / "chirps.py").write_text(
        "from earbench.formats import Annotations, events_from_records\n"
        "def parse(content, *, name, columns):\n"
        "    if content.startswith(b'CHIRP'):\n"
        "        return Annotations(events_from_records(list(content[5:]), name=name), 'chirps')\n"
    )
    (tmp_path / "a").write_bytes(b"CHIRP\x01\x02")
    (tmp_path / "b").write_bytes(b"TWEET\x01\x02")
    env = os.environ | {"PYTHONPATH": str(tmp_path)}
    assert earbench("convert", "a", "-f", "audacity", env=env).stdout == "1.0\t1.0\t\n2.0\t2.0\t\n"
    assert "not text" in earbench("convert", "b", env=env, code=2).stderr
