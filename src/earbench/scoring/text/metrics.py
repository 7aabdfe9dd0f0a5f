"""The metrics of transcripts. Each is a ratio of counts that are pooled over all words."""

from typing import Literal

from earbench.core.metrics import Metric, Ratio

# What the intervals show the variation between.
Sampled = Literal["recording", "speaker"]


def _rate(name: str, title: str, numerator: str, denominator: str = "words") -> Ratio:
    """Insertions can take a rate above 1, so it is not a share."""
    return Ratio(
        name,
        title,
        better="lower",
        is_headline=name == "wer",
        worst=1.0,
        numerator=numerator,
        denominator=denominator,
        scale="count",
        # One wrong word spoils several letters.
        counts_events=denominator == "words",
    )


WER = _rate("wer", "WER", "errors")
RATES = (
    WER,
    _rate("cer", "CER", "character_errors", "characters"),
    _rate("substitution_rate", "substitution rate", "substitutions"),
    _rate("deletion_rate", "deletion rate", "deletions"),
    _rate("insertion_rate", "insertion rate", "insertions"),
)
TOTALS = (
    Ratio("words", "words", "words", numerator="words"),
    Ratio("substitutions", "substituted", "words", "lower", numerator="substitutions"),
    Ratio("deletions", "deleted", "words", "lower", numerator="deletions"),
    Ratio("insertions", "inserted", "words", "lower", numerator="insertions"),
)
# These are undefined unless some recording has no speech.
INVENTED = Ratio("invented_words", "invented", "words", "lower", numerator="invented_words")
HALLUCINATIONS = Ratio(
    "hallucination_rate",
    "share of recordings without speech that got words",
    better="lower",
    numerator="hallucinated",
    denominator="speechless",
)
METRICS: tuple[Metric, ...] = (*RATES, *TOTALS, INVENTED, HALLUCINATIONS)
