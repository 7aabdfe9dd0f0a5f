"""A format: "CLK1", the sample rate, then the frame of each click, all as 32-bit integers."""

import numpy as np

from earbench import EarbenchError
from earbench.formats import Annotations, events_from_records


def parse(content: bytes, *, name: str, columns: dict[str, str]) -> Annotations | None:
    """Read a click logger's file, or return None for anything else."""
    if not content.startswith(b"CLK1"):
        return None
    if len(content) < 8 or len(content) % 4 or not any(content[4:8]):
        raise EarbenchError(f"{name}: this click log is damaged. Copy it from the logger again.")
    rate, *frames = np.frombuffer(content, "<u4", offset=4).tolist()
    clicks = [(frame / rate, frame / rate, "click") for frame in frames]
    return Annotations(events_from_records(clicks, name=name), "click log")
