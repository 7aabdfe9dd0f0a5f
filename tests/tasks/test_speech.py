"""Recognisers and voices in suites."""

import json
import shutil

import numpy as np
import pytest
from pages import ROOT, follow
from suite_kit import value, write, write_suite
from synthesis_kit import write as write_audio

from earbench import EarbenchError, compare, find_run, run_suite, score_text
from earbench.report import render

RATE = 8000
# A language in which each word is a tone of a fifth of a second.
TONES = """
    import numpy as np

    WORDS = "zero one two three four five six seven".split()

    def say(text, fault=""):
        if fault == "crash":
            raise ValueError("no voice")
        pitches = np.repeat([500 + 400 * WORDS.index(word) for word in text.lower().split()], 1600)
        sound = 0.1 * np.sin(2 * np.pi * pitches * np.arange(len(pitches)) / 8000)
        return {"": sound, "mute": 0 * sound, "cut": sound[:1600]}[fault], 8000

    def hear(samples, sample_rate, fault=""):
        spectra = np.abs(np.fft.rfft(samples[: len(samples) // 1600 * 1600].reshape(-1, 1600)))
        words = [WORDS[round((x.argmax() * 5 - 500) / 400) % 8] for x in spectra if x.max() > 5]
        if fault == "crash":
            raise ValueError("no ears")
        faults = {"": words, "mute": [], "stutter": words * 2, "backwards": words[::-1]}
        faults |= {"babble": words or ["thank", "you"], "constant": ["one", "two"]}
        return {"text": " ".join(faults[fault]).capitalize() + "."}
"""
TEXTS = {"a": "one two three", "b": "Four five six seven", "c": "zero three six"}


@pytest.fixture
def spoken(tmp_path):
    write(tmp_path / "tones.py", TONES)
    exec((tmp_path / "tones.py").read_text(), names := {})
    for name, text in TEXTS.items():
        write_audio(tmp_path / "clips" / f"{name}.wav", names["say"](text)[0], RATE)
        write(tmp_path / "clips" / f"{name}.txt", text)
    write_audio(tmp_path / "quiet.wav", np.zeros(RATE), RATE)
    return tmp_path


def ears(fault=""):
    return {"python": "tones.py:hear", "returns": "text", "config": {"fault": fault}}


@pytest.mark.parametrize(
    ("fault", "wer"),
    [
        ("mute", 1),
        ("crash", 1),
        ("stutter", 1),
        ("backwards", 0.8),
        ("babble", 0.2),
        ("constant", 1),
    ],
)
def test_a_saboteur_fails_the_suite_and_the_gate(spoken, fault, wer):
    tests, keys = (
        [{"file": "quiet.wav", "text": ""}],
        {"include_tests": ["clips"], "require": {"wer": "<0.1"}},
    )
    sound, broken = (
        run_suite(write_suite(spoken, {"t": ears(x)}, tests, **keys), jobs=1) for x in ("", fault)
    )
    assert (sound.exit_code, value(sound, "wer"), value(sound, "invented_words")) == (0, 0, 0)
    assert (bool(broken.exit_code), value(broken, "wer")) == (True, wer)
    assert value(broken, "invented_words") == (2 if fault in ("babble", "constant") else 0)
    assert compare(sound, broken, fail_on_regression=True).exit_code == 1


def test_a_recogniser_that_is_stuck_on_a_digit_has_inserted_one_word(tmp_path):
    write(tmp_path / "said.txt", "Press nine.")
    write(tmp_path / "heard.txt", f"press 9 {'9' * 5000}")
    run = score_text(tmp_path / "said.txt", [tmp_path / "heard.txt"], normalize="english")
    assert (value(run, "wer"), value(run, "insertions")) == (0.5, 1)


def test_a_sweep_follows_the_error_rate_upwards(spoken):
    keys = {"include_tests": ["clips/*.txt"], "conditions": ["noise:snr_db=0,-40"]}
    run = run_suite(write_suite(spoken, {"t": ears()}, [], **keys))
    assert (value(run, "wer", strength=0), value(run, "wer", strength=-40) > 0.5) == (0, True)
    assert -40 < value(run, "breaking_point") < 0
    page = render(run, "html").decode()
    assert (page.count('<p class="words">'), page.count("<audio"), "<ins>" in page) == (9, 9, True)


LISTINGS = {
    "text": "".join(f"{x} {y}\n" for x, y in TEXTS.items()),
    "words.txt": "".join(f"{x} {y}\n" for x, y in TEXTS.items()),
    "test.tsv": "path\tsentence\n" + "".join(f"{x}.mp3\t{y}\n" for x, y in TEXTS.items()),
    "m.jsonl": "".join(
        json.dumps({"audio_filepath": f"clips/{x}.wav", "text": y}) + "\n" for x, y in TEXTS.items()
    ),
}


@pytest.mark.parametrize("name", LISTINGS)
def test_listings_are_joined_to_recordings_and_to_saved_results(spoken, name):
    write(spoken / name, LISTINGS[name])
    write(spoken / "heard.txt", "c zero three\nb four five six seven\na one two three\n")
    tools = {"listed": {"results": "heard.txt"}, "folder": {"results": "clips"}}
    tools["program"] = {"executable": "sh", "command": """-c 'cat "${{1%.wav}}.txt"' - {source}"""}
    tools["batch"] = {"executable": "cat", "command": "{ConfigDir}/heard.txt", "per": "folder"}
    tools = {x: y | {"returns": "text"} for x, y in tools.items()}
    run = run_suite(write_suite(spoken, tools, [], include_tests=[name]))
    assert [value(run, "wer", tool=tool) for tool in tools] == [0.1, 0, 0, 0.1]


def test_kaldis_segments_and_speakers(spoken):
    files = {"text": "x four five\ny six seven\n", "utt2spk": "x ann\ny bob\n"}
    files |= {"segments": "x rec 0 0.4\ny rec 0.4 -1\n", "wav.scp": "rec clips/b.wav\n"}
    for name, content in files.items():
        write(spoken / "data" / name, content)
    run = run_suite(write_suite(spoken, {"t": ears()}, [], include_tests=["data"]))
    assert (value(run, "wer"), value(run, "words")) == (0, 4)
    assert run.settings["rules"]["s"]["intervals_by"] == "speaker"


def test_a_corrected_transcript_is_judged_again_from_the_cache(spoken):
    suite = write_suite(spoken, {"t": ears()}, [], include_tests=["clips"])
    run_suite(suite, cache=True)
    write(spoken / "clips" / "a.txt", "one two")
    again = run_suite(suite, cache=True)
    assert (all(case.cached for case in again.cases), value(again, "insertions")) == (True, 1)


@pytest.mark.parametrize(
    ("test", "message"),
    [({"file": "quiet.wav"}, "say what is said"), ({"text": "one"}, "is for a voice")],
)
def test_a_test_needs_its_words_and_its_recording(spoken, test, message):
    with pytest.raises(EarbenchError, match=message):
        run_suite(write_suite(spoken, {"t": ears()}, [test]))


@pytest.mark.parametrize(("fault", "wer"), [("", 0), ("mute", 1), ("cut", 0.7), ("crash", 1)])
def test_a_listener_hears_a_voice(spoken, fault, wer):
    tools = {
        "v": {"python": "tones.py:say", "returns": "audio", "config": {"fault": fault}},
        "e": ears(),
    }
    tests = [{"text": text} for text in TEXTS.values()]
    keys = {"listener": "e", "conditions": ["noise:snr_db=-40"], "require": {"wer": "<0.1"}}
    run = run_suite(write_suite(spoken, tools, tests, **keys), jobs=1)
    assert {case.tool for case in run.cases} == {"v"}
    assert (value(run, "wer", condition="clean"), bool(run.exit_code)) == (wer, bool(fault))
    if not fault:
        assert value(run, "wer", condition="noise:snr_db=-40") > 0.5
        assert value(run, "speaking_rate_wpm", condition="clean") == pytest.approx(300, abs=1)
        assert value(run, "peak_dbfs", condition="clean") == pytest.approx(-20, abs=0.1)
        assert value(run, "realtime_factor", condition="clean") > 0
        assert render(run, "html").count(b"<audio") == 6


@pytest.mark.parametrize(("level", "status"), [(0, "failed"), (0.1, "passed")])
def test_a_silent_voice_fails_without_a_listener(tmp_path, level, status):
    say = f"import numpy\ndef say(text): return {level} * numpy.sin(range(8000)), 8000"
    (tmp_path / "voice.py").write_text(say)
    tools = {"v": {"python": "voice.py:say", "returns": "audio"}}
    assert run_suite(write_suite(tmp_path, tools, [{"text": "Hello"}])).status == status


@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng")
@pytest.mark.parametrize(
    "tool",
    [
        {"executable": "espeak-ng", "command": "-w out.wav {text}"},
        {"executable": "espeak-ng", "command": "-w out.wav -f {source}"},
        {"executable": "sh", "command": "-c 'espeak-ng -w out.wav {text}'"},
    ],
)
def test_the_text_is_data(tmp_path, tool):
    trap = tmp_path / "trap"
    texts = [f"$(touch {trap}); `touch {trap}` 'x' \"y\" {{source}}", f"-w{trap}"]
    tools = {"v": tool | {"result_pattern": "*.wav"}}
    run = run_suite(write_suite(tmp_path, tools, [{"text": text} for text in texts]))
    assert (run.exit_code, trap.exists()) == (0, False)
    assert all(case.made.duration > 1 for case in run.cases)
    assert value(run, "speaking_rate_wpm") > 0


def test_the_manual(tmp_path):
    words, speakers = follow(ROOT / "docs" / "guides/speech.md", tmp_path)
    assert ("0.750" in words, "0.400" in speakers) == (True, True)


@pytest.mark.downloads
def test_the_tutorial_with_real_recognisers_and_voices(tmp_path, prompts, monkeypatch):
    folder = shutil.copytree(ROOT / "examples" / "speech", tmp_path / "copy")
    shutil.copy(ROOT / "docs" / "tutorials" / "recognisers.md", folder)
    assert (folder / "recognisers.yml").read_text() in (folder / "recognisers.md").read_text()
    # Two prompts, no noise and one worker keep this to a minute.
    shorter = {"make_corpus.py\n": "make_corpus.py 2\n", " --report": " --jobs 1 --report"}
    shorter |= {'"noise:snr_db=20,5+telephone"': "", '"noise:snr_db=5"': "", "<0.9": "<2"}
    for path in (folder / name for name in ("recognisers.md", "README.md", "voices.yml")):
        for old, new in shorter.items():
            path.write_text(path.read_text().replace(old, new))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    *_, compared = follow(folder / "recognisers.md", folder)
    assert "WER" in compared
    recognisers = find_run()
    assert value(recognisers, "wer", tool="whisper") < value(recognisers, "wer", tool="sphinx")
    follow(folder / "README.md", folder)
    voices = find_run()
    assert max(value(voices, "wer", tool=tool) for tool in ("piper", "espeak")) < 0.5
    assert 100 < value(voices, "speaking_rate_wpm", tool="piper") < 260
