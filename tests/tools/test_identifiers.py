import shutil

import pytest
import soundfile
from identifier_kit import RATE, exact_tool, tune, write_music
from suite_kit import lines_of, write, write_suite

from earbench.commands.suites.test import run_suite
from earbench.errors import EarbenchError
from earbench.tools.identifiers.presets import PRESETS

TESTS = [
    {"file": "known.wav", "expect": [{"label": "music/tune 1.wav"}]},
    {"file": "unknown.wav", "expect": [{"segment_with": "no_events"}]},
]


@pytest.fixture
def folder(tmp_path):
    write_music(tmp_path / "music", 3)
    soundfile.write(tmp_path / "known.wav", tune(1)[3 * RATE : 13 * RATE], RATE)
    soundfile.write(tmp_path / "unknown.wav", tune(9, 10), RATE)
    return tmp_path


def test_commands_get_a_private_home_and_the_users_index_is_untouched(folder, monkeypatch):
    own = write(folder / "home" / "stored", "precious")
    monkeypatch.setenv("HOME", str(own.parent))
    run = run_suite(write_suite(folder, {"t": exact_tool(folder, references="music")}, TESTS))
    assert [case.status for case in run.cases] == ["passed", "passed"]
    assert own.read_text() == "precious"


def test_an_index_that_is_not_private_is_never_cleared(folder):
    tool = {
        "store": ["sh", "-c", "echo {source} >> {ConfigDir}/shared"],
        "query": "true {source}",
        "clear": "rm {ConfigDir}/shared",
        "references": "music",
    }
    run = run_suite(write_suite(folder, {"t": tool}, TESTS))
    assert "stored nothing in its private folder" in run.cases[0].warnings[0]
    assert len(lines_of(folder / "shared")) == 3


def test_a_failed_store_is_an_error_of_every_case(folder):
    tool = exact_tool(folder, references="music", store="-c exit(7) {source}")
    run = run_suite(write_suite(folder, {"t": tool}, TESTS))
    assert run.exit_code == 3
    assert all("tune 0.wav: the tool exited with code 7" in x.error.message for x in run.cases)


def test_a_format_that_the_tool_cannot_read_is_stored_as_wav_under_its_own_label(folder):
    soundfile.write(folder / "other.flac", tune(1), RATE)
    tool = {
        "store": ["sh", "-c", "head -c 4 {source} > {ConfigDir}/mark; echo {source} > {index}/a"],
        "query": ["sh", "-c", ": {source}; cat {index}/a"],
        "result_regex": "(?P<label>.+)",
        "formats": "wav",
        "references": "other.flac",
    }
    run = run_suite(write_suite(folder, {"t": tool}, TESTS[:1]))
    assert list(run.cases[0].found.label) == ["other.flac"]
    assert (folder / "mark").read_text() == "RIFF"


@pytest.mark.parametrize(
    "tool", [{"builtin": "fingerprint"}, *({"preset": name} for name in PRESETS)], ids=str
)
def test_real_identifiers_in_a_suite(folder, tool):
    if "preset" in tool and not shutil.which(PRESETS[tool["preset"]].executables[0]):
        pytest.skip(f"needs {tool['preset']} on PATH")
    run = run_suite(write_suite(folder, {"t": tool | {"references": "music"}}, TESTS))
    assert [case.status for case in run.cases] == ["passed", "passed"]
    match = next(iter(run.cases[0].found))
    assert float(match.extra["reference_start"]) - match.start == pytest.approx(3, abs=0.15)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"query": None}, "needs a `query` command"),
        ({"store": None}, "needs a `store` command"),
        ({"store": "add"}, "either {source}"),
        ({"store": "--files={sources}"}, "a word of its own"),
        ({"references": None}, "needs `references`"),
    ],
)
def test_mistakes(folder, changes, message):
    tool = exact_tool(folder, **{"references": "music", **changes})
    with pytest.raises(EarbenchError, match=message):
        run_suite(write_suite(folder, {"t": tool}, TESTS))
