import json
import urllib.request
from pathlib import Path

import numpy as np
import pytest
from batch_kit import (
    accuracy,
    classifier_spec,
    figure,
    has_overlapped,
    measured,
    working_folders,
    write_items,
    write_script,
    write_spec,
)
from cli_kit import run_here
from PIL import Image
from scipy.stats import binomtest
from typer.testing import CliRunner

from earbench import find_run, run_batch
from earbench.cli.batch import app
from earbench.commands.batch.options import BatchOptions
from earbench.commands.batch.spec.reading import load_spec
from earbench.commands.compare import compare
from earbench.support import cache

EXAMPLE = Path(__file__).parents[2] / "examples" / "imagenet" / "spec.json"


@pytest.mark.parametrize(("repeat", "batches"), [(1, 1), (7, 7), (1000, 30)])
def test_any_cut_gives_the_accuracy_of_the_whole(tmp_path, repeat, batches):
    ranks = write_items(tmp_path / "data", 30)
    (tmp_path / "data" / "class 0" / ".DS_Store").write_text("clutter")
    run = run_batch(classifier_spec(tmp_path, repeat))
    assert (run.exit_code, run.warnings, working_folders()) == (0, [], [])
    assert [figure(run, x) for x in ("top1", "top5")] == [accuracy(ranks, 1), accuracy(ranks, 5)]
    assert (figure(run, "items"), figure(run, "batches")) == (30, batches)
    right = figure(run, "m total_number_of_top1_corrects")
    assert right == round(30 * accuracy(ranks, 1))
    wilson = binomtest(right, 30).proportion_ci(method="wilson")
    assert measured(run, "top1").interval == pytest.approx(tuple(wilson))


def test_compare_pairs_the_items_of_two_runs(tmp_path):
    write_items(tmp_path / "data", 40)
    good = run_batch(classifier_spec(tmp_path, 2))
    worse = classifier_spec(tmp_path, 3, 'for x in "$1"/*; do echo 1,0,0,0,0,0,0,0 > "$x"; done')
    changes = compare(good, run_batch(worse, seed=5), fail_on_regression=True)
    assert changes.exit_code == 1
    assert figure(changes, "top1") == pytest.approx(5 / 40 - figure(good, "top1"))
    assert not any("data differ" in text for text in changes.warnings)
    (tmp_path / "data" / "class 0" / "0000.txt").unlink()
    assert "data differ" in compare(good, run_batch(classifier_spec(tmp_path, 2))).warnings[0]


def test_listing_limits_shuffles_by_seed_and_follows_a_class_file(tmp_path):
    write_items(tmp_path / "data", 40)
    (tmp_path / "data" / "class 1").rename(tmp_path / "data" / "cafe\u0301")
    rows = ["Birds,", "Folder,Label", "background,none", 'class 3,"three, really"', "", "café,one"]
    (tmp_path / "classes.csv").write_bytes("\r\n".join(rows).encode("utf-8-sig"))

    def listed(flags, seed=0):
        step = f"earbench:list --folder {{SPECDIR}}/data --output {{SPECDIR}}/out {flags}"
        run = run_batch(write_spec(tmp_path, {"commands": ["true"]}, preprocess=[step]), seed=seed)
        return (tmp_path / "out").read_text().splitlines(), run.warnings

    rows, warnings = listed("--classes {SPECDIR}/classes.csv --limit-per-category 1")
    assert rows == [
        f"1,three; really,{tmp_path}/data/class 3/0003.txt",
        f"2,one,{tmp_path}/data/cafe\u0301/0001.txt",
    ]
    assert "does not list 6" in warnings[0]
    assert "'background' on line 3" in warnings[1]
    some = listed("--shuffle --limit 9")[0]
    assert some == listed("--shuffle --limit 9")[0] != listed("--shuffle --limit 9", seed=1)[0]
    assert len(set(some) & set(listed("")[0])) == 9


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ("1,2\n1,0\n", "scores for 1 items, and labels has 2"),
        ("2,2\n1,0,1\n", "3 scores have the shape"),
        ("2,2\n", "cannot be read as scores"),
        ("2,1\n1,0\n", "has class 1"),
    ],
)
def test_scores_that_do_not_fit_the_labels_are_an_error(tmp_path, scores, message):
    (tmp_path / "scores").write_text(scores)
    (tmp_path / "labels").write_text("0,a,x\n1,b,y\n")
    step = "earbench:compare --scores {SPECDIR}/scores --labels {SPECDIR}/labels"
    run = run_batch(write_spec(tmp_path, {"commands": ["true"], "postprocess": [step]}))
    assert run.exit_code >= 2
    assert message in run.cases[0].error.message


def test_items_count_once_for_two_tops_and_nan_is_wrong(tmp_path):
    (tmp_path / "scores").write_text("3,3,1,1\n1,1,0,0,1,2,nan,nan,nan,\n")
    (tmp_path / "labels").write_text("0,a,x\n1,b,y\n0,a,z\n")
    step = "earbench:compare --scores {SPECDIR}/scores --labels {SPECDIR}/labels --top "
    test = {"commands": ["true"], "postprocess": [step + "1", step + "2"]}
    run = run_batch(write_spec(tmp_path, test))
    assert [figure(run, x) for x in ("top1", "top2", "top5", "items")] == [1 / 3, 2 / 3, 2 / 3, 3]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("result_{INDEX}", "result_0", "result_1.txt is missing"),
        ("--prefix result", "--prefix result --limit 1", "would leave some of 2 batches out"),
        ("--files", "--size 3 --files", "Raise `repeat` to 3"),
    ],
)
def test_nothing_is_left_out_of_a_total(tmp_path, old, new, message):
    write_items(tmp_path / "data", 8)
    spec = classifier_spec(tmp_path, 2)
    spec.write_text(spec.read_text().replace(old, new))
    run = run_batch(spec)
    assert message in run.cases[0].error.message
    assert not any("total" in m.metric for m in run.measurements)


def test_the_example_evaluates_an_onnx_classifier(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    onnx = pytest.importorskip("onnx")
    pytest.importorskip("onnxruntime")
    # The score of a class is the mean of one colour: red, green or blue.
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 13]>
        colours (float[N, 3, 224, 224] image) => (float[N, 3, 1, 1] scores)
        { scores = GlobalAveragePool(image) }""")
    onnx.save(model, tmp_path / "my model.onnx")
    for number, shown in enumerate([0, 1, 2, 0, 1, 0, 1]):
        # Only the middle of a wide image is seen, and its sides would outvote it.
        pixels = np.zeros((30, 120, 3), np.uint8)
        pixels[..., (shown + 1) % 3] = 255
        pixels[:, 40:80] = 255 * np.eye(3)[shown]
        folder = tmp_path / "my images" / "val" / f"n{number % 3}"
        folder.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels).save(folder / f"{number}.JPEG")
    values = {"imagenet_dir": "my images", "onnx_model": "my model.onnx", "images_per_batch": 4}
    said = run_here("batch", EXAMPLE, "--string_map", json.dumps(values), "--report", "r.html")
    assert said.stderr == ""
    assert "0.714 [0.359, 0.947]" in said.stdout
    assert "NET latency  ms" in said.stdout
    page = (tmp_path / "r.html").read_text()
    assert "Batch by batch" in page
    assert "Reported by the commands" in page


@pytest.mark.parametrize("device", ["adb"], indirect=True)
def test_fai_peps_own_recipe_runs_unmodified_on_android(tmp_path, device, events_data, monkeypatch):
    spec = events_data.parent / "pep-specs" / "squeezenet_accuracy_imagenet.json"
    # Caffe2's weights are not at hand. Each stand-in holds the digest that it is taken to have.
    for file in json.loads(spec.read_text())["model"]["files"].values():
        (tmp_path / file["filename"]).write_text(file["md5"])

    def claimed(path, algorithm="sha256", real=cache.file_digest):
        return path.read_text() if algorithm == "md5" else real(path, algorithm)

    monkeypatch.setattr(cache, "file_digest", claimed)
    monkeypatch.setattr(urllib.request, "urlopen", lambda *_, **__: pytest.fail("a download"))
    # An "image" names the class that the model will choose: its own, for three in five.
    for number in range(500):
        image = tmp_path / "imagenet" / "val" / f"n{number:08}" / "image.JPEG"
        image.parent.mkdir(parents=True)
        image.write_text(f"{number if number % 5 < 3 else 999}\n")
    convert = write_script(tmp_path / "convert", 'cut -d, -f3 "$2" | xargs cat > "$4"')
    program = write_script(
        tmp_path / "caffe2_benchmark",
        r"""test "$(dirname "$2")" != "%s" && test -s "$2" && test -s "$4" || exit 1
        awk '{ print "1,1000"; for (c = 0; c < 1000; c++) printf "%%d,", c == $1; print "" }' \
            "${12}" > "${20}${16}.txt"
        """  # noqa: UP031
        % tmp_path,
    )
    words = ["-b", spec, "--platforms", "android/with_host", "--model_cache", tmp_path]
    words += ["--string_map", json.dumps({"imagenet_dir": str(tmp_path / "imagenet")})]
    words += [
        "--overlap",
        "--program",
        program,
        "--host-program",
        f"convert_image_to_tensor={convert}",
    ]
    said = CliRunner().invoke(app, [*map(str, words)], catch_exceptions=False)
    assert said.exit_code == 0, said.output
    run = find_run()
    assert figure(run, "top1", target=device) == 0.6
    assert figure(run, "squeezenet total_percent_of_top1_corrects") == 60
    assert (figure(run, "items"), figure(run, "batches")) == (500, 10)
    assert "not ImageNet's 1,000" in run.warnings[0]
    assert has_overlapped(run)


@pytest.mark.parametrize(("name", "tests"), [("squeezenet", 3), ("mobilenet_v2_0.35_96", 1)])
def test_fai_peps_latency_specs_load(events_data, name, tests):
    spec = events_data.parent / "pep-specs" / f"{name}.json"
    benchmarks, warnings = load_spec(BatchOptions(spec, program="benchmark"))
    assert (len({x.identifier for x in benchmarks}), warnings) == (tests, [])
    assert {"--input_layer_shape=1,96,96,3", "1,3,30,30"} & set(benchmarks[0].commands[0])
