"""JAMS, Sonic Visualiser and MIDI."""

import bz2
import io
import json

import mido
import pytest

from earbench.errors import EarbenchError
from earbench.formats import parse_annotations


def read(content, **columns):
    content = content if isinstance(content, bytes) else content.encode()
    return parse_annotations(content, name="x", columns=columns)


def spans(annotations):
    return [(each.start, each.end, each.label) for each in annotations.events]


def annotation(namespace, *values, by=None, **more):
    data = [
        {"time": at, "duration": 0.5, "value": value, "confidence": None}
        for at, value in enumerate(values, 1)
    ]
    metadata = {"annotator": {"name": by} if by else {}}
    return {"namespace": namespace, "data": data, "annotation_metadata": metadata} | more


def jams(*annotations):
    return json.dumps({"annotations": annotations, "file_metadata": {"duration": 30}})


@pytest.mark.parametrize(
    ("namespace", "value", "expected"),
    [
        ("chord", "E:min", [(1, 1.5, "E:min")]),
        ("beat", 2.0, [(1, 1, "2")]),
        ("onset", None, [(1, 1, None)]),
        ("beat_position", {"position": 3, "measure": 7}, [(1, 1, "3")]),
        ("note_midi", 59.8, [(1, 1.5, "60")]),
        ("note_hz", 442.0, [(1, 1.5, "69")]),
        ("pitch_hz", -220.0, []),
        ("pitch_contour", {"frequency": 220, "voiced": True}, [(1, 1.5, "57")]),
        ("pitch_contour", {"frequency": 220, "voiced": False}, []),
        ("chord_roman", {"tonic": "C", "chord": "V"}, [(1, 1.5, "C:V")]),
        ("multi_segment", {"label": "A", "level": 0}, [(1, 1.5, "A")]),
        (
            "scaper",
            {"label": "dog", "source_file": "d.wav", "role": "foreground"},
            [(1, 1.5, "dog")],
        ),
        ("scaper", {"label": "park", "role": "background"}, []),
        ("vector", [0.1, 0.2], [(1, 1.5, None)]),
        ("blob", {"label": {"a": 1}}, [(1, 1.5, None)]),
    ],
)
def test_jams_namespaces(namespace, value, expected):
    got = read(jams(annotation(namespace, value)))
    assert spans(got) == expected
    assert not got.recordings


def test_dense_jams_data():
    data = {"time": [0, 1], "duration": [0, 0], "value": [60, 62], "confidence": [0.5, 1]}
    got = read(jams({"namespace": "pitch_midi", "data": data}))
    assert spans(got) == [(0, 0, "60"), (1, 1, "62")]
    assert list(got.events.score) == [0.5, 1]


def test_jams_annotations_are_merged_only_on_request():
    text = jams(
        annotation("beat", 1), annotation("chord", "C", by="ann"), annotation("chord", "G", by="bo")
    )
    with pytest.raises(EarbenchError, match=r"1 \(beat\), 2 \(chord by 'ann'\).*tier=beat"):
        read(text)
    with pytest.raises(EarbenchError, match=r"several annotations of one kind.*tier=2"):
        read(text, tier="chord")
    assert spans(read(text, tier="beat")) == [(1, 1, "1")]
    assert spans(read(text, tier="3")) == spans(read(text, annotator="bo")) == [(1, 1.5, "G")]
    assert list(read(text, tier="chord", annotator="*").events.label) == ["C", "G"]


def test_a_jams_annotation_of_an_excerpt_says_what_was_annotated():
    excerpt = read(jams(annotation("tag_open", "owl", time=0.5, duration=10))).annotated
    assert [(each.start, each.end) for each in excerpt] == [(0.5, 10.5)]
    assert not len(read(jams(annotation("tag_open", "owl", time=0, duration=30))).annotated)


def layer(model, point, number=1):
    return (
        f'<model id="{number}" name="n{number}" sampleRate="100" type="sparse" dataset="d{number}" '
        f'{model}/><dataset id="d{number}"><point frame="150" {point}/></dataset>'
    )


def svl(*layers):
    return f"<!DOCTYPE sonic-visualiser>\n<sv><data>{''.join(layers)}</data></sv>"


@pytest.mark.parametrize(
    ("model", "point", "expected"),
    [
        ('dimensions="1"', 'label="1.10"', (1.5, None, None, "1.10")),
        ('dimensions="2" units="Hz"', 'value="440" label=""', (1.5, None, None, None)),
        ('dimensions="2" subtype="text"', 'height="0.5" label="hi"', (1.5, None, None, "hi")),
        ('subtype="region"', 'value="2" duration="50" label="A"', (2, None, None, "A")),
        ('subtype="flexinote" units="Hz"', 'value="440" duration="50"', (2, None, None, "69")),
        ('dimensions="3" units="MIDI Pitch"', 'value="60" duration="50"', (2, None, None, "60")),
        ('subtype="box" units="Hz"', 'value="300" duration="50" extent="600"', (2, 300, 900, None)),
    ],
)
def test_sonic_visualiser_layers(model, point, expected):
    [event] = read(svl(layer(model, point))).events
    assert (event.start, event.end, event.low, event.high, event.label) == (1.5, *expected)


def test_a_sonic_visualiser_session_needs_a_choice_of_layer():
    session = bz2.compress(svl(layer("", 'label="a"'), layer("", 'label="b"', 2)).encode())
    with pytest.raises(EarbenchError, match="several layers: 'n1', 'n2'"):
        read(session)
    assert spans(read(session, tier="n2")) == [(1.5, 1.5, "b")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.500000000,1.1\n1.000000000,1.2\n", (0.5, None, "1.1")),
        ("0.500000000,440,a\n1.000000000,441,b\n", (0.5, None, "a")),
        ("0.500000000,3,2.000000000,verse\n", (2.5, None, "verse")),
        ('Layer 1\n\n"0,500000000"; 3;"2,000000000";verse\n;;;\n', (2.5, None, "verse")),
        ("0.500000000,440.2,0.250000000,0.8,\n", (0.75, None, "69")),
        ("TIME,VALUE,DURATION,LEVEL,LABEL\n0.500000000,60,0.250000000,1,\n", (0.75, None, "60")),
        ("START,END,EXTENT START,EXTENT END,LABEL\n0.5,2.0,300,900,owl\n", (2, 900, "owl")),
        ("0.500000000,2.000000000,300,900,owl\n", (2, 900, "owl")),
    ],
)
def test_sonic_visualiser_tables(text, expected):
    event = next(iter(read(text).events))
    assert (event.start, event.end, event.high, event.label) == (0.5, *expected)


def test_sonic_visualiser_tables_in_samples_are_refused():
    with pytest.raises(EarbenchError, match="counted in samples"):
        read("FRAME,LABEL\n22050,owl\n")


def test_midi_follows_changes_of_tempo_and_keeps_tracks_apart():
    def track(name, start, length):
        return mido.MidiTrack([
            mido.MetaMessage("track_name", name=name),
            mido.Message("note_on", note=60, velocity=90, time=start),
            mido.Message("note_on", note=60, velocity=0, time=length),
        ])  # fmt: skip

    tempo = mido.MidiTrack([mido.MetaMessage("set_tempo", tempo=1_000_000, time=200)])
    tracks = [tempo, track("long", 0, 400), track("short", 100, 200)]
    file = io.BytesIO()
    mido.MidiFile(ticks_per_beat=100, tracks=tracks).save(file=file)
    # Two beats of half a second, and then beats of a second.
    assert spans(read(file.getvalue())) == [(0, 3, "60"), (0.5, 2, "60")]
    assert spans(read(file.getvalue(), tier="short")) == [(0.5, 2, "60")]
