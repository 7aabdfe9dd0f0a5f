"""Tools that return audio."""

import json
import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import soundfile
from suite_kit import value, write, write_suite
from synthesis_kit import melody
from synthesis_kit import write as write_audio

from earbench.commands.compare import compare
from earbench.commands.suites.test import run_suite
from earbench.commands.synthesis.distance import compare_distance
from earbench.commands.synthesis.folder_run import Comparing
from earbench.commands.synthesis.paired import compare_loudness, compare_pitch
from earbench.commands.synthesis.timbre import compare_timbre
from earbench.errors import EarbenchError
from earbench.report import render
from earbench.report.tables import headline_table, subject_groups

MODEL = """
    def process(samples, gain=1.0):
        if len(samples) == 12345:
            raise ValueError("an awkward length")
        return samples * gain
"""
HALF_DB = 20 * np.log10(0.5)
TESTS = [{"file": "notes/*.wav"}]


@pytest.fixture
def notes(tmp_path):
    write(tmp_path / "model.py", MODEL)
    for folder in ("notes", "halved"):
        (tmp_path / folder).mkdir()
    for number in range(6):
        phase = 2 * np.pi * (220 + 30 * number) * np.arange(16000) / 16000
        tone = 0.3 * np.sin(phase) + 0.1 * np.sin(2 * phase)
        soundfile.write(tmp_path / "notes" / f"{number}.wav", tone, 16000)
        soundfile.write(tmp_path / "halved" / f"{number}.flac", tone / 2, 16000)
    return tmp_path


needs_sox = pytest.mark.skipif(not shutil.which("sox"), reason="needs sox")
EACH = 'for x in "$1"/*; do sox "$x" "${x##*/}" vol 0.5; done'


@pytest.mark.parametrize(
    "tool",
    [
        {"model": "model.py:process", "config": {"gain": 0.5}, "block_size": 512},
        {"results": "halved", "returns": "audio"},
        pytest.param(
            {
                "executable": "sox",
                "command": "{source} out.flac vol 0.5",
                "result_pattern": "*.flac",
            },
            marks=needs_sox,
        ),
        pytest.param(
            {"executable": "sox", "command": "{source} -t wav - vol 0.5", "returns": "audio"},
            marks=needs_sox,
        ),
        pytest.param(
            {
                "executable": "sh",
                "command": ["-c", EACH.replace("{", "{{").replace("}", "}}"), "sh", "{source}"],
                "per": "folder",
                "result_pattern": "*.wav",
            },
            marks=needs_sox,
        ),
    ],
)
def test_every_kind_of_tool_that_halves_the_level_reads_6_db_low(notes, tool):
    run = run_suite(write_suite(notes, {"t": tool}, TESTS, require={"lufs_error": "<1"}))
    assert value(run, "lufs_difference") == pytest.approx(HALF_DB, abs=0.01)
    assert ([case.status for case in run.cases], run.exit_code) == (["passed"] * 6, 1)


def test_the_figures_are_those_of_the_folder_command(notes, earbench):
    tools = {"t": {"results": "halved", "returns": "audio"}}
    run = run_suite(write_suite(notes, tools, TESTS, measures=["distance"]))
    folders = json.loads(earbench("distance", "notes", "halved", "--format", "json").stdout)
    first = folders["measurements"][0]
    assert value(run, first["metric"]) == pytest.approx(first["value"], rel=1e-6)


@pytest.mark.parametrize(
    ("command", "headline", "repeated"),
    [
        (compare_loudness, "loudness_accuracy", "loudness_mae"),
        (partial(compare_pitch, tracker="pyin"), "raw_pitch_accuracy", "pitch_mae"),
        (compare_distance, "stft_distance", "si_sdr_db"),
        (compare_timbre, "mmd_squared", "mmd_squared"),
    ],
)
def test_a_suite_and_a_folder_command_are_baselines_for_each_other(
    tmp_path, command, headline, repeated
):
    for number in range(8):
        for folder, cents, gain in (("notes", 0, 1), ("close", 5, 0.95), ("wrong", 700, 0.3)):
            tune = melody(cents, notes=(55 + number, 62, 58, 67, 60, 64))
            write_audio(tmp_path / folder / f"{number}.wav", gain * tune)
    more = {"measures": ["pitch", "loudness", "timbre", "distance"], "pitch": "pyin"}
    tools = {"t": {"results": "close", "returns": "audio"}}
    suite = run_suite(write_suite(tmp_path, tools, TESTS, **more))
    same, worse = (command(tmp_path / "notes", tmp_path / x) for x in ("close", "wrong"))
    for sides in ((suite, same), (same, suite)):
        found = compare(*sides, fail_on_regression=True)
        assert found.exit_code == 0
        differences = [value(found, headline), value(found, repeated)]
        assert differences == pytest.approx([0, 0], abs=1e-6)
    [requirement] = compare(suite, worse, fail_on_regression=True).requirements
    assert (headline in requirement.metric, requirement.passed) == (True, False)
    assert compare(worse, suite, fail_on_regression=True).exit_code == 0


@pytest.mark.parametrize(
    ("options", "rule"),
    [({}, "channel"), ({"maxlen": 9000}, "maxlen"), ({"sample_rate": 8000}, "sample_rate")],
)
def test_sounds_that_were_read_in_another_way_are_no_baseline(notes, options, rule):
    tone, rate = soundfile.read(notes / "notes" / "0.wav")
    soundfile.write(notes / "halved" / "0.flac", np.column_stack([tone, 0 * tone]), rate)
    suite = run_suite(write_suite(notes, {"t": {"results": "halved", "returns": "audio"}}, TESTS))
    folders = partial(compare_loudness, notes / "notes", notes / "halved")
    assert not compare(suite, folders(Comparing()), fail_on_regression=True).exit_code
    other = folders(Comparing(channel=None if options else "mix", **options))
    with pytest.raises(EarbenchError, match=f"different rules: {rule} went"):
        compare(suite, other, fail_on_regression=True)


@needs_sox
def test_pitch_conditions_compare_bench_and_the_report(notes, earbench):
    sharp = {
        "executable": "sox",
        "command": "{source} out.wav pitch 100",
        "result_pattern": "*.wav",
    }
    tools = {"true": {"model": "model.py:process"}, "sharp": sharp}
    more = {"pitch": "pyin", "require": {"raw_pitch_accuracy": ">0.9"}}
    suite = write_suite(notes, tools, TESTS, **more)
    run = run_suite(suite, conditions=["noise:snr_db=30,-25"], cache=True)
    assert [(x.where["tool"], x.passed) for x in run.requirements] == [
        ("true", True),
        ("sharp", False),
    ]
    assert value(run, "pitch_error_cents", tool="sharp", condition="clean") == pytest.approx(
        100, abs=10
    )
    assert -25 < value(run, "breaking_point", tool="true") < 30
    assert compare(run, run, tools=("true", "sharp"), fail_on_regression=True).exit_code == 1
    again = run_suite(suite, cache=True)
    assert all(case.cached for case in again.cases)
    assert value(again, "raw_pitch_accuracy", tool="true") == 1
    assert render(again, "html").count(b"data:audio/mpeg") == 8
    assert (
        "raw_pitch_accuracy 1.000"
        in earbench("bench", suite, "--tool", "true", "--repeat", "2").stdout
    )


def test_an_output_is_resampled_and_mixed(notes):
    tone = 0.3 * np.sin(2 * np.pi * 220 * np.arange(44100) / 44100)
    soundfile.write(notes / "wide.wav", np.column_stack([tone, 0 * tone]), 44100)
    soundfile.write(notes / "narrow.wav", tone[::3], 14700)
    tools = {"t": {"results": "wide.wav"}}
    more = {"measures": ["loudness"], "channel": "mix"}
    run = run_suite(write_suite(notes, tools, [{"file": "narrow.wav"}], **more))
    assert value(run, "lufs_difference") == pytest.approx(HALF_DB, abs=0.05)
    assert list(run.cases[0].warnings) == ["Channel 2 of the output is silent."]


def test_a_crash_counts_as_wholly_wrong(notes):
    soundfile.write(notes / "notes" / "odd.wav", 0.3 * np.sin(np.arange(12345) / 9), 16000)
    run = run_suite(write_suite(notes, {"t": {"model": "model.py:process"}}, TESTS))
    assert "an awkward length" in run.cases[-1].error.message
    assert value(run, "loudness_accuracy") == pytest.approx(96000 / (96000 + 12345), abs=0.01)
    assert (value(run, "stft_distance"), run.exit_code) == (None, 3)


def test_events_cannot_be_expected_of_audio(notes):
    tests = [{"file": "notes/0.wav", "expect": [{"label": "owl"}]}]
    with pytest.raises(EarbenchError, match="returns audio"):
        run_suite(write_suite(notes, {"t": {"model": "model.py:process"}}, tests))


def test_a_models_latency_can_be_required(notes):
    write(notes / "late.py", "import numpy\ndef process(x): return numpy.pad(x, (80, 0))[: len(x)]")
    tools = {"late": {"model": "late.py:process"}, "prompt": {"model": "model.py:process"}}
    tests = [{"file": "notes/0.wav"}]
    run = run_suite(write_suite(notes, tools, tests, require={"latency_ms": "<1"}))
    assert [(gate.value, gate.passed) for gate in run.requirements] == [(5, False), (0, True)]


def test_a_stump_fails_and_a_sweep_follows_a_share(notes):
    write(notes / "stump.py", "def process(samples): return samples[:4000]")
    tools = {"stump": {"model": "stump.py:process"}, "t": {"model": "model.py:process"}}
    more = {"conditions": ["noise:snr_db=60,-20"], "require": {"si_sdr_db": ">30"}}
    run = run_suite(write_suite(notes, tools, [{"file": "notes/0.wav"}], **more))
    assert [case.status for case in run.cases[:2]] == ["failed", "passed"]
    assert "0.75 s short" in run.cases[0].checks[0].reason
    assert value(run, "breaking_point", tool="t") == pytest.approx(20, abs=1)


def test_a_bare_effect_chooses_a_condition_and_the_table_shows_the_pooled_figure(notes):
    require = {"si_sdr_db": "10±0.5", "where": {"condition": "noise"}}
    tools = {"t": {"model": "model.py:process"}}
    run = run_suite(
        write_suite(notes, tools, TESTS, conditions=["noise:snr_db=10"], require=require)
    )
    assert run.status == "passed"
    [clean, *_] = subject_groups(run)["s"]
    clean.measurements.append(replace(clean.overall("si_sdr_db"), value=7.0, where={"file": "x"}))
    table = headline_table("", [clean], is_wide=False)
    assert table.rows[0][table.header.index("SI-SDR (dB)")].text == "100.0"
