"""The files that a season's work leaves behind must open in every later release.

`version-1` was written by `review` and `calibrate`, from made-up detections. It is never remade.
"""

import shutil
from pathlib import Path

import pytest
from suite_kit import lines_of, value

from earbench import calibrate, read_annotations
from earbench.commands.convert import apply_thresholds
from earbench.commands.review.run import ReviewOptions, open_review

PINNED = Path(__file__).with_name("version-1")
THRESHOLD = 0.35


def test_a_review_goes_on_from_its_verdicts(tmp_path):
    verdicts = Path(shutil.copy(PINNED / "verdicts.csv", tmp_path))
    (tmp_path / "dawn.wav").touch()
    options = ReviewOptions(str(PINNED / "detections.csv"), audio=tmp_path, verdicts=verdicts)
    with open_review(options, pytest.fail) as session:
        heard = list(filter(None, map(session.verdict_on, range(40))))
        assert len(heard) == 30
        assert [(x["heard_as"], x["note"]) for x in heard if x["note"]] == [("wren", "=far, faint")]
        session.judge(next(x for x in range(40) if not session.verdict_on(x)), "right")
    assert lines_of(verdicts)[:-1] == lines_of(PINNED / "verdicts.csv")


def test_the_verdicts_say_how_they_were_drawn():
    run = calibrate(PINNED / "verdicts.csv")
    assert (value(run, "verdicts"), run.warnings) == (30, [])
    threshold = value(run, "threshold", label="owl")
    scores = read_annotations(PINNED / "detections.csv").events.score
    assert threshold == pytest.approx(THRESHOLD, abs=0.05)
    assert value(run, "kept_share", label="owl") == pytest.approx((scores >= threshold).mean(), 0.1)


@pytest.mark.parametrize("name", ["thresholds.csv", "thresholds.json"])
def test_the_thresholds_apply(name):
    events = read_annotations(PINNED / "detections.csv").events
    kept = apply_thresholds(events, str(PINNED / name), pytest.fail)
    assert kept.score.tolist() == [x for x in events.score if x >= THRESHOLD]
