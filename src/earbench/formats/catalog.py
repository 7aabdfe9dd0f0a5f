"""The table of built-in formats.

Each format has a function `parse(content, name, columns)`. As a plug-in's does, it returns None for
content that is not its own, and does so quickly. Text that no format takes is read as a table.

A module is imported when it is first asked, and imports any heavy library only to read a file.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

from earbench.formats.annotations import Annotations


@dataclass(frozen=True)
class Format:
    """A built-in format."""

    module: str
    """Its name under `earbench.formats`."""
    endings: tuple[str, ...] = ()
    """Files with these endings, in lower case here, are looked for in folders."""
    function: str = "parse"

    @cached_property
    def parse(self) -> Callable[[Any, str, Mapping[str, str]], Annotations | None]:
        """The function itself."""
        module = import_module(f"earbench.formats.{self.module}")
        return getattr(module, self.function)  # type: ignore[no-any-return]


BINARY_FORMATS = (
    Format("general.sed_scores"),
    Format("general.workbook", ("xlsx",)),
    Format("general.parquet", ("parquet",)),
    Format("music.midi", ("mid", "midi")),
)
"""These are given a file's bytes."""

TEXT_FORMATS = (
    Format("music.jams", ("jams", "jamz")),
    Format("speech.lhotse"),
    Format("general.label_studio"),
    Format("general.json_events", ("json", "jsonl", "ndjson", "data")),
    Format("speech.elan", ("eaf",)),
    Format("music.sonic_visualiser", ("svl",)),
    Format("general.unknown", function="refuse_xml"),
    Format("speech.textgrid", ("textgrid",)),
    Format("speech.subtitles", ("srt", "vtt")),
    Format("speech.nist", ("rttm",), "parse_rttm"),
    Format("speech.nist", ("ctm",), "parse_ctm"),
    Format("speech.nist", ("uem",), "parse_uem"),
    Format("speech.nist", ("segments",), "parse_kaldi"),
    Format("speech.xlabel"),
    Format("speech.elan_table"),
    Format("music.sonic_csv", function="parse_annotator"),
    Format("music.sonic_csv", function="parse_visualiser"),
    Format("general.unknown", function="refuse_stray_json"),
)
"""These are given the decoded text, in which every line ends with `\\n`."""

TABLE_ENDINGS = ("txt", "csv", "tsv", "tab", "lab", "onsets", "beats", "downbeats", "notes")
"""The endings of tables in text, whose layouts `tables.reading` tells apart."""

ENDINGS = (*TABLE_ENDINGS, *(x for each in BINARY_FORMATS + TEXT_FORMATS for x in each.endings))


def parse_as_first(
    formats: Sequence[Format], content: bytes | str, name: str, columns: Mapping[str, str]
) -> Annotations | None:
    """Read the content as the first of some formats that takes it."""
    for each in formats:
        if read := each.parse(content, name, columns):
            return read
    return None
