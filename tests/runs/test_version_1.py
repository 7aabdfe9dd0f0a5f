"""What version 1 stored must open whole in every later release. Never remake these files."""

import json
import shutil
from pathlib import Path

import pytest

from earbench import EarbenchError, compare, find_run, run_suite
from earbench.report import render

STORED = Path(__file__).with_name("version-1")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("EARBENCH_HOME", str(tmp_path / "home"))
    return tmp_path


def assert_kept(old, new):
    """A later release may add keys, but may lose or change none."""
    if isinstance(old, dict):
        for key in old:
            assert_kept(old[key], new[key])
    elif isinstance(old, list):
        for pair in zip(old, new, strict=True):
            assert_kept(*pair)
    else:
        assert old == new


@pytest.mark.parametrize("reference", ["baseline", "run.json"])
def test_a_saved_and_an_exported_run_open_whole(folder, monkeypatch, reference):
    monkeypatch.chdir(folder)
    exported = json.loads((folder / "run.json").read_text())
    assert exported.pop("format_version") == 1
    assert len(exported["cases"]) == 24
    opened = json.loads(render(find_run(reference), "json"))
    # The declarations of its metrics are added after its own details.
    added = opened["details"][len(exported["details"]) :]
    assert {detail["kind"] for detail in added} == {"summary"}
    assert_kept(exported, opened | {"details": opened["details"][: -len(added)]})


def test_the_run_is_reported_without_its_recordings(folder, earbench):
    assert "FAIL   require recall 0.333" in earbench("runs", "show", "baseline").stdout
    earbench("report", "baseline", "--output", "report.html")
    assert "start 2.1 is 0.4 s above" in (folder / "report.html").read_text()


def test_the_suite_still_runs_and_its_old_run_is_still_a_baseline(folder):
    changes = compare(find_run("baseline"), run_suite(folder / "suite.yml"), primary_only=True)
    assert [(m.where["tool"], m.value) for m in changes.measurements] == [
        ("baseline", 0),
        ("constant", 0),
    ]
    assert not changes.details[0].data["fixed"] + changes.details[0].data["broken"]


def test_a_baseline_keeps_its_rules_of_scoring(folder):
    suite = folder / "suite.yml"
    baseline = find_run("baseline")
    assert baseline.settings["rules"]["owls"].items() <= (
        run_suite(suite).settings["rules"]["owls"].items()
    )
    suite.write_text(suite.read_text() + "    scoring: {mode: event}\n")
    with pytest.raises(EarbenchError, match="different rules: mode went from overlap to event"):
        compare(baseline, run_suite(suite), fail_on_regression=True)


def test_an_exported_comparison_opens_whole_and_is_shown(folder):
    exported = json.loads((folder / "comparison.json").read_text())
    assert exported.pop("format_version") == 1
    comparison = find_run(folder / "comparison.json")
    assert_kept(exported, json.loads(render(comparison, "json")))
    for view in ("markdown", "html"):
        shown = render(comparison, view).decode()
        assert "1 expectation newly failed. This is a regression." in shown
        assert "false alarms" in shown
