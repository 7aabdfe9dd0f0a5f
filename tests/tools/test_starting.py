"""The time for loading, and tools that cannot start."""

import pytest
from suite_kit import counts, lines_of, write, write_audio, write_program, write_suite

from earbench.commands.suites.test import run_suite
from earbench.report.html.findings import findings_of
from earbench.report.terminal import render_text

NOTE_START = 'echo >>"${0%/*}/starts"\n'
EACH_FILE = """
    for file in "$1"/*; do
        case ${file##*/} in %s) exit 1;; esac
        name=${file##*/}; printf '0.1\\t0.2\\towl\\n' >"${name%%.*}.txt"
    done
"""


def labelled(folder, names):
    for name in names:
        path = write_audio(folder / "in" / name, 0.3)
        write(path.with_suffix(".txt"), "0.1\t0.2\towl\n")


def run_tool(folder, tool):
    suite = write_suite(folder, {"t": tool}, [], include_tests=[{"from": "in/*.txt"}])
    return run_suite(suite, jobs=1)


def run_batches(folder, script, **more):
    write_program(folder / "tool", NOTE_START + script)
    tool = {"executable": "./tool", "command": "{source}", "per": "folder"}
    return run_tool(folder, tool | {"result_pattern": "*.txt"} | more)


@pytest.mark.parametrize(
    ("script", "more"),
    [
        ('echo "$$ $1: no module named tensorflow" >&2; exit 1', {}),
        ("exit 1", {"batch_size": 10}),
        ("sleep 60", {"timeout": 0.01, "load_timeout": 0.3}),
    ],
)
def test_a_program_that_cannot_start_is_not_halved_and_is_shown_once(tmp_path, script, more):
    labelled(tmp_path, [f"{number}.wav" for number in range(40)])
    run = run_batches(tmp_path, script, **more)
    assert len(lines_of(tmp_path / "starts")) <= 4
    assert all(case.error.cannot_start for case in run.cases)
    assert (run.exit_code, counts(run)) == (3, (0, 40, 0))
    assert render_text(run).count("whatever it is given") == 1
    assert "The same for 39 more cases." in render_text(run)
    [finding], _ = findings_of(run, 100)
    assert finding.reason.endswith("The same for 39 more cases.")


@pytest.mark.parametrize(
    ("refused", "good"),
    [("[0-9].wav", "x.wav"), ("*.wav", "x.flac"), ("[1-9].wav", "0.wav")],
)
def test_one_recording_that_works_is_found_among_many_that_do_not(tmp_path, refused, good):
    labelled(tmp_path, [*(f"{number}.wav" for number in range(1, 10)), good])
    run = run_batches(tmp_path, EACH_FILE % refused)
    assert [case.file for case in run.cases if not case.error] == [f"in/{good}"]
    assert counts(run) == (1, 9, 0)


def test_an_identifier_that_cannot_store_is_started_once(tmp_path):
    labelled(tmp_path, [f"{number}.wav" for number in range(10)])
    write_program(tmp_path / "tool", NOTE_START + "exit 1")
    steps = {"store": "{index} {source}", "query": "{index} {source}"}
    run = run_tool(tmp_path, {"executable": "./tool", "references": "in/*.wav"} | steps)
    assert len(lines_of(tmp_path / "starts")) == 1
    assert (run.exit_code, counts(run)) == (3, (0, 10, 0))
    assert render_text(run).count("ERROR") == 1


SLOW = """
    import time
    print("load", file=open("loads", "a"), flush=True)
    time.sleep({seconds})
    def detect(samples, sample_rate): return [(0.1, 0.2, "owl")]
    def process(samples): return samples
"""


def test_loading_is_not_held_to_a_recordings_limit(tmp_path):
    labelled(tmp_path, ["a.wav"])
    write(tmp_path / "slow.py", SLOW.format(seconds=2.2))
    assert counts(run_tool(tmp_path, {"python": "slow.py:detect", "timeout": 2})) == (1, 0, 0)


@pytest.mark.parametrize("tool", [{"python": "slow.py:detect"}, {"model": "slow.py:process"}])
def test_code_that_hangs_while_loading_is_given_up_once(tmp_path, tool):
    labelled(tmp_path, ["a.wav", "b.wav", "c.wav"])
    write(tmp_path / "slow.py", SLOW.format(seconds=600))
    suite = write_suite(tmp_path, {"t": tool | {"load_timeout": 2}}, [{"file": "in/*.wav"}])
    run = run_suite(suite, jobs=1)
    assert len(lines_of(tmp_path / "loads")) <= 1
    assert (len(run.cases), run.exit_code) == (3, 3)
    assert render_text(run).count("while loading, the tool timed out after 2 s") == 1
    assert "raise `load_timeout`" in run.cases[2].error.message
