"""The plain layouts: a start and an end, or an onset, with a file before or a label after."""

import re
from collections.abc import Sequence

from earbench.formats.corpus.recordings import is_audio_name
from earbench.formats.tables.numbers import looks_numeric


def times_at(cells: Sequence[str]) -> int | None:
    """Return where two numbers stand side by side, after at most a file and a scene."""
    for at in range(min(3, len(cells) - 1)):
        if looks_numeric(cells[at]) and looks_numeric(cells[at + 1]):
            return at
    return None


def is_file_name(cell: str, separator: str) -> bool:
    """Tell `a b.wav` in a table from a message that ends with a file's name."""
    return is_audio_name(cell) and ": " not in cell and (separator == "\t" or " " not in cell)


def plain_layout(sample: list[list[str]], separator: str) -> tuple[str, list[str]]:
    """Read Audacity labels, `.lab` files, DCASE rows and onset lists.

    - Audacity: ranges, points, blank labels, and the rows that give a label's frequencies. A fourth
      column of numbers is the score. Labels that are fractions look like scores or frequencies, so
      name their column.
    - `.lab`: `start end label`, where the label may contain spaces. Isophonics' sections and keys,
      such as `Key Bb`, work too.
    - DCASE: `[file [scene]] start end label`. A row with only a file is a recording without events.
    - Onsets: a time on each line, with an optional label.
    """
    # Return the format and the columns' names, which are none if nothing fits.
    places = [at for cells in sample if (at := times_at(cells)) is not None]
    if not places:
        return _untimed_layout(sample, separator)
    # The commonest place, so that a bad first row is reported as a bad row.
    at = max(dict.fromkeys(places), key=places.count)
    timed = [cells for cells in sample if times_at(cells) == at]
    if at == 0 and is_numbered(timed):
        return "numbered", ["id", "start", "end"]
    after = _after_times([cells[at + 2 :] for cells in timed], separator)
    if at == 0:
        return "audacity", ["start", "end", *after] if after else []
    first = timed[0][0]
    if at == 1 and len(timed[0]) == 3 and not is_audio_name(first) and "/" not in first:
        return "table", ["label", "start", "end"]
    return "dcase_plain", [*["file", "scene"][:at], "start", "end", *after] if after else []


def is_numbered(rows: list[list[str]]) -> bool:
    """Whether rows are `1 0.2 0.4`, `2 0.7 3.2`, as auditok prints them."""
    return all(
        len(cells) == 3
        and cells[0] == str(number)
        and "." in cells[1]
        and "." in cells[2]
        and looks_numeric(cells[2])
        for number, cells in enumerate(rows, 1)
    )


def _after_times(rests: list[list[str]], separator: str) -> list[str]:
    """Name the columns that follow the start and the end; none if they cannot be told."""

    def numeric(at: int) -> bool:
        cells = [rest[at] for rest in rests if -len(rest) <= at < len(rest) and rest[at]]
        return sum(map(bool, map(looks_numeric, cells))) * 2 > len(cells)

    width = max(map(len, rests))
    if width < 2:
        return ["label"]
    if numeric(0) and numeric(1):
        if width > 2 and not numeric(2):
            has_score = numeric(3) and separator != " "
            return ["low", "high", "label", "score"] if has_score else ["low", "high", "label"]
        is_class = all(re.fullmatch(r"\d+ [01](?:[.,]\d+)?", " ".join(rest)) for rest in rests)
        return ["label", "score"] if is_class else []
    if separator == " ":
        scored = all(len(rest) > 1 and re.fullmatch(r"-?\d+[.,]\d+", rest[-1]) for rest in rests)
        return ["label", "score"] if scored else ["label"]
    if numeric(0) and not all(rest[0].isdecimal() for rest in rests if rest):
        return ["score", "label"]
    return ["label", "score"] if numeric(1) else ["label"]


def _untimed_layout(sample: list[list[str]], separator: str) -> tuple[str, list[str]]:
    first = sample[0] if sample else [""]
    width = max(map(len, sample), default=0)
    if looks_numeric(first[0]):
        if width == 1 or len(first) == 1:
            return "onsets", ["onset"]
        # "3 files done" is no onset, and `1.0, x, bird` is an event with a bad end.
        if width == 2 and (separator in "\t " or "." in first[0]):
            return "onsets", ["onset", "label"]
        return "audacity", ["start", "end", "label"] if separator != " " else []
    if not is_file_name(first[0], separator):
        is_bad_event = separator == "\t" and width == 3
        return "audacity", ["start", "end", "label"] if is_bad_event else []
    if len(first) == 3 and separator == "\t" and re.fullmatch(r"\d+[.,]\d+", first[1]):
        return "dcase_plain", ["file", "start", "label"]
    if width > 3:
        return "dcase_plain", ["file", "start", "end", "label"]
    if any(len(cells) == 2 and re.fullmatch(r"\d+[.,]\d+", cells[1]) for cells in sample):
        return "", []  # an onset, a score or a duration
    return "dcase_plain", ["file", "labels"] if width < 3 else ["file", "label", "score"]
