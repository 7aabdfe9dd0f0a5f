"""Annotated ranges, unknown stretches and frame scores, from files to figures."""

import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from cli_kit import run_here

import earbench
from earbench import EarbenchError, Scoring
from earbench.formats import events_from_records, parse_annotations

FOUND = "file,start,end,label\na,1,2,A\na,12,13,A\na,25,26,A\nb,3,4,A\nb,15,16,A\n"
RTTM = "SPEAKER a 1 1 1 <NA> <NA> A <NA> <NA>\nSPEAKER a 1 15 1 <NA> <NA> A <NA> <NA>\n"
UEM = "a 1 0 10\na 1 20 30\nb 1 0 10\n"


@pytest.fixture(autouse=True)
def in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(**files):
    for name, text in files.items():
        path = Path(".".join(name.replace("__", "/").rsplit("_", 1)))
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)


def figures(run, *metrics):
    overall = {m.metric: m.value for m in reversed(run.measurements) if m.is_overall}
    return tuple(
        overall[x] for x in metrics or ("true_positives", "false_negatives", "false_positives")
    )


def run_suite(tests, tool="{results: found.csv}", seconds=30):
    for name in "ab":
        soundfile.write(f"{name}.wav", np.zeros(8000 * seconds), 8000)
    write(suite_yml=f"tools: {{t: {tool}}}\ntest_suites: {{s: {tests}}}\n")
    run = earbench.run_suite("suite.yml")
    assert not [case.error for case in run.cases if case.error]
    return earbench.find_run(run.id)


@pytest.mark.parametrize(
    "ranges",
    [
        {"ranges_uem": UEM},
        {"ranges_csv": "File;Start;End\nb.wav;0;10\n\na.wav;20,0;30,0\na.wav;0;10\n"},
        {"ranges__a_txt": "0\t10\n20\t30\n", "ranges__b_txt": "0\t10\n"},
    ],
)
def test_each_recording_has_its_own_ranges(ranges):
    write(truth_rttm=RTTM, found_csv=FOUND, **ranges)
    [path] = Path().glob("ranges*")
    run = earbench.score("truth.rttm", ["found.csv"], annotated=path)
    assert figures(run) == (1, 0, 2)
    assert figures(run, "false_alarms_per_hour") == (2 * 3600 / 30,)
    assert figures(run_suite(f"{{include_tests: [{{from: truth.rttm, annotated: {path}}}]}}")) == (
        1,
        0,
        2,
    )
    scoring = f"scoring: {{annotated: {path}}}"
    assert figures(run_suite(f"{{include_tests: [{{from: truth.rttm}}], {scoring}}}")) == (1, 0, 2)


def test_a_uem_beside_the_labels_is_respected():
    write(truth__a_rttm=RTTM, truth__all_uem=UEM, found_csv=FOUND)
    assert figures(earbench.score("truth", ["found.csv"])) == (1, 0, 2)
    assert figures(run_suite("{include_tests: [{from: truth}]}")) == (1, 0, 2)
    with pytest.raises(EarbenchError, match="a UEM has no events"):
        earbench.score("truth/all.uem", ["found.csv"])


def test_the_flag_takes_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(truth_rttm=RTTM, found_csv=FOUND, ranges_csv="start,end\n0,5\n20,30\n")
    done = run_here(
        "score",
        "truth.rttm",
        "found.csv",
        "--annotated",
        "ranges.csv",
        "--format",
        "json",
    )
    assert json.loads(done.stdout)["measurements"][0]["value"] == pytest.approx(2 / 3)


def test_ranges_of_other_recordings_are_refused():
    write(truth_rttm=RTTM, found_csv=FOUND, ranges_uem="x 1 0 10\ny 1 0 10\n")
    with pytest.raises(EarbenchError, match="Name the recordings alike"):
        earbench.score("truth.rttm", ["found.csv"], annotated=Path("ranges.uem"))


def test_unknown_rows_of_a_few_shot_table_reach_the_figures():
    rows = "a.wav,1,2,POS\na.wav,12,13,UNK\na.wav,25,26,NEG\nb.wav,3,4,UNK\n"
    write(truth_csv=f"Audiofilename,Starttime,Endtime,Q\n{rows}", found_csv=FOUND)
    scoring = Scoring(iou=0.3, collapse=True)
    assert figures(earbench.score("truth.csv", ["found.csv"], scoring)) == (1, 0, 2)
    run = run_suite("{include_tests: [{from: truth.csv}], scoring: {iou: 0.3, collapse: true}}")
    assert figures(run) == (1, 0, 2)
    assert [case.status for case in run.cases] == ["passed", "failed"]


FRAMES = (
    "onset\toffset\tDog\tspeaker\n0\t1\t0.1\t0.2\n1\t2\t0.9\t0.1\n2\t3\t0.6\t0.3\n3\t4\t0.2\t0.1\n"
)
DETECTOR = """
import numpy as np
def detect(samples, sample_rate):
    return np.array([[0.1, 0.2], [0.9, 0.1], [0.6, 0.3], [0.2, 0.1]]), 1.0, ["Dog", "speaker"]
"""


def test_frame_scores_from_a_table_and_from_python():
    write(a_txt="1\t2\tDog\n", out__a_tsv=FRAMES, tool_py=DETECTOR)
    scoring = Scoring(mode="event")
    tests = "{include_tests: [{from: a.txt}], scoring: {mode: event}}"
    runs = [run_suite(tests, tool, 4) for tool in ("{results: out}", "{python: 'tool.py:detect'}")]
    runs.append(earbench.score("a.txt", ["out"], scoring))
    for run in runs:
        # At 0.5 the event lasts from 1 to 3 s, and only above 0.6 is it short enough.
        assert figures(run) == (0, 1, 1)
        assert figures(run, "best_f1", "best_threshold") == (1, 0.8)


def test_expectations_meet_the_events_that_frames_form():
    write(tool_py=DETECTOR)
    expect = "[{label: Dog, time: [1±0.1, 3±0.1]}, {segment_with: no_other_events}]"
    run = run_suite(f"[{{file: a.wav, expect: {expect}}}]", "{python: 'tool.py:detect'}", 4)
    assert [case.status for case in run.cases] == ["passed"]


@pytest.mark.parametrize("patterns", ["{dog: (Dog), duet: '(Dog) -> (speaker)'}", "patterns.yml"])
def test_patterns_meet_the_events_that_frames_form(patterns):
    listed = "[{pattern: (Dog), action: dog}, {pattern: (speaker), action: talk}]"
    write(tool_py=DETECTOR, patterns_yml=f"patterns: {listed}")
    tool = f"{{python: 'tool.py:detect', patterns: {patterns}}}"
    [case] = run_suite("[{file: a.wav, expect: [{label: dog}]}]", tool, 4).cases
    assert [(x.label, x.start, x.end) for x in case.found] == [("dog", 1, 3)]


@pytest.mark.parametrize(
    "text",
    [
        FRAMES,
        FRAMES.replace("speaker", "Cat"),
        FRAMES.replace("speaker", "Cat").replace("0.9", "1e-05").replace("\n", "\r\n"),
        FRAMES.replace("speaker", "Cat").replace("0.9", "-2.5"),
        FRAMES.replace("speaker", "Cat").replace("0.9", ".9"),
        FRAMES.replace("speaker", "Möwe"),
    ],
)
def test_the_quick_reader_of_frames_agrees_with_the_usual_one(text):
    quick = parse_annotations(text.encode(), name="a.tsv")
    usual = parse_annotations(text.replace("\t", ",").encode(), name="a.csv")
    assert quick.format == "frame_scores"
    assert list(quick.events) == list(usual.events)


@pytest.mark.parametrize(
    ("text", "are_frames"),
    [
        ("onset,offset,Dog\n0,0.5,0\n0.5,2,0\n", True),
        ("Start;End;Dog;Cat\n0;0,02;-3,5;1,5\n0,02;0,04;0,1;2,5\n", True),
        ("time,Dog,Cat\n0,0.1,0.2\n0.02,0.3,0.1\n0.04,0.2,0.2\n", True),
        ("onset,offset,pitch\n0,0.5,60\n0.5,1,62\n", False),
        ("onset,offset,label\n0,0.5,0\n0.5,1,1\n", False),
        ("onset,offset,score\n0,0.5,0.3\n0.5,1,0.9\n", False),
        ("file,start_time,end_time,Dog,Cat\na,0,3,0.1,0.2\na,3,6,0.3,0.9\n", False),
    ],
)
def test_frames_are_told_from_other_tables(text, are_frames):
    assert (parse_annotations(text.encode(), name="a.csv").format == "frame_scores") == are_frames


@pytest.mark.parametrize(
    ("returned", "problem"),
    [
        ((np.zeros((2, 5)), 0.1, ["a", "b"]), r"shaped \(2, 5\), and there are 2 labels"),
        ({"scores": [0.1, np.nan], "step": 0.1}, "NaN"),
        ({"scores": [0.1], "step": 0}, "above 0"),
        ({"scores": [0.1], "step": 1, "label": "a"}, "have no 'label'"),
    ],
)
def test_bad_frame_scores_are_refused(returned, problem):
    with pytest.raises(EarbenchError, match=problem):
        events_from_records(returned, name="tool")
