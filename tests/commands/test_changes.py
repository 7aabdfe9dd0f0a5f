"""What `compare` lists event by event must add up to what the counts say."""

from collections import Counter

import numpy as np
import pytest
import soundfile
from suite_kit import counts, write, write_audio

from earbench import Scoring, compare, compare_distance, score, score_text
from earbench.report import render
from earbench.report.comparison import comparison_of, render_comparison_text

SCORINGS = [
    Scoring(),
    Scoring(reach=0.5),
    Scoring(iou=0.3),
    Scoring(collapse=True, min_overlap=0.2),
    Scoring(mode="event", threshold=0.3),
    Scoring(mode="onset", collar=0.2),
    Scoring(mode="segment"),
    Scoring(mode="clip"),
]


@pytest.fixture(autouse=True)
def outside_the_repository(tmp_path, monkeypatch):
    """A run that is made in a git repository asks git for its commit, which takes time."""
    monkeypatch.chdir(tmp_path)


def table(path, rows):
    lines = [
        f"{file}.wav,{start:.2f},{start + length:.2f},{label},{x:.2f}"
        for file, start, length, label, x in rows
    ]
    return write(path, "\n".join(["file,start,end,label,score", *lines]))


def changes(before, after):
    return comparison_of(compare(before, after)).events


@pytest.mark.parametrize("scoring", SCORINGS, ids=range(len(SCORINGS)))
@pytest.mark.parametrize("seed", range(4))
def test_the_changes_add_up(tmp_path, scoring, seed):
    rng = np.random.default_rng(seed)

    def events(count):
        draws = rng.choice(list("ab"), count), rng.uniform(1, 26, count), rng.uniform(0.3, 2, count)
        return list(zip(*draws, rng.choice(list("xyz"), count), rng.random(count), strict=True))

    for name in "ab":
        write_audio(tmp_path / f"audio/{name}.wav", seconds=30, rate=100)
    truth, invented = events(14), events(8)
    runs = []
    for name in ("old", "new"):
        kept = [x for x in (*truth, *invented) if rng.random() < 0.6]
        moved = [(file, start + rng.normal(0, 0.15), *rest) for file, start, *rest in kept]
        tables = table(tmp_path / "truth.csv", truth), [table(tmp_path / f"{name}.csv", moved)]
        runs.append(score(*tables, scoring, audio=tmp_path / "audio"))
    amounts = Counter()
    for change in changes(*runs):
        amounts[change.change] += change.count
        assert change.reason
    (_, old_misses, old_false), (_, new_misses, new_false) = map(counts, runs)
    assert amounts["newly missed"] - amounts["newly found"] == new_misses - old_misses
    assert amounts["false alarm gained"] - amounts["false alarm lost"] == new_false - old_false
    assert changes(runs[0], runs[0]) == []


def test_a_swap_is_listed_although_no_count_changes(tmp_path):
    write_audio(tmp_path / "audio/a.wav", seconds=30)
    truth = table(tmp_path / "truth.csv", [("a", x, 1, "owl", 1) for x in (1, 4)])
    old, new = (
        score(
            truth,
            [table(tmp_path / "t.csv", [("a", x, 1, "owl", 1) for x in starts])],
            audio=tmp_path / "audio",
        )
        for starts in ((1, 10, 20), (4, 15, 20.2))
    )
    assert counts(old) == counts(new)
    assert [(x.change, x.event.start) for x in changes(old, new)] == [
        ("newly missed", 1),
        ("newly found", 4),
        ("false alarm lost", 10),
        ("false alarm gained", 15),
    ]
    assert b"Newly missed: owl at 1.00 s" in render(compare(old, new), "html")


def test_the_transcripts_that_moved_most_come_first(tmp_path):
    said = write(tmp_path / "said/text", "a one two three four\nb one two three four\nc one two")
    runs = [
        score_text(said, [write(tmp_path / "heard/text", heard)])
        for heard in (said.read_text(), "a one two three\nb one\nc one two")
    ]
    [moved] = comparison_of(compare(*runs)).files
    assert [(x.file, x.before, x.after) for x in moved.files] == [("b", 0, 0.75), ("a", 0, 0.25)]


def test_the_sounds_that_moved_most_come_first(tmp_path):
    runs = []
    for noises in ((0.001, 0.001, 0.001), (0.001, 0.01, 0.002)):
        for name, noise in zip("abc", noises, strict=True):
            samples, rate = soundfile.read(write_audio(tmp_path / f"in/{name}.wav", seconds=1))
            samples += noise * np.random.default_rng(1).normal(size=len(samples))
            soundfile.write(write_audio(tmp_path / f"out/{name}.wav"), samples, rate)
        runs.append(compare_distance(tmp_path / "in", tmp_path / "out"))
    [moved] = comparison_of(compare(*runs)).files
    assert [round(x.before - x.after) for x in moved.files] == [20, 6]
    assert "moved most" in render_comparison_text(compare(*runs))
