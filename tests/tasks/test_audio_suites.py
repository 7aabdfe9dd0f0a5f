"""Suites of tools that return audio: references, golden files, sweeps of settings and saboteurs."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile
from cli_kit import run_here
from suite_kit import value, write, write_suite
from synthesis_kit import write as write_audio

from earbench import EarbenchError, compare, find_run, run_suite
from earbench.report import render
from earbench.report.sections import sections_of

RATE = 8000
MODEL = """
    import numpy as np

    def process(x, gain=1.0, fault=""):
        if fault == "crash":
            raise ValueError("broken")
        faults = {
            "": x,
            "mute": 0 * x,
            "inverted": -x,
            "swapped": x[:, ::-1] if x.ndim > 1 else x,
            "one channel": x[:, :1] if x.ndim > 1 else x,
            "half": x[: len(x) // 2],
            "dropout": x * (np.arange(len(x)) % 4000 > 200).reshape(-1, *[1] * (x.ndim - 1)),
            "clipped": x.clip(-0.15, 0.15),
            "nan": x * np.nan,
        }
        return (faults[fault] * gain).astype("f4")
"""
NULL_TEST = {"measures": ["signal"], "require": {"null_db": "<-19"}}
needs_sox = pytest.mark.skipif(not shutil.which("sox"), reason="needs sox")


def noise(seed, channels=2):
    return 0.1 * np.random.default_rng(seed).standard_normal((RATE, channels))


@pytest.fixture(scope="module")
def original_corpus(tmp_path_factory):
    folder = tmp_path_factory.mktemp("corpus")
    write(folder / "model.py", MODEL)
    for number in range(3):
        write_audio(folder / "clean" / f"{number}.wav", noise(number), RATE)
        write_audio(folder / "noisy" / f"{number}.wav", noise(number) + noise(9) / 10, RATE)
    return folder


@pytest.fixture
def corpus(original_corpus, tmp_path):
    return shutil.copytree(original_corpus, tmp_path, dirs_exist_ok=True)


@pytest.fixture(scope="module")
def sound(original_corpus, tmp_path_factory):
    """A run of the model without a fault."""
    folder = shutil.copytree(original_corpus, tmp_path_factory.mktemp("sound") / "corpus")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EARBENCH_HOME", str(folder / "home"))
        return run_suite(suite_of(folder, "clean", **NULL_TEST), jobs=1)


def suite_of(folder, reference=None, config=None, tools=None, **keys):
    tools = tools or {"t": {"model": "model.py:process", "mono": False, "config": config or {}}}
    return write_suite(folder, tools, [{"file": "noisy/*.wav", "reference": reference}], **keys)


@pytest.mark.parametrize(
    "fault",
    ["mute", "inverted", "swapped", "one channel", "half", "dropout", "clipped", "nan", "crash"],
)
def test_a_saboteur_fails_the_suite_and_the_gate(corpus, sound, fault):
    broken = run_suite(suite_of(corpus, "clean", {"fault": fault}, **NULL_TEST), jobs=1)
    assert (sound.exit_code, bool(broken.exit_code)) == (0, True)
    assert compare(sound, broken, fail_on_regression=True).exit_code == 1


def test_a_reference_is_joined_by_name_and_gives_the_improvement(corpus):
    for path in (corpus / "clean").iterdir():
        write_audio(corpus / "better" / path.name, soundfile.read(path)[0] + noise(9) / 100, RATE)
        write_audio(path.with_suffix(".flac"), soundfile.read(path)[0], RATE)
        path.unlink()
    tools = {"same": {"results": "noisy/*.wav"}, "better": {"results": "better/*.wav"}}
    run = run_suite(suite_of(corpus, "clean", tools=tools))
    assert value(run, "si_sdr_db", tool="same") == pytest.approx(20, abs=0.2)
    assert value(run, "si_sdr_improvement_db", tool="same") == 0
    assert value(run, "si_sdr_improvement_db", tool="better") == pytest.approx(20, abs=0.05)


def test_an_improvement_needs_a_reference_or_a_condition(corpus):
    require = [
        {"si_sdr_improvement_db": ">-1", "where": {"condition": x}} for x in ("noise", "clean")
    ]
    run = run_suite(suite_of(corpus, conditions=["noise:snr_db=5"], require=require), jobs=1)
    assert [x.passed for x in run.requirements] == [True, False]
    assert "needs a `reference`" in run.requirements[1].reason
    moved = run_suite(suite_of(corpus, "clean", conditions=["speed:factor=1.1"]), jobs=1)
    assert "moves times" in moved.cases.where(status="error")[0].error.message


def test_a_changed_reference_is_never_served_from_the_cache(corpus):
    suite = suite_of(corpus, "clean")
    first = run_suite(suite, cache=True, jobs=1)
    write_audio(corpus / "clean" / "1.wav", noise(1) + noise(9) / 10, RATE)
    second = run_suite(suite, cache=True, jobs=1)
    assert [case.cached for case in second.cases] == [True, False, True]
    assert value(second, "si_sdr_db") > value(first, "si_sdr_db") + 20
    with pytest.raises(EarbenchError, match="truth that was judged is not the same"):
        compare(first, second, fail_on_regression=True)


def test_golden_files_are_written_when_missing_or_changed(corpus):
    def run(gain, **options):
        return run_suite(
            suite_of(corpus, "golden", {"gain": gain}, require={"null_db": "<-150"}),
            jobs=1,
            **options,
        )

    assert "--update-references" in run(0.5).cases[0].error.message
    assert run(0.5, update_references=True).exit_code == 0
    golden = corpus / "golden" / "0.wav"
    np.testing.assert_array_equal(
        soundfile.read(golden)[0], soundfile.read(corpus / "noisy/0.wav")[0] / 2
    )
    written = golden.stat().st_mtime_ns
    assert "No golden file" in run(0.5, update_references=True).warnings[0]
    assert run(0.501).exit_code == 1
    assert golden.stat().st_mtime_ns == written
    assert run(0.501, update_references=True).exit_code == 0


def test_a_golden_file_that_cannot_be_written_is_named(corpus, monkeypatch):
    def fill_the_disk(*_):
        raise EarbenchError("No space left on device.")

    monkeypatch.setattr("earbench.conditions.writing.write_temporary_audio", fill_the_disk)
    suite = suite_of(corpus, "golden", tools={"t": {"results": "clean/*.wav"}})
    warning = run_suite(suite, update_references=True, jobs=1).warnings[0]
    assert re.search(r"could not be updated\. For noisy/0\.wav: .*No space left", warning)


def test_golden_files_of_version_1_are_kept_and_those_of_a_later_one_are_refused(tmp_path):
    shutil.copytree(Path(__file__).parent / "version-1", tmp_path, dirs_exist_ok=True)
    run = run_suite(tmp_path / "suite.yml", update_references=True, jobs=1)
    assert "No golden file was missing" in run.warnings[0]
    assert (run.exit_code, len(run.cases), value(run, "null_db")) == (0, 3, -200)
    write(tmp_path / "golden/copy/.earbench-references", '{"format_version": 2}')
    with pytest.raises(EarbenchError, match="from a newer earbench"):
        run_suite(tmp_path / "suite.yml", update_references=True)


@pytest.mark.parametrize("reference", ["clean", "noisy", "clean/0.wav", "."])
def test_golden_files_go_only_into_a_folder_that_earbench_made(corpus, reference):
    before = {path: path.read_bytes() for path in corpus.rglob("*.wav")}
    with pytest.raises(EarbenchError, match="did not make"):
        run_suite(suite_of(corpus, reference, {"gain": 0.5}), update_references=True)
    assert {path: path.read_bytes() for path in corpus.rglob("*.wav")} == before


def test_a_sweep_of_a_setting_makes_tools_a_curve_and_golden_folders(corpus):
    tools = {"t": {"model": "model.py:process", "mono": False, "sweep": {"gain": [0.5, 0.9]}}}
    require = {"null_db": {"value": "<-10", "where": {"tool": "t"}}}
    run = run_suite(suite_of(corpus, tools=tools, require=require), tools=["t"], jobs=1)
    assert [(x.where["tool"], round(x.value)) for x in run.requirements] == [
        ("t (gain=0.5)", -6),
        ("t (gain=0.9)", -20),
    ]
    [section] = (x for x in sections_of(run) if x.title == "Settings")
    assert "-6.021 at 0.5, -20.0 at 0.9" in section.blocks[0].description
    assert b"null (dB) against gain" in render(run, "html")
    with pytest.raises(EarbenchError, match="several outputs"):
        run_suite(suite_of(corpus, "golden", tools=tools), update_references=True)
    assert not run_suite(
        suite_of(corpus, "golden/{tool}", tools=tools), update_references=True, jobs=1
    ).exit_code
    assert sorted(x.name for x in (corpus / "golden").iterdir()) == ["t_gain=0.5", "t_gain=0.9"]


def test_an_empty_model_and_an_impossible_reference_are_mistakes_in_the_suite(corpus):
    with pytest.raises(EarbenchError, match=r"suite.yml:\d+: model: this is empty"):
        run_suite(suite_of(corpus, tools={"t": {"model": ""}}))
    with pytest.raises(EarbenchError, match=r"suite.yml:\d+: reference: .*too long"):
        run_suite(suite_of(corpus, "a" * 300))


def test_a_sweep_that_changes_nothing_is_refused(corpus):
    tools = {"t": {"executable": "cat", "command": "{source}", "sweep": {"kbps": [6, 12]}}}
    with pytest.raises(EarbenchError, match="changes nothing"):
        run_suite(suite_of(corpus, tools=tools))


def test_a_mono_model_is_compared_with_the_mix(corpus):
    run = run_suite(suite_of(corpus, tools={"t": {"model": "model.py:process"}}), jobs=1)
    assert (run.exit_code, value(run, "si_sdr_db")) == (0, 100)
    assert "`mono: false`" in run.cases[0].warnings[0]


@needs_sox
def test_a_program_has_a_latency(corpus):
    command = "-D {source} out.wav delay 0.025 0.025"
    tools = {"t": {"executable": "sox", "command": command, "result_pattern": "*.wav"}}
    run = run_suite(suite_of(corpus, tools=tools, measures=["latency", "signal"]), jobs=1)
    found = [value(run, x) for x in ("latency_samples", "latency_ms", "delay_samples")]
    assert found == [200, 25, 200]


def test_a_package_offers_a_measure_by_name(corpus, earbench, monkeypatch):
    site = corpus / "site"
    write(site / "level.py", "def rms(reference, output, sample_rate): return output.std()")
    write(site / "level-1.dist-info" / "METADATA", "Name: level\nVersion: 1\n")
    write(site / "level-1.dist-info" / "entry_points.txt", "[earbench.measures]\nrms = level:rms")
    monkeypatch.setenv("PYTHONPATH", str(site))
    suite = suite_of(corpus, measures=["rms"], require=[{"rms": "0.1±0.01"}, {"rms": ">1"}])
    earbench("test", suite, code=1)
    assert [x.passed for x in find_run().requirements] == [True, False]


def test_a_users_measure_and_embedding_are_gated_swept_and_followed_by_the_cache(corpus):
    write(corpus / "helper.py", "SCALE = 1")
    code = """
        import numpy as np
        from helper import SCALE

        def level(reference, output, sample_rate):
            return {"rms": SCALE * float(output.std())}

        def embed(samples, sample_rate):
            return samples.reshape(-1, 200)[:, :4]
    """
    write(corpus / "own.py", code)
    keys = {"measures": ["own.py:level"], "embed": "own.py:embed", "conditions": ["gain:db=-6,-12"]}
    suite = suite_of(corpus, **keys, require={"rms": "0.1±0.01", "fad": "<1e-6", "rsm": ">0"})
    run = run_suite(suite, cache=True, jobs=1)
    assert [x.passed for x in run.requirements] == [True, True, False]
    assert value(run, "rms", strength=-6) == pytest.approx(0.05, abs=0.002)
    assert b"rms against db" in render(run, "html")
    write(corpus / "helper.py", "SCALE = 20")
    assert value(run_suite(suite, cache=True, jobs=1), "rms", strength=-6) == pytest.approx(
        1, abs=0.04
    )


@pytest.mark.slow
def test_the_example_guards_a_real_denoiser(tmp_path, prompts, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(
        Path(__file__).parents[2] / "examples" / "denoiser", tmp_path, dirs_exist_ok=True
    )
    subprocess.run([sys.executable, "make_corpus.py", prompts], cwd=tmp_path, check=True)
    assert "Passed" in run_here("test", "suite.yml", "-k", "=12", "--sequential").stdout
    suite = tmp_path / "suite.yml"
    suite.write_text(
        suite.read_text().replace("afftdn=nr={reduction}:nf=-30", "volume=-{reduction}dB")
    )
    assert (
        "FAIL   require si_sdr_improvement_db"
        in run_here("test", "suite.yml", "-k", "=6", "--sequential", code=1).stdout
    )
