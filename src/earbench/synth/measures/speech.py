"""Measures of speech, each through its usual library, at the rate that the library demands."""

import io
import logging
import math
import warnings
from functools import partial
from typing import Any

import numpy as np

from earbench.support.seeding import seeded
from earbench.synth.features import Analysis
from earbench.synth.measures import measure
from earbench.synth.measures.measure import Comparison, Measure, PairMetric, needed_value, one_value
from earbench.synth.sound import Sound

_WIDE_BAND, _NARROW_BAND = 16_000, 8_000
# What pystoi returns if there is too little speech. With under a frame of it, it raises.
_NO_STOI, _SHORTEST_FOR_STOI_S = 1e-5, 0.3
_DNSMOS_KEYS = {
    "dnsmos": "ovrl_mos",
    "dnsmos_signal": "sig_mos",
    "dnsmos_background": "bak_mos",
    "dnsmos_p808": "p808_mos",
}
_SHORTEST_FOR_MCD_S = 0.05
_INTELLIGIBILITY = {
    "stoi": "Short-time objective intelligibility, by pystoi, which resamples to 10 kHz. A file "
    "may last 20 minutes. Like each measure of speech, it is a mean over files. A "
    "reference with too little speech is left out, with a warning.",
    "estoi": "The extended form of `stoi`, with the same library and limits.",
}


def _without_speech(name: str) -> Comparison:
    warning = f"The reference has too little speech for {name}, which leaves it out."
    return Comparison({name: one_value(None)}, [warning])


def _intelligibility(name: str, reference: Sound, output: Sound, analysis: Analysis) -> Comparison:
    from pystoi import stoi

    if reference.is_silent or reference.length < _SHORTEST_FOR_STOI_S * reference.sample_rate:
        return _without_speech(name)
    warnings.filterwarnings("ignore", "Not enough STFT frames", RuntimeWarning)
    x, y = (sound.samples().astype(np.float64) for sound in (reference, output))
    if name == "stoi":
        value = stoi(x, y, reference.sample_rate)
    else:
        # It adds a little noise, which is all that there is wherever the output is silent.
        with seeded(0):
            value = stoi(x, y, reference.sample_rate, extended=True)
    return _without_speech(name) if value == _NO_STOI else Comparison({name: needed_value(value)})


def _dnsmos(reference: Sound, output: Sound, analysis: Analysis) -> Comparison:
    from speechmos import dnsmos

    samples = output.as_recorded().samples(_WIDE_BAND).clip(-1, 1)
    # The library repeats a short sound until it fills a window, which an empty one never does.
    scores = dnsmos.run(samples if len(samples) else np.zeros(1, np.float32), _WIDE_BAND)
    return Comparison({name: needed_value(scores[key]) for name, key in _DNSMOS_KEYS.items()})


def _mel_cepstral_distance(reference: Sound, output: Sound, analysis: Analysis) -> Comparison:
    from mel_cepstral_distance import compare_audio_files
    from scipy.io import wavfile

    if reference.is_silent or reference.length < _SHORTEST_FOR_MCD_S * reference.sample_rate:
        return _without_speech("mcd")
    if output.is_silent:
        return Comparison({"mcd": needed_value(math.nan)}, ["A silent output has no mcd."])
    # It advises another frame size at most rates.
    logging.getLogger("mel_cepstral_distance").setLevel(logging.ERROR)
    files: list[Any] = [io.BytesIO(), io.BytesIO()]
    for file, sound in zip(files, (reference, output), strict=True):
        wavfile.write(file, sound.sample_rate, sound.samples())
        file.seek(0)
    return Comparison({"mcd": needed_value(compare_audio_files(*files)[0])})


def _pesq(reference: Sound, output: Sound, analysis: Analysis) -> Comparison:
    from pesq import BufferTooShortError, NoUtterancesError, pesq

    if reference.is_silent:
        return _without_speech("pesq")
    if output.is_silent:
        return Comparison({"pesq": needed_value(math.nan)}, ["A silent output has no pesq."])
    rate, mode = (_NARROW_BAND, "nb") if reference.sample_rate < _WIDE_BAND else (_WIDE_BAND, "wb")
    try:
        value = pesq(rate, reference.samples(rate), output.samples(rate), mode)
    except (BufferTooShortError, NoUtterancesError):
        return _without_speech("pesq")
    except ValueError:
        value = math.nan
    return Comparison({"pesq": needed_value(value)})


def _score(name: str, title: str, highest: float, **more: Any) -> PairMetric:
    return PairMetric(name, title, None, "higher", highest=highest, has_improvement=True, **more)


MEASURES = (
    *(
        Measure(
            (name,),
            [_score(name, name.upper(), 1, is_headline=True, description=description)],
            partial(_intelligibility, name),
            is_aligned=True,
            needs=("speech", "pystoi"),
            longest_s=1200,
        )
        for name, description in _INTELLIGIBILITY.items()
    ),
    Measure(
        ("pesq",),
        [
            _score(
                "pesq",
                "PESQ",
                4.644,
                is_headline=True,
                worst=1,
                description="Perceptual evaluation of speech quality, by the pesq package. "
                "It is wide "
                "band at 16 kHz, or narrow band at 8 kHz for a reference below 16 kHz. A "
                "file may last 30 s. A silent output has no score, and makes the mean "
                "null.",
            )
        ],
        _pesq,
        is_aligned=True,
        needs=("pesq", "pesq"),
        # Its code has room for 50 utterances, and does not check that.
        longest_s=30,
    ),
    Measure(
        ("dnsmos",),
        [
            _score(
                "dnsmos",
                "DNSMOS",
                5,
                is_headline=True,
                worst=1,
                description="The overall opinion score that DNSMOS predicts, by the speechmos "
                "package. It needs no reference. The audio is resampled to 16 kHz with "
                "soxr and clipped at full scale. A file may last 60 minutes.",
            ),
            _score(
                "dnsmos_signal",
                "DNSMOS of the speech",
                5,
                description="DNSMOS's score for the speech alone.",
            ),
            _score(
                "dnsmos_background",
                "DNSMOS of the background",
                5,
                description="DNSMOS's score for the background noise.",
            ),
            _score(
                "dnsmos_p808",
                "DNSMOS (P.808)",
                5,
                description="The score of the DNSMOS model that was trained on P.808 tests.",
            ),
        ],
        _dnsmos,
        file_columns=("dnsmos_signal", "dnsmos_background"),
        is_blind=True,
        needs=("speech", "speechmos", "librosa", "onnxruntime", "requests"),
        longest_s=3600,
    ),
    Measure(
        ("mcd",),
        [
            measure.error(
                "mcd",
                "MCD (dB)",
                "dB",
                is_headline=True,
                has_improvement=True,
                description="Mel-cepstral distance at the reference's rate, by the "
                "mel-cepstral-distance package with its defaults. That needs Python 3.13 "
                "or older. A file may last 5 minutes. A silent output has no distance, "
                "and makes the mean null.",
            )
        ],
        _mel_cepstral_distance,
        is_aligned=True,
        needs=("speech", "mel_cepstral_distance"),
        longest_s=300,
    ),
)
