"""DER and JER against pyannote.metrics."""

import numpy as np
import pytest
from suite_kit import value, write_suite
from synthesis_kit import write as write_audio

from earbench import compare, run_suite, score_diarization
from earbench.report import render

pytestmark = pytest.mark.filterwarnings("ignore:'uem' was approximated")


def turns(rng, speakers, count):
    starts, lengths = rng.uniform(0, 100, count).round(3), rng.uniform(0.1, 8, count).round(3)
    return list(zip(starts, starts + lengths, rng.choice(list(speakers), count), strict=True))


def rttm(path, recordings):
    lines = (
        f"SPEAKER {name} 1 {start:.3f} {end - start:.3f} <NA> <NA> {speaker} <NA> <NA>\n"
        for name, own in recordings.items()
        for start, end, speaker in own
    )
    path.write_text("".join(lines))
    return path


@pytest.mark.parametrize("seed", range(6))
def test_the_figures_equal_pyannotes(tmp_path, seed):
    from pyannote.core import Annotation, Segment, Timeline
    from pyannote.metrics.diarization import DiarizationErrorRate, JaccardErrorRate

    rng, collar = np.random.default_rng(seed), [0, 0.25, 0.1][seed % 3]
    truth = {f"m{x}": turns(rng, "ABCD"[: x + 1], 25) for x in range(4)}
    found = {f"m{x}": turns(rng, "12345"[: 5 - x], 30) for x in range(3)}
    ranges = [(5, 40), (55.5, 90)] if seed % 2 else []
    (uem := tmp_path / "all.uem").write_text(
        "".join(f"{x} 1 {a} {b}\n" for x in truth for a, b in ranges)
    )
    files = rttm(tmp_path / "t.rttm", truth), [rttm(tmp_path / "f.rttm", found)]
    run = score_diarization(*files, collar=collar, annotated=uem if ranges else None)

    def annotation(own):
        return Annotation.from_records(
            (Segment(a, b), at, str(x)) for at, (a, b, x) in enumerate(own)
        )

    der, jer = DiarizationErrorRate(collar=2 * collar), JaccardErrorRate(collar=2 * collar)
    for name in truth:
        judged = Timeline([Segment(*x) for x in ranges]) if ranges else None
        for metric in (der, jer):
            metric(annotation(truth[name]), annotation(found.get(name, [])), uem=judged)
    parts = {
        "missed_speech": "missed detection",
        "false_alarm": "false alarm",
        "confusion": "confusion",
    }
    expected = {"der": abs(der), "jer": abs(jer)} | {
        x: der[y] / der["total"] for x, y in parts.items()
    }
    assert {name: value(run, name) for name in expected} == pytest.approx(expected, abs=1e-6)


TRUE = [(0, 4, "Ann"), (3, 6, "Bob"), (7, 10, "Ann")]
SABOTEURS = {
    "renamed": ([(0, 4, "1"), (3, 6, "0"), (7, 10, "1")], 0),
    "mute": ([], 1),
    "one speaker": ([(0, 6, "1"), (7, 10, "1")], 0.3),
    "always on": ([(0, 12, "1")], 0.6),
    "a speaker for each turn": ([(0, 4, "1"), (3, 6, "2"), (7, 10, "3")], 0.3),
    "everyone at once": ([(0, 10, "1"), (0, 10, "2")], 1),
}


@pytest.mark.parametrize("name", SABOTEURS)
def test_a_suite_judges_a_diarizer_as_the_command_does(tmp_path, name):
    found, der = SABOTEURS[name]
    write_audio(tmp_path / "m.wav", np.zeros(12 * 8000), 8000)
    files = rttm(tmp_path / "m.rttm", {"m": TRUE}), [rttm(tmp_path / "found.rttm", {"m": found})]
    tools = {"t": {"executable": "cat", "command": "{ConfigDir}/found.rttm"}}
    keys = {
        "include_tests": ["m.rttm"],
        "scoring": {"mode": "diarization"},
        "require": {"der": "<0.1"},
    }
    run, scored = run_suite(write_suite(tmp_path, tools, [], **keys)), score_diarization(*files)
    assert value(run, "der") == value(scored, "der") == pytest.approx(der)
    assert run.exit_code == bool(der)
    perfect = score_diarization(files[0], [files[0]])
    assert compare(perfect, scored, fail_on_regression=True).exit_code == bool(der)
    if name == "a speaker for each turn":
        assert b"3 (extra)" in render(run, "html")
