"""The pages on judging detectors."""

import os
import re
from xml.etree import ElementTree

from ecologist_kit import ecologists_folder, review_by_the_labels
from git_kit import commit
from pages import DOCS, follow, row, written
from suite_kit import lines_of


def test_checking_detections_by_ear(tmp_path):
    ecologists_folder(tmp_path)
    review_by_the_labels(tmp_path)
    page = "tutorials/birdnet.md"
    _, thresholds, _ = follow(DOCS / page, tmp_path)
    assert float(row(thresholds, "bird")[5].split()[0]) >= 0.9
    kept, unfiltered = (float(row(thresholds, "ridge")[at].split()[0]) for at in (2, 4))
    assert kept > max(0.7, unfiltered)
    [shown] = written(page, "text")
    for header in ("label", "site"):
        assert row(shown, header) == row(thresholds, header)
    assert len(lines_of(tmp_path / "kept.csv")) > 20


def test_testing_a_detector_against_labels(tmp_path):
    ecologists_folder(tmp_path)
    page = DOCS / "guides/detectors.md"
    commit(tmp_path, "Detect birds")
    commit(tmp_path, "Change nothing")
    both, noise, *on_devices, gate = follow(page, tmp_path)
    assert float(row(both, "mine")[5]) > float(row(both, "baseline")[5])
    assert "could be chance" in both
    threshold, best_f1 = re.search(r"mine: a threshold of (\S+) would give F1 (\S+)", both).groups()
    assert f"threshold: {threshold}}}" in page.read_text()
    assert row(noise, "mine", "clean")[7].startswith(best_f1)
    assert -10 < float(row(noise, "mine", "noise", "snr_db")[-1]) < 20
    for printed in on_devices:
        there = row(printed, "mine", f"ssh://{os.environ['EARBENCH_TEST_SSH']}")
        assert there[2:-1] == row(printed, "mine", "local")[2:-1]
    assert gate.endswith("No regression.\n")
    [junit] = (tmp_path / "results").iterdir()
    assert len(list(ElementTree.parse(junit).iter("testcase"))) == 8
