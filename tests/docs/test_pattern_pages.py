"""The page on patterns."""

from pages import DOCS, calls, follow, written
from suite_kit import judge_yaml, write

from earbench import run_suite


def test_patterns(tmp_path):
    write(tmp_path / "night.txt", "1\t2\towl\n4\t4.5\towl\n")
    assert len(follow(DOCS / "reference/patterns.md", tmp_path)) == 2
    _, entries, tools = written("reference/patterns.md", "yaml")
    duets = [(at, at + 1, label) for at, label in enumerate(["owl", "owl", "frog"] * 3)]
    heard = calls(*duets, *((at, at + 1, "cricket") for at in (2, 5, 8)))
    assert judge_yaml(tmp_path, heard, entries.removeprefix("expect:\n")).status == "passed"
    syllables = calls((0, 1, "a"), (1, 2, "b"), (3, 4, "owl"), (4, 5, "owl"))
    write(tmp_path / "syllables.py", f"def detect(samples, sample_rate):\n    return {syllables}")
    run = run_suite(write(tmp_path / "suite.yml", tools + "test_suites: {s: [{file: a.wav}]}"))
    songs = {case.tool: [(x.label, x.start) for x in case.found] for case in run.cases}
    assert songs == {"songs": [("duet", 0)], "close_songs": [("duet", 0)], "matched": [("duet", 3)]}
