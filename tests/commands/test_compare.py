"""`compare` and `runs`."""

import itertools
import json
import tracemalloc

import numpy as np
import pytest
from cli_kit import run_here
from suite_kit import write, write_audio, write_suite

from earbench.commands.compare import compare
from earbench.commands.suites.test import run_suite
from earbench.errors import EarbenchError
from earbench.report.comparison import comparison_of, render_comparison_text
from earbench.runs import CaseRecord, Cases, Check, RunStore, new_run
from earbench.runs.record import RecordingFacts
from earbench.scoring import score_counts


@pytest.fixture(autouse=True)
def outside_the_repository(tmp_path, monkeypatch):
    """A run that is made in a git repository asks git for its commit, which takes time."""
    monkeypatch.chdir(tmp_path)


def run_of(found, missed, false):
    """A run of one tool, from its counts in each recording."""
    rows = [
        (f"{at}.wav", "owl", *row) for at, row in enumerate(zip(found, missed, false, strict=True))
    ]
    scores = score_counts(rows, where={"tool": "t"})
    run = new_run("score", "simulation", {})
    run.measurements, run.details, run.status = scores.measurements, scores.details, "passed"
    return run


def primary(before, after, **options):
    comparison = compare(before, after, fail_on_regression=True, primary_only=True, **options)
    [figure] = comparison.details[0].data["figures"]
    return figure | {"exit_code": comparison.exit_code}


def f1(found, missed, false):
    return 2 * sum(found) / (2 * sum(found) + sum(missed) + sum(false))


def test_the_p_value_is_that_of_trying_every_swap():
    rng = np.random.default_rng(1)
    before, after = rng.integers(0, 6, (2, 3, 9))
    after[0] += 1
    observed = f1(*after) - f1(*before)
    swaps = (np.array(swap, bool) for swap in itertools.product([0, 1], repeat=9))
    differences = [f1(*np.where(x, before, after)) - f1(*np.where(x, after, before)) for x in swaps]
    comparison = compare(run_of(*before), run_of(*after), primary_only=True)
    [figure] = comparison.details[0].data["figures"]
    assert figure["difference"] == pytest.approx(observed)
    assert figure["p_value"] == pytest.approx(
        np.mean(np.abs(differences) >= abs(observed) - 1e-9), abs=0.03
    )


def noisy_system(rng, calls, ease):
    found = rng.binomial(calls, ease)
    return found, calls - found, rng.poisson(0.5, len(calls))


@pytest.mark.parametrize("recordings", [4, 30])
def test_equal_systems_are_seldom_called_different(recordings):
    rng = np.random.default_rng(recordings)
    alarms = 0
    for _ in range(100):
        calls, ease = rng.poisson(3, recordings) + 1, rng.beta(4, 2, recordings)
        figure = primary(*(run_of(*noisy_system(rng, calls, ease)) for _ in range(2)))
        low, high = figure["interval"]
        assert (figure["change"] in ("better", "worse")) == (not low <= 0 <= high)
        alarms += figure["change"] in ("better", "worse")
    assert alarms <= 8


def test_breaking_10_of_200_recordings_is_caught():
    rng = np.random.default_rng(0)
    caught = 0
    for _ in range(20):
        calls = rng.poisson(3, 200) + 1
        found, missed, false = noisy_system(rng, calls, rng.beta(4, 2, 200))
        left = found.copy()
        left[rng.choice(np.flatnonzero(found), 10, replace=False)] = 0
        caught += primary(run_of(found, missed, false), run_of(left, calls - left, false))[
            "exit_code"
        ]
    assert caught >= 16


def test_the_primary_measurement_can_be_chosen_and_gates_only_on_a_loss():
    ones = np.ones(20, int)
    wary, bold = run_of(2 * ones, 8 * ones, 0 * ones), run_of(9 * ones, ones, 3 * ones)
    assert primary(wary, bold)["exit_code"] == 0
    assert primary(bold, wary)["exit_code"] == 1
    assert primary(wary, bold, metric="precision")["exit_code"] == 1
    assert primary(wary, bold, metric="false_positives")["exit_code"] == 1
    assert (
        primary(wary, run_of(0 * ones, 10 * ones, 0 * ones), metric="precision")["exit_code"] == 1
    )
    with pytest.raises(EarbenchError, match="Did you mean 'recall'"):
        primary(wary, bold, metric="recal")


def test_recordings_pair_by_name_and_only_shared_ones_count():
    ones = np.ones(12, int)
    longer = run_of([*ones, 0, 0], [*ones, 9, 9], [*ones, 0, 0])
    figure = primary(run_of(ones, ones, ones), longer)
    assert (figure["change"], figure["recordings"]) == ("same", 12)


def two_runs(folder, *outputs, names="ab"):
    runs = []
    for heard in outputs:
        for name, label in zip(names, heard, strict=True):
            write_audio(folder / f"{name}.wav")
            write(folder / "out" / f"{name}.txt", f"1\t2\t{label}\n")
        tests = [{"file": "*.wav", "expect": [{"label": "owl"}]}]
        runs.append(run_suite(write_suite(folder, {"t": {"results": "out"}}, tests)))
    return runs


def test_a_newly_failing_expectation_is_a_regression_and_an_old_one_is_not(tmp_path):
    first, second = two_runs(tmp_path, ["owl", "dog"], ["dog", "owl"])
    shown = run_here("compare", first.id, "last").stdout
    assert "1 case fixed, 1 broken" in shown
    assert "a.wav" in shown.partition("Cases broken")[2].partition("Cases fixed")[0]
    assert (
        "This is a regression"
        in run_here("compare", first.id, second.id, "--fail-on-regression", code=1).stdout
    )
    assert compare(second, second, fail_on_regression=True).exit_code == 0


def test_it_warns_when_data_settings_or_hardware_differ(tmp_path):
    [first] = two_runs(tmp_path, ["owl", "owl"])
    assert compare(first, first).warnings == []
    write_audio(tmp_path / "a.wav", seed=5)
    write_audio(tmp_path / "c.wav")
    tests = [{"file": "*.wav", "expect": [{"label": "/owl/"}]}]
    second = run_suite(write_suite(tmp_path, {"t": {"results": "out", "label": "x"}}, tests))
    second.environment["processor"] = "another"
    warnings = "\n".join(compare(first, second).warnings)
    for words in (
        "one side only",
        "audio is not the same in a.wav.",
        "expectations are not",
        "hardware",
    ):
        assert words in warnings
    [change] = comparison_of(compare(first, second)).settings
    assert (change.name, change.before, change.after) == ("tools.t.label", None, "x")


def test_two_tools_of_one_run_in_every_spelling(events_data):
    desed = events_data / "desed"
    files = [
        desed / name for name in ("dcase2019t4_gt.csv", "baseline_0.1.csv", "baseline_0.5.csv")
    ]
    run = json.loads(run_here("score", *files, "--mode", "event", "--format", "json").stdout)
    micro = [
        m
        for m in run["measurements"]
        if (m["metric"], m["where"].get("average")) == ("f1", "micro")
    ]
    a, b = (m["where"]["tool"] for m in micro)
    for words in ([a, b], [f"last:{a}", f"{run['id']}:{b}"], ["last", "--tool", a, "--tool", b]):
        difference = json.loads(run_here("compare", *words, "--format", "json").stdout)[
            "measurements"
        ][0]
        assert difference["value"] == pytest.approx(micro[1]["value"] - micro[0]["value"])
    low, high = difference["interval"]
    assert 0 < low < difference["value"] < high
    assert high - low < micro[0]["interval"][1] - micro[0]["interval"][0]


def test_runs_are_listed_named_exported_and_deleted(tmp_path):
    first, second = two_runs(tmp_path, ["owl", "owl"], ["dog", "owl"])
    run_here("runs", "name", second.id[-6:], "baseline")
    run_here("runs", "name", first.id, "baseline")
    listed = json.loads(run_here("runs", "--format", "json").stdout)
    assert [(run["id"], run["name"]) for run in listed] == [
        (first.id, "baseline"),
        (second.id, None),
    ]
    assert "t F1 0.500" in run_here("runs").stdout.splitlines()[2]
    assert "Passed: 2 passed" in run_here("runs", "show", "baseline").stdout
    run_here("runs", "export", "baseline", "--output", "kept.json")
    run_here("runs", "delete", "baseline")
    assert "No run is called" in run_here("runs", "show", "baseline", code=2).stderr
    run_here(
        "compare", "kept.json", "last", "--fail-on-regression", "--report", "diff.html", code=1
    )
    run_here("report", "kept.json", "--output", "old.html")
    assert first.id in (tmp_path / "old.html").read_text()
    assert "Cases broken (1)" in (tmp_path / "diff.html").read_text()
    write(tmp_path / "other.json", "[1, 2]")
    assert "not a whole earbench run" in run_here("compare", "other.json", "last", code=2).stderr


def test_the_tools_of_an_interrupted_run_are_not_taken_for_unknown_runs(monkeypatch):
    head = new_run("test", "suite.yml", {})
    head.status = "interrupted"
    monkeypatch.setattr(RunStore, "heads", lambda _: [head])
    monkeypatch.setattr(RunStore, "load", lambda *_, **__: head)
    assert "interrupted. Finish it" in run_here("compare", "eager", "cautious", code=2).stderr


def test_a_gate_that_can_compare_nothing_does_not_pass(tmp_path):
    ones = np.ones(12, int)
    moved = run_of(0 * ones, ones, ones)
    moved.details[0].data["recordings"][:] = [f"elsewhere/{at}" for at in range(12)]
    with pytest.raises(EarbenchError, match="cannot be tested"):
        primary(run_of(ones, ones, ones), moved)
    [first] = two_runs(tmp_path, ["owl", "owl"])
    write(tmp_path / "out" / "a.txt", "")
    renamed = [{"name": "new", "file": "*.wav", "expect": [{"label": "owl"}]}]
    second = run_suite(write_suite(tmp_path, {"t": {"results": "out"}}, renamed))
    assert compare(first, second, fail_on_regression=True).exit_code == 1


def test_memory_stays_under_two_kilobytes_a_case_when_every_case_breaks(monkeypatch):
    def suite_run(count, passed):
        run = run_of([int(passed)] * count, [int(not passed)] * count, [0] * count)
        check = Check("an owl", "event", passed, "" if passed else "nothing was found")
        status = "passed" if passed else "failed"
        run.cases = Cases(
            CaseRecord(f"{x:016}", "s", "owls", f"{x}.wav", "t", status, facts, checks=[check])
            for x in range(count)
        )
        return run

    def peak_bytes(count):
        runs = suite_run(count, True), suite_run(count, False)
        tracemalloc.start()
        shown = render_comparison_text(compare(*runs, fail_on_regression=True))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert f"{count:,} broken" in shown
        return peak

    # As in a large run, no record is kept. Batches of a fixed size would hide the rest.
    monkeypatch.setattr("earbench.runs.cases.SMALL_BYTES", 0)
    monkeypatch.setattr("earbench.core.stats._CELLS_PER_BATCH", 20_000)
    facts = RecordingFacts("a.wav", "digest", 1.0)
    assert (peak_bytes(2000) - peak_bytes(500)) / 1500 < 2000
