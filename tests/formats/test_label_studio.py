"""Label Studio's exports."""

import csv
import io
import json

import pytest

from earbench.errors import EarbenchError
from earbench.formats import parse_annotations


def read(value, **columns):
    text = value if isinstance(value, str) else json.dumps(value)
    return parse_annotations(text.encode(), name="x", columns=columns)


def rows(annotations):
    return [(each.file, each.start, each.label) for each in annotations.events]


def result(control="label", region="r", **value):
    return {"id": region, "from_name": control, "to_name": "audio", "value": value}


def region(start, label):
    return result(region=f"r{start}", start=start, end=start + 1, labels=[label])


def work(*results, by=1, **more):
    return {"completed_by": by, "result": results} | more


def task(audio, *annotations, **more):
    return {"data": {"audio": audio}, "annotations": annotations} | more


@pytest.mark.parametrize(
    ("address", "file"),
    [
        ("/data/upload/3/1a2b3c4d-20240101-dawn.wav", "20240101-dawn.wav"),
        ("/data/local-files/?d=north/my%20pond.wav", "north/my pond.wav"),
        ("https://example.org/north/20240101-dawn.flac?token=1", "north/20240101-dawn.flac"),
        ("s3://bucket/north/a.wav", "north/a.wav"),
        ("/tasks/1/presign/?fileuri=czM6Ly9iL2Eud2F2", "a.wav"),
    ],
)
def test_recordings_have_the_names_that_they_had_before(address, file):
    assert rows(read([task(address, work(region(1, "owl")))])) == [(file, 1, "owl")]


def test_an_empty_annotation_is_a_negative_and_a_skipped_task_is_not():
    got = read([
        task("new.wav", predictions=[work(region(3, "guess"))]),
        task("empty.wav", work()),
        task("skipped.wav", work(region(1, "owl"), was_cancelled=True)),
        task("a.wav", work(region(2, "frog"))),
    ])  # fmt: skip
    assert rows(got) == [("a.wav", 2, "frog")]
    assert got.recordings == ("empty.wav", "a.wav")
    assert "'new.wav', 'skipped.wav'" in got.notes[0]


def test_annotators_are_merged_only_on_request():
    first, second = work(region(1, "owl")), work(region(2, "frog"), by={"id": 2, "email": "b@x"})
    tasks = [task("a.wav", first, second)]
    with pytest.raises(EarbenchError, match=r"labelled by '1', 'b@x'.*annotator=1"):
        read(tasks)
    assert rows(read(tasks, annotator="2")) == [("a.wav", 2, "frog")]
    assert len(read(tasks, annotator="*").events) == 2
    assert rows(read([task("a.wav", first, second | {"ground_truth": True})]))[0][2] == "frog"


def test_two_uploads_of_one_name_are_not_taken_for_one_recording():
    uploads = [task(f"/data/upload/1/0000000{n}-a.wav", work(region(n, "owl"))) for n in (1, 2)]
    with pytest.raises(EarbenchError, match="several tasks"):
        read(uploads)


def test_predictions_are_read_on_request():
    prediction = {
        "model_version": "v1",
        "score": 0.5,
        "result": [region(3, "bat") | {"score": 0.9}],
    }
    tasks = [task("a.wav", work(region(1, "owl")), predictions=[prediction])]
    for who in ("predictions", "v1"):
        assert [(x.label, x.score) for x in read(tasks, annotator=who).events] == [("bat", 0.9)]


def test_the_results_about_one_region_are_one_event():
    results = [
        result("said", start=1, end=2, text=["hello"]),
        result(start=1, end=2, labels=["Ann", "loud"]),
        result("quality", "q", choices=["good"]),
        result("entities", "e", start=0, end=5, text="hello", labels=["greeting"]),
        {"type": "relation", "from_id": "r", "to_id": "e"},
    ]
    tasks = [task("a.wav", work(*results))]
    [event] = read(tasks).events
    assert (event.label, event.extra["said"]) == ("Ann", "hello")
    assert event.extra["labels"] == ["Ann", "loud"]
    assert rows(read(tasks, tier="said")) == [("a.wav", 1, "hello")]
    assert rows(read(tasks, tier="quality")) == [("a.wav", None, "good")]


def test_a_project_about_text_is_refused():
    with pytest.raises(EarbenchError, match="does not name one recording"):
        read([{"data": {"text": "An owl."}, "annotations": [work(region(3, "bird"))]}])


def flat(audio, annotation, **results):
    bookkeeping = {"annotator": 1, "annotation_id": annotation, "lead_time": 3.5}
    return {"audio": audio, "id": audio} | results | bookkeeping


def as_csv(records):
    text = io.StringIO()
    writer = csv.DictWriter(text, sorted(set().union(*records)), quoting=csv.QUOTE_NONNUMERIC)
    writer.writeheader()
    for record in records:
        writer.writerow(
            {k: json.dumps(v) if isinstance(v, list | dict) else v for k, v in record.items()}
        )
    return text.getvalue()


@pytest.mark.parametrize("export", [json.dumps, as_csv])
def test_flat_exports(export):
    regions = [{"start": 1, "end": 2, "labels": ["owl"]}]
    got = read(export([flat("new.wav", None), flat("e.wav", 1), flat("a.wav", 2, label=regions)]))
    assert rows(got) == [("a.wav", 1, "owl")]
    assert got.recordings == ("e.wav", "a.wav")
    clips = [flat("a.wav", 1, kind="owl"), flat("b.wav", 2, kind={"choices": ["owl", "bat"]})]
    assert rows(read(export(clips))) == [
        ("a.wav", None, "owl"), ("b.wav", None, "owl"), ("b.wav", None, "bat"),
    ]  # fmt: skip
    two = export([flat("a.wav", 1, kind="owl", quality="poor")])
    with pytest.raises(EarbenchError, match="'kind', 'quality'"):
        read(two)
    assert rows(read(two, label="kind")) == [("a.wav", None, "owl")]
