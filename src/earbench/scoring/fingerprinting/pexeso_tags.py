"""The tags by which Pexeso's toolkit groups its results: what was done to each annotated chunk."""

from collections.abc import Iterator, Mapping

# A factor within 0.93 and 1/0.93 is small, and one within 0.79 and 1/0.79 is medium.
_TEMPO_PERCENT = {"exact": (100, 100), "small": (93, 107), "medium": (79, 126)}
_PITCH_CENTS = {"exact": (0, 0), "small": (-125, 125), "medium": (-408, 408)}
_EFFECTS = {
    "echo_delay": "echo",
    "high_pass": "high-pass",
    "low_pass": "low-pass",
    "reverb": "reverb",
}

# The columns of an annotation that its tags are made from.
NUMBER_COLUMNS = ("tempo", "pitch", "noise_snr", *_EFFECTS)
TEXT_COLUMNS = ("noise_type", "noise_color", "merge_prev", "merge_next")


def tags_of(numbers: Mapping[str, float], texts: Mapping[str, str]) -> Iterator[str]:
    """Yield the tags of an annotation, given those of its cells that are not empty."""
    tempo = _size(numbers.get("tempo", 100), _TEMPO_PERCENT)
    pitch = _size(numbers.get("pitch", 0), _PITCH_CENTS)
    if tempo == "exact":
        yield f"pitch:{pitch}"
    if pitch == "exact":
        yield f"tempo:{tempo}"
    if (tempo == "exact") == (pitch == "exact"):
        yield f"speed:{tempo}"
    yield from (tag for column, tag in _EFFECTS.items() if numbers.get(column))
    is_sample = texts.get("noise_type") == "sample"
    yield "noise:sample" if is_sample else f"noise:{texts.get('noise_color', 'none')}"
    if "noise_snr" in numbers:
        yield f"noise:{numbers['noise_snr']:g}dB"
    yield f"merge_prev:{texts.get('merge_prev', 'begin')}"
    yield f"merge_next:{texts.get('merge_next', 'end')}"


def _size(value: float, ranges: Mapping[str, tuple[int, int]]) -> str:
    return next((name for name, (low, high) in ranges.items() if low <= value <= high), "large")
