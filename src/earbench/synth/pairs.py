"""Measuring an output against its reference, for the folder commands and for suites alike."""

from collections.abc import Collection
from typing import Any

from earbench.errors import AudioError
from earbench.synth.features import Analysis
from earbench.synth.measures.catalogue import measures_of
from earbench.synth.measures.length import SHORTFALL
from earbench.synth.measures.loudness import LUFS
from earbench.synth.sound import HIGHEST_RATE, LOWEST_RATE, SILENT_PEAK, Sound
from earbench.synth.textures import SHORTEST_SAMPLES

NOT_FINITE = "has samples that are NaN, infinite or absurdly large"
_VERSION = 1
_SHORTEST_SAMPLES = 2048
_SHORTEST_FOR_LUFS_S = 0.4
_NOTABLY_LONGER = 1.25


def measure_pair(
    reference: Sound, output: Sound | None, families: Collection[str], analysis: Analysis
) -> dict[str, Any]:
    """Return what one pair adds to the figures of `families`, as JSON data for `pool_pairs`.

    Both sounds have one rate. An output that is None, empty or not finite is "broken": it counts as
    wholly wrong, with the weight of its reference. "warnings" are sentences about the pair, and
    "files" the paths that a report plays. A reference that cannot be scored raises `AudioError`.
    """
    x, y = reference, output
    if flaw := _flaw(x):
        raise AudioError(f"The reference {flaw}.")
    if not LOWEST_RATE <= x.sample_rate <= HIGHEST_RATE:
        raise AudioError(
            f"The reference's rate is {x.sample_rate:,} Hz. Sounds are compared at "
            f"{LOWEST_RATE:,} to {HIGHEST_RATE:,} Hz, so resample it."
        )
    result: dict[str, Any] = {"version": _VERSION, "broken": False, "sums": {}, "previews": {}}
    warnings = []
    if y is None or (flaw := _flaw(y)):
        warnings += [f"The output {flaw}, so it counts as wholly wrong."] if y else []
        # The reference against itself gives the weight that the recording would have had.
        result["broken"], y = True, x
    else:
        warnings += pair_warnings(x, y, families)
        result["files"] = [(path := sound.recording.path) and str(path) for sound in (x, y)]
    for measure in measures_of(families):
        found = measure.compare(x, y, analysis)
        result["sums"] |= found.sums
        result |= found.extra
        if not result["broken"]:
            warnings += found.warnings
            if found.preview:
                result["previews"][measure.families[0]] = vars(found.preview)
    return result | {"warnings": warnings}


def pair_warnings(reference: Sound, output: Sound, families: Collection[str]) -> list[str]:
    """Say what is amiss with a pair, as far as is known before any feature is made."""
    warnings = [
        warning
        for side, sound in (("reference", reference), ("output", output))
        for warning in sound_warnings(sound, side, families)
    ]
    sees_overlap = SHORTFALL in measures_of(families)
    # Resampling rounds lengths by a sample or so.
    if output.length < reference.length - 2 and sees_overlap:
        warnings.append(
            "The output is shorter than its reference (shortfall_s). Only the overlap is scored."
        )
    if output.length > _NOTABLY_LONGER * reference.length and sees_overlap:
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
    elif LUFS in measures_of(families) and sound.length < _SHORTEST_FOR_LUFS_S * sound.sample_rate:
        warnings.append(f"The {side} is too short for LUFS ({_SHORTEST_FOR_LUFS_S} s).")
    return warnings


def _flaw(sound: Sound) -> str | None:
    if not sound.length:
        return "is empty"
    return None if sound.recording.is_finite else NOT_FINITE
