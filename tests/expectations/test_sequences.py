"""Patterns in suites: as expectations, and as a tool's last step."""

import json

import pytest
from suite_kit import counts, judge_yaml, write, write_audio, write_suite

from earbench.commands.suites.test import run_suite
from earbench.errors import EarbenchError
from earbench.report.html.findings import findings_of

# owl    owl  wind  frog----
#                     cricket----        owl    frog
CALLS = [
    (1, "Owl"),
    (3, "owl"),
    (4.2, "wind"),
    (6, "frog"),
    (6.5, "cricket"),
    (20, "owl"),
    (22, "frog"),
]
HEARD = [{"start": start, "end": start + 1, "label": label} for start, label in reversed(CALLS)]
DUET = "sequence: (owl) -> (owl) -> [frog, cricket]"


@pytest.mark.parametrize(
    ("expect", "reason"),
    [
        (DUET, ""),
        (f"{DUET}\n  max_gap: 2", ""),
        (f"{DUET}\n  max_gap: 1.5", "got 2 of 3 steps, (owl) -> (owl), then 2 s of silence"),
        (f"{DUET}\n  strict: true", "got 2 of 3 steps, (owl) -> (owl), then 'wind' came at 4.2 s"),
        (f"{DUET}\n  count: 2", "it occurs once, at 1–7.5 s, which is 1 below ≥2"),
        (f"{DUET}\n  match: false", "it occurs once, at 1–7.5 s"),
        ("{sequence: (owl) -> (frog), count: [2, 2]}", ""),
        ("{sequence: (owl) -> (frog), count: '<2'}", "it occurs 2 times"),
        ("{sequence: '[owl, frog]', match: false}", ""),
        ("sequence: (wren) -> (owl)", "no result even begins it"),
        ("sequence: (owl) -> (frgo)", "no result is labelled 'frgo'. Did you mean 'frog'?"),
        (
            "sequence: (owl) (owl) (wind) (frog) (cricket) (owl) (frog)\n- no_other_events",
            "",
        ),
    ],
)
def test_a_sequence_is_an_expectation(tmp_path, expect, reason):
    run = judge_yaml(tmp_path, HEARD, f"- {expect}")
    assert run.status == ("failed" if reason else "passed")
    assert reason in run.cases[0].checks[0].reason


def test_a_sequence_counts_as_one_event(tmp_path):
    expect = f"- {DUET}\n- sequence: (wren)\n- {{sequence: (owl), match: false}}"
    assert counts(judge_yaml(tmp_path, HEARD, expect)) == (1, 1, 1)


def test_aliases_apply(tmp_path):
    run = judge_yaml(tmp_path, HEARD, "- sequence: (boobook) -> (boobook)", "label_aliases: [owl]")
    assert run.status == "passed"


def test_the_report_marks_the_attempt_and_where_it_broke(tmp_path):
    [finding], _ = findings_of(judge_yaml(tmp_path, HEARD, f"- {DUET}\n  strict: true"), 10)
    scene = finding.scene
    assert sorted(scene.found.start[list(scene.focus_found)]) == [1, 3, 4.2]
    assert list(scene.expected.start[list(scene.focus_expected)]) == [4.2]


@pytest.mark.parametrize(
    ("expect", "message"),
    [
        ("sequence: [frog, cricket]", ":8: sequence: .*needs quotes"),
        ("sequence: [frog, cricket] -> (owl)", ":8: .*needs quotes"),
        ("sequence: (owl) -> [frog", ":8: sequence: .*column"),
        ("{sequence: (owl), label: owl}", ":8: label: .*does not go with `sequence`"),
        ("{label: owl, max_gap: 1}", ":8: max_gap: .*`sequence`"),
    ],
)
def test_mistakes(tmp_path, expect, message):
    with pytest.raises(EarbenchError, match=message):
        judge_yaml(tmp_path, HEARD, f"- {expect}")


SONGS = "timeout_ms: 1000\npatterns: [{pattern: (a) -> (b), action: song}]"


@pytest.mark.parametrize(
    ("patterns", "found_missed_false"),
    [
        ({"song": "(a) -> (b)"}, (2, 0, 0)),
        ([{"pattern": "(a) -> (b)", "action": "song", "max_gap": 1}], (1, 1, 0)),
        ("songs.yml", (1, 1, 0)),
    ],
)
def test_syllables_become_scored_songs(tmp_path, patterns, found_missed_false):
    write_audio(tmp_path / "a.wav", seconds=20)
    syllables = [(1, "a", 0.2), (2, "b", 0.6), (5, "b", 1), (10, "a", 1), (14, "b", 1)]
    rows = [
        {"start": at, "end": at + 0.5, "label": x, "score": score} for at, x, score in syllables
    ]
    write(tmp_path / "out.json", json.dumps(rows))
    write(tmp_path / "a.txt", "1\t2.5\tsong\n10\t14.5\tsong\n")
    write(tmp_path / "songs.yml", SONGS)
    tools = {"t": {"results": "out.json", "patterns": patterns}}
    run = run_suite(
        write_suite(tmp_path, tools, [], include_tests=["a.txt"], scoring={"mode": "event"})
    )
    assert counts(run) == found_missed_false
    assert run.cases[0].found.score[0] == pytest.approx(0.4)


def test_a_changed_file_of_patterns_is_not_answered_from_the_cache(tmp_path):
    write_audio(tmp_path / "a.wav", seconds=5)
    tool = {"executable": "printf", "command": r"'1 2 a\n3 4 b\n'", "patterns": "songs.yml"}
    suite = write_suite(tmp_path, {"t": tool}, [{"file": "a.wav"}])
    with pytest.raises(EarbenchError, match=r"suite.yml:\d+: patterns: there is no file"):
        run_suite(suite)
    for action in ("song", "duet"):
        write(tmp_path / "songs.yml", SONGS.replace("song", action))
        assert run_suite(suite).cases[0].found.label.tolist() == [action]
