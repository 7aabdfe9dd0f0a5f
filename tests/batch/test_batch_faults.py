import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from batch_kit import (
    accuracy,
    classifier_spec,
    figure,
    has_overlapped,
    observer,
    working_folders,
    write_items,
    write_script,
    write_spec,
)
from cli_kit import run_here
from device_kit import meddle, open_folder
from suite_kit import wait_until

from earbench import run_batch
from earbench.commands.batch.journal import Journal, Notes
from earbench.commands.batch.resuming.undo import Undo
from earbench.runs import Run, RunStore

COPY = {
    "input_files": {"x": {"location": "{HOSTDIR}/x"}},
    "commands": ["cp {input_files.x} {output_files.y}"],
    "output_files": {"y": {"location": "{TGTDIR}/y"}},
}


def test_a_failed_batch_counts_as_wrong_and_is_run_again_on_resume(tmp_path):
    ranks = write_items(tmp_path / "data", 24)
    before = f"""echo $INDEX >> {tmp_path}/ran; echo '{observer("t", 1)}'
        if [ $INDEX = 1 ] && [ ! -e {tmp_path}/mended ]; then
            cat "$1"/* > {tmp_path}/lost; echo oops >&2; exit 9
        fi"""
    spec = classifier_spec(tmp_path, 4, before)
    run = run_batch(spec)
    [case] = run.cases
    assert (run.exit_code, case.test, case.error.stderr) == (3, "batch 1", "oops")
    lost = (tmp_path / "lost").read_text().splitlines(keepends=True)
    kept = [rank for path, rank in ranks.items() if Path(path).read_text() not in lost]
    assert (figure(run, "top1"), figure(run, "items")) == (kept.count(0) / 24, 24)
    assert (figure(run, "missing_batches"), figure(run, "NET t")) == (1, None)

    (tmp_path / "mended").touch()
    resumed = run_batch(spec, resume=True)
    assert (resumed.id, resumed.exit_code) == (run.id, 0)
    assert (figure(resumed, "top1"), figure(resumed, "NET t")) == (accuracy(ranks, 1), 1)
    assert (tmp_path / "ran").read_text().split() == ["0", "1", "2", "3", "1"]
    assert (RunStore().load(run.id).cases, working_folders()) == ([], [])


def test_three_failures_in_a_row_stop_it_and_the_rest_count_as_wrong(tmp_path):
    write_items(tmp_path / "data", 40)
    run = run_batch(classifier_spec(tmp_path, 20, "[ $INDEX = 0 ] || exit 0"))
    assert [case.test for case in run.cases] == ["batch 1", "batch 2", "batch 3"]
    assert "did not write" in run.cases[0].error.message
    assert (figure(run, "items"), figure(run, "missing_batches")) == (40, 19)
    assert figure(run, "top1") <= 2 / 40


def test_a_changed_spec_or_program_is_not_resumed(tmp_path):
    write_items(tmp_path / "data", 8)
    spec = classifier_spec(tmp_path, 2, "[ $INDEX = 0 ] || exit 1")
    first = run_batch(spec)
    assert run_batch(spec, resume=True, timeout_s=999).id == first.id
    assert run_batch(spec, resume=True, seed=1).id != first.id
    assert run_batch(spec, resume=True, string_map={"repeat": 3}).id != first.id
    mended = run_batch(classifier_spec(tmp_path, 2), resume=True)
    assert (mended.id != first.id, mended.exit_code) == (True, 0)
    assert "not resumed" in mended.warnings[0]
    RunStore().delete(first.id)
    run_batch(spec)
    assert first.id not in [folder.name for folder in working_folders()]


@pytest.mark.parametrize(
    ("test", "options"),
    [
        ({"commands": ["sleep 600"], "timeout": 0.1}, {}),
        ({"commands": ["true"], "timeout": 900, "preprocess": ["sleep 600"]}, {"timeout_s": 0.1}),
    ],
)
def test_a_time_out_exits_3(tmp_path, test, options):
    run = run_batch(write_spec(tmp_path, test, timeout=900), **options)
    assert (run.exit_code, run.cases[0].error.timed_out, figure(run, "wall_s")) == (3, True, None)


def test_a_batch_that_would_not_fit_is_refused_unsent(tmp_path):
    test = COPY | {"preprocess": ["truncate -s {INDEX}M {input_files.x}"]}
    test["commands"] = [f"sh -c 'touch {tmp_path}/ran{{INDEX}} y'"]
    run = run_batch(write_spec(tmp_path, test, repeat=9), batch_mb=1.5)
    assert run.exit_code == 2
    assert "needs 2.097 MB on local, and --batch-mb allows 1.5 MB" in run.cases[0].error.message
    assert sorted(path.name for path in tmp_path.glob("ran*")) == ["ran0", "ran1"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
@pytest.mark.parametrize("stage", ["preprocess", "postprocess"])
def test_an_interrupted_stage_is_taken_back_and_nothing_counts_twice(tmp_path, stop, stage):
    hang = write_script(
        tmp_path / "hang",
        f"if [ $1 = 2 ] && [ ! -e {tmp_path}/hung ]; then touch {tmp_path}/hung; sleep 600; fi",
    )
    test = COPY | {
        # Each takes the next number from a counter, or adds to a list.
        "preprocess": [
            "sh -c 'n=$(cat {HOSTDIR}/n); echo $((n + 1)) > {HOSTDIR}/n; echo $n > {input_files.x}'"
        ],
        "postprocess": ["sh -c 'cat {output_files.y} >> {HOSTDIR}/all'"],
    }
    test[stage].append(f"{hang} {{INDEX}}")
    spec = write_spec(
        tmp_path,
        test,
        repeat=5,
        preprocess=["sh -c 'echo 10 > {HOSTDIR}/n'"],
        postprocess=["cp {HOSTDIR}/all {SPECDIR}/all"],
    )
    with subprocess.Popen([sys.executable, "-m", "earbench", "batch", "-b", spec]) as process:
        wait_until((tmp_path / "hung").exists)
        process.send_signal(stop)
    assert process.returncode == (130 if stop == signal.SIGINT else -stop)
    [head] = RunStore().heads()
    run = run_batch(spec, resume=True)
    assert (head.status, run.id, run.exit_code, run.warnings) == ("interrupted", head.id, 0, [])
    assert (tmp_path / "all").read_text().split() == ["10", "11", "12", "13", "14"]


def test_a_large_file_is_cut_back_and_a_rewritten_one_is_reported(tmp_path):
    scratch = tmp_path / "host"
    scratch.mkdir()
    content = os.urandom(2_000_000)
    for name in ("grown", "rewritten"):
        (scratch / name).write_bytes(content)
    Undo(tmp_path).begin("judge", 3, [str(scratch)])
    (scratch / "grown").write_bytes(content + b"more")
    (scratch / "rewritten").write_bytes(b"more" + content)
    (scratch / "new").mkdir()
    (scratch / "new" / "file").touch()
    assert Undo(tmp_path).take_back(lambda stage: False) == [str(scratch / "rewritten")]
    assert (scratch / "grown").read_bytes() == content
    assert not (scratch / "new").exists()


def test_the_next_batch_is_prepared_while_one_runs_without_touching_its_input(tmp_path):
    (tmp_path / "signs").mkdir()
    # Each batch waits for the next one's preparation, which would never come in strict order.
    wait = f"until [ $1 = 2 ] || [ -e {tmp_path}/signs/$(($1 + 1)) ]; do sleep 0.01; done"
    test = COPY | {
        "preprocess": ["sh -c 'echo {INDEX} > {input_files.x}; touch {SPECDIR}/signs/{INDEX}'"],
        "commands": ["{program} {INDEX}", *COPY["commands"]],
        "postprocess": ["grep -qx {INDEX} {output_files.y}"],
    }
    spec = write_spec(tmp_path, test, repeat=3)
    run = run_batch(
        spec, program=write_script(tmp_path / "wait", wait), timeout_s=100, overlap=True
    )
    assert (run.exit_code, has_overlapped(run)) == (0, True)
    for overlap in (None, False):
        assert not has_overlapped(run_batch(spec, program="true", overlap=overlap))


@pytest.mark.parametrize(
    ("writes", "reads"),
    [
        ("echo $1 > {HOSTDIR}/truth", "cat {HOSTDIR}/truth"),
        ("echo $1 > {TEMPDIR}/truth", "cd {TEMPDIR}; cat truth"),
        ("true", "cat {input_files.x}"),
        (
            "rm -f {HOSTDIR}/truth_*; echo $1 > {HOSTDIR}/truth_{INDEX}",
            "cat {HOSTDIR}/truth_{INDEX}",
        ),
        ("echo $1 > truth", "cat truth"),
        ("echo $1 > $2.truth; touch {HOSTDIR}/{INDEX}", "cat $(dirname {HOSTDIR}/{INDEX})/x.truth"),
        ("echo $1 > {SPECDIR}/a/truth", "cat {SPECDIR}/a/../a/truth"),
    ],
)
def test_steps_that_share_a_file_go_strictly_in_turn(tmp_path, monkeypatch, writes, reads):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a").mkdir()
    test = COPY | {
        "preprocess": [f"sh -c 'echo $1 > $2; {writes}' - {{INDEX}} {{input_files.x}}"],
        "postprocess": [f"sh -c '({reads}) | cmp - {{output_files.y}}'"],
    }
    run = run_batch(write_spec(tmp_path, test, repeat=3), overlap=True)
    assert (run.exit_code, has_overlapped(run)) == (0, False)
    assert "strictly in turn" in str(run.details)


def test_a_device_gives_the_local_accuracy_on_real_copies(tmp_path, device):
    ranks = write_items(tmp_path / "data", 12)
    only_copies = f'[ ! -L "$1"/00000000.txt ] && [ "${{1#{tmp_path}}}" = "$1" ] || exit 1'
    spec = classifier_spec(tmp_path, 3, only_copies)
    said = run_here("batch", spec, "--target", "local", "--target", device, "--format", "json")
    run = Run.from_json(json.loads(said.stdout))
    assert {figure(run, "top1", target=x) for x in ("local", device)} == {accuracy(ranks, 1)}

    sharded = run_batch(spec, targets=["local", device], shard=True)
    assert (figure(sharded, "top1"), figure(sharded, "items")) == (accuracy(ranks, 1), 12)
    [batches] = (x.data for x in sharded.details if x.kind == "batches")
    assert (batches["index"], set(batches["target"])) == ([0, 1, 2], {"local", device})


def test_a_lost_device_stops_resumably_or_leaves_its_share_to_others(tmp_path, device, monkeypatch):
    ranks = write_items(tmp_path / "data", 16)
    spec = classifier_spec(tmp_path, 4)
    monkeypatch.setenv("EARBENCH_RECONNECT_S", "0")
    with open_folder() as left:
        device += str(left)
        with monkeypatch.context() as unplugged:
            meddle(device, tmp_path, unplugged, "[ $n -le 9 ] || exit 255")
            stopped = run_batch(spec, targets=[device])
            sharded = run_batch(spec, targets=[device, "local"], shard=True)
        assert len(list(left.iterdir())) == 1
        resumed = run_batch(spec, targets=[device], resume=True)
        assert not list(left.iterdir())
    assert (stopped.exit_code, figure(stopped, "items")) == (3, 16)
    assert 0 < figure(stopped, "missing_batches") < 4
    assert "took over" in sharded.warnings[0]
    for run in (sharded, resumed):
        assert (run.exit_code, figure(run, "items")) == (0, 16)
        assert figure(run, "top1") == accuracy(ranks, 1)
    assert resumed.id == stopped.id
    assert resumed.environment["targets"][device]["machine"] == os.uname().machine


def test_a_batch_that_dies_with_the_connection_runs_again_and_counts_once(tmp_path, device):
    ranks = write_items(tmp_path / "data", 8)
    with open_folder() as shared:
        # The program's whole session dies, as it does when adbd restarts.
        die = f"[ $INDEX = 0 ] || ! mkdir {shared}/died || kill -9 0"
        spec = classifier_spec(tmp_path, 2, f"echo '{observer('t', 1)}'; {die}")
        run = run_batch(spec, targets=[device])
    assert (run.exit_code, figure(run, "retries"), figure(run, "top1")) == (
        0,
        1,
        accuracy(ranks, 1),
    )
    assert [x.data["counts"] for x in run.details if x.kind == "observed"] == [{"NET t": 2}]


def test_an_input_is_not_taken_for_an_output_of_its_name(tmp_path):
    test = {
        "input_files": {"x": {"filename": "y", "location": "spec.json"}},
        "commands": ["true"],
        "output_files": COPY["output_files"],
    }
    assert "did not write" in run_batch(write_spec(tmp_path, test)).cases[0].error.message


def test_an_input_that_was_not_made_anew_fails_its_batch(tmp_path):
    write = "sh -c '[ {INDEX} = 1 ] || echo {INDEX} > {input_files.x}; sleep 0.05'"
    run = run_batch(write_spec(tmp_path, COPY | {"preprocess": [write]}, repeat=2))
    [failed] = run.cases
    assert failed.test == "batch 1"
    assert "did not write x anew" in failed.error.message
    always = write.replace("= 1", "= 9")
    assert not run_batch(write_spec(tmp_path, COPY | {"preprocess": [always]}, repeat=3)).cases


def test_half_a_line_of_the_journal_is_replaced(tmp_path):
    path = tmp_path / "journal"
    journal = Journal(path)
    for index in (0, 1):
        journal.add("judge", index, Notes(listed=index + 5))
        path.write_bytes(path.read_bytes() + b'["judge", 7, {"obs')
    assert {n: x.listed for n, x in Journal(path).batches("judge").items()} == {0: 5, 1: 6}


def test_only_the_folders_of_runs_are_tidied(tmp_path):
    mine = Path(os.environ["EARBENCH_HOME"], "batch", "mine")
    mine.mkdir(parents=True)
    run_batch(write_spec(tmp_path, {"commands": ["true"]}))
    assert working_folders() == [mine]
