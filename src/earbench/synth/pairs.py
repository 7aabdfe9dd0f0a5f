"""Measuring an output against its reference, for the folder commands and for suites alike."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from earbench.core.measurements import Better
from earbench.errors import AudioError, ToolError
from earbench.synth.alignment import Delay, find_delay, worst_moment_s
from earbench.synth.features import Analysis
from earbench.synth.measures.catalogue import BUILT_IN_NAMES, measures_of
from earbench.synth.measures.length import DELAY, SHORTFALL, describe_delay
from earbench.synth.measures.loudness import LUFS
from earbench.synth.measures.measure import Comparison, Measure, Sums, one_value
from earbench.synth.measures.own import declared_metrics
from earbench.synth.sound import HIGHEST_RATE, LOWEST_RATE, SILENT_PEAK, Sound
from earbench.synth.textures import SHORTEST_SAMPLES

NOT_FINITE = "has samples that are NaN, infinite or absurdly large"
# How much of a pair a report plays.
PLAYED_S = 12
_VERSION = 2
_SHORTEST_SAMPLES = 2048
_SHORTEST_FOR_LUFS_S = 0.4
_NOTABLY_LONGER = 1.25

# The channels of one recording that are judged, all at the rate of the reference.
Channels = Sequence[Sound]


def measure_pair(
    reference: Channels,
    output: Channels | None,
    families: Collection[str],
    analysis: Analysis,
    given: Channels | None = None,
) -> dict[str, Any]:
    """Return what one pair adds to the figures of `families`, as JSON data for `pool_pairs`.

    That is the result of the first channel, with those of the others as "other_channels". An output
    that is None, empty or not finite is "broken": it counts as wholly wrong, with the weight of its
    reference. "warnings" are sentences about the pair, and "files" what a report plays. `given` is
    what the tool was given, which may be the `reference` itself. A reference that cannot be scored
    raises `AudioError`.
    """
    measures = measures_of(families)
    _require_usable(reference[0], measures)
    is_same = given is reference
    reference = _held(reference)
    flaw = output and (_flaw(output[0]) or _mismatch(reference, output))
    if not output or flaw:
        # The reference against itself gives the weight that the recording would have had.
        shares = [x for x in measures if any(metric.scale == "share" for metric in x.metrics)]
        pair = _Pair(reference, reference, None, analysis)
        results = [
            {"version": _VERSION, "broken": True, "sums": result["sums"], "previews": {}}
            for result in pair.measure(shares)
        ]
        warnings = [f"The output {flaw}, so it counts as wholly wrong."] if flaw else []
    else:
        if given and (_flaw(given[0]) or _mismatch(reference, given)):
            given = None
        given = reference if is_same else given and _held(given)
        pair = _Pair(reference, _held(output), given, analysis)
        results = pair.measure(measures)
        warnings = [x for channel in pair.channels for x in pair_warnings(*channel, families)]
        warnings += [warning for result in results for warning in result.pop("warnings")]
    first, *others = results
    return first | {"warnings": list(dict.fromkeys(warnings)), "other_channels": others}


def meet(reference: Channels, output: Channels) -> list[tuple[Sound, Sound]]:
    """Pair the channels in order. An only channel meets each of the other side's."""
    count = max(len(reference), len(output))
    return [(reference[at % len(reference)], output[at % len(output)]) for at in range(count)]


@dataclass
class _Pair:
    """A reference, an output and perhaps the tool's input, while they are measured."""

    reference: Channels
    output: Channels
    given: Channels | None
    analysis: Analysis

    def __post_init__(self) -> None:
        self.channels = meet(self.reference, self.output)
        self._delay = self._given_delay = Delay(None, self.analysis.align)

    def measure(self, measures: Sequence[Measure]) -> list[dict[str, Any]]:
        """Return a result for each channel."""
        if DELAY in measures:
            self._find_delays()
        return [self._measure_channel(at, measures) for at in range(len(self.channels))]

    def _find_delays(self) -> None:
        late = find_delay(self.channels)
        if self.given and self.given is not self.reference:
            given_late = find_delay(meet(self.reference, self.given))
            self._given_delay = Delay(given_late, self.analysis.align)
            # Under loud noise an output is unlike its reference, and still like its input.
            if late is None and (through := find_delay(meet(self.given, self.output))) is not None:
                late = through + (given_late or 0)
        self._delay = Delay(late, self.analysis.align)

    def _measure_channel(self, at: int, measures: Sequence[Measure]) -> dict[str, Any]:
        x, y = self.channels[at]
        result: dict[str, Any] = {"version": _VERSION, "broken": False, "files": self._played(x, y)}
        sums: Sums = {}
        declared: dict[str, Better] = {}
        previews, warnings = {}, []
        for measure in measures:
            if at and measure.is_legacy:
                continue
            found = self._compare(measure, x, y, self._delay)
            for name in found.declared:
                if name in BUILT_IN_NAMES or name in sums:
                    raise ToolError(
                        f"The measure {measure.families[0]} gives {name!r}, which is the name of "
                        "another figure. Call it something else."
                    )
            sums |= found.sums | self._improvements(measure, at, found)
            if at >= len(self.output):
                # This channel of the output has been counted already.
                sums |= {m.name: one_value(None) for m in measure.metrics if m.pooling == "total"}
            result |= found.extra
            declared |= found.declared
            warnings += found.warnings
            if found.preview:
                previews[measure.families[0]] = vars(found.preview)
        result |= {"declared": declared} if declared else {}
        return result | {"sums": sums, "previews": previews, "warnings": warnings}

    def _compare(self, measure: Measure, x: Sound, y: Sound, delay: Delay) -> Comparison:
        if measure is DELAY:
            return describe_delay(x, y, delay)
        sounds = delay.overlap(x, y) if measure.is_aligned else (x, y)
        return measure.compare(*sounds, self.analysis)

    def _improvements(self, measure: Measure, at: int, after: Comparison) -> Sums:
        """Measure the tool's input as its output was, and return by how much that is better."""
        metrics = [*measure.metrics, *declared_metrics(after.declared)]
        metrics = [metric for metric in metrics if metric.has_improvement]
        # Nothing can be nearer to the reference than the reference itself.
        if not metrics or not self.given or (self.given is self.reference and not measure.is_blind):
            return {}
        given = self.given[at % len(self.given)]
        before = self._compare(measure, self.channels[at][0], given, self._given_delay)
        sums: Sums = {}
        for metric in metrics:
            old, new = before.sums.get(metric.name) or one_value(None), after.sums[metric.name]
            values = metric.values(np.array([old, new or [math.nan, 1]]))
            gain = (values[1] - values[0]) * (1 if metric.better == "higher" else -1)
            sums[metric.improvement.name] = one_value(gain) if new else []
        return sums

    def _played(self, x: Sound, y: Sound) -> list[dict[str, Any]]:
        """Say which stretch of each file a report should play: that around their worst moment."""
        late_s, start_s = (self._delay.samples or 0) / x.sample_rate, 0.0
        duration = min(x.length, y.length) / x.sample_rate
        if duration > PLAYED_S and self.output is not self.reference:
            middle = worst_moment_s(*Delay(self._delay.samples, True).overlap(x, y))
            start_s = round(min(max(middle - PLAYED_S / 2, 0), duration - PLAYED_S), 2)
        return [
            {
                "path": sound.recording.path and str(sound.recording.path),
                "start": start_s and max(start_s + moved, 0),
                "peak": max(sound.recording.peaks),
            }
            for sound, moved in ((x, 0), (y, late_s))
        ]


def _held(channels: Channels) -> Channels:
    recording = channels[0].recording.held()
    return [replace(sound, recording=recording) for sound in channels]


def _require_usable(reference: Sound, measures: Sequence[Measure]) -> None:
    if flaw := _flaw(reference):
        raise AudioError(f"The reference {flaw}.")
    if not LOWEST_RATE <= reference.sample_rate <= HIGHEST_RATE:
        raise AudioError(
            f"The reference's rate is {reference.sample_rate:,} Hz. Sounds are compared at "
            f"{LOWEST_RATE:,} to {HIGHEST_RATE:,} Hz, so resample it."
        )
    require_short_enough(reference, measures)


def require_short_enough(reference: Sound, measures: Sequence[Measure]) -> None:
    """Refuse a reference that is too long for a measure which takes it whole."""
    duration = reference.length / reference.sample_rate
    for measure in measures:
        if duration > measure.longest_s:
            raise AudioError(
                f"{reference.recording.path or 'The reference'} lasts {duration:,.0f} s, and "
                f"{measure.families[0]} takes at most {measure.longest_s:,.0f} s. Cut it up."
            )


def _mismatch(reference: Channels, output: Channels) -> str | None:
    if len(reference) == len(output) or 1 in (len(reference), len(output)):
        return None
    return f"has {len(output)} channels, and its reference {len(reference)}"


def pair_warnings(reference: Sound, output: Sound, families: Collection[str]) -> list[str]:
    """Say what is amiss with a pair, as far as is known before any feature is made."""
    warnings = [
        warning
        for side, sound in (("reference", reference), ("output", output))
        for warning in sound_warnings(sound, side, families)
    ]
    counts = [len(sound.recording.peaks) for sound in (output, reference)]
    if counts[0] != counts[1] and reference.channel is not None:
        warnings.append(
            "The output has another number of channels than its reference: {}, not {}.".format(
                *counts
            )
        )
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
