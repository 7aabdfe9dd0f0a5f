"""`watch` and the pytest plug-in."""

import signal
import subprocess

import pytest
from suite_kit import PYTHON, lines_of, wait_until, write, write_audio, write_program, write_suite

SUITE = """\
tools:
  t: {executable: ./tool.sh, command: "{source} {ConfigDir}/calls {ConfigDir}/model.bin"}
test_suites:
  s:
    tests:
      - {file: "audio/*.wav", expect: [{label: owl}]}
      - {file: alone.wav, name: alone, expect: [{label: owl}]}
"""


@pytest.mark.parametrize("flags", [[], ["--poll"]])
def test_watch_reruns_only_what_a_change_affects(tmp_path, flags):
    for name in ("audio/a.wav", "audio/b.wav", "alone.wav"):
        write_audio(tmp_path / name)
    script = r"""basename "$1" >> "$2"; printf '1\t2\towl\n'"""
    write_program(tmp_path / "tool.sh", script)
    write(tmp_path / "model.bin", "one")
    suite = write(tmp_path / "suite.yml", SUITE)
    log = tmp_path / "log"
    with log.open("w") as output:
        command = [PYTHON, "-m", "earbench", "watch", suite, *flags]
        process = subprocess.Popen(command, stdout=output, stderr=output)
    rounds = calls = 0

    def next_round():
        nonlocal rounds, calls
        rounds += 1
        wait_until(lambda: log.read_text().count("Watching for changes") >= rounds)
        fresh = lines_of(tmp_path / "calls")[calls:]
        calls += len(fresh)
        return sorted(fresh)

    def save(path, make):
        """Save in one step, as editors do, so that no half-written file is seen."""
        make(draft := tmp_path / f".draft{path.suffix}")
        draft.replace(path)

    try:
        assert next_round() == ["a.wav", "alone.wav", "b.wav"]
        save(tmp_path / "audio" / "a.wav", lambda path: write_audio(path, seed=1))
        assert next_round() == ["a.wav"]
        save(suite, lambda path: write(path, SUITE + "      - {file: [half"))
        assert next_round() == []
        assert "not valid YAML" in log.read_text()
        edited = "# A comment.\n" + SUITE.replace(
            "alone, expect: [{label: owl", "alone, expect: [{label: x"
        )
        save(suite, lambda path: write(path, edited))
        assert next_round() == ["alone.wav"]
        assert "Failed: 2 passed, 1 failed" in log.read_text()
        save(tmp_path / "audio" / "c.wav", write_audio)
        assert next_round() == ["c.wav"]
        save(tmp_path / "model.bin", lambda path: write(path, "another"))
        assert len(next_round()) == 4
        save(tmp_path / "tool.sh", lambda path: write_program(path, script + "\n"))
        assert len(next_round()) == 4
        assert log.read_text().count("Watching for changes") == rounds
    finally:
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130


def run_pytest(folder, *words):
    command = [PYTHON, "-m", "pytest", "-q", "-p", "no:cacheprovider", *words]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout


def test_pytest_collects_a_test_for_each_case(tmp_path, monkeypatch):
    # The other installed plug-ins take longer to load than these suites take to run.
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    monkeypatch.setenv("PYTEST_ADDOPTS", "-p earbench --assert=plain")
    write_audio(tmp_path / "a.wav")
    write_program(tmp_path / "tool.sh", rf"echo >> {tmp_path}/calls; printf '1\t2\towl\n'")
    tests = [{"name": x, "file": "a.wav", "expect": [{"label": x}]} for x in ("owl", "wren")]
    suite = write_suite(
        tmp_path, {"t": {"executable": "./tool.sh"}}, tests, require={"recall": ">0.9"}
    )
    suite.rename(tmp_path / "birds.earbench.yml")
    shown = run_pytest(tmp_path)
    assert "2 failed, 1 passed" in shown
    assert "label 'owl' is not 'wren'" in shown
    assert "recall 0.500 is 0.4 below >0.9" in shown
    assert len(lines_of(tmp_path / "calls")) == 2
    assert "1 passed, 2 deselected" in run_pytest(tmp_path, "-k", "owl")
    assert len(lines_of(tmp_path / "calls")) == 3
    write(tmp_path / "birds.earbench.yml", "tols: {}")
    assert "birds.earbench.yml:1: tols: unknown key" in run_pytest(tmp_path)


def test_a_project_without_suites_loads_nothing_more(tmp_path):
    check = """
        import sys

        def test_modules():
            ours = {name for name in sys.modules if name.startswith("earbench")}
            assert ours == {"earbench", "earbench.pytest_plugin"}
            assert "numpy" not in sys.modules
    """
    write(tmp_path / "test_other.py", check)
    assert "1 passed" in run_pytest(tmp_path, "-p", "no:hypothesispytest", "--assert=plain")
