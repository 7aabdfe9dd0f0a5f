"""Frame scores, from which every threshold forms events."""

import sys
from functools import partialmethod
from importlib import import_module
from itertools import groupby
from types import ModuleType

import numpy as np
import pandas as pd
import pytest
from scoring.scoring_kit import counts, detail, events, value

from earbench.core.events import IS_FRAME, Events
from earbench.scoring import Recording, Scoring, score_recordings

LABELS = ["cat", "dog", "owl"]


def frames_of(scores, step):
    frame, label = np.indices(scores.shape).reshape(2, -1)
    return Events.from_columns(
        start=frame * step,
        end=(frame + 1) * step,
        label=[LABELS[at] for at in label],
        score=scores.ravel(),
        extra={IS_FRAME: [True] * scores.size},
    )


def noisy_tool(rng, frames, step, decimals):
    """Return true events, and scores that follow them loosely."""
    truth, scores = [], rng.random((frames, len(LABELS))) * 0.7
    for column, label in enumerate(LABELS):
        edges = np.sort(rng.choice(frames * 2, 4, replace=False))
        for first, last in edges.reshape(2, 2):
            truth.append((round(first * step / 2, 3), round(last * step / 2, 3), label))
            scores[first // 2 : last // 2, column] += 0.15
    return truth, scores.round(decimals)


def events_at(scores, step, threshold):
    found = []
    for column, label in enumerate(LABELS):
        for is_on, run in groupby(range(len(scores)), lambda at: scores[at, column] >= threshold):  # noqa: B023
            run = list(run)
            if is_on:
                found.append(
                    (run[0] * step, (run[-1] + 1) * step, label, scores[run, column].max())
                )
    return events(*found)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"reach": 0.5, "min_overlap": 0.3},
        {"iou": 0.2},
        {"mode": "event", "collar": 1},
        {"mode": "onset", "collar": 1.5},
        {"mode": "segment"},
        {"mode": "segment", "min_overlap": 0.4},
        {"mode": "psds", "dtc": 0.501, "gtc": 0.501},  # psds_eval leaves a tie to rounding
        {"mode": "event", "collar": 1, "collapse": True, "merge_gap": 0},
        {"merge_gap": 0.3},
    ],
)
@pytest.mark.parametrize("annotated", [None, (1, 4.13, 6, 9)])
def test_every_threshold_counts_what_its_own_events_would(options, annotated):
    rng = np.random.default_rng(len(str(options)))
    made = [noisy_tool(rng, 40, 0.25, 1) for _ in range(3)]
    unjudged = events((2, 3)) if annotated and "iou" not in options else events()

    def scored(find, **more):
        recordings = [
            Recording(str(at), events(*truth), find(scores), 10, None, annotated, unjudged)
            for at, (truth, scores) in enumerate(made)
        ]
        return score_recordings(recordings, Scoring(**options, **more), where={})

    whole = scored(lambda scores: frames_of(scores, 0.25))
    assert counts(whole) == counts(scored(lambda scores: events_at(scores, 0.25, 0.5)))
    curve = detail(whole, "pr_curve")["overall"]
    assert len(curve["thresholds"]) > 5
    for at, threshold in enumerate(curve["thresholds"]):
        expected = counts(scored(lambda scores: events_at(scores, 0.25, threshold)))  # noqa: B023
        assert tuple(curve[name][at] for name in ("tp", "fn", "fp", "detections")) == expected


@pytest.fixture
def sed_scores_eval(monkeypatch):
    # Its compiled part needs arrays that can be written to, which pandas 3 gives only as copies.
    monkeypatch.setattr(pd.DataFrame, "to_numpy", partialmethod(pd.DataFrame.to_numpy, copy=True))
    # sed_eval imports this and never uses it here, and setuptools no longer has it.
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "pkg_resources", ModuleType("pkg_resources"))
        return import_module("sed_scores_eval")


@pytest.mark.parametrize(
    "options",
    [
        {"dtc": 0.7, "gtc": 0.7, "alpha_st": 1},
        {"dtc": 0.8, "gtc": 0.1, "cttc": 0.3, "alpha_ct": 0.5, "alpha_st": 1},
        {"dtc": 0.5, "gtc": 0.5},
    ],
)
@pytest.mark.parametrize(("step", "decimals"), [(0.1, 2), (0.064, 6), (10 / 156, 3)])
def test_psds_equals_sed_scores_eval(sed_scores_eval, options, step, decimals):
    rng = np.random.default_rng(decimals)
    made = {f"clip{at}": noisy_tool(rng, 100, step, decimals) for at in range(6)}
    times = {"onset": np.arange(100) * step, "offset": np.arange(1, 101) * step}
    expected = sed_scores_eval.intersection_based.psds(
        {
            name: pd.DataFrame(times | dict(zip(LABELS, scores.T, strict=True)))
            for name, (_, scores) in made.items()
        },
        {name: truth for name, (truth, _) in made.items()},
        dict.fromkeys(made, 100 * step),
        dtc_threshold=options["dtc"],
        gtc_threshold=options["gtc"],
        cttc_threshold=options.get("cttc"),
        alpha_ct=options.get("alpha_ct", 0),
        alpha_st=options.get("alpha_st", 0),
        max_efpr=3000,
    )[0]
    recordings = [
        Recording(name, events(*truth), frames_of(scores, step), 100 * step)
        for name, (truth, scores) in made.items()
    ]
    ours = score_recordings(recordings, Scoring(mode="psds", max_efpr=3000, **options), where={})
    assert 0.01 < expected < 0.99
    assert value(ours, "psds") == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("options", [{}, {"mode": "event"}, {"mode": "psds", "alpha_ct": 0.5}])
def test_batches_of_recordings_change_no_figure(monkeypatch, options):
    rng = np.random.default_rng(0)
    recordings = []
    for at, has_frames in enumerate([False, True, True, False, True, False]):
        truth, scores = noisy_tool(rng, 40, 0.25, 2)
        found = frames_of(scores, 0.25) if has_frames else events()
        recordings.append(Recording(str(at), events(*truth[: at * 2]), found, 10))
    whole = score_recordings(recordings, Scoring(**options), where={})
    monkeypatch.setattr("earbench.scoring.matching.frames._FRAMES_PER_BATCH", 1)
    batched = score_recordings(recordings, Scoring(**options), where={})
    assert detail(batched, "pr_curve") == detail(whole, "pr_curve")
    assert detail(whole, "pr_curve")["overall"]["tp"] != []
    assert batched.measurements[0].value == pytest.approx(whole.measurements[0].value)


def test_a_clip_takes_the_best_frame_of_each_label():
    scores = np.array([[0.1, 0.3, 0.2], [0.4, 0.3, 0.2]])
    recording = Recording("r", events((None, None, "cat")), frames_of(scores, 1), 2)
    assert value(score_recordings([recording], Scoring(mode="clip"), where={}), "top1") == 1
