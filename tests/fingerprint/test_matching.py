import math
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from synthetic_music import RATE, cut, music, noise, sox

from earbench.errors import EarbenchError
from earbench.fingerprint import Index


@pytest.fixture(scope="module")
def index():
    with Index() as index:
        for seed in range(8):
            index.store_samples(f"piece {seed}", music(seed), RATE)
        index.store_samples("long", music(20, 120), RATE)
        yield index


def spans(matches):
    return [
        (m.path, m.start, m.end, m.reference_start) for m in sorted(matches, key=lambda m: m.start)
    ]


def span(path, start, end, reference_start, within=0.6):
    return (path, *(pytest.approx(time, abs=within) for time in (start, end, reference_start)))


def test_a_whole_track_matches_itself_once_from_end_to_end(index):
    [match] = index.query_samples(music(20, 120), RATE)
    assert spans([match]) == [span("long", 0, 120, 0, within=0.02)]
    assert (match.speed, match.pitch_cents) == (1, 0)


@pytest.mark.parametrize(
    "effect",
    [
        "flanger",
        "band 2000",
        "chorus 0.7 0.9 55 0.4 0.25 2 -t",
        "echo 0.8 0.9 500 0.3",
        "reverb 80",
        "gain -45",
        "trim 0 2",
    ],
)
def test_a_changed_clip_is_found_at_its_place(index, effect):
    [match] = index.query_samples(sox(cut(music(3), 7.31, 17.31), effect), RATE)
    assert match.path == "piece 3"
    assert match.reference_start - match.start == pytest.approx(7.31, abs=0.1)


def test_a_clip_is_found_in_noise_as_loud_as_itself(index):
    clip = cut(music(5), 11, 21)
    pink = sox(clip, "synth pinknoise")
    [match] = index.query_samples(clip + pink * clip.std() / pink.std(), RATE)
    assert (match.path, match.reference_start - match.start) == (
        "piece 5",
        pytest.approx(11, abs=0.1),
    )


@settings(max_examples=30)
@given(st.integers(0, 7), st.sampled_from(["speed", "tempo", "pitch", "both"]), st.floats(-1, 1))
def test_speed_and_pitch_are_measured(index, seed, kind, strength):
    factor, cents = round(1.3**strength, 4), round(500 * strength)
    effect, speed, pitch_cents = {
        "speed": (f"speed {factor}", factor, 1200 * math.log2(factor)),
        "tempo": (f"tempo {factor}", factor, 0),
        "pitch": (f"pitch {cents}", 1, cents),
        "both": (f"tempo {factor} pitch {-cents}", factor, -cents),
    }[kind]
    [match] = index.query_samples(sox(cut(music(seed), 5, 15), effect), RATE)
    assert match.path == f"piece {seed}"
    assert match.reference_start - match.start * match.speed == pytest.approx(5, abs=0.1)
    assert (match.speed, match.pitch_cents) == (
        pytest.approx(speed, abs=0.006),
        pytest.approx(pitch_cents, abs=6),
    )


def test_other_music_in_the_same_scale_does_not_match(index):
    assert [index.query_samples(music(seed), RATE) for seed in range(100, 115)] == [[]] * 15


def test_silence_noise_and_tones_never_match_even_when_stored():
    time = np.arange(20 * RATE) / RATE
    tone = np.sin(2 * np.pi * 440 * time) / 2
    chord = sum(np.sin(2 * np.pi * hertz * time) for hertz in (262, 330, 392, 523, 659)) / 6
    buzz = sum(np.sin(2 * np.pi * 100 * k * time) / k for k in range(1, 30)) / 3
    plain = [0 * time, tone, (tone * 32767).astype(np.int16), chord, buzz]
    with Index() as index:
        for number, sound in enumerate([*plain, noise(20, seed=1), music(0)]):
            index.store_samples(str(number), sound, RATE)
        for sound in [*plain, noise(20, seed=2), time[:0], time[:1]]:
            assert index.query_samples(sound, RATE) == []
            assert index.query_samples(cut(sound, 3, 5), RATE) == []


@pytest.mark.parametrize("hiss", [0, 0.003, 0.05])
def test_steady_tones_with_harmonics_do_not_match_their_like(hiss):
    def tones(seconds, seed):
        time = np.arange(seconds * RATE) / RATE + seed / 7
        for hertz in (60, 110, 220, 261.6):
            clipped = np.clip(3 * np.sin(2 * np.pi * hertz * time), -1, 1)
            for wave in (clipped, hertz * time % 1 * 2 - 1, hertz * time % 1 < 0.1):
                yield wave / 2 + noise(seconds, hiss, seed)

    with Index() as index:
        for number, sound in enumerate(tones(20, seed=1)):
            index.store_samples(str(number), sound, RATE)
        assert [index.query_samples(sound, RATE) for sound in tones(10, seed=2)] == [[]] * 12


def test_tones_whose_aliased_partials_beat_alike_do_not_match():
    def phase(seconds, start):
        return 371.441 * (np.arange(seconds * 16000) / 16000 + start) % 1

    with Index() as index:
        index.store_samples("triangle", abs(2 * phase(30, 0) - 1) - 0.5, 16000)
        for start in (0.3, 1.1, 2.7, 4.2):
            assert index.query_samples(phase(10, start) - 0.5, 16000) == []


def test_two_seconds_of_a_quick_even_loop_are_not_taken_for_a_tone():
    time = np.arange(RATE // 3) / RATE
    note = sum(np.sin(2 * np.pi * 200 * k * time) for k in (1, 2, 3, 5, 7)) * np.exp(-9 * time) / 9
    loop = np.tile(note * np.minimum(time * 100, 1), 25)
    loop *= np.repeat(np.resize([1, 1.07, 0.93], 25), len(time))
    with Index() as index:
        index.store_samples("loop", loop, RATE)
        assert [match.path for match in index.query_samples(cut(loop, 3, 5), RATE)] == ["loop"]


def test_a_long_recording_gives_each_occurrence_once(index):
    recording = np.concatenate(
        [
            music(100),
            cut(music(20, 120), 10, 100),
            cut(music(1), 0, 20),
            cut(music(1), 0, 20),
            noise(17),
            cut(music(2), 12, 15),
            music(101),
            sox(music(4), "speed 1.05"),
            noise(5),
        ]
    )
    assert spans(index.query_samples(recording + noise(len(recording) / RATE, 0.003, 9), RATE)) == [
        span("long", 30, 120, 10),
        span("piece 1", 120, 140, 0),
        span("piece 1", 140, 160, 0),
        span("piece 2", 177, 180, 12),
        span("piece 4", 210, 210 + 30 / 1.05, 0),
    ]


def test_the_least_score_applies_to_a_whole_occurrence(index):
    sound = np.concatenate([cut(music(20, 120), 0, 60), cut(music(1), 0, 5)])
    long, short = index.query_samples(sound, RATE)
    assert long.score > 5 * short.score
    assert index.query_samples(sound, RATE, min_score=long.score - 1) == [long]
    assert index.query_samples(sound, RATE, min_score=long.score + 1) == []
    listener = index.listen(RATE, min_score=long.score / 2)
    assert listener.hear(cut(sound, 0, 10)) + listener.announce() == []
    assert listener.hear(cut(sound, 10, 50)) == []
    assert [match.ongoing for match in listener.announce()] == [True]


def test_an_occurrence_outlasts_an_interruption_and_a_silence_of_its_own():
    track = np.concatenate([music(0), np.zeros(40 * RATE), music(1)])
    heard = track.copy()
    cut(heard, 10, 18)[:] = noise(8, 0.3)
    with Index() as index:
        index.store_samples("track", track, RATE)
        assert spans(index.query_samples(heard, RATE)) == [span("track", 0, 100, 0)]


def test_music_that_repeats_itself_matches_once_where_all_of_it_fits():
    loop = cut(music(0), 0, 8)
    track = np.concatenate([*[loop] * 8, music(1)])
    with Index() as index:
        index.store_samples("track", track, RATE)
        assert spans(index.query_samples(cut(track, 21, 85), RATE)) == [span("track", 0, 64, 21)]


def test_a_jump_within_a_track_is_two_occurrences(index):
    edit = np.concatenate([cut(music(20, 120), 70, 100), cut(music(20, 120), 5, 25)])
    assert spans(index.query_samples(edit, RATE)) == [
        span("long", 0, 30, 70),
        span("long", 30, 50, 5),
    ]


def test_a_clock_that_drifts_is_followed(index):
    [match] = index.query_samples(sox(music(20, 120), "speed 1.002"), RATE)
    assert (match.speed, match.reference_end) == (
        pytest.approx(1.002, abs=2e-4),
        pytest.approx(120, abs=0.1),
    )


def test_every_copy_is_found_and_the_best_comes_first():
    with Index() as index:
        index.store_samples("echoing", sox(music(0), "reverb 90"), RATE)
        for number in range(30):
            index.store_samples(f"copy {number}", music(0), RATE)
        matches = index.query_samples(cut(music(0), 4, 14), RATE)
        assert [m.path.split()[0] for m in matches] == ["copy"] * 30 + ["echoing"]
        assert len(index.query_samples(cut(music(0), 4, 14), RATE, exclude=["echoing"])) == 30


@pytest.mark.slow
def test_a_stream_has_the_same_times_and_scores_late_as_early_in_constant_memory(index):
    listener, matches, peaks = index.listen(8000), [], []
    clip, hiss = sox(cut(music(6), 3, 19), "speed 2"), noise(56, 0.01)
    tracemalloc.start()
    for _ in range(18):
        matches += listener.hear(clip) + listener.hear(hiss)
        peaks.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert spans(matches) == [span("piece 6", 128 * n, 128 * n + 16, 3) for n in range(18)]
    assert listener.finish() == []
    assert matches[-1].score == pytest.approx(matches[1].score, rel=0.15)
    assert peaks[-1] < peaks[8] + 500_000


def test_a_listener_announces_an_occurrence_once_and_then_its_end(index):
    listener = index.listen(RATE)
    assert listener.hear(cut(music(7), 0, 5)) == []
    [early] = listener.announce()
    assert (early.path, early.ongoing, early.start) == ("piece 7", True, 0)
    assert listener.hear(cut(music(7), 5, 25)) + listener.announce() == []
    [final] = listener.finish()
    assert (final.ongoing, final.start, final.end) == (False, 0, 25)


def test_samples_may_be_integers_stereo_or_far_beyond_full_scale(index):
    clip = cut(music(2), 3, 9)
    forms = [(clip * 32767).astype(np.int16), np.stack([clip, clip / 2], axis=1), clip * 32767]
    assert [index.query_samples(form, RATE)[0].path for form in forms] == ["piece 2"] * 3


@pytest.mark.parametrize(
    ("samples", "rate", "message"),
    [
        (np.array([0, np.nan]), RATE, "NaN"),
        (np.zeros((2, 5000)), RATE, "Transpose"),
        (np.zeros((2, 2, 2)), RATE, "shaped"),
        (np.zeros(10), 0, "sample rate"),
    ],
)
def test_bad_samples_are_explained(index, samples, rate, message):
    with pytest.raises(EarbenchError, match=message):
        index.query_samples(samples, rate)
