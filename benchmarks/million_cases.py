"""A season of recordings through `test`, `report`, `compare` and exports: memory, time and disk.

    python benchmarks/million_cases.py [--cases N] [--tools N] [--expect] [--folder PATH]

Each recording is a short WAV file with a row in the label table of its night or, with `--expect`,
with one written expectation. Each tool is a Python function that misses its own share of them.
Memory is the peak sum of the proportional set sizes of the command and all of its children, which
counts a page that forked workers share once. A million cases need about 8 GB of disk.
"""

import argparse
import io
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import soundfile
from side_by_side import EARBENCH, report, report_load

RECORDINGS_A_NIGHT = 500
COMMANDS = (
    "test suite.yml",
    "report season --output report.html",
    "compare season season",
    "runs export season --output run.json",
    "runs export season --output run.xml",
)
DETECTOR = """
def detect(samples, sample_rate, miss_every):
    is_missed = round(samples[0] * 32768) % miss_every == 0
    return [] if is_missed else [{"start": 0.01, "end": 0.04, "label": "owl", "score": 0.9}]
"""
TOOL = "  tool{0}: {{python: 'detector.py:detect', config: {{miss_every: {1}}}}}\n"
SUITE = "test_suites:\n  season:\n    {}\n    require: {{recall: '>0.5'}}\n"
TABLES = "include_tests: [{from: 'labels/*.csv', audio: audio, exhaustive: true}]"
EXPECTATIONS = "tests: [{file: 'audio/**/*.wav', expect: [{label: owl, time: [0.01, 0.04]}]}]"


def write_season(folder: Path, recordings: int, tools: int, tests: str) -> None:
    # A recording's samples are its number within the night.
    sounds = [io.BytesIO() for _ in range(RECORDINGS_A_NIGHT)]
    for number, sound in enumerate(sounds):
        soundfile.write(sound, np.full(400, number, np.int16), 8000, format="WAV")
    (folder / "labels").mkdir(parents=True)
    for night, first in enumerate(range(0, recordings, RECORDINGS_A_NIGHT)):
        (audio := folder / "audio" / f"night{night}").mkdir(parents=True)
        names = [f"{x:07}.wav" for x in range(first, min(first + RECORDINGS_A_NIGHT, recordings))]
        for name, sound in zip(names, sounds, strict=False):
            (audio / name).write_bytes(sound.getvalue())
        rows = "".join(f"{name},0.01,0.04,owl\n" for name in names)
        (folder / "labels" / f"night{night}.csv").write_text(f"file,start,end,label\n{rows}")
    (folder / "detector.py").write_text(DETECTOR)
    entries = "".join(TOOL.format(number, 10 + number) for number in range(tools))
    (folder / "suite.yml").write_text(f"tools:\n{entries}{SUITE.format(tests)}")


def peak_bytes_and_time(words: str, folder: Path) -> tuple[int, float]:
    started, peak = time.perf_counter(), 0
    process = psutil.Popen([EARBENCH, *words.split()], cwd=folder, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        with suppress(psutil.Error):
            tree = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_full_info().pss for each in tree))
        time.sleep(min(1, (time.perf_counter() - started) / 50))
    # A missed expectation fails its case.
    if process.returncode > 1:
        raise SystemExit(f"`earbench {words}` ended with {process.returncode}.")
    return peak, time.perf_counter() - started


def measure(folder: Path, recordings: int, tools: int, tests: str) -> Iterator[tuple[int, float]]:
    write_season(folder, recordings, tools, tests)
    for words in COMMANDS:
        yield peak_bytes_and_time(words, folder)
        if words == COMMANDS[0]:
            peak_bytes_and_time("runs name last season", folder)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--cases", type=int, default=1_000_000)
parser.add_argument("--tools", type=int, default=5)
parser.add_argument("--expect", action="store_true", help="written expectations, not label tables")
parser.add_argument("--folder", type=Path, help="where to work, which should not be a RAM disk")
given = parser.parse_args()
recordings, tests = given.cases // given.tools, EXPECTATIONS if given.expect else TABLES
cases, few = recordings * given.tools, 200

report_load()
print(f"{cases:,} cases: {recordings:,} recordings and {given.tools} tools")
with tempfile.TemporaryDirectory(dir=given.folder) as temporary:
    # A small run shows what the commands take whatever their size.
    small = list(measure(Path(temporary, "small"), few, given.tools, tests))
    large = measure(Path(temporary, "large"), recordings, given.tools, tests)
    for words, (least, _), (peak, seconds) in zip(COMMANDS, small, large, strict=True):
        each = (peak - least) / (cases - few * given.tools)
        figure = f"{peak / 1e6:,.0f} MB, {each:,.0f} bytes a case, {seconds:,.0f} s"
        report(f"earbench {words}", figure, "2 GB, and 2 kB a case", peak < 2e9 and each <= 2000)
    on_disk = max(path.stat().st_size for path in Path(temporary).rglob("runs/*.sqlite"))
print(f"On disk: {on_disk / 1e6:,.0f} MB, {on_disk / cases:,.0f} bytes a case")
