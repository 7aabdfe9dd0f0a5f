import json
import os
import shutil
import sqlite3
import threading
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pytest
from synthetic_music import RATE, cut, music, noise, sox, write

from earbench.errors import EarbenchError
from earbench.fingerprint import Index, cache_fingerprints
from earbench.fingerprint.analysis import extraction
from earbench.fingerprint.index import clear_index
from earbench.fingerprint.store import storage


@pytest.fixture
def files(tmp_path):
    return [write(tmp_path / "music" / f"{seed}.wav", music(seed)) for seed in range(3)]


@pytest.fixture
def index(tmp_path, files):
    with Index(tmp_path / "index") as index:
        index.store(files)
        yield index


@pytest.fixture
def no_decoding(monkeypatch):
    return lambda: monkeypatch.setattr(extraction, "open_audio", pytest.fail)


def found(index, seed):
    return [match.path for match in index.query_samples(cut(music(seed), 2, 8), RATE)]


def statuses(outcomes):
    return [outcome.status for outcome in outcomes]


def test_an_unchanged_file_is_not_decoded_even_if_touched(index, files, no_decoding):
    no_decoding()
    os.utime(files[0], (1, 1))
    link = files[0].with_name("link.wav")
    link.symlink_to(files[1])
    assert statuses(index.store([*files, link])) == ["unchanged"] * 4
    assert [track.path for track in index.tracks()] == list(map(str, files))


def test_a_changed_file_replaces_its_entry_even_with_its_old_size_and_date(index, files):
    before, identifier = files[0].stat(), index.tracks()[0].identifier
    write(files[0], music(9))
    os.utime(files[0], ns=(before.st_atime_ns, before.st_mtime_ns))
    [outcome] = index.store([files[0]])
    assert (outcome.status, outcome.track.identifier) == ("replaced", identifier)
    assert (found(index, 0), found(index, 9), index.stats().tracks) == ([], [str(files[0])], 3)


def test_a_file_named_twice_is_stored_once(files):
    with Index() as index:
        assert statuses(index.store([files[0], files[0]])) == ["stored", "unchanged"]
        assert found(index, 0) == [str(files[0])]


def test_deleting_needs_no_audio_and_frees_the_space(index, files):
    size = index.stats().size_bytes
    files[0].unlink()
    index.store({files[1]: "b-side"})
    assert len(index.delete([files[0], "b-side", "nothing", ""])) == 2
    assert [found(index, seed) for seed in range(3)] == [[], [], [str(files[2])]]
    assert index.stats().size_bytes < size
    assert index.delete(str(files[2].parent)[:-1]) == []
    assert len(index.delete(files[2].parent)) == 1
    assert list(index.folder.glob("*.segment")) == []


def test_relocate_and_prune_follow_a_library(index, files, tmp_path, no_decoding):
    no_decoding()
    moved = files[0].parent.rename(tmp_path / "moved")
    assert index.relocate(tmp_path / "mus", moved) == []
    assert len(index.relocate(tmp_path / "music", moved)) == 3
    assert found(index, 1) == [str(moved / "1.wav")]
    assert statuses(index.store(sorted(moved.iterdir()))) == ["unchanged"] * 3
    with pytest.raises(EarbenchError, match="already stored"):
        index.relocate(moved / "0.wav", moved / "1.wav")
    index.store_samples("from memory", music(5), RATE)
    (moved / "1.wav").unlink()
    assert [track.path for track in index.prune()] == [str(moved / "1.wav")]
    assert [Path(track.path).name for track in index.tracks()] == ["0.wav", "2.wav", "from memory"]


def test_segments_are_merged_and_an_open_reader_follows(tmp_path):
    with Index(tmp_path) as writer, Index(tmp_path) as reader:
        for seed in range(14):
            writer.store_samples(str(seed), cut(music(seed % 8), 0, 10), RATE)
            assert str(seed) in found(reader, seed % 8)
            assert len(list(tmp_path.glob("*.segment"))) == reader.stats().segments <= 2
        writer.delete(["8"])
        assert found(reader, 0) == ["0"]
        writer.clear()
        assert (found(reader, 1), reader.stats().tracks) == ([], 0)


def test_while_one_writes_a_reader_works_and_a_second_writer_waits(index, files):
    with closing(sqlite3.connect(index.folder / "catalogue.sqlite")) as first:
        first.execute("BEGIN IMMEDIATE")
        first.execute("DELETE FROM tracks")
        second = threading.Thread(target=index.store_samples, args=("late", music(4), RATE))
        second.start()
        with Index(index.folder) as reader:
            assert found(reader, 0) == [str(files[0])]
        second.join(0.5)
        assert second.is_alive()
    second.join()
    assert found(index, 4) == ["late"]


@pytest.mark.parametrize(
    "make_pool",
    [lambda: ThreadPoolExecutor(3), lambda: ProcessPoolExecutor(2, get_context("spawn"))],
)
def test_any_executor_gives_the_same_results(index, files, tmp_path, make_pool):
    with make_pool() as pool, Index(tmp_path / "other") as other:
        assert statuses(other.store([*files, tmp_path], executor=pool)) == ["stored"] * 3 + [
            "failed"
        ]
        assert list(pool.map(other.query, files)) == [index.query(file) for file in files]


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) * 2 // 3] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("*.segment", flip),
        ("*.segment", Path.unlink),
        ("*.segment", lambda path: os.truncate(path, 0)),
        ("*.segment", lambda path: os.truncate(path, 1000)),
        ("*.sqlite", Path.unlink),
        ("*.sqlite", lambda path: os.truncate(path, 0)),
        ("*.sqlite", lambda path: os.truncate(path, 3000)),
        ("*.sqlite", lambda path: path.write_bytes(b"rubbish" * 999)),
    ],
)
def test_a_damaged_index_is_refused_by_name_until_it_is_cleared(index, files, name, damage):
    index.close()
    [path] = index.folder.glob(name)
    damage(path)
    (index.folder / "notes.md").touch()
    with pytest.raises(EarbenchError, match=f"{path}: the index is damaged"):
        Index(index.folder)
    clear_index(index.folder)
    with Index(index.folder) as fresh:
        assert statuses(fresh.store(files)) == ["stored"] * 3
    assert (index.folder / "notes.md").exists()


def test_damage_in_a_segment_too_large_to_check_is_named_when_met(index, monkeypatch):
    monkeypatch.setattr(storage, "_LARGEST_CHECKED_BYTES", 0)
    [path] = index.folder.glob("*.segment")
    with path.open("r+b") as file:
        file.seek(100)
        file.write(np.random.default_rng(0).bytes(3000))
    with Index(index.folder) as reader, pytest.raises(EarbenchError, match=f"{path}: .* damaged"):
        found(reader, 0)


def test_a_newer_index_is_refused_and_left_alone(index):
    with closing(sqlite3.connect(index.folder / "catalogue.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 3")
    for use in (Index, clear_index):
        with pytest.raises(EarbenchError, match=r"catalogue.sqlite: .* version 3, from a newer"):
            use(index.folder)
    assert list(index.folder.glob("*.segment"))


@pytest.mark.parametrize("version", [1, 2])
def test_an_index_and_a_cache_of_each_format_version_still_work(tmp_path, version):
    """They hold `music(0)` and `music(1)`. Never remake them: users' files cannot be remade."""
    pinned = Path(__file__).parent / f"version-{version}"
    with Index(shutil.copytree(pinned / "index", tmp_path / "index"), create=False) as index:
        assert (found(index, 0), index.stats().format_version) == (["/music/0.wav"], version)
        assert statuses(index.store_cached([pinned / "cache"])) == ["stored"]
        index.store_samples("/music/2.wav", music(2), RATE)
        # Old and new tracks now share a segment.
        assert (index.stats().segments, index.stats().format_version) == (1, 2)
        index.verify()
        for seed in range(3):
            for effect in ("trim 9 2", "trim 9 8 speed 1.07", "trim 9 8 pitch -400"):
                [match] = index.query_samples(sox(music(seed), effect), RATE)
                assert (match.path, match.reference_start) == (
                    f"/music/{seed}.wav",
                    pytest.approx(9, abs=0.1),
                )


def test_a_cached_fingerprint_of_version_1_is_made_again_from_its_recording(files, tmp_path):
    cache_fingerprints(files[:1], tmp_path / "cache")
    [path] = (tmp_path / "cache").iterdir()
    cached = extraction.read_cached(path)
    older = replace(cached, fingerprint=replace(cached.fingerprint, extra=None))
    extraction.write_cached(path, older)
    assert statuses(cache_fingerprints(files[:1], tmp_path / "cache")) == ["stored"]
    assert len(extraction.read_cached(path).fingerprint.extra) == len(cached.fingerprint.extra)


def test_cached_fingerprints_are_stored_without_their_audio(files, tmp_path, no_decoding):
    cache = tmp_path / "cache"
    assert statuses(cache_fingerprints({files[0]: "a", files[1]: None}, cache)) == ["stored"] * 2
    no_decoding()
    assert statuses(cache_fingerprints([files[1]], cache)) == ["unchanged"]
    shutil.rmtree(files[0].parent)
    with Index() as index:
        assert statuses(index.store_cached([cache])) == ["stored"] * 2
        assert statuses(index.store_cached([cache])) == ["unchanged"] * 2
        assert index.query_samples(music(0), RATE)[0].identifier == "a"


def test_a_stale_cache_does_not_replace_a_newer_entry(index, files, tmp_path):
    cache_fingerprints(files[:1], tmp_path / "cache")
    index.store([write(files[0], music(9))])
    assert statuses(index.store_cached([tmp_path / "cache"])) == ["unchanged"]
    assert found(index, 9) == [str(files[0])]


@pytest.mark.parametrize(
    "damage", [flip, lambda path: os.truncate(path, 0), lambda path: os.truncate(path, 900)]
)
def test_a_damaged_cached_fingerprint_stops_no_others(files, tmp_path, damage):
    cache_fingerprints(files, tmp_path / "cache")
    path = min((tmp_path / "cache").iterdir())
    damage(path)
    with Index() as index:
        outcomes = index.store_cached([tmp_path / "cache"])
    assert statuses(outcomes) == ["failed", "stored", "stored"]
    assert outcomes[0].error.startswith(f"{path}: ")


@pytest.mark.parametrize(
    "change",
    [{"duration": value} for value in (float("inf"), float("nan"), 1e308, 0, -1, None)]
    + [{name: value} for name in ("path", "identifier", "stamp") for value in (7, [], "\ud800")],
    ids=ascii,
)
def test_a_cached_fingerprint_with_impossible_facts_is_refused(tmp_path, change):
    cache_fingerprints([write(tmp_path / "a.wav", music(0, 5))], tmp_path / "cache")
    [path] = (tmp_path / "cache").iterdir()
    with np.load(path) as kept:
        arrays = dict(kept)
    facts = json.loads(arrays["facts"].tobytes())
    (facts if "duration" in change else facts["origin"]).update(change)
    with path.open("wb") as file:
        np.savez(file, **arrays | {"facts": np.frombuffer(json.dumps(facts).encode(), np.uint8)})
    with Index() as index:
        [outcome] = index.store_cached([path])
    assert "it is damaged" in outcome.error


def test_duplicates_are_grouped_and_overlaps_placed(index, files, tmp_path, no_decoding):
    copies = [
        write(tmp_path / "music" / "0 copy.ogg", music(0)),
        write(tmp_path / "music" / "0 padded.flac", np.zeros(5 * RATE), music(0) / 3),
        write(tmp_path / "music" / "1 fast.wav", sox(music(1), "speed 1.04")),
        write(tmp_path / "music" / "medley.wav", music(7), cut(music(2), 10, 22), noise(4)),
        write(tmp_path / "music" / "silence a.wav", np.zeros(RATE)),
        write(tmp_path / "music" / "silence b.wav", np.zeros(RATE)),
    ]
    index.store(copies)
    no_decoding()
    duplicates = index.duplicates()
    assert [[Path(track.path).stem for track in group] for group in duplicates.groups] == [
        ["0 copy", "0 padded", "0"],
        ["1 fast", "1"],
        ["silence a", "silence b"],
    ]
    [part] = [overlap for overlap in duplicates.overlaps if not overlap.is_full]
    assert (part.track.path, part.match.path) == (str(files[2]), str(copies[3]))
    times = part.match.start, part.match.end, part.match.reference_start
    assert times == pytest.approx((10, 22, 30), abs=0.6)


def test_dedup_resumes_and_notices_later_changes(index, files):
    def interrupt(done, total):
        if done == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        index.duplicates(progress=interrupt)
    calls = []
    assert index.duplicates(progress=lambda *counts: calls.append(counts)).groups == []
    assert calls == [(1, 1)]
    index.store_samples("copy", music(0), RATE)
    assert len(index.duplicates([files[0]]).groups) == 1
    assert index.duplicates([files[1]]).groups == []
    index.delete(["copy"])
    assert index.duplicates().overlaps == []
