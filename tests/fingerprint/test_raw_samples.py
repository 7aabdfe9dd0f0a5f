"""Samples without a header: on standard input, and in `.raw` files."""

import json
import random
from itertools import pairwise

import numpy as np
import pytest
from synthetic_music import RATE, cut, music, noise, write

from earbench.audio import open_audio
from earbench.audio.raw import RawDecoder
from earbench.audio.source import UndecodableError
from earbench.commands.fingerprint.queries import QueryOptions, run_query
from earbench.errors import AudioError, EarbenchError
from earbench.fingerprint import Index, cache_fingerprints
from earbench.fingerprint.items import find_recordings

SOUND = music(0, 10)


def integers(sound, kind="<i2"):
    return np.rint(sound * 32767).astype(kind)


def decode(content, bits, cuts=()):
    """Return the samples and the warnings."""
    warnings = []
    decoder = RawDecoder(bits, warnings.append)
    parts = [decoder.decode(content[a:b]) for a, b in pairwise([0, *cuts, len(content)])]
    decoder.finish()
    return np.concatenate(parts), warnings


@pytest.mark.parametrize("seed", range(10))
def test_each_kind_is_read_as_itself_and_refused_as_the_other(seed):
    rng = random.Random(seed)
    start, level = rng.uniform(0, 8), 10 ** rng.uniform(-2.5, 0)
    silence = np.zeros(rng.choice([0, RATE]))
    whole = integers(np.append(silence, cut(SOUND, start, start + rng.choice([0.1, 2])) * level))
    floats = (whole / 32768).astype("<f4")
    cuts = sorted(rng.sample(range(whole.nbytes), 20))
    for samples, bits, other in ((whole, 16, 32), (floats, 32, 16), (floats / 3 * 3.001, 32, 16)):
        read, warnings = decode(samples.tobytes(), bits, cuts)
        assert (np.allclose(read, floats, rtol=1e-3, atol=0), warnings) == (True, [])
        with pytest.raises(UndecodableError, match="float32"):
            decode(samples.tobytes(), other, cuts)


@pytest.mark.parametrize(
    "sound",
    [
        np.zeros(RATE),
        np.full(RATE, 0.5),
        np.sign(np.sin(np.arange(RATE) / 9 + 1)) / 2,
        noise(1, 0.1),
    ],
)
def test_plain_signals_pass_as_integers(sound):
    assert decode(integers(sound).tobytes(), 16)[1] == []


@pytest.mark.parametrize(
    "samples",
    [
        integers(SOUND, ">i2"),
        integers(SOUND, "<i4") << 16,
        (SOUND * 2e9).astype("<i4"),
        (SOUND * 127 + 128).astype("u1"),
        SOUND.astype("<f8") / 3,
    ],
)
def test_other_kinds_do_not_pass_in_silence(samples):
    assert len(decode(samples.tobytes(), 16)[1]) == 1
    with pytest.raises(UndecodableError):
        decode(samples.tobytes(), 32)


@pytest.fixture
def index(tmp_path):
    with Index(tmp_path / "index") as index:
        index.store([write(tmp_path / "music" / "song.wav", SOUND)])
        yield index


@pytest.mark.slow
def test_16_bit_samples_on_standard_input(index, earbench):
    words = ["fingerprint", "query", "--index", index.folder, "--format", "jsonl", "--bits", 16]
    done = earbench(*words, input=integers(cut(SOUND, 2, 10)).tobytes(), text=False)
    assert json.loads(done.stdout)["reference_start"] == pytest.approx(2, abs=0.02)
    done = earbench(*words, input=SOUND.tobytes(), text=False, code=2)
    assert (done.stdout, b"not 16-bit" in done.stderr) == (b"", True)


@pytest.mark.slow
def test_a_raw_file_is_found_stored_cached_and_compared(index, tmp_path):
    raw = tmp_path / "music" / "song.RAW"
    SOUND.tofile(raw)
    (tmp_path / "list.txt").write_text(str(raw))
    assert raw in find_recordings([str(raw.parent)])[0]
    answers = []
    for fragmented in (False, True):
        items = [str(tmp_path / "list.txt")]
        options = QueryOptions(items, index=index.folder, fragmented=fragmented)
        run_query(options, lambda _, matches: answers.extend(matches), pytest.fail)
    assert [(match.end, match.speed) for match in answers] == [(10, 1)] * 2
    assert cache_fingerprints([raw], tmp_path / "cache")[0].track.duration == 10
    assert index.store([raw])[0].status == "stored"
    assert list(map(len, index.duplicates().groups)) == [2]


def test_a_raw_file_of_another_kind_is_refused(index, tmp_path):
    raw = tmp_path / "other.raw"
    for content, message in ((integers(SOUND).tobytes(), "must be mono float32"), (b"", "empty")):
        raw.write_bytes(content)
        assert message in index.store([raw])[0].error
    for options, message in (({"bits": 16}, "only standard input"), ({"bits": 24}, "16, or 32")):
        with pytest.raises(EarbenchError, match=message):
            run_query(QueryOptions([str(raw)], index=index.folder, **options), print, print)


def test_a_header_decides_and_other_commands_guess_no_rate(tmp_path):
    named = write(tmp_path / "a.wav", SOUND).rename(tmp_path / "a.raw")
    with open_audio(named, raw=True) as stream:
        assert stream.measure().duration == 10
    SOUND.tofile(named)
    with pytest.raises(AudioError, match="cannot decode"):
        open_audio(named)
