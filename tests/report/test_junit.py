"""CI services track tests by name, so each name is unique and the same in every run."""

from dataclasses import replace
from xml.etree.ElementTree import fromstring

from earbench.report import render
from earbench.runs import CaseRecord, RecordingFacts, Requirement, new_run

CASE = CaseRecord("0a", "s", "owl", "a.wav", "t", "passed", RecordingFacts("a.wav"))
CASES = [
    replace(CASE, id=f"{number}b", **changes)
    for number, changes in enumerate(
        [
            {},
            {"status": "scored"},
            {"repeat": 1},
            {"excerpt": [0.0, 5.0]},
            {"excerpt": [5.0, 10.0]},
            {"step": "warm-up"},
            {"file": "b.wav"},
            {"file": "c\x01.wav"},
            {"file": "c\x02.wav"},
        ]
    )
]


def names(cases, requirements=()):
    run = replace(new_run("test", "s", {}), cases=cases, requirements=list(requirements))
    return [case.get("name") for case in fromstring(render(run, "junit")).iter("testcase")]


def test_names_are_unique():
    places = [{"suite": "s", "tool": "t", "label": label} for label in ("owl", "frog", "frog")]
    unmet = [Requirement("recall", ">0.9", 0.5, False, where) for where in places]
    found = names([*CASES, CASES[0]], unmet)
    assert len(set(found)) == len(found) == len(CASES) + 4
    assert {"owl: b.wav [t]", "require recall >0.9 [t] label=owl"} <= set(found)


def test_names_do_not_depend_on_the_order_of_the_cases():
    assert names(CASES) == names(CASES[::-1])[::-1]
