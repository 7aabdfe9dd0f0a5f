"""The pages on measuring identifiers."""

from identifier_kit import write_music
from pages import DOCS, follow, row

from earbench import find_run


def test_robustness_and_scale(tmp_path):
    write_music(tmp_path / "music", 4, seconds=22)
    robustness, scale = follow(DOCS / "guides/robustness.md", tmp_path)
    assert row(robustness, "fingerprint", "clean")[2].startswith("1.000")
    assert "Growth" in scale
    assert {m.value for m in find_run().measurements if m.metric == "tpr"} == {1}
