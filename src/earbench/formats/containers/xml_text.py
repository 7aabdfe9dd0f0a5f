"""XML, read as a stream of elements.

A file that declares entities is refused, so nothing can expand, and no other file or address is
ever opened. No tree is built, so memory does not depend on the depth of the nesting.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NoReturn

from earbench.errors import EarbenchError

_MAX_DEPTH = 100
_BLOCK = 1 << 16
_root = re.compile(
    r"(?:\s++|<\?.*?\?>|<!--.*?-->|<!DOCTYPE[^>\[]*+(?:\[.*?\]\s*)?>)*+<([A-Za-z_][\w:.-]*)[\s/>]",
    re.DOTALL,
).match


@dataclass(slots=True)
class Element:
    """An element, without its children."""

    tag: str
    attributes: dict[str, str]
    line: int
    parent: "Element | None"
    text: str = ""


def root_tag(text: str) -> str | None:
    """Return the name of the outermost element, or None if the text does not begin as XML."""
    match = _root(text, 0, _BLOCK)
    return match[1] if match else None


def elements(text: str, name: str) -> Iterator[Element]:
    """Yield each element when it closes, which is after its children."""
    from xml.parsers import expat

    parser = expat.ParserCreate()
    parser.buffer_text = True
    open_elements: list[tuple[Element, list[str]]] = []
    closed: list[Element] = []
    # An editor may leave empty lines above the declaration, where XML allows none.
    start = text.find("<")
    lines_above = text.count("\n", 0, start)

    def refuse(problem: str) -> NoReturn:
        raise EarbenchError(f"{name}, line {parser.CurrentLineNumber + lines_above}: {problem}")

    def begin(tag: str, attributes: dict[str, str]) -> None:
        if len(open_elements) == _MAX_DEPTH:
            refuse(f"the XML is nested over {_MAX_DEPTH} deep. Export the file again.")
        parent = open_elements[-1][0] if open_elements else None
        line = parser.CurrentLineNumber + lines_above
        open_elements.append((Element(tag, attributes, line, parent), []))

    def add_text(piece: str) -> None:
        pieces = open_elements[-1][1]
        if pieces or not piece.isspace():
            pieces.append(piece)

    def end(tag: str) -> None:
        element, pieces = open_elements.pop()
        element.text = "".join(pieces)
        closed.append(element)

    def check_doctype(tag: str, system: str | None, public: str | None, has_subset: int) -> None:
        if has_subset or system:
            refuse("XML with entities or a DTD of its own is not read. Remove the DOCTYPE.")

    parser.StartElementHandler = begin
    parser.CharacterDataHandler = add_text
    parser.EndElementHandler = end
    parser.StartDoctypeDeclHandler = check_doctype
    position, size = start, _BLOCK
    try:
        while position < len(text):
            parser.Parse(text[position : position + size], position + size >= len(text))
            position += size
            # Expat scans an unfinished tag again with each block, so long ones need larger blocks.
            size = _BLOCK if closed else size * 2
            yield from closed
            closed.clear()
    except expat.ExpatError as error:
        refuse(
            f"this is not valid XML ({expat.ErrorString(error.code)}). "
            "Check that the file is complete."
        )
