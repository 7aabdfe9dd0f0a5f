"""The manual as a whole, the Python page, the plug-in example and the wheel."""

import importlib
import json
import os
import re
import shutil
import subprocess

import pytest
from pages import DOCS, PAGES, ROOT, blocks_of, follow
from suite_kit import value

from earbench.commands.suites.demo.run import write_demo
from earbench.runs import RunStore


def test_python(tmp_path):
    write_demo(tmp_path / "earbench-demo")
    follow(DOCS / "reference/python.md", tmp_path)
    assert "Primary measurement" in (tmp_path / "comparison.html").read_text()


def test_the_plug_in_package(tmp_path, monkeypatch):
    folder = shutil.copytree(ROOT / "examples" / "plugin", tmp_path / "plugin")
    offline = {"PIP_NO_INDEX": "1", "PIP_NO_DEPS": "1", "PIP_NO_BUILD_ISOLATION": "0"}
    for name, setting in (
        offline | dict.fromkeys(["PIP_TARGET", "PYTHONPATH"], tmp_path / "site")
    ).items():
        monkeypatch.setenv(name, str(setting))
    follow(folder / "README.md", folder)
    run, tempo_run = (RunStore().load(head.id) for head in RunStore().heads())
    assert value(tempo_run, "tempo_accuracy", condition="clean") == 1
    assert value(run, "true_positives", condition="clean") == 15
    # The clicks peak at 0.5, and hum of 0.1 has a level of 0.07: a crest of less than 20 dB.
    # So F1 falls from 1 to 0 between -30 and -20 dB, and is halfway to chance on the way.
    halfway = (1 + value(run, "chance_f1", condition="clean")) / 2
    assert value(run, "breaking_point") == pytest.approx(-20 - 10 * halfway)


def test_the_wheel_works_outside_the_checkout(tmp_path, earbench):
    pip = ["pip", "install", "--no-index", "--no-deps", "--no-build-isolation", "--no-compile"]
    subprocess.run([*pip, "--target", tmp_path / "site", ROOT], check=True, capture_output=True)

    def files(root):
        paths = (path for path in (root / "earbench").rglob("*") if path.is_file())
        return {path.relative_to(root) for path in paths if "__pycache__" not in path.parts}

    assert files(tmp_path / "site") == files(ROOT / "src")
    installed = os.environ | {"PYTHONPATH": str(tmp_path / "site")}
    run = json.loads(earbench("demo", "--format", "json", env=installed).stdout)
    assert run["status"] == "passed"


def test_every_page_with_commands_is_followed_by_a_test():
    tests = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    for page in PAGES:
        if any(block.language in ("sh", "console", "python") for block in blocks_of(page)):
            name = page.parent.name if page.parent.parent.name == "examples" else page.name
            assert re.search(rf'["/]{re.escape(name)}["/]', tests), page


def test_make_bench_knows_every_benchmark(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    measures = importlib.import_module("everything").MEASURES
    sources = {path.stem: path.read_text() for path in (ROOT / "benchmarks").glob("*.py")}
    shared = set(re.findall(r"^(?:from|import) (\w+)", "".join(sources.values()), re.MULTILINE))
    listed = {line.split()[0].removesuffix(".py") for lines in measures.values() for line in lines}
    # Training measures nothing, and would replace the fingerprinter's weights.
    assert sources.keys() - shared - listed == {"everything", "fingerprint_training"}
    assert listed - sources.keys() == {"earbench"}
