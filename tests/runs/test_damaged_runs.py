"""A run that was damaged or edited is refused by name, and hides no other run."""

import json
import sqlite3
from contextlib import closing
from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

from earbench import EarbenchError, find_run
from earbench.runs import RunStore

EXPORTED = Path(__file__).with_name("version-1") / "run.json"


@pytest.mark.parametrize(
    ("place", "value", "reason"),
    [
        (["command"], [1], "Run has a wrong `command`"),
        (["started"], "dawn", "Invalid isoformat"),
        (["environment", "cores"], float("nan"), "Out of range"),
        (["measurements", 0, "interval"], [0.5], "Measurement has a wrong `interval`"),
        (["measurements", 0, "where", "tool"], [], "Measurement has a wrong `where`"),
        (["requirements", 0, "passed"], "no", "Requirement has a wrong `passed`"),
        (["cases", 0], [], "AttributeError"),
        (["cases", 0, "audio", "duration"], "1", "RecordingFacts has a wrong `duration`"),
        (["cases", 0, "excerpt"], [1], "a start and an end"),
    ],
)
def test_a_wrong_value_in_an_exported_run_is_named(tmp_path, place, value, reason):
    data = json.loads(EXPORTED.read_text())
    reduce(getitem, place[:-1], data)[place[-1]] = value
    (tmp_path / "run.json").write_text(json.dumps(data))
    with pytest.raises(EarbenchError, match=f"run.json: this is not a whole .*{reason}"):
        find_run(tmp_path / "run.json")


@pytest.mark.parametrize(
    ("change", "listed"),
    [
        ("UPDATE parts SET json = '[]' WHERE name = 'head'", 1),
        ("UPDATE parts SET json = json_set(json, '$.started', 5) WHERE name = 'head'", 1),
        ("UPDATE cases SET json = json_set(json, '$.tool', json('[]'))", 2),
    ],
)
def test_a_damaged_stored_run_is_refused_and_the_others_are_listed(change, listed):
    store, run = RunStore(), find_run(EXPORTED)
    for run.id in ("whole", "damaged"):
        store.save(run)
    with closing(sqlite3.connect(store.home / "runs" / "damaged.sqlite")) as database, database:
        database.execute(change)
    with pytest.raises(EarbenchError, match=r"damaged\.sqlite: "):
        store.load("damaged")
    assert len(store.heads()) == listed
