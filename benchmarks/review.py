"""How soon `earbench review` is ready for a season, and how soon a clip of a long FLAC appears.

A million detections of 100 labels lie in 10,000 recordings, which are links to one 10-hour FLAC.
"""

import json
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import numpy as np
import soundfile
from side_by_side import EARBENCH, report, report_load

RATE, HOURS = 16_000, 10
RECORDINGS, DETECTIONS = 10_000, 1_000_000


def write_season(folder):
    rng = np.random.default_rng(0)
    minute = rng.normal(0, 0.01, 60 * RATE)
    with soundfile.SoundFile(folder / "long.flac", "w", RATE, 1) as file:
        for _ in range(60 * HOURS):
            file.write(minute)
    for number in range(RECORDINGS):
        path = folder / f"audio/site{number % 50}/{number}.flac"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.hardlink_to(folder / "long.flac")
    recording = np.arange(DETECTIONS) * RECORDINGS // DETECTIONS
    start = 3 * rng.integers(5500, 6500, DETECTIONS)
    label, score = rng.integers(100, size=DETECTIONS), rng.uniform(0.1, 1, DETECTIONS)
    np.savetxt(
        folder / "detections.csv",
        np.transpose([recording % 50, recording, start, start + 3, label, score, label]),
        "site%d/%d.flac,%.1f,%.1f,0.0,8000.0,Species %d,%.4f,code%d",
        header="file,start,end,low,high,label,score,Species Code",
        comments="",
    )


def measure(folder):
    command = [EARBENCH, "review", "detections.csv", "--audio", "audio"]
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.PIPE, text=True) as server:
        root, query = server.stdout.readline().strip().split("?")

        def ask(path):
            with build_opener(ProxyHandler({})).open(f"{root}{path}?{query}") as answer:
                return answer.read()

        ask("labels")
        items = json.loads(ask("labels/0"))
        ready_s, clips_ms = time.perf_counter() - started, []
        for item in items[:30]:
            started = time.perf_counter()
            for part in ("picture", "sound"):
                ask(f"items/{item['id']}/{part}")
            clips_ms.append(1000 * (time.perf_counter() - started))
        status = Path(f"/proc/{server.pid}/status").read_text()
        server.terminate()
    return ready_s, int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6, clips_ms


def main():
    report_load()
    with tempfile.TemporaryDirectory() as scratch:
        write_season(Path(scratch))
        ready_s, megabytes, clips_ms = measure(Path(scratch))
    report("Ready", f"{ready_s:.1f} s", "under 5 s", ready_s < 5)
    report("Peak memory", f"{megabytes:.0f} MB", "under 500 MB", megabytes < 500)
    figures = f"first {clips_ms[0]:.0f} ms, median {np.median(clips_ms):.0f} ms"
    report("A clip's picture and sound", figures, "under 200 ms", max(clips_ms) < 200)


if __name__ == "__main__":
    main()
