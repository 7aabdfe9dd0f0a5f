"""ssh and adb as targets, against real servers."""

import io
import os
import random
import shutil
import signal
import subprocess
import sys
import tarfile
import time
from contextlib import closing
from pathlib import Path

import psutil
import pytest
from device_kit import bare_system, meddle, open_folder
from suite_kit import is_alive, lines_of, wait_until, write, write_program

from earbench.errors import EarbenchError, ToolError
from earbench.targets import archives
from earbench.targets.addresses import parse_address
from earbench.targets.cleanup import MARK_VARIABLE
from earbench.targets.remote import open_target
from earbench.targets.target import Limits, TargetLostError

LIMITS = Limits(60, 100_000, 1_000_000)
BUSY = "i=0; while [ $i -lt 100000 ]; do i=$((i + 1)); done"


@pytest.fixture
def shared():
    with open_folder() as folder:
        yield folder


@pytest.fixture
def target(device):
    with closing(open_target(device)) as opened:
        yield opened


def shell(target, script, limits=LIMITS, **options):
    return target.run(["sh", "-c", script], target.make_folder(), limits, **options)


def test_any_words_and_names_arrive_as_they_are(target, tmp_path):
    rng = random.Random(0)
    alphabet = "a \n\t'\"$`\\;*?&|<>(){}#~!%=-é鳥" + os.fsdecode(b"\xff")
    words = ["", *("".join(rng.choices(alphabet, k=rng.randint(1, 12))) for _ in range(200))]
    folder = target.make_folder()
    outcome = target.run(["printf", r"%s\0", *words], folder, LIMITS)
    assert outcome.stdout == b"".join(os.fsencode(word) + b"\0" for word in words)

    names = sorted({f"{word}/{word * 9}" for word in words[1:30]})
    files = {name: tmp_path / str(number) for number, name in enumerate(names)}
    for path in files.values():
        path.write_bytes(rng.randbytes(rng.randint(0, 30_000)))
    target.push(files, folder, verify=True)
    assert not any(Path(folder, name).samefile(path) for name, path in files.items())
    assert target.pull(folder, [*names, "absent"], tmp_path / "back") == names
    expected = {name: path.read_bytes() for name, path in files.items()}
    assert {name: (tmp_path / "back" / name).read_bytes() for name in names} == expected
    assert dict(target.get(folder, bool, 10**7)) == expected


def test_a_programs_status_is_its_own(target):
    outcome = shell(target, "echo $A; echo said >&2; exit 255", environment={"A": "b c"})
    assert (outcome.ending, outcome.status) == ("exited", 255)
    assert (outcome.stdout, outcome.stderr) == (b"b c\n", b"said\n")
    assert shell(target, "yes").ending == "flood"
    with pytest.raises(ToolError, match="has no such program"):
        target.run(["earbench-absent"], target.make_folder(), LIMITS)


def test_time_and_memory_are_taken_on_the_target(device, tmp_path, monkeypatch):
    meddle(device, tmp_path, monkeypatch, 'date +%s.%N >"$cd/began"; sleep 0.3')
    with closing(open_target(device)) as target:
        script = f"date +%s.%N; {BUSY}; dd if=/dev/zero of=/dev/null bs=50000000 count=1; times"
        outcome = shell(target, f"{script}; date +%s.%N", measure_memory=True)
        whole_call = time.time() - float((tmp_path / "began").read_text())
    first, own_times, _, last = outcome.stdout.decode().splitlines()
    assert float(last) - float(first) <= outcome.wall_s <= whole_call - 0.3
    assert float(own_times.split("m")[1].split("s")[0]) - 0.02 <= outcome.cpu_s
    assert 50 < outcome.peak_rss_mb < 60


@pytest.mark.skipif(not shutil.which("busybox"), reason="needs busybox")
def test_a_bare_system_works_and_reports_null(device, shared, tmp_path, monkeypatch):
    programs = "sh tar mkdir rm cat head tail find grep sleep chmod"
    bare_system(device, shared, monkeypatch, programs.split())
    with closing(open_target(device)) as target:
        folder = target.make_folder()
        target.push({"a/b": write(tmp_path / "b", "hello")}, folder, verify=True)
        outcome = target.run(
            ["sh", "-c", "cat a/b >c; sleep 0.1"], folder, LIMITS, measure_memory=True
        )
        assert dict(target.get(folder, lambda name: name == "c", 100)) == {"c": b"hello"}
    assert outcome.peak_rss_mb is None
    assert outcome.wall_s >= 0.09
    assert not Path(folder).parent.exists()


# What the toybox of Android 7.0 and 8.0 lacks, going by its source.
OLD_TOYBOX = {
    "head": "case $1 in -c*) exit 1;; esac",
    "find": "for word; do case $word in *[0-9]c) exit 1;; esac; done",
    "date": "case $1 in *%N) echo 1500000000%N; exit;; esac",
}


@pytest.mark.skipif(not shutil.which("busybox"), reason="needs busybox")
def test_the_utilities_of_android_7_and_8_are_enough(device, shared, tmp_path, monkeypatch):
    bare_system(device, shared, monkeypatch, "mkdir rm cat tail grep sleep chmod".split())  # noqa: SIM905
    # BusyBox's own shell would run its applets instead of these stand-ins.
    (shared / "sh").symlink_to(shutil.which("mksh") or shutil.which("dash"))
    busybox = shutil.which("busybox")
    for name, restriction in OLD_TOYBOX.items():
        write_program(shared / name, f'{restriction}\nexec {busybox} {name} "$@"')
    # On a full disk, its tar leaves a short file and succeeds.
    cut_short = f"[ ! -f {shared}/full ] || printf '%4096s' '' >large"
    write_program(shared / "tar", f'{busybox} tar "$@" || exit\n{cut_short}')
    with closing(open_target(device)) as target:
        folder = target.make_folder()
        files = {
            "small": write(tmp_path / "a", "hello"),
            "large": write(tmp_path / "b", "x" * 4097),
        }
        target.push(files, folder, verify=True)
        outcome = target.run(["sh", "-c", "cat large; cat small >&2"], folder, Limits(60, 4097))
        assert (outcome.ending, outcome.stdout, outcome.stderr) == ("exited", b"x" * 4097, b"hello")
        assert outcome.wall_s is None or outcome.wall_s < 60
        for most_bytes in (4096, 100):
            assert target.run(["cat", "large"], folder, Limits(60, most_bytes)).ending == "flood"
        (shared / "full").touch()
        with pytest.raises(ToolError, match="no space left"):
            target.push(files, folder)


def test_nothing_outlives_a_program_or_its_time_out(target, shared):
    stragglers = f"sleep 300 & echo $! >>{shared}/pids; setsid sleep 300 & echo $! >>{shared}/pids"
    assert shell(target, stragglers).ending == "exited"
    outcome = shell(target, f"{stragglers}; echo stuck >&2; sleep 300", Limits(0.5, 1000))
    assert (outcome.ending, outcome.stderr) == ("timeout", b"stuck\n")
    pids = lines_of(shared / "pids")
    assert len(pids) == 4
    wait_until(lambda: not any(map(is_alive, pids)))


def test_a_script_that_is_ended_does_not_go_on_to_its_next_line(target, shared):
    waits = f"sleep 300; : >{shared}/went_on"
    script = f"for i in $(seq 20); do setsid sh -c '{waits}' & done; {waits}"
    assert shell(target, script, Limits(1, 10_000)).ending == "timeout"
    assert not (shared / "went_on").exists()


def test_a_cut_connection_neither_ends_nor_repeats_a_program(device, shared, monkeypatch):
    # The client exits 0 in the middle, as adb does when its daemon dies.
    cut = """if [ $n = 2 ]; then exec 3<&0; "$real" "$@" <&3 & client=$!
        until [ -f "$cd/starts" ]; do sleep 0.05; done; kill -9 $client; : >"$cd/cut"; exit 0; fi"""
    meddle(device, shared, monkeypatch, cut)
    with closing(open_target(device)) as target:
        waiting = f"until [ -f {shared}/cut ]; do sleep 0.05; done; sleep 0.5"
        outcome = shell(target, f"echo >>{shared}/starts; {waiting}; echo whole; exit 7")
    assert (outcome.status, outcome.stdout) == (7, b"whole\n")
    assert len(lines_of(shared / "starts")) == 1


@pytest.mark.parametrize("early", [0, 50_000])
def test_the_rest_of_an_abandoned_request_spoils_no_file(device, shared, monkeypatch, early):
    # When a link comes back, the kernel delivers what was queued for it, and then no more.
    trickle = f"""
        mkdir {shared}/started
        {{ head -c {early} {shared}/request; until [ -f {shared}/go ]; do sleep 0.05; done
           head -c 150000 {shared}/request | tail -c +{early + 1}; }} | "$@"
        : >{shared}/over"""
    write_program(shared / "trickle", trickle)
    abandon = f"""if [ $n = 2 ]; then cat >"$cd/request"
        setsid env -u {MARK_VARIABLE} "$cd/trickle" "$real" "$@" >/dev/null 2>&1 &
        until [ -d "$cd/started" ]; do sleep 0.05; done
        until [ {early} = 0 ] || [ -f "$cd"/earbench-*/1/a ]; do sleep 0.05; done; exit 255; fi"""
    meddle(device, shared, monkeypatch, abandon)
    files = {name: write(shared / name, name * 100_000) for name in "ab"}
    with closing(open_target(f"{device}{shared}")) as target:
        target.push(files, folder := target.make_folder())
        (shared / "go").touch()
        wait_until((shared / "over").exists)
        assert [Path(folder, name).stat().st_size for name in files] == [100_000] * 2


@pytest.mark.parametrize("device", ["ssh"], indirect=True)
def test_a_request_that_was_held_up_leaves_its_program_all_of_its_time(device, shared, monkeypatch):
    # It arrives only when earbench has stopped waiting, and is about to ask what became of it.
    hold_up = f"""case $n in
        2) cat >"$cd/request"; printf %s "$command" >"$cd/command"; sleep 300;;
        3) setsid env -u {MARK_VARIABLE} "$real" {device[6:]} "$(cat "$cd/command")" \\
               <"$cd/request" >/dev/null 2>&1 &
           until [ -f "$cd/started" ]; do sleep 0.05; done
           "$real" "$@"; : >"$cd/go"; exit;;
        esac"""
    meddle(device, shared, monkeypatch, f"for command; do :; done; {hold_up}")
    script = f": >{shared}/started; until [ -f {shared}/go ]; do sleep 0.05; done; echo whole"
    with closing(open_target(device)) as target:
        outcome = shell(target, script, Limits(4, 1000))
    assert (outcome.ending, outcome.stdout) == ("exited", b"whole\n")


def test_half_a_reply_is_not_believed(device, tmp_path, monkeypatch):
    halve = 'if [ $((n % 3)) = 2 ]; then "$real" "$@" | head -c 3000; exit 0; fi'
    meddle(device, tmp_path, monkeypatch, halve)
    with closing(open_target(device)) as target:
        for _ in range(3):
            assert len(shell(target, "seq 5000").stdout.split()) == 5000


def test_a_program_that_dies_with_its_shell_is_lost_not_failed(target):
    with pytest.raises(TargetLostError) as caught:
        shell(target, "kill -9 0")
    assert not caught.value.for_good
    assert shell(target, "echo back").stdout == b"back\n"


def test_a_damaged_copy_is_noticed(device, tmp_path, monkeypatch):
    meddle(device, tmp_path, monkeypatch, 'sed s/weights/wrongly/ | "$real" "$@"; exit')
    with closing(open_target(device)) as target, pytest.raises(ToolError, match="another digest"):
        target.push({"m": write(tmp_path / "m", "weights")}, target.make_folder(), verify=True)


def test_killing_earbench_ends_the_program_and_removes_only_its_folder(device, shared):
    neighbour = write(shared / "earbench-0123456789abcdef" / "kept", "")
    code = f"""
from earbench.targets.target import Limits
from earbench.targets.remote import open_target
target = open_target("{device}{shared}")
words = ["sh", "-c", "echo $$ >{shared}/pid; exec sleep 300"]
target.run(words, target.make_folder(), Limits(300, 100))"""
    with subprocess.Popen([sys.executable, "-c", code]) as earbench:
        wait_until(lambda: lines_of(shared / "pid"))
        assert len(list(shared.glob("earbench-*"))) == 2
        earbench.send_signal(signal.SIGKILL)
    wait_until(lambda: not is_alive(lines_of(shared / "pid")[0]))
    wait_until(lambda: list(shared.glob("earbench-*")) == [neighbour.parent])
    assert neighbour.exists()


@pytest.mark.parametrize("device", ["ssh"], indirect=True)
def test_closing_ends_the_shared_connection(device):
    with closing(open_target(device)) as target:
        port = int(shell(target, "echo $SSH_CONNECTION").stdout.split()[1])

        def is_connected():
            return any(x.laddr.port == port and x.pid for x in psutil.net_connections("tcp"))

        assert is_connected()
    wait_until(lambda: not is_connected())


def test_an_unknown_host_key_is_refused(tmp_path, monkeypatch, device):
    if device.startswith("ssh"):
        meddle(device, tmp_path, monkeypatch, 'set -- -o "UserKnownHostsFile=$cd/none" "$@"')
        reason = "Host key verification failed"
    else:
        device, reason = "adb://absent", "not found"
    with closing(open_target(device)) as target, pytest.raises(ToolError, match=reason):
        target.make_folder()


def test_names_in_an_archive_never_leave_its_folder():
    content = io.BytesIO()
    with tarfile.open(fileobj=content, mode="w") as archive:
        for name in ("../up", "/absolute", "a/../../up", "./fine"):
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
        for kind in (tarfile.SYMTYPE, tarfile.LNKTYPE):
            link = tarfile.TarInfo(f"link{kind.decode()}")
            link.type, link.linkname = kind, "../up/away"
            archive.addfile(link)
    assert [name for name, _, _ in archives.unpack(content.getvalue())] == ["fine"]
    with closing(open_target("local")) as local, pytest.raises(EarbenchError, match="inside"):
        local.pull(local.make_folder(), ["../up"], Path())


@pytest.mark.parametrize("text", ["pi", "ssh://", "ssh://-oProxyCommand=x", "ssh://a b", "ftp://a"])
def test_a_bad_address_is_refused(text):
    with pytest.raises(EarbenchError, match="--target"):
        parse_address(text)


def test_an_address_has_one_spelling():
    assert str(parse_address(" SSH://me@pi.local:2222/data/ ")) == "ssh://me@pi.local:2222/data"
    assert str(parse_address("Local")) == "local"
