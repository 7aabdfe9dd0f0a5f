"""Public layouts that look like plain ranges in seconds, and mean something else."""

import pytest

from earbench.errors import EarbenchError
from earbench.formats import join_recordings, parse_annotations


def parse(text, name="t.txt", **columns):
    return parse_annotations(text.encode(), name=name, columns=columns)


def events(text, name="t.txt", **columns):
    return [(e.start, e.end, e.label) for e in parse(text, name, **columns).events]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        (
            "a.lab",
            "0.0\t0.5\t\tsilence\n0.5\t9\t\tintro\n",
            [(0, 0.5, "silence"), (0.5, 9, "intro")],
        ),
        (
            "a.lab",
            "0.0\t0.5\tSilence\n0.5\t9\tKey\tBb\n",
            [(0, 0.5, "Silence"), (0.5, 9, "Key Bb")],
        ),
        ("RM-P9.CHORUS.TXT", '8\t1250\t"intro"\t(+2)\n', [(0.08, 12.5, "intro")]),
        ("SX1.PHN", "0 8000 h#\n8000 9600 sh\n", [(0, 0.5, "h#"), (0.5, 0.6, "sh")]),
        ("a.lab", "0 2500000 sil\n2500000 3099999 a\n", [(0, 0.25, "sil"), (0.25, 0.3099999, "a")]),
        ("a.lab", "0 3600 rain\n3600 7200 wind\n", [(0, 3600, "rain"), (3600, 7200, "wind")]),
        ("a.tsv", "start\tend\ttext\n0\t2480\tGood day\n", [(0, 2.48, "Good day")]),
        ("a.tsv", "start\tend\ttext\n0\t300\tWelcome\n", [(0, 300, "Welcome")]),
        ("a.tsv", "start_s\tend_s\ttext\n0\t2480\tPart one\n", [(0, 2480, "Part one")]),
    ],
)
def test_units_and_labels_of_corpora(name, text, expected):
    assert events(text, name) == expected


def test_a_pitch_track_with_confidences_is_no_list_of_notes():
    frames = "".join(f"{n / 100},{220.5 + n},0.{81 + n}\n" for n in range(8))
    with pytest.raises(EarbenchError, match="frames of a pitch track"):
        parse(frames)
    assert events(frames, start="1", label="2", score="3")[1] == (0.01, 0.01, "221.5")


@pytest.mark.parametrize("header", ["", "file\tstart\tend\tlabel\tverdict\n"])
def test_not_present_is_no_event_in_any_column(header):
    read = parse(f"{header}x_0\t0\t0.96\t/m/1\tPRESENT\ny_0\t0.96\t1.92\t/m/2\tNOT_PRESENT\n")
    assert (read.events.label.tolist(), read.recordings) == (["/m/1"], ("x_0", "y_0"))


def test_audioset_rows_without_their_header_label_whole_clips():
    read = parse(
        '-abcdefghij, 30.000, 40.000, "/m/01,/t/dd2"\nAbcdefghij_, 0.000, 10.000, "/m/03"\n'
    )
    assert [(e.file, e.start, e.label) for e in read.events] == [
        ("-abcdefghij", None, "/m/01"),
        ("-abcdefghij", None, "/t/dd2"),
        ("Abcdefghij_", None, "/m/03"),
    ]


@pytest.mark.parametrize(
    "times",
    [
        "1200\t2500\t1300",
        "1.2\t2.5\t1.3",
        "00:00:01.200\t1.2\t00:00:02.500\t2.5\t00:00:01.300\t1.3",
        "00:00:01.200\t1.2\t1200\t00:00:02.500\t2.5\t2500\t00:00:01.300\t1.3\t1300",
    ],
)
def test_elan_tables(times):
    text = f"words\t\t{times}\thello\ngaze\tAnn\t{times}\tleft\n"
    read = parse(text)
    assert (read.recordings, read.notes) == ((), ())
    assert events(text) == [(1.2, 2.5, "hello"), (1.2, 2.5, "left")]
    assert events(text, tier="gaze") == [(1.2, 2.5, "left")]


@pytest.mark.parametrize("mark", [" ", "\xa0", "\u202f", "'", "’"])
def test_elan_milliseconds_with_grouped_thousands(mark):
    text = "words\tAnn\t1_200\t2_500\t1_300\thello\nwords\tAnn\t3_200\t3_500\t300\tyou\n"
    assert events(text.replace("_", mark)) == [(1.2, 2.5, "hello"), (3.2, 3.5, "you")]


def test_an_elan_tier_before_exponents_is_no_recording():
    text = "words\tAnn\t1.2E-01\t2.5E-01\t1.3E-01\thello\n"
    assert (events(text), parse(text).recordings) == ([(0.12, 0.25, "hello")], ())


def test_a_recording_before_a_duration_is_no_elan_tier():
    assert parse("pond\t1.5\t2.5\t1.0\towl\n").recordings == ("pond",)


@pytest.mark.parametrize(
    ("form", "row"),
    [
        ("ss.msec", "1.2\t2.5"),
        ("msec", "1200\t2500"),
        ("hh:mm:ss.ms", "00:00:01.200\t00:00:02.500"),
    ],
)
def test_elan_headers_say_their_units(form, row):
    text = f"Begin Time - {form}\tEnd Time - {form}\twords\n{row}\thello\n"
    assert events(text, label="words") == [(1.2, 2.5, "hello")]
    assert events(text, label="words", start="1", end="2") == [(1.2, 2.5, "hello")]


@pytest.mark.parametrize(
    ("name", "rows", "expected"),
    [
        ("a.csv", ["0.250000000", "0.750000000"], [(0.25, 0.25, None), (0.75, 0.75, None)]),
        ("a.csv", ['0.250000000,"1"', '0.750000000,"2"'], [(0.25, 0.25, "1"), (0.75, 0.75, "2")]),
        (
            "pyin_notes.csv",
            ["0.100000000,0.400000000,440", "0.500000000,0.750000000,220.1"],
            [(0.1, 0.5, "69"), (0.5, 1.25, "57")],
        ),
        (
            "end_times.csv",
            ['1.000000000,3.000000000,1,"A"', '3.000000000,4.000000000,2,"B"'],
            [(1, 3, "A"), (3, 4, "B")],
        ),
    ],
)
def test_sonic_annotator(name, rows, expected):
    text = "".join(f'"{file}",{rows[0]}\n,{rows[1]}\n' for file in ("a.wav", "b.wav"))
    assert events(text, name) == expected * 2
    assert parse(text, name).events.file.tolist() == ["a.wav", "a.wav", "b.wav", "b.wav"]


@pytest.mark.parametrize(
    "rows",
    [
        ['2.5e-01,"1"', '7.5e-01,"2"'],
        ["2.500000000E-01", "7.500000000E-01"],
        ["1.00E-01,4.00E-01,440", "5.00E-01,7.50E-01,220"],
        ["1.00E-01,0.400000000,440", "0.500000000,0.750000000,220"],
        ["0.100000000,4.00E-01,440", "0.500000000,7.50E-01,220"],
    ],
)
def test_sonic_annotator_times_with_exponents_are_refused(rows):
    with pytest.raises(EarbenchError, match=r"line 1: .* exponents"):
        parse(f'"a.wav",{rows[0]}\n,{rows[1]}\n')


def test_exponents_in_values_and_in_plain_tables_are_read():
    values = '"a.wav",0.250000000,1e-05\n,0.750000000,2e-05\n'
    assert events(values) == [(0.25, 0.25, "1e-05"), (0.75, 0.75, "2e-05")]
    plain = '"a.wav",1e-01,4e-01,owl\n"a.wav",5e-01,7.5e-01,owl\n'
    assert events(plain) == [(0.1, 0.4, "owl"), (0.5, 0.75, "owl")]


def test_rows_that_all_name_their_recording_have_ends():
    text = '"a.wav",0.100000000,0.400000000,owl\n"a.wav",0.500000000,0.750000000,owl\n'
    assert events(text) == [(0.1, 0.4, "owl"), (0.5, 0.75, "owl")]


@pytest.mark.parametrize(
    ("text", "label"),
    [
        ("Filename,Start Time (s),End Time (s),Species eBird Code\na.flac,1,2,hawama\n", "hawama"),
        ("recording_id,species_id,songtype_id,t_min,t_max\n00ab,14,1,1,2\n", "14"),
        (
            "start_sec,end_sec,prob_order,species,prob_species,predicted_category,prob\n"
            "1,2,0.9,,,Turdidae,0.8\n",
            "Turdidae",
        ),
        (
            "audio,id,label\n/data/upload/1/0a1b2c3d-a.wav,1,"
            '"[{""start"": 1, ""end"": 2, ""labels"": [""owl""]}]"\n',
            "owl",
        ),
    ],
)
def test_labels_of_public_tables(text, label):
    assert events(text) == [(1, 2, label)]


def test_a_frequency_with_a_thousands_point_is_refused():
    table = "start\tend\tlow\thigh\n0\t3\t{}\t15.000\n"
    with pytest.raises(EarbenchError, match="may be 15000 or 15"):
        parse(table.format("500"))
    assert parse(table.format("10.000")).events.high.tolist() == [15]


def test_birdclef_2020_summary_names_recordings_as_submissions_do():
    text = "filename_seconds,birds,filename,seconds\nPOND_20190611_5,wren,POND,5\n"
    assert parse(text).recordings == parse("row_id,birds\nPOND_20190611_5,wren\n").recordings


def test_birdclef_2021_soundscapes_join_their_ids():
    audio = ["train/77_SSW_20170701.ogg", "train/177_COR_20190904.ogg"]
    assert join_recordings(audio, ["77", "7"]) == {"77": audio[0]}
    assert join_recordings(["177"], audio) == {audio[1]: "177"}
    assert join_recordings(audio, ["77_SSW_20170702"]) == {}
    assert join_recordings([*audio, "train/77_SSW_20170702.ogg"], ["77"]) == {}


@pytest.mark.parametrize("separator", ["\t", ",", ";"])
def test_tables_without_a_header_survive_a_title_and_another_separator(separator):
    elan = "Session 2\n\nwords\tAnn\t1200\t2500\t1300\thello\n".replace("\t", separator)
    assert events(elan) == [(1.2, 2.5, "hello")]
    beats = 'Take 2\na.wav\t0.250000000\t"1"\t\n \n\t0.750000000\t"2"\t\n'.replace("\t", separator)
    assert events(beats) == [(0.25, 0.25, "1"), (0.75, 0.75, "2")]


def test_frame_scores_beside_remarks_or_with_a_bad_cell():
    table = "onset,offset,cat,dog,remark\n0,0.1,0.9,0.2,ok\n0.1,0.2,{},0.3,windy\n"
    read = parse(table.format(0.8))
    assert (read.format, set(read.events.label)) == ("frame_scores", {"cat", "dog"})
    with pytest.raises(EarbenchError, match="line 3"):
        parse(table.format("#DIV/0!"))


def test_xlabel_gives_ends_and_colours():
    text = "separator ;\nnfields 1\n#\n0.200 125 pau\n  0.310\t125 ao; a; b\n"
    assert events(text, "a.lab") == [(0, 0.2, "pau"), (0.2, 0.31, "ao")]
    assert events("#\n0.2 125.5 pau\n", "a.lab") == [(0.2, 125.5, "pau")]


def test_two_tabs_between_numbers_are_one_separator():
    notes = "0.5\t\t440.000\t\t0.250\n1.0\t\t220.000\t\t0.500\n"
    assert events(notes, "Notes_1_vn.txt") == [(0.5, 0.75, "69"), (1, 1.5, "57")]
    assert events("1.5\t\t2.5\t\tbarn owl\n") == [(1.5, 2.5, "barn owl")]


def test_several_annotators_of_one_recording_get_a_warning():
    table = "annotator,file,start,end,label\nann,a.wav,1,2,owl\nbob,{}.wav,1,2,owl\n"
    assert "annotator=ann" in parse(table.format("a")).notes[0]
    assert parse(table.format("b")).notes == parse(table.format("a"), annotator="*").notes == ()
