"""What the listener finds, through the example program."""

import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
import soxr
from exported_kit import NAMES, broadcast, lines, listen, pcm, require
from synthetic_music import RATE, cut, music, noise, write

from earbench.fingerprint import Index
from earbench.fingerprint.export.index_file import index_file
from earbench.fingerprint.export.tracks import read_tracks

pytestmark = pytest.mark.slow

VERSION_1 = Path(__file__).parent / "version-1" / "index.bin"


def spans(matches):
    return [(x["label"], x["start"], x["end"], x["reference_start"]) for x in matches]


def span(label, *times):
    return label, *(pytest.approx(time, abs=0.5) for time in times)


def index_of(folder, sounds):
    with Index(folder / "index") as index:
        for name, sound in sounds.items():
            index.store_samples(name, sound, RATE)
    (folder / "index.bin").write_bytes(index_file(read_tracks(folder / "index")))
    return folder / "index.bin"


def test_each_occurrence_is_one_line_with_its_place_and_speed(kit):
    first, second = listen(kit, broadcast())
    assert spans([first, second]) == [span(NAMES[0], 2, 12, 5), span(NAMES[1], 17, 26, 10)]
    assert first["reference_start"] - first["start"] == pytest.approx(3, abs=0.04)
    assert first["reference_end"] - first["end"] == pytest.approx(3, abs=0.04)
    assert (first["speed"], second["speed"]) == (1, pytest.approx(1.04, abs=0.002))


def test_it_agrees_with_the_package(kit, stored):
    with Index(stored) as index:
        theirs = index.query_samples(np.frombuffer(broadcast(), "<i2"), RATE)
    ours = listen(kit, broadcast())
    assert len(ours) == len(theirs) == 2
    for own, other in zip(ours, sorted(theirs, key=lambda match: match.start), strict=True):
        place = other.reference_start + (own["start"] - other.start) * other.speed
        assert own["label"] == other.path
        assert own["reference_start"] == pytest.approx(place, abs=0.05)
        assert own["speed"] == pytest.approx(other.speed, abs=0.003)


def test_eight_kilohertz(kit):
    samples = pcm(soxr.resample(cut(music(2), 3, 9), RATE, 8000))
    assert spans(listen(kit, samples, "--sample-rate", "8000")) == [span(NAMES[2], 0, 6, 3)]


def test_an_index_of_version_1_is_still_searched(kit):
    matches = listen(kit, pcm(cut(music(11, 8), 2, 7)), index=VERSION_1)
    assert spans(matches) == [span("eleven.wav", 0, 5, 2)]


def test_a_track_that_is_played_twice_or_edited_occurs_twice(kit):
    track = music(0)
    assert spans(listen(kit, pcm(track, track))) == [
        span(NAMES[0], 0, 30, 0),
        span(NAMES[0], 30, 60, 0),
    ]
    assert spans(listen(kit, pcm(cut(track, 20, 28), cut(track, 2, 10)))) == [
        span(NAMES[0], 0, 8, 20),
        span(NAMES[0], 8, 16, 2),
    ]


def test_an_occurrence_outlasts_an_interruption(kit):
    samples = pcm(cut(music(0), 0, 10), noise(4, 0.2), cut(music(0), 14, 30))
    assert spans(listen(kit, samples)) == [span(NAMES[0], 0, 30, 0)]


def test_a_loop_is_one_occurrence_and_a_drifting_clock_is_followed(kit, tmp_path):
    loop, long = np.tile(cut(music(3), 0, 2), 30), np.concatenate([music(n) for n in range(4, 10)])
    index = index_of(tmp_path, {"loop": loop, "long": long})
    assert spans(listen(kit, pcm(loop), index=index)) == [span("loop", 0, 60, 0)]
    # By its end, this is three frames from where it would be.
    drifting = soxr.resample(long, RATE * 1.0005, RATE)
    assert spans(listen(kit, pcm(drifting), index=index)) == [span("long", 0, 180, 0)]


def plain_sounds(seed):
    time = np.arange(10 * RATE) / RATE + seed / 7
    sounds = {
        "silence": noise(10, 0),
        "hiss": noise(10, 0.1, seed),
        "dither": noise(10, 4e-5, seed),
    }
    for hertz in (60, 440, 1250):
        phase = 2 * np.pi * hertz * time
        buzz = sum(np.sin(k * phase) / k for k in range(1, 7000 // hertz)) / 4
        sounds[f"sine {hertz}"] = np.sin(phase) / 2 + noise(10, 0.003, seed + hertz)
        sounds[f"buzz {hertz}"] = buzz + noise(10, 0.01, seed + 2 * hertz)
        sounds[f"beep {hertz}"] = buzz * (abs(time - time[0] - 5) < 1 + seed)
    return sounds


def test_silence_noise_and_tones_match_nothing_even_with_their_like_stored(kit, tmp_path):
    index = index_of(tmp_path, plain_sounds(0))
    samples = pcm(*plain_sounds(1).values())
    assert listen(kit, samples, index=index) == listen(kit, samples) == listen(kit, b"") == []


def test_other_music_and_speech_match_nothing(kit, prompts):
    from earbench.audio import read_audio

    speech = [
        read_audio(x, sample_rate=RATE).samples for x in sorted(prompts.glob("vm-*.wav"))[:40]
    ]
    assert listen(kit, pcm(music(100), music(101), *speech)) == []


def test_a_live_stream_is_announced_and_ctrl_c_prints_its_end(kit):
    command = [kit / "listen", "--ongoing", kit / "index.bin"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdin.write(pcm(cut(music(2), 10, 15)))
        process.stdin.flush()
        [early] = lines(process.stdout.readline())
        process.send_signal(signal.SIGINT)
        [final] = lines(process.stdout.read())
    assert (early["label"], early["ongoing"], process.returncode) == (NAMES[2], True, 130)
    assert (final["label"], "ongoing" in final) == (NAMES[2], False)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "Usage: listen"),
        (["absent.bin"], "absent.bin: No such file"),
        (["."], "not a listener's index"),
        (["clip.wav"], "not a listener's index"),
        (["newer.bin"], "from a newer earbench"),
        (["short.bin"], "damaged or cut short"),
        (["flipped.bin"], "damaged or cut short"),
        (["index.bin", "clip.wav"], "clip.wav: This is an audio file"),
        (["index.bin", "floats.raw"], "floats.raw: These samples are floats"),
        (["index.bin", "."], "Is a directory"),
        (["index.bin", "--sample-rate", "44100"], "must be 8000 or 16000"),
        (["index.bin", "--sample-rate"], "must be 8000 or 16000"),
        (["index.bin", "--loud"], "--loud: This argument is not expected"),
    ],
)
def test_bad_input_is_an_error_and_not_an_empty_answer(kit, tmp_path, words, said):
    good = (kit / "index.bin").read_bytes()
    write(tmp_path / "clip.wav", noise(0.1))
    np.concatenate([noise(1, 0), cut(music(0), 0, 1)]).tofile(tmp_path / "floats.raw")
    (tmp_path / "index.bin").write_bytes(good)
    (tmp_path / "newer.bin").write_bytes(good[:8] + b"\2" + good[9:])
    (tmp_path / "short.bin").write_bytes(good[:-1])
    (tmp_path / "flipped.bin").write_bytes(good[:99] + bytes([good[99] ^ 1]) + good[100:])
    done = subprocess.run(
        [kit / "listen", *words], cwd=tmp_path, input="", capture_output=True, text=True
    )
    assert (done.returncode, done.stdout) == (2, "")
    assert said in done.stderr


def test_a_loud_square_wave_is_not_taken_for_floats(kit):
    assert listen(kit, pcm(np.resize(np.repeat([0.49, -0.51], 20), RATE))) == []


def test_listen_calls_no_allocator_and_no_stdio(kit):
    require("nm")
    needed = subprocess.check_output(["nm", "-u", kit / "listen"], text=True)
    assert "mmap" in needed
    assert not re.search("alloc|free|brk|printf|fopen|fread|fwrite|puts", needed)
