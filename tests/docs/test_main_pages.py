"""The detectors' tutorial, and the pages on running, reporting and comparing."""

import importlib
import json
import os
import re
import shutil
import subprocess
from xml.etree import ElementTree

import pytest
from ecologist_kit import build_detector, ecologists_folder, review_by_the_labels
from git_kit import commit
from identifier_kit import write_music
from pages import PAGES, ROOT, blocks_of, follow
from suite_kit import lines_of, value, write, write_audio, write_program

from earbench import find_run, run_suite
from earbench.commands.suites.demo.run import write_demo
from earbench.runs import RunStore

DOCS = ROOT / "docs"


def row(text, *first):
    """Return the cells of the table's row that starts with these."""
    rows = (re.split(r"\s{2,}", line.strip()) for line in text.splitlines())
    return next(cells for cells in rows if tuple(cells[: len(first)]) == first)


@pytest.fixture
def small_suite(tmp_path):
    write_audio(tmp_path / "a.wav")
    write(tmp_path / "a.txt", "0.1\t0.2\towl\n")
    tools = "{mine: {executable: printf, command: ['0.1\\t0.2\\towl']}}"
    suites = "{owls: {include_tests: [{from: a.txt}]}}"
    return write(tmp_path / "suite.yml", f"tools: {tools}\ntest_suites: {suites}")


def test_the_ecologists_job(tmp_path):
    ecologists_folder(tmp_path)
    page = DOCS / "tutorial-detectors.md"
    review_by_the_labels(tmp_path)
    commit(tmp_path, "Detect birds")
    commit(tmp_path, "Change nothing")
    _, thresholds, both, noise, *on_devices, gate = follow(page, tmp_path)
    assert float(row(thresholds, "bird")[5].split()[0]) >= 0.9
    assert float(row(thresholds, "ridge")[2].split()[0]) > 0.7
    assert len(lines_of(tmp_path / "kept.csv")) > 20
    assert float(row(both, "mine")[5]) > float(row(both, "baseline")[5])
    assert "could be chance" in both
    threshold, best_f1 = re.search(r"mine: a threshold of (\S+) would give F1 (\S+)", both).groups()
    assert f"threshold: {threshold}}}" in page.read_text()
    assert row(noise, "mine", "clean")[7].startswith(best_f1)
    assert -10 < float(row(noise, "mine", "noise", "snr_db")[-1]) < 20
    for printed in on_devices:
        there = row(printed, "mine", f"ssh://{os.environ['EARBENCH_TEST_SSH']}")
        assert there[2:-1] == row(printed, "mine", "local")[2:-1]
    assert gate.endswith("No regression.\n")
    [junit] = (tmp_path / "results").iterdir()
    assert len(list(ElementTree.parse(junit).iter("testcase"))) == 8


def test_running_comparing_and_reporting(tmp_path, small_suite):
    tested, watched = follow(DOCS / "running.md", tmp_path)
    assert "Passed: 1 passed" in tested
    assert "Passed: 1 passed" in watched
    assert "No change in the primary" in follow(DOCS / "compare.md", tmp_path)[0]
    assert "| mine |" in follow(DOCS / "report.md", tmp_path)[0]
    assert {path.suffix for path in (tmp_path / "figures").iterdir()} == {".svg", ".pdf"}


def test_commits(tmp_path, small_suite):
    commit(tmp_path, "Detect owls")
    guilty = commit(
        tmp_path, "Detect wrens", {"suite.yml": small_suite.read_text().replace("owl'", "wren'")}
    )
    commit(tmp_path, "Change nothing")
    against, bisected = follow(DOCS / "commits.md", tmp_path)
    assert "1 call newly missed, 1 false alarm gained" in against
    assert bisected.endswith(f"{guilty} (Detect wrens).\n")


def test_bench(tmp_path, small_suite):
    follow(DOCS / "bench.md", tmp_path)
    assert value(find_run(), "leaked_bytes") == 0


def test_the_python_tool(tmp_path):
    follow(DOCS / "tools.md", tmp_path)
    [entry] = [x.text for x in blocks_of(DOCS / "tools.md") if "detector.py:detect" in x.text]
    write_audio(tmp_path / "a.wav", seconds=2)
    entry = entry.replace("0.4", "0.05").replace("\n", "\n  ")
    suite = write(
        tmp_path / "suite.yml", f"test_suites: {{s: [{{file: a.wav}}]}}\ntools:\n  {entry}"
    )
    assert run_suite(suite).cases[0].found.start.tolist() == [0, 1]


def test_python(tmp_path):
    write_demo(tmp_path / "earbench-demo")
    follow(DOCS / "python.md", tmp_path)
    assert "Primary measurement" in (tmp_path / "comparison.html").read_text()


def test_robustness_and_scale(tmp_path):
    write_music(tmp_path / "music", 4, seconds=22)
    for printed in follow(DOCS / "robustness.md", tmp_path):
        assert row(printed, "fingerprint", "clean")[2].startswith("1.000")
    assert len(follow(DOCS / "scale.md", tmp_path)) == 1
    assert {m.value for m in find_run().measurements if m.metric == "tpr"} == {1}


def test_devices(tmp_path):
    if not (os.environ.get("EARBENCH_TEST_SSH") and os.environ.get("EARBENCH_TEST_ADB")):
        pytest.skip("needs both devices: run under ../shared/testbed/with-devices")
    labelled = write_demo(tmp_path / "demo").with_name("forest").rename(tmp_path / "labelled")
    for path in labelled.glob("*[2-9].*"):
        path.unlink()
    (tmp_path / "models").mkdir()
    build_detector(tmp_path / "models" / "owls")
    write_program(tmp_path / "detect.sh", '"$1" "$2"')
    follow(DOCS / "devices.md", tmp_path)
    targets = {
        m.where["target"] for m in find_run().measurements if m.metric == "wall_s" and m.value
    }
    assert {target[:3] for target in targets} == {"ssh", "adb"}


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


def test_every_link_leads_somewhere():
    for page in PAGES:
        for target, _, anchor in re.findall(
            r"\]\((?!https?:)([^)#]*)(#([^)]*))?\)", page.read_text()
        ):
            linked = page.parent / target if target else page
            assert linked.exists(), (page, target)
            if anchor:
                headings = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE)
                anchors = [re.sub(r"[^\w\- ]", "", x.lower()).replace(" ", "-") for x in headings]
                anchors += [f"{x}-1" for x in anchors if anchors.count(x) > 1]
                assert anchor in anchors, (page, target, anchor)


def test_make_bench_knows_every_benchmark(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "benchmarks")
    measures = importlib.import_module("everything").MEASURES
    sources = {path.stem: path.read_text() for path in (ROOT / "benchmarks").glob("*.py")}
    shared = set(re.findall(r"^(?:from|import) (\w+)", "".join(sources.values()), re.MULTILINE))
    listed = {line.split()[0].removesuffix(".py") for lines in measures.values() for line in lines}
    # Training measures nothing, and would replace the fingerprinter's weights.
    assert sources.keys() - shared - listed == {"everything", "fingerprint_training"}
    assert listed - sources.keys() == {"earbench"}
    assert all((DOCS / f"{page}.md").is_file() for page in measures)
