import json
import resource
from pathlib import Path

import numpy as np
import pytest
import soundfile
from cli_kit import run_here
from hypothesis import given
from hypothesis import strategies as st
from suite_kit import PYTHON, lines_of, value, write, write_audio, write_program, write_suite

from earbench.audio import read_audio
from earbench.commands.shared.sweeps import find_breaking_point
from earbench.commands.suites.test import run_suite
from earbench.conditions import parse_conditions
from earbench.errors import EarbenchError
from earbench.runner.excerpts import read_excerpt

ENERGY = {"t": {"builtin": "energy", "config": {"low": 500, "high": 2000}}}
BEEP = [{"file": "beep.wav", "expect": [{"bounds": ["1±0.05", "950±90", "2±0.05", "1050±90"]}]}]


@pytest.fixture
def beep(tmp_path):
    time = np.arange(4 * 8000) / 8000
    sound = 0.1 * np.sin(2 * np.pi * 1000 * time) * ((time > 1) & (time < 2))
    sound += np.random.default_rng(0).normal(0, 1e-3, len(time))
    soundfile.write(tmp_path / "beep.wav", sound, 8000)
    return tmp_path


def test_expectations_stay_true_when_times_and_frequencies_move(beep):
    run = run_suite(write_suite(beep, ENERGY, BEEP, conditions=["speed:1.5"]), jobs=1)
    assert [(case.condition, case.status) for case in run.cases] == [
        ("clean", "passed"),
        ("speed:factor=1.5", "passed"),
    ]


def test_a_sweep_finds_where_the_score_halves_and_gates_only_when_asked(beep):
    require = [{"f1": ">0.9"}, {"f1": ">0.9", "where": {"condition": "noise:snr_db=20"}}]
    sweep = ["noise:snr_db=-30,20,10"]
    run = run_suite(write_suite(beep, ENERGY, BEEP, conditions=sweep, require=require))
    assert [value(run, "f1", strength=snr) for snr in (20, 10, -30)] == [1, 1, 0]
    assert value(run, "breaking_point", condition="noise") == -10
    assert [gate.passed for gate in run.requirements] == [True, True]
    assert run.exit_code == 0

    require = [{"f1": ">0.9", "where": {"condition": "noise"}}, {"breaking_point": "<0"}]
    run = run_suite(write_suite(beep, ENERGY, BEEP, conditions=sweep, require=require))
    verdicts = [(gate.where.get("strength"), gate.passed) for gate in run.requirements]
    assert verdicts == [(-30, False), (20, True), (10, True), (None, True)]


def test_a_sweep_that_goes_both_ways_breaks_on_each_side_of_clean(beep):
    run = run_suite(write_suite(beep, ENERGY, BEEP, conditions=["speed:0.3,2.6"]), jobs=1)
    found = {
        m.where["statistic"]: m.value for m in run.measurements if m.metric == "breaking_point"
    }
    assert found == pytest.approx({"lower": 0.65, "higher": 1.8})
    [sweep] = [detail.data for detail in run.details if detail.kind == "sweep"]
    assert [point[:2] for point in sweep["points"]] == [[0.3, 0], [1, 1], [2.6, 0]]


def test_a_tool_that_never_breaks_has_no_breaking_point_and_a_reason(beep):
    write_suite(beep, ENERGY, BEEP)
    printed = run_here("test", beep / "suite.yml", "--condition", "gain:-1,-2").stdout
    assert "not broken at -2" in printed


def test_the_record_remakes_what_the_tool_was_given(beep):
    write_audio(beep / "sounds" / "hum.wav", seconds=6, seed=3)
    write_program(beep / "keep.sh", f'cp "$1" {beep}/kept.wav; echo "$1" >> {beep}/log')
    tools = {"t": {"executable": "./keep.sh", "command": "{source}"}}
    conditions = ["noise:file=sounds/hum.wav,snr_db=3"]
    run = run_suite(write_suite(beep, tools, [{"file": "beep.wav"}], conditions=conditions), jobs=1)
    case = run.cases[-1]
    [condition] = parse_conditions(case.condition, folder=Path(case.condition_folder))
    remade = condition.apply(read_audio(case.audio.path, mono=False), seed=case.seed)
    assert np.abs(remade.audio.samples[:, 0] - soundfile.read(beep / "kept.wav")[0]).max() < 1e-4
    given = Path(lines_of(beep / "log")[-1])
    assert given.name == "beep.wav"
    assert not given.exists()


def test_the_cache_knows_the_condition_its_seed_and_its_files(beep):
    write_audio(beep / "hum.wav", seconds=6)
    suite = write_suite(beep, ENERGY, BEEP, conditions=["noise:file=hum.wav", "noise:5"])

    def cached(**options):
        return [case.cached for case in run_suite(suite, cache=True, jobs=1, **options).cases]

    assert cached() == [False, False, False]
    assert cached(seed=1) == [True, False, False]
    write_audio(beep / "hum.wav", seconds=6, seed=1)
    assert cached() == [True, False, True]


def test_a_folder_tool_sees_true_names_under_every_condition(tmp_path):
    write_audio(tmp_path / "a.wav"), write_audio(tmp_path / "b.flac")
    write_program(tmp_path / "list.sh", f'echo $(ls "$1") >> {tmp_path}/log')
    tools = {"t": {"executable": "./list.sh", "command": "{source}", "per": "folder"}}
    run_suite(write_suite(tmp_path, tools, [{"file": "?.*"}], conditions=["gain:-1,-2"]), jobs=1)
    assert lines_of(tmp_path / "log") == ["a.wav b.flac"] * 3


def test_saved_results_cannot_take_conditions(beep):
    write(beep / "beep.json", json.dumps([{"start": 1, "end": 2}]))
    suite = write_suite(beep, {"old": {"results": "beep.json"}}, BEEP)
    with pytest.raises(EarbenchError, match="'old' has saved results"):
        run_suite(suite, conditions=["echo"])


def test_an_unquoted_sweep_and_a_misspelt_condition(beep):
    text = f"""
        tools: {{t: {{executable: {PYTHON}, command: -c pass}}}}
        test_suites:
          s:
            tests: [{{file: beep.wav}}]
            conditions: [gain:db=-1,-2, echo]
    """
    assert len(run_suite(write(beep / "suite.yml", text)).cases) == 4
    with pytest.raises(EarbenchError, match=r"suite.yml:5: conditions: .*Did you mean 'echo'"):
        run_suite(write(beep / "suite.yml", text.replace("echo", "eco")))


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8))
def test_the_curve_is_at_half_at_the_breaking_point_and_above_it_before(scores):
    points = list(enumerate([1.0, *scores]))
    found = find_breaking_point(1.0, points).strength
    if found is None:
        assert min(scores) > 0.5
    else:
        assert np.interp(found, *zip(*points, strict=True)) == pytest.approx(0.5)
        assert all(score > 0.5 for strength, score in points if strength < found - 1e-9)


@pytest.mark.parametrize("suffix", [".wav", ".flac", ".ogg", ".mp3"])
def test_an_excerpt_is_that_part_of_the_whole(tmp_path, suffix):
    time = np.arange(8 * 22050) / 22050
    soundfile.write(
        path := tmp_path / f"a{suffix}", 0.3 * np.sin(300 * time**2 + 900 * time), 22050
    )
    whole = read_audio(path, mono=False).samples
    assert (
        np.abs(
            read_excerpt(path, 5.2, 7.2, len(whole) / 22050).samples - whole[114660:158760]
        ).max()
        < 0.01
    )


def test_a_recording_too_long_for_memory_is_an_error_of_its_case_alone(tmp_path, earbench):
    write_audio(tmp_path / "short.wav")
    # Two gigabytes of silence as floats, in a file with a hole.
    with soundfile.SoundFile(tmp_path / "long.wav", "w", 8000, 8, "PCM_U8") as file:
        file.write(np.zeros((8, 8)))
    content = (tmp_path / "long.wav").read_bytes()
    size = 1 << 29
    with (tmp_path / "long.wav").open("wb") as file:
        file.write(b"RIFF" + (size + 36).to_bytes(4, "little") + content[8:40])
        file.write(size.to_bytes(4, "little"))
        file.truncate(size + 44)
    tests = [{"file": "long.wav"}, {"file": "short.wav"}]
    write_suite(tmp_path, {"t": {"executable": "true"}}, tests, conditions=["gain:db=-3"])

    def cap():
        resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))

    done = earbench("test", "suite.yml", "-s", "--format", "json", code=2, preexec_fn=cap)
    [broken] = [case for case in json.loads(done.stdout)["cases"] if case["error"]]
    assert (broken["file"], broken["condition"]) == ("long.wav", "gain:db=-3")
    assert "too little memory" in broken["error"]["message"]
