"""The page of annotation formats, from the docstrings of their readers.

The first line of a reader's docstring is its heading, and the rest describes the format.
"""

import inspect
from collections.abc import Callable, Sequence

from earbench.formats.catalog import BINARY_FORMATS, TABLE_ENDINGS, TEXT_FORMATS
from earbench.formats.dialects import _DIALECTS, birdnet
from earbench.formats.headerless import corpora, numeric, plain
from manual.reference.page import Page, code_list

_HEADERLESS = (
    plain.plain_layout,
    numeric.numeric_layout,
    corpora.refined,
    corpora.audioset_layout,
    corpora.lifeclef_separator,
)


def write(page: Page) -> None:
    """List every format, and every kind of table that is recognised."""
    page.add(
        "# Annotation formats",
        "earbench recognises these formats by their content. The endings only tell it which files "
        "to look at in a folder. [Formats](../formats.md) has the rules that they share.",
        "## Documents",
    )
    for each in (*TEXT_FORMATS, *BINARY_FORMATS):
        if not each.function.startswith("refuse"):
            _add_reader(page, each.parse, each.endings)
    page.add("## Tables with a header", f"Endings: {code_list(TABLE_ENDINGS)}.")
    for dialect in (birdnet.apply, *_DIALECTS):
        _add_reader(page, dialect)
    page.add("## Tables without a header")
    for layout in _HEADERLESS:
        _add_reader(page, layout)


def _add_reader(page: Page, reader: Callable[..., object], endings: Sequence[str] = ()) -> None:
    heading, _, description = (inspect.getdoc(reader) or "").partition("\n")
    page.add(f"### {heading.removeprefix('Read ').removesuffix('.')}")
    page.add(page.describe(f"{reader.__module__}.{reader.__name__}", description))
    if endings:
        page.add(f"Endings: {code_list(endings)}.")
