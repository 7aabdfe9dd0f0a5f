"""A run's cases are read from its file when they are asked for, and behave as a list of them."""

import json
import pickle
import random
from collections import Counter
from dataclasses import replace

import pytest

from earbench import EarbenchError
from earbench.core.events import Events
from earbench.runs import CaseRecord, Cases, Problem, RecordingFacts, RunStore, new_run
from earbench.support.secrets.masker import KNOWN, Secret


def records(count):
    rng = random.Random(0)
    for number in range(count):
        status = rng.choice(["passed", "scored", "failed", "error"])
        error = Problem(rng.choice(["input", "tool"]), "broke") if status == "error" else None
        suite, tool = rng.choice(["owls", "b'at\"s ü"]), rng.choice("xyz")
        facts, step = RecordingFacts("a", duration=number / 7), rng.choice([None, "store"])
        yield CaseRecord(
            f"id{number}", suite, "t", "f", tool, status, facts, step=step, error=error
        )


def ids(cases):
    return [case.id for case in cases]


@pytest.fixture(params=["small", "large"])
def store(request, monkeypatch):
    """A large run is read from its file, and a small one from a copy in memory."""
    if request.param == "large":
        monkeypatch.setattr("earbench.runs.files.SMALL_BYTES", 0)
        monkeypatch.setattr("earbench.runs.cases.SMALL_BYTES", 0)
    return RunStore()


def saved(store, cases):
    run = new_run("test", "s", {})
    with store.writer(run) as writer:
        writer.add(reversed(list(enumerate(cases))))
        run.conclude()
    return run


def test_selections_agree_with_those_from_a_list(store):
    plain = list(records(200))
    cases = saved(store, plain).cases
    assert (len(cases), cases[-1].id, ids(cases[5:9])) == (200, "id199", ids(plain[5:9]))
    with pytest.raises(IndexError):
        cases[200]
    chosen = cases.where(tool={"x", "y"}, step=None)
    wanted = [case for case in plain if case.tool != "z" and not case.step]
    assert ids(chosen) == ids(wanted)
    assert ids(cases.without(chosen)) == ids(case for case in plain if case not in wanted)
    groups = {}
    for case in wanted[3:]:
        groups.setdefault((case.suite, case.status), []).append(case.id)
    found = chosen[3:].grouped("suite", "status")
    assert [(key, ids(part)) for key, part in found.items()] == list(groups.items())
    assert chosen.statuses() == Counter(case.status for case in wanted)
    failing = sorted((case for case in plain if case.exit_code), key=lambda x: -x.exit_code)
    assert ids(cases.failures()) == ids(failing)
    assert list(chosen.values("audio.duration")) == [[case.duration] for case in wanted]
    assert cases.where(tool="none") == cases[[]] == []
    assert cases[[]].grouped("tool") == Cases().grouped("tool") == {}


def test_a_run_keeps_its_cases_when_its_file_is_renamed_and_deleted(store):
    run = saved(store, records(50))
    loaded = store.load(run.id)
    store.rename(run.id, "baseline")
    store.delete(run.id)
    for kept in (run, loaded, pickle.loads(pickle.dumps(run))):
        assert kept.to_json()["cases"] == [case.to_json() for case in records(50)]
        assert json.loads("".join(kept.json_pieces())) == kept.to_json()
        assert (ids(kept.cases), kept.exit_code) == (ids(records(50)), 3)


def test_cases_are_measured_before_masking_and_are_never_returned_or_saved_so(store):
    first, second = records(2)
    KNOWN.add([Secret("Zq7Xw9Kp41", is_certain=True)])
    first = replace(first, found=Events.from_columns(start=[0], label=["Zq7Xw9Kp41"]))
    run = new_run("test", "s", {})
    with store.writer(run) as writer:
        writer.add([(0, replace(first, warnings=["refused Lm3Vb8Rt52"]))])
        # This secret becomes known only when the first case is saved already.
        writer.add([(1, replace(second, command="tool --api-key Lm3Vb8Rt52"))])
        run.cases = writer.read_back()
        assert run.cases[0].found.label[0] == "Zq7Xw9Kp41"
    on_disk = b"".join(path.read_bytes() for path in (store.home / "runs").iterdir())
    for text in (json.dumps(run.to_json()).encode(), on_disk):
        assert b"Zq7Xw9Kp41" not in text
        assert b"Lm3Vb8Rt52" not in text


def test_a_damaged_case_is_named(store):
    run = saved(store, records(3))
    path = store.home / "runs" / f"{run.id}.sqlite"
    path.write_bytes(path.read_bytes().replace(b'"checks"', b'"cheeks"'))
    with pytest.raises(EarbenchError, match=rf"{run.id}.sqlite: .*a case is damaged"):
        store.load(run.id).cases[0]
