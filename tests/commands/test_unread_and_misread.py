"""Files that were passed over, labels in another code page, and stated absences, as scored."""

import pytest
from suite_kit import counts, statuses, write, write_audio, write_program, write_suite

from earbench.commands.score.run import score
from earbench.commands.suites.test import run_suite
from earbench.errors import EarbenchError
from earbench.scoring import Scoring

OWL = "0.1\t0.2\towl\n"
SAVED = {"saved": {"results": "out"}}


def totals(run):
    names = ("true_positives", "false_negatives", "false_positives")
    return [m.value for m in run.measurements if m.metric in names and m.is_overall]


def suite_of(folder, tools=SAVED, source="truth", **more):
    include = [{"from": source, "exhaustive": True}]
    return write_suite(folder, tools, [], include_tests=include, **more)


@pytest.fixture
def folder(tmp_path):
    for name in "ab":
        write_audio(tmp_path / f"truth/{name}.wav", seconds=10)
        write(tmp_path / f"truth/{name}.txt", OWL)
        write(tmp_path / f"out/{name}.txt", OWL)
    return tmp_path


@pytest.mark.parametrize("side", ["truth", "out"])
def test_score_names_a_file_with_an_unknown_ending(folder, side):
    unread = (folder / side / "b.txt").rename(folder / side / "b.pred")
    with pytest.raises(EarbenchError, match=r"b\.pred was not read.*end its name with \.txt"):
        score(folder / "truth", [folder / "out"])
    unread.rename(folder / side / "b.txt")
    write(folder / side / "b.npy", "beside a file that was read")
    assert totals(score(folder / "truth", [folder / "out"])) == [2, 0, 0]


def test_a_picture_or_a_log_is_still_no_output(folder):
    (folder / "out/b.txt").rename(folder / "out/b.png")
    write(folder / "out/b.log", "nothing heard")
    assert totals(score(folder / "truth", [folder / "out"])) == [1, 1, 0]


def test_include_tests_names_labels_that_it_cannot_read(folder):
    (folder / "truth/b.txt").rename(folder / "truth/b.xls")
    with pytest.raises(EarbenchError, match=r"b\.xls was not read"):
        run_suite(suite_of(folder))


@pytest.mark.parametrize("results", ["out", "out/*.txt"])
def test_a_broken_link_among_saved_results_is_an_error(folder, results):
    (folder / "out/b.txt").unlink()
    (folder / "out/b.txt").symlink_to("moved")
    run = run_suite(suite_of(folder, {"saved": {"results": results}}))
    assert list(statuses(run).values()) == ["passed", "error"]


def test_saved_results_with_an_unknown_ending_are_an_error(folder):
    (folder / "out/b.txt").rename(folder / "out/b.pred")
    assert list(statuses(run_suite(suite_of(folder))).values()) == ["passed", "error"]


def test_a_programs_files_that_were_not_read_are_named(folder):
    program = {"executable": "./tool", "command": "{output}", "result_pattern": "*.csv"}
    write_program(folder / "tool", 'ln -s gone "$1/found.csv"')
    assert set(statuses(run_suite(suite_of(folder, {"tool": program}))).values()) == {"error"}
    write_program(folder / "tool", 'echo 0.1 > "$1/found.tsv"')
    run = run_suite(suite_of(folder, {"tool": program}))
    assert "does not match found.tsv" in next(iter(run.cases)).error.message


@pytest.mark.parametrize(
    ("label", "code_page"), [("Čejka", "cp1250"), ("Сова", "cp1251"), ("Mésange", "mac-roman")]
)
@pytest.mark.parametrize("side", ["truth", "out"])
def test_the_encoding_is_named_when_labels_differ_by_it(folder, side, label, code_page):
    for each in ("truth", "out"):
        text = OWL.replace("owl", label)
        (folder / each / "a.txt").write_text(text, code_page if each == side else "utf-8")
    with pytest.raises(EarbenchError, match="the encoding is the cause"):
        score(folder / "truth", [folder / "out"])
    with pytest.raises(EarbenchError, match="the encoding is the cause"):
        run_suite(suite_of(folder))
    assert totals(score(folder / "truth", [folder / "out"], Scoring(collapse=True))) == [2, 0, 0]


def test_windows_1252_is_blamed_only_where_its_labels_match_nothing(folder):
    (folder / "truth/a.txt").write_text(OWL.replace("owl", "Mésange"), "cp1252")
    assert "the encoding is the cause" in " ".join(
        score(folder / "truth", [folder / "out"]).warnings
    )
    (folder / "out/a.txt").write_text(OWL.replace("owl", "Mésange"), "utf-8")
    run = score(folder / "truth", [folder / "out"])
    assert (totals(run), run.warnings) == ([2, 0, 0], [])


@pytest.mark.parametrize(
    "truth",
    [
        "row_id,birds\na_5,owl\nb_5,nocall",
        "Audiofilename,Starttime,Endtime,owl\na.wav,0,5,POS\nb.wav,0,5,NEG",
        "segment_id,start_time_seconds,end_time_seconds,label,present\n"
        "a,0,5,owl,PRESENT\nb,0,5,owl,NOT_PRESENT",
    ],
)
def test_a_detection_where_absence_is_stated_is_a_false_alarm(folder, truth):
    table = write(folder / "truth/labels.csv", truth)
    assert totals(score(table, [folder / "out"])) == [1, 0, 1]
    assert sorted(counts(run_suite(suite_of(folder, source="truth/labels.csv")))) == [0, 1, 1]


def test_advice_on_columns_says_how_to_name_one_side(folder):
    table = write(folder / "a.csv", "t0,t1,label\n0.1,0.2,owl")
    with pytest.raises(EarbenchError, match="use --truth-column"):
        score(table, [folder / "out/a.txt"])
    run = score(table, [folder / "out/a.txt"], truth_columns={"start": "t0", "end": "t1"})
    assert totals(run) == [1, 0, 0]
