"""What particular programs and data sets mean by their tables.

A dialect is a function that says which column of a `Reading` holds which field, and undoes whatever
is peculiar to the table. The rows are checked afterwards, in the same way for every dialect.
"""

from collections.abc import Callable, Mapping
from functools import lru_cache

from earbench.formats.dialects import (
    birdclef,
    birdnet,
    datasets,
    music,
    opensoundscape,
    pamguard,
    raven,
    whisper,
    wildlife,
)
from earbench.formats.dialects.base import Keys, Reading
from earbench.formats.fields.columns import is_own_layout, key_of
from earbench.formats.spreadsheets import undo_spreadsheet_safe
from earbench.formats.tables.table import Table

Dialect = Callable[[Reading], None]

# The test by which each dialect recognises a header. The first that passes reads the table.
_DIALECTS: Mapping[Dialect, Callable[[Keys], object]] = {
    raven.apply: lambda keys: "begintimes" in keys or keys >= {"selection", "view"},
    wildlife.kaleidoscope: lambda keys: keys >= {"infile", "offset"},
    wildlife.analysis_programs: lambda keys: "eventstartseconds" in keys or "evstartabs" in keys,
    wildlife.batdetect2: lambda keys: keys >= {"detprob", "starttime"},
    datasets.dcase: lambda keys: "filename" in keys and keys & {"eventlabel", "eventlabels"},
    birdclef.apply: birdclef.recognises,
    birdnet.apply_pi: lambda keys: keys >= {"sciname", "comname", "confidence"},
    datasets.few_shot: lambda keys: (
        keys >= {"starttime", "endtime"} and keys & {"audiofilename", "q"}
    ),
    pamguard.apply: pamguard.recognises,
    wildlife.perch: wildlife.is_perch,
    wildlife.nighthawk: lambda keys: keys >= {"predictedcategory", "proborder", "probspecies"},
    datasets.audioset: lambda keys: (
        keys >= {"segmentid", "starttimeseconds"} or keys >= {"ytid", "positivelabels"}
    ),
    datasets.urbansound: lambda keys: (
        "slicefilename" in keys and keys & {"fsid", "salience", "fold", "classid"}
    ),
    # A table with an F-score is the toolkit's summary, and holds no matches.
    datasets.pexeso: lambda keys: keys >= {"referenceid", "queryid"} and "fscore" not in keys,
    datasets.baf: lambda keys: keys >= {"query", "reference", "querystart", "queryend"},
    datasets.olaf: lambda keys: keys >= {"querypath", "matchcount", "querystart", "querystop"},
    music.basic_pitch: lambda keys: keys >= {"starttimes", "pitchmidi", "pitchbend"},
    music.sonic_visualiser: music.is_sonic_visualiser,
    music.notes: music.lists_notes,
    whisper.apply: lambda keys: keys >= {"start", "end", "text"},
    opensoundscape.apply: lambda keys: keys >= {"file", "starttime", "endtime"},
}


@lru_cache(maxsize=256)
def dialects_of(header: tuple[str, ...]) -> tuple[Dialect, ...]:
    """Return the dialects of a header. BirdNET may be a second, as it writes others' layouts."""
    keys = frozenset(map(key_of, header))
    found = [dialect for dialect, recognises in _DIALECTS.items() if recognises(keys)][:1]
    if "confidence" in keys and keys & {"commonname", "speciescode"}:
        found.append(birdnet.apply)
    return tuple(found)


def ends_with_a_list(header: tuple[str, ...]) -> bool:
    """Whether a table's last column is a list, which may run on over further cells."""
    last = next((key_of(name) for name in reversed(header) if name), "")
    is_known = not {music.basic_pitch, datasets.audioset}.isdisjoint(dialects_of(header))
    return is_known and last in ("pitchbend", "positivelabels")


def apply_dialect(reading: Reading) -> None:
    """Recognise the program that wrote a table, and undo its peculiarities."""
    table = reading.table
    if is_own_layout(table.header):
        if table.is_text:
            _unescape(table)
        return
    dialects = dialects_of(tuple(table.header))
    for dialect in dialects:
        dialect(reading)
    if birdnet.apply not in dialects and "label" in reading.fields.keys() - reading.chosen:
        birdnet.unpack_labels(reading)


def _unescape(table: Table) -> None:
    table.header[:] = map(undo_spreadsheet_safe, table.header)
    for index in range(len(table.header)):
        if table.holds(index, "'"):
            table.columns[index] = list(map(undo_spreadsheet_safe, table.cells(index)))
