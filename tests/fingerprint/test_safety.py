"""People delete files on the word of `dedup`, and `clear` deletes files itself."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from synthetic_music import RATE, cut, music, write

from earbench.errors import EarbenchError
from earbench.fingerprint import Index
from earbench.fingerprint.index import clear_index


def names(tracks):
    return [Path(track.path).stem for track in tracks]


@pytest.fixture
def copies(tmp_path):
    """An index of two identical files, which it has already called duplicates."""
    files = [
        write(tmp_path / "a.wav", music(0, 10)),
        shutil.copy(tmp_path / "a.wav", tmp_path / "b.wav"),
    ]
    with Index() as index:
        index.store(files)
        assert list(map(names, index.duplicates().groups)) == [["a", "b"]]
        yield index


def test_a_file_that_is_gone_is_no_duplicate(copies, tmp_path):
    (tmp_path / "a.wav").unlink()
    found = copies.duplicates([tmp_path / "b.wav"])
    assert (found.groups, found.overlaps, names(found.missing)) == ([], [], ["a"])


def test_a_file_that_was_overwritten_is_no_duplicate(copies, tmp_path):
    write(tmp_path / "a.wav", music(1, 10))
    found = copies.duplicates()
    assert (found.groups, found.overlaps, names(found.changed)) == ([], [], ["a"])


def test_a_file_that_became_a_link_to_the_other_is_no_duplicate(copies, tmp_path):
    (tmp_path / "a.wav").unlink()
    (tmp_path / "a.wav").symlink_to("b.wav")
    found = copies.duplicates()
    assert (found.groups, names(found.missing)) == ([], ["a"])


def test_a_file_that_was_only_touched_is_still_a_duplicate(copies, tmp_path):
    (tmp_path / "a.wav").touch()
    assert len(copies.duplicates().groups) == 1


def changed(sound, start, end, other):
    return np.concatenate(
        [cut(sound, 0, start), other[: (end - start) * RATE], sound[end * RATE :]]
    )


SPOT = music(0, 20)
HISS = np.random.default_rng(0).normal(0, SPOT.std() / 100, 25 * RATE)
EDITS = {
    "another middle": (changed(SPOT, 6, 14, music(1)), False),
    "two other seconds": (changed(SPOT, 9, 11, music(1)), False),
    "a dropout": (changed(SPOT, 9, 12, np.zeros(3 * RATE)), False),
    "another ending": (changed(SPOT, 18, 20, music(1)), False),
    "something over a part": (changed(SPOT, 7, 13, SPOT[7 * RATE :] + music(1, 13)), False),
    "something over all": (SPOT + music(1, 20), False),
    "quieter": (SPOT / 5, True),
    "on tape": (np.pad(SPOT, (3 * RATE, 2 * RATE)) + HISS, True),
}


@pytest.mark.parametrize("edit", EDITS)
def test_duplicates_match_throughout(edit):
    sound, is_duplicate = EDITS[edit]
    with Index() as index:
        index.store_samples("spot", SPOT, RATE)
        index.store_samples("edit", sound, RATE)
        found = index.duplicates()
    assert {overlap.is_full for overlap in found.overlaps} == {is_duplicate}
    assert len(found.groups) == is_duplicate


def glide(first_hz, last_hz):
    return 0.3 * np.sin(2 * np.pi * np.linspace(first_hz, last_hz, 8 * RATE).cumsum() / RATE)


@pytest.mark.parametrize(
    ("middle", "other"),
    [
        ((300, 300), (900, 900)),
        ((440, 440), (0, 0)),
        ((300, 3000), (3000, 300)),
        ((5000, 5000), (7000, 7000)),
    ],
)
def test_sounds_that_fingerprints_hardly_hear_tell_files_apart(
    tmp_path, monkeypatch, middle, other
):
    spot = changed(SPOT, 6, 14, glide(*middle))
    sounds = {"a": spot, "b": changed(SPOT, 6, 14, glide(*other)), "c": np.pad(spot / 4, 3 * RATE)}
    with Index() as index:
        index.store([write(tmp_path / f"{name}.wav", x) for name, x in sounds.items()])
        assert list(map(names, index.duplicates().groups)) == [["a", "c"]]
        # The verdicts are kept, so nothing is decoded again.
        monkeypatch.setattr("earbench.fingerprint.dedup.spectrogram_comparison.open_audio", None)
        assert list(map(names, index.duplicates().groups)) == [["a", "c"]]


def test_a_long_recording_with_a_few_more_seconds_is_no_duplicate():
    long = np.concatenate([music(seed) for seed in range(6)])
    with Index() as index:
        index.store_samples("long", long, RATE)
        index.store_samples("longer", np.append(long, music(9, 4)), RATE)
        assert index.duplicates().groups == []


def test_files_too_short_to_judge_are_named(tmp_path, earbench):
    for name in ("short.wav", "short.flac"):
        write(tmp_path / "music" / name, music(0, 2))
    write(tmp_path / "music" / "long.wav", music(1, 10))
    said = earbench("fingerprint", "dedup", "music", "--index", "index").stderr
    listed = said.partition("Too short to judge:\n")[2].splitlines()[:-1]
    assert [Path(line).name for line in listed] == ["short.flac", "short.wav"]


def other_database(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE albums (title)")


@pytest.mark.parametrize(
    ("name", "make"),
    [
        ("catalogue.sqlite", other_database),
        ("catalogue.sqlite", lambda path: path.write_text("my notes")),
        ("00000001.segment", lambda path: path.write_text("a part of a video")),
    ],
)
def test_the_files_of_other_programs_are_left_alone(tmp_path, name, make):
    make(tmp_path / name)
    before = (tmp_path / name).read_bytes()
    for use in (Index, clear_index):
        with pytest.raises(EarbenchError, match="earbench did not make this file"):
            use(tmp_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_clear_removes_only_its_own_cached_fingerprints(tmp_path, earbench):
    write(tmp_path / "a.wav", music(0, 2))
    earbench("fingerprint", "cache", "a.wav", "--index", "index")
    theirs = tmp_path / "index" / "cache" / "door.fingerprint"
    theirs.write_text("left thumb")
    earbench("fingerprint", "clear", "--index", "index", "-f")
    assert list(theirs.parent.iterdir()) == [theirs]
