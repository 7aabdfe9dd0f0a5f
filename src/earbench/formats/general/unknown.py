"""Refusing XML and JSON that no reader knows, so that they are not taken for tables."""

import re
from collections.abc import Mapping

from earbench.formats.annotations import UnknownFormatError
from earbench.formats.containers.xml_text import root_tag
from earbench.formats.text import line_at

_HEAD_CHARACTERS = 2048
_json_below = re.compile(r'\n(?:\[\s*+)?\{\s*+"[^"\n]++"\s*+:').search


def refuse_xml(text: str, name: str, columns: Mapping[str, str]) -> None:
    """Refuse any XML. A table may begin with a label such as `<unk>`, but closes none."""
    root = root_tag(text)
    if root and (text.lstrip().startswith(("<?xml", "<!")) or f"</{root}>" in text[-4096:]):
        raise UnknownFormatError(
            f"{name}: this is XML of an unknown kind (<{root}>). The kinds that are read are "
            "ELAN's and Sonic Visualiser's. Export a table with start, end and label columns "
            "instead."
        )


def refuse_stray_json(text: str, name: str, columns: Mapping[str, str]) -> None:
    """Refuse JSON that begins below other lines, such as a comment or a log."""
    if match := _json_below(text, 0, _HEAD_CHARACTERS):
        raise UnknownFormatError(
            f"{name}, line {line_at(text, match.start() + 1)}: JSON begins here, below lines that "
            "are not JSON. Remove those. A tool should print its messages to standard error."
        )
