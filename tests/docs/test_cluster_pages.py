"""The page on clusters."""

from pages import ROOT, follow
from suite_kit import counts, write_audio, write_suite

from earbench import find_run


def test_a_local_cluster(tmp_path):
    for name in "ab":
        write_audio(tmp_path / f"{name}.wav")
    tools = {"mine": {"executable": "printf", "command": [r"0.1\t0.2\towl"]}}
    write_suite(tmp_path, tools, [{"file": "*.wav", "expect": [{"label": "owl"}]}])
    [printed] = follow(ROOT / "docs" / "guides/cluster.md", tmp_path)
    assert "2 passed" in printed
    run = find_run()
    assert counts(run) == (2, 0, 0)
    assert len(run.environment["workers"]) == 1
