"""Exporting a kit, building its `listen`, and running that on recordings.

Shared by the listener's benchmarks; it measures nothing itself.
"""

import json
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from earbench.commands.fingerprint.exporting import ExportOptions, export_kit
from earbench.fingerprint import Index
from earbench.fingerprint.export.running import write_samples

# This is one line of `listen`'s output.
Match = dict[str, Any]


class Kit:
    """A kit in `folder`, of some tracks of an index or else of all. Labels are whole paths."""

    def __init__(self, index: Path, folder: Path, tracks: Iterable[Path] = ()) -> None:
        self.folder = folder.absolute()
        items = [str(track) for track in tracks]
        self.facts = export_kit(ExportOptions(items, index=index, output=folder, full_paths=True))
        self.make("listen")

    def make(self, *words: str) -> subprocess.CompletedProcess[str]:
        """Run the kit's Makefile."""
        command = ["make", "--silent", "-C", str(self.folder), *words]
        return subprocess.run(command, capture_output=True, text=True, check=True)

    def hear(self, raw: Path) -> list[Match]:
        """Return the matches in a file of raw samples, best first."""
        command = [self.folder / "listen", self.folder / "index.bin", raw]
        printed = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        return sorted(map(json.loads, printed.splitlines()), key=lambda match: -match["score"])

    def query(self, recording: Path) -> list[Match]:
        """Return the matches in an audio file, best first."""
        write_samples(recording, self.folder / "query.raw")
        return self.hear(self.folder / "query.raw")

    def answers(self, recordings: Iterable[Path]) -> dict[Path, tuple[Path, float]]:
        """For each recording that matches, return the best track and where in it that begins."""
        bests = ((path, best) for path in recordings for best in self.query(path)[:1])
        return {
            path.absolute(): (Path(x["label"]), x["reference_start"] - x["start"] * x["speed"])
            for path, x in bests
        }


def store_hours(index: Path, tracks: list[Path], hours: float, seed: int) -> list[Path]:
    """Store as many of the tracks as fit in some hours, in a random order, and return those."""
    chosen, room_s = [], hours * 3600
    for number in np.random.default_rng(seed).permutation(len(tracks)):
        if (duration := soundfile.info(tracks[number]).duration) <= room_s:
            chosen.append(tracks[number])
            room_s -= duration
    with Index(index) as opened:
        opened.store(chosen)
    return chosen
