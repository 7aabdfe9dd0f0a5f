"""The run store needs neither shared memory nor working locks, and survives `kill -9`."""

import errno
import fcntl
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import pytest

from earbench import EarbenchError
from earbench.runs import CaseRecord, RecordingFacts, RunStore, new_run
from earbench.support import lock

VERSION_1 = next(Path(__file__).with_name("version-1").glob("home/runs/*.sqlite"))


def case(number):
    return CaseRecord(f"id{number}", "s", "t", f"{number}.wav", "x", "passed", RecordingFacts("a"))


def files(store):
    return sorted(path.suffix for path in (store.home / "runs").iterdir())


def ids(run):
    return [one.id for one in run.cases]


@pytest.fixture
def store():
    return RunStore()


@pytest.fixture
def killed(store):
    """A run of two cases whose process was killed, in the middle of writing a third."""
    script = """
import os
from earbench.runs import *
writer = RunStore().writer(new_run("test", "s", {}))
for n in (1, 0):
    writer.add([(n, CaseRecord(f"id{n}", "s", "t", "f", "x", "passed", RecordingFacts("a")))])
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == -9
    [run_id] = store.ids()
    with (store.home / "runs" / f"{run_id}.cases").open("a") as log:
        log.write('"id2"\t2\t{"id": "i')
    return run_id


def test_a_run_is_read_while_it_goes_on_and_ends_as_one_plain_file(store):
    run = new_run("test", "s", {})
    with store.writer(run) as writer:
        writer.add([(1, case(1)), (0, case(0))])
        assert files(store) == [".cases", ".lock", ".sqlite"]
        assert (store.load(run.id).status, ids(store.load(run.id))) == ("running", ["id0", "id1"])
        for forbidden in (lambda: store.writer(run), lambda: store.delete(run.id)):
            with pytest.raises(EarbenchError, match="still going on"):
                forbidden()
    assert files(store) == [".sqlite"]
    with closing(sqlite3.connect(store.home / "runs" / f"{run.id}.sqlite")) as database:
        assert database.execute("PRAGMA journal_mode").fetchone() == ("delete",)
        assert database.execute("SELECT count(*) FROM cases").fetchone() == (2,)


def test_a_killed_run_keeps_its_cases_and_goes_on(store, killed):
    run = store.load(killed)
    assert (run.status, ids(run)) == ("interrupted", ["id0", "id1"])
    with store.writer(replace(run, status="running")) as writer:
        writer.add([(2, case(2)), (1, case(1))])
        assert [one.id for one in writer.read_back()] == ["id1", "id2"]
        writer.drop_earlier()
    assert (ids(store.load(killed)), files(store)) == (["id1", "id2"], [".sqlite"])


def test_a_killed_run_is_named_and_deleted(store, killed):
    store.rename(killed, "half")
    run = store.load(store.find("half"))
    assert (run.status, ids(run)) == ("interrupted", ["id0", "id1"])
    store.delete(killed)
    assert files(store) == []


@pytest.mark.parametrize("has_locks", [True, False])
def test_another_machines_run_is_going_on_while_it_touches_its_lock(store, monkeypatch, has_locks):
    def flock(*_):
        # Each machine has locks of its own, or there are none.
        if not has_locks:
            raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", flock)
    monkeypatch.setattr(lock, "_HEARTBEAT_S", 0.01)
    run = new_run("test", "s", {})
    path = store.home / "runs" / f"{run.id}.lock"
    with store.writer(run):
        monkeypatch.setattr(lock, "_machine", lambda: b"another")
        os.utime(path, (0, 0))
        while not path.stat().st_mtime:
            time.sleep(0.01)
        assert store.load(run.id).status == "running"
        with pytest.raises(EarbenchError, match="still going on"):
            store.writer(run)
        left_behind = shutil.copytree(store.home, store.home.with_name("crashed"))
    os.utime(left_behind / "runs" / path.name, (0, 0))
    crashed = RunStore(left_behind)
    assert crashed.load(run.id).status == "interrupted"
    with crashed.writer(run):
        pass


def test_a_reader_never_misses_a_saved_case(store):
    run, done = new_run("test", "s", {}), []

    def write():
        for number in range(30):
            writer.add([(number, case(number))])
            done.append(number)
            if number % 3 == 0:
                writer.read_back()

    with store.writer(run) as writer:
        (thread := threading.Thread(target=write)).start()
        while thread.is_alive():
            assert len(done) <= len(store.load(run.id).cases)
    assert len(store.load(run.id).cases) == 30


def test_an_interrupted_run_of_version_1_opens_with_its_write_ahead_log(store, tmp_path):
    folder = store.home / "runs"
    folder.mkdir(parents=True)
    with closing(sqlite3.connect(shutil.copy(VERSION_1, tmp_path), isolation_level=None)) as old:
        old.execute("PRAGMA journal_mode = WAL")
        old.execute(
            "UPDATE parts SET json = json_set(json, '$.status', 'running') WHERE name = 'head'"
        )
        old.execute("DELETE FROM cases WHERE position >= 5")
        for path in tmp_path.glob("*.sqlite*"):
            shutil.copy(path, folder)
    (folder / VERSION_1.name).with_suffix(".lock").touch()
    before = {path: path.read_bytes() for path in folder.iterdir()}
    run = store.load(VERSION_1.stem)
    assert (run.status, len(run.cases), len(before)) == ("interrupted", 5, 4)
    assert {path: path.read_bytes() for path in folder.iterdir()} == before
    with store.writer(run) as writer:
        writer.add([(5, case(5))])
    assert (len(store.load(run.id).cases), files(store)) == (6, [".sqlite"])
    assert (folder / VERSION_1.name).read_bytes()[18] == 1
