"""`earbench distance --measures distance,signal,stoi` beside a plain loop over the usual libraries.

    python benchmarks/audio_measures.py [PAIRS]

The loop needs auraloss (`pip install auraloss`) and pystoi. It aligns nothing, and has no
intervals, LUFS or second mel distance. Each pair is 5 s of modulated noise at 16 kHz.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import psutil
import soundfile
from side_by_side import EARBENCH, report, report_load

RATE, SECONDS = 16_000, 5
LOOP = """
from pathlib import Path
import auraloss, numpy as np, pystoi, soundfile, soxr, torch

torch.set_num_threads(1)
losses = [auraloss.freq.MultiResolutionSTFTLoss(), auraloss.freq.MelSTFTLoss(16000)]
losses.append(auraloss.time.SISDRLoss())
for path in sorted(Path("references").iterdir()):
    (x, rate), (y, _) = soundfile.read(path), soundfile.read(Path("outputs", path.name))
    tensors = [torch.tensor(side, dtype=torch.float32)[None, None] for side in (y, x)]
    figures = [float(loss(*tensors)) for loss in losses] + [pystoi.stoi(x, y, rate)]
    figures += [np.square(y - x).sum() / np.square(x).sum(), np.abs(y - x).max(), np.abs(y).max()]
    figures += [np.abs(soxr.resample(y, rate, 192000)).max(), (np.abs(y) >= 1).sum(), y.mean()]
"""


def write_pairs(folder: Path, count: int) -> None:
    rng = np.random.default_rng(0)
    syllables = np.abs(np.sin(2 * np.pi * 2 * np.arange(SECONDS * RATE) / RATE))
    for side in ("references", "outputs"):
        (folder / side).mkdir(parents=True)
    for number in range(count):
        clean, hiss = 0.1 * rng.standard_normal((2, SECONDS * RATE))
        soundfile.write(folder / "references" / f"{number}.wav", clean * syllables, RATE)
        soundfile.write(folder / "outputs" / f"{number}.wav", clean * syllables + hiss / 5, RATE)


def costs(command: list[str], folder: Path) -> tuple[float, float, float]:
    """Return the CPU time and the wall time of a command, and the peak of all its memory in MB."""
    before, started, peak = os.times(), time.perf_counter(), 0
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    process = psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, env=environment)
    while process.poll() is None:
        with suppress(psutil.Error):
            tree = [process, *process.children(recursive=True)]
            peak = max(peak, sum(each.memory_full_info().pss for each in tree))
        time.sleep(0.5)
    if process.returncode:
        raise SystemExit(f"{command[0]} ended with {process.returncode}.")
    after = os.times()
    cpu_s = (
        after.children_user + after.children_system - before.children_user - before.children_system
    )
    return cpu_s, time.perf_counter() - started, peak / 1e6


pairs = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
ours = [EARBENCH, "distance", "references", "outputs", "--measures", "distance,signal,stoi"]
report_load()
with tempfile.TemporaryDirectory() as temporary:
    small, large = Path(temporary, "small"), Path(temporary, "large")
    write_pairs(small, pairs // 10)
    write_pairs(large, pairs)
    least_mb = costs(ours, small)[2]
    cpu_s, wall_s, peak_mb = costs(ours, large)
    report("Cores in use", f"{cpu_s / wall_s:.2f} for {wall_s:.0f} s", "both", cpu_s > 1.5 * wall_s)
    memory = f"{least_mb:.0f} MB for {pairs // 10} pairs, {peak_mb:.0f} MB for {pairs}"
    report("Memory", memory, "flat", peak_mb < 1.25 * least_mb)
    if not find_spec("auraloss"):
        raise SystemExit("auraloss is not installed, so the plain loop was not run.")
    loop_s = costs([sys.executable, "-c", LOOP], large)[0]
    figure = f"{cpu_s:.0f} s against {loop_s:.0f} s, {cpu_s / loop_s:.2f}×"
    report("CPU time", figure, "at most the loop's", cpu_s <= loop_s)
