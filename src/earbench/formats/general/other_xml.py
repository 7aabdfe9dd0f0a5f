"""XML of a kind that no reader knows, which must not be taken for a table."""

from collections.abc import Mapping

from earbench.formats.annotations import Annotations, UnknownFormatError
from earbench.formats.containers.xml_text import root_tag


def recognises(text: str, name: str) -> bool:
    """Whether the text is XML. A table may begin with a label such as `<unk>`, but closes none."""
    root = root_tag(text)
    if root is None:
        return False
    return text.lstrip().startswith(("<?xml", "<!")) or f"</{root}>" in text[-4096:]


def parse(text: str, *, name: str, columns: Mapping[str, str]) -> Annotations:
    """Refuse the file."""
    raise UnknownFormatError(
        f"{name}: this is XML of an unknown kind (<{root_tag(text)}>). The kinds that are read are "
        "ELAN's and Sonic Visualiser's. Export a table with start, end and label columns instead."
    )
