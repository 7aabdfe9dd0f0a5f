"""`earbench calibrate`, and applying its thresholds."""

import csv
import io

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from suite_kit import value, write

from earbench import calibrate, find_run
from earbench.commands.calibrate.population import Population
from earbench.commands.calibrate.slices import weigh
from earbench.commands.calibrate.thresholds import Heard, Rule, choose_threshold
from earbench.commands.calibrate.verdicts import Judged
from earbench.commands.review.run import ReviewOptions, open_review
from earbench.commands.review.sampling import spread_order
from earbench.report import render

HEADER = "file,start,end,label,score"
RANKS = "detections_below,detections_tied,detections_above"


def chance(scores):
    return 1 / (1 + np.exp(-1) * (scores / (1 - scores)) ** -1.5)


def season(count, seed):
    """Mostly low scores, as BirdNET's are, and whether each detection is right."""
    rng = np.random.default_rng(seed)
    scores = (0.1 + 0.8999 * rng.beta(0.6, 2, count)).round(4)
    return scores, rng.random(count) < chance(scores)


def table(path, scores, verdicts=None, label="owl", column="verdict"):
    rows = [f"a.wav,{3 * at},{3 * at + 3},{label},{x}" for at, x in enumerate(scores)]
    if verdicts is None:
        return write(path, "\n".join([HEADER, *rows]))
    rows = [f"{row},{verdict}" for row, verdict in zip(rows, verdicts, strict=True)]
    return write(path, "\n".join([f"{HEADER},{column}", *rows]))


def said(is_right):
    return np.where(is_right, "right", "wrong")


@pytest.mark.parametrize("seed", range(3))
def test_a_sample_spread_over_the_scores_reaches_the_precision(tmp_path, seed):
    """Taken for a random sample, these verdicts would give a threshold that is far too low."""
    scores, is_right = season(20_000, seed)
    (tmp_path / "a.wav").touch()
    verdicts = tmp_path / "verdicts.csv"
    detections = table(tmp_path / "all.csv", scores)
    options = ReviewOptions(str(detections), audio=tmp_path, verdicts=verdicts, per_label=200)
    with open_review(options, pytest.fail) as session:
        [queue] = session.queues
        for item in queue.drawn:
            session.judge(item, "right" if is_right[item] else "wrong")
        live = session.calibration(queue).threshold.value
    run = calibrate(verdicts, precision=0.9)
    threshold = value(run, "threshold", label="owl")
    assert chance(scores[scores >= threshold]).mean() == pytest.approx(0.9, abs=0.05)
    assert value(run, "kept_share", label="owl") == pytest.approx(
        (scores >= threshold).mean(), 0.05
    )
    assert threshold == pytest.approx(live, abs=0.02)
    assert run.warnings == []


def test_the_interval_holds_where_low_scores_are_often_right():
    """One logistic curve cannot level off at 0.4, and its own interval misses in a fifth."""
    covered = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        scores = season(5000, seed)[0]
        chances = 0.4 + 0.6 / (1 + np.e * (scores / (1 - scores)) ** -3)
        drawn = spread_order(scores, rng)[:200]
        is_right = rng.random(200) < chances[drawn]
        heard = Heard("owl", scores[drawn], is_right, 0, Population.of_scores(scores), True)
        found = choose_threshold(heard, Rule())
        reached = chances[scores >= found.threshold.value].mean()
        covered.append(found.precision.low <= reached <= found.precision.high)
    assert np.mean(covered) >= 0.9


def test_the_rule_of_probability_agrees_with_scikit_learn(tmp_path):
    scores, is_right = season(3000, 0)
    run = calibrate(table(tmp_path / "v.csv", scores, said(is_right)), probability=0.95)
    model = LogisticRegression(C=1e9).fit(np.log(scores / (1 - scores))[:, None], is_right)
    logit = (np.log(0.95 / 0.05) - model.intercept_[0]) / model.coef_[0, 0]
    assert value(run, "threshold", label="owl") == pytest.approx(1 / (1 + np.exp(-logit)), abs=0.01)


def test_other_peoples_verdicts_give_the_same_threshold(tmp_path):
    scores, is_right = season(300, 1)
    for at, (score, right) in enumerate(zip(scores, is_right, strict=True)):
        folder = "Positive" if right else "Negative"
        write(tmp_path / f"segments/owl/{folder}/{score:.4f}_{at}_a_0.0s_3.0s.wav", "")
    sources = [
        table(tmp_path / "ours.csv", scores, said(is_right)),
        table(tmp_path / "valid.csv", scores, is_right.astype(int), column="Valid"),
        table(tmp_path / "sheet.csv", scores, np.where(is_right, "TRUE", "No"), column="VALID"),
        tmp_path / "segments",
    ]
    assert len({value(calibrate(x), "threshold", label="owl") for x in sources}) == 1


def test_two_listeners_count_once_and_a_disagreement_not_at_all(tmp_path):
    scores, is_right = season(100, 1)
    other = said(is_right ^ (np.arange(100) < 3))
    run = calibrate(
        [
            table(tmp_path / "a.csv", scores, said(is_right)),
            table(tmp_path / "b.csv", scores, other),
        ]
    )
    assert value(run, "verdicts") == 100
    assert "disagree on 3" in run.warnings[0]


def test_labels_without_a_threshold_keep_nothing(earbench, tmp_path):
    scores, is_right = season(300, 1)
    table(tmp_path / "owl.csv", scores, said(is_right))
    table(tmp_path / "never.csv", scores[:40], ["wrong"] * 40, "dodo")
    table(tmp_path / "few.csv", scores[:3], ["right"] * 3, "wren")
    files = ("owl.csv", "never.csv", "few.csv")
    done = earbench("calibrate", *files, "--save-thresholds", "best.csv", "--report", "r.html")
    assert "never right (0 of 40)" in done.stdout
    assert "too few verdicts: 3" in done.stdout
    labels = ("Owl", "dodo", "wren", "unheard")
    rows = [f"a.wav,0,3,{label},{score}" for label in labels for score in (0.11, 1)]
    write(tmp_path / "all.csv", "\n".join([HEADER, *rows]))
    done = earbench("convert", "all.csv", "--threshold", "best.csv", "--format", "csv")
    assert [(x["label"], x["score"]) for x in csv.DictReader(io.StringIO(done.stdout))] == [
        ("Owl", "1.0")
    ]
    assert "no threshold for 'unheard'" in done.stderr


def test_a_detector_whose_scores_mean_nothing_gets_no_threshold(tmp_path):
    scores, _ = season(200, 2)
    coin = np.random.default_rng(0).random(200) < 0.5
    run = calibrate(table(tmp_path / "v.csv", scores, said(coin)))
    assert value(run, "calibrated_labels") == 0
    assert b"No threshold reaches" in render(run, "html")


@pytest.mark.parametrize(
    ("text", "flags", "message"),
    [
        (f"{HEADER}\na.wav,0,3,owl,0.5", [], "no column `verdict`"),
        (f"{HEADER},verdict\na.wav,0,3,owl,0.5,owlish", [], "'owlish' is no verdict"),
        (f"{HEADER},verdict\na.wav,0,3,owl,0.5,right", ["--precision", "90"], "such as 0.9"),
        (f"{HEADER},verdict,format_version\na.wav,0,3,owl,0.5,right,2", [], "newer earbench"),
        (f"{HEADER},verdict,{RANKS}\na.wav,0,3,owl,0.5,right,-4,1,9", [], "are not the counts"),
    ],
)
def test_bad_input_is_refused(earbench, tmp_path, text, flags, message):
    write(tmp_path / "v.csv", text)
    assert message in earbench("calibrate", "v.csv", *flags, code=2).stderr


def test_precision_by_site_allows_for_how_the_sample_was_drawn(earbench, tmp_path):
    """Most detections score low, where the marsh's are mostly wrong. Few of those are heard."""
    rng = np.random.default_rng(0)
    scores, _ = season(50_000, 0)
    is_marsh = rng.random(len(scores)) < 0.5
    is_right = rng.random(len(scores)) < np.where(is_marsh, scores, 0.97)
    files = [f"{'marsh' if x else 'wood'}/{at % 99}.wav" for at, x in enumerate(is_marsh)]
    rows = [f"{x},{at},{at + 1},owl,{scores[at]}" for at, x in enumerate(files)]
    write(tmp_path / "all.csv", "\n".join([HEADER, *rows]))
    heard = spread_order(scores, rng)[:1500]
    lines = [f"{rows[at]},{said(is_right[at])}" for at in heard]
    write(tmp_path / "v.csv", "\n".join([f"{HEADER},verdict", *lines]))
    flags = ["--detections", "all.csv", "--precision", "0.67", "--by", "folder"]
    assert "By folder, worst first" in earbench("calibrate", "v.csv", *flags).stdout
    run = find_run()
    is_kept = scores >= value(run, "threshold", label="owl")
    found = next(x for x in run.measurements if x.where.get("folder") == "marsh")
    truth = is_right[is_kept & is_marsh].mean()
    unweighted = is_right[heard][(is_kept & is_marsh)[heard]].mean()
    assert found.interval[0] < truth < found.interval[1] < unweighted
    found = value(run, "unfiltered_precision", folder="marsh", label="owl")
    assert found == pytest.approx(is_right[is_marsh].mean(), abs=0.05)


@pytest.mark.parametrize("threshold", [-np.inf, 0.5])
def test_the_weights_of_a_few_verdicts_give_the_mean_of_all_detections(threshold):
    """Bands that hold ten verdicts each would be so wide that this is 0.07 too high."""
    errors = []
    for seed in range(20):
        scores = season(2000, seed)[0]
        heard = scores[spread_order(scores, np.random.default_rng(seed))[:25]]
        verdicts = [Judged("owl", x, "right", None) for x in heard]
        weights = [
            x.weight for x in weigh("owl", verdicts, threshold, Population.of_scores(scores))
        ]
        estimate = np.average(heard[heard >= threshold], weights=weights)
        errors.append(estimate - scores[scores >= threshold].mean())
    assert np.mean(errors) == pytest.approx(0, abs=0.015)


def test_a_site_where_nothing_is_kept_still_gets_its_precision(tmp_path):
    rows = [f"marsh/a.wav,{at},{at + 1},owl,0.{at}" for at in range(1, 5)]
    rows += [f"wood/b.wav,{at},{at + 1},wren,0.{at}" for at in range(1, 5)]
    for name, own in (("marsh/a", rows[:4]), ("wood/b", rows[4:])):
        write(tmp_path / f"found/{name}.csv", "\n".join([HEADER, *own]))
    # Of the wren, only the highest score was heard.
    heard = zip([*rows[:4], rows[-1]], ["wrong", "wrong", "wrong", "right", "right"], strict=True)
    verdicts = write(tmp_path / "v.csv", "\n".join([f"{HEADER},verdict", *map(",".join, heard)]))
    run = calibrate(verdicts, detections=tmp_path / "found", by=["folder"])
    marsh = {x.metric: x.value for x in run.measurements if x.where.get("folder") == "marsh"}
    assert (marsh["precision"], marsh["unfiltered_precision"]) == (None, 0.25)
    assert "leaves out 'wren'" in run.warnings[0]
