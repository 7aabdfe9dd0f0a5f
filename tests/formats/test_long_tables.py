"""Long, even tables are read by a quicker way, which must give what the careful one gives."""

import random

import pytest

from earbench.errors import EarbenchError
from earbench.formats import parse_annotations

ODD_ROWS = [
    *(
        "",
        ";;;",
        "# a remark",
        "start;end;label;score",
        "1;2",
        "1;2;owl;0.5;more",
        "1;2\n1;2;a;1;1;1",
    ),
    *(
        "1,5;2,5;owl;0,5",
        "1_0;20;owl;1",
        " 1 ; 2 ;owl;",
        "1;2;owl;nan",
        "1;inf;owl;1",
        "0:01;0:02;a;1",
    ),
]


def outcome(text):
    try:
        return parse_annotations(text.encode(), name="a.csv").events.to_json()
    except EarbenchError as error:
        return str(error)


@pytest.mark.parametrize("odd", [None, *ODD_ROWS])
def test_a_quote_changes_nothing(odd):
    rng = random.Random(0)
    rows = [f"{at};{at + rng.random()};owl;{rng.random()}" for at in range(8000)]
    if odd is not None:
        rows.insert(rng.randrange(4000, 8000), odd)
    text = "\n".join(["start;end;label;score", *rows, ""])
    found = outcome(text)
    assert found == outcome(text.replace("owl", '"owl"', 1))
    if odd is None:
        assert found["end"] == [float(row.split(";")[1]) for row in rows]
