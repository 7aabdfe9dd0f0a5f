"""The tables of particular data sets and detectors. Every sample here is model-written."""

import io
import random
import sys

import mir_eval
import numpy as np
import pandas as pd
import pytest

from earbench.errors import EarbenchError
from earbench.formats import parse_annotations


def parse(text, name="t.csv", **columns):
    content = text.encode() if isinstance(text, str) else text
    return parse_annotations(content, name=name, columns=columns)


def rows(events):
    return [(e.file, e.start, e.end, e.label, e.score) for e in events]


PAMGUARD = "Id,UID,UTC,channelMap,startSample,startSeconds,duration,lowFreq,highFreq\n"
BAF = (
    "query,reference,query_start,query_end,annotators,x_tag\n"
    "q1.wav,r1.wav,1.5,9,\"['a', 'b', 'c']\",unanimity\n"
    "q1.wav,r1.wav,9,9.5,\"['a', 'b']\",majority\n"
    "q2.wav,r2.wav,0,4,['a'],single\n"
)
BIRDS = [("77", 5, 10, "wren1", None), ("77", 5, 10, "owl2", None)]

# The format, a table, its events, and the recordings that it names.
TABLES = [
    (
        "birdclef",
        "row_id,site,audio_id,seconds,birds\n8_COR_5,COR,8,5,nocall\n"
        "77_SSW_10,SSW,77,10,wren1 owl2",
        BIRDS,
        ("8", "77"),
    ),
    ("birdclef", "row_id,birds\n8_COR_5,nocall\n77_SSW_10,wren1 owl2", BIRDS, ("8", "77")),
    ("birdclef", "row_id,birds\nsite_1_8_5,nocall\nsite_2_77_10,wren1 owl2", BIRDS, ("8", "77")),
    ("birdclef", "row_id,birds\nsite_3_9f,owl2", [("9f", None, None, "owl2", None)], ("9f",)),
    (
        "birdclef",
        "filename_seconds,birds,filename,seconds\n8_5,,POND,5\n77_10,wren1 owl2,POND,10",
        BIRDS,
        ("8", "77"),
    ),
    (
        "birdclef",
        "row_id,target\ns_8_owl2_5,False\ns_77_owl2_10,True",
        [("s_77", 5, 10, "owl2", None)],
        ("s_8", "s_77"),
    ),
    (
        "birdclef",
        "row_id,1139,owl2\ns_77_5,0.25,0.5",
        [("s_77", 0, 5, "1139", 0.25), ("s_77", 0, 5, "owl2", 0.5)],
        ("s_77",),
    ),
    ("birdclef", "row_id,wren1,owl2\n8_5,0,0\n77_10,1,1", BIRDS, ("8", "77")),
    (
        "birdclef",
        "filename,start,end,primary_label\n" + "77,00:00:05,00:00:10,wren1;owl2\n" * 2,
        BIRDS,
        ("77",),
    ),
    (
        "birdclef",
        "primary_label,common_name,time,rating,filename\nowl2,Owl,06:30,4.5,XC1.ogg",
        [("XC1.ogg", None, None, "owl2", None)],
        ("XC1.ogg",),
    ),
    ("birdclef", "77;00:01:00-00:01:05;owl2;0.5", [("77", 60, 65, "owl2", 0.5)], ("77",)),
    ("birdclef", "77;owl2;00:01:00-00:01:05;Peru", [("77", 60, 65, "owl2", None)], ("77",)),
    ("birdclef", "00:01:00-00:01:05,owl2", [(None, 60, 65, "owl2", None)], ()),
    (
        "dcase_few_shot",
        "Audiofilename,Starttime,Endtime,WREN,Class\na.wav,1,2,POS,POS\nb.wav,3,4,NEG,UNK",
        [("a.wav", 1, 2, "WREN", None), ("a.wav", 1, 2, "Class", None)],
        ("a.wav", "b.wav"),
    ),
    (
        "dcase_few_shot",
        "Audiofilename,Starttime,Endtime,Q\n#1.wav,1,2,POS\n#1.wav,3,4,UNK",
        [("#1.wav", 1, 2, None, None)],
        ("#1.wav",),
    ),
    (
        "pamguard",
        f"{PAMGUARD}1,7,2020-01-01 10:00:00.000,1,0,0,4800,0,0\n"
        "2,8,2020-01-01 10:00:02.000,1,96000,2.0,24000,6000,9000",
        [(None, 0, 0.1, None, None), (None, 2, 2.5, None, None)],
        (),
    ),
    (
        "pamguard",
        "UID,UTC,SecSinceStart,DurationSeconds\n1,2020-01-01 10:00:02.000,2,0.5",
        [(None, 2, 2.5, None, None)],
        (),
    ),
    (
        "perch",
        "filename, timestamp_s, label, logit\na.wav,5.00,owl2,-1.25",
        [("a.wav", 5, 10, "owl2", -1.25)],
        ("a.wav",),
    ),
    (
        "hoplite",
        "idx,dataset_name,source_id,offset,label,logits\n1,p,a.wav,5.0,owl2,2.5",
        [("a.wav", 5, 10, "owl2", 2.5)],
        ("a.wav",),
    ),
    (
        "hoplite",
        "idx,project,filename,window_start,window_end,label,logits\n"
        "1,n,a.wav,0,3,owl2,2.5\n2,s,a.wav,0,3,owl2,1",
        [("n/a.wav", 0, 3, "owl2", 2.5), ("s/a.wav", 0, 3, "owl2", 1)],
        ("n/a.wav", "s/a.wav"),
    ),
    (
        "opensoundscape",
        "file,start_time,end_time,WOTH,EATO\na.wav,0.0,3.0,2.25,-4.5",
        [("a.wav", 0, 3, "WOTH", 2.25), ("a.wav", 0, 3, "EATO", -4.5)],
        ("a.wav",),
    ),
    (
        "opensoundscape",
        "file,start_time,end_time,WOTH\na.wav,0,3,False\na.wav,3,4,True\nb.wav,0,3,False",
        [("a.wav", 3, 4, "WOTH", None)],
        ("a.wav", "b.wav"),
    ),
    (
        "opensoundscape",
        "file,start_time,end_time,labels\n8,0,5,[]\n77,5,10,\"['wren1', 'owl2']\"",
        BIRDS,
        ("8", "77"),
    ),
    (
        "birdnet_pi",
        "Date;Time;Sci_Name;Com_Name;Confidence;Week\n2021-05-01;05:10:00;Aus bus;Owl;0.75;18",
        [(None, None, None, "Owl", 0.75)],
        (),
    ),
    (
        "birdnet_pi",
        "Date,Time,Sci_Name,Com_Name,Confidence,File_Name\n2021-05-01,05:10:00,A b,Owl,0.75,o.mp3",
        [("o.mp3", None, None, "Owl", 0.75)],
        ("o.mp3",),
    ),
    (
        "birdnet_audacity",
        "0.0\t3.0\tStrix varia, Barred Owl, 0.75\n3.0\t6.0\tEngine, Engine, 0.5",
        [(None, 0, 3, "Barred Owl", 0.75), (None, 3, 6, "Engine", 0.5)],
        (),
    ),
    (
        "audioset_strong",
        "segment_id\tstart_time_seconds\tend_time_seconds\tlabel\tpresent\n"
        "a_0\t0.96\t1.92\t/m/a\tPRESENT\nb_0\t0\t0.96\t/m/a\tNOT_PRESENT",
        [("a_0", 0.96, 1.92, "/m/a", None)],
        ("a_0", "b_0"),
    ),
    (
        "audioset_weak",
        "# Segments csv created today\n# num_ytids=1, num_segs=1\n"
        '# YTID, start_seconds, end_seconds, positive_labels\n-ab, 30.000, 40.000, "/m/a,/m/b"',
        [("-ab", None, None, "/m/a", None), ("-ab", None, None, "/m/b", None)],
        ("-ab",),
    ),
    (
        "audioset_weak",
        '# YTID, start_seconds, end_seconds, positive_labels,,\nab,0,10," ""/m/a",/m/b,"/m/c"""',
        [("ab", None, None, f"/m/{letter}", None) for letter in "abc"],
        ("ab",),
    ),
    (
        "opensoundscape",
        "file,start_time,end_time,WOTH,EATO,Remarks\na.wav,0,3,2.25,,checked",
        [("a.wav", 0, 3, "WOTH", 2.25)],
        ("a.wav",),
    ),
    (
        "urbansound8k",
        "slice_file_name,fsID,start,end,salience,fold,classID,class\n4-8.wav,4,40.5,44.5,1,3,8,siren",
        [("4-8.wav", None, None, "siren", None)],
        ("4-8.wav",),
    ),
    (
        "basic_pitch",
        "start_time_s,end_time_s,pitch_midi,velocity,pitch_bend\n0.5,1,60,80,1,1,-1\n1,2,62,70",
        [(None, 0.5, 1, "60", None), (None, 1, 2, "62", None)],
        (),
    ),
    ("notes", "OnsetTime\tOffsetTime\tMidiPitch\n0.5\t1\t60", [(None, 0.5, 1, "60", None)], ()),
    ("notes", "onset,duration,pitch\n0.5,0.5,442.5", [(None, 0.5, 1, "69", None)], ()),
    ("notes", "# onset,offset,note,velocity\n0.5\t1\t60.0\t9", [(None, 0.5, 1, "60", None)], ()),
    (
        "notes",
        "start_time,end_time,instrument,note,start_beat,end_beat,note_value\n"
        "22050,44100,1,60,0,1,Quarter",
        [(None, 0.5, 1, "60", None)],
        (),
    ),
    (
        "pexeso",
        "reference_id,query_id,reference_begin,reference_end,query_begin,query_end,pitch,noise_file"
        "\n007,q1,10,12,1,3,100,n.wav",
        [("q1", 1, 3, "007", None)],
        ("q1",),
    ),
    ("pexeso", "reference_id,query_id\n007,q1", [("q1", None, None, "007", None)], ("q1",)),
    ("baf", BAF, [("q1.wav", 1.5, 9, "r1.wav", None)], ("q1.wav", "q2.wav")),
    (
        "baf",
        "query,reference,query_start,query_end,ref_start,ref_end,score\nq.wav,r.wav,1,2,30,31,17",
        [("q.wav", 1, 2, "r.wav", 17)],
        ("q.wav",),
    ),
]


@pytest.mark.parametrize(("kind", "text", "events", "recordings"), TABLES)
def test_tables_mean_what_their_writers_meant(kind, text, events, recordings):
    read = parse(text)
    assert (read.format, rows(read.events), read.recordings) == (kind, events, recordings)


@pytest.mark.parametrize(("kind", "text", "events", "recordings"), TABLES)
def test_the_way_of_saving_makes_no_difference(kind, text, events, recordings):
    titled = f"Survey of May\n\n{text}\n\n".replace("\n", "\r\n")
    assert rows(parse(titled.encode("utf-16")).events) == events
    if not set(text) & set('";#') and "," in text and "\t" not in text:
        assert rows(parse(text.replace(",", "\t")).events) == events
        assert rows(parse(text.replace(",", ";")).events) == events


@pytest.mark.parametrize("text", [text for _, text, _, _ in TABLES if text[0].isalpha()])
def test_a_header_alone_has_no_events(text):
    assert not len(parse(text.partition("\n")[0]).events)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("row_id,birds\na_5,owl\nlast,owl", "line 3: the id 'last' does not end"),
        ("file,start_time,end_time,owl\na,0,3,1.5\na,3,6,(4.2)", "line 3: the score is"),
        ("row_id,owl\na_0,0.5\na_3,0.5", "line 2: the id 'a_0' does not end"),
        ("row_id,birds\nsite_1_a_5,owl\nsite_3_b,owl", "line 3: this row of site 3"),
        ("Audiofilename,Starttime,Endtime,Q\na,1,2,POS\na,3,4,PSO", "line 3: Q is 'PSO'"),
        ("segment_id,start_time_seconds,label,present\na,1,x,maybe", "line 2: present is 'maybe'"),
        (
            "YTID,start_seconds,end_seconds,positive_labels\n#NAME?,0,9,/m/a",
            "line 2: a spreadsheet",
        ),
        (f"{PAMGUARD}1,7,,1,0,0,4800,0,0", "do not show one sample rate"),
        (f"{PAMGUARD}1,7,,1,48000,1,4800,0,0\n1,7,,1,48000,2,4800,0,0", "one sample rate"),
        ("UID,UTC,UTCMilliseconds,PCTime,Duration\n1,2020-01-01 10:00:00,0,,2", "has dates, but"),
        (
            f"{PAMGUARD}1,7,2020-01-01 10:00:01,1,8000,1,80,0,0\n"
            "1,7,2020-01-01 11:00:02,1,16000,2,80,0,0",
            "line 3: .* several recordings",
        ),
    ],
)
def test_what_cannot_be_known_is_refused(text, message):
    with pytest.raises(EarbenchError, match=message):
        parse(text)


def test_few_shot_leaves_unknown_stretches_unjudged():
    read = parse("Audiofilename,Starttime,Endtime,A,B\na.wav,1,2,UNK,POS\nb.wav,3,4,unk,UNK")
    assert rows(read.unjudged) == [
        ("a.wav", 1, 2, "A", None),
        ("b.wav", 3, 4, "A", None),
        ("b.wav", 3, 4, "B", None),
    ]


def test_pamguard_counts_samples_in_32_bits():
    late = 30_000 * 192_000 % 2**32
    read = parse(f"{PAMGUARD}1,7,,1,192000,1,96000,0,0\n2,8,,1,{late},30000,96000,0,0")
    assert read.events.end.tolist() == [1.5, 30000.5]
    assert np.isnan(read.events.low).all()


def test_baf_keeps_the_agreement_that_is_asked_for():
    assert "2 of 3" in parse(BAF).notes[0]
    counts = [len(parse(BAF, annotator=least).events) for least in ("majority", "single", "*")]
    assert counts == [2, 3, 3]


@pytest.mark.parametrize(
    "text",
    [
        "file,start,end,label\na.wav,1,2,owl\nn.wav,0,5,nocall",
        "file,start,end,label\na.wav,1,2,owl\nn.wav,,,NoCall",
        'file,start,end,labels\na.wav,1,2,"nocall,owl"\nn.wav,0,5,nocall',
        "file,start_time,end_time,owl,nocall\na.wav,1,2,1,0\nn.wav,0,1,0,1",
        '[{"file":"a.wav","start":1,"end":2,"label":"owl"},{"file":"n.wav","label":"nocall"}]',
    ],
)
def test_a_stated_absence_only_marks_its_recording(text):
    read = parse(text)
    assert rows(read.events) == [("a.wav", 1, 2, "owl", None)]
    assert read.recordings == ("a.wav", "n.wav")


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("file,start_time,end_time,snr\na.wav,0,1,9\na.wav,4,4.5,3\na.wav,7,9,3", [None] * 3),
        ("onset,offset,note\n1,2,faint", [None]),
        ("onset,offset,pitch,species\n1,2,60,owl", ["owl"]),
        ("row_id,file,start,end,label\n1,a.wav,1,2,owl", ["owl"]),
        ("Audiofilename,Starttime,Endtime,Species\na,1,2,UNK\na,3,4,owl", ["UNK", "owl"]),
    ],
)
def test_plain_tables_with_similar_names_stay_plain(text, labels):
    assert parse(text).events.label.tolist() == labels


@pytest.mark.parametrize("seed", range(20))
def test_note_lists_agree_with_mir_eval_in_every_order_of_columns(seed):
    rng = random.Random(seed)
    onsets = np.cumsum([rng.uniform(0.05, 1) for _ in range(rng.randint(30, 120))]).round(3)
    lengths = [round(rng.uniform(0.1, 1.5), 3) for _ in onsets]
    keys = [rng.randint(40, 90) for _ in onsets]
    hertz = mir_eval.util.midi_to_hz(np.array(keys)).round(2)
    for pitches in (keys, hertz):
        for columns in (
            (onsets, pitches, lengths),
            (onsets, lengths, pitches),
            (onsets, (onsets + lengths).round(3), pitches),
        ):
            text = "\n".join("\t".join(map(str, row)) for row in zip(*columns, strict=True))
            events = parse(text).events
            assert events.label.tolist() == list(map(str, keys))
            np.testing.assert_allclose(events.end, onsets + lengths)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.beats", "0.25\t1\n0.75\t2", [(0.25, 0.25, "1"), (0.75, 0.75, "2")]),
        ("a.beats.txt", "0.25 3", [(0.25, 0.25, "3")]),
        ("a.txt", "0.25,2\n0.5,3\n0.75,1", [(0.25, 0.25, "2"), (0.5, 0.5, "3"), (0.75, 0.75, "1")]),
        ("a.txt", "9.5 1 5\n10.5 2 5", [(9.5, 9.5, "1"), (10.5, 10.5, "2")]),
        ("RM-P1.BEAT.TXT", "4\t4\t384\n49\t49\t48", [(0.04, 0.04, "384"), (0.49, 0.49, "48")]),
        ("a.notes", "0.5\t60\t0.25", [(0.5, 0.75, "60")]),
        ("a.txt", "0.5 1 60 50\n1 2 62 90", [(0.5, 1, "60"), (1, 2, "62")]),
        ("a.txt", "0.5\t1\n1.5\t2", [(0.5, 1, None), (1.5, 2, None)]),
        ("a.txt", "0\t3\n1\t4\n2\t5", [(0, 3, None), (1, 4, None), (2, 5, None)]),
        ("a.beats", "0.5\t0.5\t1", [(0.5, 0.5, "1")]),
        ("notes.txt", "1\t2\t60", [(1, 2, "60")]),
    ],
)
def test_numbers_are_told_apart_by_content_and_ending(name, text, expected):
    assert [(e.start, e.end, e.label) for e in parse(text, name).events] == expected


def test_a_fraction_after_a_range_is_its_score():
    assert rows(parse("0\t30\t0.75").events) == [(None, 0, 30, None, 0.75)]


@pytest.mark.parametrize(
    "text",
    [
        "0.25\t1\n0.75\t2\n1.25\t3",
        "0.5\t60\t0.25\n1\t64\t0.75",
        "0.01\t220.5\n0.02\t221.5\n0.03\t230",
        "5.5\t0.5\n7.5\t0.25\n9\t1",
        "5.5,0.5,66.4\n7.5,0.25,67.4",
    ],
)
def test_numbers_that_fit_several_layouts_are_refused(text):
    with pytest.raises(EarbenchError, match="have no header, and"):
        parse(text, "a.txt")


def parquet(frame):
    frame.to_parquet(stream := io.BytesIO())
    return stream.getvalue()


def test_parquet_as_birdnet_and_pandas_write_it():
    names = {"Scientific name": "Strix varia", "Common name": "Barred Owl"}
    frame = pd.DataFrame(
        {"Start (s)": 0.0, "End (s)": 3.0, **names, "Confidence": np.float32([0.81]), "File": "a"}
    )
    read = parse(parquet(frame))
    assert (read.format, rows(read.events)) == (
        "birdnet_parquet",
        [("a", 0, 3, "Barred Owl", 0.81)],
    )
    assert not len(parse(parquet(frame[:0])).events)
    windows = pd.DataFrame(
        {"file": "a", "start_time": [0, 3], "end_time": [3, 6], "owl": [2.5, -1]}
    )
    read = parse(parquet(windows.set_index(["file", "start_time", "end_time"])))
    assert rows(read.events) == [("a", 0, 3, "owl", 2.5), ("a", 3, 6, "owl", -1)]


def test_parquet_that_cannot_be_read(monkeypatch):
    content = parquet(pd.DataFrame({"start": [1.0], "label": [{"name": "owl"}]}))
    with pytest.raises(EarbenchError, match="nested"):
        parse(content)
    with pytest.raises(EarbenchError, match="not a readable Parquet"):
        parse(content[:200])
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(EarbenchError, match=r"pip install 'earbench\[parquet\]'"):
        parse(content)
