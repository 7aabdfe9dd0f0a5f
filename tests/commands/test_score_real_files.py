"""`score` on real annotations and outputs, against what the field's libraries made of them."""

import json

import pytest
from cli_kit import run_here
from scoring.scoring_kit import close

from earbench.commands.score.run import score
from earbench.formats import read_annotations, write_events
from earbench.scoring import Scoring

PREPARATIONS = {
    "audio/spinetail/spinetail.txt": {"collapse": True},
    "audio/speech/sample.rttm": {"collapse": True},
    "audio/powdermill/Recording_1_Segment_07.Table.1.selections.txt": {
        "label_map": {
            "Wood Thrush": "WOTH",
            "Eastern Towhee": "EATO",
            "Black-capped Chickadee": "BCCH",
        }
    },
}


@pytest.fixture(scope="module")
def expected(events_data):
    return json.loads((events_data / "expected.json").read_text())


def figures(run, **where):
    wanted = {"tool": run.measurements[0].where["tool"], **where}
    return {m.metric: m.value for m in run.measurements if m.where == wanted}


def options_of(result):
    given = result["parameters"]
    if result["kind"] == "segment":
        return {"mode": "segment", "resolution": given["time_resolution"]}
    ends = {"length_fraction": given["percentage_of_length"]}
    return {"mode": "event", "collar": given["t_collar"]} | (
        ends if given["evaluate_offset"] else {"onset_only": True}
    )


def test_every_pair_equals_sed_eval(events_data, expected, tmp_path):
    checked = 0
    for pair in expected["pairs"]:
        truth, estimate = events_data / pair["reference"], events_data / pair["estimate"]
        preparation = PREPARATIONS.get(pair["reference"], {})
        if "label_map" in preparation:
            events = read_annotations(truth).events
            with (truth := tmp_path / "first_ten_seconds.csv").open("w") as stream:
                write_events(events.select(events.start < 10), "csv", stream)
        for result in pair.get("sed_eval", ()):
            if result["parameters"].get("event_matching_type") == "greedy":
                continue
            run = score(
                truth, [estimate], Scoring(legacy=True, **options_of(result), **preparation)
            )
            for average in ("micro", "macro"):
                ours = figures(run, average=average)
                for name, theirs in result[average].items():
                    if (average, name) != ("macro", "error_rate") or theirs < 1e12:
                        assert ours[name.replace("f_measure", "f1")] == close(theirs, 1e-6)
            for label, theirs in result["per_class"].items():
                ours = figures(run, label="any" if "collapse" in preparation else label)
                hits = ours["true_positives"]
                found = {
                    "Ntp": hits,
                    "Nref": hits + ours["false_negatives"],
                    "Nsys": ours["detections"],
                }
                assert found == theirs
            checked += 1
    assert checked >= 30


def test_onsets_equal_mir_evals_published_scores(events_data, expected):
    pairs = [pair for pair in expected["pairs"] if "mir_eval_onset" in pair]
    assert len(pairs) == 3
    for pair in pairs:
        run = score(
            events_data / pair["reference"], [events_data / pair["estimate"]], Scoring(mode="onset")
        )
        ours = figures(run, average="micro")
        for metric, name in {
            "f1": "F-measure",
            "precision": "Precision",
            "recall": "Recall",
        }.items():
            assert ours[metric] == close(pair["mir_eval_onset"][name])


@pytest.mark.parametrize("merged", [False, True])
def test_psds_of_the_dcase_2019_baseline(events_data, expected, tmp_path, monkeypatch, merged):
    monkeypatch.chdir(tmp_path)
    [case] = expected["psds"]
    done = run_here(
        "score",
        events_data / case["reference"],
        *sorted(events_data.glob(case["estimates"])),
        *("--mode", "psds", "--durations", events_data / case["durations"], "--format", "json"),
        *["--merge-overlaps"] * merged,
    )
    [psds] = json.loads(done.stdout)["measurements"]
    assert psds["value"] == close(case["results"][merged]["psds"])
    assert psds["where"] == {"tool": "baseline"}
    assert psds["value"] - 0.05 < psds["interval"][0] < psds["value"] < psds["interval"][1]
    assert ("--merge-overlaps" in done.stderr) != merged


def test_a_wholly_missed_label_scores_zero_in_the_mean(events_data):
    files = [events_data / f"sed_eval/office_snr0_high_v2{end}.txt" for end in ("", "_detected")]
    run = score(files[0], files[1:], Scoring(mode="event"))
    assert figures(run, average="macro")["f1"] == close(0.113992 * 12 / 15, 1e-6)
    assert (figures(run, label="mouse")["f1"], figures(run, label="mouse")["precision"]) == (
        0,
        None,
    )


def test_birdnet_against_codes_warns_until_labels_are_mapped(events_data):
    [name] = [name for name in PREPARATIONS if "powdermill" in name]
    outputs = sorted(events_data.glob("birdnet/Recording_1_Segment_07-snippet.*"))
    [warning] = score(events_data / name, outputs[:1]).warnings
    assert "share no label" in warning
    assert "Wood Thrush" in warning

    run = score(events_data / name, outputs, Scoring(annotated=(0, 10), **PREPARATIONS[name]))
    f1 = [m.value for m in run.measurements if m.metric == "f1" and m.is_overall]
    assert len(f1) == 4
    assert len(set(f1)) == 1
    assert f1[0] > 0.5
    assert figures(run)["true_positives"] + figures(run)["false_negatives"] == 9
