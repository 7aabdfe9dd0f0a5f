"""The report of a run of 10,000 cases that all fail: its size, and the time that it takes to open.

Needs chromium on PATH.
"""

import os
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile
from playwright.sync_api import sync_playwright
from side_by_side import report, report_load

from earbench import run_suite, write_report

RECORDINGS = 5000
SUITE = """
tools:
  one: {results: one.csv}
  two: {results: two.csv}
test_suites:
  many:
    include_tests: [{from: truth.csv, exhaustive: true}]
"""
QUIET = "--disable-quic --disable-background-networking --disable-component-update --disable-sync"

report_load()
with tempfile.TemporaryDirectory() as temporary:
    folder = Path(temporary)
    os.environ["EARBENCH_HOME"] = str(folder / "home")
    rng = np.random.default_rng(0)
    # Noise makes the largest pictures.
    soundfile.write(folder / "0.wav", rng.normal(0, 0.1, 10 * 22050), 22050)
    for number in range(1, RECORDINGS):
        (folder / f"{number}.wav").hardlink_to(folder / "0.wav")
    for name, starts in {"truth": (1, 4), "one": (1, 7), "two": (6, 8)}.items():
        rows = (
            f"{number}.wav,{start},{start + 1},species {number % 40},{rng.random():.3f}"
            for number in range(RECORDINGS)
            for start in starts
        )
        (folder / f"{name}.csv").write_text("\n".join(["file,start,end,label,score", *rows]))
    (folder / "suite.yml").write_text(SUITE)
    run = run_suite(folder / "suite.yml")
    assert [case.status for case in run.cases] == ["failed"] * 2 * RECORDINGS
    began = time.process_time()
    write_report(run, page := folder / "report.html")
    print(f"written in {time.process_time() - began:.1f} s of CPU")
    megabytes = page.stat().st_size / 1e6
    report("size", f"{megabytes:.1f} MB", "under 25 MB", megabytes < 25)
    if not (chromium := shutil.which("chromium")):
        raise SystemExit("chromium is not on PATH, so opening was not timed.")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET.split())
        taken = []
        for _ in range(3):
            tab = browser.new_page()
            began = time.perf_counter()
            tab.goto(page.as_uri())
            tab.evaluate("new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))")
            taken.append(time.perf_counter() - began)
            tab.close()
    report("loaded and drawn", f"{np.median(taken):.2f} s", "3 s", np.median(taken) <= 3)
