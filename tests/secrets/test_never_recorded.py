"""A secret reaches the tool, and no file or stream of earbench's."""

import json
import logging
import os
import pickle
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from suite_kit import write, write_audio

from earbench import EarbenchError, find_run, run_batch, run_suite
from earbench.report import FORMAT_OF_SUFFIX, render
from earbench.report.terminal import render_text
from earbench.runs import RunStore
from earbench.support.secrets.masker import KNOWN
from earbench.tools.programs.command import Command

MARK = "Zq7Xw9Kp41"
# It would break a shell script, a command line or JSON that took it for code.
KEY = f'{MARK} it\'s "$(touch hacked)" \\ {{source}}'
TESTS = "test_suites: {s: [{file: a.wav}]}"
PYTHON_TOOL = """
import os, sys
def detect(samples, sample_rate, service=None):
    key = service["auth"] if service else os.environ["GIVEN"]
    open("seen", "w").write(key)
    print(key, file=sys.stderr)
    raise ValueError(key)
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("VALUE", KEY)
    write_audio(tmp_path / "a.wav")
    write(tmp_path / "tool.py", PYTHON_TOOL)
    echo = f'#!/bin/sh\nprintf %s "${{GIVEN-$1}}" > {tmp_path}/seen\necho "$GIVEN$*" >&2\nexit 1\n'
    write(tmp_path / "echo", echo).chmod(0o755)
    yield
    KNOWN.clear()


def run_tool(tool, tests=TESTS, **options):
    return run_suite(write(Path("suite.yml"), f"tools:\n  t: {tool}\n{tests}\n"), jobs=1, **options)


def assert_nowhere(run, formats=("json", "junit", "markdown")):
    home = Path(os.environ["EARBENCH_HOME"])
    texts = [path.read_bytes() for path in home.rglob("*") if path.is_file()]
    texts += [render(run, name) for name in formats] + [render_text(run).encode()]
    assert not [text[:200] for text in texts if MARK.lower().encode() in text.lower()]


@pytest.mark.parametrize(
    "tool",
    [
        '{executable: ./echo, command: "{env:VALUE} {source}"}',
        '{executable: ./echo, command: [{env:VALUE}, "{source}"]}',
        '{executable: ./echo, command: "{k} {source}", config: {k: {env:VALUE}}}',
        '{executable: ./echo, command: "{source}", env: {GIVEN: "{env:VALUE}"}}',
        '{executable: sh, command: [-c, "{ConfigDir}/echo {env:VALUE}"]}',
        """{executable: sh, command: [-c, "{ConfigDir}/echo '{env:VALUE}'"]}""",
        '{executable: ./echo, store: "{env:VALUE} {source}", query: "{source}", references: a.wav}',
        '{python: "tool.py:detect", config: {service: {auth: "{env:VALUE}"}}}',
        '{python: "tool.py:detect", env: {GIVEN: {env:VALUE}}}',
        '{model: "tool.py:detect", config: {service: {auth: "{env:VALUE}"}}}',
    ],
)
def test_a_variable_reaches_the_tool_whole_and_is_not_recorded(tool, caplog):
    with caplog.at_level(logging.DEBUG, "earbench"):
        run = run_tool(tool)
    assert Path("seen").read_text() == KEY
    assert "{env:VALUE}" in render(run, "junit").decode()
    assert_nowhere(run)
    assert MARK not in caplog.text


def test_a_variable_reaches_a_device(device):
    tool = '{executable: ./echo, command: "{source}", env: {GIVEN: "{env:VALUE}"}}'
    run = run_tool(tool, targets=[device])
    # Only the whole value, echoed, is masked like this.
    assert "{env:VALUE}/" in run.cases[0].error.stderr
    assert_nowhere(run)


@pytest.mark.parametrize(
    "tool",
    [
        f'{{executable: ./echo, command: "-k {{token}}", config: {{token: {MARK}}}}}',
        f'{{executable: ./echo, command: "--api-key={MARK} {{source}}"}}',
        f'{{executable: ./echo, command: "https://me:{MARK}@example.org"}}',
        f"{{executable: ./echo, env: {{GIVEN: x, MY_SECRET: {MARK}}}}}",
        f'{{python: "tool.py:detect", config: {{service: {{auth: {MARK}, password: {MARK}}}}}}}',
    ],
)
def test_a_value_whose_name_says_secret_is_not_recorded(tool):
    assert_nowhere(run_tool(tool))


@pytest.mark.parametrize("value", ["swordfish", "918273"])
def test_a_plain_word_or_number_that_a_tool_repeats_is_masked(value):
    run = run_tool(f'{{executable: ./echo, command: "--token {value}"}}')
    assert run.cases[0].error.stderr == "--token ***"


def test_a_key_that_the_tool_inherits_is_masked_in_every_format(monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", MARK)
    run = run_tool("""{executable: sh, command: [-c, "echo $SERVICE_TOKEN >&2; exit 1"]}""")
    assert run.cases[0].error.stderr == "{env:SERVICE_TOKEN}"
    assert_nowhere(run, FORMAT_OF_SUFFIX.values())


def test_a_secret_that_is_also_a_label_changes_no_figure_and_is_not_kept(monkeypatch):
    monkeypatch.setenv("VALUE", MARK)
    write(Path("a.csv"), f"start,end,label\n0.1,0.2,{MARK}\n")
    tool = r"""{executable: printf, command: ['0.1\t0.2\t%s\n', "{env:VALUE}"]}"""
    for _ in range(2):
        run = run_tool(tool, "test_suites: {s: {include_tests: [{from: a.csv}]}}", cache=True)
        assert {m.value for m in run.measurements if m.metric == "f1"} == {1}
        assert_nowhere(run)


def test_a_musical_key_is_left_alone():
    tool = r"""{executable: printf, command: ['0\t0.2\t%s\n', "{key}"], config: {key: C}}"""
    run = run_tool(tool, "test_suites: {s: [{file: a.wav, expect: [{label: C}]}]}")
    [case] = find_run().cases
    assert (run.status, list(case.found.label), case.command[-2:]) == ("passed", ["C"], " C")


@pytest.mark.parametrize("word", ["{{env:VALUE}}", "--token={}"])
def test_a_changed_secret_is_not_served_from_the_cache(word, monkeypatch):
    cached = []
    for value in ("first-4711", "first-4711", "second-4711"):
        monkeypatch.setenv("VALUE", value)
        run = run_tool(f'{{executable: "true", command: "{word.format(value)}"}}', cache=True)
        cached.append(run.cases[0].cached)
    assert cached == [False, True, False]


def test_a_secret_path_and_a_tools_own_commands_are_tracked_but_not_recorded(monkeypatch):
    model = write(Path(f"{MARK}.txt").absolute(), "old")
    monkeypatch.setenv("VALUE", str(model))
    body = "    subprocess.run(['cat', model])\n    return []\n"
    write(Path("tool.py"), f"import subprocess\ndef detect(samples, rate, model):\n{body}")
    cached = []
    for has_changed in (False, False, True):
        if has_changed:
            model.write_text("newer")
        run = run_tool('{python: "tool.py:detect", config: {model: "{env:VALUE}"}}', cache=True)
        cached.append(run.cases[0].cached)
        assert_nowhere(run)
    assert cached == [False, True, False]


def test_a_missing_variable_is_named_with_its_place():
    with pytest.raises(EarbenchError, match=r"suite.yml.*2.*variable ABSENT is not set"):
        run_tool('{python: "tool.py:detect", config: {service: "{env:ABSENT}"}}')


def test_a_built_in_reads_a_number_from_a_variable(monkeypatch):
    monkeypatch.setenv("VALUE", "0.125")
    run = run_tool('{builtin: energy, config: {min_duration: "{env:VALUE}"}}')
    assert run.status == "passed"
    assert b"0.125" not in render(run, "json")


def test_a_worker_learns_the_secrets_of_a_tool_that_it_is_sent():
    sent = pickle.dumps(Command.parse("t", "{env:VALUE}", {}))
    KNOWN.clear()
    pickle.loads(sent)
    assert KNOWN.message(KEY) == "{env:VALUE}"


@pytest.mark.parametrize(
    ("test", "string_map"),
    [
        ({"commands": ["{SPECDIR}/echo {env:VALUE}"]}, {}),
        ({"commands": ["{SPECDIR}/echo"], "env": {"GIVEN": "{env:VALUE}"}}, {}),
        ({"commands": ["{SPECDIR}/echo {password}"]}, {"password": MARK}),
        ({"commands": [f"{{SPECDIR}}/echo {MARK} --token {MARK}"]}, {}),
    ],
)
def test_a_batch_keeps_its_secrets(test, string_map):
    spec = write(Path("spec.json"), json.dumps({"model": {"name": "m"}, "tests": [test]}))
    words = ["earbench", "batch", "--string_map", json.dumps(string_map)]
    run = run_batch(spec, string_map=string_map, command=words)
    assert Path("seen").read_text() in (KEY, MARK)
    assert run.status == "error"
    assert_nowhere(run)


@pytest.mark.parametrize(
    "words", ["latency tool.py:detect --sr 8000", "render tool.py:detect . out"]
)
def test_a_model_does_not_print_its_secret(words, earbench):
    setting = 'service={"auth": "{env:VALUE}"}'
    done = earbench(*words.split(), "--set", setting, "--debug", code=3)
    assert Path("seen").read_text() == KEY
    assert MARK not in done.stdout + done.stderr


def test_a_run_that_was_stored_with_its_secrets_is_masked_when_read():
    run = run_tool('{python: "tool.py:detect", config: {service: {auth: a, token: bcd1}}}')
    stored = Path(RunStore().home, "runs", f"{run.id}.sqlite")
    with closing(sqlite3.connect(stored)) as database, database:
        for table in ("parts", "cases"):
            database.execute(f"UPDATE {table} SET json = replace(json, '***', ?)", [MARK])
        database.execute("UPDATE cases SET json = replace(json, 'ValueError', ?)", [MARK])
    Path("old.json").write_bytes(render(run, "json").replace(b"***", MARK.encode()))
    RunStore().rename(run.id, "old")
    for reference in ("old", "old.json"):
        assert MARK.encode() not in render(find_run(reference), "json")
