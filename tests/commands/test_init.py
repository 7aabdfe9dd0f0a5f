"""`earbench init`: what it writes must run, and must pair labels with the right recordings."""

import json
import os
import resource

import jsonschema
import numpy as np
import pytest
import soundfile
from cli_kit import run_here
from ruamel.yaml import YAML
from suite_kit import write_audio

from earbench.commands.suites.init.run import init_suite
from earbench.errors import EarbenchError
from earbench.suite import load_suites

LABEL = "0.4\t0.6\towl\n"
BIRDNET = "Start (s),End (s),Scientific name,Common name,Confidence\n0,1,Strix varia,Owl,0.75\n"


def fill(folder, files):
    """Write each file; None stands for a second of quiet with a beep in the middle."""
    time = np.arange(8000) / 8000
    sound = np.random.default_rng(0).normal(0, 0.001, 8000)
    sound += 0.5 * np.sin(2 * np.pi * 1500 * time) * (abs(time - 0.5) < 0.1)
    for name, text in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if text is None:
            soundfile.write(os.fsencode(path), sound, 8000)
        else:
            path.write_text(text)
    return folder


def loaded(suite, folder):
    """Each suite's recordings, with the labels of their truth."""
    return {
        each.name: {
            str(test.path.relative_to(folder)): test.truth.events
            and test.truth.events.label.tolist()
            for test in each.parts[0].tests
        }
        for each in load_suites(suite.path, downloads=folder).suites
    }


def test_the_suite_runs_at_once(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    odd = ["a b;$(x)'", "-v", "!x|y*", 'q"#: {z}', "é\\t", "new\nline"]
    files = {f"{name}.wav": None for name in [*odd, "unlabelled?"]}
    files |= {f"{name}.txt": LABEL for name in odd}
    files |= {f"out/{name}.BirdNET.results.csv": BIRDNET for name in odd}
    folder = fill(tmp_path / "my [*] folder", files | {"README.txt": "Hello", "todo.txt": "Buy"})
    done = run_here("init", folder.name)
    assert "7 (6 labelled)" in done.stdout
    assert "todo.txt" in done.stderr
    run = json.loads(run_here("test", folder / "suite.yml", "--format", "json").stdout)
    recalls = {
        m["where"]["tool"]: m["value"] for m in run["measurements"] if m["metric"] == "recall"
    }
    assert recalls == {"baseline": 1, "birdnet": 1}
    assert len(run["cases"]) == 14

    text = (folder / "suite.yml").read_text()
    schema = text.splitlines()[0].removeprefix("# yaml-language-server: $schema=")
    jsonschema.validate(YAML(typ="safe").load(text), json.loads((folder / schema).read_text()))


@pytest.mark.parametrize("count", [1, 3])
@pytest.mark.parametrize("elsewhere", [False, True])
def test_labels_in_a_tree_of_their_own(tmp_path, count, elsewhere):
    names = [f"{site}/{hour}00" for site in ("north", "south") for hour in range(count)]
    files = {f"audio/{name}.flac": None for name in names}
    files |= {f"labels/{name}.Table.1.selections.txt": f"0\t1\t{name}\n" for name in names}
    folder = fill(tmp_path / "data", files)
    suite = init_suite(folder, output=tmp_path / "suites/s.yml" if elsewhere else None)
    assert loaded(suite, folder) == {"labelled": {f"audio/{n}.flac": [n] for n in names}}


def test_kinds_of_labels(tmp_path):
    files = dict.fromkeys(["a.wav", "b.wav", "c.wav", "d.wav", "e.wav"]) | {
        "truth.csv": "file,start,end,label\na.wav,0,1,owl\nb.wav,0,1,frog\n",
        "c.txt": "0.4\tkick\n",
        "weak.csv": "file,label\nd.wav,rain\n",
        "e.BirdNET.results.csv": BIRDNET,
    }
    suite = init_suite(fill(tmp_path, files))
    assert loaded(suite, tmp_path) == {
        "labelled": {"a.wav": ["owl"], "b.wav": ["frog"]},
        "onsets": {"c.wav": ["kick"]},
        "clips": {"d.wav": ["rain"]},
        "unlabelled": {"e.wav": None},
    }
    assert (suite.saved_results, suite.left_out) == ((), ())
    assert '#   results: "e.BirdNET.results.csv"' in suite.path.read_text()


def test_what_cannot_be_used_is_left_out_with_its_reason(tmp_path):
    files = dict.fromkeys(["a.wav", "b.wav", "north/x.wav", "south/x.wav"]) | {
        "a.lab": LABEL,
        "a.txt": LABEL,
        "b.txt": "2\t1\towl\n",
        "some.csv": "file,start,end\nb.wav,0,1\nabsent.wav,0,1\n",
        "x.tsv": LABEL,
    }
    suite = init_suite(fill(tmp_path, files))
    reasons = "\n".join(suite.left_out)
    for reason in ("a.txt: a.lab labels", "b.txt, line 1", "some.csv: 1 of its 2", "ambiguous"):
        assert reason in reasons
    assert loaded(suite, tmp_path)["labelled"] == {"a.wav": ["owl"]}


def test_one_table_pairs_with_one_recording_as_far_as_that_goes(tmp_path):
    suite = init_suite(fill(tmp_path, {"cut.wav": None, "whole.txt": f"{LABEL}5\t6\tfrog\n"}))
    [test] = load_suites(suite.path, downloads=tmp_path).suites[0].parts[0].tests
    assert (test.path.name, test.truth.annotated) == ("cut.wav", (0, 1))


def test_nothing_is_overwritten(tmp_path):
    mine = {"suite.yml": "mine", "earbench.schema.json": "mine"}
    fill(tmp_path, {"a.wav": None} | mine)
    with pytest.raises(EarbenchError, match="exists already"):
        init_suite(tmp_path)
    first, second = (init_suite(tmp_path, output=tmp_path / f"{n}.yml") for n in (1, 2))
    assert first.schema == second.schema == tmp_path / "earbench-2.schema.json"
    assert {name: (tmp_path / name).read_text() for name in mine} == mine


def test_a_folder_without_recordings(tmp_path):
    with pytest.raises(EarbenchError, match="no recordings"):
        init_suite(fill(tmp_path, {"a.txt": LABEL}))
    with pytest.raises(EarbenchError, match="not a folder"):
        init_suite(tmp_path / "a.txt")
    assert [path.name for path in tmp_path.iterdir()] == ["a.txt"]


def test_a_failed_write_leaves_no_half_suite(earbench, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_audio(tmp_path / "a.wav")
    run_here("init")
    (tmp_path / "suite.yml").unlink()
    before = set(tmp_path.iterdir())
    done = earbench(
        "init",
        code=2,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert "suite.yml: File too large" in done.stderr
    assert set(tmp_path.iterdir()) == before
