"""PSDS from frame scores beside sed_scores_eval, in CPU time, from files and from memory.

    python benchmarks/scoring_frames.py [DESED_FOLDER]

The truth and the durations are DESED's. The scores are made from that truth with smooth noise, 156
frames for each clip as in the DCASE baseline, and saved as sed_scores_eval saves them.
"""

import os

# As the command does.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import sys
import tempfile
import time
from functools import partialmethod
from importlib import import_module
from pathlib import Path
from types import ModuleType

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit
from side_by_side import report

from earbench import Scoring, score
from earbench.core.events import Events
from earbench.formats import events_from_records
from earbench.scoring import Recording, score_recordings

# sed_eval imports this and never uses it here, and setuptools no longer has it.
sys.modules.setdefault("pkg_resources", ModuleType("pkg_resources"))
peer = import_module("sed_scores_eval")
# Its compiled part needs arrays that can be written to, which pandas 3 gives only as copies.
pd.DataFrame.to_numpy = partialmethod(pd.DataFrame.to_numpy, copy=True)

DESED = Path(__file__).resolve().parents[2] / "shared" / "data" / "events" / "desed"
STEP_S = 0.064
EDGES = np.round(np.arange(157) * STEP_S, 3)
SCENARIOS = {
    "DCASE scenario 1": {"dtc": 0.7, "gtc": 0.7, "alpha_st": 1},
    "DCASE scenario 2": {"dtc": 0.1, "gtc": 0.1, "cttc": 0.3, "alpha_ct": 0.5, "alpha_st": 1},
}


def make_inputs(desed, folder):
    """Write the truth without overlaps, which sed_scores_eval refuses, and each clip's scores."""
    given = pd.read_csv(desed / "dcase2019t4_gt.csv", sep="\t").dropna()
    durations = pd.read_csv(desed / "dcase2019t4_meta.csv", sep="\t").drop_duplicates("filename")
    durations = durations[durations.filename.isin(given.filename)]
    given = given.sort_values(["filename", "event_label", "onset"])
    keys = [given.filename, given.event_label]
    earlier_end = given.offset.groupby(keys).cummax().groupby(keys).shift()
    truth = given[~(given.onset <= earlier_end) & (given.offset > given.onset)]
    truth.to_csv(folder / "truth.tsv", sep="\t", index=False)
    durations.to_csv(folder / "durations.tsv", sep="\t", index=False)

    labels = sorted(set(truth.event_label))
    rng = np.random.default_rng(0)
    (folder / "scores").mkdir()
    for name, events in truth.groupby("filename"):
        logits = rng.normal(-4, 1, len(labels)) + rng.normal(0, 4, (156, len(labels)))
        for event in events.itertuples():
            is_inside = (EDGES[1:] > event.onset) & (EDGES[:-1] < event.offset)
            logits[is_inside, labels.index(event.event_label)] += 5
        scores = expit(gaussian_filter1d(logits, 3, axis=0)).astype(np.float32)
        path = folder / "scores" / f"{Path(name).stem}.tsv"
        peer.io.write_sed_scores(scores, path, timestamps=EDGES, event_classes=labels)


def timed(function, *arguments):
    started = time.process_time()
    return function(*arguments), time.process_time() - started


def ours(folder, options):
    scoring = Scoring(mode="psds", **options)
    run = score(
        folder / "truth.tsv", [folder / "scores"], scoring, durations=folder / "durations.tsv"
    )
    return run.measurements[0].value


def theirs(folder, options):
    return their_psds(folder / "scores", folder / "truth.tsv", folder / "durations.tsv", options)


def load(folder):
    """Return the scores, the truth and the durations as sed_scores_eval holds them."""
    scores = {path.stem: peer.io.read_sed_scores(path) for path in (folder / "scores").iterdir()}
    truth = peer.io.read_ground_truth_events(folder / "truth.tsv")
    return scores, truth, peer.io.read_audio_durations(folder / "durations.tsv")


def our_psds(scores, truth, durations, options):
    recordings = []
    for name, table in scores.items():
        frames = table.to_numpy()[:, 2:], STEP_S, list(table.columns[2:])
        start, end, label = zip(*truth[name], strict=True)
        true = Events.from_columns(start=start, end=end, label=label)
        found = events_from_records(frames, name=name)
        recordings.append(Recording(name, true, found, durations[name]))
    scoring = Scoring(mode="psds", **options)
    return score_recordings(recordings, scoring, where={}).measurements[0].value


def their_psds(scores, truth, durations, options):
    return peer.intersection_based.psds(
        scores,
        truth,
        durations,
        dtc_threshold=options["dtc"],
        gtc_threshold=options["gtc"],
        cttc_threshold=options.get("cttc"),
        alpha_ct=options.get("alpha_ct", 0),
        alpha_st=options["alpha_st"],
    )[0]


def compare(title, ours, theirs, *arguments):
    our_value, our_s = timed(ours, *arguments)
    their_value, their_s = timed(theirs, *arguments)
    difference = abs(our_value - their_value)
    report(title, f"{our_value:.6f}, off by {difference:.1g}", "1e-6", difference <= 1e-6)
    times = f"{our_s:.1f} s against {their_s:.1f} s, {our_s / their_s:.2f}x"
    report(f"{title}, time", times, "a third", our_s <= their_s / 3)


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        os.environ["EARBENCH_HOME"] = str(folder / "home")
        make_inputs(Path(sys.argv[1]) if sys.argv[1:] else DESED, folder)
        for title, options in SCENARIOS.items():
            compare(f"{title}, from files", ours, theirs, folder, options)
        loaded = load(folder)
        for title, options in SCENARIOS.items():
            compare(f"{title}, from memory", our_psds, their_psds, *loaded, options)


if __name__ == "__main__":
    main()
