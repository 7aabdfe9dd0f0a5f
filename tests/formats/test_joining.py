"""Joining annotations to recordings by name."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earbench.audio import AUDIO_SUFFIXES
from earbench.errors import EarbenchError
from earbench.formats import (
    RecordingIndex,
    find_annotation_files,
    is_side_file,
    join_recordings,
    parse_annotations,
    recording_name,
    split_by_recording,
)


@pytest.mark.parametrize(
    "suffix",
    [
        *("", ".WAV", ".txt", ".wav.data", ".wav.json", ".wav.csv", ".TextGrid", ".audacity.txt"),
        *(".Table.1.selections.txt", ".selections.txt", ".wav.Table.12.selections.txt"),
        *(".BirdNET.results.csv", ".BirdNET.results.txt", ".BirdNET.selection.table.txt"),
        *(".BirdNET.results.kaleidoscope.csv", ".BirdNET.results.r.csv", ".batdetect2.csv"),
        "__QUT.MultiRecognizer.Events.beta.json",
        *sorted(AUDIO_SUFFIXES),
    ],
)
def test_only_known_suffixes_are_stripped(suffix):
    for stem in ("a.b/7817.230831000000", "Y0_30.000_40.000", "site__north"):
        assert recording_name(stem + suffix) == stem


def test_the_longest_tail_wins():
    index = RecordingIndex(["/d/north/0500.wav", "/d/south/0500.wav", "/d/south/0600.wav"])
    assert index.find("C:\\x\\South\\0500.BirdNET.results.csv") == "/d/south/0500.wav"
    assert index.find("out/0600.txt") == "/d/south/0600.wav"
    assert index.find("out/north/0600.txt") is None
    assert index.find("500.wav") is None
    with pytest.raises(EarbenchError, match=r"/d/north/0500\.wav or /d/south/0500\.wav"):
        index.find("0500.txt")


@pytest.mark.parametrize(
    ("names", "others", "pairs"),
    [
        ("t/A/x t/B/x", "o/B/x.wav o/A/x.wav", "o/B/x.wav=t/B/x o/A/x.wav=t/A/x"),
        ("t/A/x t/B/y", "o/x o/y", "o/x=t/A/x o/y=t/B/y"),
        ("t/A/x", "o/A/x o/B/x", "o/A/x=t/A/x"),
        ("t/A/x t/B/x", "o/A/x", "o/A/x=t/A/x"),
        ("t/A/x t/B/x", "o/A/x o/B/x o/C/x", "o/A/x=t/A/x o/B/x=t/B/x"),
        ("t/A/x t/B/y", "o/B/x", ""),
        ("t/A/x", "o/B/x o/A/y", ""),
        ("A/wav/x B/wav/y", "B/txt/x", ""),
        ("A/wav/x", "A/txt/x B/txt/x", "A/txt/x=A/wav/x"),
        ("home/x street/y", "/home/me/out/y", "/home/me/out/y=street/y"),
        ("A/x.wav A/y.wav", "A/labels/x A/y", "A/labels/x=A/x.wav A/y=A/y.wav"),
        ("A/x.wav B/x.wav", "A/labels/x B/labels/x", "A/labels/x=A/x.wav B/labels/x=B/x.wav"),
        ("A/wav/x.wav B/wav/x.wav", "A/txt/x", "A/txt/x=A/wav/x.wav"),
        ("x.wav a/x.wav", "x.wav a/x.wav", "x.wav=x.wav a/x.wav=a/x.wav"),
        ("x.wav x.flac", "x.flac", "x.flac=x.flac"),
        ("Ya.wav YA.wav", "YA Ya", "YA=YA.wav Ya=Ya.wav"),
        ("Ya.wav", "YA Ya", "Ya=Ya.wav"),
        ("rec.wav", "REC.WAV", "REC.WAV=rec.wav"),
        ("a/x.wav", "a/x.wav a\\x.wav", "a/x.wav=a/x.wav a\\x.wav=a/x.wav"),
        ("é.wav", "e\u0301", "e\u0301=é.wav"),
    ],
)
def test_joins(names, others, pairs):
    expected = dict(pair.split("=") for pair in pairs.split())
    assert join_recordings(names.split(), others.split()) == expected


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("0500", "A/0500.wav B/0500.wav"),
        ("t/0500", "o/A/0500.wav o/B/0500.wav"),
        ("t/A/x t/B/x", "o/C/x"),
        ("t/A/x t/B/x", "o/A/x x"),
        ("x", "x.wav x.flac"),
        ("d/x.txt d/y.txt", "d/A/x.wav d/B/x.wav d/y.wav"),
        ("t/x", "o/x audio/x.wav"),
    ],
)
def test_ambiguity_stops_in_both_directions(one, other):
    for names, others in ((one, other), (other, one)):
        with pytest.raises(EarbenchError, match="ambiguous"):
            join_recordings(names.split(), others.split())


@pytest.mark.parametrize("kind", ["", "labels/"])
def test_thousands_of_sites_with_one_timestamp(kind):
    names = [f"/t/site{n}/0500.wav" for n in range(3000)]
    others = [f"/o/site{n}/{kind}0500" for n in range(3000 if kind else 6000)]
    assert join_recordings(names, others) == dict(zip(others, names, strict=False))


places = st.sets(st.tuples(st.sampled_from("ABC"), st.sampled_from("xyz")), min_size=1)


@given(places, places)
def test_sites_that_both_sides_know_are_never_confused(truth, output):
    shared = {(site, f"own{site}") for site in "ABC"}
    names = [f"/truth/{site}/{stem}.wav" for site, stem in sorted(truth | shared)]
    others = [f"out\\{site}\\{stem}" for site, stem in sorted(output | shared)]
    assert join_recordings(names, others) == {
        f"out\\{site}\\{stem}": f"/truth/{site}/{stem}.wav"
        for site, stem in (truth & output) | shared
    }


def split(text, path="north/0500.txt"):
    parts = split_by_recording(parse_annotations(text.encode(), name=path), path)
    return {name: events.start.tolist() for name, events in parts.items()}


def test_splitting_by_recording():
    table = "file,start\na/x.wav,3\nn.wav\nb.wav,2\na\\x.wav,1\n"
    assert split(table) == {"a/x.wav": [3, 1], "n.wav": [], "b.wav": [2]}
    assert split("1.5\n") == {"north/0500": [1.5]}
    assert split("") == {"north/0500": []}
    assert split("file,start\n0500.wav,1\n") == {"north/0500.wav": [1]}
    assert split("file,start\nother.wav,1\n") == {"other.wav": [1]}


def test_finding_annotation_files(tmp_path):
    wanted = ["a.wav.data", "b.TXT", "site/c.csv"]
    ignored = ["a.wav", ".d.txt", "._b.TXT", "README.txt", "BirdNET_analysis_params.csv"]
    for name in [*wanted, *ignored, ".git/e.txt", "~$f.xlsx", "plot.png", "suite.schema.json"]:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "site" / "loop").symlink_to(tmp_path)
    assert find_annotation_files(tmp_path) == [tmp_path / name for name in wanted]


def test_a_file_named_like_notes_is_judged_by_its_content(tmp_path, caplog):
    used = {"a_summary.txt": "1\t2\towl", "citation.txt": "1.5\n2.5", "b/notes.txt": ""}
    skipped = {
        "b/notes.wav": "",
        "README.txt": "Recorded in May.",
        "S4A_Summary.txt": "DATE,TIME,LAT,POWER(V),#FILES\n2020-Jan-01,12:00:00,43.1,5.9,1",
        "params.json": '{"start": 0, "end": 60}',
        "notes.txt": "1.5 owl\n2.5 owl",
    }
    (tmp_path / "b").mkdir()
    for name, text in (used | skipped).items():
        (tmp_path / name).write_text(text)
    assert set(find_annotation_files(tmp_path)) == {tmp_path / name for name in used}
    assert [message.split(" is left out")[0] for message in caplog.messages] == [
        str(tmp_path / name) for name in ("notes.txt", "params.json")
    ]


def test_side_files_are_told_by_name():
    side = ["out/BirdNET_analysis_params.csv", "error_log.txt", "run.log", "a_spec_features.csv"]
    results = ["a.BirdNET.results.csv", "dialog.txt", "params/a.csv", "BirdNET_CombinedTable.csv"]
    assert [name for name in side + results if is_side_file(name)] == side
