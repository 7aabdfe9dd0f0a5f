import pickle
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from patterns.random_cases import random_token

from earbench.core.events import Event, Events
from earbench.errors import EarbenchError
from earbench.patterns import PatternSet, Sequence, find_songs, note, pattern
from earbench.patterns.detections.matching import match_events
from earbench.patterns.detections.pattern_file import PatternFile

DUET = "(owl) -> (owl) -> [frog, cricket]"


def heard(text):
    """Read `owl 0 1, frog 2 3`."""
    rows = [part.split() for part in text.split(",") if part]
    return Events.of(Event(float(start), float(end), label=label) for label, start, end in rows)


def search(text, events, **options):
    return Sequence.parse(text, **options).search(heard(events))


@pytest.mark.parametrize(
    ("text", "events", "options", "members"),
    [
        (DUET, "owl 0 1, OWL 2 3, dog 3 4, frog 4 6, cricket 5 7", {}, [[0, 1, 3, 4]]),
        (DUET, "owl 0 1, owl 2 3, dog 3 4, frog 4 6, cricket 5 7", {"strict": True}, []),
        ("(owl) (owl)", "owl 0 1, owl 1 2", {}, [[0, 1]]),
        ("(owl) (owl)", "owl 0 1.5, owl 1 2", {}, []),
        ("(owl) (owl)", "owl 0 0, owl 1 1, owl 2 2, owl 3 3, owl 4 4", {}, [[0, 1], [2, 3]]),
        ("[owl, frog]", "owl 0 1, frog 1 2", {}, []),
        ("{owl, frog}", "frog 0 1, owl 1 2", {}, [[0, 1]]),
        ("[owl, frog]", "owl 1 1, frog 1 1", {}, [[1, 0]]),
        ("[owl, frog]", "owl 0 9, frog 1 2, frog 3 4", {}, [[0, 1, 2]]),
        ("(owl) (frog)", "owl 0 30, frog 30.3 31", {"max_gap": 0.3}, [[0, 1]]),
        ("(owl) (frog)", "owl 0 30, frog 30.4 31", {"max_gap": 0.3}, []),
        # A call from before the attempt does not fill its silence.
        ("(owl) (owl) (frog)", "frog 0 9, owl 1 2, owl 5 6, frog 9 9", {"max_gap": 3}, [[1, 2, 3]]),
        ("(owl) (owl) (frog)", "frog 0 7, owl 1 2, owl 5 6, frog 7 8", {"max_gap": 2}, []),
        ("(owl (frog frog) owl)", "owl 0 5, frog 1 2", {}, [[0, 1]]),
        ("(owl (frog frog) owl)", "owl 0 5, frog 1 6", {}, []),
    ],
)  # fmt: skip
def test_what_matches(text, events, options, members):
    assert search(text, events, **options).members == members


@pytest.mark.parametrize(
    ("events", "options", "broken_by", "time", "reason"),
    [
        ("owl 0 1, frog 4.2 5", {}, 1, 4.2, "got 1 of 3 steps, (owl), then 'frog' came at 4.2 s"),
        (
            "owl 0 1, frog 2 3, owl 4 5, owl 6 7, frog 10.1 11",
            {"max_gap": 2},
            None,
            9,
            "got 2 of 3 steps, (owl) -> (owl), then 3.1 s of silence (max_gap is 2 s)",
        ),
        (
            "owl 0 1, owl 2 3, frog 4 5, cricket 6 7",
            {},
            None,
            7,
            "got 2 of 3 steps, (owl) -> (owl), with 'frog' and 'cricket' of [frog, cricket], "
            "never all at once, then nothing more after 7 s",
        ),
    ],
)
def test_failures_are_explained(events, options, broken_by, time, reason):
    best = search(DUET, events, **options).best_attempt
    assert (best.broken_by, best.time, best.reason) == (broken_by, time, reason)


def test_a_failure_says_when_events_were_joined():
    reason = search("(owl) (owl)", "owl 0 2, owl 1 3").best_attempt.reason
    assert reason.endswith("; overlapping events of one label are one call")


def test_nothing_started():
    assert search(DUET, "frog 0 1").best_attempt is None
    assert len(search(DUET, "").matches) == 0
    assert Sequence.parse(DUET).search(Events.of([Event(label="owl")])).best_attempt is None


def test_an_event_may_count_as_several_names():
    names = [{"boobook", "owl", "bird"}, {"boobook", "owl", "bird"}]
    found = Sequence.parse("(bird) -> (Owl)").search(heard("boobook 0 1, boobook 2 3"), names)
    assert found.members == [[0, 1]]


def test_songs_are_boxes_with_mean_scores_and_stay_in_their_files():
    syllables = Events.of(
        [
            Event(2, 3, 500, 900, "b", 0.5, "x.wav"),
            Event(0, 1, 400, 800, "a", 1.0, "x.wav"),
            Event(4, 5, None, None, "a", None, "x.wav"),
            Event(6, 7, None, None, "b", None, "y.wav"),
        ]
    )
    songs = {"back": Sequence.parse("(b) (a)"), "forth": Sequence.parse("(a) (b)")}
    assert list(find_songs(syllables, songs)) == [
        Event(0, 3, 400, 900, "forth", 0.75, "x.wav"),
        Event(2, 5, 500, 900, "back", 0.5, "x.wav"),
    ]
    assert len(find_songs(syllables, {})) == 0


def test_a_sequence_is_plain_data():
    sequence = Sequence.parse("(Owl) (owl) [frog, owl]", max_gap=2)
    assert pickle.loads(pickle.dumps(sequence)) == sequence
    assert sequence.labels == ("Owl", "frog")


@pytest.mark.parametrize(("text", "gap"), [("", None), ("owl) (frog)", None), ("(owl)", -1)])
def test_refusals(text, gap):
    with pytest.raises(EarbenchError):
        Sequence.parse(text, max_gap=gap)


def test_a_night_of_one_member_of_a_chord():
    night = Events.of(Event(at, at + 0.5, label="frog") for at in range(20_000))
    best = Sequence.parse("(frog) [frog, cricket]").search(night).best_attempt
    assert len(best.members) == 20_000


@settings(max_examples=400)
@given(st.integers(0, 2**32), st.booleans())
def test_a_sequence_finds_what_the_matcher_finds_in_any_order_of_rows(seed, strict):
    rng = random.Random(seed)
    tokens = [random_token(rng, "mixed", "ABC") for _ in range(rng.randint(1, 3))]
    if tokens[0].kind.name == "RELEASE":
        tokens[0] = note("A")
    text = str(pattern(tokens))
    # Halves are exact, so ends often meet starts.
    starts = rng.sample(range(40), 25)
    rows = [
        Event(at / 2, (at + rng.choice([0, 1, 1, 2, 5])) / 2, label=rng.choice("AABBCX"))
        for at in starts
    ]
    patterns = PatternFile(PatternSet([pattern(text, "x")]), ignore_unnamed=not strict)
    expected = match_events(patterns, Events.of(rows))
    rng.shuffle(rows)
    found = find_songs(Events.of(rows), {"x": Sequence.parse(text, strict=strict)})
    assert sorted(found, key=lambda event: event.start) == list(expected)
