import json

import pytest

from earbench.core.details.summary import Column, Summary, declare
from earbench.core.details.sweep import BreakingPoint, Point, Sweep
from earbench.core.intervals import ratio_interval
from earbench.core.measurements import Detail, Measurement
from earbench.core.metrics import Metric, Ratio
from earbench.core.ratios import measure_ratios
from earbench.core.subjects import group_by_subject
from earbench.errors import EarbenchError
from earbench.runs import Run, new_run

WHERE = {"tool": "a"}
ERROR_RATE = Metric("wer", "word error rate", None, "lower", is_headline=True)
SPEED = Metric("speed", "speed", "x", "higher")


def test_a_detail_is_plain_json_and_comes_back_typed():
    points = [Point(1, 0.5, (0.4, 0.6)), Point(2, None, None)]
    sweep = Sweep("snr_db", "f1", 0.9, points, [BreakingPoint("lower", 1.5)])
    stored = sweep.at(WHERE)
    assert stored.data == json.loads(json.dumps(stored.data))
    assert stored.data["points"] == [[1, 0.5, [0.4, 0.6]], [2, None, None]]
    [(where, back)] = Sweep.among([Detail("unknown", WHERE, {"x": 1}), stored])
    assert (where, back) == (WHERE, sweep)
    assert back.points[0].interval == (0.4, 0.6)


def test_fields_of_a_later_release_are_skipped_and_missing_ones_are_named():
    later = Detail("summary", WHERE, {"columns": [["time", "wall_s", None]], "new": 1})
    assert Summary.first([later]) == Summary(columns=[Column("time", "wall_s")])
    with pytest.raises(EarbenchError, match=r"'sweep' detail is damaged.*parameter"):
        Sweep.first([Detail("sweep", WHERE, {})])


def test_the_headline_does_not_depend_on_any_order():
    measurements = [
        SPEED.measured(9, WHERE),
        ERROR_RATE.measured(0.5, {**WHERE, "label": "x"}),
        ERROR_RATE.measured(0.2, WHERE),
    ]
    details = [declare([SPEED], WHERE), declare([ERROR_RATE], WHERE)]
    [subject] = group_by_subject(measurements, details)
    assert subject.headline.value == 0.2
    assert [x.heading for x in subject.summary.columns] == ["word error rate", "speed"]


def test_ratios_pool_the_cases_of_a_recording_before_they_divide():
    share = Ratio("share", "share", None, "higher", numerator="right", denominator="tried")
    total = Ratio("total", "total", numerator="right")
    cases = [("a", {"right": 1, "tried": 1}), ("b", {"tried": 3}), ("a", {"right": 2, "tried": 2})]
    pooled, summed, tally = measure_ratios([share, total], iter(cases), WHERE)
    assert (pooled.value, summed.value) == (0.5, 3)
    assert pooled.interval == ratio_interval([3, 0], [3, 3], "share")
    assert tally.data["recordings"] == ["a", "b"]


def test_a_version_1_benchmark_gets_its_headline_columns_and_roles():
    stored = new_run("bench", "suite.yml", {}).to_json() | {
        "format_version": 1,
        "measurements": [
            vars(Measurement("wall_s", 2.0, "s", "lower", None, WHERE)),
            vars(Measurement("errors", 0, "cases", "lower", None, WHERE)),
        ],
        "details": [
            vars(
                Detail("summary", WHERE, {"columns": [["errors", "errors", None]], "notes": ["n"]})
            )
        ],
    }
    run = Run.from_json(stored)
    [subject] = group_by_subject(run.measurements, run.details)
    assert subject.headline.value == 2
    assert subject.summary.metric("wall_s") == Metric("wall_s", "time", "s", "lower", role="cost")
    assert subject.summary.columns == [Column("errors", "errors", needs="nonzero")]
    assert subject.summary.notes == ["n"]
