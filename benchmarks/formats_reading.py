"""Reading annotations: a million events in each common format, many small files, a tiny output.

python benchmarks/formats_reading.py
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from earbench.formats import find_annotation_files, parse_annotations, read_annotations

MOST_MB = 1000
MOST_GROWTH = 15
MOST_TINY_MS = 0.1

RAVEN = "Selection|View|Channel|Begin Time (s)|End Time (s)|Low Freq (Hz)|High Freq (Hz)|Species"
# Each format's header, and its rows for one event. A bar stands for a tab.
FORMATS = {
    "DCASE": ("filename|onset|offset|event_label", "{file}|{start}|{end}|{label}"),
    "Audacity with frequencies": ("", "{start}|{end}|{label}\n\\|1500.5|{high}"),
    "Raven with both views": (
        RAVEN,
        "{n}|Waveform 1|1|{start}|{end}|1500.5|{high}|{label}\n"
        "{n}|Spectrogram 1|1|{start}|{end}|1500.5|{high}|{label}",
    ),
    "JSON Lines": ("", '{{"file": "{file}", "start": {start}, "end": {end}, "label": "{label}"}}'),
}


def write(path, header, row, events):
    row = row.replace("|", "\t")
    with path.open("w") as file:
        print(header.replace("|", "\t"), file=file)
        for n in range(events):
            start, end, high = round(n * 0.37, 6), round(n * 0.37 + 1.5, 6), 2000 + n % 9973 / 4
            names = {"file": f"r{n // 100}.wav", "label": f"class{n % 10}"}
            print(row.format(n=n + 1, start=start, end=end, high=high, **names), file=file)


def read_alone(path, events):
    """Return the CPU seconds that reading takes in a new process, and its peak megabytes."""
    process = subprocess.Popen([sys.executable, __file__, path], stdout=subprocess.PIPE)
    count, seconds = json.load(process.stdout)
    _, _, usage = os.wait4(process.pid, 0)
    if count != events:
        raise SystemExit(f"read {count} events of {events}")
    return seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def timed(job):
    began = time.process_time()
    return job(), time.process_time() - began


def main(folder):
    for name, (header, row) in FORMATS.items():
        figures = []
        for events in (10**5, 10**6):
            write(folder / "large", header, row, events)
            figures.append(read_alone(folder / "large", events))
        (tenth, _), (seconds, megabytes) = figures
        met = megabytes < MOST_MB and seconds <= MOST_GROWTH * tenth
        print(
            f"{name}: {seconds:.1f} s, {megabytes:.0f} MB (target {MOST_MB}), "
            f"{seconds / tenth:.1f}× the time of a tenth (target {MOST_GROWTH}×): "
            f"{'met' if met else 'missed'}",
            flush=True,
        )
    for number in range(10_000):
        write(folder / f"{number}.txt", *FORMATS["Raven with both views"], 10)
    _, seconds = timed(lambda: list(map(read_annotations, find_annotation_files(folder))))
    print(f"10,000 Raven tables of 10 events: {seconds:.1f} s")
    outputs = [f"{n}.5\t{n + 1}.25\tbird\n".encode() for n in range(5000)]
    _, seconds = timed(lambda: [parse_annotations(each, name="stdout") for each in outputs])
    each_ms = 1000 * seconds / len(outputs)
    verdict = "met" if each_ms <= MOST_TINY_MS else "missed"
    print(f"A tool's one-line output: {each_ms:.3f} ms (target {MOST_TINY_MS}): {verdict}")


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(timed(lambda: len(read_annotations(sys.argv[1]).events))))
    else:
        with tempfile.TemporaryDirectory() as scratch:
            main(Path(scratch))
