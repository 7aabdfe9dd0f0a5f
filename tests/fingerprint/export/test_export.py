"""`earbench fingerprint export`, which needs no compiler."""

import os
import resource
import struct
import zlib
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from synthetic_music import RATE, music, noise

from earbench.commands.fingerprint.exporting import ExportOptions, export_kit
from earbench.errors import EarbenchError
from earbench.fingerprint import Index
from earbench.fingerprint.analysis.peaks import Peaks
from earbench.fingerprint.export.folder import SOURCES
from earbench.fingerprint.export.index_file import NamedPeaks, index_file
from earbench.fingerprint.export.tracks import read_tracks, short_names

VERSION_1 = Path(__file__).parent / "version-1" / "index.bin"


def parse(content):
    """Read the tracks of an index.bin by the layout that index.c gives."""
    magic, version, checksum, *counts = struct.unpack_from("<8s6I", content)
    assert (magic, version, checksum) == (b"EBLISTEN", 1, zlib.crc32(content[16:]))
    rows = np.frombuffer(content, "<u4", 3 * counts[0], 32).reshape(-1, 3)
    packed = np.frombuffer(content, "<u4,<u2", counts[1], 32 + rows.nbytes)
    peaks = Peaks(1.0 * (packed["f0"] & 0xFFFFFF), 1.0 * packed["f1"], packed["f0"] >> 24)
    names, ends = content[-counts[3] :], [*rows[1:, 0], counts[1]]
    return [
        NamedPeaks(names[at:].split(b"\0")[0].decode(), duration_ms / 1000, peaks[first:end])
        for (first, duration_ms, at), end in zip(rows, ends, strict=True)
    ]


def names_in(folder):
    return [track.name for track in parse((folder / "index.bin").read_bytes())]


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def export(tmp_path):
    with Index(tmp_path / "index") as index:
        for seed, name in enumerate(["rock/1.wav", "jazz/1.wav", "jazz/2.wav"]):
            index.store_samples(f"/home/ann/secret/{name}", music(seed, 5), RATE)

    def run(*items, **options):
        options = {"index": tmp_path / "index", "output": tmp_path / "kit"} | options
        return export_kit(ExportOptions(items, **options))

    return run


def test_the_file_holds_the_stored_peaks(stored):
    tracks = read_tracks(stored)
    for ours, read in zip(tracks, parse(index_file(tracks)), strict=True):
        assert (read.name, read.duration) == (ours.name, 30)
        assert len(read.peaks) > 200
        for field in ("time", "pitch", "level"):
            assert np.array_equal(getattr(read.peaks, field), getattr(ours.peaks, field))


def test_the_same_peaks_still_give_the_file_of_version_1():
    assert index_file(parse(VERSION_1.read_bytes())) == VERSION_1.read_bytes()


def test_a_full_disk_leaves_the_old_kit_whole(export, earbench, tmp_path):
    export("/home/ann/secret/rock", c_array=True)
    before = snapshot(tmp_path / "kit")
    # The new index.bin fits within this, and its C array does not.
    room = len(index_file(read_tracks(tmp_path / "index"))) + 100
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))
    words = ["fingerprint", "export", "--index", "index", "--output", "kit"]
    assert "kit: cannot write" in earbench(*words, code=2, preexec_fn=limit).stderr
    assert snapshot(tmp_path / "kit") == before


def test_a_kit_gives_away_no_more_folders_than_tell_its_tracks_apart(export, tmp_path):
    export(c_array=True)
    assert names_in(tmp_path / "kit") == ["rock/1.wav", "jazz/1.wav", "2.wav"]
    for content in snapshot(tmp_path / "kit").values():
        assert b"secret" not in content
        assert os.fsencode(tmp_path) not in content
    export(full_paths=True)
    assert names_in(tmp_path / "kit")[0] == "/home/ann/secret/rock/1.wav"


def test_a_path_that_ends_another_keeps_its_own_name():
    assert short_names(["/a/1.wav", "/b/a/1.wav", "1.wav"]) == ["/a/1.wav", "b/a/1.wav", "1.wav"]


def test_items_choose_tracks_and_an_unknown_one_writes_nothing(export, tmp_path):
    with pytest.raises(EarbenchError, match="blues: this is not in the index"):
        export("/home/ann/secret/jazz", "blues")
    assert not (tmp_path / "kit").exists()
    assert export("/home/ann/secret/jazz").tracks == 2
    assert names_in(tmp_path / "kit") == ["1.wav", "2.wav"]


@pytest.mark.parametrize("name", ["Makefile", "README.md", "index.bin", "web/index.html"])
def test_a_users_file_is_kept_and_nothing_is_written(export, tmp_path, name):
    own = tmp_path / "kit" / name
    own.parent.mkdir(parents=True)
    own.write_text("mine")
    with pytest.raises(EarbenchError, match=f"{name} exists and is not .* Choose another folder"):
        export()
    assert snapshot(tmp_path / "kit") == {own: b"mine"}


def test_an_edited_source_is_kept(export, tmp_path):
    export()
    with (tmp_path / "kit/listen.c").open("a") as file:
        file.write("/* mine */\n")
    before = snapshot(tmp_path / "kit")
    with pytest.raises(EarbenchError, match=r"listen\.c exists and is not an unchanged file"):
        export("/home/ann/secret/jazz")
    assert snapshot(tmp_path / "kit") == before


def test_a_kit_from_another_machine_is_renewed_with_every_copy_of_its_index(
    export, tmp_path, monkeypatch
):
    export(c_array=True)
    kit = tmp_path / "kit"
    (kit / "web/index.bin").write_bytes((kit / "index.bin").read_bytes())
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "elsewhere"))
    exported = export("/home/ann/secret/rock")
    assert names_in(kit) == names_in(kit / "web") == ["1.wav"]
    assert f"earbench_index_size = {exported.index_bytes};" in (kit / "index_array.c").read_text()


def test_a_kit_has_every_source_of_the_package(export, tmp_path):
    export()
    shipped = {x.relative_to(SOURCES) for x in snapshot(SOURCES) if not x.name.startswith(".")}
    written = {path.relative_to(tmp_path / "kit") for path in snapshot(tmp_path / "kit")}
    assert written == shipped | {Path("index.bin")}


def test_a_missing_empty_or_damaged_index_is_refused(export, tmp_path):
    with pytest.raises(EarbenchError, match="there is no index here"):
        export(index=tmp_path / "none")
    Index(tmp_path / "empty").close()
    with pytest.raises(EarbenchError, match="nothing to export"):
        export(index=tmp_path / "empty")
    segment = next((tmp_path / "index").glob("*.segment"))
    segment.write_bytes(segment.read_bytes()[:-9] + b"damaged!!")
    with pytest.raises(EarbenchError, match="damaged"):
        export()
    assert not (tmp_path / "kit").exists()


def test_a_track_too_long_for_the_format_is_refused():
    with pytest.raises(EarbenchError, match="week: the listener takes tracks of up to 149 hours"):
        index_file([NamedPeaks("week", 7 * 24 * 3600, Peaks.join([]))])


@pytest.mark.slow
def test_the_command_reports_and_warns_of_silence(earbench, tmp_path):
    with Index(tmp_path / "index") as index:
        index.store_samples(os.fsdecode(b"/caf\xe9.wav"), music(0, 6), RATE)
        index.store_samples("/hush.wav", noise(6, 0), RATE)
    done = earbench("fingerprint", "export", "--index", "index", "--output", "my kit")
    assert "1 silent track can never match, such as hush.wav" in done.stderr
    assert "Exported 2 tracks (0.2 minutes, 1 kB) to my kit." in done.stderr
    assert "make -C 'my kit' listen" in done.stderr
    assert names_in(tmp_path / "my kit") == ["caf\ufffd.wav", "hush.wav"]
