"""Gaps, holes and joined streams must not move later events."""

from fractions import Fraction

import av
import numpy as np
import pytest
from audio.audio_kit import RATE, TONE_S, encode_all, ffmpeg, tone_time, with_a_tone

from earbench.audio import measure_audio, open_audio, read_audio
from earbench.audio.timeline import Timeline
from earbench.errors import AudioError
from earbench.runner.excerpts import read_excerpt

WITH_TIMESTAMPS = {
    "opus.webm": "-c:a libopus -compression_level 0",
    "vorbis.mka": "-c:a libvorbis",
    "pcm.mka": "-c:a pcm_s16le",
    "a.wma": "",
    "a.m4a": "-aac_coder fast",
    "a.ts": "-c:a mp2 -pes_payload_size 0",
    "a.flv": "-c:a aac -aac_coder fast",
    "a.ogg": "-c:a libvorbis",
}
OTHERS = {"a.aac": "-aac_coder fast", "a.mp2": "", "a.mp3": "", "a.avi": "", "a.wv": ""}
PAUSE = "-af asetnsamples=320,aselect='not(between(t,4,5))'"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    paused = {f"paused.{name}": f"{PAUSE} {how}" for name, how in WITH_TIMESTAMPS.items()}
    more = {
        "vbr.mp3": "-q:a 2 -write_xing 0 -id3v2_version 0",
        "live.webm": "-live 1 -c:a libvorbis",
    }
    options = WITH_TIMESTAMPS | OTHERS | paused | more
    return encode_all(tmp_path_factory.mktemp("tones"), options, with_a_tone())


@pytest.mark.parametrize("name", [*WITH_TIMESTAMPS, *OTHERS, "live.webm"])
def test_a_whole_file_has_no_flaw(files, name):
    info = measure_audio(files / name)
    assert (info.duration, info.flaw) == (pytest.approx(10, abs=0.13), None)


def test_a_streamed_wma_is_not_taken_for_one_that_is_cut_short(files, tmp_path):
    (tmp_path / "a.wma").write_bytes(ffmpeg("-i", files / "a.wma", "-c", "copy", "-f", "asf", "-"))
    assert measure_audio(tmp_path / "a.wma").flaw is None


@pytest.mark.parametrize("name", [name for name in WITH_TIMESTAMPS if name != "a.ogg"])
def test_a_pause_is_read_as_silence(files, name):
    path = files / f"paused.{name}"
    audio = read_audio(path)
    assert tone_time(audio) == pytest.approx(tone_time(read_audio(files / name)), abs=0.015)
    assert not audio.samples[round(4.3 * audio.sample_rate) :][: audio.sample_rate // 2].any()
    assert "read as silence" in measure_audio(path).flaw
    with open_audio(path) as stream:
        rest = np.concatenate(list(stream.blocks(start=4.5)))
    np.testing.assert_array_equal(rest, audio.samples[round(4.5 * audio.sample_rate) :])


def test_a_pause_in_ogg_is_refused_since_its_place_is_unknown(files):
    with pytest.raises(AudioError, match="timestamps jump by"):
        read_audio(files / "paused.a.ogg")


@pytest.mark.parametrize("name", [*WITH_TIMESTAMPS, *OTHERS, "live.webm"])
@pytest.mark.parametrize("share", [0.05, 0.4])
@pytest.mark.parametrize("is_zeroed", [True, False])
def test_a_hole_keeps_the_timeline_or_is_refused(files, tmp_path, name, share, is_zeroed):
    content = bytearray((files / name).read_bytes())
    first, count = int(len(content) * share), len(content) // 10
    content[first : first + count] = (
        bytes(count) if is_zeroed else np.random.default_rng(0).bytes(count)
    )
    (tmp_path / name).write_bytes(content)
    try:
        audio = read_audio(tmp_path / name)
    except AudioError:
        return
    # The damage itself may decode as loud noise.
    whole = read_audio(files / name)
    tone = slice(round((TONE_S - 0.3) * whole.sample_rate), round((TONE_S + 1) * whole.sample_rate))
    heard = np.argmax(abs(audio.samples[tone]) > 0.25) + tone.start
    assert heard / audio.sample_rate == pytest.approx(tone_time(whole), abs=0.015)


@pytest.mark.parametrize("page", [4, -2])
def test_an_ogg_file_without_one_of_its_pages_is_refused(files, tmp_path, page):
    pages = (files / "a.ogg").read_bytes().split(b"OggS")
    del pages[page]
    (tmp_path / "a.ogg").write_bytes(b"OggS".join(pages))
    with pytest.raises(AudioError, match="damaged"):
        read_audio(tmp_path / "a.ogg")


@pytest.mark.parametrize("name", ["opus.webm", "pcm.mka", "a.wma", "a.flv", "a.avi"])
def test_a_container_that_is_cut_short_says_so(files, tmp_path, name):
    content = (files / name).read_bytes()
    (tmp_path / name).write_bytes(content[: len(content) * 9 // 10])
    assert "is cut short" in measure_audio(tmp_path / name).flaw


@pytest.mark.parametrize("name", ["a.ts", "a.ogg", "a.aac", "vbr.mp3", "live.webm"])
def test_joined_streams_are_all_read_and_excerpts_are_true(files, tmp_path, name):
    path = tmp_path / name
    path.write_bytes((files / name).read_bytes() * 2)
    whole = read_audio(path, mono=False)
    assert whole.duration == pytest.approx(20, abs=0.3)
    for start in (2, 9, 16.5):
        expected = whole.samples[round(start * RATE) :][: 2 * RATE]
        excerpt = read_excerpt(path, start, start + 2, whole.duration)
        np.testing.assert_allclose(excerpt.samples, expected, atol=1e-3)


def test_excerpts_do_not_trust_the_length_that_the_first_frames_suggest(tmp_path):
    sound = 0.3 * np.sin(np.arange(20 * RATE) ** 2 / 2e6).astype(np.float32)
    sound[: 2 * RATE] = np.random.default_rng(0).uniform(-0.5, 0.5, 2 * RATE)
    path = encode_all(tmp_path, {"a.mp3": "-q:a 2 -write_xing 0"}, sound) / "a.mp3"
    whole = read_audio(path, mono=False)
    for duration in (whole.duration, None):
        excerpt = read_excerpt(path, 15, 19, duration)
        np.testing.assert_allclose(excerpt.samples, whole.samples[15 * RATE : 19 * RATE], atol=1e-3)


def jumps(stamps_s):
    """Return the corrections to frames of 20 ms with these timestamps, by frame."""

    def frame_at(stamp_s):
        frame = av.AudioFrame("flt", "mono", 20)
        frame.sample_rate, frame.pts = 1000, round(stamp_s * 1000)
        frame.time_base = Fraction(1, 1000)
        return frame

    pieces = list(Timeline("matroska", "opus", lambda: None).place(map(frame_at, stamps_s)))
    found = [(at, piece) for at, piece in enumerate(pieces) if isinstance(piece, float)]
    return {at - earlier: round(jump, 2) for earlier, (at, jump) in enumerate(found)}


def test_jitter_and_drift_leave_the_sound_whole():
    steady = np.arange(3000) * 0.02
    in_bursts = np.maximum(steady, np.where(np.arange(3000) % 100 >= 90, steady // 2 * 2 + 1.98, 0))
    for stamps in (steady * 1.0005, steady * 0.9995, in_bursts):
        assert jumps(stamps) == {}


def test_each_lost_frame_and_overlap_is_found_in_its_place():
    stamps = np.arange(400) * 0.02
    stamps[100:] += 0.02
    stamps[105:] += 0.06
    stamps[300:] -= 0.04
    assert jumps(stamps) == {100: 0.02, 105: 0.06, 300: -0.04}
