"""The table of built-in formats.

Each format is a module with two functions. `recognises(content, name)` says quickly whether the
content is of that format, and `parse(content, *, name, columns)` reads it, as a plug-in does. The
first format that recognises a file reads it. Text that none recognises is read as a table.

A module is imported when it is first asked, and imports any heavy library inside `parse`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Generic, Protocol, TypeVar, cast

from earbench.formats.annotations import Annotations

Content = TypeVar("Content", contravariant=True)


class Reader(Protocol[Content]):
    """What the module of a format defines."""

    def recognises(self, content: Content, name: str, /) -> bool:
        """Whether the content is of this format. `name` is the file's path."""
        ...

    def parse(self, content: Content, /, *, name: str, columns: Mapping[str, str]) -> Annotations:
        """Read the content, or raise `EarbenchError`."""
        ...


@dataclass(frozen=True)
class Format(Generic[Content]):
    """A built-in format."""

    module: str
    """Its name under `earbench.formats`."""
    endings: tuple[str, ...] = ()
    """Files with these endings, in lower case here, are looked for in folders."""

    @cached_property
    def reader(self) -> Reader[Content]:
        """The module itself."""
        return cast("Reader[Content]", import_module(f"earbench.formats.{self.module}"))


BINARY_FORMATS: Sequence[Format[bytes]] = (
    Format("general.sed_scores"),
    Format("general.workbook", ("xlsx",)),
    Format("general.parquet", ("parquet",)),
    Format("music.midi", ("mid", "midi")),
)
"""These are given a file's bytes."""

TEXT_FORMATS: Sequence[Format[str]] = (
    Format("music.jams", ("jams", "jamz")),
    Format("speech.lhotse"),
    Format("general.label_studio"),
    Format("general.json_events", ("json", "jsonl", "ndjson", "data")),
    Format("speech.elan", ("eaf",)),
    Format("music.sonic_visualiser", ("svl",)),
    Format("general.other_xml"),
    Format("speech.textgrid", ("textgrid",)),
    Format("speech.subtitles", ("srt", "vtt")),
    Format("speech.rttm", ("rttm",)),
    Format("speech.ctm", ("ctm",)),
    Format("speech.uem", ("uem",)),
    Format("speech.kaldi", ("segments",)),
    Format("speech.xlabel"),
    Format("speech.elan_table"),
    Format("music.sonic_annotator"),
    Format("music.sonic_visualiser_csv"),
    Format("general.stray_json"),
)
"""These are given the decoded text, in which every line ends with `\\n`."""

TABLE_ENDINGS = ("txt", "csv", "tsv", "tab", "lab", "onsets", "beats", "downbeats", "notes")
"""The endings of tables in text, whose layouts `tables.reading` tells apart."""

ENDINGS = (
    *TABLE_ENDINGS,
    *(ending for each in BINARY_FORMATS for ending in each.endings),
    *(ending for each in TEXT_FORMATS for ending in each.endings),
)


def find_reader(
    formats: Sequence[Format[Content]], content: Content, name: str
) -> Reader[Content] | None:
    """Return the first of some formats that recognises the content."""
    for each in formats:
        if each.reader.recognises(content, name):
            return each.reader
    return None
