"""The pages on devices, on timing and on saved runs."""

import json
import os

import pytest
from ecologist_kit import build_detector
from pages import DOCS, follow, written
from suite_kit import value, write_program

from earbench import find_run
from earbench.commands.suites.demo.run import write_demo


def test_bench(tmp_path, small_suite):
    follow(DOCS / "guides/bench.md", tmp_path)
    assert value(find_run(), "leaked_bytes") == 0


def test_runs(tmp_path, small_suite):
    [printed] = follow(DOCS / "reference/runs.md", tmp_path)
    exported = json.loads((tmp_path / "baseline.json").read_text())
    assert (exported["format_version"], exported["name"]) == (2, "baseline")
    [shown] = map(json.loads, written("reference/runs.md", "json"))
    assert shown.keys() == exported["measurements"][0].keys()
    assert printed.count("Passed: 1 passed") == 2


def test_devices(tmp_path):
    if not (os.environ.get("EARBENCH_TEST_SSH") and os.environ.get("EARBENCH_TEST_ADB")):
        pytest.skip("needs both devices: run under ../shared/testbed/with-devices")
    labelled = write_demo(tmp_path / "demo").with_name("forest").rename(tmp_path / "labelled")
    for path in labelled.glob("*[2-9].*"):
        path.unlink()
    (tmp_path / "models").mkdir()
    build_detector(tmp_path / "models" / "owls")
    write_program(tmp_path / "detect.sh", '"$1" "$2"')
    follow(DOCS / "guides/devices.md", tmp_path)
    targets = {
        m.where["target"] for m in find_run().measurements if m.metric == "wall_s" and m.value
    }
    assert {target[:3] for target in targets} == {"ssh", "adb"}
