"""The pages on writing, running and comparing suites."""

from git_kit import commit
from pages import DOCS, blocks_of, follow
from suite_kit import write, write_audio

from earbench import run_suite


def test_running_comparing_and_reporting(tmp_path, small_suite):
    tested, watched = follow(DOCS / "guides/running.md", tmp_path)
    assert "Passed: 1 passed" in tested
    assert "Passed: 1 passed" in watched
    assert "No change in the primary" in follow(DOCS / "guides/compare.md", tmp_path)[0]
    assert "| mine |" in follow(DOCS / "guides/report.md", tmp_path)[0]
    assert {path.suffix for path in (tmp_path / "figures").iterdir()} == {".svg", ".pdf"}


def test_commits(tmp_path, small_suite):
    commit(tmp_path, "Detect owls")
    guilty = commit(
        tmp_path, "Detect wrens", {"suite.yml": small_suite.read_text().replace("owl'", "wren'")}
    )
    commit(tmp_path, "Change nothing")
    against, bisected = follow(DOCS / "guides/commits.md", tmp_path)
    assert "1 call newly missed, 1 false alarm gained" in against
    assert bisected.endswith(f"{guilty} (Detect wrens).\n")


def test_the_python_tool(tmp_path):
    follow(DOCS / "reference/tools.md", tmp_path)
    [entry] = [
        x.text for x in blocks_of(DOCS / "reference/tools.md") if "detector.py:detect" in x.text
    ]
    write_audio(tmp_path / "a.wav", seconds=2)
    entry = entry.replace("0.4", "0.05").replace("\n", "\n  ")
    suite = write(
        tmp_path / "suite.yml", f"test_suites: {{s: [{{file: a.wav}}]}}\ntools:\n  {entry}"
    )
    assert run_suite(suite).cases[0].found.start.tolist() == [0, 1]
