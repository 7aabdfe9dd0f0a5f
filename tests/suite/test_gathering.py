"""Globs, includes and label tables."""

import json

import pytest
from suite_kit import counts, statuses, value, write, write_audio, write_suite

from earbench.commands.suites.test import run_suite
from earbench.errors import EarbenchError

SILENT = {"t": {"executable": "true"}}


@pytest.mark.parametrize(
    ("glob", "files"),
    [
        ("*.wav", ["!d.wav", "B.WAV", "a.wav"]),
        ("sub\\*.wav", ["sub/[c].wav"]),
        ("sub/[c].wav", ["sub/[c].wav"]),
        ("**/*.flac", ["sub/deep/e.flac"]),
        ("sub/**", ["sub/[c].wav", "sub/deep/e.flac"]),
        ("a.*|**.flac", ["a.wav", "sub/deep/e.flac"]),
        ("*.wav|!b*|![!]d.wav", ["a.wav"]),
        ("!*.wav|!sub/deep", ["sub/[c].wav"]),
        ("[!]d.wav", ["!d.wav"]),
        ("?.wav", ["B.WAV", "a.wav"]),
    ],
)
def test_globs(tmp_path, glob, files):
    folder = tmp_path / "odd * [folder]"
    for name in ("a.wav", "B.WAV", "._a.wav", "!d.wav", "sub/[c].wav", "sub/deep/e.flac"):
        write_audio(folder / name)
    write(folder / "a.txt", "notes")
    (folder / "sub" / "loop").symlink_to(folder / "sub")
    assert list(statuses(run_suite(write_suite(folder, SILENT, [{"file": glob}])))) == files


def test_names_of_tests_and_ids_that_survive_new_files(tmp_path):
    tests = [{"file": "*.wav"}, {"file": "*.wav", "name": "dawn"}, {"file": "b.wav", "name": "one"}]
    suite = write_suite(tmp_path, SILENT, tests)
    for name in "bc":
        write_audio(tmp_path / f"{name}.wav")
    before = run_suite(suite).cases
    write_audio(tmp_path / "a.wav")
    assert [case.test for case in before] == ["#1", "#2", "dawn #1", "dawn #2", "one"]
    assert {(c.id, c.file) for c in before} < {(c.id, c.file) for c in run_suite(suite).cases}


def test_includes_of_groups_and_other_files(tmp_path):
    for name in ("own", "wind", "rain", "other/owl", "other/frog", "other/shared"):
        write_audio(tmp_path / f"{name}.wav")
    write(
        tmp_path / "other" / "more.egret.yml",
        """
        tools: {theirs: {executable: "false"}}
        test_suite:
          owls: {tests: [{file: owl.wav}], include_cases: [owl_extras]}
          frogs: [{file: frog.wav}]
        common_cases:
          owl_extras: [{file: shared.wav}]
        """,
    )
    suite = write(
        tmp_path / "suite.yml",
        """
        tools:
          base: &base {executable: "true"}
          merged: {<<: *base, timeout: 5}
        test_suites:
          key:
            name: Shown
            include_tests:
              - {from: common_tests, filter: "w*"}
              - {from: "**/*.egret.yml", filter: "owl*"}
            tests: [{file: own.wav}]
        common_tests:
          windy: [{file: wind.wav}]
          rainy: [{file: rain.wav}]
        """,
    )
    run = run_suite(suite, tools=["merged"])
    assert [case.file for case in run.cases] == [
        "own.wav",
        "wind.wav",
        "other/owl.wav",
        "other/shared.wav",
    ]
    assert {(case.suite, case.tool, case.status) for case in run.cases} == {
        ("Shown", "merged", "passed")
    }


def test_a_cycle_through_two_files_is_named(tmp_path):
    write(tmp_path / "b.egret.yml", "test_suites: {b: {include_tests: [suite.yml]}}")
    with pytest.raises(EarbenchError, match=r"cycle: .*suite.yml.* -> .*b.egret.yml.* -> "):
        run_suite(write_suite(tmp_path, SILENT, [], include_tests=["b.egret.yml"]))


def run_included(folder, heard, include, **more):
    write_audio(folder / "a.wav", seconds=10)
    write(folder / "out" / "a.json", json.dumps(heard))
    return run_suite(
        write_suite(folder, {"t": {"results": "out"}}, [], include_tests=[include], **more)
    )


OWL = {"start": 1.3, "end": 2.3, "low": 400, "high": 800.4, "label": "owl"}
STRAY = {"start": 7, "end": 8, "low": 1, "high": 2, "label": "owl"}


@pytest.mark.parametrize(
    ("box", "heard", "options", "status"),
    [
        ([1, 2, 400, 800], [OWL, STRAY], {}, "passed"),
        ([1, 2, 400, 800], [OWL, STRAY], {"exhaustive": True}, "failed"),
        ([1, 2, 400, 800], [OWL | {"label": "wren"}], {}, "failed"),
        ([1, 2, 400, 800], [OWL], {"temporal_tolerance": 0.2}, "failed"),
        ([1, 2, 450, 800], [OWL], {}, "failed"),
        ([1, 2, 450, 800], [OWL], {"spectral_tolerance": 50}, "passed"),
        ([1, 2, 450, 800], [OWL], {"override": {"low": ">300"}}, "passed"),
        ([1, 2, 400, 800], [OWL], {"override": {"end": "<2"}}, "failed"),
        ([1, 2, 0, 0], [OWL], {"override": {"low": ">900"}}, "passed"),
        (None, [], {}, "passed"),
        (None, [OWL], {}, "failed"),
    ],
)
def test_avianz_rows_are_expectations(tmp_path, box, heard, options, status):
    species = [{"species": name, "certainty": 50} for name in ("Kiwi", "Owl")]
    rows = [{"Operator": "", "Duration": 10}, *([[*box, species]] if box else [])]
    write(tmp_path / "a.wav.data", json.dumps(rows))
    assert run_included(tmp_path, heard, {"from": "*.data", **options}).status == status


TABLE = "1\t2\tOwl\n\\\t500\t900\n4\t5\tOwl\n\\\t500\t900\n"
LONG_OWL = {"start": 1.9, "end": 4.1, "low": 400, "high": 800, "label": "owl"}


@pytest.mark.parametrize(
    ("heard", "options", "more", "status", "found_missed_false"),
    [
        ([LONG_OWL, STRAY], {}, {}, "passed", (2, 0, 1)),
        ([LONG_OWL, STRAY], {"exhaustive": True}, {}, "failed", (2, 0, 1)),
        ([LONG_OWL, STRAY], {"exhaustive": True, "annotated": [0, 6]}, {}, "passed", (2, 0, 0)),
        ([OWL], {}, {}, "failed", (1, 1, 0)),
        ([LONG_OWL | {"label": "x"}], {}, {}, "failed", (0, 2, 1)),
        ([LONG_OWL | {"label": "x"}], {}, {"label_aliases": ["x"]}, "passed", (2, 0, 0)),
        ([LONG_OWL | {"label": "x"}], {}, {"label_aliases": {"owl": ["X"]}}, "passed", (2, 0, 0)),
        (
            [LONG_OWL | {"label": "x"}],
            {},
            {"scoring": {"label_map": "map.csv"}},
            "passed",
            (2, 0, 0),
        ),
        ([LONG_OWL | {"score": 0.3}], {}, {"scoring": {"threshold": 0.4}}, "failed", (0, 2, 0)),
        ([OWL], {}, {"scoring": {"mode": "event", "collar": 0.2}}, "failed", (0, 2, 1)),
        ([OWL], {"spectral_tolerance": 100}, {}, "failed", (1, 1, 0)),
        ([OWL], {"spectral_tolerance": 10}, {}, "failed", (0, 2, 1)),
        ([OWL], {}, {"require": {"recall": ">=0.5"}}, "passed", (1, 1, 0)),
        ([OWL], {}, {"require": {"recall": ">0.5"}}, "failed", (1, 1, 0)),
        (
            [OWL],
            {},
            {"require": [{"recall": "≥0.5", "where": {"label": "OWL"}}]},
            "passed",
            (1, 1, 0),
        ),
        (
            [OWL],
            {},
            {"require": [{"recall": ">0", "where": {"label": "wren"}}]},
            "failed",
            (1, 1, 0),
        ),
        ([LONG_OWL], {}, {"require": {"psds": ">0"}}, "failed", (2, 0, 0)),
        ([], {}, {"require": {"precision": ">=0"}}, "failed", (0, 2, 0)),
    ],
)
def test_label_tables_are_scored(tmp_path, heard, options, more, status, found_missed_false):
    write(tmp_path / "a.txt", TABLE)
    write(tmp_path / "map.csv", "x,owl\n")
    run = run_included(tmp_path, heard, {"from": "a.txt", **options}, **more)
    assert (run.status, counts(run)) == (status, found_missed_false)


@pytest.mark.parametrize(
    ("labels", "require", "status"),
    [
        (["owl"], {"precision": ">0.9"}, "passed"),
        (["owl", "owl"], {"precision": ">0.9"}, "failed"),
        (["owl", "wren"], {"f1": ">0.9"}, "failed"),
        (["owl", "owl"], {"false_positives": "<1"}, "failed"),
        (["owl", "owl"], {"recall": ">0.9"}, "passed"),
        (["owl", "wren"], {"precision": ">0.9", "where": {"label": "owl"}}, "passed"),
        (["owl", "owl"], {"precision": ">0.9", "where": {"label": "owl"}}, "failed"),
    ],
)
def test_results_that_nothing_judges_meet_no_requirement_on_false_alarms(
    tmp_path, labels, require, status
):
    write_audio(tmp_path / "a.wav", seconds=10)
    rows = "".join(f"{n + 1}\t{n + 1.5}\t{label}\n" for n, label in enumerate(labels))
    suite = {"tests": [{"file": "a.wav", "expect": [{"label": "owl"}]}], "require": require}
    tools = {"mine": {"executable": "printf", "command": [rows]}}
    path = write(tmp_path / "s.yml", json.dumps({"tools": tools, "test_suites": {"s": suite}}))
    run = run_suite(path)
    assert run.status == status
    assert ("no_other_events" in run.requirements[0].reason) == (status == "failed")


def test_a_suite_with_tables_and_written_expectations_has_one_headline(tmp_path):
    write(tmp_path / "a.txt", TABLE)
    write_audio(tmp_path / "a.wav", seconds=10)
    write(tmp_path / "out.json", json.dumps([OWL]))
    tests = [{"file": "a.wav", "expect": [{"label": "owl"}]}]
    tools = {"t": {"results": "out.json"}}
    run = run_suite(write_suite(tmp_path, tools, tests, include_tests=["a.txt"]))
    assert value(run, "f1") == pytest.approx(2 / 3)
    assert value(run, "f1", mode="expectations") == 1


def test_tables_find_their_recordings_site_by_site_and_a_lost_one_counts_as_missed(tmp_path):
    for site, start in (("north", 1), ("south", 4)):
        write_audio(tmp_path / "audio" / site / "0500.flac", seconds=6)
        for kind in ("labels", "out"):
            write(tmp_path / kind / site / "0500.txt", f"{start}\t{start + 1}\towl\n")
    write(tmp_path / "labels" / "lost.txt", "1\t2\towl\n")
    run = run_suite(write_suite(tmp_path, {"t": {"results": "out"}}, [], include_tests=["labels"]))
    assert statuses(run) == {
        "labels/lost.wav": "error",
        "audio/north/0500.flac": "passed",
        "audio/south/0500.flac": "passed",
    }
    assert (run.exit_code, counts(run)) == (2, (2, 1, 0))


def test_one_table_of_many_recordings_and_two_tables_of_one(tmp_path):
    for name in "abc":
        write_audio(tmp_path / "audio" / f"{name}.wav", seconds=6)
    write(
        tmp_path / "all.tsv",
        "filename\tonset\toffset\tevent_label\na.wav\t1\t2\towl\nb.wav\t\t\t\n",
    )
    write(tmp_path / "a.txt", "4\t5\tfrog\n")
    tools = {"t": {"executable": "printf", "command": r"'1\t2\towl\n4\t5\tfrog\n'"}}
    includes = [{"from": "all.tsv|a.txt", "audio": "audio"}, {"from": "all.tsv", "audio": "audio"}]
    run = run_suite(write_suite(tmp_path, tools, [], include_tests=includes))
    assert statuses(run) == {"audio/a.wav": "passed", "audio/b.wav": "failed"}
    assert counts(run) == (2, 0, 2)


def test_a_table_that_is_included_twice_counts_once(tmp_path):
    write(tmp_path / "a.txt", TABLE)
    write_audio(tmp_path / "a.wav", seconds=10)
    write(tmp_path / "out.json", json.dumps([LONG_OWL, STRAY]))
    includes = ["*.txt", {"from": "a.txt", "exhaustive": True}]
    run = run_suite(
        write_suite(tmp_path, {"t": {"results": "out.json"}}, [], include_tests=includes)
    )
    assert (run.status, counts(run)) == ("failed", (2, 0, 1))


@pytest.mark.parametrize(
    ("more", "status"),
    [
        ({"scoring": {"exhaustive": True}}, "failed"),
        ({"require": {"macro_f1": "[0.6, 0.7]"}}, "passed"),
        ({"require": {"recall": 1, "where": {"mode": "overlap"}}}, "passed"),
        ({"require": {"recall": 1, "where": {"label": "x"}}, "label_aliases": ["x"]}, "passed"),
    ],
)
def test_other_spellings_of_scoring_and_gates(tmp_path, more, status):
    write(tmp_path / "a.txt", TABLE)
    assert run_included(tmp_path, [LONG_OWL, STRAY], {"from": "a.txt"}, **more).status == status


def test_a_gate_on_one_tool_does_not_excuse_another_and_a_crash_has_no_rate(tmp_path):
    write(tmp_path / "a.txt", TABLE)
    write_audio(tmp_path / "a.wav", seconds=10)
    tools = {name: {"executable": "true"} for name in "tu"} | {"v": {"executable": "false"}}
    require = {"recall": ">=0", "where": {"tool": "t"}}
    run = run_suite(write_suite(tmp_path, tools, [], include_tests=["a.txt"], require=require))
    assert [case.status for case in run.cases] == ["scored", "failed", "error"]
    assert [value(run, "false_alarms_per_hour", tool=name) for name in "uv"] == [0, None]


@pytest.mark.parametrize("results", ["out/b.csv", "out"])
def test_one_suite_does_not_take_anothers_saved_results(tmp_path, results):
    write(tmp_path / "out" / "b.csv", "start,end,label\n1,2,owl\n")
    suites = {
        x: [{"file": write_audio(tmp_path / f"{x}.wav").name, "expect": [{"label": "owl"}]}]
        for x in "ab"
    }
    suite = write(
        tmp_path / "suite.yml",
        json.dumps({"tools": {"t": {"results": results}}, "test_suites": suites}),
    )
    assert statuses(run_suite(suite)) == {"a.wav": "failed", "b.wav": "passed"}
