"""Scoring beside sed_eval, in CPU time, with reading included and start-up left out.

    python benchmarks/scoring_speed.py [DESED_FOLDER]

The folder holds dcase2019t4_gt.csv and baseline_0.5.csv, from the examples of psds_eval.
"""

import os

# As the command does.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import csv
import sys
import tempfile
import time
from collections import defaultdict
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np

from earbench.commands.score.run import score
from earbench.scoring import Scoring

# sed_eval imports this and never uses it here, and setuptools no longer has it.
sys.modules.setdefault("pkg_resources", ModuleType("pkg_resources"))
sed_eval = import_module("sed_eval")

DESED = Path(__file__).resolve().parents[2] / "shared" / "data" / "events" / "desed"
HEADER = ["filename", "onset", "offset", "event_label"]
PEERS = {
    "event": sed_eval.sound_event.EventBasedMetrics,
    "segment": sed_eval.sound_event.SegmentBasedMetrics,
}


def read(path):
    with path.open() as stream:
        return list(csv.DictReader(stream, delimiter="\t"))


def write(path, rows):
    with path.open("w") as stream:
        csv.writer(stream, delimiter="\t", lineterminator="\n").writerows([HEADER, *rows])
    return path


def repeated(source, folder):
    rows = [[row[name] for name in HEADER] for row in read(source)]
    copies = ([f"{copy}_{name}", *rest] for copy in range(10) for name, *rest in rows)
    return write(folder / source.name, copies)


def one_long_recording(folder):
    rng = np.random.default_rng(0)
    start, length = np.sort(rng.uniform(1, 7200, 5000)), rng.uniform(0.3, 2, 5000)
    label = rng.integers(10, size=5000)
    for name, error in (("truth", 0), ("found", 0.15)):
        onset = start + rng.normal(0, error, 5000)
        heard = np.where(rng.random(5000) < error, rng.integers(10, size=5000), label)
        rows = zip(
            ["long.wav"] * 5000, onset, onset + length, (f"c{n}" for n in heard), strict=True
        )
        yield write(folder / f"{name}.tsv", rows)


def with_sed_eval(mode, *paths):
    # Plain lists, grouped once, are sed_eval's quickest input: its own loader is far slower.
    sides, labels = [defaultdict(list), defaultdict(list)], set()
    for side, path in zip(sides, paths, strict=True):
        for row in read(path):
            if row["event_label"]:
                labels.add(row["event_label"])
                times = {name: float(row[name]) for name in ("onset", "offset")}
                side[row["filename"]].append(times | {"event_label": row["event_label"]})
    metrics = PEERS[mode](sorted(labels))
    for name in sides[0].keys() | sides[1].keys():
        metrics.evaluate(sides[0][name], sides[1][name])
    overall = metrics.results_overall_metrics()
    return [overall["f_measure"]["f_measure"], overall["error_rate"]["error_rate"]]


def with_earbench(mode, truth, found):
    run = score(truth, [found], Scoring(mode=mode))
    return [m.value for m in run.measurements if m.metric in ("f1", "error_rate") and m.is_overall]


def race(title, target, mode, truth, found):
    seconds, results = [], []
    for contender in (with_sed_eval, with_earbench):
        started = time.process_time()
        results.append(contender(mode, truth, found))
        seconds.append(time.process_time() - started)
    np.testing.assert_allclose(*results, rtol=1e-9)
    ratio = seconds[0] / seconds[1]
    print(
        f"{title}, {mode} mode: {seconds[1]:.3f} s against sed_eval's {seconds[0]:.1f} s, "
        f"{ratio:.1f}× (target {target}×): {'met' if ratio >= target else 'missed'}"
    )


def main():
    desed = Path(sys.argv[1]) if sys.argv[1:] else DESED
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["EARBENCH_HOME"] = scratch
        folder = Path(scratch)
        if desed.is_dir():
            files = [
                repeated(desed / name, folder)
                for name in ("dcase2019t4_gt.csv", "baseline_0.5.csv")
            ]
            for mode in PEERS:
                race("DESED ten times", 15, mode, *files)
        else:
            print(f"DESED ten times: not measured, as there is no folder {desed}")
        race("5,000 events in one recording", 200, "event", *one_long_recording(folder))


if __name__ == "__main__":
    main()
