"""Pitch: how well the output follows the reference's notes, once its lag is taken out."""

import numpy as np

from earbench.synth.features import Analysis, Track, pitch_track, tracker_definition
from earbench.synth.measures import measure, tracks
from earbench.synth.measures.measure import Comparison, Measure, PairMetric, mean_of, share
from earbench.synth.sound import Sound

# A whole number of pYIN's bins is exact, but its MIDI numbers are not.
_CENTS_ROUNDING = 1e-6


def compare_tracks(reference: Track, output: Track) -> Comparison:
    """Compare tracks of MIDI numbers, in which 0 is unvoiced."""
    output, warnings = tracks.within_search(reference, output)
    notes = [np.where(x.values > 0, x.values, np.nan) for x in (reference, output)]
    lag = tracks.find_lag(notes[0], notes[1], lag_reach(reference), most_error=2)
    x, y = tracks.overlap(notes[0], notes[1], lag)
    voiced, sounded = ~np.isnan(x), ~np.isnan(y)
    both = voiced & sounded
    cents = 100 * (y - x)
    off = np.abs(cents[voiced]) + _CENTS_ROUNDING
    off_chroma = np.abs((cents[voiced] + 600) % 1200 - 600) + _CENTS_ROUNDING
    lag_s = lag * reference.period_s
    sums: measure.Sums = {
        "raw_pitch_accuracy": mean_of(off < 50),
        "raw_pitch_accuracy_100_cents": mean_of(off < 100),
        "raw_pitch_accuracy_200_cents": mean_of(off < 200),
        "raw_chroma_accuracy": mean_of(off_chroma < 50),
        "pitch_error_cents": mean_of(np.abs(cents[both])),
        "pitch_bias_cents": mean_of(cents[both]),
        "pitch_correlation": measure.moments(x[both], y[both]),
        "voicing_recall": mean_of(sounded[voiced]),
        "voicing_false_alarm": mean_of(sounded[~voiced]),
        "pitch_lag_s": measure.one_value(lag_s if both.any() else None),
        "pitch_coverage": [len(x), len(reference.values)],
    }
    warnings += tracks.lag_warnings("pitch", lag_s)
    if not voiced.any():
        warnings.append("The reference has no voiced frame, so it has no pitch accuracy.")
    return Comparison(sums, warnings, tracks.preview(notes, reference.period_s, lag))


def lag_reach(track: Track) -> int:
    """Return how many frames either way a lag is sought in: about half a second."""
    return 100 if track.period_s < 0.01 else round(0.5 / track.period_s)


def _compare(reference: Sound, output: Sound, analysis: Analysis) -> Comparison:
    found = compare_tracks(pitch_track(reference, analysis), pitch_track(output, analysis))
    found.extra["tracker"] = tracker_definition(analysis)
    return found


PITCH = Measure(
    ("pitch",),
    [
        share(
            "raw_pitch_accuracy",
            "pitch accuracy",
            is_headline=True,
            description="Of the frames that are voiced in the reference, the share that the "
            "output voices within 50 cents. The frames of all files are pooled, so a "
            "long file weighs more. A figure with no frames to count is null.",
        ),
        share(
            "raw_pitch_accuracy_100_cents",
            "pitch accuracy (100 cents)",
            description="The same within 100 cents.",
        ),
        share(
            "raw_pitch_accuracy_200_cents",
            "pitch accuracy (200 cents)",
            description="The same within 200 cents.",
        ),
        share(
            "raw_chroma_accuracy",
            "chroma accuracy",
            description="The same within 50 cents, but a wrong octave counts as right.",
        ),
        measure.error(
            "pitch_error_cents",
            "pitch error (cents)",
            "cents",
            has_column=True,
            description="The mean absolute error over the frames that are voiced on both sides.",
        ),
        PairMetric(
            "pitch_bias_cents",
            "pitch bias (cents)",
            "cents",
            description="The mean signed error over those frames. Sharp is positive.",
        ),
        measure.correlation(
            "pitch_correlation",
            "pitch correlation",
            description="Pearson's correlation of the MIDI numbers in those frames.",
        ),
        share(
            "voicing_recall",
            "voicing recall",
            has_column=True,
            description="Of the frames that are voiced in the reference, the share that the "
            "output voices.",
        ),
        share(
            "voicing_false_alarm",
            "voicing false alarm",
            "lower",
            has_column=True,
            description="Of the frames that are unvoiced in the reference, the share that the "
            "output voices.",
        ),
        PairMetric(
            "pitch_lag_s",
            "pitch lag",
            "s",
            description="The mean lag that was taken out before pitch was scored. Late is "
            "positive.",
        ),
        share(
            "pitch_coverage",
            "pitch coverage",
            description="The share of the reference's frames that overlap the output, and so are "
            "scored.",
        ),
    ],
    _compare,
    file_columns=("pitch_error_cents", "voicing_recall", "pitch_lag_s"),
    track_title="pitch (MIDI number)",
)
