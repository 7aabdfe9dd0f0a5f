"""`score --mode pexeso` and `--mode baf`, against worked values and counts by brute force."""

import json
import math
import random
from collections import Counter
from itertools import product

import pytest
from suite_kit import value, write
from typer.testing import CliRunner

from earbench import score_baf, score_pexeso
from earbench.cli.score import app
from earbench.commands.compare import compare
from earbench.errors import EarbenchError
from earbench.scoring.fingerprinting import baf, pexeso_pairs
from earbench.scoring.fingerprinting.pairs import Occurrence, Pair
from earbench.scoring.fingerprinting.pexeso_tags import tags_of

PEXESO = "reference_id,query_id,reference_begin,reference_end,query_begin,query_end"
BAF_TRUTH = "query,reference,query_start,query_end,x_tag"
BAF_FOUND = "query,reference,query_start,query_end,ref_start,ref_end,score"
OLAF = (
    "query_index,total_queries,query_path,query_offset,match_count,query_start,query_stop,path,"
    "match_identifier,reference_start,reference_stop"
)


@pytest.fixture
def scored(tmp_path):
    """Score two files, each given as its lines."""

    def run(scorer, truth, found, **options):
        paths = (write(tmp_path / x, "\n".join(y)) for x, y in (("t.csv", truth), ("f.txt", found)))
        return scorer(next(paths), list(paths), **options)

    return run


def values(run, names, **where):
    found = {x.metric: x.value for x in run.measurements if x.where == {"tool": "f", **where}}
    return pytest.approx([found[name] for name in names.split()])


def test_the_worked_case_of_pexesos_readme(scored):
    run = scored(score_pexeso, [PEXESO, "r,q,15,40,20,45"], [PEXESO, "r,q,30,45,33,51"])
    assert values(run, "length_tp length_fn length_fp length_up") == [10, 15, 6, 2]
    assert values(run, "box_recall box_precision track_f_score") == [0.192, 4 / 9, 1]
    assert values(run, "length_recall length_precision length_f_score") == [0.4, 0.625, 100 / 169]
    assert not run.warnings


def test_pexesos_totals_are_means_over_pairs_and_tags_count_each_annotation(scored):
    truth = [f"{PEXESO},tempo", "a,q,0,100,0,100,", "b,q,0,6,0,5,120", "c,p,0,9,0,9,"]
    truth.append("c,p,20,29,20,29,")
    run = scored(score_pexeso, truth, [PEXESO, "a,q,0,100,0,100", "b,q,0,6,0,5", "a,x,0,1,0,1"])
    # Two pairs are right. One is missed, with a precision of 1. One is false, with a recall of 0.
    for level in ("track", "box", "length"):
        assert values(run, f"{level}_recall {level}_precision") == [2 / 4, 3 / 4]
    assert values(run, "length_tp length_fp length_fn") == [106, 1, 18]
    assert values(run, "length_recall track_fn", tag="tempo:exact") == [1 / 3, 2]
    assert values(run, "length_f_score", tag="tempo:medium") == [1]
    assert "does not name count as false (1): 'x'" in run.warnings[0]


@pytest.mark.parametrize(
    ("numbers", "texts", "tags"),
    [
        ({}, {}, "pitch:exact tempo:exact speed:exact noise:none"),
        ({"tempo": 107, "reverb": 1}, {}, "tempo:small reverb noise:none"),
        ({"tempo": 78}, {"noise_type": "sample"}, "tempo:large noise:sample"),
        (
            {"pitch": -126, "noise_snr": 0},
            {"noise_color": "pink"},
            "pitch:medium noise:pink noise:0dB",
        ),
        ({"tempo": 126, "pitch": 409}, {}, "speed:medium noise:none"),
    ],
)
def test_pexesos_tags(numbers, texts, tags):
    found = tags_of(numbers, texts | {"merge_next": "fade"})
    assert list(found) == [*tags.split(), "merge_prev:begin", "merge_next:fade"]


def random_pair(seed):
    rng = random.Random(seed)

    def span():
        return (start := rng.randrange(20)), start + rng.randrange(16)

    def rows():
        tempos = rng.choices([1.0, 0.8, 1.1, 1.37], k=rng.randrange(4))
        return [Occurrence("q", "r", span(), span(), tempo) for tempo in tempos]

    return Pair("q", rows(), rows())


def pexeso_by_cells(pair):
    """Each row is a set of (query second, reference second), and rows meet where they share one."""

    def shared(row, others):
        cells = {x for other in others for x in product(*seconds(other))}
        cells &= set(product(*seconds(row)))
        return len({x for x, _ in cells}), len({x for _, x in cells})

    def seconds(row):
        return range(*row.in_query), range(*row.in_reference)

    def towards(target, number):
        return min(math.floor(number), math.ceil(number), key=lambda x: abs(x - target))

    counts = Counter()
    for name, rows, others, empty in (
        ("box_recall", pair.truth, pair.found, 0),
        ("box_precision", pair.found, pair.truth, 1),
    ):
        counts[name] = 1
        for axis in (0, 1):
            whole = sum(len(seconds(row)[axis]) for row in rows)
            counts[name] *= (
                sum(shared(row, others)[axis] for row in rows) / whole if whole else empty
            )
    for row in pair.truth:
        (query, reference), (long, length) = shared(row, pair.found), map(len, seconds(row))
        counts["length_tp"] += min(reference, towards(length, query * row.tempo))
        counts["length_fn"] += max(length - reference, int((long - query) * row.tempo))
    for row in pair.found:
        long, length = map(len, seconds(row))
        tempo, timely = length / long if long else 1, set()
        for other in pair.truth:
            if both := set(seconds(row)[0]) & set(seconds(other)[0]):
                tempo, timely = other.tempo, timely | both
        a, b = shared(row, pair.truth)[1], towards(length, len(timely) * tempo)
        counts["length_up"] += abs(a - b)
        counts["length_fp"] += max(0, length - max(a, b), towards(length, long * tempo) - b)
    return counts


def baf_by_seconds(pair):
    truth, found = ([set(range(*x.in_query)) for x in rows] for rows in (pair.truth, pair.found))
    true, heard = set().union(*truth), set().union(*found)
    return {
        "right_matches": sum(bool(row & true) for row in found),
        "false_matches": sum(bool(row) and not row & true for row in found),
        "found_annotations": sum(bool(row & heard) for row in truth),
        "missed_annotations": sum(bool(row) and not row & heard for row in truth),
        "right_seconds": sum(len(row & true) for row in found),
        "false_seconds": sum(len(row - true) for row in found),
        "missed_seconds": sum(len(row - heard) for row in truth),
        "right_unique_seconds": len(true & heard),
        "false_unique_seconds": len(heard - true),
        "missed_unique_seconds": len(true - heard),
    }


def test_counts_equal_those_made_second_by_second():
    for pair in map(random_pair, range(300)):
        for expected, counts in (
            (pexeso_by_cells(pair), pexeso_pairs.count_pair(pair, is_timed=True)),
            (baf_by_seconds(pair), baf.count_pair(pair)),
        ):
            assert {name: counts[name] for name in expected} == pytest.approx(expected), pair


def test_a_worked_case_of_baf(scored):
    #        0    10   20   30   40   50
    # truth  [---------)    [----)    [~~~~)  marked by a majority only
    # found    [-----)                [----)  the latter with a low score
    #             [------)
    truth = [BAF_TRUTH, "q.wav,r.wav,0,20,unanimity", "q.wav,r.wav,30,40,unanimity"]
    truth.append("q.wav,r.wav,50,60,majority")
    found = [BAF_FOUND, "q.wav,r.wav,4,16,,,9", "q.wav,r.wav,10,24.5,,,9", "q.wav,r.wav,50,60,,,2"]
    run = scored(score_baf, truth, found)
    assert values(run, "match_precision match_recall match_ratio") == [2 / 3, 1 / 2, 2]
    assert values(run, "seconds_precision seconds_recall") == [22 / 36.5, 22 / 36]
    assert values(run, "seconds_f1 unique_seconds_f1") == [44 / 72.5, 32 / 60.5]
    run = scored(score_baf, truth, found, column=["annotator=majority"])
    assert values(run, "right_seconds false_seconds") == [32, 4.5]
    assert values(scored(score_baf, truth, found, threshold=9), "right_seconds false_seconds") == [
        22,
        4.5,
    ]


TRUTH = [PEXESO, *(f"00{n},q{n},30,40,10,20" for n in range(8))]
# For each tool: its rows for a query, then Pexeso's track, box and length F, and BAF's F1.
BROKEN = {
    "right": (["00{n},q{n},30,40,10,20"], [1, 1, 1, 1]),
    "silent": ([], [0, 0, 0, 0]),
    "wrong track": (["other,q{n},30,40,10,20"], [0, 0, 0, 0]),
    "late": (["00{n},q{n},30,40,20,30"], [1, 0, 0, 0]),
    "wrong place": (["00{n},q{n},0,10,10,20"], [1, 0, 0, 1]),
    "endless": (["00{n},q{n},20,120,0,100"], [1, 10 / 901, 10 / 91, 2 / 11]),
    "every track": ([f"00{x},q{{n}},30,40,10,20" for x in range(8)], [1 / 8, 1 / 8, 1 / 8, 2 / 9]),
}


@pytest.mark.parametrize("tool", BROKEN)
def test_tools_that_are_broken_on_purpose(scored, tool):
    rows, expected = BROKEN[tool]
    found = [PEXESO, *(row.format(n=n) for n in range(8) for row in rows)]
    run = scored(score_pexeso, TRUTH, found)
    assert values(run, "track_f_score box_f_score length_f_score") == expected[:3]
    assert values(scored(score_baf, TRUTH, found), "seconds_f1") == expected[3:]


@pytest.mark.parametrize(
    ("scorer", "headline"), [(score_pexeso, "length_f_score"), (score_baf, "seconds_f1")]
)
def test_compare_keeps_false_matches_in_queries_that_one_tool_names(scored, scorer, headline):
    before = scored(scorer, TRUTH, TRUTH)
    after = scored(scorer, TRUTH, [*TRUTH, "001,talk,0,80,0,80"])
    [figure] = [x for x in compare(before, after).details[0].data["figures"] if x["primary"]]
    assert (figure["metric"], figure["before"]) == (headline, 1)
    assert figure["after"] == pytest.approx(value(after, headline))
    assert figure["after"] < 0.9
    assert figure["p_value"] is not None


def event(start, end, **more):
    row = {"file": "queries/q1.mp3", "start": start, "end": end, "label": "/music/001.ogg"}
    return json.dumps(row | {"score": 9, "reference_start": 30.5, "reference_end": 39.5, **more})


@pytest.mark.parametrize(
    "found",
    [
        [
            OLAF,
            "1,2,queries/q1.mp3,10.000,50,0.500,,/music/001.ogg,7,30.500,",
            "1,2,queries/q1.mp3,10.000,50,0.500,9.500,/music/001.ogg,7,30.500,39.500",
            "2,2,queries/q2.mp3,0.000,0,0.000,0.000,,0,0.000,0.000",
        ],
        [
            OLAF.replace(",", ", "),
            "1 ,2 ,queries/q1.mp3, 0.000, 50 ,10.500 ,19.500, /music/001.ogg, 7, 30.500, 39.500",
            OLAF.replace(",", ", "),
            "2 ,2 ,queries/q2.mp3, 0.000, 0 ,0.000 ,0.000, , 0, 0.000, 0.000",
        ],
        [event(10.5, 15, ongoing=True), event(10.5, 19.5)],
    ],
    ids=["ours", "olaf", "jsonl"],
)
def test_the_output_of_query_serves_as_the_matches(scored, found):
    run = scored(score_pexeso, TRUTH, found)
    assert values(run, "length_tp length_fp length_fn track_fp") == [10, 0, 70, 0]
    assert ["starts were rounded down" in warning for warning in run.warnings] == [True]
    assert values(scored(score_baf, TRUTH, found), "right_seconds false_seconds") == [9, 0]


def test_without_times_pexeso_scores_tracks_alone(scored):
    run = scored(score_pexeso, TRUTH, ["reference_id,query_id", "001,q1", "001,q2"])
    assert values(run, "track_recall track_precision") == [1 / 9, 8 / 9]
    assert not any(x.metric.startswith(("box", "length")) for x in run.measurements)
    assert "only tracks are scored" in run.warnings[0]


@pytest.mark.parametrize(
    ("scorer", "found", "options", "message"),
    [
        (score_pexeso, [PEXESO, "1,q1,0,9,0,9"], {}, "has 1 where the truth has 001"),
        (score_pexeso, [PEXESO, "001,clip,0,9,0,9"], {}, "names none of the queries"),
        (score_pexeso, [PEXESO, "001,q1,9,0,0,9"], {}, "before its start"),
        (score_pexeso, [PEXESO, "001,q1,soon,9,0,9"], {}, "reference_begin 'soon'"),
        (score_pexeso, [PEXESO, '001,q1,"1,200","1,209",0,9'], {}, "may be 1200 or 1.2"),
        (score_pexeso, [PEXESO, ",q1,0,9,0,9"], {}, "names no reference"),
        (score_pexeso, [f"{PEXESO},tempo", "001,q1,0,9,0,9,1.04"], {}, "in percent"),
        (score_pexeso, TRUTH, {"threshold": 3}, "needs scores"),
        (score_baf, ['{"query_path": "q1", "matches": []}'], {}, "its CSV or `--format jsonl`"),
        (score_baf, TRUTH, {"threshold": "high"}, "give one number"),
        (score_baf, ["reference_id,query_id", "001,q1"], {}, "need times in the query"),
        (score_baf, ["file,label,start", "q1,001,3"], {}, "no column has the ends"),
    ],
)
def test_mistakes(scored, scorer, found, options, message):
    with pytest.raises(EarbenchError, match=message):
        scored(scorer, TRUTH, found, **options)


def test_the_command(tmp_path):
    truth = str(write(tmp_path / "t.csv", "\n".join(TRUTH)))
    found = str(write(tmp_path / "f.jsonl", event(10.5, 19.5)))
    done = CliRunner().invoke(app, [truth, found, "--mode", "baf", "--threshold", "9"])
    assert "right seconds 9.000 s" in " ".join(done.stdout.split())
    refused = CliRunner().invoke(app, [truth, found, "--mode", "pexeso", "--collar", "1"])
    assert "--collar has no meaning in pexeso mode" in str(refused.exception)
