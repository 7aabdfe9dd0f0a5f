import json

import pytest

from earbench.core.details.summary import Column, Summary, declare
from earbench.core.details.sweep import BreakingPoint, Point, Sweep
from earbench.core.measurements import Detail
from earbench.core.metrics import Metric
from earbench.core.subjects import group_by_subject
from earbench.errors import EarbenchError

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
