import csv
import json
import re
import shutil
from pathlib import Path

import pytest
import soundfile
from exported_kit import require
from pages import ROOT, follow, written
from synthetic_music import RATE, cut, music, noise, write

from earbench.fingerprint import Index


def test_the_radio_tutorial(tmp_path):
    require("make", "clang", "wasm-ld")
    write(tmp_path / "Music" / "ident.wav", music(0, 5))
    with soundfile.SoundFile(tmp_path / "Music" / "song.flac", "w", RATE, 1) as song:
        song.title, song.artist = "Love Theme", "Trio"
        song.write(music(1, 10))
    write(tmp_path / "show.mp3", noise(3), music(0, 5), music(100, 4), music(1, 10))

    follow(ROOT / "docs/tutorials/radio.md", tmp_path)

    with (tmp_path / "log.csv").open(encoding="utf-8-sig") as file:
        header, *rows = (row[:6] for row in csv.reader(file))
    assert header == written("tutorials/radio.md", "text")[0].split()[:6]
    assert rows == [
        ["2026-03-02 06:00:03", "0:00:03", "0:00:08", "0:00:05", "ident", ""],
        ["2026-03-02 06:00:12", "0:00:12", "0:00:22", "0:00:10", "Love Theme", "Trio"],
    ]
    assert (tmp_path / "kit/web/index.bin").read_bytes().endswith(b"ident.wav\0Trio - Love Theme\0")
    assert (tmp_path / "kit/web/listener.wasm").read_bytes().startswith(b"\0asm")


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_the_fingerprinting_page(tmp_path):
    jingle = write(tmp_path / "Music" / "jingle.ogg", cut(music(0), 0, 10))
    copy = write(tmp_path / "Music" / "copy.wav", cut(music(1), 0, 20))
    write(tmp_path / "Music" / "song.flac", cut(music(1), 0, 20))
    write(tmp_path / "broadcast.mp3", noise(4), cut(music(0), 0, 10), noise(3))
    write(tmp_path / "clip.wav", cut(music(1), 5, 15))
    write(tmp_path / "a.mp3", cut(music(2), 0, 5))
    write(tmp_path / "b.flac", cut(music(1), 0, 20))

    commands, kept, suite = follow(ROOT / "docs/guides/fingerprint.md", tmp_path)

    rows = [row for row in csv.reader(commands.splitlines()) if row[0].isdigit()]
    found = {(row[2], row[7]): round(float(row[5]) - float(row[9])) for row in rows}
    assert found["clip.wav", str(copy)] == -5
    assert found["broadcast.mp3", str(jingle)] == found["-", str(jingle)] == 4
    assert f"Duplicates, group 1:\n  {copy}" in commands
    assert re.search(r"Tracks: +3\n", kept)
    assert "1 passed" in suite
    with Index(tmp_path / "my-index", create=False) as index:
        assert [Path(track.path).name for track in index.tracks()] == ["a.mp3", "b.flac"]


def test_the_listeners_page(tmp_path, monkeypatch):
    monkeypatch.setenv("CFLAGS", "-O0")
    require("make", "cc", "ffmpeg")
    write(tmp_path / "jingles" / "news.ogg", cut(music(0), 0, 10))
    write(tmp_path / "radio.mp3", noise(4), cut(music(0), 0, 10), noise(3))

    [printed] = follow(ROOT / "docs/guides/listener.md", tmp_path)

    match = json.loads(printed)
    assert match["label"] == "news.ogg"
    assert (match["start"], match["end"]) == pytest.approx((4, 14), abs=0.3)
