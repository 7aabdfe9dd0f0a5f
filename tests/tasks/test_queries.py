import pytest

from earbench.core.events import Events
from earbench.tasks.identification.queries import Queries
from earbench.tasks.task import Heard


@pytest.mark.parametrize(
    ("matches", "right", "outcomes"),
    [
        (["a", "b"], ("a",), "positives true_positives"),
        (["copy"], ("a", "copy"), "positives true_positives"),
        (["b", "a"], ("a",), "positives false_negatives wrong_track"),
        ([], ("a",), "positives false_negatives"),
        (None, ("a",), "positives false_negatives errors"),
        ([], (), "negatives true_negatives"),
        (["a"], (), "negatives false_positives"),
        (None, (), "negatives errors"),
        ([], None, ""),
    ],
)
def test_a_query_counts_by_its_first_match(matches, right, outcomes):
    result = None if matches is None else Events.from_columns(label=matches)
    verdict = Queries().judge(result, right, Heard("a", 10))
    assert verdict.counts == dict.fromkeys(outcomes.split(), 1)
