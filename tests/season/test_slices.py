"""`--by`, and DataFrames. A slice's figures are those of its recordings scored alone."""

import json

import numpy as np
import pandas as pd
import pytest
from suite_kit import value, write, write_audio, write_suite

from earbench import Scoring, compare, read_annotations, run_suite, score
from earbench.report.comparison import render_comparison_text

HEADER = "file,start,end,label,score"
SITES = {
    f"202405{day:02}_0{5 + day % 2}0000.wav": "=marsh" if day > 8 else "wood"
    for day in range(1, 17)
}


def events(path, keeps):
    """Four calls in each recording, of which `keeps` says how many are in this table."""
    rows = [f"{x},{at},{at + 0.5},owl,1" for x, site in SITES.items() for at in range(keeps[site])]
    return write(path, "\n".join([HEADER, *rows]))


@pytest.fixture(autouse=True)
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    events(tmp_path / "truth.csv", {"wood": 4, "=marsh": 4})
    events(tmp_path / "old.csv", {"wood": 3, "=marsh": 3})
    events(tmp_path / "new.csv", {"wood": 4, "=marsh": 1})
    write(tmp_path / "sites.csv", "File;Site\n" + "".join(f"{x};{y}\n" for x, y in SITES.items()))


def sliced(run, metric, key):
    own = [x for x in run.measurements if x.metric == metric and key in x.where]
    return {
        x.where[key]: x
        for x in own
        if not {"label", "average"} & set(x.where) or x.where.get("average") == "micro"
    }


def test_score_gives_each_slice_and_leaves_the_whole_alone(earbench):
    words = ["score", "truth.csv", "new.csv", "--format", "json"]
    plain = json.loads(earbench(*words).stdout)["measurements"]
    done = earbench(*words, "--by", "site", "--by", "hour", "--metadata", "sites.csv")
    found = json.loads(done.stdout)["measurements"]
    assert [x for x in found if not {"site", "hour"} & set(x["where"])] == plain
    assert {x["where"]["hour"] for x in found if "hour" in x["where"]} == {5, 6}
    of_marsh = {x["metric"] for x in found if x["where"].get("site") == "=marsh"}
    assert of_marsh == {x["metric"] for x in plain}


def test_a_slice_equals_its_recordings_alone(tmp_path):
    rng = np.random.default_rng(0)
    truth = pd.read_csv("truth.csv")
    found = truth.assign(start=truth.start + rng.uniform(0, 0.1, len(truth)))
    sites = pd.DataFrame({"file": list(SITES), "site": list(SITES.values())})
    run = score(truth, found, Scoring(mode="onset"), by=["site"], metadata=sites)
    for site, measured in sliced(run, "f1", "site").items():
        own = (x[x.file.map(SITES) == site] for x in (truth, found))
        alone = next(x for x in score(*own, Scoring(mode="onset")).measurements if x.metric == "f1")
        assert (measured.value, measured.interval) == (alone.value, alone.interval)
    assert len(sliced(run, "f1", "site")) == 2


def test_the_worst_slice_comes_first(earbench, tmp_path):
    done = earbench(
        "score",
        "truth.csv",
        "new.csv",
        "--by",
        "site",
        "--metadata",
        "sites.csv",
        "--report",
        "r.html",
    )
    for text in (done.stdout, (tmp_path / "r.html").read_text()):
        assert text.index("=marsh") < text.index("wood")


def test_an_unknown_key_names_those_that_there_are(earbench):
    done = earbench(
        "score", "truth.csv", "new.csv", "--by", "sight", "--metadata", "sites.csv", code=2
    )
    assert "site" in done.stderr


@pytest.mark.parametrize("are_sliced", [True, False])
def test_compare_finds_the_site_that_got_worse(are_sliced):
    slicing = {"by": ["site"], "metadata": "sites.csv"}
    old, new = (
        score("truth.csv", [x], **slicing if are_sliced else {}) for x in ("old.csv", "new.csv")
    )
    run = compare(old, new, **slicing)
    text = render_comparison_text(run)
    assert "Worse for 'site =marsh'." in text
    assert text.index("site =marsh") < text.index("site wood")
    changes = sliced(run, "recall", "site")
    assert {x: y.value for x, y in changes.items()} == {"wood": 0.25, "=marsh": -0.5}


def suite(folder, **keys):
    for name in SITES:
        write_audio(folder / name, seconds=4)
    tools = {"t": {"results": "new.csv"}}
    return write_suite(folder, tools, [], include_tests=[{"from": "truth.csv"}], **keys)


@pytest.mark.parametrize(
    ("site", "status"), [("wood", "passed"), ("=marsh", "failed"), ("*", "failed")]
)
def test_a_requirement_may_name_a_slice(tmp_path, site, status):
    require = [{"recall": ">0.5", "where": {"site": site}}]
    run = run_suite(suite(tmp_path, by=["site"], metadata="sites.csv", require=require))
    assert run.status == status
    assert value(run, "recall") == 0.625
    assert sliced(run, "recall", "site")["=marsh"].value == 0.25


def test_a_requirement_on_a_slice_that_is_not_there_cannot_pass(earbench, tmp_path):
    require = [{"recall": ">0.5", "where": {"site": "moor"}}]
    path = suite(tmp_path, by=["site"], metadata="sites.csv", require=require)
    done = earbench("test", path, code=1)
    assert "moor" in done.stdout


def test_runs_and_events_become_dataframes(earbench, tmp_path):
    run = run_suite(suite(tmp_path), by=["hour"])
    table = run.to_dataframe()
    assert set(table[table.metric == "recall"].hour.dropna()) == {5, 6}
    found = read_annotations(tmp_path / "new.csv").events.to_dataframe()
    pd.testing.assert_frame_equal(run.detections().to_dataframe(), found)
    assert value(score(found, {"same": found}), "f1", tool="same") == 1
    earbench("runs", "export", run.id, "--table", "mistakes", "-o", "mistakes.csv")
    mistakes = pd.read_csv("mistakes.csv")
    assert (len(mistakes), set(mistakes.mistake)) == (24, {"missed"})
    assert set(mistakes.file.map(SITES)) == {"=marsh"}
