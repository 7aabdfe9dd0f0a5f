"""The tables of the DCASE challenge on few-shot bioacoustic event detection.

Each class has a column, which says POS, NEG or UNK of the row's stretch of time. In the validation
and evaluation sets there is one such column, `Q`, for a class without a name.
Submissions have none.
"""

import numpy as np

from earbench.formats.dialects.base import Keys, Reading
from earbench.formats.fields.cells import is_missing, read_texts
from earbench.formats.fields.columns import key_of
from earbench.formats.text import quoted

_VERDICTS = frozenset({"POS", "NEG", "UNK"})


def recognises(keys: Keys) -> bool:
    """Whether a header is that of the challenge's annotations or submissions."""
    return {"starttime", "endtime"} <= keys and bool(keys & {"audiofilename", "q"})


def apply(reading: Reading) -> None:
    """Make an event of each POS, and leave each UNK unjudged."""
    table = reading.table
    if not reading.may_choose("label") or "classes" in reading.chosen:
        return
    undecided = []
    for index, name in enumerate(table.header):
        if key_of(name) in ("audiofilename", "starttime", "endtime"):
            continue
        cells = read_texts(table, index)
        verdicts = {cell: cell.upper() for cell in set(cells) if not is_missing(cell)}
        if _VERDICTS.isdisjoint(verdicts.values()):
            continue
        if strays := {cell for cell, verdict in verdicts.items() if verdict not in _VERDICTS}:
            if reading.fields.get("label") == index:
                continue  # names of species, one of which is UNK
            rows = [row for row, cell in enumerate(cells) if cell in strays]
            table.reject(rows, f"{name} is {quoted(cells[rows[0]])}. Write POS, NEG or UNK.")
        marks = np.fromiter(map(verdicts.get, cells), object, table.count)
        reading.release(index)
        reading.classes[index] = None if key_of(name) == "q" else name
        table.numbers[index] = (marks == "POS").astype(np.float64)
        undecided.append(marks == "UNK")
    if undecided:
        reading.format = "dcase_few_shot"
        reading.undecided = np.column_stack(undecided)
