"""`dedup` where many tracks hold one passage: the work is linear, and the answers stay right."""

import json
import random
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from synthetic_music import RATE, cut, music, noise, sox, write

from earbench.commands.identifiers.music import Music, SharedMaterial
from earbench.errors import EarbenchError
from earbench.fingerprint import Index
from earbench.fingerprint.dedup import comparing, hubs, searching
from earbench.fingerprint.dedup.alignment import Alignment
from earbench.fingerprint.dedup.stretches import held_by

JINGLE = music(50, 8)


@pytest.fixture
def few_are_many(monkeypatch):
    """Three holders make a passage common, and five use up a search's candidates."""
    monkeypatch.setattr(comparing, "COMMON_FROM", 3)
    nearest = replace(searching.NEAREST, most_at_once=3, most_candidates=5)
    monkeypatch.setattr(searching, "NEAREST", nearest)
    monkeypatch.setattr(hubs, "NEAREST", nearest)


@pytest.fixture
def matches_made(monkeypatch):
    """Count the matches that each search aligns."""
    counts, search = [], searching.StoredTrack.search

    def counting(*arguments, **keywords):
        pairs = search(*arguments, **keywords)
        counts.append(len(pairs))
        return pairs

    monkeypatch.setattr(searching.StoredTrack, "search", counting)
    return counts


def copies(count, name="jingle", sound=JINGLE):
    return {f"{name} {n}": sound * (0.3 + n / 100) for n in range(count)}


def programme(number):
    return np.concatenate(
        [cut(music(number % 8), 7 * (number // 8), 7 * (number // 8) + 7), JINGLE]
    )


def programmes(count):
    return {f"programme{n} 0": programme(n) for n in range(count)}


def store(index, sounds):
    for name, sound in sounds.items():
        index.store_samples(name, sound, RATE)


def stem(path):
    return Path(path).stem


def groups_of(found):
    return sorted(sorted(stem(track.path) for track in group) for group in found.groups)


def true_groups(names):
    """Copies have the same first word."""
    kinds = {name.split()[0] for name in names}
    groups = [sorted(name for name in names if name.split()[0] == kind) for kind in kinds]
    return sorted(group for group in groups if len(group) > 1)


def pairs_of(found):
    return [{stem(x.track.path), stem(x.match.path)} for x in found.overlaps]


def tied_to(name, found):
    tied = {name}
    while more := {x for pair in pairs_of(found) if pair & tied for x in pair} - tied:
        tied |= more
    return tied


def saved_rows(folder):
    with closing(sqlite3.connect(folder / "catalogue.sqlite")) as database:
        return database.execute("SELECT * FROM overlaps").fetchall()


@pytest.mark.slow
@pytest.mark.usefixtures("few_are_many")
@pytest.mark.parametrize("make", [copies, programmes])
def test_work_output_and_catalogue_are_linear(make, tmp_path, matches_made):
    sounds = make(12)
    with Index(tmp_path) as index:
        store(index, sounds)
        found = index.duplicates()
        assert sum(matches_made) <= 5 * 12
        matches_made.clear()
        assert index.duplicates() == found
        assert sum(matches_made) < 12
    assert groups_of(found) == true_groups(sounds)
    first, *rest = sounds
    assert sorted(map(sorted, pairs_of(found))) == sorted(sorted([first, x]) for x in rest)
    assert len(saved_rows(tmp_path)) <= 5 * 12


@pytest.mark.usefixtures("few_are_many")
def test_an_index_that_cannot_be_written_gives_the_same_answer(tmp_path):
    with Index(tmp_path) as index:
        store(index, copies(5) | programmes(2))
        found = index.duplicates()
        catalogue = index._storage.catalogue
        catalogue.run("DELETE FROM overlaps WHERE json LIKE '%link%'")
        catalogue.run("PRAGMA query_only = ON")
        assert index.duplicates() == found


@pytest.mark.parametrize(("good", "bad"), [("{", "z"), ("is_full", "is_fuln"), ("speed", "spded")])
def test_a_damaged_comparison_is_refused(tmp_path, good, bad):
    with Index(tmp_path) as index:
        store(index, copies(2))
        index.duplicates()
        with closing(sqlite3.connect(tmp_path / "catalogue.sqlite")) as catalogue, catalogue:
            catalogue.execute("UPDATE overlaps SET json = replace(json, ?, ?)", (good, bad))
        with pytest.raises(EarbenchError, match="the index is damaged"):
            index.duplicates()


@pytest.mark.parametrize(("count", "pairs"), [(8, 28), (9, 8)])
def test_every_pair_is_listed_up_to_eight_holders(count, pairs):
    with Index() as index:
        store(index, copies(count))
        assert len(index.duplicates().overlaps) == pairs


@pytest.mark.usefixtures("few_are_many")
def test_a_link_gives_the_times_in_both_tracks():
    with Index() as index:
        store(index, {"jingle": JINGLE} | programmes(5))
        matches = [overlap.match for overlap in index.duplicates().overlaps]
    times = [(x.start, x.end, x.reference_start, x.reference_end) for x in matches]
    assert times == [pytest.approx((7, 15, 0, 8), abs=0.6)] * 5


@pytest.mark.usefixtures("few_are_many")
def test_what_two_tracks_share_beside_a_common_passage_is_listed():
    extra = music(60, 5)
    sounds = programmes(8) | {x: np.append(programme(n), extra) for n, x in ((8, "a"), (9, "b"))}
    with Index() as index:
        store(index, sounds)
        found = index.duplicates()
    [match] = [x.match for x in found.overlaps if {x.track.path, x.match.path} == {"a", "b"}]
    assert (found.groups, match.start, match.end) == ([], pytest.approx(7, abs=0.6), 20)


@pytest.mark.usefixtures("few_are_many")
def test_copies_of_a_jingle_are_not_hidden_by_the_programmes_that_play_it():
    hissing = {f"jingle {n}": JINGLE + noise(8, 0.002, n) for n in range(2)}
    with Index() as index:
        store(index, programmes(8) | hissing)
        assert groups_of(index.duplicates()) == [sorted(hissing)]


@pytest.mark.usefixtures("few_are_many")
@pytest.mark.parametrize("count", [2, 5])
def test_copies_at_two_speeds_are_one_group(count):
    sounds = copies(count) | copies(count, "jingle fast", sox(JINGLE, "speed 1.04"))
    with Index() as index:
        store(index, sounds)
        assert groups_of(index.duplicates()) == [sorted(sounds)]


@pytest.mark.slow
@pytest.mark.usefixtures("few_are_many")
def test_one_named_item_finds_all_holders_and_no_changed_file(tmp_path):
    sounds = copies(7) | programmes(2)
    with Index() as index:
        files = [write(tmp_path / f"{name}.wav", sound) for name, sound in sounds.items()]
        index.store(files)
        write(files[0], music(1, 8))
        for named in (files[3], files[5]):
            found = index.duplicates([named])
            assert groups_of(found) == [list(sounds)[1:7]]
            assert tied_to(named.stem, found) == set(list(sounds)[1:])
            assert [track.path for track in found.changed] == [str(files[0])]


@pytest.mark.slow
@pytest.mark.usefixtures("few_are_many")
def test_overlaps_that_version_1_saved_are_read_and_added_to(tmp_path):
    match = {"path": "", "identifier": "", "start": 0.0, "end": 8.0, "reference_start": 0.0}
    match |= {"reference_end": 8.0, "speed": 1.0, "pitch_cents": 0.0, "score": 77.7, "count": 80}
    facts = json.dumps({"match": match | {"ongoing": False}, "is_full": True})
    with Index(tmp_path) as index:
        store(index, copies(5))
        with closing(sqlite3.connect(tmp_path / "catalogue.sqlite")) as database, database:
            rows = [(a, b, facts) for a in range(1, 6) for b in range(1, 6) if a != b]
            database.executemany("INSERT INTO overlaps VALUES (?, ?, ?)", rows)
            database.execute("UPDATE tracks SET compared_until = 5")
        assert [x.match.score for x in index.duplicates().overlaps] == [77.7] * 10
        store(index, copies(6, "jingle later", JINGLE + noise(8, 0.002)))
        assert list(map(len, index.duplicates().groups)) == [11]


@pytest.mark.usefixtures("few_are_many")
def test_small_differences_do_not_add_up_within_a_group():
    lengths = {f"cut {n}": 14 - n / 2 for n in range(10)}
    with Index() as index:
        store(index, {name: cut(music(0), 0, end) for name, end in lengths.items()})
        found = index.duplicates()
        assert index.duplicates() == found
    spreads = [np.ptp([lengths[name] for name in group]) for group in groups_of(found)]
    assert 0 < max(spreads) <= 2


@pytest.mark.parametrize("seed", range(5))
def test_alignments_compose_and_reverse(seed):
    rng = random.Random(seed)
    one, other = (Alignment(*(rng.uniform(0.5, 2) for _ in range(3))) for _ in range(2))
    both = one.then(other)
    in_turn = other.offset_s + other.speed * (one.offset_s + one.speed * 7)
    assert both.offset_s + both.speed * 7 == pytest.approx(in_turn)
    assert vars(both.then(other.reversed())) == pytest.approx(vars(one))


@pytest.mark.usefixtures("few_are_many")
def test_an_excerpt_of_a_common_passage_may_be_taken_for_any_holder(tmp_path):
    for name, sound in (copies(2) | programmes(3)).items():
        write(tmp_path / "music" / f"{name}.wav", sound)
    library = Music(tmp_path / "music", seed=0, home=tmp_path / "home")
    tracks = library.take(5, seconds=1, jobs=1, progress=None)
    material = SharedMaterial.find(tracks)
    for track in tracks:
        assert len(material.sources(track, (track.duration - 5, track.duration))) == 5
        if track.name.startswith("programme"):
            assert material.sources(track, (0, 5)) == (track.name,)


def interrupt(done, _total):
    if done == 3:
        raise KeyboardInterrupt


@pytest.mark.slow
@pytest.mark.usefixtures("few_are_many")
@pytest.mark.parametrize("seed", [0])
def test_any_history_of_an_archive_ends_in_the_true_groups(seed, tmp_path):
    """Files arrive, go and change, between runs that are whole, named or interrupted."""
    rng = random.Random(seed)
    edit = np.concatenate([cut(JINGLE, 0, 5), music(61, 3)])
    sounds = (
        copies(7) | copies(3, "edit", edit) | programmes(4) | {"programme0 1": programme(0) / 2}
    )
    waiting, there = rng.sample(sorted(sounds), len(sounds)), {}
    with Index(tmp_path / "index") as index, ThreadPoolExecutor(2) as threads:
        while waiting:
            for name in waiting[:5]:
                there[name] = write(tmp_path / f"{name}.wav", sounds[name])
            there[f"{name} twin"] = shutil.copy(there[name], tmp_path / f"{name} twin.wav")
            del waiting[:5]
            index.store(there.values())
            if rng.random() < 0.5:
                with pytest.raises(KeyboardInterrupt):
                    index.duplicates(progress=interrupt)
            named = rng.choice(sorted(there))
            expected = [group for group in true_groups(there) if named in group]
            assert groups_of(index.duplicates([there[named]])) == expected
            index.duplicates(executor=threads)
            # The oldest track is the likeliest hub.
            oldest = there.pop(next(iter(there)))
            rng.choice([index.delete, Path.unlink, lambda path: write(path, music(1, 8))])(oldest)
            found = index.duplicates()
            assert groups_of(found) == true_groups(there)
            assert tied_to(next(iter(there)), found) == set(there)


@pytest.mark.parametrize("seed", range(20))
def test_stretches_held_by_enough_tracks_agree_with_counting(seed):
    rng = random.Random(seed)
    holdings = [(rng.randrange(5), tuple(sorted(rng.sample(range(20), 2)))) for _ in range(8)]
    stretches = held_by(3, holdings)
    for moment in np.arange(20) + 0.5:
        holders = {track for track, (start, end) in holdings if start < moment < end}
        assert any(start < moment < end for start, end in stretches) == (len(holders) >= 3)
