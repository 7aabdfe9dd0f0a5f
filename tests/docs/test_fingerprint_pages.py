import csv
import json
import re
import shutil
from pathlib import Path

import pytest
from exported_kit import require
from pages import ROOT, follow
from synthetic_music import cut, music, noise, sox, write

from earbench.fingerprint import Index


def seconds(clock):
    hours, minutes, rest = map(float, clock.split(":"))
    return 3600 * hours + 60 * minutes + rest


def test_the_archivists_tutorial(tmp_path, earbench):
    folder = tmp_path / "Music"
    for seed in range(6):
        write(folder / "Albums" / f"{seed}.flac", music(seed))
    write(folder / "Téléchargements" / "七.mp3", noise(1, 0), music(0) / 2)
    write(folder / "Tapes" / "side A.wav", sox(music(1), "speed 1.03"))
    write(folder / "radio edit.wav", cut(music(2), 10, 22))
    write(tmp_path / "mix.mp3", cut(music(3), 5, 25), music(100), sox(music(4), "speed 0.96"))

    described, _, played, kept, _ = follow(ROOT / "docs/tutorials/radio.md", tmp_path)

    assert (described.count("Duplicates, group"), described.count("Overlap:")) == (2, 1)
    with (tmp_path / "duplicates.csv").open(encoding="utf-8") as file:
        pairs = {
            (*sorted(Path(row[side]).name for side in ("query_path", "path")), row["relation"])
            for row in csv.DictReader(file)
        }
    assert pairs == {
        ("0.flac", "七.mp3", "duplicate"),
        ("1.flac", "side A.wav", "duplicate"),
        ("2.flac", "radio edit.wav", "overlap"),
    }
    lines = re.findall(r"  (\S+) to (\S+)  .*/(.*) \(from (\S+),", played)
    assert [(name, list(map(seconds, (a, b, place)))) for a, b, name, place in lines] == [
        ("3.flac", pytest.approx([0, 20, 5], abs=0.5)),
        ("4.flac", pytest.approx([50, 50 + 30 / 0.96, 0], abs=0.5)),
    ]
    assert "speed -4.0%" in played
    assert re.search(r"Tracks: +9\n", kept)
    run = json.loads(earbench("runs", "show", "last", "--format", "json").stdout)
    assert {m["value"] for m in run["measurements"] if m["metric"] == "tpr"} == {1}
    assert "growth" in (tmp_path / "scale.html").read_text().lower()


@pytest.mark.skipif(not shutil.which("ffmpeg"), reason="needs ffmpeg")
def test_the_fingerprinting_page(tmp_path):
    jingle = write(tmp_path / "Music" / "jingle.ogg", cut(music(0), 0, 10))
    copy = write(tmp_path / "Music" / "copy.wav", cut(music(1), 0, 20))
    write(tmp_path / "Music" / "song.flac", cut(music(1), 0, 20))
    write(tmp_path / "broadcast.mp3", noise(4), cut(music(0), 0, 10), noise(3))
    write(tmp_path / "clip.wav", cut(music(1), 5, 15))
    write(tmp_path / "a.mp3", cut(music(2), 0, 5))
    write(tmp_path / "b.flac", cut(music(1), 0, 20))

    commands, suite = follow(ROOT / "docs/guides/fingerprint.md", tmp_path)

    rows = [row for row in csv.reader(commands.splitlines()) if row[0].isdigit()]
    found = {(row[2], row[7]): round(float(row[5]) - float(row[9])) for row in rows}
    assert found["clip.wav", str(copy)] == -5
    assert found["broadcast.mp3", str(jingle)] == found["-", str(jingle)] == 4
    assert f"Duplicates, group 1:\n  {copy}" in commands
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
