"""Measuring an output against its reference, for the folder commands and for suites alike."""

from collections.abc import Collection, Sequence
from typing import Any

from earbench.errors import AudioError
from earbench.synth import features
from earbench.synth.features import Analysis
from earbench.synth.measures import comparisons
from earbench.synth.pooling import pack_windows
from earbench.synth.sound import HIGHEST_RATE, LOWEST_RATE, SILENT_PEAK, Sound
from earbench.synth.textures import SHORTEST_SAMPLES

__all__ = ["NOT_FINITE", "measure_pair", "pair_warnings", "sound_warnings"]

NOT_FINITE = "has samples that are NaN, infinite or absurdly large"
_COMPONENTS_VERSION = 1
_DEFAULTS = Analysis()
_SHORTEST_SAMPLES = 2048
_SHORTEST_FOR_LUFS_S = 0.4
_NOTABLY_LONGER = 1.25


def measure_pair(
    reference: Sound,
    output: Sound | None,
    *,
    families: Collection[str],
    pitch: str = "pyin",
    analysis: Analysis = _DEFAULTS,
    files: Sequence[str | None] = (None, None),
) -> dict[str, Any]:
    """Return what one recording adds to the figures of `families`, as JSON data.

    Both sounds have one rate. An output that is None, empty or not finite is `broken`: it counts as
    wholly wrong, with the weight of its reference. `files` replace the paths of the two sides, for
    the report's players. The result's `warnings` are sentences about this pair. A reference that
    cannot be scored raises `AudioError`.
    """
    x, y = reference, output
    if flaw := _flaw(x):
        raise AudioError(f"The reference {flaw}.")
    if not LOWEST_RATE <= x.sample_rate <= HIGHEST_RATE:
        raise AudioError(
            f"The reference's rate is {x.sample_rate:,} Hz. Sounds are compared at "
            f"{LOWEST_RATE:,} to {HIGHEST_RATE:,} Hz, so resample it."
        )
    components: dict[str, Any] = {"version": _COMPONENTS_VERSION, "broken": False}
    if y is None or (flaw := _flaw(y)):
        # The reference against itself gives the weight that the recording would have had.
        components |= _measure(x, x, families, pitch, analysis)
        components["warnings"] = [f"The output {flaw}, so it counts as wholly wrong."] if y else []
        return components | {"broken": True, "previews": {}}
    components |= _measure(x, y, families, pitch, analysis)
    components["warnings"] = [*pair_warnings(x, y, families), *components["warnings"]]
    components["files"] = [
        str(path) if (path := given or sound.recording.path) else None
        for given, sound in zip(files, (x, y), strict=True)
    ]
    return components


def pair_warnings(reference: Sound, output: Sound, families: Collection[str]) -> list[str]:
    """Say what is amiss with a pair, as far as is known before any feature is made."""
    warnings = [
        warning
        for side, sound in (("reference", reference), ("output", output))
        for warning in sound_warnings(sound, side, families)
    ]
    # Resampling rounds lengths by a sample or so.
    if output.length < reference.length - 2 and set(families) != {"timbre"}:
        warnings.append(
            "The output is shorter than its reference (shortfall_s). Only the overlap is scored."
        )
    if output.length > _NOTABLY_LONGER * reference.length and set(families) != {"timbre"}:
        warnings.append(
            "The output is much longer than its reference. Only LUFS takes in the rest of it."
        )
    return warnings


def sound_warnings(sound: Sound, side: str, families: Collection[str]) -> list[str]:
    """Say whether a sound, which is a "reference" or an "output", is silent or short."""
    warnings = []
    peaks = sound.recording.peaks
    if min(peaks) < SILENT_PEAK <= max(peaks):
        dead = ", ".join(str(x + 1) for x, peak in enumerate(peaks) if peak < SILENT_PEAK)
        warnings.append(f"Channel {dead} of the {side} is silent.")
    elif sound.is_silent:
        warnings.append(f"The {side} is silent.")
    if "timbre" in families and sound.length < SHORTEST_SAMPLES:
        warnings.append(
            f"The {side} is too short for a texture window ({SHORTEST_SAMPLES:,} samples, "
            f"{SHORTEST_SAMPLES / sound.sample_rate:.2f} s), so timbre leaves it out."
        )
    elif sound.length < _SHORTEST_SAMPLES:
        warnings.append(f"The {side} is too short to fill one frame ({_SHORTEST_SAMPLES} samples).")
    elif {"loudness", "distance"} & set(families) and (
        sound.length < _SHORTEST_FOR_LUFS_S * sound.sample_rate
    ):
        warnings.append(f"The {side} is too short for LUFS ({_SHORTEST_FOR_LUFS_S} s).")
    return warnings


def _flaw(sound: Sound) -> str | None:
    if not sound.length:
        return "is empty"
    return None if sound.recording.is_finite else NOT_FINITE


def _measure(
    x: Sound, y: Sound, families: Collection[str], tracker: str, analysis: Analysis
) -> dict[str, Any]:
    found: dict[str, comparisons.Comparison] = {}
    components: dict[str, Any] = {}
    if "pitch" in families:
        tracks = (features.pitch_track(sound, tracker, analysis) for sound in (x, y))
        found["pitch"] = comparisons.compare_pitch_tracks(*tracks)
        components["tracker"] = features.tracker_definition(tracker, analysis)
    if "loudness" in families:
        levels = [features.loudness_track(sound, analysis) for sound in (x, y)]
        found["loudness"] = comparisons.compare_loudness_tracks(
            levels[0], levels[1], x.sample_rate, activation=analysis.activation
        )
    if "distance" in families:
        found["distance"] = comparisons.compare_waveforms(x, y, align=analysis.align)
    if "timbre" in families:
        components["textures"] = [pack_windows(features.textures(one, analysis)) for one in (x, y)]
    sums = {name: parts for one in found.values() for name, parts in one.sums.items()}
    if found.keys() & {"loudness", "distance"}:
        sums |= comparisons.compare_lufs(x, y, analysis)
    if found:
        sums["shortfall_s"] = [max(0, x.length - y.length) / x.sample_rate, 1]
    return components | {
        "sums": sums,
        "previews": {family: one.preview for family, one in found.items() if one.preview},
        "warnings": [warning for one in found.values() for warning in one.warnings],
    }
