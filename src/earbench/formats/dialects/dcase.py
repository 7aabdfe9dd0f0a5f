"""The tables of the DCASE challenges and of DESED."""

from earbench.formats.dialects.base import Keys, Reading


def recognises(keys: Keys) -> bool:
    """Whether a header is that of a DCASE table."""
    return "filename" in keys and bool(keys & {"eventlabel", "eventlabels"})


def apply(reading: Reading) -> None:
    """Name the format. Its columns are all known by their names."""
    if reading.table.is_text:
        reading.format = "dcase_tsv"
