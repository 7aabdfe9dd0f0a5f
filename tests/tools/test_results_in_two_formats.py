"""The same detections in several files count once, and different ones add up."""

import json
import random
import shutil
from pathlib import Path

import pytest
from suite_kit import counts, write, write_audio, write_program, write_suite

from earbench import Scoring, score
from earbench.commands.suites.test import run_suite
from earbench.errors import EarbenchError
from earbench.formats import parse_annotations
from earbench.formats.corpus.copies import DoubledError, ResultFile, without_copies

BAT = "20170701_213954-MYOMYS-LR_0_0.5"
BIRDS = "Recording_1_Segment_07-snippet"
TOOLS = {
    "saved": {"results": "out"},
    "live": {"executable": "./copy", "command": "{ConfigDir}", "result_pattern": "*"},
}
TOOLS["per folder"] = TOOLS["live"] | {"per": "folder"}


def run_on(folder, way, *recordings):
    """Run a tool that gives the files in `out`, against the labels in `truth`."""
    for name in recordings:
        write_audio(folder / "truth" / f"{name}.wav", 9)
    if way == "score":
        return score(folder / "truth", [folder / "out"], Scoring(iou=0.5))
    write_program(folder / "copy", 'cp -R "$1"/out/. .')
    suite = {"include_tests": [{"from": "truth/*.txt"}], "scoring": {"iou": 0.5}}
    return run_suite(write_suite(folder, {"t": TOOLS[way]}, [], **suite), jobs=1)


@pytest.mark.parametrize("way", [*TOOLS, "score"])
def test_batdetect2s_json_and_csv_count_once(events_data, tmp_path, way):
    table = (events_data / "detector_output" / f"{BAT}.batdetect2.csv").read_text()
    write(tmp_path / "out" / f"{BAT}.wav.csv", table)
    shutil.copy(events_data / "audio" / "bats" / f"{BAT}.wav.json", tmp_path / "out")
    cells = [line.split(",") for line in table.splitlines()[1:]]
    write(tmp_path / "truth" / f"{BAT}.txt", "".join(f"{x[2]}\t{x[3]}\t{x[6]}\n" for x in cells))
    assert counts(run_on(tmp_path, way, BAT)) == (15, 0, 0)


@pytest.mark.parametrize("way", [*TOOLS, "score"])
def test_birdnets_formats_count_once(events_data, tmp_path, way):
    (tmp_path / "out").mkdir()
    for path in [*events_data.glob(f"*/{BIRDS}.[Bb]ird[Nn]*"), *events_data.glob("birdnet/no_*")]:
        shutil.copy(path, tmp_path / "out")
    assert len(list((tmp_path / "out").glob(f"{BIRDS}*"))) == 5
    birds = "0\t3\tWood Thrush\n3\t6\tWood Thrush\n3\t6\tEastern Towhee\n"
    write(tmp_path / "truth" / f"{BIRDS}.txt", birds)
    # BirdNET also hears a chickadee.
    assert counts(run_on(tmp_path, way, BIRDS)) == (3, 0, 1)


@pytest.mark.parametrize("way", [*TOOLS, "score"])
def test_a_file_per_species_adds_up_and_a_doubled_row_is_a_false_alarm(tmp_path, way):
    write(tmp_path / "truth" / "a.txt", "1\t2\towl\n1\t2\tfrog\n")
    write(tmp_path / "truth" / "b.txt", "5\t6\towl\n")
    head = "file,start,end,label\n"
    write(tmp_path / "out" / "owl.csv", head + "a.wav,1,2,owl\n" * 2 + "b.wav,5,6,owl\n")
    write(tmp_path / "out" / "frog.csv", head + "a.wav,1,2,frog\n")
    write(tmp_path / "out" / "a.json", json.dumps([{"start": 1, "end": 2, "label": "owl"}] * 2))
    assert counts(run_on(tmp_path, way, "a", "b")) == (3, 0, 1)


@pytest.mark.parametrize("way", [*TOOLS, "score"])
def test_formats_that_disagree_are_refused(tmp_path, way):
    write(tmp_path / "truth" / "a.txt", "1\t2\towl\n")
    write(tmp_path / "out" / "a.csv", "start,end,label\n1,2,owl\n5,6,owl\n")
    write(tmp_path / "out" / "a.json", json.dumps([{"start": 1, "end": 2, "label": "owl"}]))
    if way in ("saved", "score"):
        with pytest.raises(EarbenchError, match="could count twice"):
            run_on(tmp_path, way, "a")
    else:
        run = run_on(tmp_path, way, "a")
        assert "Make `result_pattern` match only one" in run.cases[0].error.message
        assert run.exit_code == 2


def counted(files):
    tables = {name: parse_annotations(text.encode(), name=name) for name, text in files.items()}
    results = [ResultFile(Path(name), x.format, x.events) for name, x in tables.items()]
    return without_copies(results, "")


def rows(*lines, head="start,end,label"):
    return "\n".join([head, *lines, ""])


SCORED, CHANNEL = "start,end,label,score", "start,end,label,channel"
BOTH_NAMES = '[{"start": 0, "end": 3, "label": "Strix aluco_Tawny Owl"}]'


@pytest.mark.parametrize(
    ("files", "total"),
    [
        ({"a.csv": rows("0,3,tawny owl"), "a.json": BOTH_NAMES}, 1),
        ({"a.csv": rows("0,3,Strix aluco"), "a.json": BOTH_NAMES}, 1),
        ({"a.csv": rows("1.25,2,owl", "4,5,owl"), "a.txt": "1.25\n4.0\n"}, 2),
        ({"a.csv": rows("1,2,owl"), "a.json": "[]"}, 1),
        ({"ch1.csv": rows("1,2,owl"), "ch2.csv": rows("1,2,owl")}, 2),
        ({"a_left.csv": rows("1,2,owl"), "a_right.csv": rows("1.1,2,owl")}, 2),
        ({"x.csv": rows("1,2,owl,0", head=CHANNEL), "y.csv": rows("1,2,owl,1", head=CHANNEL)}, 2),
        ({"first.csv": rows("0,3,owl"), "second.csv": rows("3,6,owl")}, 2),
        ({"owl.csv": rows("0,3,owl"), "frog.csv": rows("0,3,frog")}, 2),
        ({"owl.txt": "1\t2\n", "frog.txt": "1\t2\n"}, None),
        ({"a.csv": rows("0,3,tawowl1"), "a.json": BOTH_NAMES}, None),
        ({"a.csv": rows("1,2,owl"), "a.txt": "1000\t2000\towl\n"}, None),
        ({"a.csv": rows("0.1,0.2,owl"), "a.txt": "0.2\t0.3\towl\n"}, None),
        ({"old.txt": "1.00\n", "new.txt": "1.02\n"}, None),
        (
            {
                "common.csv": rows("0,3,Tawny Owl,0.9", "3,6,Tawny Owl,0.4", head=SCORED),
                "latin.csv": rows("0,3,Strix aluco,0.9", "3,6,Strix aluco,0.4", head=SCORED),
            },
            None,
        ),
    ],
)
def test_the_content_decides_or_the_files_are_refused(files, total):
    for ordered in (files, dict(reversed(files.items()))):
        if total is None:
            with pytest.raises(DoubledError):
                counted(ordered)
        else:
            assert sum(map(len, counted(ordered))) == total


@pytest.mark.parametrize("seed", range(20))
def test_a_rounded_and_shuffled_copy_is_dropped_but_never_a_changed_one(seed):
    rng = random.Random(seed)
    places = rng.randint(1, 4)
    starts = [rng.uniform(0, 20) for _ in range(rng.randint(2, 200))]
    exact = [
        {"start": at, "end": at + rng.uniform(0.2, 2), "label": rng.choice("ab"), "score": p}
        for at, p in ((at, rng.random()) for at in starts)
    ]
    lines = [
        f"{x['start']:.{places}f},{x['end']:.{places}f},{x['label'].upper()},{x['score']:.2f}"
        for x in exact
    ]
    rng.shuffle(lines)
    rounded, kept = counted({"a.csv": rows(*lines, head=SCORED), "a.json": json.dumps(exact)})
    assert len(rounded) + len(kept) == len(exact)
    assert places == 4 or list(kept.start) == starts
    with pytest.raises(DoubledError):
        counted(
            {"a.csv": rows("30,31,a,0.5", *lines[1:], head=SCORED), "a.json": json.dumps(exact)}
        )
