"""The tables of public data sets and challenges."""

import numpy as np

from earbench.errors import EarbenchError, suggest
from earbench.formats.dialects.base import Reading
from earbench.formats.fields.cells import is_missing, read_numbers, read_texts
from earbench.formats.fields.columns import how_to_name, key_of
from earbench.formats.tables.numbers import find_doubtful
from earbench.formats.text import quoted

_VERDICTS = frozenset({"POS", "NEG", "UNK"})
_PEXESO_TIMES = ("referencebegin", "referenceend", "querybegin", "queryend")
_AGREEMENTS = ("unanimity", "majority", "single")


def dcase(reading: Reading) -> None:
    """Read DCASE and DESED.

    The columns are `filename`, `onset`, `offset` and `event_label`. A row with only a file is a
    recording without events. A list under `event_labels`, such as `Dog,Speech`, labels the whole
    recording.
    """
    if reading.table.is_text:
        reading.format = "dcase_tsv"


def few_shot(reading: Reading) -> None:
    """Read DCASE few-shot.

    Each class has a column, which says `POS`, `NEG` or `UNK` of the row's times. Each `POS` is an
    event, labelled with its column's name. Under `Q`, the one column of the validation and
    evaluation sets, it has no label, like the rows of a submission. `NEG` is not an event, and
    `UNK` is a stretch that is not judged. The first five `POS` count like any other, unless you
    score with `--shots 5`.
    """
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


def audioset(reading: Reading) -> None:
    """Read AudioSet.

    In the strong labels the recording is `segment_id`, and a `NOT_PRESENT` row is not an event. In
    the weak labels each of `positive_labels` labels the whole clip, which is named by its `YTID`.
    Their times say where the clip was cut from its source, so they become extra columns. Labels
    stay ids such as `/m/09x0r`, and `--label-map` can give them names.
    """
    table = reading.table
    if (labels := table.find("positivelabels")) is not None:
        _audioset_weak(reading, labels)
        return
    reading.format = "audioset_strong"
    if "file" not in reading.fields:
        reading.prefer_named(file="segmentid")
    if "label" not in reading.fields:
        reading.prefer_named(label="mid")
    if (index := table.find("present")) is None:
        return
    cells = read_texts(table, index)
    states = {cell: (cell or "").upper() for cell in set(cells)}
    if strays := {cell for cell in states if states[cell] not in ("PRESENT", "NOT_PRESENT")}:
        rows = [row for row, cell in enumerate(cells) if cell in strays]
        shown = quoted(cells[rows[0]] or "")
        table.reject(rows, f"{table.header[index]} is {shown}. Write PRESENT or NOT_PRESENT.")
    reading.consumed.add(index)
    reading.mark_absent(np.array([states[cell] == "NOT_PRESENT" for cell in cells], dtype=bool))


def _audioset_weak(reading: Reading, labels: int) -> None:
    reading.format = "audioset_weak"
    table = reading.table
    # The times say where the clip was cut from its video, not where a sound is in the clip.
    if reading.may_choose("start"):
        reading.drop("start", "end")
    reading.prefer_named(file="ytid")
    if "file" in reading.fields:
        names = table.cells(reading.fields["file"])
        if lost := [row for row, name in enumerate(names) if name == "#NAME?"]:
            table.reject(lost, "a spreadsheet took the video's id for a formula. Use the original.")
    reading.list_labels(labels, ",")


def urbansound(reading: Reading) -> None:
    """Read UrbanSound8K.

    `class` labels the whole clip. The times say where it was cut from a longer recording, so they
    become extra columns.
    """
    reading.format = "urbansound8k"
    if reading.may_choose("start"):
        reading.drop("start", "end")
    if "label" not in reading.fields:
        reading.prefer_named(label="classid")


def pexeso(reading: Reading) -> None:
    """Read Pexeso's annotations and matches.

    The query is the recording, and the reference that is heard in it is the label. Times are
    `query_begin` and `query_end`; without them a row labels the whole query. Times in the reference
    become extra columns, which only `score --mode pexeso` judges.
    """
    reading.format = "pexeso"
    reading.drop("labels")
    reading.prefer_named(file="queryid", label="referenceid", start="querybegin", end="queryend")
    table = reading.table
    if table.is_text:
        # Its times are whole seconds, so beside one of those 1,200 is hardly 1.2.
        places = (table.find(key) for key in _PEXESO_TIMES)
        times = [(table.header[at], table.cells(at)) for at in places if at is not None]
        has_whole = any(cell.strip().isdecimal() for _, cells in times for cell in cells)
        if doubtful := find_doubtful(times, lambda *_: has_whole):
            table.reject([doubtful[0]], doubtful[1])


def olaf(reading: Reading) -> None:
    """Read Olaf's matches.

    This is the CSV that `olaf query` and `earbench fingerprint query` print. The query is the
    recording, the reference is the label, and `match_count` is the score. `query_offset` is added
    to the times. A row without a `path` says that nothing matched, and a row without a `query_stop`
    is printed again later with one, so neither is an event.
    """
    reading.format = "olaf"
    reading.prefer_named(
        file="querypath", label="path", start="querystart", end="querystop", score="matchcount"
    )
    table = reading.table
    if "label" in reading.fields:
        reading.mark_absent(~read_texts(table, reading.fields["label"]).astype(bool))
    if "end" in reading.fields:
        reading.mark_absent(np.isnan(reading.numbers("end")))
    if (index := table.find("queryoffset")) is not None:
        offsets = read_numbers(table, index, "start")
        for field in filter(reading.may_choose, ("start", "end")):
            reading.fill_times(field, f"query_offset + {field}", offsets + reading.numbers(field))


def baf(reading: Reading) -> None:
    """Read BAF's annotations and results.

    The query is the recording, and the reference is the label. Three people annotated this data
    set, and `x_tag` says how many of them marked a stretch. As in BAF's own scorer, only
    `unanimity` is true, and a warning counts the other rows. `--column annotator=majority` adds the
    rows that two people marked, and `annotator=single` adds all rows.
    """
    reading.format = "baf"
    reading.prefer_named(file="query", label="reference", start="querystart", end="queryend")
    table = reading.table
    if (index := table.find("xtag")) is None:
        return
    least = (reading.annotator or _AGREEMENTS[0]).casefold().replace("*", _AGREEMENTS[-1])
    if least not in _AGREEMENTS:
        raise EarbenchError(f"{table.name}: no x_tag is {least!r}. {suggest(least, _AGREEMENTS)}")
    tags = [(tag or "").casefold() for tag in read_texts(table, index)]
    if bad := [row for row, tag in enumerate(tags) if tag not in _AGREEMENTS]:
        table.reject(bad, f"the x_tag is not known. Write one of {', '.join(_AGREEMENTS)}.")
    kept = _AGREEMENTS[: _AGREEMENTS.index(least) + 1]
    left_out = np.array([tag not in kept for tag in tags], dtype=bool)
    reading.mark_absent(left_out)
    if left_out.any() and reading.annotator is None:
        table.note(
            f"as in BAF's own scorer, rows without unanimity are left out ({left_out.sum():,} of "
            f"{table.count:,}). Add them with {how_to_name('annotator', 'majority')}; "
            "annotator=single keeps every row."
        )
