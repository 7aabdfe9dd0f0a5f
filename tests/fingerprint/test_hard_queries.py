"""Music under speech, in a room and in a second; what a score means; and every place of a clip."""

import itertools

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from synthetic_music import RATE, cut, music, noise, sox

from earbench.audio import Audio
from earbench.conditions import parse_conditions
from earbench.fingerprint import Index
from earbench.fingerprint.analysis.hashes import triplet_probes
from earbench.fingerprint.analysis.packing import fingerprint_sound
from earbench.fingerprint.analysis.peaks import QUERY, PeakFinder, bins_of
from earbench.fingerprint.analysis.spectrogram import SpectrumHistory
from earbench.fingerprint.arrays import running
from earbench.fingerprint.search import chance, window
from earbench.fingerprint.search.candidates import changed_candidates
from earbench.fingerprint.search.effort import THOROUGH
from earbench.fingerprint.search.hits import best_run
from earbench.fingerprint.search.sweep import sweep
from earbench.fingerprint.store.storage import Storage


@pytest.fixture(scope="module")
def index():
    with Index() as index:
        for seed in range(8):
            index.store_samples(f"piece {seed}", music(seed), RATE)
        yield index


@pytest.fixture
def talk(prompts):
    """Two minutes of one real voice, with an RMS of 0.1."""
    paths = sorted(prompts.glob("demo-*.wav"))
    sound = np.concatenate([soundfile.read(path, dtype="float32")[0] for path in paths])
    sound = soxr.resample(sound[: 120 * 8000], 8000, RATE)
    return sound / sound.std() / 10


def at_level(sound, db):
    return sound / sound.std() / 10 * 10 ** (db / 20)


def first_places(index, clips):
    found = [index.query_samples(clip, RATE)[:1] for clip in clips]
    return [(m.path, round(m.reference_start - m.start)) for matches in found for m in matches]


def test_music_is_found_far_under_speech_and_other_music_is_not(index, talk):
    def clips(seeds):
        for number, seed in enumerate(seeds):
            yield cut(talk, 10 * number, 10 * number + 10) + at_level(cut(music(seed), 7, 17), -15)

    assert first_places(index, clips(range(8))) == [(f"piece {seed}", 7) for seed in range(8)]
    assert first_places(index, clips(range(100, 108))) == []
    assert index.query_samples(talk, RATE) == []


def test_two_seconds_are_found_in_a_room_and_one_second_when_clean(index):
    [room] = parse_conditions("room:snr_db=5")

    def clips(seed):
        sound = cut(music(seed), 11.01, 13.01)
        return room.apply(Audio(sound, RATE), seed=seed).audio.samples, cut(sound, 0, 1)

    found = [first_places(index, clips(seed)) for seed in range(8)]
    assert [set(places) for places in found] == [{(f"piece {seed}", 11)} for seed in range(8)]
    assert sum(map(len, found)) >= 15
    assert [first_places(index, clips(seed)) for seed in range(100, 108)] == [[]] * 8


def test_beds_under_talk_are_each_found_once_between_their_edges(index, talk):
    beds = [("piece 1", 8, 33, 2), ("piece 2", 50, 60, 15), ("piece 1", 95, 112, 5)]
    for name, start, end, place in [*beds, ("piece 100", 65, 90, 0)]:
        bed = cut(music(int(name.split()[1])), place, place + end - start)
        cut(talk, start, end)[:] += at_level(bed, -10)
    matches = sorted(index.query_samples(talk, RATE), key=lambda match: match.start)
    assert [(m.path, m.start, m.end, m.reference_start) for m in matches] == [
        (name, *(pytest.approx(time, abs=1) for time in times)) for name, *times in beds
    ]


def test_both_versions_of_a_piece_are_found_under_speech(talk):
    with Index() as index:
        for seed in range(4):
            index.store_samples(f"{seed}", music(seed), RATE)
            index.store_samples(f"{seed} remastered", sox(music(seed), "bass 6 pad 0.016"), RATE)
        for seed, start in itertools.product(range(4), (2, 10, 18)):
            bed = at_level(cut(music(seed), start, start + 10), -8)
            matches = index.query_samples(cut(talk, 5 * start, 5 * start + 10) + bed, RATE)
            assert {match.path for match in matches} == {f"{seed}", f"{seed} remastered"}


def test_candidates_do_not_depend_on_how_an_index_is_divided(index, monkeypatch):
    monkeypatch.setattr(Storage, "tidy", lambda _: None)
    peaks = fingerprint_sound([soxr.resample(sox(cut(music(3), 5, 15), "speed 1.2"), RATE, 8000)])
    peaks = peaks[0].peaks()
    triplets = triplet_probes(peaks, peaks.ranks(), THOROUGH.fan)
    budget = 8 * len(triplets.keys)
    with Index() as divided:
        for seed in range(8):
            divided.store_samples(f"piece {seed}", music(seed), RATE)
        assert divided.stats().segments == 8 > index.stats().segments
        bests = [
            next(changed_candidates(each._storage.segments(), triplets, 170, budget))
            for each in (index, divided)
        ]
    assert bests[0].votes == bests[1].votes > 20


def test_an_index_too_large_to_sweep_still_finds_music_under_speech(index, talk, monkeypatch):
    monkeypatch.setattr(window, "LARGEST_SWEPT_BLOCKS", 0)
    monkeypatch.setattr(window, "sweep", pytest.fail)
    monkeypatch.setattr(window, "exact_candidates", lambda *_: iter(()))
    monkeypatch.setattr(window, "changed_candidates", lambda *_: iter(()))
    cut(talk, 20, 35)[:] += at_level(cut(music(4), 3, 18), -10)
    assert first_places(index, [cut(talk, 0, 40)]) == [("piece 4", -17)]


def test_the_deep_search_is_spared_where_the_quick_one_finds_the_clip(index, monkeypatch):
    monkeypatch.setattr(window, "sweep", pytest.fail)
    clips = [cut(music(2), 4, 24), sox(cut(music(3), 4, 14), "pitch 300")]
    assert first_places(index, clips) == [("piece 2", 4), ("piece 3", 4)]


@pytest.mark.parametrize("style", ["chords", "sweeps", "bursts"])
def test_tracks_that_share_only_their_rhythm_do_not_match(style):
    def track(seed):
        rng, time = np.random.default_rng(seed), np.arange(RATE // 6) / RATE
        hertz = 150 * 2 ** rng.uniform(0, 4, (72, 2, 1))
        notes = {
            "chords": np.sin(2 * np.pi * hertz * time),
            "sweeps": np.sin(2 * np.pi * hertz * time * (1 + 2 * time)),
            "bursts": rng.normal(size=(72, 2, len(time))),
        }[style]
        return (notes.sum(axis=1) * np.exp(-15 * time)).ravel() / 8

    with Index() as index:
        for seed in range(4):
            index.store_samples(str(seed), track(seed), RATE)
        clips = [cut(track(seed), 2, 2 + seconds) for seed in range(9) for seconds in (2, 10)]
        assert first_places(index, clips) == [(str(n), 2) for n in range(4) for _ in range(2)]


@pytest.mark.slow
def test_the_same_evidence_scores_less_in_a_longer_query_or_a_larger_index():
    clip = np.concatenate([cut(music(0), 3, 9), noise(14)])
    longer = np.concatenate([clip, noise(60)])
    with Index() as index:
        index.store_samples("piece", music(0), RATE)
        index.store_samples("silence", np.zeros(8000 * 3600, np.int16), 8000)
        [short], [long] = (index.query_samples(sound, RATE) for sound in (clip, longer))
        index.store_samples("more", np.zeros(8000 * 3 * 3630, np.int16), 8000)
        [among_more] = index.query_samples(clip, RATE)
    assert short.score - long.score == pytest.approx(2.1, abs=0.15)
    assert short.score - among_more.score == pytest.approx(0.5, abs=0.15)


@pytest.mark.parametrize(
    ("track_s", "query_s", "handicap"), [(30, 10, 4.2), (30, 5, 2.4), (30, 3, 0), (3, 10, 0)]
)
def test_only_a_match_that_could_have_been_longer_loses_by_its_brevity(
    track_s, query_s, handicap, monkeypatch
):
    query = cut(np.concatenate([cut(music(0), 0, 3), music(100)]), 0, query_s)
    with Index() as index:
        index.store_samples("track", cut(music(0), 0, track_s), RATE)
        [match] = index.query_samples(query, RATE)
        monkeypatch.setattr(chance, "_MOST_BREVITY_HANDICAP", 0)
        [unhindered] = index.query_samples(query, RATE)
    assert unhindered.score - match.score == pytest.approx(handicap, abs=0.35)


@pytest.mark.parametrize(
    ("seconds", "plays"), [(6, 3), pytest.param(2, 210, marks=pytest.mark.slow)]
)
def test_all_places_lists_each_place_of_a_clip_once(seconds, plays):
    jingle = cut(music(9), 0, seconds)
    gaps = np.random.default_rng(0).uniform(0, 1, plays)
    parts = [(cut(music(n % 5), n % 23, n % 23 + gap), jingle) for n, gap in enumerate(gaps)]
    starts = np.cumsum(gaps + seconds) - seconds
    with Index() as index:
        index.store_samples("show", np.concatenate([x for part in parts for x in part]), RATE)
        assert len(index.query_samples(jingle, RATE)) == 1
        matches = index.query_samples(jingle, RATE, all_places=True)
    places = sorted(match.reference_start - match.start for match in matches)
    assert places == pytest.approx(starts, abs=0.05)


def test_all_places_follows_a_long_clip_and_one_that_repeats_itself():
    theme = np.tile(cut(music(9), 0, 5), 6)
    with Index() as index:
        index.store_samples("show", np.concatenate([music(0), theme, music(1), theme]), RATE)
        listener = index.listen(RATE, all_places=True)
        streamed = listener.hear(theme) + listener.finish()
        for matches in (index.query_samples(theme, RATE, all_places=True), streamed):
            assert sorted((m.reference_start, m.reference_end) for m in matches) == [
                pytest.approx((30, 60), abs=0.3),
                pytest.approx((90, 120), abs=0.3),
            ]


@settings(max_examples=6)
@given(st.integers(0, 7), st.floats(0, 20), st.floats(3.2, 10))
def test_the_sweep_ranks_first_what_a_plain_sum_does(index, seed, start, seconds):
    history = SpectrumHistory()
    clip = cut(music(seed), start, start + seconds)
    list(PeakFinder(QUERY, history.add).read([soxr.resample(clip, RATE, 8000)]))
    heard = history.between(0, seconds * 31.25)
    [segment] = segments = index._storage.segments()[:1]
    peaks = segment.timeline().peaks()
    sums = np.zeros(segment.blocks * 32 + heard.frames)
    for time, column in zip(peaks.time.astype(int), bins_of(peaks.pitch).round(), strict=True):
        sums[time + 1 : time + 1 + heard.frames] += heard.salience[::-1, int(column)]
    [places] = sweep(segments, heard, 3)
    assert min(abs(places - (sums.argmax() - heard.frames))) <= 4


def test_a_track_keeps_extra_peaks_however_its_sound_is_cut_up():
    sound = soxr.resample(music(20, 120), RATE, 8000)
    whole, pieced = (fingerprint_sound(np.array_split(sound, n))[0] for n in (1, 77))
    np.testing.assert_array_equal(whole.extra.codes, pieced.extra.codes)
    peaks, is_extra = whole.all_peaks(0, np.inf)
    assert len(set(zip(peaks.time, peaks.pitch, strict=True))) == len(peaks)
    assert len(whole) == len(peaks) - is_extra.sum() < len(peaks) / 2


@given(st.lists(st.integers(-99, 99), min_size=30, max_size=60), st.sampled_from([3, 8, 12]))
def test_running_sums_and_maxima_agree_with_scipy(values, count):
    values = np.array(values, float)
    inner = slice(count // 2, len(values) - (count - 1) // 2)
    np.testing.assert_allclose(
        running(np.add, values, count, 1), count * uniform_filter1d(values, count)[inner], atol=1e-6
    )
    odd = count | 1
    expected = maximum_filter1d(values, odd)[odd // 2 : -(odd // 2)]
    np.testing.assert_array_equal(running(np.maximum, values, odd, 1), expected)


@given(st.lists(st.integers(-9, 9), min_size=1, max_size=20))
def test_the_best_run_is_the_best_of_all(weights):
    every = [sum(weights[a : b + 1]) for b in range(len(weights)) for a in range(b + 1)]
    assert sum(weights[best_run(np.array(weights, float))]) == max(every)
