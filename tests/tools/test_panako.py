"""The preset for Panako, against a stand-in that prints what Panako 2.1 was seen to print."""

import shutil

import pytest
import soundfile
from identifier_kit import RATE, tune
from suite_kit import PYTHON, write, write_suite

from earbench.commands.suites.test import run_suite

# Like Panako, it takes a name of digits for a track's number, and exits with 0 whatever happens.
STAND_IN = """
    import os, pathlib, sys

    step, *words = sys.argv[1:]
    settings = dict(x.split("=", 1) for x in words if not x.startswith("/"))
    files = [pathlib.Path(x) for x in words if x.startswith("/")]
    assert settings["STRATEGY"] == "PANAKO" and settings["PANAKO_USE_CACHED_PRINTS"] == "FALSE"
    db = pathlib.Path(settings["PANAKO_LMDB_FOLDER"])
    db.mkdir(exist_ok=True)
    if step == "query":
        print("Index; Total ; Query path;Query start (s);Query stop (s); Match path;Match id")
    for number, file in enumerate(files, 1):
        sound = file.read_bytes()[-999:].hex()
        if os.environ.get("GIVES_UP") in (step, file.name):
            continue
        if step == "store":
            entry = db / (str(int(file.stem)) if file.stem.isdigit() else file.stem)
            if "$" not in str(file) and not entry.exists():
                entry.write_text(f"{sound} {file}")
            print(f"{number}; {len(files)}; {file.name}; 00:00:38; 2.33 s; 16.49")
            continue
        stored = dict(x.read_text().split(" ", 1) for x in db.iterdir())
        row = "0.000 ; 0.000 ; null ; null ; -1.000 ; -1.000 ; -1 ; -1.000 % ; -1.000 %; 0.00"
        if sound in stored:
            row = f"0.250 ; 0.750 ; {stored[sound]} ; 7 ; 22.819 ; 28.035 ; 45 ; 1.000 % ; 1.00"
        print(f"{number} ; {len(files)} ; {file} ; {row}")
"""
NAMES = ["a/01.wav", "b/1.WAV", "Ke$ha ; x=y.wav"]


@pytest.fixture
def run_panako(tmp_path):
    for number, name in enumerate(NAMES):
        (tmp_path / "music" / name).parent.mkdir(exist_ok=True, parents=True)
        soundfile.write(tmp_path / "music" / name, tune(number, 1), RATE)
        shutil.copy(tmp_path / "music" / name, tmp_path / f"q{number}.wav")
    soundfile.write(tmp_path / "other.wav", tune(9, 1), RATE)
    tests = [
        {"file": f"q{n}.wav", "expect": [{"label": f"music/{x}"}]} for n, x in enumerate(NAMES)
    ]
    tests.append({"file": "other.wav", "expect": [{"segment_with": "no_events"}]})
    script = write(tmp_path / "stand_in.py", STAND_IN)
    for name in ("panako", "ffmpeg"):
        write(tmp_path / "bin" / name, f'#!/bin/sh\nexec {PYTHON} -S {script} "$@"').chmod(0o755)

    def run(**variables):
        tool = {"preset": "panako", "executable": "bin/panako", "references": "music"}
        tool["env"] = {"PATH": str(tmp_path / "bin"), **variables}
        return run_suite(write_suite(tmp_path, {"t": tool}, tests))

    return run


def test_tracks_are_found_under_names_that_panako_misreads(run_panako):
    cases = run_panako().cases
    assert [(case.status, case.warnings) for case in cases] == [("passed", [])] * 4
    [match] = cases[0].found
    assert (match.start, match.end, match.score) == (0.25, 0.75, 45)
    assert float(match.extra["reference_start"]) == 22.819


@pytest.mark.parametrize(("what", "errors"), [("store", 4), ("other.wav", 1)])
def test_silence_is_an_error_and_not_a_query_without_a_match(run_panako, what, errors):
    run = run_panako(GIVES_UP=what)
    messages = [case.error.message for case in run.cases if case.error]
    assert (run.exit_code, len(messages)) == (3, errors)
    assert all("reported on only 0 of" in message for message in messages)


def test_it_is_not_started_without_its_decoder(run_panako, tmp_path):
    (tmp_path / "bin" / "ffmpeg").unlink()
    assert {"needs ffmpeg" in case.error.message for case in run_panako().cases} == {True}
