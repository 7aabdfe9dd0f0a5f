"""A reader knows a format, or a table's columns, or refuses with advice that works."""

import pytest

from earbench.errors import EarbenchError
from earbench.formats import parse_annotations

RAVEN = "Selection\tView\tBegin Time (s)\tEnd Time (s)\t{}\n1\tSpectrogram 1\t1\t2\t{}\n"
PAMGUARD = "UID,UTC,startSample,startSeconds,duration,stop_at\n"
OWL = [(1, 2, "owl")]


def parse(text, **columns):
    content = text.encode() if isinstance(text, str) else text
    return parse_annotations(content, name="t.txt", columns=columns)


def events(text, **columns):
    return [(e.start, e.end, e.label) for e in parse(text, **columns).events]


@pytest.mark.parametrize(
    "name", ["Notes", "sel.comment", "Comments", "Remarks", "Bemerkung", "Observer", "CallQuality"]
)
def test_remarks_are_no_labels(name):
    read = parse(RAVEN.format(name, "faint"))
    assert read.events.label.tolist() == [None]
    assert f"If {name!r} holds them" in read.notes[0]
    assert events(RAVEN.format(f"{name}\tSp", "faint\towl")) == OWL
    assert events(RAVEN.format(name, "owl"), label=name) == OWL


def test_a_raven_column_of_unknown_name_is_not_taken_in_silence():
    assert "'Vogel' was taken" in parse(RAVEN.format("Vogel", "owl")).notes[0]
    assert parse(RAVEN.format("Vogel\tSp", "x\towl")).notes == ()


@pytest.mark.parametrize(
    "comment",
    [
        "# for take 3 (flac|wav)",
        "# start of file",
        "# start end checked",
        "# time, file and label are from take 3",
        "# label",
        "#onset",
        "# species,file",
        "# start\tend\tlabel",
        "# start end label",
    ],
)
@pytest.mark.parametrize("table", ["1\t2\towl", "1 2 owl", "1,2,owl", "label,start,end\nowl,1,2"])
def test_a_comment_does_not_change_a_table(comment, table):
    assert events(f"{comment}\n{table}") == OWL


@pytest.mark.parametrize(
    "text",
    [
        "# onset duration label\n1\t1\towl",
        "# made by a script\n#label,start,end\nowl,1,2",
        "# start end snr label\n1 2 9.5 owl",
        "start end label\n# take 3\n1 2 owl",
    ],
)
def test_a_list_of_columns_may_be_written_as_numpy_does(text):
    assert events(text) == OWL


# A table, the advice that refuses it, and the columns that follow that advice.
ADVICE = [
    ("a x 1 1 owl", "start=1 if it has no header", {"start": 3, "duration": 4, "label": 5}),
    ("a x y 1,0 2,0 owl", "start=1 if", {"start": 4, "end": 5, "label": 6}),
    ("a;x;y;1;2;owl", "start=1 if", {"start": 4, "end": 5, "label": 6}),
    ("a, x, y, 1, 2, owl", "start=1 if", {"start": 4, "end": 5, "label": 6}),
    (
        "t0 t1 what who why\n1 2 owl a b",
        "start=NAME|start=t0",
        {"start": "t0", "end": "t1", "label": "what"},
    ),
    ("t0 t1 what\n1 2 owl", "start=NAME|start=t0", {"start": 1, "end": 2, "label": 3}),
    (",t0,t1,what\n0,1,2,owl", "start=t0", {"start": "t0", "end": "t1", "label": "what"}),
    ("1\t2\t7\towl", "label=4", {"label": 4}),
    ("1\t0.5\towl\t2", "--column end=", {"end": 4, "score": "none"}),
    ("start,end,label,start\n0,2,owl,1", "--column start=1", {"start": 4}),
    ("start,end,label,score\n1,2,owl,great", r"\(or none\)", {"score": "none"}),
    ("file,t0,t1,label\na,1,2,owl", "--column start=NAME", {"start": "t0", "end": "t1"}),
    (RAVEN.format("Vogel\tWer", "owl\tme"), "'Vogel' or 'Wer'", {"label": "Vogel"}),
    ("row_id,birds,t0,t1\na_1,owl,1,2", "--column start=NAME", {"start": "t0", "end": "t1"}),
    (f"{PAMGUARD[:-1]},label\n1,,0,1,80,2,owl", "--column end=NAME", {"end": "stop_at"}),
]


@pytest.mark.parametrize(("text", "advice", "columns"), ADVICE)
def test_what_an_error_advises_works(text, advice, columns):
    with pytest.raises(EarbenchError, match=advice):
        parse(text)
    assert events(text, **columns) == OWL


def test_advice_on_numbers_and_on_pamguard_works():
    beats = "0.25 1\n0.75 2"
    assert events(beats, start=1, label=2) == [(0.25, 0.25, "1"), (0.75, 0.75, "2")]
    assert events(beats, start=1, end=2) == [(0.25, 1, None), (0.75, 2, None)]
    assert events(beats, start=1, duration=2) == [(0.25, 1.25, None), (0.75, 2.75, None)]
    assert events("0.5 60 0.25", start=1, label=2, duration=3) == [(0.5, 0.75, "60")]
    assert events(f"{PAMGUARD}1,,0,1,80,2", duration="none") == [(1, 1, None)]
    runs = f"{PAMGUARD}1,2020-01-01 10:00:01,80,1,80,\n2,2020-01-01 11:00:01,80,1,80,"
    assert events(runs, file="none") == [(1, 2, None)] * 2


def test_numbered_columns_between_spaces():
    columns = {"file": 1, "start": 3, "end": 4, "label": 5}
    assert events("a x 1 2 barn owl\na x 3 4 end", **columns) == [(1, 2, "barn owl"), (3, 4, "end")]
    assert events("a x 1 2 owl 0.5", **columns) == OWL
    assert parse("a x owl\nb x frog", file=1, label=3).events.label.tolist() == ["owl", "frog"]


@pytest.mark.parametrize("label", ["?!#$%", "µPa°", "é", "鳥", "🐦", "→★♪", "Сова", "C#m7♭5"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32"])
def test_unicode_is_never_taken_for_another_encoding(label, encoding):
    read = parse(f"1\t2\t{label}\n".encode(encoding))
    assert (read.events.label.tolist(), read.notes) == ([label], ())


def test_other_encodings_are_named():
    assert "the encoding is the cause" in parse("1\t2\tČejka".encode("cp1250")).notes[0]
    assert parse("start,label,remark\n1,owl,café".encode("cp1252")).notes == ()
    with pytest.raises(EarbenchError, match="UTF-16 needs a BOM"):
        parse("1\t2\towl".encode("utf-16-le"))
