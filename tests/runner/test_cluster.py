import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import threading
import time
from collections import Counter
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

import psutil
import pytest
from cli_kit import run_here
from identifier_kit import exact_tool, write_music
from suite_kit import is_alive, lines_of, wait_until, write, write_audio, write_program, write_suite

import earbench
from earbench.cluster import Cluster, connection, dispatcher
from earbench.commands.identifiers.robustness.run import run_robustness
from earbench.commands.shared.suite_cases import make_cases
from earbench.commands.suites.test import load_suite_file, run_suite
from earbench.errors import EarbenchError, ToolError
from earbench.fingerprint import Index
from earbench.runner import group_into_jobs
from earbench.runner.cluster import ClusterExecutor
from earbench.runs import RunStore

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")]

COMMAND = [sys.executable, "-P", "-m", "earbench"]
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
BIRD = r"printf '0.1\t0.2\tbird\n'"
# Forks a worker for each line that it reads, which is far cheaper than starting one.
WORKER_FACTORY = """
    import asyncio, json, os, signal, sys
    import distributed, earbench.runner.cluster

    async def work(address, folder, threads=1, version=None, **options):
        os.chdir(folder)
        earbench.cluster.session.VERSION = version or earbench.cluster.session.VERSION
        options |= {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "dashboard": False}
        async with distributed.Worker(
            address, nthreads=threads, local_directory=folder, memory_limit=0, **options
        ) as worker:
            print(os.getpid(), flush=True)
            await worker.finished()

    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in sys.stdin:
        if not os.fork():
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            asyncio.run(work(**json.loads(line)))
            os._exit(0)
"""


@contextmanager
def running(words, **options):
    with subprocess.Popen(words, start_new_session=True, text=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def dask_scheduler(folder):
    file = folder / "scheduler.json"
    words = [sys.executable, "-m", "dask", "scheduler", "--port", "0", "--scheduler-file", file]
    with running([*words, *LOOPBACK], stderr=subprocess.DEVNULL):
        wait_until(lambda: file.exists() and file.read_text().endswith("}"))
        yield json.loads(file.read_text())["address"]


class Relay:
    """A way to a scheduler that can be cut. Its port stays bound, since Dask tries again."""

    def __init__(self, address):
        self._far = "127.0.0.1", int(address.rpartition(":")[2])
        self._door = socket.create_server(("127.0.0.1", 0))
        self.address = f"tcp://127.0.0.1:{self._door.getsockname()[1]}"
        self._ends, self._is_cut = [], False
        threading.Thread(target=self._admit, daemon=True).start()

    def cut(self):
        self._is_cut = True
        for end in self._ends:
            with suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def close(self):
        self._ends.append(self._door)
        self.cut()
        for end in self._ends:
            end.close()

    def _admit(self):
        with suppress(OSError):
            while near := self._door.accept()[0]:
                if self._is_cut:
                    near.close()
                    continue
                self._ends += [near, far := socket.create_connection(self._far)]
                for ends in ((near, far), (far, near)):
                    threading.Thread(target=self._carry, args=ends, daemon=True).start()

    def _carry(self, source, sink):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                sink.sendall(data)


class Farm:
    """A long-lived scheduler, and workers that nothing restarts."""

    def __init__(self, address, factory, folder):
        self.address, self._factory, self.folder = address, factory, folder
        self.pids = []

    def add(self, count=1, **options):
        for _ in range(count):
            options = {"address": self.address, "folder": str(self.folder)} | options
            print(json.dumps(options), file=self._factory.stdin, flush=True)
            self.pids.append(int(self._factory.stdout.readline()))
        return self

    def leftovers(self):
        """The workers' child processes, and their temporary folders."""
        children = [
            x for pid in filter(is_alive, self.pids) for x in psutil.Process(pid).children()
        ]
        return [x for x in children if is_alive(x.pid)] + list(self.folder.glob("earbench-*"))

    def clear(self):
        for pid in filter(is_alive, self.pids):
            os.kill(pid, signal.SIGKILL)
        wait_until(lambda: not any(map(is_alive, self.pids)))
        self.pids = []


@pytest.fixture(scope="module")
def _farm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("farm")
    words = [sys.executable, "-P", write(folder / "factory.py", WORKER_FACTORY)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    environment = os.environ | {"TMPDIR": str(folder), "OPENBLAS_NUM_THREADS": "1"}
    with running(words, env=environment, **pipes) as factory, dask_scheduler(folder) as address:
        yield Farm(address, factory, folder)


@pytest.fixture
def farm(_farm):
    yield _farm
    _farm.clear()


def recordings(folder, count):
    for number in range(count):
        write_audio(folder / f"{number}.wav", seed=number)


def script_suite(folder, script, count):
    """`$NAME` is the recording's, and `$HERE` the suite's folder."""
    recordings(folder, count)
    write_program(folder / "tool", f'HERE="{folder}"; NAME=$(basename "$1")\n{script}\n{BIRD}')
    tests = [{"file": "*.wav", "expect": [{"label": "bird"}]}]
    return write_suite(folder, {"t": {"executable": "./tool", "command": "{source}"}}, tests)


def results(run):
    """All but what was timed, and the digest of where each tool's files were seen."""
    cases = [replace(case, timing=None, command=None, inputs="").to_json() for case in run.cases]
    timed = ("realtime_factor", "wall_s", "cpu_s", "rss_mb")
    figures = [x for x in run.measurements if not x.metric.endswith(timed)]
    return run.status, cases, figures


def listening(process):
    family = [process, *process.children(recursive=True)]
    sockets = [x for member in family for x in member.net_connections() if x.status == "LISTEN"]
    return [x.laddr for x in sockets]


def test_every_kind_of_tool_gives_the_results_of_one_machine(farm, tmp_path):
    write_music(tmp_path / "music", 2, seconds=4)
    write_audio(tmp_path / "hum.wav")
    write(tmp_path / "saved" / "tune 0.txt", "0.1\t0.2\tbird\n")
    write_program(tmp_path / "tool", BIRD)
    write(
        tmp_path / "mine.py",
        """
        def detect(samples, sample_rate):
            return [{"start": 0.1, "end": 0.2, "label": "bird", "score": float(samples.std())}]
        """,
    )
    tools = {
        "program": {"executable": "./tool", "command": "{source}"},
        "python": {"python": "mine.py:detect"},
        "saved": {"results": "saved"},
        "ours": {"builtin": "fingerprint", "references": "music/*.wav"},
        "exact": exact_tool(tmp_path, references="music/*.wav"),
    }
    tests = [{"file": x, "expect": [{"label": "bird"}]} for x in ("music/*.wav", "broken.wav")]
    write(tmp_path / "broken.wav", "no audio")
    suite = write_suite(tmp_path, tools, tests)
    spread = run_suite(suite, cluster=farm.add(threads=2).address)
    assert results(spread) == results(run_suite(suite, jobs=1))
    assert {case.tool for case in spread.cases if len(case.found)} == set(tools)
    noisy = {"tools": ["python"], "conditions": [f"noise:snr_db=20,0,file={tmp_path}/hum.wav"]}
    spread = run_suite(suite, cluster=farm.address, **noisy)
    assert results(spread) == results(run_suite(suite, jobs=1, **noisy))
    assert len({case.found.score[0] for case in spread.cases if len(case.found)}) == 6
    assert farm.leftovers() == []
    assert not list(RunStore().home.glob("earbench-*"))


def test_a_synthesizer_gives_the_results_of_one_machine(farm, tmp_path):
    recordings(tmp_path, 2)
    tools = {"copy": {"executable": "cat", "command": "{source}", "returns": "audio"}}
    suite = write_suite(tmp_path, tools, [{"file": "*.wav"}], measures=["loudness"])
    spread = run_suite(suite, cluster=farm.add().address)
    kept = [Path(case.result["files"][1]["path"]) for case in spread.cases]
    assert [path.exists() for path in kept] == [True, True]
    assert results(spread) == results(run_suite(suite, jobs=1))


def test_the_cache_is_shared_with_runs_on_one_machine(farm, tmp_path):
    suite = script_suite(tmp_path, 'echo "$NAME" >> "$HERE/log"', 3)
    run_suite(suite, cluster=farm.add().address, cache=True)
    for cluster in (None, farm.address):
        assert all(case.cached for case in run_suite(suite, cluster=cluster, cache=True).cases)
    assert len(lines_of(tmp_path / "log")) == 3


def test_robustness_stores_once_and_loses_nothing_with_a_worker(farm, tmp_path):
    music = write_music(tmp_path / "music", 4, seconds=5)
    tool = exact_tool(tmp_path)
    script = f"""
        echo "$3" >> "{tmp_path}/steps"
        if [ "$3" = query ] && rm "{tmp_path}/armed"; then kill -9 $PPID; fi
        exec "{tool["executable"]}" "$@"
    """
    tool["executable"] = str(write_program(tmp_path / "tool", script))
    write(tmp_path / "tools.yml", json.dumps({"tools": {"exact": tool}}))
    options = {"tools": [str(tmp_path / "tools.yml")], "query_seconds": 3, "conditions": ["echo"]}
    (tmp_path / "armed").touch()
    spread = run_robustness(music, cluster=farm.add(2).address, **options)
    assert Counter(lines_of(tmp_path / "steps"))["store"] == 1
    shutil.rmtree(RunStore().home)
    alone = run_robustness(music, jobs=1, **options)
    assert results(spread) == results(alone)
    assert [x["processor"] for x in spread.environment["workers"]] == [
        alone.environment["processor"]
    ]
    assert sum(map(is_alive, farm.pids)) == 1


def test_a_killed_worker_loses_nothing_and_leaves_no_tool(farm, tmp_path):
    script = """
        if [ "$NAME" = 7.wav ] && mkdir "$HERE/once"; then
            setsid sleep 600 & echo $PPID $$ $! > "$HERE/pids"; kill -9 $PPID; sleep 600
        fi
    """
    run = run_suite(script_suite(tmp_path, script, 20), cluster=farm.add(2).address)
    assert [case.status for case in run.cases] == ["passed"] * 20
    assert sorted(x.file for x in RunStore().load(run.id).cases) == sorted(
        f"{number}.wav" for number in range(20)
    )
    wait_until(lambda: not any(map(is_alive, (tmp_path / "pids").read_text().split())))


@pytest.mark.parametrize("threads", [1, 3])
def test_a_job_that_keeps_killing_workers_is_the_only_error(farm, tmp_path, threads):
    suite = script_suite(tmp_path, '[ "$NAME" != 3.wav ] || kill -9 $PPID; sleep 0.05', 12)
    run = run_suite(suite, cluster=farm.add(4, threads=threads).address)
    [broken] = [case for case in run.cases if case.status != "passed"]
    assert (broken.file, broken.duration, len(run.cases), run.exit_code) == ("3.wav", 0.5, 12, 3)
    assert "3 workers died" in broken.error.message


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_command_leaves_nothing_running_and_resumes(farm, tmp_path, number):
    script = """
        echo "$NAME" >> "$HERE/log"
        if [ "$NAME" = 1.wav ] && mkdir "$HERE/once"; then echo $$ > "$HERE/pid"; sleep 600; fi
    """
    suite, store = script_suite(tmp_path, script, 2), RunStore()
    with running([*COMMAND, "test", suite, "--cluster", farm.add(2).address]) as command:
        wait_until(lambda: lines_of(tmp_path / "pid") and store.load(store.heads()[0].id).cases)
        os.killpg(command.pid, number)
        assert command.wait() in (130, -signal.SIGKILL)
    if number == signal.SIGKILL:
        wait_until(lambda: not farm.leftovers())
    assert farm.leftovers() == []
    assert not is_alive(lines_of(tmp_path / "pid")[0])
    run = run_suite(suite, cluster=farm.address, resume=True)
    assert [case.status for case in run.cases] == ["passed"] * 2
    assert Counter(lines_of(tmp_path / "log")) == {"0.wav": 1, "1.wav": 2}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("0.wav", None, "cannot see .*0.wav. Every worker must"),
        ("0.wav", "same size", "sees a different file at .*0.wav"),
        ("model.bin", "other", "sees a different file at .*model.bin"),
        ("hum.wav", None, "cannot see .*hum.wav"),
        ("home", None, "cannot write to .* private index must lie .* EARBENCH_HOME"),
    ],
)
def test_what_a_worker_cannot_see_stops_the_run_before_it_starts(
    farm, tmp_path, monkeypatch, name, content, message
):
    ours, theirs, near = tmp_path / "ours", tmp_path / "theirs", Path("/proc/self/cwd")
    write_audio(ours / "0.wav")
    write_audio(ours / "hum.wav")
    write(ours / "model.bin", "first")
    shutil.copytree(ours, theirs)
    (theirs / name).unlink(missing_ok=True)
    if content:
        write_audio(theirs / name, seed=1) if name == "0.wav" else write(theirs / name, content)
    # These paths lead into each process's own working folder, as if it were another machine.
    monkeypatch.chdir(ours)
    monkeypatch.setenv("EARBENCH_HOME", str(near / "home"))
    suite = script_suite(tmp_path, 'touch "$HERE/ran"', 0)
    steps = {"store": "{source}", "query": f"{{source}} {near}/model.bin"}
    tool = {"executable": "./tool", **steps, "references": str(write_audio(tmp_path / "a.wav"))}
    change = f"noise:snr_db=20,file={near}/hum.wav"
    write_suite(tmp_path, {"t": tool}, [{"file": f"{near}/0.wav"}], conditions=[change])
    farm.add(folder=str(ours)).add(folder=str(theirs))
    with pytest.raises(EarbenchError, match=f"worker tcp://127.0.0.1:.* {message}") as caught:
        run_suite(suite, cluster=farm.address)
    assert caught.value.exit_code == 2
    assert (RunStore().heads(), (tmp_path / "ran").exists(), farm.leftovers()) == ([], False, [])


def test_another_version_is_refused_and_gets_no_work_if_it_comes_late(farm, caplog):
    with Cluster(farm.add().address) as cluster:
        farm.add(version="0.0.1").add()
        wait_until(lambda: "runs earbench 0.0.1" in caplog.text)
        used = set()
        wait_until(
            lambda: (
                used.update(x.result() for x in [cluster.submit(os.getpid) for _ in range(9)])
                or len(used) > 1
            )
        )
        assert used == {farm.pids[0], farm.pids[2]}
    with pytest.raises(EarbenchError, match=f"0.0.1, and this is {earbench.__version__}") as caught:
        Cluster(farm.address)
    assert caught.value.exit_code == 2


def test_jobs_are_drawn_only_as_workers_need_them(farm, tmp_path):
    write(tmp_path / "0.txt", "0.1\t0.2\tbird\n")
    recordings(tmp_path, 1)
    suite = write_suite(tmp_path, {"t": {"results": "0.txt"}}, [{"file": "0.wav"}])
    [case] = make_cases(load_suite_file(suite, RunStore()))
    drawn, positions, most_ahead = [], [], 0
    cases = (drawn.append(number) or case for number in range(2000))
    with closing(ClusterExecutor(farm.add().address)) as executor:
        for batch in executor.run(group_into_jobs(cases), serial=False):
            most_ahead = max(most_ahead, len(drawn) - len(positions))
            positions += [finished.position for finished in batch]
    assert sorted(positions) == list(range(2000))
    assert most_ahead <= 400


def test_a_file_that_keeps_killing_workers_fails_alone(farm, tmp_path):
    class Poisoned(Cluster):
        def submit(self, function, job):
            is_poison = job[0].path.endswith("1.wav")
            return super().submit(*((os._exit, 1) if is_poison else (function, job)))

    files = sorted(write_music(tmp_path, 3, seconds=3).iterdir())
    with Poisoned(farm.add(4).address) as cluster, Index() as index:
        outcomes = index.store(files, executor=cluster)
    assert [outcome.status for outcome in outcomes] == ["stored", "failed", "stored"]
    assert outcomes[1].error.startswith(f"{files[1]}: 3 workers died")


def test_a_local_cluster_listens_on_loopback_only_and_ends_with_the_command(tmp_path):
    suite = script_suite(tmp_path, 'echo $$ > "$HERE/pid"; sleep 600', 1)
    with running([*COMMAND, "test", suite, "--cluster", "local", "--jobs", "1"]) as command:
        wait_until(lambda: lines_of(tmp_path / "pid"))
        family = psutil.Process(command.pid).children(recursive=True)
        ports = listening(psutil.Process(command.pid))
        # The scheduler and the worker have two each, and the nanny one.
        assert [port.ip for port in ports] == ["127.0.0.1"] * 5
        command.kill()
    wait_until(lambda: not any(is_alive(process.pid) for process in family))


def test_the_cluster_of_these_tests_listens_on_loopback_only(farm):
    farm.add()
    assert {port.ip for port in listening(psutil.Process())} == {"127.0.0.1"}


def test_store_makes_the_index_of_one_machine(farm, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_music(tmp_path / "müsic", 3, seconds=4)
    write(tmp_path / "müsic" / "broken.wav", "no audio")
    words = "fingerprint", "store", "müsic", "--index"
    spread = run_here(*words, "spread", "--cluster", farm.add(2).address, code=2)
    assert spread.stderr == run_here(*words, "alone", code=2).stderr
    with Index(tmp_path / "spread") as one, Index(tmp_path / "alone") as other:
        assert one.tracks() == other.tracks()
        for track in one.tracks():
            assert one.query(track.path) == other.query(track.path) != []
    farm.add(folder=str(write_music(tmp_path / "far", 0)))
    words = "fingerprint", "store", "/proc/self/cwd/müsic", "--index", "none"
    assert "cannot see /proc/" in run_here(*words, "--cluster", farm.address, code=2).stderr
    assert not (tmp_path / "none").exists()


def test_a_scheduler_that_does_not_answer_is_explained(monkeypatch):
    monkeypatch.setattr(connection, "_CONNECT_WITHIN_S", 0.3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ToolError, match="no Dask scheduler answers"):
            Cluster(f"127.0.0.1:{deaf.getsockname()[1]}")


def test_a_worker_behind_a_firewall_is_explained(farm, monkeypatch):
    monkeypatch.setattr(connection, "_ANSWER_WITHIN_S", 3)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(EarbenchError, match=f"{address} cannot be reached from the scheduler"):
            Cluster(farm.add(contact_address=address).address)


def test_a_scheduler_without_workers_is_explained(farm, monkeypatch):
    monkeypatch.setattr(dispatcher, "_FIRST_WORKER_WITHIN_S", 0.3)
    with pytest.raises(ToolError, match=f"no workers.* dask worker {farm.address}"):
        Cluster(farm.address)


def test_losing_every_worker_ends_the_work(farm, monkeypatch):
    monkeypatch.setattr(dispatcher, "_WORKERLESS_FOR_S", 0.3)
    with Cluster(farm.add().address) as cluster, pytest.raises(ToolError, match="no worker"):
        cluster.submit(os._exit, 1).result()


def test_losing_the_scheduler_ends_the_work(farm, monkeypatch):
    monkeypatch.setattr(connection, "_CONNECT_WITHIN_S", 2)
    with closing(Relay(farm.add().address)) as relay, Cluster(relay.address) as cluster:
        call = cluster.submit(time.sleep, 600)
        relay.cut()
        with pytest.raises(ToolError, match="scheduler was lost"):
            call.result()


@pytest.mark.parametrize("address", ["", "8786", "tcp://127.0.0.1", "127.0.0.1:99999"])
def test_what_is_no_address_is_refused(address, monkeypatch):
    # Even if the check failed, nothing could connect.
    monkeypatch.delattr("distributed.Client")
    with pytest.raises(EarbenchError, match="no scheduler's address"):
        Cluster(address)


def test_without_dask_the_install_command_is_given(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(EarbenchError, match=r'pip install "\.\[cluster\]"'):
        Cluster("local")
