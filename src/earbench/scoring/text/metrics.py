"""The metrics of transcripts. Each is a ratio of counts that are pooled over all words."""

from typing import Literal

from earbench.core.metrics import Metric, Ratio

# What the intervals show the variation between.
Sampled = Literal["recording", "speaker"]


def _rate(
    name: str, title: str, numerator: str, denominator: str = "words", *, description: str
) -> Ratio:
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
        description=description,
    )


WER = _rate(
    "wer",
    "WER",
    "errors",
    description="The word error rate: substitutions, deletions and insertions, divided by "
    "the number of words that were said. Counts are pooled over all "
    "recordings, and equal jiwer's. A tool that breaks has deleted every "
    "word.",
)
RATES = (
    WER,
    _rate(
        "cer",
        "CER",
        "character_errors",
        "characters",
        description="The character error rate: the same over characters, spaces included.",
    ),
    _rate(
        "substitution_rate",
        "substitution rate",
        "substitutions",
        description="`substitutions` divided by `words`.",
    ),
    _rate(
        "deletion_rate", "deletion rate", "deletions", description="`deletions` divided by `words`."
    ),
    _rate(
        "insertion_rate",
        "insertion rate",
        "insertions",
        description="`insertions` divided by `words`.",
    ),
)
TOTALS = (
    Ratio(
        "words",
        "words",
        "words",
        numerator="words",
        description="The number of words that were said, after normalisation.",
    ),
    Ratio(
        "substitutions",
        "substituted",
        "words",
        "lower",
        numerator="substitutions",
        description="Words that were heard as another word.",
    ),
    Ratio(
        "deletions",
        "deleted",
        "words",
        "lower",
        numerator="deletions",
        description="Words that were said and not heard.",
    ),
    Ratio(
        "insertions",
        "inserted",
        "words",
        "lower",
        numerator="insertions",
        description="Words that were heard and not said.",
    ),
)
# These are undefined unless some recording has no speech.
INVENTED = Ratio(
    "invented_words",
    "invented",
    "words",
    "lower",
    numerator="invented_words",
    description="Words that were heard in recordings without speech. They count as "
    "insertions too. It is null if every recording has speech.",
)
HALLUCINATIONS = Ratio(
    "hallucination_rate",
    "share of recordings without speech that got words",
    better="lower",
    numerator="hallucinated",
    denominator="speechless",
    description="The share of the recordings without speech in which any word was heard. "
    "It is null if every recording has speech.",
)
METRICS: tuple[Metric, ...] = (*RATES, *TOTALS, INVENTED, HALLUCINATIONS)
