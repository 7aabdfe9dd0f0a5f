"""Suites, `bench`, `robustness` and `scale` on real ssh and adb servers."""

import json
import os
import signal
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
from cli_kit import run_here
from device_kit import meddle, open_folder
from identifier_kit import write_music
from suite_kit import (
    counts,
    is_alive,
    lines_of,
    value,
    wait_until,
    write,
    write_audio,
    write_program,
    write_suite,
)

from earbench import compare, run_bench, run_robustness, run_scale, run_suite, write_report

# It hears a bird in files whose checksum is even, and notes what its machine holds meanwhile.
DETECTOR = """
    log=${1%/seen}; model=$2; shift 2
    [ ! -d "$1" ] || set -- "$1"/*
    echo file,start,end,label
    for file; do
        held=$(du -sk "$log"/earbench-* 2>/dev/null | cut -f 1)
        echo "${file##*/} ${held:-0} $file" >>"$log/seen"
        [ $(($(cksum <"$file" | cut -d ' ' -f 1) % 2)) = 1 ] || echo "$file,0,0.2,$(cat "$model")"
    done
"""
# It knows a track by its first samples, so it can match only a query of the whole track.
IDENTIFIER = """
    sum=$(tail -c +45 "$3" | head -c 4000 | cksum | cut -d ' ' -f 1)
    if [ "$1" = store ]; then echo "$3" >"$2/$sum"; exit; fi
    echo start,end,label
    [ ! -f "$2/$sum" ] || echo "0,1,$(cat "$2/$sum")"
"""


@pytest.fixture
def shared():
    with open_folder() as folder:
        write(folder / "seen", "").chmod(0o666)
        yield folder


@pytest.fixture
def both():
    names = [os.environ.get(f"EARBENCH_TEST_{kind}") for kind in ("SSH", "ADB")]
    if not all(names):
        pytest.skip("needs both devices: run under ../shared/testbed/with-devices")
    return [f"ssh://{names[0]}", f"adb://{names[1]}"]


def bird_suite(folder, shared, count=12, tool=None, **more):
    for number in range(count):
        write_audio(folder / f"audio/{number}.wav", seconds=3, seed=number)
        write(folder / f"audio/{number}.txt", "0\t0.2\tbird\n")
    write_program(folder / "detect.sh", DETECTOR)
    write(folder / "models/label", "bird")
    command = f"{shared}/seen {{ConfigDir}}/models/label {{source}}"
    tools = {"t": {"executable": "./detect.sh", "command": command, "deploy": ["models"]}}
    tools["t"] |= tool or {}
    more = {"require": {"recall": ">0"}, "include_tests": [{"from": "audio/*.txt"}]} | more
    return write_suite(folder, tools, [], **more)


def heard(run):
    return {(case.file, case.condition): case.found.label.tolist() for case in run.cases}


def seen(shared):
    rows = [line.split(" ", 2) for line in lines_of(shared / "seen")]
    (shared / "seen").write_text("")
    return rows


@pytest.mark.parametrize("per", ["file", "folder"])
def test_mini_batches_stay_small_and_give_the_local_result(device, shared, tmp_path, per):
    suite = bird_suite(tmp_path, shared, 8, tool={"per": per}, conditions=["gain:db=-3"])
    local = run_suite(suite, jobs=1)
    seen(shared)
    run = run_suite(suite, targets=[f"{device}{shared}"], batch_mb=0.4)
    assert run.status == "passed"
    assert heard(run) == heard(local)
    assert 0 < counts(run)[0] < 8
    assert {m.where["target"] for m in run.measurements} == {f"{device}{shared}"}
    rows = seen(shared)
    assert len(rows) == 16
    assert all(path.startswith(f"{shared}/earbench-") for _, _, path in rows)
    assert 100_000 < max(int(held) * 1024 for _, held, _ in rows) <= 400_000
    assert not list(shared.glob("earbench-*"))
    change = compare(local, run)
    assert value(change, "f1") == 0
    assert not [warning for warning in change.warnings if "differ" in warning]


def test_a_batch_is_one_archive_and_deployed_files_go_once(device, shared, tmp_path, monkeypatch):
    suite = bird_suite(tmp_path, shared)
    meddle(device, tmp_path, monkeypatch, 'tee "$cd/sent-$n" | "$real" "$@"; exit')
    assert run_suite(suite, targets=[device], batch_mb=0.4).status == "passed"
    requests = [path.read_bytes() for path in tmp_path.glob("sent-*")]
    # The other checksums, before and after the run, look for a change of the device's own files.
    assert sum(b"cksum" in request and b"each content" not in request for request in requests) == 1
    archives = [x.count(b"WAVEfmt") for x in requests if b"WAVEfmt" in x]
    assert (len(archives), sum(archives)) == (3, 12)


def test_a_recording_that_cannot_fit_is_an_error_of_its_own(device, shared, tmp_path):
    suite = bird_suite(tmp_path, shared, count=3)
    write_audio(tmp_path / "audio/1.wav", seconds=30)
    run = run_suite(suite, targets=[device], batch_mb=0.2)
    assert [bool(case.error) for case in run.cases] == [False, True, False]
    assert "--batch-mb" in run.cases[1].error.message
    assert (run.exit_code, sum(counts(run)[:2])) == (2, 3)


def test_result_files_and_returned_audio_come_back(device, tmp_path):
    write_audio(tmp_path / "é a.wav", seconds=1)
    script = "mkdir d; printf '0\\t1\\tbird\\n' >d/x; ln -s x d/r.txt; ln -s none broken.txt"
    tools = {"t": {"executable": "sh", "command": ["-c", script], "result_pattern": "*.txt"}}
    suite = write_suite(tmp_path, tools, [{"file": "é a.wav", "expect": [{"label": "bird"}]}])
    assert run_suite(suite, targets=[device]).status == "passed"
    copier = {"executable": "cp", "command": "{source} o.wav", "result_pattern": "*.wav"}
    gate = {"require": {"loudness_accuracy": ">0.99"}}
    suite = write_suite(
        tmp_path, {"t": copier | {"returns": "audio"}}, [{"file": "é a.wav"}], **gate
    )
    assert run_suite(suite, targets=[device]).status == "passed"


def test_targets_are_compared_or_share_the_work(both, shared, tmp_path):
    targets = ["local", *both]
    gates = [{"recall": ">2", "where": {"target": both[0]}}]
    suite = bird_suite(tmp_path, shared, count=6, require=gates)
    compared = run_suite(suite, targets=targets)
    assert Counter(case.target for case in compared.cases) == dict.fromkeys(targets, 6)
    assert len({counts(compared, target=target) for target in targets}) == 1
    assert [x.where["target"] for x in compared.requirements] == [both[0]]
    assert compared.environment["targets"][both[1]]["machine"] == os.uname().machine

    sharded = run_suite(bird_suite(tmp_path, shared, count=6), targets=targets, shard=True)
    assert Counter(case.target for case in sharded.cases) == dict.fromkeys(targets, 2)
    assert counts(sharded) == counts(compared, target="local")
    assert not any("target" in measurement.where for measurement in sharded.measurements)


def test_bench_compares_devices(both, shared, tmp_path):
    run = run_bench(bird_suite(tmp_path, shared, count=2), targets=both, repeat=3)
    assert len(seen(shared)) == 2 * 2 * 4
    assert value(run, "wall_ratio", target=both[0]) == 1
    for target in both:
        timed = [x for x in run.cases if x.target == target and x.step == "timed"]
        total = sum(case.timing.wall_s for case in timed)
        assert value(run, "wall_s", target=target) == pytest.approx(total / 3)
        assert value(run, "peak_rss_mb", target=target) > 0
        assert value(run, "tree_rss_mb", target=target) is None
    write_report(run, tmp_path / "report.html")
    assert all(f"t, {target}" in (tmp_path / "report.html").read_text() for target in both)


def identifier(folder):
    write_program(folder / "know.sh", IDENTIFIER)
    steps = {step: f"{step} {{index}} {{source}}" for step in ("store", "query")}
    return str(
        write(
            folder / "tools.yml", json.dumps({"tools": {"k": {"executable": "./know.sh", **steps}}})
        )
    )


@pytest.mark.parametrize("shard", [False, True])
def test_robustness_stores_on_every_device(both, tmp_path, shard):
    music = write_music(tmp_path / "music", 6, seconds=2)
    options = {"positives": 4, "negatives": 2, "query_seconds": 2, "conditions": ["gain:db=-6"]}
    run = run_robustness(
        music, tools=[identifier(tmp_path)], targets=both, shard=shard, batch_mb=0.08, **options
    )
    for where in [{}] if shard else [{"target": target} for target in both]:
        rates = [value(run, "tpr", condition=x, **where) for x in ("clean", "gain:db=-6")]
        assert (rates, value(run, "positives", **where), value(run, "tnr", **where)) == (
            [1, 0],
            4,
            1,
        )
    assert Counter(x.target for x in run.cases if x.step == "store") == dict.fromkeys(both, 4)
    assert not [case.warnings for case in run.cases if case.warnings]


def test_scale_measures_the_index_on_each_device(both, tmp_path):
    music = write_music(tmp_path / "music", 4, seconds=2)
    run = run_scale(music, tools=[identifier(tmp_path)], start=2, queries=2, targets=both)
    assert run.status == "passed"
    for target in both:
        small, large = (value(run, "index_bytes", target=target, size=x) for x in (2, 4))
        assert large == 2 * small > 2 * len(str(music))
        assert value(run, "tpr", target=target, size=4) == 1


def test_a_lost_device_loses_no_truth_and_resumes(device, shared, tmp_path, monkeypatch):
    suite = bird_suite(tmp_path, shared)
    expected = counts(run_suite(suite, jobs=1))
    seen(shared)
    away = f'[ ! -f "$cd/fragile" ] || [ $(wc -l <{shared}/seen) -lt 6 ] || exit 0'
    meddle(device, tmp_path, monkeypatch, away)
    monkeypatch.setenv("EARBENCH_RECONNECT_S", "0.2")
    (tmp_path / "fragile").touch()
    words = "test", suite, "--target", f"{device}{shared}", "--batch-mb", 0.4, "--format", "json"
    done = run_here(*words, code=3)
    assert "--resume" in done.stderr
    broken = json.loads(done.stdout)
    finished = {Path(case["file"]).name for case in broken["cases"] if not case["error"]}

    assert 0 < len(finished) < 6
    assert len(broken["cases"]) == 12

    (tmp_path / "fragile").unlink()
    seen(shared)
    run = run_suite(suite, targets=[f"{device}{shared}"], resume=True)
    assert (run.id, run.status, len(run.cases), counts(run)) == (
        broken["id"],
        "passed",
        12,
        expected,
    )
    assert sorted(name for name, _, _ in seen(shared)) == sorted(
        {f"{number}.wav" for number in range(12)} - finished
    )
    assert not list(shared.glob("earbench-*"))


def test_ctrl_c_ends_the_tool_on_the_device(device, shared, tmp_path):
    tool = {"executable": "sh", "command": ["-c", f"echo $$ >{shared}/pid; exec sleep 300"]}
    suite = bird_suite(tmp_path, shared, count=2, tool=tool)
    words = [sys.executable, "-m", "earbench", "test", suite, "--target", f"{device}{shared}"]
    with subprocess.Popen(words, stderr=subprocess.DEVNULL) as process:
        wait_until(lambda: lines_of(shared / "pid"))
        process.send_signal(signal.SIGINT)
    assert process.returncode == 130
    wait_until(lambda: not is_alive(lines_of(shared / "pid")[0]))
    assert not list(shared.glob("earbench-*"))


@pytest.mark.parametrize("command", ["test", "bench", "robustness", "scale"])
def test_python_tools_are_refused_before_connecting(command, tmp_path, monkeypatch):
    write_program(tmp_path / "bin" / "ssh", f"touch {tmp_path}/connected; exit 255")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    write_audio(tmp_path / "a.wav")
    suite = write_suite(tmp_path, {"t": {"builtin": "energy"}}, [{"file": "a.wav"}])
    subject = suite if command in ("test", "bench") else tmp_path
    done = run_here(command, subject, "--target", "ssh://mock", code=2)
    assert not (tmp_path / "connected").exists()
    assert "only programs can run" in done.stderr


def test_devices_are_listed_and_described(both):
    listed = json.loads(run_here("devices", "--format", "json").stdout)
    assert [(x["address"], x["is_ready"]) for x in listed] == [("local", True), (both[1], True)]
    words = "devices", "--target", both[0], "--target", "adb://absent"
    lines = run_here(*words, code=3).stdout
    assert "measures time, CPU time, memory" in lines.splitlines()[0]
    assert "not ready" in lines.splitlines()[1]
