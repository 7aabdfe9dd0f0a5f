"""The figures for pairs of sounds: each family's headline first, and nas-eval's keys last."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType
from typing import Literal

from earbench.core.measurements import Better

_Family = Literal["pitch", "loudness", "timbre", "distance"]
FAMILIES: tuple[_Family, ...] = ("pitch", "loudness", "timbre", "distance")


@dataclass(frozen=True)
class PairMetric:
    """What a figure is. A mean pools [total, count], and a correlation pools six moments."""

    family: _Family
    unit: str | None
    better: Better
    pooled_as: Literal["mean", "share", "correlation", "set"] = "mean"
    # Its name in nas-eval, whose faults it then keeps.
    nas_eval_key: str | None = None


def _loudness(prefix: str) -> dict[str, PairMetric]:
    return {
        f"{prefix}_accuracy": PairMetric("loudness", None, "higher", "share"),
        f"{prefix}_error_db": PairMetric("loudness", "dB", "lower"),
        f"{prefix}_bias_db": PairMetric("loudness", "dB", None),
        f"{prefix}_correlation": PairMetric("loudness", None, "higher", "correlation"),
    }


_PITCH_SHARE = PairMetric("pitch", None, "higher", "share")
_ACTIVATION = _loudness("activation")

ALL_METRICS: Mapping[str, PairMetric] = {
    "raw_pitch_accuracy": _PITCH_SHARE,
    "raw_pitch_accuracy_100_cents": _PITCH_SHARE,
    "raw_pitch_accuracy_200_cents": _PITCH_SHARE,
    "raw_chroma_accuracy": _PITCH_SHARE,
    "pitch_error_cents": PairMetric("pitch", "cents", "lower"),
    "pitch_bias_cents": PairMetric("pitch", "cents", None),
    "pitch_correlation": PairMetric("pitch", None, "higher", "correlation"),
    "voicing_recall": _PITCH_SHARE,
    "voicing_false_alarm": PairMetric("pitch", None, "lower", "share"),
    "pitch_lag_s": PairMetric("pitch", "s", None),
    "pitch_coverage": _PITCH_SHARE,
    **_loudness("loudness"),
    **_ACTIVATION,
    "loudness_lag_s": PairMetric("loudness", "s", None),
    "loudness_coverage": PairMetric("loudness", None, "higher", "share"),
    "mmd_squared": PairMetric("timbre", None, "lower", "set"),
    "stft_distance": PairMetric("distance", None, "lower"),
    "mel_distance": PairMetric("distance", None, "lower"),
    "mel_stft_distance": PairMetric("distance", None, "lower"),
    "si_sdr_db": PairMetric("distance", "dB", "higher"),
    "waveform_lag_s": PairMetric("distance", "s", None),
    "distance_coverage": PairMetric("distance", None, "higher", "share"),
    # The distance family gives these four too, and the pitch family the last.
    "lufs_difference": PairMetric("loudness", "LU", None),
    "lufs_error": PairMetric("loudness", "LU", "lower"),
    "reference_lufs": PairMetric("loudness", "LUFS", None),
    "shortfall_s": PairMetric("loudness", "s", "lower"),
    **{
        key: PairMetric("pitch", None, "higher", "share", key)
        for key in ("rpa_0.5", "rpa_1.0", "rpa_2.0")
    },
    "pitch_ncc": PairMetric("pitch", None, "higher", "correlation", "ncc"),
    "pitch_mae": PairMetric("pitch", "semitones", "lower", "mean", "mae"),
    **{
        key: PairMetric("pitch", "semitones", "lower", "mean", key)
        for key in ("mae_masked_output", "mae_masked_ref", "mae_masked_both")
    },
    "pva": PairMetric("pitch", None, "higher", "share", "pva"),
    "fpr": PairMetric("pitch", None, "lower", "share", "fpr"),
    "fnr": PairMetric("pitch", None, "lower", "share", "fnr"),
    "accuracy": PairMetric("loudness", None, "higher", "share", "accuracy"),
    "loudness_mae": PairMetric("loudness", "dB", "lower", "mean", "mae"),
    "loudness_ncc": PairMetric("loudness", None, "higher", "correlation", "ncc"),
}

PAIR_METRICS: Mapping[str, PairMetric] = MappingProxyType(
    {name: metric for name, metric in ALL_METRICS.items() if name not in _ACTIVATION}
)
NAS_EVAL_NAMES = frozenset(
    name for key, x in ALL_METRICS.items() if x.nas_eval_key for name in (key, x.nas_eval_key)
)
