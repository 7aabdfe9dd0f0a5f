"""A mistake in a suite names file, line and key, before anything runs."""

import json

import jsonschema
import pytest
from ruamel.yaml import YAML
from suite_kit import write, write_audio

from earbench.commands.suites.demo.run import write_demo
from earbench.commands.suites.test import run_suite
from earbench.errors import EarbenchError

GOOD = """\
tools:
  t:
    executable: touch
    command: "{ConfigDir}/ran"
test_suites:
  s:
    tests:
      - file: a.wav
        expect:
          - label: owl
"""
EXPECT = "          - label: owl\n"
TOOL = '    executable: touch\n    command: "{ConfigDir}/ran"\n'


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("label:", "lable:", r":10: lable: unknown key. Did you mean 'label'"),
        ("test_suites:", "Test_Suites:", r":5: Test_Suites: .*Did you mean 'test_suites'"),
        ("executable", "exectuable", r":3: exectuable: .*Did you mean 'executable'"),
        ("{ConfigDir}", "{sorce}", r":4: command: unknown placeholder .*Did you mean 'source'"),
        ("{ConfigDir}", "{ConfigDir", r":4: command: .*lone \{"),
        ("/ran", "/'ran", r":4: command: .*no closing quotation"),
        ('"{ConfigDir}/ran"', "{source}", r":4: command: .*needs quotes"),
        (TOOL, "    builtin: enrgy\n", r":3: builtin: .*Did you mean 'energy'"),
        (
            TOOL,
            "    builtin: energy\n    config:\n      treshold_db: 3\n",
            r":5: treshold_db: .*'threshold_db'",
        ),
        (TOOL, "    builtin: energy\n    config: {low: deep}\n", r":4: low: .*number"),
        (TOOL, "    builtin: energy\n    config: {low: 9, high: 8}\n", r":4: config: .*above"),
        (TOOL, "    python: absent.py:detect\n", r":3: python: .*absent.py does not exist"),
        (TOOL, "    results: absent/\n", r":3: results: .*does not exist"),
        (TOOL, TOOL + "    builtin: energy\n", r":5: builtin: .*exactly one of"),
        (TOOL, TOOL + "    sample_rate: 8000\n", r":5: sample_rate: this goes with `python`"),
        (TOOL, TOOL + "    timeout: 1,5\n", r":5: timeout: expected a number.*point"),
        (TOOL, TOOL + "    timeout: -1\n", r":5: timeout: .*greater than 0"),
        (TOOL, TOOL + "    version_pattern: v.*\n", r":5: version_pattern: .*exactly one"),
        (TOOL, TOOL + "    result_regex: (a\n", r":5: result_regex: .*not a regular expression"),
        (
            TOOL,
            TOOL + "    result_regex: ((?P<start>a{999}){999}){999}\n",
            r":5: result_regex: .*too often",
        ),
        (TOOL, TOOL + "    result_stream: stdot\n", r":5: result_stream: .*Did you mean 'stdout'"),
        (TOOL, TOOL + "    columns: {strat: t0}\n", r":5: columns: .*Did you mean 'start'"),
        (TOOL, TOOL + "    command: again\n", r":5: command: this key is also on line 4"),
        ("a.wav", '"*.flac"', r":8: file: '\*.flac' matches no recording"),
        ("a.wav", "*.wav", r":8: .*needs quotes"),
        ("file: a.wav", "name: nothing", r":8: file: a test needs"),
        ("file: a.wav", "uri: ftp://127.0.0.1/a.wav", r":8: uri: .*http"),
        (EXPECT, EXPECT + "            bounds: [1, 2, 3]\n", r":11: bounds: write \[start, low"),
        (EXPECT, EXPECT + "            bounds: [1, 2, 3, tall]\n", r":11: bounds: 'tall' is not a"),
        (
            EXPECT,
            EXPECT + "            bounds:\n              low_hz: 1\n",
            r":12: low_hz: .*'low_hertz'",
        ),
        (EXPECT, EXPECT + "            duration: >1\n", r":11: duration: .*needs quotes"),
        (
            EXPECT,
            EXPECT + "            condition: scor > 1\n",
            r":11: when: .*Did you mean 'score'",
        ),
        (EXPECT, EXPECT + "            match: perhaps\n", r":11: match: expected true or false"),
        (EXPECT, EXPECT + "            count: 3\n", r":11: count: .*event_count"),
        (EXPECT, "          - {time: [1, 2], centroid: [1, 2]}\n", r":10: time: give only one"),
        (EXPECT, "          - segment_with: no_event\n", r":10: segment_with: .*mean 'no_events'"),
        (
            EXPECT,
            "          - segment_with: event_count\n",
            r":10: segment_with: .*needs a `count`",
        ),
        (EXPECT, "          - owl\n", r":10: segment_with: .owl. is not allowed"),
        (EXPECT, "\t- label: owl\n", r":10: this is not valid YAML.*spaces"),
        (EXPECT, EXPECT + "    require: {recal: '>1'}\n", r":11: recal: .*Did you mean 'recall'"),
        (
            EXPECT,
            EXPECT + "    scoring: {mode: overlap, collar: 1}\n",
            r":11: collar: .*no meaning",
        ),
        (
            EXPECT,
            EXPECT + "    tool_configs: {tt: {x: 1}}\n",
            r":11: tool_configs: .*Did you mean 't'",
        ),
        (TOOL, TOOL + '    build: "a\\0"\n', r":5: build: .*NUL"),
        (EXPECT, EXPECT + "    include_tests: [{from: suite.yml}]\n", r":11: from: .*cycle"),
        (
            EXPECT,
            EXPECT + "    include_cases: [{from: a.txt, filter: x}]\n",
            r":11: from: .*no file",
        ),
    ],
)
def test_mistake(tmp_path, old, new, message):
    write_audio(tmp_path / "a.wav")
    assert old in GOOD
    with pytest.raises(EarbenchError, match=r"suite\.yml" + message):
        run_suite(write(tmp_path / "suite.yml", GOOD.replace(old, new)))
    assert not (tmp_path / "ran").exists()


def test_the_command_exits_2_without_a_traceback(tmp_path, earbench):
    write(tmp_path / "suite.yml", GOOD.replace("label", "lable"))
    done = earbench("test", "suite.yml", code=2)
    assert done.stderr == "Error: suite.yml:10: lable: unknown key. Did you mean 'label'?\n"
    assert "Traceback" in earbench("test", "suite.yml", "--debug", code=2).stderr


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "expected the keys"),
        (b"tools: {}\n", "tools: there are none"),
        ("a: 1±2\n".encode("cp1252"), "UTF-8"),
        (b"a: " + b"[" * 100_000, "nests more than"),
        (
            b"a: &a [x]\n"
            + b"".join(
                b"%c: &%c [%s]\n" % (98 + i, 98 + i, b"*%c, " % (97 + i) * 9) for i in range(20)
            ),
            "aliases written out",
        ),
        (b"a: &a [*a]\n", "no earlier anchor"),
        (b"a: 1\n---\nb: 2\n", "one YAML document"),
    ],
    ids=range(7),
)
def test_files_that_are_no_suite(tmp_path, content, message):
    (tmp_path / "suite.yml").write_bytes(content)
    with pytest.raises(EarbenchError, match=message):
        run_suite(tmp_path / "suite.yml")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_suite_saved_on_windows(tmp_path, encoding):
    write_audio(tmp_path / "a.wav")
    text = GOOD.replace("label: owl", "{time: [1±1, 2], match: false}").replace("\n", "\r\n")
    (tmp_path / "suite.yml").write_bytes(text.encode(encoding))
    assert run_suite(tmp_path / "suite.yml").status == "passed"


def test_egrets_own_sample_is_refused_at_its_bad_line_and_loads_without_it(events_data, tmp_path):
    sample = events_data / "egret" / "config.egret.yml"
    with pytest.raises(EarbenchError, match=r"config\.egret\.yml:70: this is not valid YAML"):
        run_suite(sample)
    mended = sample.read_text().partition("common_tests:")[0]
    run = run_suite(write(tmp_path / "src" / "cli" / "suite.yml", mended))
    missing = f"{tmp_path}/tests/Fixtures/Powerful3AndBoobook0"
    assert [case.error.message.startswith(missing) for case in run.cases] == [True, True]


def test_the_schema_tells_good_suites_from_bad(tmp_path, earbench):
    schema = json.loads(earbench("schema").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    accepts = jsonschema.Draft202012Validator(schema).is_valid
    load = YAML(typ="safe", pure=True).load
    assert accepts(load(write_demo(tmp_path / "demo").read_text()))
    assert accepts(load(GOOD.replace("test_suites", "test_suite").replace("label", "condition")))
    assert accepts(load("test_suites: {s: [{file: a.wav, expect: [{time: [1, ~, [2, 3]]}, ~]}]}"))
    assert not accepts(load(GOOD.replace("label", "lable")))
    assert not accepts(load(GOOD.replace("label: owl", "segment_with: nothing")))
