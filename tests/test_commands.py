"""The main job, from the command line."""

import csv
import json
import os
import pty
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from suite_kit import PYTHON, write, write_audio, write_program, write_suite
from typer.testing import CliRunner

from earbench.cli.app import app

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [PYTHON, "-X", "importtime", "-m", "earbench", "--help"], capture_output=True, text=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "scipy", "pydantic", "rich", "av", "matplotlib"}


def test_every_listed_command_has_help(earbench, monkeypatch):
    monkeypatch.setattr("earbench.cli.app.use_one_matrix_thread", lambda: None)
    listed = re.findall(r"^  (\w+)  ", earbench("--help").stdout.partition("Commands:")[2], re.M)
    assert {"test", "demo", "schema", "score"} <= set(listed)
    for name in listed:
        done = CliRunner().invoke(app, [name, "--help"], prog_name="earbench")
        assert f"Usage: earbench {name}" in done.stdout


def test_the_demo_compares_two_settings_and_keeps_the_users_files(tmp_path, earbench):
    shown = earbench("demo").stdout
    rows = [line.split() for line in shown.partition("\nforest\n  tool")[2].splitlines()[1:3]]
    (eager, _, eager_missed, eager_false, *_), (cautious, _, missed, false, *_) = rows
    assert (eager, cautious) == ("eager", "cautious")
    assert int(eager_missed) < int(missed)
    assert int(eager_false) > int(false)
    assert shown.splitlines()[-1] == "Report: earbench-demo/report.html"
    assert (tmp_path / "earbench-demo" / "report.html").is_file()
    write(tmp_path / "mine" / "suite.yml", "precious")
    assert "would be lost" in earbench("demo", "mine", code=2).stderr
    assert [path.read_text() for path in (tmp_path / "mine").iterdir()] == ["precious"]


@pytest.mark.slow
def test_make_demo_runs_the_real_auditok_on_birdsong(events_data, tmp_path, earbench):
    birdsong = shutil.copytree(EXAMPLES / "birdsong", tmp_path / "examples" / "birdsong")
    for name in ("Makefile", "pyproject.toml", "constraints.txt"):
        shutil.copy(EXAMPLES.with_name(name), tmp_path)
    # These tests' own environment stands in for the one that make would set up.
    write(tmp_path / ".venv" / ".examples", "")
    settings = [f"BIN={Path(PYTHON).parent}", f"DATA={events_data / 'audio' / 'spinetail'}"]
    subprocess.run(["make", "demo", *settings], cwd=tmp_path, check=True, capture_output=True)
    assert len(list(tmp_path.glob("**/report.html"))) == 2
    run = json.loads(earbench("runs", "export").stdout)

    def spans(path):
        rows = [line.split("\t") for line in path.read_text().splitlines()]
        return [(float(row[0]), float(row[1])) for row in rows if row[0] != "\\"]

    truth = spans(birdsong / "spinetail.txt")
    heard = spans(events_data / "detector_output" / "spinetail.auditok.txt")
    found = sum(any(a < d and c < b for c, d in heard) for a, b in truth)
    headline = {"suite": "labels", "tool": "auditok", "condition": "clean", "average": "micro"}
    [recall] = [m for m in run["measurements"] if (m["metric"], m["where"]) == ("recall", headline)]
    assert recall["value"] == pytest.approx(found / len(truth))
    assert {case["tool"] for case in run["cases"]} == {"auditok", "energy"}
    breaks = {
        m["where"]["tool"]: m["value"]
        for m in run["measurements"]
        if m["metric"] == "breaking_point"
    }
    assert -10 < breaks["energy"] < 0 < 10 < breaks["auditok"] < 15


@pytest.fixture
def mixed(tmp_path):
    for name in ("pass", "fail", "crash"):
        write_audio(tmp_path / f"{name}.wav")
    script = r"""
        case $1 in
            *pass.wav) printf '1\t2\towl\n';;
            *fail.wav) printf '1.5\t2\t</script><img onerror=x>\n';;
            *) printf 'out of \033[31mcheese\n' >&2; exit 4;;
        esac
    """
    write_program(tmp_path / "tool.sh", script)
    expect = [{"label": "owl", "time": ["1±0.1", 2]}]
    tests = [
        {"name": f"{x} <&>", "file": f"{x}.wav", "expect": expect}
        for x in ("pass", "fail", "crash")
    ]
    tests.append({"name": "quiet", "file": "fail.wav", "expect": [{"segment_with": "no_events"}]})
    return write_suite(
        tmp_path, {"=CMD()": {"executable": "./tool.sh", "command": "{source}"}}, tests
    )


def test_the_terminal_shows_verdicts_then_figures(mixed, earbench):
    shown = earbench("test", mixed, code=3).stdout
    pieces = [
        "PASS   pass <&>: pass.wav",
        "start 1.5 is 0.4 s above 1±0.1",
        "exited with code 4",
        "tool.sh",
        "out of \\x1b[31mcheese",
        "precision",
        "not exhaustive",
        "Error: 1 passed, 2 failed, 1 error.",
    ]
    assert re.search(".*".join(map(re.escape, pieces)), shown, re.DOTALL), shown
    assert "\x1b" not in shown


def test_egrets_switches_write_their_files(mixed, tmp_path, earbench):
    assert (
        earbench("test", mixed, "-o", "out", "-j", "-c", "--junit", "-s", "-q", code=3).stdout == ""
    )
    table, record, junit = sorted((tmp_path / "out").iterdir())
    assert re.fullmatch(r"\d{8}-\d{6}_suite_results\.csv", table.name)
    run = json.loads(record.read_text())
    assert (run["format_version"], run["kind"], run["status"]) == (2, "test", "error")

    cases = list(ElementTree.parse(junit).iter("testcase"))
    assert [[child.tag for child in case] for case in cases] == [
        [],
        ["failure"],
        ["error"],
        ["failure"],
    ]
    assert "fail <&>" in cases[1].get("name")
    assert "</script><img onerror=x>" in cases[1][0].text

    events, segments = csv.DictReader(table.open())
    assert events["tool"] == "'=CMD()"
    columns = ("true_positives", "false_negatives", "false_positives", "false_negative_rate")
    assert [float(events[name]) for name in columns] == pytest.approx([1, 2, 2, 2 / 3])
    assert [float(segments[name]) for name in columns] == pytest.approx([1, 2, 1, 2 / 3])


@pytest.mark.parametrize(("keyword", "code"), [("pass", 0), ("quiet", 1), ("crash", 3)])
def test_exit_codes(mixed, earbench, keyword, code):
    run = json.loads(earbench("test", mixed, "-k", keyword, "--format", "json", code=code).stdout)
    assert len(run["cases"]) == 1


def test_a_terminal_gets_a_progress_bar_and_a_pipe_does_not(mixed, earbench):
    assert earbench("test", mixed, "-k", "pass").stderr == ""
    ours, theirs = pty.openpty()
    command = [PYTHON, "-m", "earbench", "test", mixed, "-k", "pass"]
    subprocess.run(
        command,
        stdout=subprocess.DEVNULL,
        stderr=theirs,
        env=os.environ | {"TERM": "xterm"},
        check=True,
    )
    assert b"Cases" in os.read(ours, 1 << 16)


def test_two_folders_without_a_command_get_a_pointer(tmp_path, earbench):
    (tmp_path / "references").mkdir()
    assert "earbench timbre" in earbench("references", "reconstructions", code=2).stderr
    assert "Did you mean 'test'" in earbench("tset", code=2).stderr


def test_latex_tables_keep_names_as_text(tmp_path, earbench):
    write(tmp_path / "truth.txt", "1\t2\towl\n3\t4\towl\n")
    write(tmp_path / "[a]_50%$&.txt", "1\t2\towl\n")
    earbench("score", "truth.txt", "[a]_50%$&.txt")
    earbench("report", "--output", "tables.tex")
    lines = (tmp_path / "tables.tex").read_text().splitlines()
    assert r"{[}a]\_50\%\$\& & 1 & 1 & 0 & 1.000 & 0.500 & 0.667 & 1.000 \\" in lines
    assert r"\begin{tabular}{lrrrrrrr}" in lines


def test_any_file_name_works_in_the_c_locale(tmp_path, earbench):
    for name in ("dämmerung 夜", "l\udce4tin"):
        write_audio(tmp_path / f"{name}.wav")
    tool = {"executable": "sh", "command": ["-c", "test -f {source} && printf '0\\t1\\tGröße'"]}
    tests = [{"file": x, "expect": [{"label": "größe"}]} for x in ("dämmerung 夜.wav", "l*.wav")]
    write_suite(tmp_path, {"t": tool}, tests, conditions=["gain:db=-3"])
    plain = os.environ | {"LC_ALL": "C"}
    assert "Passed: 4 passed" in earbench("test", "suite.yml", "-c", "--junit", env=plain).stdout
    only_ascii = plain | {"PYTHONUTF8": "0"}
    assert "PYTHONUTF8=1" in earbench("test", "suite.yml", env=only_ascii, code=2).stderr
