"""The C listener's memory, size and work on an emulated Cortex-M4, and its speed as WebAssembly.

python benchmarks/listener_costs.py MUSIC [--arm-cc arm-none-eabi-gcc]

It plays five minutes of stored music, other music and stored music in noise, at 16 kHz. The
Cortex-M4 is qemu's mps2-an386, and the code is built with -O2. RAM is all static data and the
deepest that the stack went, and does not depend on the length of the stream. Flash includes the
start-up code and the example. Speeds are in CPU time.

It needs clang, lld, qemu-system-arm and chromium.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from fingerprint_queries import split
from listener_kit import Kit, Match, store_hours
from playwright.sync_api import sync_playwright
from side_by_side import report, report_load

from earbench.audio import read_audio
from earbench.fingerprint.export.running import SAMPLE_RATE

PART_S = 20
PARTS = 15
PREPARE = """async () => {
  const { Listener } = await import("./listener.js");
  const load = async (name) => (await fetch(name)).arrayBuffer();
  window.listener = await Listener.create(await load("listener.wasm"), await load("index.bin"));
  window.samples = new Int16Array(await load("stream.raw"));
}"""
HEAR = "[...listener.hear(samples), ...listener.finish()].filter((match) => !match.ongoing)"


def write_stream(raw: Path, stored: list[Path], others: list[Path]) -> float:
    """Write stored music, other music and stored music in white noise by turns."""
    rng = np.random.default_rng(0)
    with raw.open("wb") as file:
        for number in range(PARTS):
            tracks = others if number % 3 == 1 else stored
            sound = read_audio(tracks[number % len(tracks)], sample_rate=SAMPLE_RATE).samples
            part = sound[len(sound) // 3 :][: PART_S * SAMPLE_RATE] / 2
            if number % 3 == 2:
                part = part + rng.normal(0, part.std(), len(part))
            file.write((part.clip(-1, 1) * 32767).astype("<i2").tobytes())
    return raw.stat().st_size / 2 / SAMPLE_RATE


def best_first(matches: list[Match]) -> list[Match]:
    return sorted(matches, key=lambda match: -match["score"])


def emulate(kit: Kit, raw: Path, compiler: str | None) -> tuple[list[Match], dict[str, int]]:
    """Return the firmware's matches and its figures."""
    done = kit.make("emulate", f"SAMPLES={raw}", *([f"ARM_CC={compiler}"] if compiler else []))
    figures = {name: int(value) for name, value in re.findall(r"(?m)^(\w+): (\d+)$", done.stderr)}
    return best_first(list(map(json.loads, done.stdout.splitlines()))), figures


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        """Print nothing among the figures."""


def in_chromium(web: Path) -> tuple[list[Match], float]:
    """Return the matches in the folder's stream, and the CPU seconds of the page's thread."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(QuietHandler, directory=web))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with server, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/")
        page.evaluate(PREPARE)
        session = page.context.new_cdp_session(page)
        session.send("Performance.enable")

        def thread_s() -> float:
            metrics = session.send("Performance.getMetrics")["metrics"]
            return next(metric["value"] for metric in metrics if metric["name"] == "ThreadTime")

        began = thread_s()
        matches = page.evaluate(HEAR)
        taken_s = thread_s() - began
        server.shutdown()
    return best_first(matches), taken_s


def on_host(kit: Kit, raw: Path) -> tuple[list[Match], float]:
    """Return the matches, and the CPU seconds that they took."""
    before = os.times()
    matches = kit.hear(raw)
    after = os.times()
    return matches, sum(after[2:4]) - sum(before[2:4])


options = argparse.ArgumentParser(description=__doc__)
options.add_argument("music", type=Path, help="a folder of tracks of 30 s or more")
options.add_argument("--arm-cc", help="another compiler for the Cortex-M4 than clang")
options.add_argument("--hours", type=float, nargs="+", default=[1, 2], help="how much to store")
arguments = options.parse_args()
report_load()
print(subprocess.check_output([arguments.arm_cc or "clang", "--version"], text=True).split("\n")[0])
candidates, others = split(arguments.music, 0)
for hours in arguments.hours:
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        stored = store_hours(folder / "index", candidates, hours, 0)
        kit = Kit(folder / "index", folder / "kit")
        raw = kit.folder / "web" / "stream.raw"
        seconds = write_stream(raw, stored, others)
        print(f"\n{kit.facts.duration / 3600:.2f} hours stored, in {kit.facts.index_bytes:,} bytes")

        expected, host_s = on_host(kit, raw)
        print(
            f"host: {len(expected)} matches in {seconds:.0f} s, {seconds / host_s:.0f}× real time"
        )
        matches, figures = emulate(kit, raw, arguments.arm_cc)
        print(f"Cortex-M4: {figures}")
        ram, flash = figures["static_ram_bytes"] + figures["stack_bytes"], figures["flash_bytes"]
        report("RAM, with the stack", f"{ram:,} bytes", "64,000", ram <= 64_000)
        report("flash", f"{flash:,} bytes", "64,000", flash <= 64_000)
        for which in ("mean", "worst"):
            work = figures[f"instructions_in_{which}_second"] / 1e6
            report(f"{which} second", f"{work:.1f} million instructions", "20", work <= 20)
        report("its matches", str(len(matches)), "those of the host", matches == expected)

        kit.make("web")
        size = (kit.folder / "web" / "listener.wasm").stat().st_size
        report("WebAssembly", f"{size:,} bytes", "under 100,000", size < 100_000)
        matches, web_s = in_chromium(kit.folder / "web")
        report("its speed", f"{seconds / web_s:.0f}× real time", "100×", seconds / web_s >= 100)
        report("its matches", str(len(matches)), "those of the host", matches == expected)
