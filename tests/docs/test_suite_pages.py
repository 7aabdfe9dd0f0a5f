"""The pages on writing, running and comparing suites."""

import re
import shutil

import numpy as np
import pytest
import soundfile
from git_kit import commit, git
from pages import DOCS, blocks_of, follow, written
from suite_kit import value, write, write_audio, write_program
from synthesis_kit import write as write_samples

from earbench import run_suite
from earbench.commands.history import saved_runs

DENOISER = 'ffmpeg -v error -i "$1" -af afftdn=nr=12:nf={floor} "$2"'


def add_noise(clean, noisy, level):
    samples, rate = soundfile.read(clean)
    write_samples(noisy, samples + np.random.default_rng(0).normal(0, level, len(samples)), rate)


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_the_denoiser_tutorial(tmp_path, prompts):
    (tmp_path / "clean").mkdir()
    for path in sorted(prompts.glob("vm-to*.wav"))[:6]:
        add_noise(shutil.copy(path, tmp_path / "clean"), tmp_path / "noisy" / path.name, 0.04)
    write_program(tmp_path / "denoise.sh", DENOISER.format(floor=-30))
    git(tmp_path, "tag", "v1.0", commit(tmp_path, "Denoise with afftdn"))
    write_program(tmp_path / "denoise.sh", DENOISER.format(floor=-33))
    guilty = commit(tmp_path, "Name the settings")
    commit(tmp_path, "Release 1.1")
    printed = follow(DOCS / "tutorials/denoiser.md", tmp_path)
    assert guilty in printed[-1]

    def without_figures(text):
        """The page has more recordings, and other noise."""
        return " ".join(re.sub(r"\d\.\d{3}|\d\d\.\d|\b[0-9a-f]{40}\b", "", text).split())

    for shown, output in zip(written("tutorials/denoiser.md", "text"), printed, strict=True):
        assert without_figures(shown) in without_figures(output)


def test_effects(tmp_path):
    for hertz in (220, 330):
        clean = tmp_path / f"clean/{hertz}.wav"
        write_samples(clean, 0.3 * np.sin(2 * np.pi * hertz * np.arange(16000) / 16000), 16000)
        add_noise(clean, tmp_path / "noisy" / clean.name, 0.02)
    follow(DOCS / "guides/effects.md", tmp_path)
    suite, folders, response = saved_runs()
    assert [x.passed for x in (*suite.requirements, *folders.requirements)] == [True] * 7
    assert value(response, "thd_1khz_percent") > 1


def test_running_comparing_and_reporting(tmp_path, small_suite):
    tested, watched = follow(DOCS / "guides/running.md", tmp_path)
    assert "Passed: 1 passed" in tested
    assert "Passed: 1 passed" in watched
    assert "No change in the primary" in follow(DOCS / "guides/compare.md", tmp_path)[0]
    assert "| mine |" in follow(DOCS / "guides/report.md", tmp_path)[0]
    assert {path.suffix for path in (tmp_path / "figures").iterdir()} == {".svg", ".pdf"}


def test_commits(tmp_path, small_suite):
    commit(tmp_path, "Detect owls")
    guilty = commit(
        tmp_path, "Detect wrens", {"suite.yml": small_suite.read_text().replace("owl'", "wren'")}
    )
    commit(tmp_path, "Change nothing")
    against, bisected = follow(DOCS / "guides/commits.md", tmp_path)
    assert "1 call newly missed, 1 false alarm gained" in against
    assert bisected.endswith(f"{guilty} (Detect wrens).\n")


def test_the_python_tool(tmp_path):
    follow(DOCS / "reference/tools.md", tmp_path)
    [entry] = [
        x.text for x in blocks_of(DOCS / "reference/tools.md") if "detector.py:detect" in x.text
    ]
    write_audio(tmp_path / "a.wav", seconds=2)
    entry = entry.replace("0.4", "0.05").replace("\n", "\n  ")
    suite = write(
        tmp_path / "suite.yml", f"test_suites: {{s: [{{file: a.wav}}]}}\ntools:\n  {entry}"
    )
    assert run_suite(suite).cases[0].found.start.tolist() == [0, 1]
