"""Numbers and events in words, for the reasons of verdicts and for the report."""

import math

from earbench.core.events import Events


def short_number(value: float) -> str:
    """Write a number to a thousandth, or with three digits if it is smaller than that allows."""
    if abs(value) < 0.1 or abs(value) > 1e12:
        return f"{value:.3g}"
    return f"{value:.3f}".rstrip("0").rstrip(".")


def describe_event(events: Events, position: int) -> str:
    """Put one event into words."""
    parts = [repr(events.label[position])] if events.label[position] else []
    for low, high, unit in ((events.start, events.end, "s"), (events.low, events.high, "Hz")):
        edges = low.item(position), high.item(position)
        ends = [short_number(edge) for edge in edges if not math.isnan(edge)]
        if unit == "Hz":
            ends = [f"{float(end):.0f}" if len(end) > 5 else end for end in ends]
        if ends:
            parts.append(f"{'–'.join(dict.fromkeys(ends))} {unit}")
    if not math.isnan(score := events.score.item(position)):
        parts.append(f"score {short_number(score)}")
    return " ".join(parts) or "an event with no values"
