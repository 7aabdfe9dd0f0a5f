"""Every command finds the same files in a folder."""

import json
import os
import shutil
from pathlib import Path

import pytest
from batch_kit import classifier_spec, write_items
from identifier_kit import write_music
from typer.testing import CliRunner

from earbench.cli.app import app
from earbench.errors import EarbenchError
from earbench.runs import RunStore
from earbench.support.folders import files_under

HIDDEN = ("._junk", ".junk", ".Trash/junk", ".git/junk", "__MACOSX/junk", "__MACOSX/._junk")
ENDINGS = (".wav", ".txt", ".npy", ".fingerprint")
TOOL = {"t": {"builtin": "energy"}}
SUITES = {
    "glob.yml": (TOOL, {"tests": [{"file": "data/**/*.wav"}]}),
    "stars.yml": (TOOL, {"tests": [{"file": "data/*.wav | data/*/junk.wav"}]}),
    "tables.yml": (TOOL, {"include_tests": [{"from": "data"}]}),
    "saved.yml": ({"t": {"results": "data"}}, {"include_tests": [{"from": "data/**/*.txt"}]}),
}
COMMANDS = [
    "score data data --durations data",
    *(f"test {suite}" for suite in SUITES),
    "init data",
    "loudness data data",
    "distance data data",
    "timbre data data --recursive",
    "render same.py:process data out",
    "fingerprint store data",
    "fingerprint cache data",
    "fingerprint cache data --cache data; fingerprint store-cached data",
    "fingerprint store data; fingerprint query data",
    "fingerprint dedup data",
    "robustness data --tool fingerprint --condition clean --positives 2 --negatives 1",
    "scale data --tool fingerprint --start 3",
]


def hide_junk_in(folder):
    """Add hidden files that no command could read, and a link that makes a loop."""
    for path in (folder / f"{name}{ending}" for name in HIDDEN for ending in ENDINGS):
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(b"\x00\x05\x16\x07 junk")
    (folder / "loop").symlink_to(".")


def run(commands):
    """Return all that some commands print and record."""
    said = ""
    for command in commands.split("; "):
        done = CliRunner().invoke(app, command.split(), catch_exceptions=False)
        assert done.exit_code in (0, 1), done.output
        said += done.output
    return said + "".join(path.read_text() for path in Path().glob("*/suite.yml"))


@pytest.fixture
def data(tmp_path_factory, monkeypatch):
    root = tmp_path_factory.mktemp("work")
    monkeypatch.chdir(root)
    for path in list(write_music(root / "data", 3, seconds=12).iterdir()):
        path.with_suffix(".txt").write_text("1\t2\towl\n")
    for name, (tools, suite) in SUITES.items():
        Path(name).write_text(json.dumps({"tools": tools, "test_suites": {"s": suite}}))
    Path("same.py").write_text("def process(audio, sample_rate):\n    return audio\n")
    hide_junk_in(root / "data")
    return root / "data"


@pytest.mark.parametrize("command", COMMANDS)
def test_hidden_files_and_loops_are_skipped(data, command):
    said = run(command)
    assert "junk" not in said
    assert "loop" not in said


def test_a_batch_has_no_hidden_classes_or_items(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_items(tmp_path / "data", 10)
    hide_junk_in(tmp_path / "data" / "class 0")
    shutil.copytree(tmp_path / "data" / "class 1", tmp_path / "data" / ".Trash")
    shutil.copytree(tmp_path / "data" / "class 1", tmp_path / "data" / "__MACOSX")
    run(f"batch {classifier_spec(tmp_path, 1)}")
    items = [
        x.value
        for x in RunStore().load(RunStore().find("last")).measurements
        if x.metric == "items"
    ]
    assert items == [10]


@pytest.mark.parametrize("command", ["fingerprint store", "loudness data/tune.wav"])
@pytest.mark.parametrize("name", ["data/.kept", "data/.kept.wav"])
def test_what_the_user_names_is_read_though_hidden(data, command, name):
    (data / ".kept").mkdir()
    for copy in ("tune.wav", ".kept.wav", ".kept/tune.wav"):
        shutil.copy(data / "tune 0.wav", data / copy)
    assert ".kept" in run(f"{command} {name}")


def test_a_linked_folder_is_read_once_and_by_its_own_name(tmp_path):
    for path in (tmp_path / "in/z/x.wav", tmp_path / "elsewhere/y.wav"):
        path.parent.mkdir(parents=True)
        path.touch()
    for name, target in {"a": "z", "b": "../elsewhere", "c": "b", "lost.wav": "gone"}.items():
        (tmp_path / "in" / name).symlink_to(target)
    os.mkfifo(tmp_path / "in/pipe.wav")
    found = [str(path.relative_to(tmp_path / "in")) for path in files_under(tmp_path / "in")]
    assert found == ["b/y.wav", "lost.wav", "z/x.wav"]


def test_a_folder_that_cannot_be_read_is_never_taken_for_empty(tmp_path):
    with pytest.raises(EarbenchError, match="gone: cannot read the folder"):
        files_under(tmp_path / "gone")
    problems = []
    assert files_under(tmp_path / "gone", on_error=problems.append) == []
    assert len(problems) == 1
