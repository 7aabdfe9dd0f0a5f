"""A cluster and ssh targets on a network of their own, where a cable is pulled in mid-run."""

import os
import shutil
import subprocess
import sys
from collections import Counter

import pytest
from batch_kit import accuracy, classifier_spec, figure, write_items
from device_kit import open_folder
from network_kit import Network, start_sshd
from suite_kit import counts, lines_of, wait_until, write, write_audio, write_program, write_suite

from earbench import find_run, run_suite

pytestmark = pytest.mark.slow

RECORDINGS = 8
# Each machine's second start waits until the test says that the cable has been pulled.
PAUSE = """
    host=$(uname -n)
    echo "$host ${1##*/}" >>/mnt/starts
    if [ "$(grep -c "^$host " /mnt/starts)" = 2 ]; then
        : >/mnt/$host-is-midway
        until [ -f /mnt/cut ]; do sleep 0.1; done
    fi
"""
# What it hears depends on every byte of the recording.
DETECTOR = r"""printf '0.%s\t0.9\tbird\n' $(($(cksum <"$1" | cut -d ' ' -f 1) % 9))"""
# The shortest that Dask allows. Its default is 30 s.
SHORT_DASK_TIMEOUT = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__TCP": "11s"}
SHORT_SSH_TIMEOUTS = "-o ServerAliveInterval=1 -o ServerAliveCountMax=1 -o ConnectTimeout=3"
NO_DASHBOARD = "--no-dashboard", "--dashboard-address", "127.0.0.1:0"


class Lab:
    """The user's machine, with a project in `site`. The others have `events` as /mnt."""

    def __init__(self, network, folder, monkeypatch):
        self.network, self.folder = network, folder
        self.site, self.events = folder / "site", folder / "events"
        write(self.events / "starts", "").chmod(0o666)
        self.events.chmod(0o777)
        monkeypatch.setenv("EARBENCH_HOME", str(self.site / ".earbench"))
        monkeypatch.setenv("PATH", f"{folder}/bin{os.pathsep}{os.environ['PATH']}")
        self.desk = network.add("desk")

    def add(self, name):
        machine = self.network.add(name)
        machine.shell(f"mount -B {self.events} /mnt")
        return machine

    def suite(self):
        """Return a suite, and the results that it has on one machine."""
        for number in range(RECORDINGS):
            write_audio(self.site / f"{number}.wav", seconds=1, seed=number)
            write(self.site / f"{number}.txt", "0.1\t0.45\tbird\n")
        write_program(self.site / "tool", DETECTOR)
        tools = {"t": {"executable": "./tool", "command": "{source}"}}
        more = {"include_tests": [{"from": "*.txt"}], "require": {"recall": ">0"}}
        suite = write_suite(self.site, tools, [], **more)
        alone = run_suite(suite, jobs=1)
        assert 0 < counts(alone)[0] < RECORDINGS
        shutil.rmtree(self.site / ".earbench")
        write_program(self.site / "tool", PAUSE + DETECTOR)
        return suite, results(alone)

    def add_device(self, name):
        """It sees nothing of the project. Each time that ssh gives up, `gave-up` gets a line."""
        device = self.add(name)
        device.shell(f"mount -t tmpfs -o mode=777 none {self.site}")
        with (self.folder / "ssh_config").open("a") as config:
            config.write(start_sshd(device, self.folder / name))
        real = shutil.which("ssh", path=os.environ["PATH"].partition(os.pathsep)[2])
        script = f"""
            {real} -F {self.folder}/ssh_config {SHORT_SSH_TIMEOUTS} "$@" && exit
            [ ! -f {self.events}/cut ] || echo >>{self.events}/gave-up; exit 255
        """
        write_program(self.folder / "bin" / "ssh", script)
        return device, f"ssh://{name}{self.site}"

    def earbench(self, *words):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        command = "env", "-C", self.site, sys.executable, "-P", "-m", "earbench"
        return self.desk.start(*command, *words, **pipes)

    def cut_midway(self, machine, command):
        is_midway = (self.events / f"{machine.name}-is-midway").exists
        wait_until(lambda: is_midway() or command.poll() is not None, 200)
        assert is_midway(), command.stdout.read()
        self.network.cut(machine)
        (self.events / "cut").touch()

    def starts(self, machine):
        rows = map(str.split, lines_of(self.events / "starts"))
        return [name for host, name in rows if host == machine.name]


@pytest.fixture
def lab(monkeypatch):
    with open_folder() as folder, Network() as network:
        yield Lab(network, folder, monkeypatch)


def finished(command, code=0):
    printed = command.communicate(timeout=300)[0]
    assert (command.returncode, "Traceback" in printed) == (code, False), printed
    return find_run()


def results(run):
    """Every case and figure, but for times and the target's name."""
    cases = [(x.file, x.status, x.found.to_json(), x.counts) for x in run.cases]
    timed = ("realtime_factor", "wall_s", "cpu_s", "rss_mb")
    figures = [
        (x.metric, x.where | {"target": None}, x.value, x.interval)
        for x in run.measurements
        if not x.metric.endswith(timed)
    ]
    return cases, figures


def test_a_cluster_that_loses_a_link_gives_one_machines_figures(lab):
    suite, alone = lab.suite()
    dask, quiet = (sys.executable, "-m", "dask"), {"stderr": subprocess.DEVNULL}
    environment = os.environ | SHORT_DASK_TIMEOUT | {"TMPDIR": str(lab.site)}
    scheduler, *workers = map(lab.add, ("scheduler", "one", "two"))
    scheduler.shell(f"mount -t tmpfs none {lab.site}")
    words = "scheduler", "--host", scheduler.address, *NO_DASHBOARD
    scheduler.start(*dask, *words, env=environment, **quiet)
    address, logs = f"tcp://{scheduler.address}:8786", []
    for worker in workers:
        # It has copies of the project's files, and no view of the originals or of the runs.
        copy = shutil.copytree(lab.site, lab.folder / worker.name, copy_function=shutil.copy)
        worker.shell(f"mount -B {copy} {lab.site}")
        words = "worker", address, "--nthreads", 1, "--no-nanny", *NO_DASHBOARD
        logs.append(lab.folder / f"{worker.name}.log")
        with logs[-1].open("w") as log:
            worker.start(*dask, *words, env=environment, stderr=log)
    wait_until(lambda: all("Registered to" in log.read_text() for log in logs), 200)

    command = lab.earbench("test", suite, "--cluster", address)
    lab.cut_midway(workers[0], command)
    assert results(finished(command)) == alone
    kept, lost, *_ = lab.starts(workers[0])
    others = Counter(lab.starts(workers[1]))
    assert others == {f"{n}.wav": 1 for n in range(RECORDINGS) if f"{n}.wav" != kept}
    assert lost in others


def test_an_ssh_link_that_comes_back_neither_loses_nor_repeats_a_program(lab):
    suite, alone = lab.suite()
    device, address = lab.add_device("recorder")
    command = lab.earbench("test", suite, "--target", address)
    lab.cut_midway(device, command)
    wait_until((lab.events / "gave-up").exists)
    lab.network.restore(device)
    assert results(finished(command)) == alone
    assert sorted(lab.starts(device)) == [f"{number}.wav" for number in range(RECORDINGS)]
    device.shell(f'[ -z "$(ls -A {lab.site})" ]')


def test_a_device_that_stays_away_shrinks_no_denominator_and_the_run_resumes(lab, monkeypatch):
    suite, alone = lab.suite()
    (lost, first), (other, second) = map(lab.add_device, ("one", "two"))
    monkeypatch.setenv("EARBENCH_RECONNECT_S", "2")
    words = "test", suite, "--target", first, "--target", second, "--shard"
    lab.cut_midway(lost, command := lab.earbench(*words))
    broken = finished(command, code=3)
    assert [bool(case.error) for case in broken.cases] == [True, False] * (RECORDINGS // 2)
    assert sum(counts(broken)[:2]) == RECORDINGS

    lab.network.restore(lost)
    monkeypatch.delenv("EARBENCH_RECONNECT_S")
    resumed = finished(lab.earbench(*words, "--resume"))
    assert (resumed.id, results(resumed)) == (broken.id, alone)
    assert sorted(lab.starts(other)) == [f"{number}.wav" for number in range(1, RECORDINGS, 2)]
    lost.shell(f'[ -z "$(ls -A {lab.site})" ]')


def test_a_second_device_takes_over_the_batches_of_one_that_stays_away(lab, monkeypatch):
    ranks = write_items(lab.site / "data", 24)
    spec = classifier_spec(lab.site, 6, before=PAUSE)
    (lost, first), (other, second) = map(lab.add_device, ("one", "two"))
    monkeypatch.setenv("EARBENCH_RECONNECT_S", "2")
    command = lab.earbench("batch", spec, "--target", first, "--target", second, "--shard")
    lab.cut_midway(lost, command)
    run = finished(command)
    figures = [figure(run, name) for name in ("top1", "top5", "items", "batches")]
    assert figures == [accuracy(ranks, 1), accuracy(ranks, 5), 24, 6]
    assert (len(lab.starts(lost)), len(lab.starts(other))) == (2, 5)
    assert any("took over" in warning for warning in run.warnings)
