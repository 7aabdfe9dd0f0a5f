"""The labels and submissions of BirdCLEF on Kaggle, since 2020.

A row is about five seconds of a soundscape. Its `row_id` ends with the second at which they end:

| Years | `row_id` | Other columns |
|---|---|---|
| 2020 | `site_1_ID_5`, or `site_3_ID` for a whole recording | `birds`, with spaces between them |
| 2021 | `ID_SITE_5` | `birds` |
| 2022 | `RECORDING_SPECIES_5` | `target`, True or False |
| Since 2023 | `RECORDING_5` | A score for each species |

The labels of 2026 have `filename`, `start`, `end` and a list under `primary_label`. The metadata of
the training recordings has no times.
"""

import re

import numpy as np

from earbench.formats.dialects.base import Keys, Reading
from earbench.formats.fields.cells import read_texts
from earbench.formats.fields.columns import field_of, how_to_name
from earbench.formats.text import quoted

_WINDOW_S = 5
_WHOLE_RECORDING = re.compile(r"site_3_([^_]+)")
_WITH_SITE = re.compile(r"site_\d_([^_]+)|(\d+)_[A-Z]{3}")
_ANSWERS = {"true": True, "1": True, "1.0": True, "false": False, "0": False, "0.0": False}


def recognises(keys: Keys) -> bool:
    """Whether a header is that of any year's labels or submissions."""
    if "filename" in keys and keys & {"primarylabel", "ebirdcode"}:
        return True
    if "birds" in keys and keys & {"rowid", "filenameseconds"}:
        return True
    # Elsewhere a row_id only numbers the rows of a plain table.
    named = set(map(field_of, keys))
    return "rowid" in keys and (
        {"bird", "target"} <= keys or named.isdisjoint({"file", "start", "time", "label"})
    )


def apply(reading: Reading) -> None:
    """Read BirdCLEF.

    Each species in each window of 5 s is an event. To judge each window by itself, as the
    competition does, use `--mode segment --resolution 5`. An id ends with the last second of its
    window, which must be a multiple of 5.

    - 2020 and 2021: `row_id` and `birds`, with ids such as `site_1_77_65` or `77_SSW_65`. The
      recording is `77`, which also joins a soundscape named `77_SSW_20170701.ogg`.
    - 2022: `row_id` and `target`, with ids such as `soundscape_77_species_65`. The recording is
      `soundscape_77`.
    - Since 2023: `row_id` and a column for each species, with ids such as `soundscape_77_65`. The
      recording is `soundscape_77`.
    - 2026: `filename`, `start`, `end` and a list under `primary_label`. A repeated row counts once.
    - Training metadata: `primary_label` labels the whole of `filename`, and `secondary_labels` is
      an extra column.
    """
    reading.format = "birdclef"
    table = reading.table
    ids = table.find("rowid", "filenameseconds")
    if ids is None:
        _by_file_name(reading)
        return
    birds, target = table.find("birds"), table.find("target")
    recordings = _take_windows(reading, ids)
    if birds is not None:
        reading.list_labels(birds, None)
        recordings = list(map(_without_site, recordings))
    elif target is not None:
        parts = [name.rpartition("_") for name in recordings]
        if bad := [row for row, part in enumerate(parts) if not part[0]]:
            table.reject(bad, "the row_id names no species. Write it as RECORDING_SPECIES_SECOND.")
        recordings = [part[0] for part in parts]
        reading.fill("label", "the species in row_id", [part[2] for part in parts])
        answers = [_ANSWERS.get((cell or "").casefold()) for cell in read_texts(table, target)]
        if None in answers:
            reading.prefer("score", target)
        else:
            reading.consumed.add(target)
            reading.mark_absent(~np.array(answers, dtype=bool))
    elif reading.may_choose("label"):
        classes = reading.score_columns() or reading.free_columns()
        reading.classes = {index: table.header[index] for index in classes}
    named = table.find("audioid", "filename", "fileid")
    # In 2020's example summary, `filename` is only the site, and the id has the whole name.
    if named is not None and table.find("filenameseconds") is None:
        reading.prefer("file", named)
    else:
        reading.fill("file", "the recording in row_id", recordings)


def _take_windows(reading: Reading, ids: int) -> list[str]:
    """Take the times from the end of each id, and return the rest of the ids."""
    table = reading.table
    reading.consumed.add(ids)
    names = [name or "" for name in read_texts(table, ids)]
    if not reading.may_choose("start"):
        return names
    reading.drop("time", "end")
    ends = np.full(table.count, np.nan)
    rests, bad = [], []
    for row, name in enumerate(names):
        rest, _, second = name.rpartition("_")
        if _WHOLE_RECORDING.fullmatch(name):
            rest = name
        elif rest and second.isdecimal() and len(second) < 10:
            ends[row] = int(second)
        else:
            bad.append(row)
        rests.append(rest)
    bad = bad or np.flatnonzero((ends == 0) | (ends % _WINDOW_S > 0)).tolist()
    if bad:
        table.reject(
            bad,
            f"the id {quoted(names[bad[0]])} does not end as BirdCLEF's do, with the last second "
            f"of a {_WINDOW_S} s window (_5, _10). Correct it, or name a column of start times "
            f"with {how_to_name('start')}.",
        )
    is_whole = np.isnan(ends)
    if is_whole.any() and not is_whole.all():
        table.reject(
            np.flatnonzero(is_whole),
            "this row of site 3 labels a whole recording, and others label windows. The two "
            "cannot be scored together, so put the rows of site 3 in a file of their own.",
        )
    if not is_whole.any():
        reading.fill_times("start", f"{_WINDOW_S} s before the end", ends - _WINDOW_S)
        reading.fill_times("end", f"the second in {table.header[ids]}", ends)
    return rests


def _without_site(name: str) -> str:
    """Spell a submission's recording as the `audio_id` of that year's labels does."""
    match = _WITH_SITE.fullmatch(name)
    return (match[1] or match[2]) if match else name


def _by_file_name(reading: Reading) -> None:
    table, fields = reading.table, reading.fields
    # In 2020 primary_label held the species' names, and submissions used the codes.
    labels = table.find("ebirdcode", "primarylabel")
    assert labels is not None
    reading.drop("time")  # the time of day
    reading.list_labels(labels, ";")
    if not fields.keys() >= {"file", "start", "end"}:
        return
    times = [reading.numbers(name).tolist() for name in ("start", "end")]
    table.notes.clear()  # here, times as h:mm:ss are normal, and need no note
    rows = zip(table.cells(fields["file"]), *times, read_texts(table, labels), strict=True)
    seen: dict[tuple[object, ...], int] = {}
    repeats = np.array([seen.setdefault(row, at) != at for at, row in enumerate(rows)], dtype=bool)
    if repeats.any():
        reading.mark_absent(repeats)
        table.note(f"{table.locate(int(repeats.argmax()))} repeats a row. Each was read once.")
