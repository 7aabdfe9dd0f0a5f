import io

import numpy as np
import pytest
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import maximum_filter
from synthetic_music import music

from earbench.fingerprint.analysis.downsample import resampler_from
from earbench.fingerprint.analysis.hashes import BLOCK_BITS, postings
from earbench.fingerprint.analysis.packing import Fingerprint
from earbench.fingerprint.analysis.peaks import (
    FRAMES_PER_S,
    QUERY,
    REFERENCE,
    SAMPLE_RATE,
    WINDOW,
    Batch,
    PeakFinder,
    Peaks,
    bins_of,
)
from earbench.fingerprint.store.segment import (
    DamagedSegmentError,
    Segment,
    merge_segments,
    write_segment,
)


def peaks_of(sound, density=REFERENCE):
    return Peaks.join(list(PeakFinder(density).read([sound.astype(np.float32)])))


def random_peaks(seed, seconds):
    rng = np.random.default_rng(seed)
    count = 10 * seconds
    time = np.sort(rng.integers(0, seconds * 31 + 1, count)).astype(float)
    pitch = rng.integers(0, 2030, count).astype(np.float32)
    return Peaks(time, pitch, rng.integers(1, 200, count).astype(np.int16))


def segment_of(tracks):
    file = io.BytesIO()
    write_segment(file, tracks)
    return file.getvalue()


@pytest.mark.parametrize(("hertz", "at"), [(233.0, 1.0), (1000.3, 0.517), (3210.0, 2.222)])
def test_a_beep_is_one_peak_at_its_time_and_frequency(hertz, at):
    time = np.arange(3 * SAMPLE_RATE) / SAMPLE_RATE
    peaks = peaks_of(np.sin(2 * np.pi * hertz * time) * np.exp(-(((time - at) / 0.04) ** 2)))
    assert len(peaks) == 1
    assert peaks.time[0] / FRAMES_PER_S == pytest.approx(at, abs=0.005)
    assert bins_of(peaks.pitch)[0] * SAMPLE_RATE / WINDOW == pytest.approx(hertz, abs=0.3)


@settings(max_examples=15)
@given(st.lists(st.integers(0, 160_000), max_size=12))
def test_peaks_do_not_depend_on_how_the_sound_is_cut_up(cuts):
    sound = music(1)[:160_000]
    finder, parts = PeakFinder(QUERY), []
    for piece in np.split(sound, sorted(cuts)):
        finder.hear(piece)
        parts.append(finder.take())
    pieced, whole = Peaks.join([*parts, finder.take(last=True)]), peaks_of(sound, QUERY)
    np.testing.assert_allclose(np.sort(pieced.time), np.sort(whole.time), atol=0.01)
    np.testing.assert_allclose(np.sort(pieced.pitch), np.sort(whole.pitch), atol=0.01)


@given(st.integers(0, 99), st.integers(1, 40), st.sampled_from([REFERENCE, QUERY]))
def test_the_local_maxima_agree_with_scipy(seed, rows, density):
    margin = density.frames
    spectrum = np.zeros((rows + 2 * margin, 513), np.float32)
    spectrum[:, 12:470] = np.random.default_rng(seed).exponential(size=(len(spectrum), 458))
    highest = maximum_filter(spectrum, (2 * margin + 1, 2 * density.bins + 1))
    is_top = (spectrum == highest) & (spectrum > 0)
    is_top[:margin] = is_top[-margin:] = False
    assert sorted(Batch(spectrum, 0, density).local_maxima()) == list(np.flatnonzero(is_top))


@settings(max_examples=60)
@given(
    st.sampled_from([4000, 8000, 8025, 11025, 16000, 22050, 44100, 44101, 48000, 192_000]),
    st.floats(50, 1700) | st.floats(1700, 3400),
    st.lists(st.floats(0, 1), max_size=6),
)
def test_downsampling_agrees_with_soxr_however_the_sound_is_cut_up(rate, hertz, cuts):
    time = np.arange(rate * 7 // 10) / rate
    wanted = np.sin(2 * np.pi * min(hertz, 0.42 * rate) * time)
    too_high = np.sin(2 * np.pi * 4600 * time) * (rate > 9200)
    sound = ((wanted + too_high) * np.hanning(len(time))).astype(np.float32)
    pieces = np.split(sound, sorted(int(cut * len(sound)) for cut in cuts))
    made = np.concatenate(list(resampler_from(rate).stream(pieces)))
    np.testing.assert_allclose(made, soxr.resample(sound, rate, SAMPLE_RATE), atol=0.01)


@given(st.integers(0, 99), st.integers(0, 20))
def test_packing_loses_no_peak(seed, seconds):
    peaks = random_peaks(seed, seconds)
    packed = Fingerprint.pack(peaks, seconds)
    assert packed.is_consistent()
    for name in ("time", "pitch", "level"):
        np.testing.assert_array_equal(getattr(packed.peaks(), name), getattr(peaks, name))


@pytest.mark.parametrize("seconds", [1, 200, 9000])
def test_a_lookup_finds_what_a_plain_search_does(seconds):
    prints = [Fingerprint.pack(random_peaks(seed, seconds), seconds) for seed in (1, 2)]
    segment = Segment(segment_of(list(enumerate(prints))))
    (keys, places), (more_keys, more_places) = (postings(one.peaks()) for one in prints)
    keys = np.concatenate([keys, more_keys])
    places = np.concatenate([places, more_places + (prints[0].blocks << BLOCK_BITS)])
    asked = np.concatenate([keys[:: len(keys) // 20 + 1], [0, 2**24 - 1]]).astype(np.uint32)
    rows, found = segment.hits(asked, *segment.buckets(asked))
    for row, key in enumerate(asked):
        assert sorted(found[rows == row]) == sorted(places[keys == key])


@settings(max_examples=25)
@given(st.lists(st.tuples(st.integers(0, 400), st.booleans()), max_size=6), st.integers(1, 3))
def test_merging_gives_the_bytes_of_writing_afresh(plans, per_segment):
    plans = [(5, True), *plans]
    # As in an index that began in version 1, only some tracks have extra peaks.
    tracks = [
        (n, Fingerprint.pack(random_peaks(n, s), s, random_peaks(n + 9, s) if s % 2 else None))
        for n, (s, _) in enumerate(plans)
    ]
    live = {number for number, (_, is_live) in enumerate(plans) if is_live}
    sources = [tracks[at : at + per_segment] for at in range(0, len(tracks), per_segment)]
    merged = io.BytesIO()
    merge_segments(merged, [Segment(segment_of(source)) for source in sources], live)
    assert merged.getvalue() == segment_of([track for track in tracks if track[0] in live])


def test_a_merge_in_several_passes_gives_the_same_bytes():
    tracks = [(n, Fingerprint.pack(random_peaks(n, 15000), 15000)) for n in range(3)]
    merged = io.BytesIO()
    merge_segments(merged, [Segment(segment_of(part)) for part in (tracks[:2], tracks[2:])], {1, 2})
    assert merged.getvalue() == segment_of(tracks[1:])


@given(st.data())
def test_any_changed_byte_of_a_segment_is_noticed(data):
    extra = data.draw(st.sampled_from([None, random_peaks(1, 5)]))
    content = bytearray(segment_of([(1, Fingerprint.pack(random_peaks(0, 5), 5, extra))]))
    content[data.draw(st.integers(0, len(content) - 1))] ^= data.draw(st.integers(1, 255))
    with pytest.raises(DamagedSegmentError):
        Segment(bytes(content)).verify()
