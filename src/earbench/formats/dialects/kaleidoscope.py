"""The tables of Wildlife Acoustics' Kaleidoscope."""

from earbench.formats.cells import read_texts
from earbench.formats.columns import how_to_name
from earbench.formats.dialects.base import Keys, Reading, shares_names


def recognises(keys: Keys) -> bool:
    """Whether a header is Kaleidoscope's."""
    return {"infile", "offset"} <= keys


def apply(reading: Reading) -> None:
    """Take each row's recording and label from the columns that Kaleidoscope fills."""
    reading.format = "kaleidoscope"
    table, found = reading.table, reading.found
    reading.prefer("file", table.find("infile"))
    # Fmin and Fmax are in kHz for bats and in Hz otherwise, and nothing says which.
    for name in {"low", "high", "time"} - reading.chosen:
        found.pop(name, None)
    folder = table.find("folder")
    if folder is not None and "file" in found and shares_names(table, found["file"], folder):
        places = zip(read_texts(table, folder), read_texts(table, found["file"]), strict=True)
        table.columns[found["file"]] = ["/".join(filter(None, place)) for place in places]
    manual, automatic = table.find("manualid"), table.find("autoid", "top1match")
    if manual is None or automatic is None or found.get("label") != manual:
        return
    by_hand, by_machine = read_texts(table, manual), read_texts(table, automatic)
    if "label" not in reading.chosen and None in by_hand.tolist():
        merged = [own or other or "" for own, other in zip(by_hand, by_machine, strict=True)]
        found["label"] = table.add(
            f"{table.header[manual]}, else {table.header[automatic]}", merged
        )
        table.note(
            f"rows without a {table.header[manual]} took their label from "
            f"{table.header[automatic]}. To use one alone, name it with {how_to_name('label')}."
        )
