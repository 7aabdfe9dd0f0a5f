"""OpenSoundscape's tables of windows: `file`, `start_time`, `end_time` and a column for each class.

A class's cells are scores, or say whether it is present. Any plain table may have the same three
names, so the rows must also be windows of one length.
"""

import re

import numpy as np

from earbench.errors import EarbenchError
from earbench.formats.dialects.base import Reading
from earbench.formats.fields.cells import is_missing, read_numbers, read_texts

_PRESENCE = {"true": 1.0, "false": 0.0}
_is_like_a_score = re.compile(r"\W*\d+(?:[.,]\d+)?(?:e-?\d+)?\W*").fullmatch
_ROUNDING_S = 0.0011


def apply(reading: Reading) -> None:
    """Read OpenSoundscape.

    The table has `file`, `start_time`, `end_time` and a column for each class, and its rows are
    windows of one length. Each class in each window is an event. Cells are scores, 0 and 1, or True
    and False. A list under `labels` works too. `classes=none` reads it as a plain table.
    """
    table, fields = reading.table, reading.fields
    others = fields.keys() - {"file", "start", "end"}
    is_settled = "classes" in reading.chosen or not reading.may_choose("label")
    if is_settled or not fields.keys() >= {"start", "end"} or not table.count:
        return
    if others == {"labels"} and _are_windows(reading):
        if all((cell or "[").startswith("[") for cell in set(read_texts(table, fields["labels"]))):
            reading.format = "opensoundscape"
            reading.is_event_per_label = True
    elif not others:
        classes = reading.score_columns()
        has_windows = classes and _are_windows(reading)
        if has_windows and all(_holds_scores(reading, index) for index in classes):
            reading.format = "opensoundscape"
            reading.classes = {index: table.header[index] for index in classes}


def _are_windows(reading: Reading) -> bool:
    """Whether all rows last equally long, but for shorter ones at the end of a recording."""
    start, end = reading.numbers("start"), reading.numbers("end")
    lengths = end - start
    is_short = ~(lengths >= lengths.max() - _ROUNDING_S)
    if not is_short.any():
        return bool(lengths[0] > 0)
    if "file" not in reading.fields or is_short.sum() * 2 > len(lengths):
        return False
    files = read_texts(reading.table, reading.fields["file"])
    is_last = np.append(files[1:] != files[:-1], True)
    is_followed_at_once = np.append(start[1:] <= end[:-1] + _ROUNDING_S, True)
    return bool(is_last[is_short].all() and (is_last | is_followed_at_once).all())


def _holds_scores(reading: Reading, index: int) -> bool:
    table = reading.table
    if str(table.last_cell(index)).strip().casefold() in _PRESENCE:
        answers = [_PRESENCE.get(str(cell).strip().casefold()) for cell in table.cells(index)]
        if None in answers:
            return False
        table.numbers[index] = np.array(answers)
        return True
    try:
        read_numbers(table, index, "score")
    except EarbenchError:
        # A column of text makes this a plain table. A few bad cells among scores are mistakes.
        cells = [str(cell) for cell in table.cells(index) if not is_missing(cell)]
        if sum(map(bool, map(_is_like_a_score, cells))) * 2 > len(cells):
            raise
        return False
    return True
