"""`test --against`, `bench --against` and `bisect`, in real repositories."""

import json
import random
import signal
import subprocess
import sys

import pytest
from cli_kit import run_here
from git_kit import commit, git, state_of
from identifier_kit import write_music
from suite_kit import lines_of, wait_until, write, write_audio

from earbench import EarbenchError, find_run, run_bisect, run_suite
from earbench.commands.suites.commits.against import Gate, run_against
from earbench.commands.suites.commits.bisect import find_first
from earbench.commands.suites.test import RunSuiteOptions
from earbench.report import render

pytestmark = pytest.mark.slow

SUITES = 'test_suites: {owls: {include_tests: [{from: "audio/*.txt"}]}}\n'
PYTHON_TOOL = "tools: {mine: {python: detector.py:detect}}\n"
C_TOOL = 'tools: {mine: {executable: ./detect, command: "{source}", build: sh build.sh}}\n'
BUILD = "echo built >> $NOTES/builds\nmake -s\n"
MAKEFILE = 'detect: detect.c\n\tcc -o $@ -DLABEL=\\"$$(cat weights.bin)\\" detect.c\n'


def python_finding(calls):
    return f"def detect(samples, rate):\n    return [(x, x + 0.5, 'owl') for x in range({calls})]"


def c_finding(calls, sleep_ms=0):
    loop = f'for (int x = 0; x < {calls}; x++) printf("%d\\t%d.5\\t%s\\n", x, x, LABEL);'
    main = f"int main() {{ usleep({sleep_ms}000); {loop} }}"
    return f"#include <stdio.h>\n#include <unistd.h>\n{main}\n"


@pytest.fixture
def notes(tmp_path_factory, monkeypatch):
    """A folder for what tools note. Temporary copies lie in it too."""
    folder = tmp_path_factory.mktemp("notes")
    monkeypatch.setenv("NOTES", str(folder))
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return folder


@pytest.fixture(autouse=True)
def project(tmp_path, notes, monkeypatch):
    """Recordings that git ignores, with three calls each."""
    monkeypatch.chdir(tmp_path)
    for number in range(2):
        write_audio(tmp_path / f"audio/{number}.wav", seconds=3, seed=number)
        write(tmp_path / f"audio/{number}.txt", "".join(f"{x}\t{x}.5\towl\n" for x in range(3)))
    write(tmp_path / ".gitignore", "*.wav\n/detect\nweights.bin\n__pycache__\n")
    write(tmp_path / "weights.bin", "owl")
    return tmp_path


def against(*words, code=0):
    """One worker is enough, and starts each Python tool once."""
    return run_here("test", "suite.yml", "--sequential", "--against", *words, code=code)


def in_c(project, calls=3):
    files = {"suite.yml": C_TOOL + SUITES, "build.sh": BUILD, "Makefile": MAKEFILE}
    return commit(project, "Detect in C", files | {"detect.c": c_finding(calls)})


def in_python(project):
    return commit(
        project, "Detect", {"suite.yml": PYTHON_TOOL + SUITES, "detector.py": python_finding(3)}
    )


def test_an_uncommitted_loss_is_named_and_fails(project):
    first = in_python(project)
    assert against("HEAD").stdout.endswith("No regression.\n")
    write(project / "detector.py", python_finding(2))
    printed = against("main", code=1).stdout
    assert f"A: mine in {first[:7]} (Detect)" in printed
    assert "Calls newly missed (2)" in printed
    assert "audio/0.wav [mine]  passed → failed" in printed
    assert "Settings" not in printed
    assert find_run().environment.items() >= {"commit": first, "uncommitted_changes": True}.items()
    against("HEAD", "--metric", "precision")


def test_the_old_tools_have_their_old_settings_and_todays_tests(project):
    tools = "tools: {mine: {python: detector.py:detect, config: {calls: %d}}}\n"
    code = python_finding("calls").replace("rate", "rate, calls")
    commit(project, "Detect", {"suite.yml": tools % 3 + "test_suites: {}", "detector.py": code})
    write(project / "suite.yml", tools % 1 + SUITES)
    done = against("HEAD", "--format", "json", code=1)
    [comparison] = json.loads(done.stdout)["details"]
    [change] = comparison["data"]["settings"]
    assert (change["name"], change["before"], change["after"]) == ("tools.mine.config.calls", 3, 1)
    assert len(comparison["data"]["events"]) == 4


def test_a_commit_may_be_older_than_the_suite(project):
    commit(project, "Detect", {"detector.py": python_finding(3)})
    commit(
        project, "Test it", {"suite.yml": PYTHON_TOOL + SUITES, "detector.py": python_finding(1)}
    )
    against("HEAD~", code=1)


def test_each_side_is_built_once_and_nothing_is_touched(project, notes):
    in_c(project)
    write(project / "note.txt", "kept in the stash")
    git(project, "stash", "--include-untracked")
    write(project / "detect.c", c_finding(1))
    git(project, "add", "detect.c")
    run_here("test", "suite.yml", code=1)
    assert (project / "detect").exists()
    before = state_of(project)
    assert "Calls newly missed (4)" in against("HEAD", code=1).stdout
    assert state_of(project) == before
    assert len(lines_of(notes / "builds")) == 3
    assert [path.name for path in notes.iterdir()] == ["builds"]


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_a_stopped_command_leaves_nothing(project, notes, ending):
    in_c(project)
    commit(project, "Hang", {"build.sh": f"echo new > weights.bin\n{BUILD}touch made\nsleep 300\n"})
    before = state_of(project)
    command = [sys.executable, "-m", "earbench", "test", "suite.yml", "--against", "HEAD"]
    with subprocess.Popen(command, cwd=project) as process:
        # A compiler that is killed leaves temporary files of its own.
        wait_until(lambda: list(notes.glob(f"earbench-commit-*/{project.name}/made")))
        process.send_signal(ending)
    wait_until(lambda: [path.name for path in notes.iterdir()] == ["builds"])
    assert state_of(project) == before


def test_a_package_on_the_import_path_is_the_commits_own(earbench, project, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(project / "src"))
    tools = "tools: {mine: {python: owls.detector:detect}}\n"
    commit(
        project, "Detect", {"suite.yml": tools + SUITES, "src/owls/detector.py": python_finding(3)}
    )
    write(project / "src/owls/detector.py", python_finding(1))
    printed = earbench("test", "suite.yml", "--against", "HEAD", code=1).stdout
    assert "Settings" not in printed


def test_a_tool_may_read_beside_the_repository_and_write_beside_itself(project, notes):
    write(notes / "calls.txt", "3")
    calls = f"int(open('../{notes.name}/calls.txt').read())"
    code = f"open('log.txt', 'w').close()\n{python_finding(calls)}"
    commit(project, "Detect", {"suite.yml": PYTHON_TOOL + SUITES, "detector.py": code})
    before = state_of(project)
    assert "1.000  1.000" in against("HEAD").stdout
    assert state_of(project) == before


def test_a_submodule_is_as_it_was_then(project, tmp_path_factory):
    library = tmp_path_factory.mktemp("library")
    commit(library, "Detect", {"detector.py": python_finding(3)})
    commit(project, "Test", {"suite.yml": PYTHON_TOOL.replace("detector", "lib/detector") + SUITES})
    git(project, "submodule", "add", library, "lib")
    commit(project, "Add the library")
    commit(project / "lib", "Lose calls", {"detector.py": python_finding(1)})
    against("HEAD", code=1)


def test_an_identifier_keeps_its_labels_in_the_copy(project):
    first = min(write_music(project / "music", 2, seconds=12).iterdir())
    name = first.relative_to(project)
    tests = [{"file": str(name), "expect": [{"label": str(name)}]}]
    suite = {
        "tools": {"ours": {"builtin": "fingerprint", "references": "music"}},
        "test_suites": {"s": tests},
    }
    commit(project, "Identify", {"suite.yml": json.dumps(suite)})
    assert "No change in the primary" in against("HEAD").stdout


def test_a_baseline_that_is_not_the_commits_is_refused(project):
    tools = f"tools: {{mine: {{python: '{project}/detector.py:detect'}}}}\n"
    commit(project, "Detect", {"suite.yml": tools + SUITES, "detector.py": python_finding(3)})
    write(project / "detector.py", python_finding(1))
    for command in ("test", "bench"):
        assert (
            "would use today's"
            in run_here(command, "suite.yml", "--against", "HEAD", code=2).stderr
        )


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ("executable: ./detect", "does not track detect"),
        ("executable: PROJECT/detect", "does not track detect"),
        ("executable: ./detect, build: 'true'", "does not make detect"),
    ],
)
def test_an_untracked_program_is_not_compared_with_itself(project, keys, error):
    tools = f"tools: {{mine: {{{keys.replace('PROJECT', str(project))}, command: '{{source}}'}}}}\n"
    commit(project, "Detect", {"suite.yml": tools + SUITES})
    write(project / "detect", "#!/bin/sh\n").chmod(0o755)
    with pytest.raises(EarbenchError, match=error):
        run_against(RunSuiteOptions(project / "suite.yml"), "HEAD", Gate())


def test_a_program_of_a_virtual_environment_serves_both_sides(project):
    tools = "tools: {mine: {executable: env/bin/detect, command: '{source}'}}\n"
    commit(project, "Detect", {"suite.yml": tools + SUITES})
    write(project / "env/pyvenv.cfg", "")
    write(project / "env/bin/detect", "#!/bin/sh\necho 0 0.5 owl").chmod(0o755)
    assert run_against(RunSuiteOptions(project / "suite.yml"), "HEAD", Gate()).exit_code == 0


def test_a_baseline_that_cannot_run_passes_nothing(project):
    commit(project, "Break", {"suite.yml": PYTHON_TOOL + SUITES, "detector.py": "def detect("})
    write(project / "detector.py", python_finding(1))
    assert "does not run at" in against("HEAD", code=3).stderr


def test_an_unmet_requirement_fails_without_a_regression(project):
    gated = SUITES.replace("]}}", '], require: {recall: ">0.9"}}}')
    commit(project, "Detect", {"suite.yml": PYTHON_TOOL + gated, "detector.py": python_finding(1)})
    done = against("HEAD", "--junit", "-o", "results", code=1)
    assert "Not met: recall" in done.stderr
    assert "FAIL   recall 0.333 is" in done.stdout
    assert done.stdout.endswith("unmet requirement of its own, so it fails.\n")
    assert "<failure" in next(project.glob("results/*.xml")).read_text()


def test_an_old_error_fails_and_the_summary_says_so(project):
    script = "case $1 in *0.wav) exit 1;; esac; echo 0 0.5 owl"
    tools = 'tools: {mine: {executable: sh, command: "{ConfigDir}/run.sh {source}"}}\n'
    commit(project, "Detect", {"suite.yml": tools + SUITES, "run.sh": script})
    summary = against("HEAD", "--format", "markdown", code=3).stdout
    assert "**Not met**: errors 1 is above 0" in summary


def test_mistakes_in_the_request_are_explained(project):
    write(project / "suite.yml", PYTHON_TOOL + SUITES)
    assert "not in a git repository" in against("HEAD", code=2).stderr
    in_python(project)
    for name in ("nowhere", "--output=x"):
        assert "has no commit" in run_here("test", "suite.yml", f"--against={name}", code=2).stderr
    commit(project, "Change nothing")
    assert "nothing to find" in run_here("bisect", "suite.yml", "--good", "HEAD~", code=2).stderr
    assert "not an ancestor" in run_here("bisect", "suite.yml", "--good", "HEAD", code=2).stderr


def test_bench_alternates_the_sides_and_fails_a_slower_one(project):
    first = in_c(project)
    write(project / "detect.c", c_finding(3, sleep_ms=150))
    done = run_here("bench", "suite.yml", "--against", "HEAD", "--repeat", "7", code=1)
    assert "Significantly worse" in done.stdout
    assert "Settings" not in done.stdout
    old = f"mine@{first[:7]}"
    assert [case.tool for case in find_run().cases][:8] == [old, "mine"] * 2 + ["mine", old] * 2


def test_bench_sends_both_sides_to_a_device(project, device):
    in_c(project)
    write(project / "detect.c", c_finding(3, sleep_ms=150))
    words = ["--against", "HEAD", "--repeat", "7", "--target", device, "-k", "0.wav"]
    assert "Significantly worse" in run_here("bench", "suite.yml", *words, code=1).stdout


def test_bisect_names_the_commit_and_skips_what_does_not_build(project):
    good = in_c(project)
    commit(project, "Write a guide", {"guide.md": "Run it."})
    broken = commit(project, "Forget a brace", {"detect.c": "int main() {"})
    commit(project, "Close the brace", {"detect.c": c_finding(3)})
    guilty = commit(project, "Tidy the loop", {"detect.c": c_finding(2)})
    commit(project, "Write more", {"guide.md": "Run it twice."})
    subprocess.run(["make", "-s"], cwd=project, check=True)
    before = state_of(project)
    printed = run_here("bisect", "suite.yml", "--good", good).stdout
    assert printed.endswith(f"The first commit that regresses is {guilty} (Tidy the loop).\n")
    assert f"{broken[:7]}  skipped" in printed
    assert state_of(project) == before
    # The runs of old commits are not what the next run is compared with.
    assert "Since run" not in run_here("test", "suite.yml", "--format", "markdown", code=1).stdout


def test_bisect_reuses_results_by_content(project, notes):
    script = 'echo ran >> $NOTES/calls; printf "0\\t0.5\\towl\\n%s"'
    tools = 'tools: {mine: {executable: sh, command: "{ConfigDir}/run.sh {source}"}}\n'
    good = commit(
        project, "Detect", {"suite.yml": tools + SUITES, "run.sh": script % "1\\t1.5\\towl"}
    )
    for number in range(7):
        commit(project, "Write", {"guide.md": str(number)})
        if number == 4:
            guilty = commit(project, "Lose a call", {"run.sh": script % ""})
    for _ in range(2):
        found = run_bisect(project / "suite.yml", good=good)
        assert [x["id"] for x in found.details[0].data["bisection"]["first"]] == [guilty]
        assert len(lines_of(notes / "calls")) == 4
    assert guilty.encode() in render(found, "html")
    history = render(run_suite(project / "suite.yml"), "html").decode()
    assert "The latest run of each commit" in history
    assert good[:7] in history


def test_bisect_finds_a_slowdown(project):
    good = in_c(project)
    guilty = commit(project, "Wait", {"detect.c": c_finding(3, sleep_ms=150)})
    commit(project, "Write a guide", {"guide.md": "Run it."})
    words = ["--good", good, "--metric", "wall_s", "--repeat", "7"]
    assert run_here("bisect", "suite.yml", *words).stdout.endswith(f"{guilty} (Wait).\n")


@pytest.mark.parametrize("seed", range(40))
def test_the_search_finds_the_commit_among_merges_and_skips(seed):
    rng = random.Random(seed)
    parents = {"0": []}
    for number in range(1, 64):
        parents[str(number)] = list(
            {str(rng.randrange(max(0, number - 4), number)) for _ in range(2)}
        )
    parents["last"] = [x for x in parents if all(x not in own for own in parents.values())]
    guilty = rng.choice(list(parents))
    bad = {guilty}
    for name, own in parents.items():
        bad |= {name} if bad & set(own) else set()
    skipped, asked = set(rng.sample(list(parents)[:-1], seed % 4 * 5)), []

    def verdict(name):
        asked.append(name)
        return "skipped" if name in skipped else "bad" if name in bad else "good"

    found = find_first(parents, verdict)
    assert guilty in found
    assert set(found[:-1]) <= skipped
    assert len(set(asked) - skipped) <= 14
