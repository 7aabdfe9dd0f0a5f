"""Inputs that would give a plausible wrong figure are read rightly, or refused."""

import json
from pathlib import Path

import openpyxl
import pytest
from suite_kit import run_suite, value, write, write_audio, write_suite
from synthesis_kit import figures, melody
from synthesis_kit import write as write_sound

from earbench import Comparing, compare_loudness
from earbench.commands.score.run import score
from earbench.errors import EarbenchError
from earbench.formats import join_recordings, read_annotations
from earbench.scoring import Scoring

CALLS = "1\t2\towl\n4\t5\towl\n"


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_files(files):
    for name, text in files.items():
        write(Path(name), text)


def scored_by_command():
    return score(Path("truth"), [Path("out")], Scoring(mode="onset"))


def scored_by_suite():
    write_audio(Path("truth/a.wav").absolute(), seconds=10)
    suite = {"include_tests": [{"from": "truth"}], "scoring": {"mode": "onset"}}
    return run_suite(write_suite(Path.cwd(), {"t": {"results": "out"}}, [], **suite))


@pytest.mark.parametrize("scored", [scored_by_command, scored_by_suite])
@pytest.mark.parametrize(
    ("second", "recall"),
    [
        ("start,end,label\n4,5,owl\n1,2,owl\n", 1),
        ("start,end,label\n7,8,frog\n8,9,frog\n9,10,frog\n", 2 / 5),
        ("start,end,label\n1.3,2.2,owl\n", None),
    ],
    ids=["a copy", "another label", "another annotator"],
)
def test_a_true_call_in_two_files_never_counts_twice(scored, second, recall):
    write_files({"truth/a.txt": CALLS, "truth/a.csv": second, "out/a.txt": CALLS})
    if recall is None:
        with pytest.raises(EarbenchError, match="merge them into one"):
            scored()
    else:
        assert value(scored(), "recall") == pytest.approx(recall)


def test_folders_that_share_no_recording_are_refused():
    write_files({"truth/a.txt": CALLS, "out/a_found.txt": CALLS})
    with pytest.raises(EarbenchError, match="no recording has both"):
        scored_by_command()


@pytest.mark.parametrize(
    ("column", "field", "words"),
    [("Vogel", "label", "labels"), ("source", "file", "recordings")],
)
def test_an_unknown_column_on_both_sides_does_not_let_anything_match(column, field, words):
    table = f"start,end,{column}\n1,2,{{}}\n4,5,{{}}\n"
    write_files({"t.csv": table.format("aa", "bb"), "e.csv": table.format("bb", "aa")})
    with pytest.raises(EarbenchError, match=f"different {words} would match"):
        score(Path("t.csv"), [Path("e.csv")])
    assert value(score(Path("t.csv"), [Path("e.csv")], columns={field: column}), "f1") == 0
    ignored = {field: "none", "label": "none"}
    assert value(score(Path("t.csv"), [Path("e.csv")], columns=ignored), "f1") == 1


def test_ends_under_an_unknown_name_are_not_dropped():
    write_files({"e.csv": "start,Schluss\n1,2\n9,10.5\n", "p.csv": "start,Kraft\n1,90\n9,60\n"})
    with pytest.raises(EarbenchError, match="'Schluss' seems to hold end times"):
        read_annotations("e.csv")
    assert list(read_annotations("e.csv", columns={"end": "Schluss"}).events.end) == [2, 10.5]
    assert list(read_annotations("e.csv", columns={"end": "none"}).events.end) == [1, 9]
    assert list(read_annotations("p.csv").events.end) == [1, 9]


def test_onsets_are_not_scored_by_overlap():
    write_files({"t.txt": "1.0\n2.0\n3.0\n", "e.txt": "1.0\n2.01\n3.01\n"})
    with pytest.raises(EarbenchError, match="--mode onset"):
        score(Path("t.txt"), [Path("e.txt")])
    assert value(score(Path("t.txt"), [Path("e.txt")], Scoring(mode="onset")), "f1") == 1


def test_subtitles_named_for_their_language_join_their_recording():
    assert join_recordings(["a.wav", "b.wav"], ["a.en", "b.pt-BR"]) == {
        "a.en": "a.wav",
        "b.pt-BR": "b.wav",
    }
    assert join_recordings(["truth/a.en"], ["out/a"]) == {"out/a": "truth/a.en"}
    assert join_recordings(["a.wav", "a.en.wav"], ["a.en"]) == {"a.en": "a.en.wav"}
    assert not join_recordings(["a.wav"], ["a.en", "a.de"])
    assert not join_recordings(["a.de"], ["a.en"])


def test_one_sheet_does_not_stand_for_several():
    book = openpyxl.Workbook()
    for title, rows in {"north": [[1, 2, "owl"]], "south": [[3, 4, "frog"]], "new": []}.items():
        sheet = book.create_sheet(title)
        for row in [["start", "end", "label"], *rows]:
            sheet.append(row)
    book.save("both.xlsx")
    with pytest.raises(EarbenchError, match="'north', 'south' all hold events"):
        read_annotations("both.xlsx")
    assert list(read_annotations("both.xlsx", columns={"sheet": "south"}).events.label) == ["frog"]
    del book["south"]
    book.save("one.xlsx")
    assert list(read_annotations("one.xlsx").events.label) == ["owl"]


def test_raven_times_that_may_run_across_files_are_refused():
    table = "Selection\tBegin Time (s)\tEnd Time (s)\tBegin File\n"
    table += "1\t1\t2\ta.wav\n2\t50\t51\ta.wav\n3\t{}\t70\tb.wav\n"
    write_files({"on.txt": table.format(65), "anew.txt": table.format(5)})
    with pytest.raises(EarbenchError, match="may run on"):
        read_annotations("on.txt")
    assert read_annotations("on.txt", columns={"start": "Begin Time (s)"}).events.start[2] == 65
    assert read_annotations("anew.txt").events.start[2] == 5


@pytest.mark.parametrize(
    ("output", "status"),
    [
        (json.dumps({"error": "no model", "events": []}), "error"),
        ("# error: no model\n", "error"),
        (json.dumps({"error": None, "events": []}), "passed"),
        ("# nothing was heard\n", "passed"),
    ],
)
def test_a_tool_that_reports_its_failure_does_not_pass_as_silent(tmp_path, output, status):
    write_audio(tmp_path / "a.wav")
    write(tmp_path / "said", output)
    tool = {
        "executable": "sh",
        "command": f"-c 'cat {tmp_path}/said' {{source}}",
        "result_stream": "stdout",
    }
    tests = [{"file": "a.wav", "expect": ["no_events"]}]
    assert [x.status for x in run_suite(write_suite(tmp_path, {"t": tool}, tests)).cases] == [
        status
    ]


def test_an_output_that_stops_early_does_not_score_perfectly(tmp_path):
    whole = melody()
    for name, samples in {
        "ref": whole,
        "half": whole[: len(whole) // 2],
        "most": whole[:-512],
    }.items():
        write_sound(tmp_path / name / "a.wav", samples)
    with pytest.raises(EarbenchError, match=r"a.wav \(0.8 s of 1.6 s\)"):
        compare_loudness("ref", "half")
    allowed = compare_loudness("ref", "half", Comparing(allow_short=True))
    assert figures(allowed.measurements)["shortfall_s"] == pytest.approx(0.8)
    assert figures(compare_loudness("ref", "most").measurements)["loudness_accuracy"] > 0.9
