"""Suites and files of patterns at and past their limits, and what fuzzing them found."""

import json
import tracemalloc

import pytest
from suite_kit import judge_yaml, write, write_audio, write_suite

from earbench.entries import pattern_files
from earbench.entries.pattern_files import read_patterns
from earbench.entries.values import parse_range
from earbench.errors import EarbenchError
from earbench.suite import includes, load_suites
from earbench.support.globs import find_files
from earbench.support.regexes import compile_regex
from earbench.tasks.detection.expectations import labels
from earbench.tasks.detection.expectations.labels import LabelTest

TRUE = {"t": {"executable": "true"}}


def load(path):
    return load_suites(path, downloads=path.parent)


def test_aliases_of_one_long_text_are_counted(tmp_path):
    text = f"a: [&a {'x' * 100_000}{', *a' * 1000}]"
    with pytest.raises(EarbenchError, match=r"over [\d,]+ characters"):
        load(write(tmp_path / "s.yml", text))


def test_a_command_is_measured_with_its_placeholders_filled(tmp_path):
    tool = {"executable": "true", "command": "{a}" * 1000, "config": {"a": "x" * 1000}}
    with pytest.raises(EarbenchError, match="command: with its placeholders filled"):
        load(write_suite(tmp_path, {"t": tool}, [{"file": "a.wav"}]))


@pytest.mark.parametrize(
    "entry",
    ["{pattern: (A), taps: {1000: x}}", f"{{pattern: {'(A)' * 999}, words: {{a: x, b: y}}}}"],
)
def test_taps_and_words_are_counted_before_they_are_written_out(tmp_path, monkeypatch, entry):
    monkeypatch.setattr(pattern_files, "_MAX_TOKENS_IN_ALL", 5000)
    with pytest.raises(EarbenchError, match="over 5,000 tokens"):
        read_patterns(write(tmp_path / "p.yml", f"[&a {entry}{', *a' * 5}]"))


def test_a_file_of_patterns_is_not_called_a_suite(tmp_path):
    with pytest.raises(EarbenchError, match=r"p.yml:1: the file nests"):
        read_patterns(write(tmp_path / "p.yml", "[" * 100))


def test_a_mistake_in_a_suite_that_is_written_as_a_list(tmp_path):
    with pytest.raises(EarbenchError, match=r"s.yml:3: fil: unknown key"):
        load(write(tmp_path / "s.yml", "test_suites:\n  s:\n    - {fil: a.wav}"))


def test_a_label_that_json_escapes_in_two_halves(tmp_path):
    suite = write_suite(tmp_path, TRUE, [{"file": "a.wav", "expect": [{"label": "🦉"}]}])
    assert load(suite).suites[0].parts[0].tests[0].truth.expectations[0].label == "🦉"


def test_links_that_loop(tmp_path):
    write_audio(tmp_path / "a.wav")
    for name in ("one", "two"):
        (tmp_path / name).symlink_to(".")
    for glob in ("**", "*/" * 30 + "*.wav"):
        assert [path.name for path in find_files(glob, tmp_path)] == ["a.wav"]
    (tmp_path / "s.yml").symlink_to("s.yml")
    with pytest.raises(EarbenchError, match=r"s\.yml: cannot read"):
        load(tmp_path / "s.yml")


def test_a_name_that_the_system_refuses_is_blamed_on_its_line(tmp_path):
    with pytest.raises(EarbenchError, match=r"suite.yml:\d+: from: "):
        load(write_suite(tmp_path, TRUE, [], include_tests=["x" * 300]))


@pytest.mark.parametrize(
    "pattern",
    [
        "(?x)((a{99}) {99}) {99}",
        "(?x)((a{ 99}){ 99}){ 99}",
        "(?x)((a{99}) # why\n{99}) # not\n{99}",
        "(a{999})(?#){999}",
        "a{99999}" * 9,
        f"(?:{'ax' * 99}){{9999}}",
        "(x" * 18 + ")+" * 18,
        "(x" * 12 + "[)]){2}" * 12,
        "((a{99})(?i){99})(?i){99}",
        "[ß-ﬗ]{9999}",
        "(?V1)((a[[a](]){999}[[a](]){999}",
        "(?au)a",
        "(?V0)(?V1)a",
    ],
)
def test_regular_expressions_that_cannot_be_compiled(pattern):
    with pytest.raises(EarbenchError, match="regular expression"):
        compile_regex(pattern)


def test_a_slow_pattern_has_one_time_limit_for_all_labels(monkeypatch):
    monkeypatch.setattr(labels, "_REGEX_TIMEOUT_S", 0.05)
    with pytest.raises(EarbenchError, match="took over"):
        LabelTest.parse(["/(a|aa)+$/"]).among({f"{'a' * 22}!{n}": None for n in range(2000)})


@pytest.mark.parametrize("text", ["1e999", ">1e308", "1e308±1e308", "[0, 1e400]"])
def test_a_value_that_would_overflow(text):
    with pytest.raises(EarbenchError, match="beyond"):
        parse_range(text)


def test_limitless_values_and_vast_cells_are_judged(tmp_path):
    results = [{"start": 1, "end": 2, "label": "owl", "id": 10**400}]
    run = judge_yaml(tmp_path, results, "- time: ['<inf', '>-inf']\n- when: extra.id < 0")
    assert [check.passed for check in run.cases[0].checks] == [True, False]
    json.dumps(run.to_json(), allow_nan=False)


def test_repeated_groups_side_by_side_do_not_multiply():
    assert compile_regex(r"(?:\d{2}:){3}(a|b)+" * 20).fullmatch("00:11:22:ab" * 20)


def test_tiny_scores_are_not_rounded_away(tmp_path):
    results = [{"start": 0.1, "end": 0.3, "score": 2e-12}]
    when = "score * 10 > 1e-11 and score + score < 5e-12 and end - start == 0.2 and 0.1 * 3 == end"
    assert judge_yaml(tmp_path, results, f"- when: {when}").status == "passed"


def test_aliases_for_every_species_take_little_memory(tmp_path):
    results = [{"start": n / 4096, "end": (n + 1) / 4096, "label": f"b{n}"} for n in range(2000)]
    aliases = f"label_aliases: {{bird: [{', '.join(row['label'] for row in results)}]}}"
    expect = '- {event_count: "[2000, 2000]", label: bird}\n- {sequence: (bird) (b7), count: 1000}'
    judge_yaml(tmp_path, results[:1], expect)
    tracemalloc.start()
    try:
        assert judge_yaml(tmp_path, results, expect, aliases).status == "passed"
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()


def test_tests_are_counted_with_includes_written_out(tmp_path, monkeypatch):
    monkeypatch.setattr(includes, "_MAX_ENTRIES", 50)
    suites = {f"s{n}": {"include_tests": ["g"]} for n in range(8)}
    document = {"tools": TRUE, "common_tests": {"g": [{"file": "a"}] * 8}, "test_suites": suites}
    with pytest.raises(EarbenchError, match=r"s\.yml:1: tests: with includes written out"):
        load(write(tmp_path / "s.yml", json.dumps(document)))


@pytest.mark.parametrize(("name", "message"), [("\ud800", "half of a"), ("\udce9", "No such file")])
def test_a_path_that_is_not_unicode(tmp_path, name, message):
    write(tmp_path / "a.txt", "1\t2\towl\n")
    suite = write_suite(tmp_path, TRUE, [], include_tests=[{"from": "a.txt", "audio": name}])
    with pytest.raises(EarbenchError, match=rf"suite\.yml:\d+: .*{message}"):
        load(suite)
