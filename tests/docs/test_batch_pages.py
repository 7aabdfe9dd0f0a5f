"""The page on mini-batches."""

from batch_kit import GATHER, accuracy, figure, write_items, write_script
from pages import ROOT, follow

from earbench import find_run


def test_the_first_spec_gives_the_true_accuracy_everywhere(tmp_path):
    ranks = write_items(tmp_path / "clips", 20)
    write_script(tmp_path / "classify", GATHER)
    here, *on_devices = follow(ROOT / "docs" / "guides/batch.md", tmp_path)
    assert f"birds  {accuracy(ranks, 1):.3f} [" in here
    assert "Batch by batch" in (tmp_path / "clips.html").read_text()
    run = find_run()
    for target in run.settings["targets"] if on_devices else ():
        assert figure(run, "top5", target=target) == accuracy(ranks, 5)
        assert figure(run, "batches", target=target) == 5
