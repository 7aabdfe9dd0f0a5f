import contextlib
import pickle
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from earbench.conditions import parse_conditions
from earbench.conditions.catalogue import BUILT_IN
from earbench.errors import EarbenchError


@pytest.mark.parametrize(
    ("typed", "text"),
    [
        (" Clean ", "clean"),
        ("none", "clean"),
        ("Band-Pass", "bandpass"),
        ("low pass: 4 kHz", "lowpass:cutoff_hz=4000"),
        ("FM-radio", "fm_radio"),
        ("clean+echo", "echo"),
        ("echo:delay_ms=0.25s", "echo:delay_ms=250"),
        ("pink_noise:10dB", "noise:snr_db=10,color=pink"),
        ("NOISE:Colour=Pink; SNR=−5.0", "noise:snr_db=-5,color=pink"),
        ("noise:color=pink:snr_db=-0", "noise:snr_db=0,color=pink"),
        ("pitch:cents=+100+gain:+3 + mp3:32k", "pitch:cents=100+gain:db=3+mp3:kbps=32"),
        ("lowpass:cutoff=4e+3+gsm", "lowpass:cutoff_hz=4000+gsm"),
        ("pitch:cents=+200..-200", "pitch:cents=-200..200"),
        ("pitch:semitones=-1.5", "pitch:cents=-150"),
        ("pitch:Semitones=-2..2+gsm", "pitch:cents=-200..200+gsm"),
        ("pitch:2 semitones", "pitch:cents=200"),
        ("tempo:factor=1.10..1.1", "tempo:factor=1.1"),
    ],
)
def test_spellings_come_to_one_text(typed, text):
    (condition,) = parse_conditions(typed)
    assert (condition.text, condition.name, condition.strength) == (text, text, None)
    assert condition.is_clean == (text == "clean")
    assert parse_conditions(text) == [condition]


def test_a_sweep_gives_a_condition_for_each_strength():
    sweep = parse_conditions("reverb+noise:snr_db=20, +10,-5,color=pink+mp3:kbps=64")
    assert [each.strength for each in sweep] == [20, 10, -5]
    assert {each.name for each in sweep} == {"reverb+noise:color=pink+mp3:kbps=64"}
    assert {each.parameter for each in sweep} == {"snr_db"}
    assert sweep[2].text == "reverb+noise:snr_db=-5,color=pink+mp3:kbps=64"
    copy = pickle.loads(pickle.dumps(sweep[2]))
    assert (copy, hash(copy), copy.strength) == (sweep[2], hash(sweep[2]), -5)


@pytest.mark.parametrize(
    ("text", "mild_to_harsh", "neutral"),
    [
        ("noise:snr_db=0,20,-10", [20, 0, -10], None),
        ("mp3:kbps=32,128,64", [128, 64, 32], None),
        ("lowpass:500,4000", [4000, 500], None),
        ("highpass:4000,500", [500, 4000], None),
        ("speed:factor=1.1,0.9,0.95,1", [1, 0.95, 1.1, 0.9], 1),
        ("pitch:cents=-200,100", [100, -200], 0),
    ],
)
def test_harshness_orders_a_sweep(text, mild_to_harsh, neutral):
    sweep = sorted(parse_conditions(text), key=lambda each: each.harshness)
    assert [each.strength for each in sweep] == mild_to_harsh
    assert sweep[0].neutral == neutral


@pytest.mark.parametrize(
    "name",
    ["rain.wav", "rain+wind.wav", "a+echo+b.wav", "wet, cold 2.flac", "it's é.wav", "1,2.wav"],
)
@pytest.mark.parametrize("form", ["file={},snr_db=3", 'snr_db=3,file="{}"', "{},snr_db=3"])
def test_paths_may_hold_punctuation(name, form, tmp_path):
    (tmp_path / name).touch()
    (condition,) = parse_conditions(f"noise:{form.format(name)}+gain:db=+1", folder=tmp_path)
    assert condition.files == (tmp_path / name,)
    assert condition.text.startswith("noise:snr_db=3,file=")
    assert condition.text.endswith("+gain:db=1")
    assert parse_conditions(condition.text, folder=tmp_path) == [condition]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "name of an effect is missing"),
        ("echo+", "name of an effect is missing"),
        ("flangr", "Did you mean 'flanger'"),
        ("zzz", "degrade --list"),
        ("clean,echo", "one by one"),
        ("noise:snr_bd=3", "Did you mean 'snr_db'"),
        ("echo:delay=0.5", "Did you mean 'delay_ms'"),
        ("noise:color=pnk", "Did you mean 'pink'"),
        ("noise:color=pink,white", "only numbers can be swept"),
        ("noise:snr_db=", "no value"),
        ("noise:snr_db=nan", "-60 to 120"),
        ("noise:snr_db=1e999", "-60 to 120"),
        ("noise:snr_db=3Hz", "-60 to 120"),
        ("noise:snr_db=3,snr=4", "twice"),
        ("noise:file=rian.wav", "Did you mean 'rain.wav'"),
        ("noise:file=/dev/null", "not a file"),
        ("noise:file=rain.wav,color=pink", "not both"),
        ("gsm:kbps=13", "no parameters"),
        ("reverb:file=~a\0/a.wav", "NUL"),
        ("mp3:kbps=33", "24, 32, 40"),
        ("speed:factor=0.0001", "0.25 to 4"),
        ("reverb:rt60_s=1e9", "0.02 to 20"),
        ("resample:rate_hz=8000.5", "whole number"),
        ("speed:factor=1,05", "decimals with a point"),
        ("speed:factor=1,02", "decimals with a point"),
        ("speed:factor=0,9", "decimals with a point"),
        ("speed:factor=1,1", "decimals with a point"),
        ("speed:factor=1...3", "unclear"),
        ("speed:factor=1,2..3", "both a range and a list"),
        ("noise:20,10+mp3:32,64", "only one parameter can be swept"),
        ("echo+" * 20 + "echo", "at most 16"),
        ("gain:" + "1," * 300 + "1", "at most 200"),
        ("x" * 10**5, "longer than"),
    ],
    ids=lambda value: value[:30],
)
def test_mistakes_are_explained(text, message, tmp_path):
    (tmp_path / "rain.wav").touch()
    with pytest.raises(EarbenchError, match=f"^condition .*{message}"):
        parse_conditions(text, folder=tmp_path)


PIECES = [
    *BUILT_IN,
    *":=,+.;'\" -[]\n\0~é",
    "..",
    "1",
    "0.5",
    "32",
    "1e-7",
    "file",
    "snr",
    "factor",
]


@given(st.lists(st.sampled_from(PIECES), max_size=8), st.sampled_from(["", "noise:", "gain:"]))
def test_any_text_is_explained_or_reads_back(pieces, head):
    conditions = []
    with contextlib.suppress(EarbenchError):
        conditions = parse_conditions(head + "".join(pieces))
    for condition in conditions:
        assert parse_conditions(condition.text) == [condition]


@given(st.floats(-120, 120))
def test_any_number_reads_back_exactly(db):
    first, _ = parse_conditions(f"gain:db={db!r},119.12345")
    assert first.strength == db
    assert parse_conditions(first.text) == [first]


def test_reading_a_condition_imports_nothing_heavy():
    code = "import sys, earbench.conditions as c; c.parse_conditions('mp3'); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"scipy", "av", "soundfile", "soxr"} & set(loaded)
