"""Input at and past the readers' limits, and what fuzzing them found."""

import io
import json
import os
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from earbench.core.events import NUMBER_FIELDS
from earbench.errors import EarbenchError
from earbench.formats import (
    find_annotation_files,
    join_recordings,
    parse_annotations,
    read_annotations,
    reading,
    write_events,
)
from earbench.formats.fields.columns import COLUMN_NAMES
from earbench.formats.tables import workbooks
from earbench.tasks.detection.scoring_files import read_durations, read_label_map, read_thresholds

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def parse(text):
    return parse_annotations(text.encode(), name="x").events


def rewritten(events, form):
    write_events(events, form, text := io.StringIO())
    return parse(text.getvalue())


@pytest.mark.parametrize(
    "text",
    [
        "1\t1e300\towl\n",
        "start,duration\n1e308,1e308\n",
        "offset,duration\n-1e308,0\n",
        "start,end,bottom.freq,top.freq\n1,2,3,1e308\n",
        "start,end,score\n1,2,1e308\n",
        f"start,end\n1,{'9' * 30}:00\n",
        "start,duration\n1e15,1\n",
        "end,duration\n-1e15,1\n",
        "start,end,bottom.freq,top.freq\n1,2,3,1e15\n",
    ],
)
def test_numbers_that_would_overflow_are_refused_with_their_line(text):
    with pytest.raises(EarbenchError, match=r"x, line \d: the \w+ is beyond ±1e\+"):
        parse(text)


def test_a_vast_integer_in_an_extra_column_is_kept():
    assert parse(json.dumps([{"start": 1, "id": 10**400}])).extra["id"].tolist() == [10**400]


CELLS = st.sampled_from(
    [
        "0",
        "1",
        "2.5",
        "-1",
        "1e15",
        "1e308",
        "1e-320",
        "nan",
        "inf",
        "",
        "٣",
        "²",
        "1:30",
        "9" * 400,
    ]
)
NAMES = ["start", "end", "duration", "time", "low", "high", "bandwidth", "score", "end_ms", "other"]


@given(st.dictionaries(st.sampled_from(NAMES), st.tuples(CELLS, CELLS), min_size=1, max_size=5))
def test_any_table_is_refused_or_is_finite_and_reads_back(columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    try:
        events = parse("".join(",".join([*row, "label"]) + "\n" for row in rows))
    except EarbenchError:
        return
    assert not (events.end < events.start).any()
    for form in ("csv", "jsonl"):
        back = rewritten(events, form)
        for name in NUMBER_FIELDS:
            assert not np.isinf(getattr(events, name)).any()
            np.testing.assert_array_equal(getattr(back, name), getattr(events, name))


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_a_class_called_none_survives_conversion(form):
    events = parse("file,label\na.wav,cat\nb.wav,none\n")
    assert rewritten(events, form).label.tolist() == ["cat", "none"]


def test_a_row_that_r_filled_with_na_still_only_names_a_recording():
    text = "file,start,end,low,high,label,score\na.wav,1,2,NA,NA,owl,NA\nb.wav" + ",NA" * 6
    assert parse(text).label.tolist() == ["owl"]


@pytest.mark.parametrize("form", ["csv", "raven"])
def test_a_column_named_like_a_recording_survives_conversion(form):
    events = parse('[{"start": 1, "end": 2, "label": "owl", "a.wav": 5}]')
    assert rewritten(events, form).extra["a.wav"].tolist() == [5]


def test_a_label_that_is_not_unicode_is_written_as_an_escape(earbench, tmp_path):
    (tmp_path / "a.json").write_text(json.dumps([{"start": 1, "label": "\udcff"}]))
    assert json.loads(earbench("convert", "a.json").stdout)["label"] == "\udcff"


def test_an_endless_stream_is_cut_off(monkeypatch):
    monkeypatch.setattr(reading, "_MAX_BYTES", 1 << 22)
    with pytest.raises(EarbenchError, match="/dev/zero: over"):
        read_annotations("/dev/zero")


def test_a_folder_lists_no_pipes_and_no_loops_but_its_broken_links(tmp_path):
    (tmp_path / "a.txt").touch()
    os.mkfifo(tmp_path / "pipe.txt")
    (tmp_path / "again").symlink_to(".")
    (tmp_path / "gone.txt").symlink_to("nowhere")
    assert [path.name for path in find_annotation_files(tmp_path)] == ["a.txt", "gone.txt"]


def test_a_very_deep_name_takes_little_memory():
    deep = "a/" * 5000 + "x.wav"
    tracemalloc.start()
    joined = join_recordings([deep], ["x.txt"])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert joined == {"x.txt": deep}
    assert peak < 5_000_000


def workbook(rows):
    book, plain, edited = openpyxl.Workbook(), io.BytesIO(), io.BytesIO()
    book.active.append(["start", "end"])
    book.save(plain)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(edited, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</sheetData>", rows + b"</sheetData>"))
    return edited.getvalue()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (b'<row r="9999999999"><c r="A9999999999"><v>1</v></c></row>', r"over [\d,]+ rows"),
        (b"".join(b'<row><c r="XFD%d"><v>1</v></c></row>' % n for n in range(2, 99)), "cells"),
        (b"<row>" + b"<c/>" * 2_000_000 + b"</row>", "times its size"),
    ],
    ids=["far row", "far column", "packing"],
)
def test_a_small_workbook_that_stands_for_a_vast_table(monkeypatch, rows, message):
    monkeypatch.setattr(workbooks, "_MAX_CELLS", 100_000)
    monkeypatch.setattr(workbooks, "_MAX_ROWS", 1000)
    with pytest.raises(EarbenchError, match=message):
        parse_annotations(workbook(rows), name="x.xlsx")


BOMB = "k: [&a0 [x]" + "".join(f", &a{n + 1} [{f'*a{n}, ' * 9}]" for n in range(12)) + "]"


@pytest.mark.parametrize("read", [read_label_map, read_thresholds, read_durations])
@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("m.yml", BOMB, "aliases written out"),
        ("m.json", "[" * 100_000, "nests more than"),
        ("m.json", '{"owl": 0.1,\n"owl": 0.9}', r"m.json:2: owl: this key is also on line 1"),
        ("m.yml", "[[]]: 1", "a key must be text"),
    ],
    ids=range(4),
)
def test_mappings_that_cannot_steer_scoring(tmp_path, read, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(EarbenchError, match=message):
        read(tmp_path / name)


@pytest.mark.parametrize("style", [{"indent": "\t"}, {"separators": (",", ":")}])
def test_a_label_map_as_json_writers_save_it(tmp_path, style):
    labels = {"🦉": "hibou/é", "007": "no", "null": "x" * 2000}
    (tmp_path / "m.json").write_text(json.dumps(labels, **style).replace("/", "\\/"))
    assert read_label_map(tmp_path / "m.json") == labels


@pytest.mark.parametrize("hours", ["1e308", "1e-320"])
def test_a_duration_that_would_make_rates_infinite_or_zero(tmp_path, hours):
    (tmp_path / "d.csv").write_text(f"file,duration_h\na.wav,{hours}\n")
    with pytest.raises(EarbenchError, match="line 2: no recording lasts"):
        read_durations(tmp_path / "d.csv")


@pytest.mark.parametrize("separator", ["\t", ", ", "; ", " | "])
@pytest.mark.parametrize("header", ["file name,start,end", "audio file,start time,end time"])
def test_spaces_within_names_do_not_separate_columns(header, separator):
    [event] = parse(f"{header}\na.wav,1,2\n".replace(",", separator))
    assert (event.file, event.start, event.end, event.label) == ("a.wav", 1, 2, None)


@pytest.mark.parametrize("rest", ["owl, 0.5", "0, 400, owl"])
def test_whole_seconds_before_a_comma_and_a_space(rest):
    events = parse(f"1, 2, {rest}\n3.5, 4, {rest}\n")
    assert [(x.start, x.end, x.label) for x in events] == [(1, 2, "owl"), (3.5, 4, "owl")]


@given(st.data())
def test_a_table_with_any_known_names_gives_the_values_that_were_written(data):
    row = {"file": "a b.wav", "start": 1.5, "end": 2.25, "low": 30, "high": 400}
    row |= {"label": "great owl", "score": 0.75}
    fields = [x for x in row if x in ("start", "end") or data.draw(st.booleans())]
    fields = data.draw(st.permutations(fields))
    spell = data.draw(st.sampled_from([str, str.title, str.upper, lambda x: x.replace(" ", "_")]))
    names = [spell(data.draw(st.sampled_from(COLUMN_NAMES[field]))) for field in fields]
    separator = data.draw(st.sampled_from(["\t", ",", ", ", ";", "; ", "|", " | "]))
    rows = [names, [str(row[field]) for field in fields]]
    [event] = parse("".join(separator.join(cells) + "\n" for cells in rows))
    for field in fields:
        # Kaleidoscope's and Raven's own columns have other meanings, and stay extras.
        assert getattr(event, field) == row[field] or row[field] in event.extra.values()
    assert (event.start, event.end) == (1.5, 2.25)


def test_audacity_labels_that_look_like_frequencies_are_refused():
    with pytest.raises(EarbenchError, match="name its columns"):
        rewritten(parse("start,end,label,score\n1,2,2.5,3\n"), "audacity")


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_durations, 'file,duration\na,950\nb,"3,600"', "line 3: .* may be 3600 or 3.6"),
        (read_durations, "a\t3,600\nb\t1,200.5", "line 1: the duration '3,600' may be"),
        (read_durations, "a;3.600\nb;12,5", "line 1: the duration '3.600' may be"),
        (read_durations, "file,duration\na,3,600", "line 2: this row has more cells"),
        (read_thresholds, "label,threshold\nowl,0,35", "line 2: this row has more cells"),
        (read_label_map, "from,to\nOwl, Barred,owl", "line 2: this row has more cells"),
    ],
)
def test_commas_that_would_change_what_steers_scoring(tmp_path, read, text, message):
    (tmp_path / "t.csv").write_text(text)
    with pytest.raises(EarbenchError, match=message):
        read(tmp_path / "t.csv")


def test_one_certain_decimal_comma_settles_the_other_durations(tmp_path):
    (tmp_path / "t.csv").write_text("file;duration\na;3,600\nb;9,5\n")
    assert read_durations(tmp_path / "t.csv") == {"a": 3.6, "b": 9.5}
