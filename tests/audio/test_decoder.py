import os
import struct
import subprocess
import tracemalloc

import numpy as np
import psutil
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st

from earbench.audio import Resampler, measure_audio, open_audio, read_audio
from earbench.errors import AudioError

CODECS = {
    "a.wav": "-c:a pcm_s16le",
    "24.wav": "-c:a pcm_s24le",
    "8.wav": "-c:a pcm_u8",
    "float.wav": "-c:a pcm_f32le",
    "mulaw.wav": "-c:a pcm_mulaw",
    "rf64.wav": "-rf64 always",
    "a.aiff": "",
    "a.flac": "",
    "a.wv": "",
    "alac.m4a": "-c:a alac",
    "a.mp3": "",
    "a.ogg": "-c:a libvorbis",
    "a.opus": "",
    "a.m4a": "-c:a aac",
    "a.ac3": "",
}


def tones(rate=48000, channels=2, seconds=2.0):
    """Each channel has its own pitch, low enough to pass as a film's bass channel."""
    time = np.arange(round(rate * seconds))[:, None] / rate
    return (0.3 * np.sin(2 * np.pi * (40 + 9 * np.arange(channels)) * time)).astype(np.float32)


def ffmpeg(*words, given=b""):
    words = ["ffmpeg", "-v", "error", "-y", *map(str, words)]
    return subprocess.run(words, input=given, capture_output=True, check=True).stdout


def encode(path, samples, options="", rate=48000):
    raw = f"-f f32le -ar {rate} -ac {samples.shape[1]} -i -"
    ffmpeg(*raw.split(), *options.split(), path, given=samples.tobytes())
    return path


def by_ffmpeg(path, channels):
    content = ffmpeg("-i", path, "-map", "0:a:0", "-f", "f32le", "-")
    return np.frombuffer(content, np.float32).reshape(-1, channels)


def hiss(seconds, channels=1):
    return np.random.default_rng(0).uniform(-0.3, 0.3, (48000 * seconds, channels)).astype("f4")


def assert_same_sound(ours, theirs):
    # Versions of FFmpeg differ in whether they drop the padding of AAC's last frame.
    assert abs(len(ours) - len(theirs)) <= 1024
    length = min(len(ours), len(theirs))
    np.testing.assert_allclose(ours[:length], theirs[:length], atol=2e-3)


@pytest.mark.parametrize("name", CODECS)
def test_every_format_decodes_as_by_ffmpeg(tmp_path, name):
    path = encode(tmp_path / name, tones(), CODECS[name])
    audio, info = read_audio(path, mono=False), measure_audio(path)
    assert_same_sound(audio.samples, by_ffmpeg(path, 2))
    assert audio.samples.dtype == np.float32
    assert (info.sample_rate, info.channels, info.flaw) == (48000, 2, None)
    assert info.duration == audio.duration == pytest.approx(2, abs=0.03)
    np.testing.assert_allclose(read_audio(path).samples, audio.samples.mean(axis=1), atol=1e-6)


@pytest.mark.parametrize("name", ["a.mp3", "a.ogg", "a.opus", "a.m4a"])
def test_a_lossy_codecs_delay_does_not_shift_times(tmp_path, name):
    click = np.zeros((48000, 1), np.float32)
    click[24000:24004] = 0.9
    samples = read_audio(encode(tmp_path / name, click, CODECS[name])).samples
    assert samples.argmax() == pytest.approx(24002, abs=4)


@pytest.mark.parametrize(
    ("name", "channels"),
    [
        ("a.wav", 1),
        ("a.wav", 3),
        ("a.wav", 16),
        ("a.flac", 8),
        ("a.ogg", 6),
        ("a.ogg", 8),
        ("a.opus", 8),
        ("a.m4a", 7),
        ("a.m4a", 8),
    ],
)
def test_every_channel_is_kept(tmp_path, name, channels):
    path = encode(tmp_path / name, tones(channels=channels), CODECS[name])
    with open_audio(path) as stream:
        blocks = list(stream.blocks(mono=False))
    assert all(block.flags.c_contiguous for block in blocks)
    assert_same_sound(np.concatenate(blocks), by_ffmpeg(path, channels))


@pytest.mark.parametrize("rate", [8000, 44100])
@pytest.mark.parametrize("seconds", [0.1, 1, 3, 9])
def test_vorbis_has_its_true_length_however_short(tmp_path, rate, seconds):
    sound = tones(rate, 2, seconds)
    soundfile.write(tmp_path / "a.ogg", sound, rate)
    decoded = read_audio(tmp_path / "a.ogg", mono=False).samples
    np.testing.assert_allclose(decoded, sound, atol=0.1)
    assert measure_audio(tmp_path / "a.ogg").duration == seconds


def test_short_vorbis_streams_in_a_chain_are_all_read(tmp_path):
    parts = [encode(tmp_path / f"{n}.ogg", tones(seconds=0.5), "-c:a libvorbis") for n in (1, 2)]
    (tmp_path / "both.ogg").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert measure_audio(tmp_path / "both.ogg").duration == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("channels", range(3, 9))
def test_short_and_long_vorbis_have_their_channels_in_the_same_order(tmp_path, channels):
    for n in (0.3, 9):
        soundfile.write(tmp_path / f"{n}.ogg", tones(16000, channels, n), 16000)
    short, long = (read_audio(tmp_path / f"{n}.ogg", mono=False).samples for n in (0.3, 9))
    np.testing.assert_allclose(short[:4000], long[:4000], atol=0.1)


def test_vorbis_with_more_channels_than_any_layout_names(tmp_path):
    soundfile.write(tmp_path / "a.ogg", tones(channels=12, seconds=1), 48000)
    expected = soundfile.read(tmp_path / "a.ogg")[0]
    assert_same_sound(read_audio(tmp_path / "a.ogg", mono=False).samples, expected)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.webm", "a.avi"])
def test_a_video_gives_its_first_sound_track(tmp_path, name):
    inputs = ["color=s=16x16:r=2:d=2", "sine=440:d=2:r=48000", "sine=999:d=2:r=48000"]
    words = [word for source in inputs for word in ("-f", "lavfi", "-i", source)]
    ffmpeg(*words, "-map", 0, "-map", 1, "-map", 2, tmp_path / name)
    audio = read_audio(tmp_path / name)
    assert abs(np.fft.rfft(audio.samples[:48000])).argmax() == 440


def test_a_silent_film_is_explained(tmp_path):
    ffmpeg("-f", "lavfi", "-i", "color=s=16x16:r=2:d=1", tmp_path / "a.mp4")
    with pytest.raises(AudioError, match="no sound track"):
        open_audio(tmp_path / "a.mp4")


@pytest.mark.parametrize(
    ("name", "rate"), [("a.wav", 500_000), ("a.flac", 384_000), ("a.wv", 250_000)]
)
def test_ultrasound_keeps_its_rate_and_does_not_fold_down(tmp_path, name, rate):
    call = np.sin(2 * np.pi * 110_000 * np.arange(rate) / rate).astype(np.float32) / 2
    path = encode(tmp_path / name, call[:, None], rate=rate)
    audio = read_audio(path)
    assert (audio.sample_rate, abs(np.fft.rfft(audio.samples)).argmax()) == (rate, 110_000)
    assert abs(read_audio(path, sample_rate=16000).samples[500:-500]).max() < 1e-3


def test_resampling_agrees_with_sox(tmp_path):
    path = encode(tmp_path / "a.wav", tones(44100, seconds=5), rate=44100)
    words = ["sox", path, *["-t", "f32", "-r", "16000", "-"]]
    expected = np.frombuffer(subprocess.run(words, capture_output=True, check=True).stdout, "f4")
    samples = read_audio(path, sample_rate=16000, mono=False).samples
    np.testing.assert_allclose(samples, expected.reshape(-1, 2), atol=1e-3)


@settings(max_examples=20)
@given(st.lists(st.integers(0, 9600), max_size=6), st.sampled_from([8000, 44100, 48000, 96000]))
def test_resampling_does_not_depend_on_the_blocks(cuts, rate):
    sound = tones(channels=1, seconds=0.2)[:, 0]
    whole, pieced = (
        np.concatenate(list(Resampler(48000, rate).stream(blocks)))
        for blocks in ([sound], np.split(sound, sorted(cuts)))
    )
    assert len(whole) == rate // 5
    np.testing.assert_allclose(pieced, whole, atol=1e-5)


@pytest.mark.parametrize("name", ["a.wav", "a.flac", "a.mp3", "a.ogg"])
def test_reading_from_the_middle_is_exact(tmp_path, name):
    path = encode(tmp_path / name, hiss(4), CODECS[name])
    with open_audio(path) as stream:
        rest = np.concatenate(list(stream.blocks(start=3.25)))
    np.testing.assert_array_equal(rest, read_audio(path).samples[156_000:])
    with open_audio(path) as stream:
        assert list(stream.blocks(start=9)) == []


def test_a_stream_that_changes_rate_and_channels_keeps_its_first_form(tmp_path):
    parts = [
        encode(tmp_path / "a.aac", tones(rate, channels), rate=rate).read_bytes()
        for rate, channels in [(48000, 2), (48000, 1), (24000, 2)]
    ]
    (tmp_path / "joined.aac").write_bytes(b"".join(parts))
    audio = read_audio(tmp_path / "joined.aac", mono=False)
    assert (audio.sample_rate, audio.samples.shape[1]) == (48000, 2)
    assert audio.duration == pytest.approx(6, abs=0.2)


@pytest.mark.parametrize(
    "name",
    [
        "no suffix",
        "-dash.wav",
        "wrong.mp3",
        "a:b?%d#.raw",
        "naïve 音.wav",
        os.fsdecode(b"\xe9.ogg"),
        "new\nline.wav",
    ],
)
def test_content_decides_whatever_the_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    for kind in ("WAV", "OGG"):
        soundfile.write("plain", tones(seconds=0.5), 48000, format=kind)
        (tmp_path / "plain").rename(name)
        assert measure_audio(name).duration == pytest.approx(0.5, abs=0.003)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.mkdir(), "not a file"),
        (os.mkfifo, "not a file"),
        (lambda path: path.touch(), "empty"),
        (lambda path: soundfile.write(path, np.zeros(0), 8000), "empty"),
        (lambda path: path.write_text("start,end\n1,2\n"), "no known audio format"),
        (lambda path: path.write_bytes(b"RIFF" + bytes(99)), "cannot decode"),
        (lambda path: path.write_text("ffconcat version 1.0\nfile good.wav\n"), "no known audio"),
        (lambda path: soundfile.write(path, [0, np.nan], 8000, "FLOAT"), "NaN"),
        (lambda path: soundfile.write(path, np.full((9, 2), 3e38), 8000, "FLOAT"), "full scale"),
        (lambda path: encode(path, tones() * 1e38, "-c:a pcm_f32le -f matroska"), "full scale"),
        (lambda path: encode(path, tones() + np.inf, "-c:a pcm_f32le -f matroska"), "NaN"),
    ],
)
def test_what_is_no_recording_is_refused_by_name_and_leaks_no_file(tmp_path, make, message):
    soundfile.write(tmp_path / "good.wav", np.zeros(9), 8000)
    path = tmp_path / "bad.wav"
    make(path)
    files = psutil.Process().num_fds()
    with pytest.raises(AudioError, match=f"^{path}: .*{message}"):
        measure_audio(path)
    assert psutil.Process().num_fds() <= files


def halve(path):
    os.truncate(path, path.stat().st_size // 2)
    return path


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.wav", ""), ("a.aiff", ""), ("a.mp3", ""), ("a.m4a", "-movflags faststart")],
)
def test_a_file_cut_short_is_read_and_flagged(tmp_path, name, options):
    info = measure_audio(halve(encode(tmp_path / name, hiss(8), options)))
    assert info.duration == pytest.approx(4, abs=0.3)
    assert "is cut short" in info.flaw


@pytest.mark.parametrize("name", ["a.mp3", "a.ogg", "a.opus"])
def test_a_lossy_stream_cut_short_has_its_true_length(tmp_path, name):
    path = halve(encode(tmp_path / name, hiss(8), CODECS[name]))
    assert measure_audio(path).duration == pytest.approx(len(by_ffmpeg(path, 1)) / 48000, abs=0.03)


@pytest.mark.parametrize("name", ["a.flac", "a.m4a"])
def test_a_file_that_cannot_be_trusted_when_cut_short_is_refused(tmp_path, name):
    with pytest.raises(AudioError, match="cannot decode"):
        measure_audio(halve(encode(tmp_path / name, hiss(4))))


@pytest.mark.parametrize("name", ["a.flac", "a.mp3", "a.ogg", "a.opus", "a.m4a"])
def test_a_hole_is_refused_since_it_would_shift_all_later_times(tmp_path, name):
    path = encode(tmp_path / name, hiss(10), CODECS[name])
    with path.open("r+b") as file:
        file.seek(path.stat().st_size // 3)
        file.write(bytes(4000))
    with pytest.raises(AudioError, match="cannot decode"):
        read_audio(path)


@pytest.mark.parametrize("stated", [0, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_wav_whose_recorder_never_wrote_its_length(tmp_path, stated):
    path = tmp_path / "a.wav"
    soundfile.write(path, tones(), 48000)
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, 4, stated or 36)
    struct.pack_into("<I", content, content.index(b"data") + 4, stated)
    path.write_bytes(content)
    info = measure_audio(path)
    assert (info.duration, info.flaw) == (2, None)


@pytest.fixture(scope="module")
def small_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("small")
    names = ["a.wav", "a.flac", "a.mp3", "a.ogg", "a.m4a"]
    return [encode(folder / name, tones(seconds=0.2), CODECS[name]) for name in names]


@settings(max_examples=150)
@given(data=st.data())
def test_a_spoilt_file_gives_sound_or_an_audio_error(small_files, data):
    source = data.draw(st.sampled_from(small_files))
    content = bytearray(source.read_bytes())
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, 99) | st.integers(0, len(content) - 1))
        content[at] = data.draw(st.integers(0, 255))
    path = source.with_name("spoilt")
    path.write_bytes(content)
    try:
        samples = read_audio(path).samples
    except AudioError:
        return
    assert np.isfinite(samples).all()


@pytest.mark.parametrize(("name", "rate"), [("a.wav", 48000), ("a.mp2", 48000), ("slow.wav", 100)])
def test_memory_does_not_grow_with_length(tmp_path, name, rate):
    ffmpeg("-f", "lavfi", "-i", f"anullsrc=r={rate}:cl=mono", "-t", 300, tmp_path / name)
    with open_audio(tmp_path / name) as stream:
        tracemalloc.start()
        frames = sum(map(len, stream.blocks(sample_rate=44100)))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert frames == pytest.approx(300 * 44100, rel=1e-3)
    assert peak < frames * 4 / 5


def test_real_recordings_have_the_length_that_ffmpeg_decodes(events_data):
    paths = [
        path
        for suffix in ("wav", "flac", "mp3", "ogg")
        for path in sorted(events_data.rglob(f"*.{suffix}"))[:2]
    ]
    assert paths
    for path in paths:
        info = measure_audio(path)
        frames = len(by_ffmpeg(path, info.channels))
        assert info.duration == pytest.approx(frames / info.sample_rate, abs=0.03), path
