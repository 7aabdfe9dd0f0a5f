"""What `score` and suites take for the truth and for a tool's answer, and what they refuse."""

import json

import numpy as np
import pytest
from suite_kit import counts, statuses, value, write, write_audio, write_suite

from earbench import Scoring, score
from earbench.commands.shared.sweeps import find_breaking_point
from earbench.commands.suites.test import run_suite
from earbench.errors import EarbenchError
from earbench.report import render, words
from earbench.report.html.findings import findings_of
from earbench.report.terminal import render_text

KALEIDOSCOPE = """\
IN FILE,OFFSET,DURATION,AUTO ID*,MATCH RATIO,MANUAL ID
a.wav,0,5,MYOLUC,0.8,MYOSEP
b.wav,0,5,EPTFUS,0.9,{}
"""


def table(rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def scored(folder, truth, found, seconds=3, **options):
    files = write(folder / "a.txt", table(truth)), [write(folder / "out.json", json.dumps(found))]
    return score(*files, Scoring(**options), durations=write(folder / "d.csv", f"a,{seconds}\n"))


def in_a_suite(folder, truth, found, seconds=3, **scoring):
    write_audio(folder / "a.wav", seconds, rate=1000)
    write(folder / "a.txt", table(truth))
    write(folder / "out.json", json.dumps(found))
    tools = {"t": {"results": "out.json"}}
    return run_suite(write_suite(folder, tools, [], include_tests=["a.txt"], scoring=scoring))


def owls(*times):
    return [{"start": start, "end": end, "label": "owl"} for start, end in times]


def onsets(times):
    return [{"start": time, "end": time} for time in times]


@pytest.mark.parametrize(
    ("truth", "found", "message", "exit_code"),
    [
        ([(1, 2, "owl")], owls((16000, 32000)), "probably sample indices", 3),
        ([(1, 2, "owl")], owls((0, 48000)), "probably sample indices", 3),
        ([(1, 2, "owl")], owls((1000, 2000)), "probably milliseconds", 3),
        ([(1, 2, "owl")], owls((10, 20)), "frame numbers", 3),
        ([(1, 2, "owl")], onsets([0.02, 0.9, 0.95, 0.1, 0.03]), "probability for each frame", 3),
        ([(1, 2, "owl")], onsets([0] * 94), "probability for each frame", 3),
        ([(1, 2, "owl")], onsets(np.linspace(0, 1, 94).tolist()), "probability for each frame", 3),
        ([(1, 2, "owl"), (2, 25200, "owl")], [], "1 of its 2 true events lie past the end", 2),
        ([(1, 2, "owl"), (5, 6, "owl"), (8, 9, "owl")], [], "--annotated", 2),
    ],
)
def test_times_that_cannot_be_seconds_are_refused(tmp_path, truth, found, message, exit_code):
    with pytest.raises(EarbenchError, match=message):
        scored(tmp_path, truth, found)
    run = in_a_suite(tmp_path, truth, found)
    assert message in run.cases[0].error.message
    assert run.exit_code == exit_code


@pytest.mark.parametrize(
    ("truth", "found", "options"),
    [
        ([(1, 3.2, "owl")], owls((0, 30)), {}),
        ([(1, 2, "owl")], owls((1, 2), (2, 3), (6, 9)), {}),
        ([(1, 2, "owl"), (500, 501, "owl")], owls((1, 2), (500, 503)), {"annotated": (0, 3)}),
        ([(0.1, 0.1)], onsets([0.1, 0.3, 0.5, 0.7, 0.9]), {"mode": "onset"}),
        ([(1, 2, "owl")], owls((16000, 32000)), {"mode": "clip"}),
    ],
)
def test_padding_excerpts_and_early_onsets_are_scored(tmp_path, truth, found, options):
    assert counts(scored(tmp_path, truth, found, **options))[:2] == (1, 0)
    assert counts(in_a_suite(tmp_path, truth, found, **options))[:2] == (1, 0)


def test_an_annotated_range_does_not_hide_sample_indices(tmp_path):
    with pytest.raises(EarbenchError, match="sample indices"):
        scored(tmp_path, [(1, 2, "owl")], owls((16000, 32000)), annotated=(0, 3))


def test_a_case_is_judged_by_its_segments_in_segment_mode(tmp_path):
    run = in_a_suite(
        tmp_path, [(1, 11, "owl")], owls((2, 2.5)), 12, mode="segment", resolution=0.01
    )
    assert statuses(run) == {"a.wav": "failed"}
    reason = run.cases[0].checks[0].reason
    assert reason.startswith("missed 950 of 1000 segments: 'owl' 1–2 s; 'owl' 2.5–11 s")
    run = in_a_suite(tmp_path, [(1, 2, "owl")], owls((1, 9)), 12, mode="segment", exhaustive=True)
    assert run.cases[0].checks[1].reason == "7 false of 8 segments: 'owl' 2–9 s"
    run = in_a_suite(tmp_path, [(1.2, 2.7, "owl")], owls((1.9, 2.1)), mode="segment")
    assert statuses(run) == {"a.wav": "passed"}


def test_a_suite_and_its_report_count_the_time_out_of_reach(tmp_path):
    run = in_a_suite(tmp_path, [(1, 2, "owl")], owls((0, 12)), 12, reach=2, exhaustive=True)
    assert counts(run) == (1, 0, 4)
    assert run.cases[0].checks[1].reason == "4 false of 5 detections: 'owl' 4–12 s"
    assert "counts as 4 false alarms" in findings_of(run, 5)[0][0].reason
    assert "t is no better than chance" in render_text(run)


def test_a_breaking_point_is_halfway_to_chance():
    points = [(10, 1.0), (0, 0.8), (-30, 0.8)]
    assert find_breaking_point(1.0, points, 0.8).strength == pytest.approx(5)
    assert "no better than chance" in find_breaking_point(0.8, points, 0.8).reason


@pytest.mark.parametrize("threshold", [1234.5, 0.1234567890123457, 1e-7, 2000.0])
def test_a_threshold_is_printed_whole(threshold):
    assert float(words.number(threshold, "best_threshold")) == threshold


@pytest.fixture
def deployment(tmp_path):
    """One table for three recordings, of which r2 has no calls and two false alarms."""
    write(tmp_path / "truth.csv", "file,start,end,label\nr1.wav,1,2,owl\nr3.wav,2,3,owl\n")
    for name, found in {"r1": [(0, 3)], "r2": [(0, 1), (3, 4)], "r3": [(2, 4)]}.items():
        write_audio(tmp_path / f"audio/{name}.wav", 4, rate=1000)
        write(tmp_path / f"out/{name}.json", json.dumps(owls(*found)))
    write(tmp_path / "d.csv", "r1.wav,4\nr2.wav,4\nr3.wav,4\n")
    return tmp_path


@pytest.mark.parametrize("durations", ["d.csv", "audio"])
def test_with_exhaustive_a_recording_without_rows_has_no_calls(deployment, durations):
    def run(exhaustive):
        files = deployment / "truth.csv", [deployment / "out"]
        return score(*files, durations=deployment / durations, exhaustive=exhaustive)

    assert counts(run(None)) == (2, 0, 0)
    assert counts(run(True)) == (2, 0, 2)
    assert value(run(True), "false_alarms_per_hour") == 600
    write(deployment / "truth.csv", "file,start,end,label\n")
    assert counts(run(True)) == (0, 0, 4)
    write(deployment / "truth.csv", "file,start,end,label\nother.wav,1,2,owl\n")
    with pytest.raises(EarbenchError, match="names none of the recordings"):
        run(True)


@pytest.mark.parametrize("second", ["EPTFUS", ""])
def test_an_estimate_from_kaleidoscope_is_its_auto_id(tmp_path, second):
    vetted = write(tmp_path / "id.csv", KALEIDOSCOPE.format(second))
    clip = Scoring(mode="clip")
    assert value(score(vetted, [vetted], clip), "top1") == 0.5
    by_hand = score(vetted, [vetted], clip, estimate_columns={"label": "MANUAL ID"})
    assert value(by_hand, "true_positives", label="MYOSEP") == 1
    for name in "ab":
        write_audio(tmp_path / f"{name}.wav", 5, rate=1000)
    tools = {"t": {"results": "id.csv"}}
    run = run_suite(write_suite(tmp_path, tools, [], include_tests=["id.csv"]))
    assert counts(run) == (1, 1, 1)


@pytest.mark.parametrize(
    ("tests", "include", "scoring", "false_alarms"),
    [
        ([], {"audio": "audio"}, {}, 0),
        ([], {"audio": "audio", "exhaustive": True}, {}, 2),
        ([], {"audio": "audio/*.wav"}, {"exhaustive": True}, 2),
        ([], {"audio": "audio", "exhaustive": True, "annotated": [0, 2.5]}, {}, 1),
        ([{"file": "audio/*.wav"}], {}, {"exhaustive": True}, 2),
        ([{"file": "audio/r2.wav"}], {"audio": "audio", "exhaustive": True}, {}, 2),
    ],
)
def test_a_suites_quiet_recordings_count_once(deployment, tests, include, scoring, false_alarms):
    includes = [{"from": "truth.csv", **include}]
    tools = {"t": {"results": "out"}}
    run = run_suite(write_suite(deployment, tools, tests, include_tests=includes, scoring=scoring))
    assert counts(run) == (2, 0, false_alarms)
    assert run.exit_code == bool(false_alarms)


def test_a_recording_that_another_include_labels_is_not_quiet(deployment):
    write(deployment / "more.csv", "file,start,end,label\nr2.wav,0,4,owl\n")
    includes = [{"from": name, "audio": "audio"} for name in ("truth.csv", "more.csv")]
    more = {"include_tests": includes, "scoring": {"exhaustive": True}}
    run = run_suite(write_suite(deployment, {"t": {"results": "out"}}, [], **more))
    assert (counts(run), len(run.cases), run.warnings) == ((3, 0, 0), 3, [])


def test_a_tools_own_threshold_replaces_the_suites(tmp_path):
    write_audio(tmp_path / "a.wav", 9, rate=1000)
    write(tmp_path / "a.txt", "4\t5\towl\n")
    write(tmp_path / "out.csv", "start,end,label,score\n1,2,owl,0.1\n4,5,owl,0.3\n")
    write(tmp_path / "best.csv", "owl,0.2\n")
    own = {"number": 0.2, "map": {"Owl": 0.2}, "file": "best.csv"}
    tools = {name: {"results": "out.csv", "threshold": value} for name, value in own.items()}
    tools["plain"] = {"results": "out.csv"}
    written = [{"file": "a.wav", "expect": [{"time": [4, 5]}, "no_other_events"]}]
    more = {"include_tests": ["a.txt"], "scoring": {"threshold": 0.5}}
    run = run_suite(write_suite(tmp_path, tools, written, **more))
    assert [counts(run, tool=name) for name in tools] == [(1, 0, 0)] * 3 + [(0, 1, 0)]
    assert {case.tool for case in run.cases if case.status == "failed"} == {"plain"}
    assert run.cases[0].checks[0].results == [1]
    assert "map, file: A true event is found" in render(run, "markdown").decode()
    assert run.settings["suites"]["s"]["tools"]["file"]["threshold"] == {"owl": 0.2}
    tools["plain"]["threshold"] = [1]
    with pytest.raises(EarbenchError, match=r"suite.yml:\d+.*must be a finite number"):
        run_suite(write_suite(tmp_path, tools, written))
