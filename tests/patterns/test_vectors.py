"""Cases recorded from the Papageno library, and the cases that it gets wrong."""

import json

import pytest

from earbench.commands.match.steps import match_steps
from earbench.entries.pattern_files import read_patterns
from earbench.patterns import PatternSet, leader_words, pattern, tap_dance
from earbench.patterns.detections.pattern_file import PatternFile


def test_every_recorded_vector(events_data, tmp_path):
    vectors = json.loads((events_data.parent / "patterns" / "vectors.json").read_text())
    assert len(vectors) > 60
    for vector in vectors:
        patterns = [entry.pop("flags") | entry for entry in vector["patterns"]]
        path = tmp_path / "patterns.json"
        path.write_text(json.dumps(vector["settings"] | {"patterns": patterns}))
        trace = match_steps(read_patterns(path), vector["events"]).to_json()
        assert trace == {key: vector[f"expected_{key}"] for key in trace}, vector["name"]


TAPS = [tap_dance("(A)", {1: "one", 2: "two"})]
WORDS = leader_words("(L)", {"food": "food", "bar": "bar"}, abbreviate=True)
EVERY = (1, 2, 3)

# Name: patterns, steps, edges as step, action and + or -, and what is flushed.
RULINGS = {
    "interrupted taps": (TAPS, "A a X", "2one+ 2one-", "X"),
    "interrupted taps between counts": (
        [tap_dance("(A)", {1: "one", 3: "three"}), pattern("(B)", "b")],
        "A a A a B",
        "4one+ 4one- 4b+",
        "",
    ),
    "interrupted chord beside a note": (
        [pattern("(A)", "a"), pattern("[A, B]", "ab")],
        "A a X",
        "2a+ 2a-",
        "X",
    ),
    "inner action is not fired by an interruption": (
        [pattern("(A) (B)", "ab", token_actions={1: "a"})],
        "A a X",
        "",
        "A a X",
    ),
    "pedantic tokens": (
        [pattern("(C) [A, B] {B, A}", "x", pedantic=EVERY)],
        "C c A B a b B b A a",
        "9x+ 9x-",
        "",
    ),
    "pedantic chord waits": ([pattern("[A, B] (C)", "x", pedantic=[1])], "A B C", "", "A B C"),
    "only child has a layer": ([pattern("(A)", "a", layer=1)], "A a", "", "A a"),
    "negative layer": ([pattern("(A)", "a", layer=-2)], "@1 A a @2 A", "1a+ 2a-", "A"),
    "type before layer": (
        [pattern("{A, B}", "cluster", layer=1), pattern("[A, B]", "chord")],
        "@1 A B",
        "2chord+",
        "",
    ),
    "search goes on after a time-out": (
        [pattern("(B)", "b"), pattern("(A) (B) (C)", "abc")],
        "A a B b ~600",
        "4b+ 4b-",
        "A a",
    ),
    "earlier match released in an attempt": (
        [pattern("(A)", "a"), pattern("(B B)", "b")],
        "A B a b",
        "0a+ 2a- 3b+ 3b-",
        "",
    ),
    "abbreviation fires once": (WORDS, "L l F f O o O o ~600", "8food+ 8food-", ""),
    "abbreviation interrupted": (WORDS, "L l F f X", "4food+ 4food-", "X"),
    "press is not a note": (
        [pattern("(A (B)", "explicit"), pattern("(A) (C)", "notes")],
        "A a C",
        "2notes+",
        "",
    ),
    "no-release cluster turns off": (
        [pattern("{A, B}", "x", no_release=[1])],
        "A B a b",
        "1x+ 3x-",
        "",
    ),
    "over 100 events wait": ([pattern("[A, B]", "x")], "A a " * 300 + "A B", "601x+", ""),
}


@pytest.mark.parametrize("name", RULINGS)
def test_rulings_on_defects(name):
    patterns, steps, edges, flushed = RULINGS[name]
    trace = match_steps(PatternFile(PatternSet(patterns), timeout=0.2), steps)
    shown = [f"{step}{action}{'+' if side == 'on' else '-'}" for step, action, side in trace.edges]
    assert (" ".join(shown), " ".join(trace.flushed)) == (edges, flushed)
