"""What holds for every format: nested data, compression, choices of tier, and folders."""

import gzip
import subprocess
import sys

import numpy as np
import pytest

from earbench.errors import EarbenchError
from earbench.formats import (
    events_from_records,
    find_annotation_files,
    parse_annotations,
    recording_name,
)


@pytest.mark.parametrize(
    "text",
    [
        '[{"start": 1, "end": 2, "label": {"name": "owl"}}]',
        '[{"file": "a.wav", "label": [{"from": 1, "to": 2}]}]',
        '[{"start": 1, "labels": ["owl", {"name": "frog"}]}]',
        '[{"start": 1, "label": [[1, 2]]}]',
        '[{"start": 1, "recording": {"id": "a"}}]',
        '[{"start": 1, "file": ["a.wav", "b.wav"]}]',
        'file,label\na.wav,"[{""start"": 1, ""end"": 2}]"\n',
        "file,labels\na.wav,\"[{'start': 1, 'end': 2}]\"\n",
    ],
)
def test_nested_data_is_never_a_label_or_a_recording(text):
    with pytest.raises(EarbenchError, match=r"nested data.*--column"):
        parse_annotations(text.encode(), name="x")


@pytest.mark.parametrize(
    "outer", ['"start": 0, "duration": 30', '"file": "a.wav", "label": "pond"']
)
def test_a_wrapper_around_events_is_not_taken_for_one(outer):
    text = f'[{{{outer}, "calls": [{{"start": 1, "end": 2}}]}}]'.encode()
    with pytest.raises(EarbenchError, match="nested under 'calls'"):
        parse_annotations(text, name="x")


def test_a_labelled_event_may_list_its_parts():
    text = b'[{"start": 0, "end": 2, "text": "hi", "words": [{"start": 0, "end": 1}]}]'
    assert list(parse_annotations(text, name="x").events.label) == ["hi"]


def test_a_python_tool_cannot_return_nested_labels_either():
    with pytest.raises(EarbenchError, match="nested data"):
        events_from_records([{"start": 1, "label": {"owl": 0.9}}], name="tool")


def test_brackets_alone_do_not_make_a_label_nested():
    text = b"1\t2\t[noise]\n3\t4\t{breath}\n5\t6\t[1]\n"
    assert list(parse_annotations(text, name="x").events.label) == ["[noise]", "{breath}", "[1]"]


@pytest.mark.parametrize("above", ["// made by a tool", "```json", "Loading the model"])
def test_json_below_other_lines_is_not_taken_for_a_table(above):
    text = above + '\n[\n {\n  "start": 1,\n  "label": "owl"\n }\n]\n'
    with pytest.raises(EarbenchError, match="line 2: JSON begins here"):
        parse_annotations(text.encode(), name="x")


def test_compressed_files_are_read_within_a_limit():
    packed = gzip.compress(b"1\t2\towl\n")
    assert list(parse_annotations(packed, name="x").events.label) == ["owl"]
    with pytest.raises(EarbenchError, match="cannot be unpacked"):
        parse_annotations(packed[:-6], name="x")
    with pytest.raises(EarbenchError, match="unpacks to over 64 MB"):
        parse_annotations(gzip.compress(bytes(1 << 20)) * 100, name="x")


def test_a_chosen_tier_keeps_its_rows_of_a_table_that_has_tiers():
    def labels(text, tier):
        return list(parse_annotations(text, name="x", columns={"tier": tier}).events.label)

    table = b"start,end,label,Tier\n1,2,hi,words\n1,1.5,h,phones\n"
    assert labels(table, "phones") == ["h"]
    assert labels(b"1\t2\towl\n", "phones") == ["owl"]
    with pytest.raises(EarbenchError, match="no row has the tier 'word'"):
        labels(table, "word")
    grid = (
        b'"ooTextFile"\n"TextGrid"\n0 9 <exists> 2\n"IntervalTier" "words" 0 9 1\n1 2 "hi"\n'
        b'"IntervalTier" "phones" 0 9 1\n1 1.5 "h"\n'
    )
    assert labels(grid, "phones") == ["h"]


def test_a_chosen_annotator_reaches_the_reader_of_a_table():
    text = b"query,reference,query_start,query_end,x_tag\nq,r,1,2,unanimity\nq,r,3,4,single\n"
    assert len(parse_annotations(text, name="x", columns={"annotator": "single"}).events) == 2


def test_each_format_is_found_in_a_folder_and_named_after_its_recording(tmp_path):
    endings = ["eaf", "srt", "vtt", "ctm", "uem", "jams", "jamz", "svl", "MID", "jsonl.gz"]
    names = [f"r{number}.{ending}" for number, ending in enumerate(endings)]
    for name in [*names, "segments", "audio.tar.gz", "dev_recordings.jsonl.gz"]:
        (tmp_path / name).touch()
    assert [path.name for path in find_annotation_files(tmp_path)] == [*names, "segments"]
    assert list(map(recording_name, names)) == [f"r{number}" for number in range(len(names))]


def test_other_forms_of_one_annotation_are_not_counted_again(tmp_path):
    for name in ("a.txt", "a.mid", "b.srt", "b.vtt", "c.rttm", "c.uem", "d.ctm", "d.uem"):
        (tmp_path / name).touch()
    warnings = []
    found = find_annotation_files(tmp_path, warn=warnings.append)
    assert [path.name for path in found] == ["a.txt", "b.srt", "c.rttm", "c.uem", "d.ctm", "d.uem"]
    assert "a.mid is left out, as a.txt" in warnings[0]


def test_reading_a_table_imports_no_library_of_another_format():
    code = (
        "import sys; from earbench.formats import parse_annotations;"
        "parse_annotations(b'1 2 owl', name='x');"
        "print({'mido', 'pydantic', 'openpyxl', 'pyexpat', 'pyarrow'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


@pytest.mark.parametrize(
    "returned",
    [
        [{"start": 1, "score": np.zeros((2, 2))}],
        {"scores": [(1, 2)], "labels": 1, "step": 1},
        {"scores": [0.5], "step": 10**400},
    ],
)
def test_odd_values_from_a_tool_are_refused(returned):
    with pytest.raises(EarbenchError, match="tool"):
        events_from_records(returned, name="tool")


@pytest.mark.filterwarnings("error")
def test_a_huge_time_is_refused_without_an_overflow():
    with pytest.raises(EarbenchError, match=r"t\.txt"):
        parse_annotations(b"355011\t355011\n355012\t355013\n1e308\t5\n", name="t.txt")
