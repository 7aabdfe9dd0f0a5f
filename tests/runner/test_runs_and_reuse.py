"""Saving as cases finish, resuming, caching and downloading."""

import hashlib
import http.server
import json
import os
import pickle
import signal
import subprocess
import threading
from functools import partial

import pytest
from suite_kit import (
    PYTHON,
    is_alive,
    lines_of,
    statuses,
    value,
    wait_until,
    write,
    write_audio,
    write_program,
    write_suite,
)

from earbench.commands.shared.suite_cases import make_cases
from earbench.commands.suites.demo.run import write_demo
from earbench.commands.suites.test import load_suite_file, run_suite
from earbench.errors import EarbenchError
from earbench.runner import group_into_jobs
from earbench.runs import Run, RunStore

LOGGING = r"""
    basename "$1" >> "$2"
    case $1 in *[4-9].wav) [ -e "$3/hang" ] && { echo $$ >> "$3/pids"; sleep 600; };; esac
    printf '1\t2\towl\n'
"""


def logging_suite(folder, count=8, **tool):
    for number in range(count):
        write_audio(folder / f"{number}.wav", seed=number)
    write_program(folder / "tool.sh", LOGGING)
    tool = {"executable": "./tool.sh", "command": "{source} {ConfigDir}/calls {ConfigDir}"} | tool
    return write_suite(folder, {"t": tool}, [{"file": "*.wav", "expect": [{"label": "owl"}]}])


def new_calls(folder):
    calls = sorted(lines_of(folder / "calls"))
    (folder / "calls").unlink(missing_ok=True)
    return calls


def interrupt(folder, number, jobs):
    """Stop a run once its first four cases are saved and its workers hang."""
    (folder / "hang").touch()
    (folder / "calls").touch()
    (scratch := folder / "scratch").mkdir()
    command = [PYTHON, "-m", "earbench", "test", "suite.yml", "--jobs", str(jobs)]
    process = subprocess.Popen(command, cwd=folder, env=os.environ | {"TMPDIR": str(scratch)})
    store = RunStore()
    wait_until(lambda: len(lines_of(folder / "pids")) == jobs)
    wait_until(lambda: len(store.load(store.find("last")).cases) == 4)
    assert store.heads()[0].status == "running"
    process.send_signal(number)
    assert process.wait(30) == (-9 if number == signal.SIGKILL else 130)
    wait_until(lambda: not any(map(is_alive, lines_of(folder / "pids"))))
    wait_until(lambda: not list(scratch.iterdir()))
    wait_until(lambda: store.heads()[0].status == "interrupted")
    (folder / "hang").unlink()
    write(folder / "calls", "")
    return store.heads()[0]


@pytest.mark.parametrize(
    ("number", "jobs"),
    [(signal.SIGINT, 2), (signal.SIGKILL, 2), (signal.SIGKILL, 1), (signal.SIGTERM, 1)],
)
def test_resume_runs_only_what_is_left(tmp_path, number, jobs):
    suite = logging_suite(tmp_path)
    stopped = interrupt(tmp_path, number, jobs)
    run = run_suite(suite, resume=True)
    assert new_calls(tmp_path) == ["4.wav", "5.wav", "6.wav", "7.wav"]
    assert (run.id, run.status, value(run, "true_positives")) == (stopped.id, "passed", 8)
    assert [head.id for head in RunStore().heads()] == [run.id]
    assert len(RunStore().load(run.id).cases) == 8


@pytest.mark.parametrize(("changed", "rerun"), [("0.wav", 5), ("tool.sh", 8), ("model.bin", 8)])
def test_resume_does_not_keep_what_has_gone_stale(tmp_path, changed, rerun):
    write(tmp_path / "model.bin", "weights")
    command = "{source} {ConfigDir}/calls {ConfigDir} --model={ConfigDir}/model.bin"
    suite = logging_suite(tmp_path, command=command)

    def stop_halfway(done, total):
        if done >= 4:
            raise KeyboardInterrupt

    (tmp_path / "hang").touch()
    (tmp_path / "calls").touch()
    with pytest.raises(KeyboardInterrupt):
        run_suite(suite, jobs=1, progress=stop_halfway)
    (tmp_path / "hang").unlink()
    write(tmp_path / "calls", "")
    with (tmp_path / changed).open("ab") as file:
        file.write(b"\n\n")
    run_suite(suite, resume=True)
    assert len(new_calls(tmp_path)) == rerun


def test_two_runs_at_once_are_both_whole(tmp_path):
    logging_suite(tmp_path, count=30)
    command = [PYTHON, "-m", "earbench", "test", "suite.yml", "-q", "--json", "--resume"]
    processes = [subprocess.Popen(command, cwd=tmp_path) for _ in range(2)]
    assert [process.wait(120) for process in processes] == [0, 0]
    store = RunStore()
    assert [len(store.load(head.id).cases) for head in store.heads()] == [30, 30]
    assert len(list(tmp_path.glob("*_results.json"))) == 2


def test_cases_really_run_side_by_side(tmp_path):
    script = (
        'touch "$1.here"; until [ -e "$2/0.wav.here" -a -e "$2/1.wav.here" ]; do sleep 0.01; done'
    )
    suite = logging_suite(tmp_path, 2, command="{source} {ConfigDir}", timeout=20)
    write_program(tmp_path / "tool.sh", script + r"; printf '1\t2\towl\n'")
    assert run_suite(suite, jobs=2).status == "passed"


def test_the_cache_follows_content_definition_and_files_and_keeps_no_timings(tmp_path):
    write(tmp_path / "model.bin", "weights")
    write(tmp_path / "lib" / "data", "table")
    command = "{source} {ConfigDir}/calls {ConfigDir} {ConfigDir}/model.bin"
    suite = logging_suite(tmp_path, 2, command=command, depends=["lib"])

    def calls():
        run_suite(suite, cache=True)
        return len(new_calls(tmp_path))

    assert calls() == 2
    (tmp_path / "0.wav").touch()
    (tmp_path / "model.bin").touch()
    again = run_suite(suite, cache=True)
    assert (new_calls(tmp_path), again.status) == ([], "passed")
    assert [(case.cached, case.timing) for case in again.cases] == [(True, None)] * 2
    assert value(again, "realtime_factor") is None
    write_audio(tmp_path / "1.wav", seed=99)
    assert calls() == 1
    for name in ("model.bin", "lib/data", "tool.sh"):
        with (tmp_path / name).open("a") as file:
            file.write("\n")
        assert calls() == 2, name
    suite.write_text(suite.read_text().replace("model.bin", "model.bin -x"))
    assert calls() == 2
    suite.write_text(suite.read_text().replace("owl", "wren"))
    assert (run_suite(suite, cache=True).status, new_calls(tmp_path)) == ("failed", [])


def test_errors_are_not_cached(tmp_path):
    write_audio(tmp_path / "a.wav")
    tools = {"t": {"executable": "sh", "command": ["-c", 'test -n "$MENDED"']}}
    suite = write_suite(tmp_path, tools, [{"file": "a.wav"}])
    assert run_suite(suite, cache=True).status == "error"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MENDED", "yes")
        assert run_suite(suite, cache=True).status == "passed"


def test_last_failed_and_selection(tmp_path):
    suite = logging_suite(tmp_path, 3)
    (tmp_path / "1.wav").write_bytes(b"")
    run_suite(suite)
    write_audio(tmp_path / "1.wav")
    assert statuses(run_suite(suite, last_failed=True)) == {"1.wav": "passed"}
    assert list(statuses(run_suite(suite, keyword="2.WAV"))) == ["2.wav"]
    assert list(statuses(run_suite(suite, keyword="not 2.wav"))) == ["0.wav", "1.wav"]
    with pytest.raises(EarbenchError, match="selects no case"):
        run_suite(suite, keyword="absent")
    with pytest.raises(EarbenchError, match="Did you mean 't'"):
        run_suite(suite, tools=["tt"])


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    handler = partial(Handler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as httpd:
        threading.Thread(target=httpd.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{httpd.server_port}", requests
        httpd.shutdown()


def test_a_uri_is_downloaded_once_and_checked(tmp_path, server):
    address, requests = server
    digest = hashlib.sha256(write_audio(tmp_path / "served" / "a.wav").read_bytes()).hexdigest()
    write_audio(tmp_path / "here.wav")
    tests = [
        {"uri": f"{address}/a.wav", "checksum": f"sha256:{digest}"},
        {"uri": f"{address}/a.wav?wrong", "sha256": "0" * 64},
        {"uri": f"{address}/absent.wav"},
        {"uri": f"{address}/unused.wav", "file": "here.wav"},
    ]
    suite = write_suite(
        tmp_path, {"one": {"executable": "true"}, "two": {"executable": "true"}}, tests
    )
    for _ in range(2):
        good, wrong, absent, local = run_suite(suite).cases[::2]
    assert (good.audio.digest, local.status) == (digest, "passed")
    assert f"the checksum is sha256:{digest}" in wrong.error.message
    assert "404" in absent.error.message
    assert (requests.count("/a.wav"), requests.count("/unused.wav")) == (1, 0)


def test_a_uri_without_a_checksum_is_fetched_again_once_it_has_changed(tmp_path, server):
    address, _ = server
    served = write_audio(tmp_path / "served" / "a.wav")
    suite = write_suite(tmp_path, {"t": {"executable": "true"}}, [{"uri": f"{address}/a.wav"}])
    assert [run_suite(suite, cache=True).cases[0].cached for _ in range(2)] == [False, True]
    write_audio(served, seconds=1)
    [case] = run_suite(suite, cache=True).cases
    assert (case.cached, case.audio.duration) == (False, 1)


def test_a_variable_in_a_uri_reaches_only_the_server(tmp_path, server, monkeypatch):
    address, requests = server
    write_audio(tmp_path / "served" / "a.wav")
    monkeypatch.setenv("PASS", "Zq7Xw9Kp41")
    tests = [{"uri": f"{address}/{name}.wav?p={{env:PASS}}"} for name in ("a", "absent")]
    run = run_suite(write_suite(tmp_path, {"t": {"executable": "true"}}, tests), cache=True)
    assert [case.status for case in run.cases] == ["passed", "error"]
    assert "/a.wav?p=Zq7Xw9Kp41" in requests
    stored = [path for path in RunStore().home.rglob("*") if path.is_file()]
    recorded = [json.dumps(run.to_json()).encode(), *map(bytes, stored)]
    recorded += [path.read_bytes() for path in stored]
    assert not any(b"Zq7Xw9Kp41" in text for text in recorded)


def test_jobs_are_picklable_and_runs_survive_json_and_the_store(tmp_path):
    suite = write_demo(tmp_path / "demo")
    jobs = list(group_into_jobs(make_cases(load_suite_file(suite, RunStore()))))
    copies = pickle.loads(pickle.dumps(jobs))
    assert [job.cases[0][1].id for job in copies] == [job.cases[0][1].id for job in jobs]
    run = run_suite(suite)
    text = json.dumps(run.to_json(), allow_nan=False, sort_keys=True)
    for again in (Run.from_json(json.loads(text)), RunStore().load(run.id)):
        assert json.dumps(again.to_json(), sort_keys=True) == text
    with pytest.raises(EarbenchError, match="format version 3"):
        Run.from_json(json.loads(text) | {"format_version": 3})


@pytest.mark.parametrize(
    "script", ["cat <'{ConfigDir}/m.txt'", "cd '{ConfigDir}' && cat m.txt; true"]
)
def test_the_cache_sees_files_named_inside_a_script(tmp_path, script):
    folder = write_audio(tmp_path / "work" / "a.wav").parent
    tools = {"t": {"executable": "sh", "command": ["-c", script]}}
    suite = write_suite(folder, tools, [{"file": "a.wav", "expect": [{"label": "owl"}]}])
    for label, status in (("owl", "passed"), ("dog", "failed")):
        write(folder / "m.txt", f"1\t2\t{label}\n")
        assert run_suite(suite, cache=True).status == status


def test_last_failed_remembers_what_a_partial_run_left_out(tmp_path):
    suite = logging_suite(tmp_path, 3)
    for name in ("1.wav", "2.wav"):
        (tmp_path / name).write_bytes(b"")
    run_suite(suite)
    write_audio(tmp_path / "1.wav")
    assert list(statuses(run_suite(suite, keyword="0.wav or 1.wav and not 2.wav"))) == [
        "0.wav",
        "1.wav",
    ]
    assert list(statuses(run_suite(suite, last_failed=True))) == ["2.wav"]
