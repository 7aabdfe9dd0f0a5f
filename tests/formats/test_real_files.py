"""Real files, against what independent readers found in them."""

import io
import json
from collections import Counter
from pathlib import Path

import pytest

from earbench.core.events import FIELDS
from earbench.errors import EarbenchError
from earbench.formats import parse_annotations, read_annotations, write_events

# Three tab-separated columns are all of these at once.
SAME_CONTENT = {"dcase_plain": "audacity"}


@pytest.fixture(scope="module")
def expected(events_data):
    return json.loads((events_data / "expected.json").read_text())["files"]


def fields_of(events, names=FIELDS):
    return [tuple(getattr(event, name) for name in names) for event in events]


def test_every_file_reads_as_expected(events_data, expected):
    assert len(expected) > 50
    for name, facts in expected.items():
        read = read_annotations(events_data / name)
        events = list(read.events)
        assert len(events) == facts["count"], name
        assert read.notes == (), name
        assert read.format in (facts["format"], SAME_CONTENT.get(facts["format"]), "empty"), name
        for place, at in (("first", 0), ("last", -1)):
            for key, value in (facts[place] or {}).items():
                got = getattr(events[at], key) if key in FIELDS else events[at].extra[key]
                assert got == pytest.approx(value, abs=1e-6), (name, place, key)
        if "label_column" in facts:
            assert read.columns.get("label") == facts["label_column"], name
        if "files" in facts:
            assert len(read.recordings) == facts["files"], name
        if "events_per_file" in facts:
            assert Counter(event.file for event in events) == facts["events_per_file"], name
        if "events_per_tier" in facts:
            assert Counter(event.extra["tier"] for event in events) == facts["events_per_tier"]
        if "rows_without_event" in facts:
            negatives = set(read.recordings) - {event.file for event in events}
            assert len(negatives) == facts["rows_without_event"], name


@pytest.mark.parametrize("form", ["jsonl", "csv", "raven", "audacity"])
def test_what_is_written_reads_back(events_data, expected, form):
    for name in expected:
        read = read_annotations(events_data / name)
        if "baseline" in name or (form == "audacity" and len(read.recordings) > 1):
            continue
        stream = io.StringIO()
        write_events(read.events, form, stream)
        again = parse_annotations(stream.getvalue().encode(), name="written")
        names = FIELDS[1:] if form == "audacity" else FIELDS
        assert fields_of(again.events, names) == fields_of(read.events, names), name
        assert again.notes == (), name
        if form == "jsonl":
            assert list(again.events) == list(read.events), name


@pytest.mark.parametrize(
    "name",
    [
        "SOURCES.md",
        "audio/praat/mary.wav",
        "desed/dcase2019t4_meta.csv",
        "detector_output/spinetail.ffmpeg_silencedetect.log",
        "egret/config.egret.yml",
        "expected.json",
        "onset/output00.json",
    ],
)
def test_other_files_are_refused(events_data, name):
    with pytest.raises(EarbenchError, match=Path(name).name):
        read_annotations(events_data / name)


def test_licences_are_refused(events_data):
    for path in (events_data / "licences").iterdir():
        with pytest.raises(EarbenchError, match=path.name):
            read_annotations(path)
