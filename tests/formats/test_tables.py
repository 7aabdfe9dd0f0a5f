"""Tables as people and programs save them."""

import io
import random

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earbench.core.events import ALL_LABELS, Event
from earbench.errors import EarbenchError
from earbench.formats import parse_annotations, parse_number, read_annotations, read_rows

RAVEN = "Selection\tView\tChannel\tBegin Time (s)\tEnd Time (s)\tLow Freq (Hz)\tHigh Freq (Hz)"
CLEAN = [Event(1.5, 2.25, label="Mésange"), Event(3, 4, label="owl")]


def parse(content, **columns):
    content = content.encode() if isinstance(content, str) else content
    return parse_annotations(content, name="t.txt", columns=columns)


def events(content, **columns):
    """The fields of each event, without extras."""
    read = parse(content, **columns).events
    return [Event(e.start, e.end, e.low, e.high, e.label, e.score, e.file) for e in read]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(
    "text",
    [
        "start,end,label\n1.5,2.25,Mésange\n3,4,owl\n",
        "START;END;LABEL\n1,5;2,25;Mésange\n3;4;owl",
        'sep=,\n"Start (s)","End (s)","Species"\n"1,5","2,25","Mésange"\n3,4,owl\n',
        "Start of survey, 2024,,\n,,\n\nlabel, onset, offset\n\nMésange, 1.5, 2.25\n,,\nowl,3,4\n",
        "[Site 3]\nstart|end|tag\n1.5|2.25|Mésange\nstart|end|tag\n3|4|owl\n",
        "start_ms\tend_ms\tclass\n1500\t2250\tMésange\n# checked\n3000\t4000\towl\t\t\n",
        "Offset,Duration,Name\n1.5,0.75,Mésange\n3,1,owl\n",
        "start,end,label\n0:01.5,00:00:02.25,Mésange\n0:03,0:04,owl\n",
        "# start end label\n1.5 2.25 Mésange\n3 4 owl\n",
        "#,start,end,label\n1,1.5,2.25,Mésange\n2,3,4,owl\n",
        "1.5\t2.25\tMésange\n3\t4\towl\n",
        "1,5\t2,25\tMésange\n\n3\t4\towl\n",
        "Dawn chorus 2024\n1.5\t2.25\tMésange\n3\t4\towl\n",
        "Dawn chorus 2024\n1.5 2.25 Mésange\n3   4  owl\n",
        "1,5 2,25 Mésange\n3 4 owl\n",
        "1.5, 2.25, Mésange\n3, 4, owl\n",
        "1,5;2,25;Mésange\n3;4;owl\n",
        "Mésange,1.5,2.25\nowl,3,4\n",
    ],
)
def test_every_way_of_saving_gives_the_same_events(text, line_end, encoding):
    assert events(text.replace("\n", line_end).encode(encoding)) == CLEAN


def test_workbooks():
    rows = [["Survey"], [], [None, "Start", "End", "Species"], [None, 1.5, "2,25", "Mésange"]]
    content = workbook(About=[["Made in May"]], North=[*rows, [None, 3, 4, "owl"]], South=rows)
    assert events(content, sheet="North") == CLEAN
    assert events(workbook(About=[["Made in May"]], South=rows)) == CLEAN[:1]
    assert events(content, sheet="South") == CLEAN[:1]
    assert events(workbook(Bare=[[1.5, 2.25, "Mésange"], [3, 4, "owl"]])) == CLEAN
    assert events(workbook(Empty=[])) == []
    with pytest.raises(EarbenchError, match="Did you mean 'South'"):
        parse(content, sheet="Soth")
    with pytest.raises(EarbenchError, match="line 5: the end, 2, is before"):
        parse(workbook(North=[*rows, [None, 3, 2]]))
    with pytest.raises(EarbenchError, match="not a readable"):
        parse(content[:900])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", []),
        (" \n\t\n", []),
        (",,\n", []),
        ("# nothing found\n", []),
        ("onset\n", []),
        ("file,start,end\n", []),
        ("0.5\n1\n", [Event(0.5, 0.5), Event(1, 1)]),
        ("0,355011\n1,05\n", [Event(0.355011, 0.355011), Event(1.05, 1.05)]),
        ("onset\n1,5\n", [Event(1.5, 1.5)]),
        ("0.5\tkick\n", [Event(0.5, 0.5, label="kick")]),
        ("0.5 kick\n1.0 snare\n", [Event(0.5, 0.5, label="kick"), Event(1, 1, label="snare")]),
        ("1.5,2\n", [Event(1.5, 2)]),
        ("1\t2\t7\n", [Event(1, 2, label="7")]),
        ("1\t2\tstart\n", [Event(1, 2, label="start")]),
        ("1\t2\n3\t4\ta\n", [Event(1, 2), Event(3, 4, label="a")]),
        ('1\t2\t"a\n3\t4\tb"\n', [Event(1, 2, label='"a'), Event(3, 4, label='b"')]),
        ("1\t2\ta\n\\\t-1.0\t900,5\n", [Event(1, 2, None, 900.5, "a")]),
        ("1\t2\n3\t4\n\\\t5\t6\n7\t8\n", [Event(1, 2), Event(3, 4, 5, 6), Event(7, 8)]),
        ("1 2 Outro (fade out)\n", [Event(1, 2, label="Outro (fade out)")]),
        ("1 2 wood thrush 0.9\n", [Event(1, 2, label="wood thrush", score=0.9)]),
        ("1\t2\tVacuum_cleaner\t0.9\n", [Event(1, 2, label="Vacuum_cleaner", score=0.9)]),
        ("1\t2\t0.9\towl\n", [Event(1, 2, label="owl", score=0.9)]),
        ("1\t2\t300\t400\towl\n", [Event(1, 2, 300, 400, "owl")]),
        ("1 0.200 0.410\n2 0.740 3.250\n", [Event(0.2, 0.41), Event(0.74, 3.25)]),
        ("n.wav\na b.wav\t1\t2\towl\n", [Event(1, 2, label="owl", file="a b.wav")]),
        ("20210213_210000\t1\t2\towl\n", [Event(1, 2, label="owl", file="20210213_210000")]),
        ("file,start,end,label\n007,1,2,NA\n", [Event(1, 2, label="NA", file="007")]),
        ("end,duration\n0.3,0.2\n", [Event(0.1, 0.3)]),
        ("start,end,bottom.freq,top.freq\n1,2,2.2,8.6\n", [Event(1, 2, 2200, 8600)]),
        ("time,frequency\n1,500\n", [Event(1, 1, 500, 500)]),
        ("centroid time,duration,hertz,bandwidth\n2,1,500,200\n", [Event(1.5, 2.5, 400, 600)]),
        ("start,duration,low,bandwidth\n0.1,0.2,100,50\n", [Event(0.1, 0.3, 100, 150)]),
        ("start,end,Low (kHz),High (kHz)\n1,2,1.1,20\n", [Event(1, 2, 1100, 20000)]),
        ('start,end,low,high\n1.5,2,"1,200.5",3000\n', [Event(1.5, 2, 1200.5, 3000)]),
        ("start,end,score\n1,2,85%\n", [Event(1, 2, score=0.85)]),
        ('start\tend\tnote\ttag\n1\t2\t"two\nlines"\towl\n', [Event(1, 2, label="owl")]),
        ("start,end,species,tags\n1,2,owl,faint\n", [Event(1, 2, label="owl")]),
    ],
)
def test_layouts(text, expected):
    assert events(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start,end\n1,2\n\n5,4\n7,6\n", "line 4: the end, 4, is before the start, 5.*line 5"),
        ("start,end\n1,2\nsoon,4\n", "line 3: the start is 'soon'"),
        ("start,end\n1,2\n1_0,40\n", "line 3: the start is '1_0'"),
        ("start,end\nNaN,2\n", "line 2: the start is NaN"),
        ("start,end\n1,nan\n", "line 2: the end is NaN"),
        ("start,end\n1,2\n3,\n", "line 3: the end is missing"),
        ("start,end\n1,inf\n", "line 2: the end is infinite"),
        ("start,duration\n1,-1\n", "line 2: the end, 0, is before"),
        ("start,end,low,high\n1,2,9,8\n", "line 2: the high frequency, 8, is below"),
        ("start,end,score\n1,2,NaN\n", "line 2: the score is NaN"),
        ('start,end,label\n1,2,"a\nb"\n4,3,c\n', "line 4: the end"),
        ('start,end,label\n1,2,"a\n3,4,b\n', "line 2: a quoted cell is not closed"),
        ("start,end,label\n1,5,2,5,owl\n", "line 2: the row has more cells"),
        ("start,end,start\n1,2,0\n", "columns 1 and 3 are both called"),
        ('start,end,low\n1.5,2,"1,200"\n', "line 2: the low '1,200' may be 1200 or 1.2"),
        ("start;end;low\n1,5;2;1.200\n", "line 2: the low '1.200' may be 1200 or 1.2"),
        ("1,4\n4,7\n", "line 1: '1,4' may be one time with a decimal comma"),
        ("file,start,end,label\na,1,2,x\nb,,,x\n", "line 3: the start is missing"),
        ("file,start,end,label\na,1,2,x\nb,NaN,NaN,\n", "line 3: the start is NaN"),
        ("file,start,end\na,1,2\n,1,2\nb,1,2\n", "line 3: the row names no recording"),
        ("file,start,end\na.wav,1,2\nb.wav,1,2\nTotal,2,4\n", "line 4: 'Total' seems to sum"),
        ("file,start,end\na.wav,1,2\nExported today\n", "line 3: 'Exported today' is neither"),
        ("soon\t2\towl\n3\t4\towl\n", "line 1: the start is 'soon'"),
        ("soon\t2\towl\n", "line 1: the start is 'soon'"),
        ("1\tlate\towl\n", "line 1: the end is 'late'"),
        ("1\tlate\n3\t4\n", "line 1: the end is 'late'"),
        ("soon 2 owl\n3 4 owl\n", "line 1: the start is 'soon'"),
        ("1.0\n2.0\nx\n", "line 3: the start is 'x'"),
        ("n/a\n2.0\n", "line 1: 'n/a' is neither a time"),
        ("nan\n2.0\n", "line 1: the start is NaN"),
        ("1.0\n#DIV/0!\n", "line 2: the start is '#DIV/0!'"),
        ("1\t2\ta\n\\\t1\t2\n\\\t1\t2\n", "line 3: a row that starts with"),
        ("1\t2\ta\n\\\tx\t2\n", "line 2: a row that starts with"),
        ("a,b,what\n1,2,owl\n", "line 1: none of the columns"),
        ("file,t0,t1,label\na.wav,1,2,owl\n", "known to hold start times"),
        ("file,a,b\na.wav,1.5,2.5\n", "known to hold start times"),
        (f"{RAVEN}\n1\tSpectrogram 1\t1\t\t\t0\t9\n", "line 2: the start is missing"),
    ],
)
def test_bad_rows_are_named(text, message):
    with pytest.raises(EarbenchError, match=rf"^t\.txt.*{message}"):
        parse(text)


@pytest.mark.parametrize(
    "content",
    [
        "the start of the end\n",
        "Processing audio, time, and more\n",
        "404 Not Found\n",
        "3 files processed\n",
        "done\n",
        "Error: cannot open a.wav\n",
        "Loading a.wav\n",
        "usage: detect [file] start end\n",
        "Error, label\n",
        'Traceback (most recent call last):\n  File "a.py", line 1, in <module>\nKeyError: 3\n',
        "<html><body>start, end</body></html>",
        "colour,size\nred,3\n",
        "name,age\nAda,36\n",
        '[{"start": 1, "end": 2}, {"sta',
        '[{"start": 1, "end": 2}',
        '{"error": "out of memory"}',
        '{"errors": []}',
        '{"name": "my-package", "version": "1.0"}',
        '["a", "b"]',
        "[{}]",
        "null",
        "[" * 100_000,
        "x" * 1_000_000,
        "1," * 100_000,
        "1\t2" + "\tx" * 40_000 + "\n1\t2" * 100_000,
        *(random.Random(seed).randbytes(300) for seed in range(5)),
    ],
    ids=lambda content: repr(content[:30]),
)
def test_garbage_is_never_zero_events(content):
    with pytest.raises(EarbenchError, match=r"^t\.txt"):
        parse(content)


PIECES = [
    *("start", "end", "label", "labels", "file", "score", "duration", "time", "low", "a.wav"),
    *("Begin Time (s)", "View", "Selection", "IN FILE", "OFFSET", "Common Name", "Confidence"),
    *("1", "2.5", "0,5", "nan", "-", "", " ", "x", '"', "\\", "#", "[", "1:30", "1e999", "nocall"),
]


@given(
    st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=5), max_size=4),
    st.sampled_from(",;\t "),
)
def test_any_table_gives_sound_events_or_a_message(rows, separator):
    try:
        read = parse("\n".join(map(separator.join, rows)))
    except EarbenchError:
        return
    assert not (read.events.end < read.events.start).any()


def test_naming_columns():
    text = "Notes\nwhat,a,b,start\nowl,1,2,9\n"
    assert events(text, start="A", end="b", label="what") == [Event(1, 2, label="owl")]
    assert parse(text, start="a", end="b").events.extra["source_start"].tolist() == [9]
    assert events("9\t1\t2\n", start="2", end="3", label="1") == [Event(1, 2, label="9")]
    assert events("1\t2\tx\ty\n", label="4") == [Event(1, 2, label="y")]
    assert events("start,end,score\n1,2,great\n", score="none") == [Event(1, 2)]
    assert events("start,end,Confidence\n1,2,High\n1,2,\n") == [Event(1, 2)] * 2
    assert events("1,4\n", start="1", end="2") == [Event(1, 4)]
    assert events("a,b\n1,2\n", start="1", end="2") == [Event(1, 2)]
    with pytest.raises(EarbenchError, match="Did you mean 'label'"):
        parse(text, lable="what")
    for table in (text, "what,a,b\nowl,1,2\n"):
        with pytest.raises(EarbenchError, match="Did you mean 'what'"):
            parse(table, label="waht")


@pytest.mark.parametrize(
    ("text", "note"),
    [
        ("start,until,label\n1,2,a\n", "'until'"),
        ("start,end,what\n1,2,a\n", "'what'"),
        ("start,end,cat,dog\n1,2,0.5,0.1\n", "classes=*"),
        (f"{RAVEN}\tAnnotation\tWho\n1\tSpectrogram 1\t1\t1\t2\t3\t4\t\towl\n", "'Who'"),
        ("start,end\n-0.1,2\n", "line 2 starts before"),
        ("start,end,score\n1,2,0.5\n1,2,\n", "line 3 has no score"),
        ("start,end\n1:30,1:40\n", "read as 90 s"),
        ("My labels\n1\t2\ta\n", "line 1, 'My labels', was skipped"),
    ],
)
def test_doubts_are_voiced(text, note):
    [only] = parse(text).notes
    assert note in only


def test_extra_columns_are_kept():
    [first, second] = parse("start,end,n,id,snr,\n1,2,3,007,nan,\n1,2,,8,1.5,\n").events
    assert first.extra == {"n": 3, "id": "007", "snr": None}
    assert second.extra == {"n": None, "id": "8", "snr": 1.5}


def test_a_row_with_only_a_file_is_a_negative_recording():
    read = parse("filename,onset,offset,event_label\nn.wav\na.wav,1,2,x\nr.wav,NA,NA,NA\n")
    assert (len(read.events), read.recordings) == (1, ("n.wav", "a.wav", "r.wav"))
    assert parse("n n.wav\na.wav\t1\t2\tx\n").recordings == ("n n.wav", "a.wav")
    assert parse("n\na\t1\t2\tx\n").recordings == ("n", "a")
    assert parse("n.wav\nm.wav\t\t\t\n").recordings == ("n.wav", "m.wav")


@pytest.mark.parametrize(
    "text",
    [
        "file,label\na.wav,cat\na.wav,dog\nn.wav,\n",
        "filename\tevent_labels\na.wav\tcat,dog\nn.wav\n",
        "a.wav\tcat,dog\nn.wav\n",
        "file,cat,dog,cow\na.wav,1,1,0\nn.wav,0,0,0\n",
        '[{"file": "a.wav", "labels": ["cat", "dog"]}, {"file": "n.wav", "labels": []}]',
    ],
)
def test_labels_of_whole_recordings(text):
    assert events(text) == [Event(label="cat", file="a.wav"), Event(label="dog", file="a.wav")]
    assert parse(text).recordings == ("a.wav", "n.wav")


@pytest.mark.parametrize("names", [("cat", "dog"), ("speaker", "dog"), ("0", "1")])
def test_a_score_column_for_each_class(names):
    header = ",".join(names)
    assert events(f"file,{header}\na,0.9,0.2\n") == [
        Event(label=names[0], score=0.9, file="a"),
        Event(label=names[1], score=0.2, file="a"),
    ]
    timed = f"start,end,{header}\n0,3,4,-2\n"
    assert events(timed, classes="*") == [
        Event(0, 3, label=names[0], score=4),
        Event(0, 3, label=names[1], score=-2),
    ]


def test_several_labels_of_one_event():
    [both, one] = parse('start,end,labels\n1,2,"a, b"\n3,4,c\n').events
    assert (both.label, both.extra[ALL_LABELS], one.label) == ("a", ["a", "b"], "c")


def raven(extra_header, *rows):
    return "\n".join([RAVEN + extra_header, *(row.replace("|", "\t") for row in rows)])


def test_raven_selection_is_one_event_in_any_view_or_channel():
    text = raven(
        "\tBegin Date\tSNR\tWho",
        "1|Waveform 1|1|1|2|0|0|2024/1/2|3|owl",
        "2|Waveform 1|1|1|2|0|0|2024/1/2|3|frog",
        "1|Spectrogram 1|1|1|2|5|6|2024/1/2|3",
        "1|Spectrogram 1|2|1|2|5|6|2024/1/2|3",
        "2|Spectrogram 1|1|1|2|7|8|2024/1/2|3|frog",
        "1|Spectrogram 1|1|8|9|5|6|2024/1/2|3|of a joined table",
    )
    assert events(text) == [
        Event(1, 2, 5, 6, "owl"),
        Event(1, 2, 7, 8, "frog"),
        Event(8, 9, 5, 6, "of a joined table"),
    ]
    assert len(events("Selection\tBegin Time (s)\tEnd Time (s)\n1\t1\t2\n1\t1\t2\n2\t1\t2\n")) == 2


def test_raven_times_are_within_each_file():
    header = "\tBegin File\tBegin Path\tFile Offset (s)"
    north = "1|Spectrogram 1|1|61|63|5|6|a.wav|north/a.wav|1"
    assert events(raven(header, north)) == [Event(1, 3, 5, 6, file="a.wav")]
    assert events(raven(header, north, "2|Spectrogram 1|1|125|126|5|6|a.wav|south/a.wav|5")) == [
        Event(1, 3, 5, 6, file="north/a.wav"),
        Event(5, 6, 5, 6, file="south/a.wav"),
    ]
    rows = ("1|Spectrogram 1|1|1|2|5|6|a.wav", "2|Spectrogram 1|1|61|62|5|6|b.wav")
    with pytest.raises(EarbenchError, match="no File Offset"):
        parse(raven("\tBegin File", *rows))


@pytest.mark.parametrize(
    "text",
    [
        "Start (s);End (s);Scientific name;Common name;Confidence\n0;3;Strix varia;Barred Owl;0.5",
        "filepath,start,end,scientific_name,common_name,confidence\na,0,3,S v,Barred Owl,0.5\n",
        "0\t3\tStrix varia, Barred Owl\t0.5\n",
        "0\t3\tStrix varia_Barred Owl\t0.5\n3\t6\tnocall\t1.0\n",
        "0\t3\tBarred Owl;0.5\n",
        "input,start_time,end_time,species_name,confidence\n"
        "a,00:00:00.00,00:00:03.00,Strix varia_Barred Owl,0.5\n",
        raven(
            "\tSpecies Code\tCommon Name\tConfidence\tRank",
            "1|Spectrogram 1|1|0|3|150|9000|brdowl|Barred Owl|0.5|1",
            "2|Spectrogram 1|1|3|6|150|9000|nocall|nocall|1.0|1",
        ),
    ],
)
def test_birdnet_old_and_new(text):
    assert [(e.start, e.end, e.label, e.score) for e in events(text)] == [(0, 3, "Barred Owl", 0.5)]


def test_kaleidoscope():
    text = (
        "INDIR,FOLDER,IN FILE,OFFSET,DURATION,TIME,AUTO ID*,Fmin,Fmax,MANUAL ID\n"
        "d,north,a.wav,1,2,21:30:00,MYOLUC,38.2,70,\n"
        "d,south,a.wav,4,2,21:30:00,MYOLUC,38.2,70,EPTFUS\n"
    )
    assert events(text) == [
        Event(1, 3, label="MYOLUC", file="north/a.wav"),
        Event(4, 6, label="EPTFUS", file="south/a.wav"),
    ]
    assert "AUTO ID" in parse(text).notes[0]
    assert [event.label for event in events(text, label="manual id")] == [None, "EPTFUS"]


def test_rows_of_small_tables(tmp_path):
    path = tmp_path / "map"
    for content in (
        "owl, barn;0,5\n\né;1\n".encode("utf-16"),
        '"owl, barn","0,5"\r\n,\r\né, 1\r\n'.encode("cp1252"),
        workbook(Sheet=[["owl, barn", "0,5"], [], ["é", 1]]),
    ):
        path.write_bytes(content)
        assert read_rows(path) == [(1, ["owl, barn", "0,5"]), (3, ["é", "1"])]
    with pytest.raises(EarbenchError, match="absent: No such file"):
        read_annotations(tmp_path / "absent")


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_numbers_with_either_decimal_mark(value):
    assert parse_number(repr(value)) == parse_number(repr(value).replace(".", ",")) == value


@pytest.mark.parametrize("text", ["", "nan", "inf", "1e999", "1_0", "1,2,3", "1.2.3", "one"])
def test_what_is_no_number(text):
    with pytest.raises(ValueError, match=r"not a number|too large"):
        parse_number(text)


def test_long_ragged_tables_keep_their_lines():
    rows = [f"{n}\t{n + 1}" + "\towl" * (n > 700) for n in range(20_000)]
    read = parse("\n".join(rows)).events
    assert read.start.tolist() == list(range(20_000))
    assert read.label.tolist() == [None] * 701 + ["owl"] * 19_299
    with pytest.raises(EarbenchError, match="line 20001: the end"):
        parse("\n".join([*rows, "2\t1"]))


@pytest.mark.parametrize(
    ("column", "values", "is_taken", "note"),
    [
        ("clip_id", ("a", "b"), True, None),
        ("source", ("a.wav", "b.flac"), True, None),
        ("segment_id", ("b0RFKhbpFJA_30000", "-0RFKhbpFJB_0"), True, None),
        ("Datei", ("a.wav", "b.wav"), True, "'Datei' was taken"),
        ("segment_id", ("1", "2"), False, "If 'segment_id' does"),
        ("soundscape", ("a", "b"), False, "If 'soundscape' does"),
        ("source", ("manual", "manual"), False, None),
        ("matched_track", ("a.mp3", "b.mp3"), False, None),
    ],
)
def test_a_column_of_recordings_is_taken_or_warned_of(column, values, is_taken, note):
    text = "{},start,end,label\n{},1,2,x\n{},3,4,x\n".format(column, *values)
    read = parse(text)
    assert read.recordings == (values if is_taken else ())
    assert [note in each for each in read.notes] == [True] * bool(note)
    assert (parse(text, file="none").recordings, parse(text, file="none").notes) == ((), ())


@pytest.mark.parametrize(
    "text",
    [
        '{"error":"oom","events":[]}',
        '{"errors":["oom"],"detections":[{"start":1}]}',
        '{"status":"failed","events":[]}',
        '[{"file":"a.wav","events":[]},{"file":"b.wav","error":{"code":1},"events":[]}]',
        '{"file":"a.wav","events":[{"start":1}]}\n{"file":"b.wav","error":"oom","events":[]}',
        '{"file":"a.wav","start":1}\n{"file":"b.wav","error":"oom"}',
        "file,start,end,error\na.wav,1,2,\nb.wav,,,oom",
        "# error: no model\n",
        "start,end\n# error: no model\n",
    ],
)
def test_a_tools_failure_does_not_pass_for_silence(text):
    [note] = parse(text).notes
    assert "reports a failure" in note or "'# error: no model'" in note


@pytest.mark.parametrize("nothing", ["null", '""', "[]", "false", "0"])
def test_an_empty_error_field_is_no_failure(nothing):
    assert parse(f'{{"error":{nothing},"events":[]}}').notes == ()


@pytest.mark.parametrize(
    "text",
    [
        '"start" "end" "label"\n"1" 1.5 2.25 "Mésange"\n"7" 3 4 "owl"\n',
        '"start","end","label"\n"1",1.5,2.25,"Mésange"\n"2",3,4,"owl"\n',
        "start\tend\tlabel\n1\t1.5\t2.25\tMésange\n2\t3\t4\towl\n",
    ],
)
def test_the_row_names_of_r_are_dropped(text):
    assert events(text) == CLEAN


@pytest.mark.parametrize(
    "text", ["start,end,label\n1,5,7,owl\n2,5,8,owl", "id;start;end\n1;1;2;3\n2;4;5;6"]
)
def test_other_surplus_cells_are_no_row_names(text):
    with pytest.raises(EarbenchError, match="more cells"):
        parse(text)


def test_whole_numbers_under_label_are_classes_and_not_scores():
    assert [e.label for e in events("file,label\na.wav,1.0\nb.wav,0.0")] == ["1.0", "0.0"]
    assert [e.label for e in events("file,speaker,dog\na.wav,1.0,0.0")] == ["speaker"]


def test_times_in_minutes_and_hours_become_seconds():
    text = "Start (min),end_hours\n1.5,0.5"
    assert events(text, start="Start (min)", end="end_hours") == [Event(90, 1800)]


@pytest.mark.parametrize("text", ["start,end\nx,2", "start,start\n1,2", "when\n1.5", "a,b\n1.5,2"])
def test_advice_to_name_a_column_serves_suites_too(text):
    with pytest.raises(EarbenchError, match=r"--column .*`columns:`"):
        parse(text)
