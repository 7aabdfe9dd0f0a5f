"""Joining files by recording, the tables that steer scoring, and the command itself."""

import json

import pytest
from cli_kit import run_here

from earbench.commands.score.run import score
from earbench.errors import EarbenchError
from earbench.runs import RunStore
from earbench.scoring import Scoring
from earbench.tasks.detection.scoring_files import (
    read_durations,
    read_label_map,
    read_thresholds,
    write_thresholds,
)

OWL = "1\t2\towl\n"
SCORED = "start,end,label,score\n1,2,owl,0.7\n3,4,owl,0.2\n5,6,=dog,0.15\n7,8,=dog,0.1\n"


@pytest.fixture
def write(tmp_path):
    def write_file(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    return write_file


def totals(run):
    names = ("true_positives", "false_negatives", "false_positives")
    return [m.value for m in run.measurements if m.metric in names and m.is_overall]


def test_folders_join_by_recording(write, tmp_path):
    for name in ("north/0500.txt", "south/0500.txt", "quiet.txt"):
        write(f"truth/{name}", OWL if "0500" in name else "")
    write("truth/out/south/0500.BirdNET.results.csv", "start,end,label\n1,2,owl\n")
    write("truth/out/quiet.txt", OWL)
    write("truth/out/extra.txt", OWL)
    run = score(tmp_path / "truth", [tmp_path / "truth/out"])
    assert totals(run) == [1, 1, 1]
    [listed] = [one.data for one in run.details if one.kind == "recordings"]
    assert (listed["unannotated"], listed["without_output"]) == (["extra"], ["north/0500"])
    assert ["north/0500" in run.warnings[0], "extra" in run.warnings[1]] == [True, True]
    assert RunStore().load(run.id).measurements == run.measurements


def test_a_table_of_many_recordings_joins_a_folder(write, tmp_path):
    write("truth/a.txt", OWL)
    write("truth/b.txt", "5\t6\towl\n")
    table = "file,start,end,label\nD:\\x\\b.wav,5,6,owl\nD:/x/a.wav,1,2,owl\nD:/x/b.wav,1,2,owl\n"
    assert totals(score(tmp_path / "truth", [write("all.csv", table)])) == [2, 0, 1]


def test_each_sites_table_may_use_the_same_names(write, tmp_path):
    table = "file,start,end,label\n0500.wav,{0},{0}.5,owl\n0600.wav,1,2,owl\n"
    for site, second in (("north", 1), ("south", 5)):
        write(f"truth/{site}/labels.csv", table.format(second))
        write(f"out/{site}/found.csv", table.format(1))
    assert totals(score(tmp_path / "truth", [tmp_path / "out"])) == [3, 1, 1]


def test_two_sites_with_one_timestamp_exit_2(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("truth/north/0500.txt", "truth/south/0500.txt", "out/0500.txt"):
        write(name, OWL)
    assert "ambiguous" in run_here("score", "truth", "out", code=2).stderr


def test_two_outputs_for_one_recording_count_once_or_are_refused(write, tmp_path):
    for name in ("truth/a.txt", "out/a.BirdNET.results.txt", "out/a.txt"):
        write(name, OWL)
    assert totals(score(tmp_path / "truth", [tmp_path / "out"])) == [1, 0, 0]
    write("out/a.txt", OWL + "7\t8\towl\n")
    with pytest.raises(EarbenchError, match="count twice"):
        score(tmp_path / "truth", [tmp_path / "out"])


def test_an_empty_table_misses_everything_without_a_warning(write):
    truth = write("truth.csv", "file,start,end,label\na.wav,1,2,owl\nb.wav,1,2,owl\n")
    run = score(truth, [write("found.csv", "file,start,end,label\n")])
    assert (totals(run), run.warnings) == ([0, 2, 0], [])


def test_tools_get_short_names_of_their_own(write):
    paths = [write(name, OWL) for name in ("v1/x.txt", "v2/x.txt", "y.BirdNET.results.txt")]
    run = score(write("truth.txt", OWL), [*paths, paths[2]])
    tools = list(dict.fromkeys(m.where["tool"] for m in run.measurements))
    assert tools == ["v1/x.txt", "v2/x.txt", "y #3", "y #4"]


def test_the_digest_follows_the_truth_and_not_its_file(write):
    texts = {"a.txt": OWL, "b.csv": "start;end;label\n1;2;owl\n", "c.txt": "1\t3\towl\n"}
    digests = [
        score(write(*item), [write("x.txt", OWL)]).settings["data"] for item in texts.items()
    ]
    assert digests[0] == digests[1] != digests[2]


def test_psds_counts_listed_recordings_without_truth_and_demands_the_rest(write):
    truth = write("truth.csv", "file,start,end,label\na.wav,1,2,owl\n")
    found = write("found.csv", "file,start,end,label\na.wav,1,2,owl\nb.wav,1,2,owl\n")
    psds = Scoring(mode="psds")
    run = score(
        truth, [found], psds, durations=write("d.csv", "a.wav,36\nb.wav,36\na.wav,36\nTotal,108")
    )
    assert run.measurements[0].value == pytest.approx(0.5)
    with pytest.raises(EarbenchError, match=r"no duration for 'a\.wav'"):
        score(truth, [found], psds, durations=write("d.csv", "b.wav,36\nc.wav,36\n"))
    with pytest.raises(EarbenchError, match="--durations"):
        score(truth, [found], psds)


def test_durations_are_measured_from_audio(events_data):
    folder = events_data / "audio/spinetail"
    [seconds] = read_durations(folder).values()
    found = events_data / "detector_output/spinetail.auditok.txt"
    run = score(folder / "spinetail.txt", [found], durations=folder)
    rate = next(m.value for m in run.measurements if m.metric == "false_alarms_per_hour")
    assert 19 < seconds < 20
    assert rate == pytest.approx(totals(run)[2] * 3600 / seconds)


@pytest.mark.parametrize("name", ["best.csv", "best.tsv", "best.json", "best.yml"])
def test_saved_thresholds_give_the_best_f1(write, tmp_path, name):
    truth, found = write("truth.txt", OWL + "5\t6\t=dog\n"), write("found.csv", SCORED)
    write_thresholds(score(truth, [found]), tmp_path / name)
    thresholds = read_thresholds(tmp_path / name)
    assert thresholds == {"owl": 0.4, "=dog": 0.12}
    assert "\n=" not in (tmp_path / name).read_text()
    assert totals(score(truth, [found], Scoring(threshold=thresholds))) == [2, 0, 0]


def test_thresholds_are_saved_only_for_one_tool_with_scores(write, tmp_path):
    truth, found = write("truth.txt", OWL), write("found.csv", SCORED)
    for estimates, message in (([truth], "have scores"), ([found, found], "one at a time")):
        with pytest.raises(EarbenchError, match=message):
            write_thresholds(score(truth, estimates), tmp_path / "best.csv")


@pytest.mark.parametrize(
    "text",
    [
        "owl,0.5\ndog,1\n",
        "Limits of May\n\nArt;Grenze\nowl;0,5\n;\ndog;1\nOWL;0,5\n",
        "Threshold\tnote\t Label \n0.5\t\towl\n1\tloud\tdog\n",
        "owl 0.5\ndog 1\n",
    ],
)
def test_thresholds_as_people_save_them(write, text):
    assert read_thresholds(write("t.csv", text)) == {"owl": 0.5, "dog": 1}


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("m.csv", "Wood Thrush,007\n"),
        ("m.csv", "To;From;Note\n007;Wood Thrush;\n"),
        ("m.txt", "Wood Thrush=007\n"),
        ("m.txt", "Codes\nfrom -> to\nWood Thrush -> 007\n"),
        ("m.json", '{"Wood Thrush": "007"}'),
        ("m.yml", "007: [Wood Thrush]"),
    ],
)
def test_label_maps_as_people_save_them(write, name, text):
    assert read_label_map(write(name, text)) == {"Wood Thrush": "007"}


@pytest.mark.parametrize(
    ("read", "text", "message"),
    [
        (read_thresholds, "owl,0.5\ndog,high\n", "line 2: 'high' is not a number"),
        (read_thresholds, "owl,nan\ndog,1\n", "line 1: 'nan' is not a number"),
        (read_thresholds, "owl,0.5\nOwl,0.6\n", "line 2.*Keep one"),
        (read_thresholds, "label,threshold,format_version\nowl,0.5,2\n", "Upgrade"),
        (read_durations, "a.wav,10\nb.wav,-1\n", "line 2: a duration must be above 0"),
        (read_durations, "file,duration\na.wav,10\nb.wav\n", "line 3"),
        (read_label_map, "a,b\nc,d\ne,\n", "line 3: two cells"),
        (read_label_map, "a b\nWood Thrush WOTH\n", "line 2: .* not clearly two labels"),
        (read_label_map, "a=b\nc=d\ne\n", "line 3: two cells"),
        (read_thresholds, "owl\n", "line 1: two cells"),
        (read_durations, "file,size_bytes\na.wav,10\n", "line 1: .*'size_bytes' is not known"),
        (read_durations, "Title\nwav,length (samples)\na.wav,10\n", "line 2: .* is not known"),
        (read_label_map, "", "no entries"),
    ],
)
def test_bad_rows_are_named(write, read, text, message):
    with pytest.raises(EarbenchError, match=message):
        read(write("t.csv", text))


def test_the_command_passes_its_options_on(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("truth.csv", "t0,t1,label\n1,2,Boobook\n5,6,Boobook\n70,71,Boobook\n")
    write("found.csv", SCORED)
    write("map.csv", "owl,Boobook\n")
    words = ["score", "truth.csv", "found.csv", "--truth-column", "start=t0,end=t1", "--exhaustive"]
    words += ["--label-map", "map.csv", "--labels", "Boobook", "--annotated", "0-1:00"]
    text = run_here(*words, "--save-thresholds", "best.csv", "--output", "run.json").stdout
    assert "exhaustive" in text.lower()
    saved = json.loads((tmp_path / "run.json").read_text())
    assert (saved["kind"], saved["settings"]["annotated"]) == ("score", [0, 60])
    assert saved["measurements"][0]["value"] == 0.5
    again = json.loads(run_here(*words, "--threshold", "best.csv", "--format", "json").stdout)
    assert again["measurements"][0]["value"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--threshold", "high"], "neither a number nor a file"),
        (["--annotated", "10"], "not a range"),
        (["--collar", "0.1"], "no meaning in overlap mode"),
        (["--output", "truth.txt"], "an input"),
        (["--annotated", "0-1", "--annotated=2-3"], "--annotated is given 2 times"),
        (["--threshold", "0.1", "--threshold", "0.2"], "--threshold is given 2 times"),
        (["--column", "label=3", "--column", "Label=2"], "Give each field once"),
        (["missing.txt"], "missing.txt"),
    ],
)
def test_bad_usage_exits_2(write, tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    truth = write("truth.txt", OWL)
    assert message in run_here("score", "truth.txt", "truth.txt", *words, code=2).stderr
    assert truth.read_text() == OWL


def test_options_that_take_lists_may_repeat(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("truth.txt", OWL + "3\t4\tdog\n5\t6\tcat\n")
    words = ["--labels", "owl", "--labels", "dog", "--exhaustive", "--exhaustive"]
    done = run_here("score", "truth.txt", "truth.txt", "truth.txt", *words, "--format", "json")
    assert json.loads(done.stdout)["settings"]["labels"] == ["owl", "dog"]


def test_a_label_map_may_have_spaces_between_single_words(write):
    assert read_label_map(write("m.txt", "A  B\nC D\n")) == {"A": "B", "C": "D"}


@pytest.mark.parametrize(
    "text",
    [
        "file,duration_ms\na.wav,90000",
        "file,size,Duration (min)\na.wav,7,1.5",
        "wav;minutes\na.wav;1,5",
        "length_in_hours,file\n0.025,a.wav",
        "file duration (min)\na.wav 1.5",
        "file,length,duration [s]\na.wav,1440000,90",
        "Datei,Dauer\na.wav,90",
        "a.wav 90",
    ],
)
def test_durations_take_their_unit_from_the_header(write, text):
    assert read_durations(write("d.csv", text)) == {"a.wav": pytest.approx(90)}


@pytest.mark.parametrize("column", ["wav_filename", "segment_id", "source", "soundscape", "Datei"])
def test_recordings_are_not_pooled_whatever_their_column_is_called(write, column):
    table = column + ",start,end,label\n{}.wav,1,2,x\n{}.wav,5,6,x\n"
    run = score(write("t.csv", table.format(*"ab")), [write("e.csv", table.format(*"ba"))])
    assert totals(run) == [0, 2, 2]


def test_class_ids_from_pandas_match_whole_numbers(write):
    truth = write("t.csv", "filename,label\na.wav,3.0\nb.wav,0.0\n")
    found = write("e.csv", "filename,label\na.wav,3\nb.wav,1\n")
    assert totals(score(truth, [found], Scoring(mode="clip"))) == [1, 1, 1]


def test_labels_named_like_notes_are_used_or_warned_of(write, tmp_path):
    for side in ("truth", "out"):
        write(f"{side}/dawn_summary.txt", OWL)
    write("truth/notes.txt", OWL + "4\t3\towl\n")
    run = score(tmp_path / "truth", [tmp_path / "out"])
    assert totals(run) == [1, 0, 0]
    assert ["notes.txt is left out" in warning for warning in run.warnings] == [True]


@pytest.mark.parametrize("head", ["file,start,end,label\n", ""])
def test_a_folder_of_operating_points_scores_as_its_files_do(write, tmp_path, head):
    rows = [f"{'a.wav,' * bool(head)}{at}.0,{at}.5,owl\n" for at in (1, 3, 5)]
    truth = write("a.csv", head + rows[0] + rows[2])
    files = [write(f"ops/0.{9 - n}.csv", head + "".join(rows[:n])) for n in range(4)]
    options = {"scoring": Scoring(mode="psds"), "durations": write("d.csv", "a.wav,72")}
    [ours] = score(truth, [tmp_path / "ops"], **options).measurements
    assert (ours.value, ours.where) == (pytest.approx(0.75), {"tool": "ops"})
    assert score(truth, files, **options).measurements[0].value == ours.value


def test_outputs_in_two_forms_are_no_operating_points(write, tmp_path):
    for name in ("truth/a.txt", "truth/b.txt", "out/a.txt", "out/b.txt"):
        write(name, OWL)
    write("out/a.lab", OWL + "7\t8\towl\n")
    durations = write("d.csv", "a.wav,9\nb.wav,9")
    with pytest.raises(EarbenchError, match="count twice"):
        score(tmp_path / "truth", [tmp_path / "out"], Scoring(mode="psds"), durations=durations)


def test_the_terminal_lists_every_measurement_and_label(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("truth.txt", "1\t2\towl\n3\t4\twren\n")
    write("tool.txt", "1\t2\towl\n")
    shown = run_here("score", "truth.txt", "tool.txt").stdout
    assert "All measurements" in shown
    assert "by label" in shown
