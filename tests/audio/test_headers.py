"""Files whose header states a length that is stale, missing, or more than they hold."""

import os
import struct

import numpy as np
import pytest
import soundfile

from earbench.audio import measure_audio, open_audio, read_audio
from earbench.errors import AudioError

# The sound's chunk, the place and form of its length after that name, and what else that counts.
FORMS = {
    "WAV": (b"data", 4, "<I", 0),
    "WAVEX": (b"data", 4, "<I", 0),
    "RF64": (b"ds64", 16, "<Q", 0),
    "W64": (b"data", 16, "<Q", 24),
    "AIFF": (b"SSND", 4, ">I", 8),
    "CAF": (b"data", 4, ">Q", 4),
    "AU": (b".snd", 8, ">I", 0),
}
SOUND = np.random.default_rng(0).uniform(-0.9, 0.9, (8000, 2))
ID3 = b"ID3\3\0\0\0\0\x20\0" + b"\x7f" * 4096


def recording(path, form, subtype="PCM_16", stated=None, trailer=b""):
    """Write SOUND and return it as stored, then spoil the header."""
    soundfile.write(path, SOUND, 8000, subtype, format=form)
    stored = soundfile.read(path, dtype="float32")[0]
    content = bytearray(path.read_bytes())
    name, offset, packing, counted = FORMS[form]
    if stated is not None:
        value = stated + counted if stated >= 0 else 256 ** struct.calcsize(packing) - 1
        struct.pack_into(packing, content, content.index(name) + offset, value)
    path.write_bytes(content + trailer)
    return stored


def metadata(form, name=b"LIST"):
    body = b"\x7f" * 4000
    if form == "W64":
        return name.lower() + bytes(12) + struct.pack("<Q", len(body) + 24) + body
    if form == "AU":
        return ID3
    return name + struct.pack(FORMS[form][2] if form != "RF64" else "<I", len(body)) + body


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT", "ULAW"])
@pytest.mark.parametrize("stated", [0, -1, 4800])
@pytest.mark.parametrize("has_metadata", [False, True])
def test_all_sound_and_no_metadata_is_read(tmp_path, form, subtype, stated, has_metadata):
    path = tmp_path / "a"
    stored = recording(path, form, subtype, stated, metadata(form) * has_metadata)
    np.testing.assert_array_equal(read_audio(path, mono=False).samples, stored)
    info = measure_audio(path)
    assert (info.duration, "stale header" in (info.flaw or "")) == (1, stated > 0)


@pytest.mark.parametrize("form", FORMS)
def test_what_follows_a_true_length_is_not_sound(tmp_path, form):
    unknown, cut = metadata(form, b"Wxyz"), metadata(form)[:900]
    for trailer in (metadata(form), unknown, unknown + ID3, cut, ID3, bytes(2000), b"TAG" * 42):
        recording(tmp_path / "a", form, trailer=trailer)
        info = measure_audio(tmp_path / "a")
        assert (info.duration, info.flaw) == (1, None), trailer[:12]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT", "ULAW"])
def test_a_file_that_is_cut_short_says_so(tmp_path, form, subtype):
    stored = recording(path := tmp_path / "a", form, subtype)
    os.truncate(path, path.stat().st_size - 6001)
    samples = read_audio(path, mono=False).samples
    assert len(samples) > 4990
    np.testing.assert_array_equal(samples, stored[: len(samples)])
    assert "is cut short" in measure_audio(path).flaw


def test_a_wav_that_outgrew_its_header_is_read_to_its_end(tmp_path):
    stored = recording(path := tmp_path / "a.wav", "WAV")
    sound = path.read_bytes()[44:]
    # The length has wrapped round at 4 GB. The file is sparse, so it takes no room.
    with path.open("r+b") as file:
        file.seek(44 + 2**32)
        file.write(sound)
    assert measure_audio(path).duration == 1 + 2**30 / 8000
    with open_audio(path) as stream:
        np.testing.assert_array_equal(next(stream.blocks(mono=False, start=2**30 / 8000)), stored)


def test_two_files_joined_by_cat_are_refused(tmp_path):
    recording(path := tmp_path / "a.wav", "WAV")
    path.write_bytes(path.read_bytes() * 2)
    with pytest.raises(AudioError, match="a second recording is joined"):
        measure_audio(path)
