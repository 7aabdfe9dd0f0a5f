"""ELAN, subtitles, CTM, UEM, RTTM, Kaldi and lhotse."""

import gzip
import json

import pytest

from earbench.errors import EarbenchError
from earbench.formats import parse_annotations


def read(text, name="x", **columns):
    return parse_annotations(text.encode(), name=name, columns=columns)


def spans(events):
    return [(each.start, each.end, each.label) for each in events]


def aligned(identifier, first, last, value):
    return (
        f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="{identifier}" TIME_SLOT_REF1="{first}" '
        f'TIME_SLOT_REF2="{last}"><ANNOTATION_VALUE>{value}</ANNOTATION_VALUE>'
        "</ALIGNABLE_ANNOTATION></ANNOTATION>\n"
    )


def reference(identifier, parent, value, previous=None):
    after = f' PREVIOUS_ANNOTATION="{previous}"' if previous else ""
    return (
        f'<ANNOTATION><REF_ANNOTATION ANNOTATION_ID="{identifier}" ANNOTATION_REF="{parent}"'
        f"{after}><ANNOTATION_VALUE>{value}</ANNOTATION_VALUE></REF_ANNOTATION></ANNOTATION>\n"
    )


def eaf(slots, tiers, media=""):
    order = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="{slot}"' + ("/>" if ms is None else f' TIME_VALUE="{ms}"/>')
        for slot, ms in slots.items()
    )
    body = "".join(f'<TIER TIER_ID="{tier}">{rows}</TIER>' for tier, rows in tiers.items())
    return (
        f'<?xml version="1.0" encoding="UTF-8"?>\n<ANNOTATION_DOCUMENT><HEADER>{media}</HEADER>\n'
        f"<TIME_ORDER>{order}</TIME_ORDER>\n{body}</ANNOTATION_DOCUMENT>"
    )


TALK = eaf(
    {"a": 1000, "b": 4000, "c": 5000, "d": 5500},
    {
        "Ann": aligned(1, "a", "b", "R &amp; B"),
        "Bo": aligned(2, "c", "d", ""),
        "words": reference(4, 1, "B", previous=3) + reference(3, 1, "R"),
        "start": reference(5, 3, "noun"),
    },
)


def test_elan_reference_annotations_describe_their_parent_and_are_no_events():
    events = read(TALK).events
    assert spans(events) == [(1, 4, "R & B"), (5, 5.5, None)]
    assert next(iter(events)).extra == {"tier": "Ann", "words": "R B", "source_start": "noun"}
    assert list(read(TALK, label="tier").events.label) == ["Ann", "Bo"]


def test_elan_tiers_are_chosen_by_name_or_number():
    assert spans(read(TALK, tier="words").events) == [(2.5, 4, "B"), (1, 2.5, "R")]
    assert spans(read(TALK, tier="bo, 4").events) == [(5, 5.5, None), (1, 2.5, "noun")]
    with pytest.raises(EarbenchError, match=r"no tier 'Cy'.*'Ann', 'Bo'"):
        read(TALK, tier="Cy")


def test_elan_unaligned_slots_are_spread_within_their_own_tier():
    slots = {"a": 0, "other": 100, "u": None, "v": None, "w": None, "z": 3000}
    tiers = {
        "sounds": aligned(5, "u", "w", "t") + aligned(6, "w", "v", "u"),
        "words": aligned(1, "a", "u", "one")
        + aligned(2, "u", "v", "two")
        + aligned(3, "v", "z", "3"),
    }
    got = read(eaf(slots, tiers))
    assert spans(got.events) == [
        (1, 1.5, "t"), (1.5, 2, "u"), (0, 1, "one"), (1, 2, "two"), (2, 3, "3"),
    ]  # fmt: skip
    assert "not aligned" in got.notes[0]


def test_elan_names_its_audio_and_applies_its_time_origin():
    media = (
        '<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/a/cam.mp4" MIME_TYPE="video/mp4"/>'
        '<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/a/my%20mic.wav" MIME_TYPE="audio/x-wav" '
        'TIME_ORIGIN="500"/>'
    )
    text = eaf({"a": 0, "b": 1000}, {"t": aligned(1, "a", "b", "owl")}, media)
    assert [(x.file, x.start) for x in read(text).events] == [("my mic.wav", 0.5)]
    assert [(x.file, x.start) for x in read(text, "d/cam.eaf").events] == [("cam.mp4", 0)]
    assert read(eaf({}, {}, media)).recordings == ("my mic.wav",)
    assert read(text, file="none").recordings == ()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (eaf({"a": 0}, {"t": aligned(1, "a", "b", "x")}), "line 4.*no times"),
        (eaf({}, {"t": reference(1, 2, "x") + reference(2, 1, "y")}), "refers to none"),
        (TALK[:-30], "not valid XML"),
        ('<!DOCTYPE sv [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><sv>&b;</sv>', "entities"),
        ('<!DOCTYPE sv SYSTEM "other.dtd"><sv></sv>', "entities"),
        ("<sv>" + "<a>" * 100_000, "nested over 100"),
        ('<?xml version="1.0"?>\n<calls>\n<start>1</start>\n</calls>', "unknown kind.*<calls>"),
    ],
    ids=["slot", "cycle", "cut short", "entities", "external", "deep", "unknown"],
)
def test_bad_xml_is_refused(text, message):
    with pytest.raises(EarbenchError, match=message):
        read(text)


def test_srt():
    text = (
        "1\n00:00:01,000 --> 01:00:02,500 X1:40\n<i>Two</i>\nlines <unk>\n\n"
        "2\n00:00:03,000 --> 00:00:04,000\n42\n\n"
        "3\n00:00:05,000 --> 00:00:06,000\n\n4\n00:00:07,000 --> 00:00:08,000\n{\\an8}7\n"
    )
    assert spans(read(text).events) == [
        (1, 3602.5, "Two lines <unk>"), (3, 4, "42"), (5, 6, None), (7, 8, "7"),
    ]  # fmt: skip


def test_webvtt():
    text = (
        "WEBVTT - a title\nKind: captions\n\nSTYLE\n::cue { color: red }\n\n"
        "first\n00:01.000 --> 00:02.000 align:start\n<v.loud Ann>R &amp;<00:01.500><c> B</c>\n\n"
        "NOTE not\nspoken\n\nsecond\n00:03.000 --> 00:04.000\n \nlate\n\n00:05.000 --> 00:06.000\n"
    )
    events = read(text).events
    assert spans(events) == [(1, 2, "R & B"), (3, 4, "late"), (5, 6, None)]
    assert list(events.extra["speaker"]) == ["Ann", None, None]


@pytest.mark.parametrize(
    "text",
    [
        "1\n00:00:01,000 --> 00:00:02,000\na\n\n2\nb\n",
        "1\n00:00:01,000 --> 00:00:02,000\na\n\n00:00:03,000 --> 00:00:0x,000\nb\n",
        "WEBVTT\n00:01.000 --> 00:02.000\na\n\nb\n\n00:03.000 --> 00:04.000\nc\n",
    ],
)
def test_a_cue_without_readable_times_is_not_merged_into_the_one_above(text):
    with pytest.raises(EarbenchError, match="line 5"):
        read(text)


def test_ctm():
    text = (
        ";; a comment\ntake 2 1 0.5 0.25 good 0.9\nb A 1 2 7 NA lex ann\nb A * * <ALT_BEGIN>\n"
        "b A 3 1 uh\nb A * * <ALT>\nb A 3 1 um\nb A * * <ALT_END>\nquiet 1 0 9 <eps>\n"
    )
    got = read(text, "x.ctm")
    assert spans(got.events) == [(0.5, 0.75, "good"), (1, 3, "7"), (3, 4, "uh")]
    assert got.recordings == ("take 2", "b", "quiet")
    assert got.events.score[0] == 0.9
    assert read(text, "x.ctm", label="speaker").events.label[1] == "ann"


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("talk 1 0.50 0.25 good\ntalk 1 0.75 0.50 day\n", "ctm"),
        ("talk 1 0.000 60.000\n", "uem"),
        ("talk-001 talk 0.5 2.0\ntalk-002 talk 3.0 4.0\n", "kaldi_segments"),
    ],
)
def test_a_tool_may_print_these_without_a_file_name(text, kind):
    assert read(text, "stdout").format == kind


def test_a_table_of_files_and_times_is_not_taken_for_them():
    assert spans(read("a.wav 1 2.5 owl\n").events) == [(1, 2.5, "owl")]
    assert spans(read("a.wav home 1.0 2.5 owl\n").events) == [(1, 2.5, "owl")]
    assert spans(read("0.5 2.0 verse\n", "x.segments").events) == [(0.5, 2, "verse")]


def test_a_uem_has_annotated_stretches_and_no_events():
    got = read("night walk 1 0 10\nnight walk 1 20 30.5\nb 1 5 6\n", "all.uem", label="Species")
    assert not len(got.events)
    assert got.recordings == ("night walk", "b")
    assert [(x.file, x.start, x.end) for x in got.annotated] == [
        ("night walk", 0, 10), ("night walk", 20, 30.5), ("b", 5, 6),
    ]  # fmt: skip


def test_rttm_names_may_have_spaces():
    got = read(
        "SPEAKER take 2 3 1 0.5 2 <NA> <NA> Speaker 1 <NA> <NA>\n"
        "SPEAKER b 1 1 2 <NA> <NA> Ann Lee 0.5\nSPEAKER b 1 4 1 <NA> <NA> 7 <NA> <NA>\n"
        "NOSCORE c 1 5 2 <NA> <NA> <NA> <NA>\n"
    )
    assert spans(got.events) == [(0.5, 2.5, "Speaker 1"), (1, 3, "Ann Lee"), (4, 5, "7")]
    assert set(got.recordings) == {"take 2 3", "b", "c"}
    assert [(x.file, x.start, x.end, x.label) for x in got.unjudged] == [("c", 5, 7, None)]


def test_kaldi_segments():
    [event] = read("u1 0042 1.5 4\n", "data/dev/segments").events
    assert (event.file, event.start, event.end, event.label) == ("0042", 1.5, 4, None)
    with pytest.raises(EarbenchError, match="line 1: an end of -1"):
        read("u1 r 0 -1\n", "segments")


def supervision(identifier, start, duration, **more):
    return {"id": identifier, "recording_id": "r", "start": start, "duration": duration} | more


def cut(start, duration, supervisions, recording="r"):
    return {
        "id": f"c{start}",
        "start": start,
        "duration": duration,
        "supervisions": supervisions,
        "recording": {"id": recording, "duration": 60},
        "type": "MonoCut",
    }


def test_lhotse_cuts_are_placed_in_their_recording():
    cuts = [
        cut(10, 10, [supervision("s", 8, 4, speaker="A", text="hi")]),
        cut(20, 10, [supervision("s", -2, 4, speaker="A"), supervision("t", 5, 1, speaker="B")]),
        cut(0, 60, [], recording="silent"),
    ]
    packed = gzip.compress("\n".join(map(json.dumps, cuts)).encode())
    got = parse_annotations(packed, name="cuts.jsonl.gz")
    assert spans(got.events) == [(18, 22, "A"), (25, 26, "B")]
    assert got.recordings == ("r", "silent")
    assert [(x.file, x.start, x.end) for x in got.annotated] == [("r", 10, 20), ("r", 20, 30)]


def test_a_mixed_lhotse_cut_is_a_recording_of_its_own():
    track = {"cut": cut(30, 5, [supervision("s", 1, 2, text="hi")]), "offset": 4}
    [event] = read(json.dumps([{"id": "mix", "tracks": [track], "type": "MixedCut"}])).events
    assert (event.file, event.start, event.end, event.label) == ("mix", 5, 7, "hi")


def test_lhotse_supervisions_are_read_and_its_lists_of_recordings_are_not():
    text = json.dumps(supervision("s", 1, 2, speaker="A", text="hi", custom={"score": 3}))
    assert [(x.label, x.score) for x in read(text).events] == [("A", None)]
    assert spans(read(text, label="text").events) == [(1, 3, "hi")]
    with pytest.raises(EarbenchError, match="lists recordings"):
        read('{"id": "r", "sources": [], "num_samples": 8, "duration": 1}')
