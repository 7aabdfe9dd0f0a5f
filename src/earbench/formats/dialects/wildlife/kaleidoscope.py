"""The tables of Wildlife Acoustics' Kaleidoscope."""

from collections.abc import Callable, Mapping

from earbench.formats.annotations import Annotations
from earbench.formats.dialects.base import Keys, Reading
from earbench.formats.fields.cells import read_texts
from earbench.formats.fields.columns import how_to_name, key_of

_AUTOMATIC = ("autoid", "top1match")


def recognises(keys: Keys) -> bool:
    """Whether a header is Kaleidoscope's."""
    return {"infile", "offset"} <= keys


def apply(reading: Reading) -> None:
    """Take each row's recording and label from the columns that Kaleidoscope fills."""
    reading.format = "kaleidoscope"
    table, fields = reading.table, reading.fields
    reading.prefer_named(file="infile")
    # Fmin and Fmax are in kHz for bats and in Hz otherwise, and nothing says which.
    reading.drop("low", "high", "time")
    reading.add_folder_to_files(table.find("folder"))
    manual, automatic = table.find("manualid"), table.find(*_AUTOMATIC)
    if manual is None or automatic is None or fields.get("label") != manual:
        return
    by_hand, by_machine = read_texts(table, manual), read_texts(table, automatic)
    if "label" not in reading.chosen and None in by_hand.tolist():
        merged = [own or other or "" for own, other in zip(by_hand, by_machine, strict=True)]
        source = f"{table.header[manual]}, else {table.header[automatic]}"
        fields["label"] = table.add(source, merged)
        table.note(
            f"rows without a {table.header[manual]} took their label from "
            f"{table.header[automatic]}. To use one alone, name it with {how_to_name('label')}."
        )


def read_as_estimate(
    read: Callable[[Mapping[str, str]], Annotations], columns: Mapping[str, str]
) -> Annotations:
    """Read a tool's output, by calling `read` with the columns to use.

    A vetted table holds a person's answer beside the program's. The truth is the person's, but
    what is scored as the tool's answer must be the program's.
    """
    annotations = read(columns)
    label_column = key_of(annotations.columns.get("label", ""))
    if "label" in columns or not label_column.startswith("manualid"):
        return annotations
    others = {key_of(name): name for name in annotations.events.extra}
    automatic = next((others[key] for key in _AUTOMATIC if key in others), None)
    return annotations if automatic is None else read({**columns, "label": automatic})
