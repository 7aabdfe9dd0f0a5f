"""The command, and plug-ins through it."""

import os
import re
import resource
import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile
from cli_kit import run_here
from conditions.conditions_kit import decibels, hiss

MANUAL = (Path(__file__).parents[2] / "docs" / "reference/conditions.md").read_text()


@pytest.fixture
def original(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    soundfile.write(tmp_path / "in.wav", hiss(1, channels=2).samples, 16000)
    return soundfile.read(tmp_path / "in.wav")[0]


def test_a_sweep_writes_a_file_for_each_strength(original, tmp_path):
    done = run_here("degrade", "in.wav", "out.flac", "--condition", "noise:snr_db=20,0.5,-20")
    for snr_db in (20, 0.5):
        noisy = soundfile.read(tmp_path / f"out.snr_db={snr_db}.flac")[0]
        assert decibels(original, noisy - original) == pytest.approx(snr_db, abs=0.02)
    assert re.fullmatch(r"Warning: out.snr_db=-20.flac: It was turned down by .*\n", done.stderr)


def test_repeated_conditions_chain_and_the_seed_repeats(original, tmp_path):
    for name, seed in (("a.wav", 1), ("b.wav", 1), ("c.wav", 2)):
        done = run_here(
            "degrade",
            "in.wav",
            name,
            "--condition",
            "speed:2",
            "--condition",
            "noise",
            "--seed",
            seed,
        )
    assert done.stdout == "c.wav: speed:factor=2+noise, 0.50 s, times × 0.5, frequencies × 2\n"
    a, b, c = ((tmp_path / name).read_bytes() for name in ("a.wav", "b.wav", "c.wav"))
    assert a == b != c


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("in.wav ./in.wav --condition echo", "overwrite an input"),
        (". noisy --condition echo", "degrade takes one recording"),
        ("gone.wav out.wav --condition echo", "gone.wav: cannot open"),
        ("in.wav out.wav --condition ecko", "Did you mean 'echo'"),
        ("in.wav out.flac --condition echo --bits 32", "only a .wav"),
        ("in.wav in.wav/out.wav --condition echo", "cannot write"),
    ],
)
def test_bad_usage_writes_nothing(words, message, original, tmp_path):
    assert message in run_here("degrade", *words.split(), code=2).stderr
    assert os.listdir(tmp_path) == ["in.wav"]  # noqa: PTH208
    assert np.array_equal(soundfile.read(tmp_path / "in.wav")[0], original)


def test_the_plug_in_of_the_manual_works(earbench, original, tmp_path):
    site = tmp_path / "site"
    (site / "late-1.dist-info").mkdir(parents=True)
    (site / "late-1.dist-info" / "METADATA").write_text("Name: late\nVersion: 1\n")
    (site / "late-1.dist-info" / "entry_points.txt").write_text(
        "[earbench.conditions]\nlate = my_package.late\nbroken = my_package.gone\n"
    )
    (site / "my_package").mkdir()
    (site / "my_package" / "late.py").write_text(
        re.findall(r"```python\n(.*?)```", MANUAL, re.S)[-1]
    )
    options = {"env": os.environ | {"PYTHONPATH": str(site)}}
    earbench("degrade", "in.wav", "out.wav", "--condition", "Late:delay_s=0.25", **options)
    assert np.array_equal(soundfile.read(tmp_path / "out.wav")[0][4000:], original)
    failed = earbench("degrade", "in.wav", "out.wav", "--condition", "broken", code=2, **options)
    assert "'broken' cannot be loaded" in failed.stderr
    assert "delay_s=1 " in earbench("degrade", "--list", **options).stdout


def test_a_recording_too_long_for_memory_is_refused_unread(earbench, tmp_path):
    size = 3 << 30
    with (tmp_path / "in.wav").open("wb") as file:
        form = struct.pack("<IHHIIHH", 16, 1, 1, 48000, 48000, 1, 8)
        file.write(b"RIFF" + struct.pack("<I", size + 36) + b"WAVEfmt " + form)
        file.write(b"data" + struct.pack("<I", size))
        file.truncate(size + 44)  # a hole, which takes no room
    assert (
        "the limit is 8 GB"
        in earbench("degrade", "in.wav", "o.wav", "--condition", "gain", code=2).stderr
    )


def test_a_repeated_seed_is_refused(original):
    words = "degrade in.wav o.wav --condition noise --seed 1 --seed 2"
    assert "--seed is given 2 times" in run_here(*words.split(), code=2).stderr


@pytest.mark.parametrize("name", ["out.wav", "out.flac", "out.mp3"])
def test_a_failed_write_keeps_the_earlier_file(earbench, original, tmp_path, name):
    (tmp_path / name).write_text("earlier")
    done = earbench(
        *("degrade", "in.wav", name, "--condition", "gain"),
        code=2,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000)),
    )
    assert f"{name}: cannot write the audio" in done.stderr
    assert (tmp_path / name).read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"in.wav", name}
