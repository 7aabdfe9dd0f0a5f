"""Labels that are spelt in other ways, or misspelt."""

import pytest
from suite_kit import judge_yaml

from earbench.core.events import Event, Events
from earbench.tasks.detection.expectations.judge import judge
from earbench.tasks.detection.expectations.labels import LabelTest
from earbench.tasks.detection.expectations.model import EventExpectation


@pytest.mark.parametrize("written", ["Me\u0301sange bleue", "mésange\xa0bleue", "MÉSANGE  bleue"])
def test_what_looks_the_same_is_the_same_label(tmp_path, written):
    expect = f"""\
        - {{label: '{written}', match: false}}
        - {{when: "label == '{written}' and label.startswith('mésange ')", match: false}}
        - {{sequence: '("{written}")', match: false}}
    """
    run = judge_yaml(tmp_path, [{"start": 0.1, "end": 0.2, "label": "Mésange bleue"}], expect)
    assert [check.passed for check in run.cases[0].checks] == [False] * 3


@pytest.mark.parametrize(
    ("forbidden", "heard", "is_slip"),
    [
        ("chainsw", "chainsaw", True),
        ("owls", "owl", True),
        ("dgo", "dog", True),
        ("cricket", "crickit", True),
        ("tree_frog", "Tree frog", True),
        ("OWL", "owl", False),
        ("cat", "bat", False),
        ("a", "ab", False),
        ("speaker 1", "speaker 2", False),
        ("barn owl", "barred owl", False),
    ],
)
def test_a_forbidden_label_that_a_result_nearly_has(forbidden, heard, is_slip):
    expectation = EventExpectation({}, (LabelTest((forbidden,)),), match=False)
    judged = judge([expectation], Events.of([Event(0, 1, label=heard)]), {})
    assert bool(judged.warnings) == is_slip


@pytest.mark.parametrize(
    "forbidden",
    [
        "{label: boobok, match: false}",
        "{segment_with: no_events, label: boobok}",
        "{event_count: 0, label: boobok}",
        "{sequence: (boobok), match: false}",
    ],
)
def test_a_forbidden_label_that_the_suite_nearly_wants(tmp_path, forbidden):
    run = judge_yaml(tmp_path, [], f"- {{label: boobook}}\n- {forbidden}")
    assert "suite.yml:9: 'boobok' is forbidden" in " ".join(run.warnings)
