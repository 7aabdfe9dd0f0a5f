"""Choosing among a file's tiers and annotators.

A tier is one layer of annotation, such as the words or the phones in a TextGrid. The tracks of a
MIDI file and the namespaces of JAMS are chosen in the same way.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from earbench.errors import EarbenchError, some
from earbench.formats.annotations import Annotations
from earbench.formats.fields.columns import ROW_CHOICES, how_to_name, key_of

EVERY = "*"
"""Given as the tier or the annotator, it reads them all together."""

MOST_LISTED = 20


def chosen_tiers(tiers: Sequence[str], columns: Mapping[str, str], name: str) -> set[int] | None:
    """Return the positions of the tiers that the user chose, or None if there was no choice.

    A tier is given by its name or by its number from 1, and several have commas between them.
    """
    wanted = columns.get("tier")
    if wanted is None:
        return None
    if wanted == EVERY:
        return set(range(len(tiers)))
    parts = [wanted] if wanted in tiers else [part.strip() for part in wanted.split(",")]
    positions: set[int] = set()
    for part in parts:
        found = [at for at, tier in enumerate(tiers) if tier == part]
        found = found or [at for at, tier in enumerate(tiers) if tier.casefold() == part.casefold()]
        found = found or [at for at in range(len(tiers)) if str(at + 1) == part]
        if not found:
            raise EarbenchError(
                f"{name}: there is no tier {part!r}. It has {listed(tiers) or 'none'}. "
                f"Choose with {how_to_name('tier')}."
            )
        positions.update(found)
    return positions


def chosen_rows(read: Annotations, columns: Mapping[str, str], name: str) -> Annotations:
    """Keep a plain table's rows of the chosen tier and annotator, if it has such columns.

    A table without them is kept whole, as one choice may be given for truth and detections alike.
    """
    if read.events.extra and "annotator" not in columns:
        read = _with_note_on_annotators(read, name)
    for field in [field for field in ROW_CHOICES if field in columns]:
        events = read.events
        column = next((key for key in events.extra if key_of(key) == field), None)
        if column is None or columns[field] == EVERY or not len(events):
            continue
        cells = list(map(str, events.extra[column].tolist()))
        wanted = {columns[field], *(part.strip() for part in columns[field].split(","))}
        if wanted.isdisjoint(cells):
            raise EarbenchError(
                f"{name}: no row has the {field} {columns[field]!r}. It has {listed(cells)}."
            )
        read = replace(read, events=events.select(np.array([cell in wanted for cell in cells])))
    return read


def _with_note_on_annotators(read: Annotations, name: str) -> Annotations:
    """Warn if several people labelled one recording, as each sound then counts several times."""
    extra = read.events.extra
    column = next((key for key in extra if key_of(key) == "annotator"), None)
    if column is None:
        return read
    pairs = dict.fromkeys(zip(read.events.file.tolist(), extra[column].tolist(), strict=True))
    named = [(file, str(annotator)) for file, annotator in pairs if annotator is not None]
    if len(named) == len({file for file, _ in named}):
        return read
    note = (
        f"{name}: a recording was labelled by several annotators, so a sound may count more than "
        f"once. Choose one with {how_to_name('annotator', named[0][1])}; 'annotator=*' reads all."
    )
    return read.with_note(note)


def listed(names: Sequence[str]) -> str:
    """Show the names that the user can choose from."""
    return some(dict.fromkeys(names), MOST_LISTED)
