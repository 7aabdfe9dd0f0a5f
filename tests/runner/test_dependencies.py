"""An output is reused while all that produced it is the same, and never after."""

import fcntl
import os
import py_compile
import sys
from contextlib import suppress

import pytest
from suite_kit import PYTHON, write, write_audio, write_program, write_suite

from earbench.commands.suites.test import run_suite
from earbench.commands.suites.watch import watch_suite
from earbench.support import lock
from earbench.support.dependencies.snapshots import Snapshot, SnapshotFolder
from earbench.support.dependencies.survey import Origins, survey

OWL = [{"file": "*.wav", "expect": [{"label": "owl"}]}]
PRINT = "import helper\nprint(1, 2, helper.LABEL, sep='\\t')\n"


def suite_of(folder, tool, count=1, **more):
    for number in range(count):
        write_audio(folder / f"{number}.wav", seed=number)
    return write_suite(folder, {"t": tool}, OWL, **more)


def outcome(suite, **options):
    """Return the labels that were heard, and how many cases came from the cache."""
    run = run_suite(suite, cache=True, jobs=1, **options)
    assert [case.error for case in run.cases] == [None] * len(run.cases)
    return {x for case in run.cases for x in case.found.label}, sum(x.cached for x in run.cases)


def edit(path, old="owl", new="bat"):
    """Change a file in the way that is hardest to see: its size and mtime stay."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_a_python_tool_depends_on_what_it_imports_and_opens(tmp_path, monkeypatch):
    work, library = tmp_path / "work", tmp_path / "lib" / "site-packages"
    monkeypatch.setenv("PYTHONPATH", str(library))
    parts = [
        write(work / "helper.py", "A = 'owl'"),
        write(library / "lazy" / "__init__.py", "B = 'owl'"),
        write(tmp_path / "elsewhere" / "w0", "owl"),
    ]
    py_compile.compile(parts[0])
    source = """
        import os, helper

        def detect(samples, sample_rate):
            from lazy import B
            with open("notes", "a") as notes:
                notes.write("called")
            try:
                from optional import D
            except ImportError:
                D = "owl"
            C = open(os.path.join(os.pardir, "else" + "where", f"w{0}")).read()
            return [(1, 2, " ".join([helper.A, B, C, D]))]
    """
    write(work / "det.py", source)
    suite = suite_of(work, {"python": "det.py:detect"})
    assert outcome(suite) == ({"owl owl owl owl"}, 0)
    write(work / "unrelated.py", "")
    parts[0].touch()
    assert outcome(suite) == ({"owl owl owl owl"}, 1)
    py_compile.compile(parts[0])
    for number, part in enumerate(parts, 1):
        edit(part)
        assert outcome(suite) == ({" ".join(["bat"] * number + ["owl"] * (4 - number))}, 0)
    write(work / "optional.py", "D = 'bat'")
    assert outcome(suite) == ({"bat bat bat bat"}, 0)


def test_a_program_that_a_python_tool_starts_counts_too(tmp_path):
    source = """
        import subprocess

        def detect(samples, sample_rate):
            return [(1, 2, subprocess.check_output(["./" + "bin/" + "hear"], text=True))]
    """
    write(tmp_path / "det.py", source)
    write_program(tmp_path / "bin" / "hear", 'cat "${0%/*}/label"')
    label = write(tmp_path / "bin" / "label", "owl")
    suite = suite_of(tmp_path, {"python": "det.py:detect"})
    assert [outcome(suite), outcome(suite)] == [({"owl"}, 0), ({"owl"}, 1)]
    edit(label)
    assert outcome(suite) == ({"bat"}, 0)


@pytest.mark.parametrize(
    "tool",
    [
        {"executable": "./run.sh"},
        {"executable": PYTHON, "command": "-S {ConfigDir}/../code/main.py"},
        {"executable": "env", "command": "PYTHONPATH={ConfigDir}/../code python3 -S -m main"},
        {"executable": "sh", "command": ["-c", "cd {ConfigDir}/../code && python3 -S -m main"]},
    ],
)
def test_a_program_depends_on_the_code_that_it_leads_to(tmp_path, monkeypatch, tool):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    work = tmp_path / "work"
    write_program(
        work / "run.sh", 'D=$(dirname "$0"); date >> "$D/calls"; python3 -S $D/../code/main.py'
    )
    write(tmp_path / "code" / "main.py", PRINT)
    helper = write(tmp_path / "code" / "helper.py", "LABEL = 'owl'")
    suite = suite_of(work, tool)
    assert outcome(suite) == ({"owl"}, 0)
    write(work / "report.html", "A report.")
    assert outcome(suite) == ({"owl"}, 1)
    edit(helper)
    assert outcome(suite) == ({"bat"}, 0)


@pytest.mark.parametrize(
    ("name", "text", "read"),
    [
        ("det.py", "Path(__file__).with_suffix('.json')", "det.json"),
        ("det.sh", 'cat "${0%.sh}.yaml"', "det.yaml"),
        ("det.sh", "cat $D/rule_*.txt", "rule_1.txt"),
        ("det.py", "load(f'{HERE}/{size}.onnx')", "small.onnx"),
        ("det.exe", "MZ\0\0r\0labels.txt\0", "labels.txt"),
        ("det.yaml", "model: ../models/a.onnx\ninput: 0.txt", "../models/a.onnx"),
        ("det.json", '{"models": "../models"}', "../models/a.onnx"),
    ],
)
def test_a_file_that_is_not_spelt_out_counts_too(tmp_path, name, text, read):
    work = tmp_path / "work"
    start, wanted = write(work / name, text), write(work / read, "owl")
    labels = write(work / "0.txt", "0\t1\towl")
    origins = Origins(str(work), (str(start),), is_program="onnx'" not in text)
    names = survey(origins).names
    assert os.path.normpath(wanted) in names
    assert str(labels) not in names


@pytest.mark.parametrize("variable", ["SPECIES", "KEYWORD", "KEY"])
def test_a_variable_counts_whatever_it_is_called(tmp_path, monkeypatch, variable):
    source = f"import os\nN = {variable!r}\ndetect = lambda *_: [(1, 2, os.environ[N])]"
    write(tmp_path / "det.py", source)
    suite = suite_of(tmp_path, {"python": "det.py:detect"})
    for label in ("owl", "bat"):
        monkeypatch.setenv(variable, label)
        assert outcome(suite) == ({label}, 0)


def test_another_machines_snapshot_is_not_used_before_its_run_ends(tmp_path, monkeypatch):
    monkeypatch.setattr(fcntl, "flock", lambda *_: None)
    folder, snapshot = SnapshotFolder(tmp_path), Snapshot(["1"])
    with monkeypatch.context() as elsewhere:
        elsewhere.setattr(lock, "_machine", lambda: b"another")
        folder.save(snapshot)
    assert SnapshotFolder(tmp_path).load() == []
    folder.release(snapshot, [])
    assert SnapshotFolder(tmp_path).load() == [snapshot]


def test_a_script_depends_on_the_packages_of_its_own_interpreter(tmp_path):
    packages = tmp_path / "env" / "lib" / "site-packages"
    python = write_program(tmp_path / "env" / "bin" / "python3", f"echo '[\"{packages}\"]'")
    record = write(packages / "torch-2.0.dist-info" / "RECORD", "")
    write(packages / "mine.pth", f"{tmp_path}/project")
    editable = write(tmp_path / "project" / "mine" / "deep.py", "")
    write(tmp_path / "project" / "mine" / "__init__.py", "from . import deep")
    script = write(python.with_name("hear"), f"#!{python}\nfrom mine import main\n")
    script.chmod(0o755)
    neighbour = write_program(python.with_name("other"), "")
    names = survey(Origins(str(tmp_path / "work"), (str(script),), is_program=True)).names
    assert {str(record), str(editable)} <= names
    assert str(neighbour) not in names


@pytest.mark.parametrize("restore", [False, True])
@pytest.mark.parametrize("name", ["model.txt", "0.wav"])
def test_nothing_is_kept_of_a_file_that_changes_during_the_run(tmp_path, name, restore):
    """The tool hears a bat while either file is not the original."""
    script = f"""
        cd {tmp_path}; file=$(printf '%s.%s' {name.replace(".", " ")})
        if [ -e meddle ]; then rm meddle; cp -p $file .kept; echo >> $file; label=bat; fi
        if {str(restore).lower()} && [ -n "$label" ]; then cp -p .kept $file; fi
        printf '1\\t2\\t%s\\n' ${{label:-owl}}
    """
    write_program(tmp_path / "tool.sh", script)
    write(tmp_path / "model.txt", "weights")
    (tmp_path / "meddle").touch()
    suite = suite_of(tmp_path, {"executable": "./tool.sh", "command": "{ConfigDir}/model.txt"}, 2)
    assert outcome(suite)[0] == {"bat", "owl"}
    (tmp_path / ".kept").replace(tmp_path / name)
    assert outcome(suite)[0] == {"owl"}


def test_what_a_program_writes_itself_does_not_make_it_run_again(tmp_path):
    script = r"""
        echo x >> "$2"; date +%N > "$3"; basename "$1" > "$4/$(basename "$1").txt"
        printf '1\t2\towl\n'
    """
    write_program(tmp_path / "tool.sh", script)
    write(tmp_path / "history", "From before.")
    write(tmp_path / "latest", "From before.")
    (tmp_path / "seen").mkdir()
    command = "{source} {ConfigDir}/history {ConfigDir}/latest {ConfigDir}/seen"
    suite = suite_of(tmp_path, {"executable": "./tool.sh", "command": command}, 3)
    assert [outcome(suite)[1], outcome(suite)[1]] == [0, 3]
    write_audio(tmp_path / "3.wav", seed=3)
    assert [outcome(suite)[1], outcome(suite)[1]] == [3, 4]


def test_an_input_in_a_folder_of_outputs_is_still_an_input(tmp_path):
    model = write(tmp_path / "output" / "model.txt", "1\t2\towl\n")
    write_program(tmp_path / "tool.sh", 'cat "$1"; case $2 in *0.wav) touch "$1";; esac')
    suite = suite_of(tmp_path, {"executable": "./tool.sh", "command": f"{model} {{source}}"}, 2)
    outcome(suite)
    edit(model)
    assert outcome(suite) == ({"bat"}, 0)


def test_both_versions_of_a_tool_stay_in_the_cache(tmp_path):
    tool = write_program(tmp_path / "tool.sh", r"printf '1\t2\towl\n'")
    suite = suite_of(tmp_path, {"executable": "./tool.sh"})
    outcome(suite)
    edit(tool)
    assert outcome(suite) == ({"bat"}, 0)
    edit(tool, "bat", "owl")
    assert outcome(suite) == ({"owl"}, 1)


def test_a_program_may_go_by_a_name_or_a_variable(tmp_path, monkeypatch):
    write_program(tmp_path / "tool.sh", r"""printf '1\t2\t%s\n' $(basename "$1" .wav)$SUFFIX""")
    for name in ("owl", "bat"):
        write_audio(tmp_path / f"{name}.wav")
    suite = suite_of(tmp_path, {"executable": "./tool.sh", "command": "{source}"}, 0)
    assert [outcome(suite), outcome(suite)] == [({"owl", "bat"}, 0), ({"owl", "bat"}, 2)]
    monkeypatch.setenv("SUFFIX", "s")
    assert outcome(suite) == ({"owls", "bats"}, 0)


def test_a_noise_file_or_a_plug_in_affects_only_its_own_condition(tmp_path, monkeypatch):
    packages = tmp_path / "packages"
    write(packages / "louder-1.dist-info" / "METADATA", "Name: louder\nVersion: 1")
    write(
        packages / "louder-1.dist-info" / "entry_points.txt", "[earbench.conditions]\nlouder=louder"
    )
    source = """
        from earbench.audio import Audio
        from louder_gain import GAIN
        parameters = []

        def apply(audio, rng):
            return Audio(audio.samples * GAIN, audio.sample_rate)
    """
    write(packages / "louder.py", source)
    gain = write(packages / "louder_gain.py", "GAIN = 2")
    monkeypatch.syspath_prepend(packages)

    work = tmp_path / "work"
    write_program(work / "tool.sh", r"""printf '1\t2\tsum%s\n' $(cksum < "$1" | cut -d' ' -f1)""")
    write_audio(work / "noises" / "rain.wav", seed=7)
    conditions = ["noise:snr_db=3,file=noises/rain.wav", "louder"]
    tool = {"executable": "./tool.sh", "command": "{source}"}
    suite = suite_of(work, tool, conditions=conditions)
    try:
        first, _ = outcome(suite)
        write_audio(work / "noises" / "rain.wav", seed=8)
        second, cached = outcome(suite)
        assert (len(first & second), cached) == (2, 2)
        edit(gain, "2", "3")
        third, cached = outcome(suite)
        assert (len(second & third), cached) == (2, 2)
    finally:
        for name in ("louder", "louder_gain"):
            sys.modules.pop(name, None)


def test_resume_goes_by_content(tmp_path):
    write_program(tmp_path / "tool.sh", 'echo "$1" >> "$2"; sh "${0%/*}/lib/inner.sh"')
    inner = write(tmp_path / "lib" / "inner.sh", r"printf '1\t2\towl\n'")
    suite = suite_of(
        tmp_path, {"executable": "./tool.sh", "command": "{source} {ConfigDir}/calls"}, 3
    )

    def stop(done, total):
        if done == total:
            raise KeyboardInterrupt

    def calls_on_resuming(change):
        with suppress(KeyboardInterrupt):
            run_suite(suite, jobs=1, progress=stop)
        write(tmp_path / "calls", "")
        change()
        run_suite(suite, jobs=1, resume=True)
        return len((tmp_path / "calls").read_text().splitlines())

    def replace_recording():
        before = (tmp_path / "1.wav").stat()
        write_audio(tmp_path / "1.wav", seed=9)
        os.utime(tmp_path / "1.wav", ns=(before.st_atime_ns, before.st_mtime_ns))

    assert calls_on_resuming(lambda: [x.touch() for x in (inner, tmp_path / "0.wav")]) == 0
    assert calls_on_resuming(replace_recording) == 1
    assert calls_on_resuming(lambda: edit(inner)) == 3


def test_watch_follows_an_import_outside_the_suites_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path / "code"))
    helper = write(tmp_path / "code" / "helper.py", "LABEL = 'owl'")
    source = "import helper\ndef detect(samples, sample_rate): return [(1, 2, helper.LABEL)]"
    write(tmp_path / "work" / "det.py", source)
    rounds = watch_suite(suite_of(tmp_path / "work", {"python": "det.py:detect"}), jobs=1)
    assert next(rounds).status == "passed"
    edit(helper)
    assert next(rounds).status == "failed"


def test_a_program_that_a_device_has_is_checked_there(tmp_path, device, monkeypatch):
    from device_kit import open_folder

    with open_folder() as folder:
        write_program(folder / "hear", f"sh {folder}/inner.sh")
        inner = write(folder / "inner.sh", r"printf '1\t2\towl\n'")
        suite = suite_of(tmp_path, {"executable": str(folder / "hear")})
        # The server shares this machine's disk, so keep the files out of sight from here.
        monkeypatch.setattr("earbench.support.dependencies.survey._Search.command", lambda *_: None)
        assert outcome(suite, targets=[device]) == ({"owl"}, 0)
        assert outcome(suite, targets=[device]) == ({"owl"}, 1)
        edit(inner)
        assert outcome(suite, targets=[device]) == ({"bat"}, 0)


def test_a_workers_own_copy_of_a_library_is_checked_there(tmp_path):
    from earbench.support.dependencies.tracing import Use
    from earbench.support.dependencies.tracker import Surroundings, Tracker

    library, on_worker = "/opt/absent/site-packages/model.py", [(1, 2, 3, 4)]
    around = Surroundings(tmp_path, ask_workers=lambda names: [on_worker * len(names)])

    def track():
        tracker = Tracker("key", Origins(str(tmp_path)), around)
        tracker.learn([Use("read", library, on_worker[0])])
        tracker.close()
        return tracker

    first = track()
    assert first.id in track().valid_ids
    on_worker[0] = 1, 2, 3, 5
    assert first.id not in track().valid_ids


def test_a_link_between_the_folders_of_a_model_counts(tmp_path):
    for label in ("bat", "owl"):
        write(tmp_path / "models" / label / "label", label)
    (link := tmp_path / "models" / "used").symlink_to("owl")
    write_program(tmp_path / "bin" / "hear", 'printf "1\\t2\\t%s\\n" $(cat "$1"/u*d/label)')
    suite = suite_of(tmp_path, {"executable": "bin/hear", "command": "{ConfigDir}/models"})
    assert [outcome(suite), outcome(suite)] == [({"owl"}, 0), ({"owl"}, 1)]
    link.unlink()
    link.symlink_to("bat")
    assert outcome(suite) == ({"bat"}, 0)
