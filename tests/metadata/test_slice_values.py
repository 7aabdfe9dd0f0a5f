"""Where the value of each key comes from: a table, a folder, a name or a header."""

import struct
from datetime import date, datetime

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from suite_kit import write, write_audio

from earbench.errors import EarbenchError
from earbench.metadata.slices import find_slices
from earbench.metadata.times import start_of


def chunk(name, content):
    return name + struct.pack("<I", len(content)) + content + b"\0" * (len(content) % 2)


def with_chunk(path, extra, *, is_first):
    whole = write_audio(path, 0.01).read_bytes()
    cut = whole.index(b"data") if is_first else len(whole)
    body = whole[8:cut] + extra + whole[cut:]
    path.write_bytes(chunk(b"RIFF", body))
    return path


def audiomoth(path, moment):
    comment = f"Recorded at {moment} by AudioMoth 24526B045FA6C1D2 at medium gain.".encode()
    return with_chunk(path, chunk(b"LIST", b"INFO" + chunk(b"ICMT", comment)), is_first=True)


@pytest.mark.parametrize(
    ("name", "moment"),
    [
        ("20240501_050000.WAV", datetime(2024, 5, 1, 5)),
        ("20240501_235959T.WAV", datetime(2024, 5, 1, 23, 59, 59)),
        ("S4A01234_0+1_20240501$051500_000.wav", datetime(2024, 5, 1, 5, 15)),
        ("24526B045FA6C1D2_20240501_050000.flac", datetime(2024, 5, 1, 5)),
        ("2024-05-01 05-30-10.wav", datetime(2024, 5, 1, 5, 30, 10)),
        ("x_20240501T053000+0200_REC.wav", datetime(2024, 5, 1, 5, 30)),
        ("20240501053000.wav", datetime(2024, 5, 1, 5, 30)),
        ("pond_2024-05-01.wav", date(2024, 5, 1)),
        ("20240501_2500.wav", date(2024, 5, 1)),
        ("20240501_050000/5E90A4D4.WAV", None),
        ("19700101_000500.WAV", None),
        ("20241301_050000.wav", None),
        ("120240501_050000.wav", None),
        ("01-05-2024.wav", None),
    ],
)
def test_times_in_names(name, moment):
    assert start_of(name, None) == moment


@given(st.datetimes(datetime(1980, 1, 1), datetime(2099, 1, 1)), st.sampled_from(["", "S4A7_"]))
def test_any_time_is_read_back_from_a_name(moment, prefix):
    for form in ("%Y%m%d_%H%M%S", "%Y-%m-%dT%H:%M:%S"):
        assert start_of(f"{prefix}{moment:{form}}.wav", None) == moment.replace(microsecond=0)


@pytest.mark.parametrize("zone", ["", " (UTC)", " (UTC-5)", " (UTC+5:30)"])
def test_audiomoth_writes_the_day_first(tmp_path, zone):
    path = audiomoth(tmp_path / "5E90A4D4.WAV", f"21:30:05 04/10/2020{zone}")
    assert start_of(path.name, path) == datetime(2020, 10, 4, 21, 30, 5)


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("ending", ["", "Z", ".123456+04:00"])
def test_guano_anywhere_in_a_file(tmp_path, is_first, ending):
    text = "GUANO|Version: 1.0\nWA|Timestamp: 1999-01-01T00:00:00\n"
    text += f"Timestamp:  2012-03-29T03:58:01{ending}\n"
    path = with_chunk(
        tmp_path / "bat_2012-03-28.wav", chunk(b"guan", text.encode()), is_first=is_first
    )
    assert start_of(path.name, path) == datetime(2012, 3, 29, 3, 58, 1)


def test_values_from_every_source(tmp_path):
    audiomoth(tmp_path / "audio/north/a.wav", "21:30:05 04/10/2020 (UTC)")
    write_audio(tmp_path / "audio/south/20240501_050000.wav", 0.01)
    write_audio(tmp_path / "audio/south/c.wav", 0.01)
    table = write(
        tmp_path / "m.csv", "Sites\n\nFile Name;Site\na.wav;007\nsouth\\c.WAV;NA\nz.wav;9\n"
    )
    names = ["a", "20240501_050000", "c"]
    found = find_slices(
        names, ["site,folder", "Hour", "date", "month"], metadata=table, audio=tmp_path / "audio"
    )
    assert {key: list(x.values()) for key, x in found.values.items()} == {
        "site": ["007", "unknown", "unknown"],
        "folder": ["north", "south", "south"],
        "hour": [21, 5, "unknown"],
        "date": ["2020-10-04", "2024-05-01", "unknown"],
        "month": ["2020-10", "2024-05", "unknown"],
    }
    assert "site of 2 of 3 recordings" in found.warnings[0]
    assert list(found.divide("hour", names)) == [5, 21, "unknown"]


@pytest.mark.parametrize(
    "text",
    [
        "file,hour\n20240501_050000.wav,07\n",
        "file,timestamp\n20240501_050000.wav,2024-05-01T07:10:00+02:00\n",
        "file,date,time\n20240501_050000.wav,2024-05-01,7:10\n",
    ],
)
def test_a_table_overrules_the_name(tmp_path, text):
    found = find_slices(["20240501_050000"], ["hour"], metadata=write(tmp_path / "m.csv", text))
    assert found.values == {"hour": {"20240501_050000": 7}}


def test_a_dataframe_and_spellings_of_one_value():
    frame = pd.DataFrame({"file": [*"abc"], "plot": [1, None, 2], "site": ["North", "north", "x"]})
    found = find_slices([*"abc"], ["plot", "site"], metadata=frame.set_index("file"))
    assert [*found.values["plot"].values()] == ["1", "unknown", "2"]
    assert [*found.values["site"].values()] == ["North", "North", "x"]


@pytest.mark.parametrize(
    ("text", "key", "message"),
    [
        ("file,site\nn/a.wav,x\n", "sit", "Did you mean 'site'"),
        ("file,tool\nn/a.wav,x\n", "tool", "Rename the column"),
        ("file,site\nn/a.wav,x\nn/a.wav,y\n", "site", "line 3"),
        ("file,site\na.wav,x\n", "site", "ambiguous"),
        ("file,site\nb.wav,x\n", "site", "no row is about"),
        ("file,site\nn/a.wav,x,y\n", "site", "more cells"),
        ("place,site\nn/a.wav,x\n", "site", "'file'"),
        ("file,site\nn/a.wav,x\n", "hour", "hour of no recording"),
        ("file,time\nn/a.wav,01/05/2024 07:00\n", "hour", "year first"),
    ],
)
def test_what_is_refused(tmp_path, text, key, message):
    with pytest.raises(EarbenchError, match=message):
        find_slices(["n/a.wav", "s/a.wav"], [key], metadata=write(tmp_path / "m.csv", text))
