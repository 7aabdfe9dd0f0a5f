"""Distance: spectral distances and SI-SDR, each as its usual package defines it."""

import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from earbench.audio import Samples
from earbench.synth.features import Analysis
from earbench.synth.frames import FilterBank, frames, padded, power_spectra, slaney_filters
from earbench.synth.measures import measure
from earbench.synth.measures.measure import Comparison, Measure, PairMetric, one_value
from earbench.synth.sound import Sound

_SI_SDR_LIMIT_DB = 100.0

# (FFT size, hop, window)
_STFT_RESOLUTIONS = ((1024, 120, 600), (2048, 240, 1200), (512, 50, 240))
# (FFT size, bands)
_MEL_RESOLUTIONS = ((2048, 150), (512, 80))
_STFT_FLOOR = 1e-8
_BLOCK = 1 << 16


def stft_distance(reference: Sound, output: Sound) -> float:
    """Return auraloss's `MultiResolutionSTFTLoss()`: spectral convergence plus log distance."""
    distances = [
        _convergence_and_log_distance(
            _magnitudes(reference, output, size, hop, window, _STFT_FLOOR)
        )
        for size, hop, window in _STFT_RESOLUTIONS
    ]
    return sum(distances) / len(distances)


def mel_stft_distance(reference: Sound, output: Sound) -> float:
    """Return auraloss's `MelSTFTLoss(rate)`, without the empty bands that make it NaN."""
    bank = _slaney_bank(reference.sample_rate, 1024, 128, keep_empty=False)
    spectra = _magnitudes(reference, output, 1024, 256, 1024, _STFT_FLOOR)
    return _convergence_and_log_distance((bank(x), bank(y)) for x, y in spectra)


def mel_distance(reference: Sound, output: Sound) -> float:
    """Return audiotools' `MelSpectrogramLoss()`: linear plus log distance, at two resolutions."""
    distance = 0.0
    for size, bands in _MEL_RESOLUTIONS:
        bank = _slaney_bank(reference.sample_rate, size, bands, keep_empty=True)
        total, cells = 0.0, 0
        for spectra in _magnitudes(reference, output, size, size // 4, size, 0):
            x, y = map(bank, spectra)
            ratio = np.maximum(x, 1e-5) / np.maximum(y, 1e-5)
            total += float((2 * np.abs(np.log10(ratio)) + np.abs(x - y)).sum())
            cells += x.size
        distance += total / cells
    return distance


def si_sdr_db(reference: Sound, output: Sound) -> float:
    """Return the scale-invariant signal-to-distortion ratio of the sounds less their means.

    It is held within ±100 dB. A mute output gets the lowest, where the usual formula gives 0 dB.
    """
    products = np.zeros((3, 3))
    sides = (
        frames(padded(x.blocks(), 0, _BLOCK - 1), _BLOCK, _BLOCK, 1) for x in (reference, output)
    )
    for x, y in zip(*sides, strict=True):
        rows = np.concatenate([x, y, np.ones_like(x)], dtype=np.float64)
        products += rows @ rows.T
    sums = products[:2, 2]
    (xx, xy), (_, yy) = products[:2, :2] - np.outer(sums, sums) / reference.length
    target = xy**2 / xx if xx > 0 else 0.0
    limit = 10 ** (_SI_SDR_LIMIT_DB / 10)
    if target * limit <= yy or target <= 0:
        return -_SI_SDR_LIMIT_DB
    return 10 * math.log10(target / max(yy - target, target / limit))


def _magnitudes(
    reference: Sound, output: Sound, size: int, hop: int, window: int, floor: float
) -> Iterator[tuple[Samples, Samples]]:
    sides = (
        power_spectra(sound.blocks(), size, hop, mirror=True, window=window)
        for sound in (reference, output)
    )
    for x, y in zip(*sides, strict=True):
        yield np.sqrt(np.maximum(x, floor)), np.sqrt(np.maximum(y, floor))


def _convergence_and_log_distance(magnitudes: Iterator[tuple[Samples, Samples]]) -> float:
    sums = np.zeros(4)
    for x, y in magnitudes:
        sums += np.square(x - y).sum(), np.square(x).sum(), np.abs(np.log(x / y)).sum(), x.size
    return math.sqrt(sums[0] / sums[1]) + float(sums[2] / sums[3])


@lru_cache(maxsize=16)
def _slaney_bank(sample_rate: int, size: int, bands: int, *, keep_empty: bool) -> FilterBank:
    filters = slaney_filters(bands, size, sample_rate)
    return FilterBank(filters if keep_empty else filters[:, filters.any(axis=0)])


def _compare_spectra(reference: Sound, output: Sound, analysis: Analysis) -> Comparison:
    distances = stft_distance, mel_distance, mel_stft_distance
    # Most of them divide by the reference's energy.
    if reference.is_silent:
        return Comparison({each.__name__: one_value(None) for each in distances})
    return Comparison({each.__name__: one_value(each(reference, output)) for each in distances})


def _compare_waveforms(reference: Sound, output: Sound, analysis: Analysis) -> Comparison:
    ratio = None if reference.is_silent else si_sdr_db(reference, output)
    return Comparison({"si_sdr_db": one_value(ratio)})


DISTANCE = Measure(
    ("distance",),
    [
        measure.error(
            "stft_distance",
            "STFT distance",
            is_headline=True,
            has_improvement=True,
            description="The mean over pairs of auraloss's `MultiResolutionSTFTLoss`, with its "
            "defaults. Like each distance, it is of the overlap, after any delay is "
            "taken out. A pair whose reference is silent has no distances.",
        ),
        measure.error(
            "mel_distance",
            "mel distance",
            has_column=True,
            has_improvement=True,
            description="The mean over pairs of descript-audiotools' `MelSpectrogramLoss`, with "
            "its defaults.",
        ),
        measure.error(
            "mel_stft_distance",
            "mel STFT distance",
            has_improvement=True,
            description="The mean over pairs of auraloss's `MelSTFTLoss`, with its defaults.",
        ),
    ],
    _compare_spectra,
    file_columns=("mel_distance", "si_sdr_db", "lufs_difference", "delay_samples"),
    is_aligned=True,
)
# It is the headline only where the tool keeps the waveform.
SI_SDR = Measure(
    ("distance",),
    [
        PairMetric(
            "si_sdr_db",
            "SI-SDR (dB)",
            "dB",
            "higher",
            is_headline=True,
            has_improvement=True,
            description="The scale-invariant signal-to-distortion ratio, as a mean over pairs. It "
            "is minus auraloss's `SISDRLoss`, and is torchmetrics' with "
            "`zero_mean=True`. It is held within ±100 dB. A silent output gets -100, "
            "where torchmetrics gives 0.",
        )
    ],
    _compare_waveforms,
    file_columns=("stft_distance", "mel_distance", "lufs_difference", "delay_samples"),
    is_aligned=True,
)
