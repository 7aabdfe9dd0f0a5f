"""Running earbench's fingerprinter and its peers as a user would, each with a private index.

Shared by the fingerprinter's benchmarks; it measures nothing itself.
"""

import csv
import json
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from fingerprint_queries import Query
from fingerprint_waveforms import RATE, SHARED_SOUND_Z, likeness
from scipy.signal import fftconvolve
from side_by_side import EARBENCH, report

from earbench.audio import read_audio
from earbench.tools.identifiers.presets import PRESETS

NEAR_S = 0.1
# Two places of a track are true repeats if their waveforms correlate this well.
REPEAT_CORRELATION = 0.9
_REPEAT_RATE = 4000

# For each query file, the best match's track, and where in it the query begins.
Answers = dict[Path, tuple[Path, float]]


@dataclass(frozen=True)
class Cost:
    """What a command took, its child processes included."""

    cpu_s: float
    wall_s: float
    output: str


class Program:
    """A fingerprinter whose index is under `folder`."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.index = folder / "index"
        folder.mkdir(parents=True, exist_ok=True)
        # An installed package has its bytecode compiled, whatever this shell says.
        self._environment = os.environ | {"PYTHONPYCACHEPREFIX": str(folder.parent / "bytecode")}
        self._environment.pop("PYTHONDONTWRITEBYTECODE", None)

    def words(self, command: str, threads: int) -> list[str]:
        """Return how a command begins."""
        return [
            EARBENCH,
            "fingerprint",
            command,
            "--index",
            str(self.index),
            "--threads",
            str(threads),
        ]

    def run(
        self, command: str, *items: object, threads: int = 1, wrapper: tuple[str, ...] = ()
    ) -> Cost:
        """Run a command to its end."""
        words = [*wrapper, *self.words(command, threads), *map(str, items)]
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            began = time.perf_counter()
            child = subprocess.Popen(words, stdout=output, stderr=errors, env=self._environment)
            _, status, usage = os.wait4(child.pid, 0)
            wall_s, child.returncode = time.perf_counter() - began, status
            output.seek(0)
            errors.seek(0)
            if status:
                raise SystemExit(f"{' '.join(words[:4])} failed: {errors.read()[-500:]}")
            return Cost(usage.ru_utime + usage.ru_stime, wall_s, output.read())

    def peak_mb(self, command: str, *items: object) -> float:
        """Measure by GNU time, since a child of this process would inherit this one's peak."""
        figure = self.folder / "peak"
        self.run(command, *items, wrapper=("time", "-f", "%M", "-o", str(figure)))
        return int(figure.read_text()) * 1024 / 1e6

    def answers(self, queries: list[Query]) -> tuple[Answers, Cost]:
        """Run all queries in one batch."""
        listing = self.folder / "queries.txt"
        listing.write_text("".join(f"{query.path.absolute()}\n" for query in queries))
        cost = self.run("query", listing)
        answers: Answers = {}
        for row in csv.reader(cost.output.splitlines()):
            if row[0].strip().isdigit() and row[7].strip():
                start, stop, reference_start, reference_stop = map(float, row[5:7] + row[9:11])
                speed = (reference_stop - reference_start) / (stop - start) if stop > start else 1
                answer = Path(row[7].strip()), reference_start - start * speed
                answers.setdefault(Path(row[2].strip()), answer)
        return answers, cost

    def empty(self) -> None:
        """Start again with nothing stored."""
        shutil.rmtree(self.index, ignore_errors=True)
        self.index.mkdir()

    def index_bytes(self) -> int:
        """Return the size of the index's files."""
        return sum(path.stat().st_size for path in self.index.iterdir())


class Olaf(Program):
    """The `olaf` on PATH."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self._environment["HOME"] = str(folder)
        settings = {"db_folder": f"{self.index}/", "cache_folder": f"{folder}/cache/"}
        (folder / ".olaf").mkdir(exist_ok=True)
        (folder / ".olaf" / "olaf_config.json").write_text(json.dumps(settings))
        self.empty()

    @classmethod
    def find(cls, folder: Path) -> "Olaf | None":
        """Return it, or say that it is absent."""
        if shutil.which("olaf") and shutil.which("ffmpeg"):
            return cls(folder)
        print("olaf or ffmpeg is not on PATH, so nothing is compared with Olaf.")
        return None

    def words(self, command: str, threads: int) -> list[str]:
        """Return how a command begins."""
        return ["olaf", command]


class Peer(Program):
    """Panako or audfprint on PATH, with the commands of its preset."""

    def __init__(self, folder: Path, name: str) -> None:
        super().__init__(folder)
        self._name, self._preset = name, PRESETS[name]
        self.empty()

    @classmethod
    def find(cls, folder: Path, name: str) -> "Peer | None":
        """Return it, or say that it is absent."""
        if shutil.which(name):
            return cls(folder, name)
        print(f"{name} is not on PATH, so nothing is compared with it.")
        return None

    def words(self, command: str, threads: int) -> list[str]:
        """Return how a command begins. Everything must be stored at once."""
        commands = self._preset.commands
        template = commands.get("create" if command == "store" else command, commands[command])
        return [self._name, *(w.format(index=self.index) for w in template.split()[:-1])]

    def answers(self, queries: list[Query]) -> tuple[Answers, Cost]:
        """Run all queries in one batch."""
        cost = self.run("query", *(query.path.absolute() for query in queries))
        answers: Answers = {}
        for row in re.finditer(self._preset.result_regex, cost.output, re.MULTILINE):
            answer = Path(row["label"]), float(row["reference_start"]) - float(row["start"])
            answers.setdefault(Path(row["file"]), answer)
        return answers, cost


def judge(queries: list[Query], answers: Answers) -> dict[str, dict[str, int]]:
    """Count each condition's outcomes."""
    counts: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
    tracks = {query.track.stem: query.track for query in queries}
    for query in queries:
        answer = answers.get(query.path.absolute())
        if not query.is_stored and answer:
            track = tracks.get(answer[0].stem)
            is_shared = track and _shares_sound(query, track, answer[1])
            outcome = "shared sound" if is_shared else "false alarm"
        elif not query.is_stored:
            outcome = "rejected"
        elif answer is None:
            outcome = "missed"
        elif answer[0].stem != query.track.stem:
            track = tracks.get(answer[0].stem)
            is_shared = track and _shares_sound(query, track, answer[1])
            outcome = "track with the same sound" if is_shared else "wrong track"
        elif abs(answer[1] - query.start) <= NEAR_S or _is_repeat(query, answer[1]):
            outcome = "found"
        else:
            outcome = "wrong place"
        counts[query.condition][outcome] += 1
    return counts


def report_false_alarms(counts: dict[str, dict[str, int]]) -> None:
    """Report the matches of unrelated queries, and beside them those that were not unrelated."""
    alarms, rejected, shared = (
        sum(outcomes[name] for outcomes in counts.values())
        for name in ("false alarm", "rejected", "shared sound")
    )
    share, total = alarms / (alarms + rejected), alarms + rejected + shared
    print(f"negatives that matched: {alarms + shared} of {total}, {(alarms + shared) / total:.2%}")
    figure = f"{alarms} of {total - shared}, {share:.2%}, without {shared} that hold a stored sound"
    report("false alarms", figure, "at most 0.5%", share <= 0.005)


def _shares_sound(query: Query, track: Path, start: float) -> bool:
    ours = _waveform(query.track, RATE)[round(query.start * RATE) :][: query.seconds * RATE]
    return likeness(ours, _waveform(track, RATE), start) > SHARED_SOUND_Z


def _is_repeat(query: Query, start: float) -> bool:
    samples = _waveform(query.track, _REPEAT_RATE)
    length, slack = query.seconds * _REPEAT_RATE, round(NEAR_S * _REPEAT_RATE)
    true = samples[round(query.start * _REPEAT_RATE) :][:length]
    other = samples[max(0, round(start * _REPEAT_RATE) - slack) :][: length + 2 * slack]
    if len(other) < length:
        return False
    products = fftconvolve(other, true[::-1], "valid")
    best = other[products.argmax() :][:length]
    return bool(products.max() >= REPEAT_CORRELATION * np.linalg.norm(true) * np.linalg.norm(best))


@cache
def _waveform(track: Path, rate: int) -> np.ndarray:
    return read_audio(track, sample_rate=rate).samples
