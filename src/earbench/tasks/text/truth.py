"""What a test of speech states."""

from typing import NamedTuple


class Said(NamedTuple):
    """The words of one test, who says them, and what their listing calls them."""

    text: str
    speaker: str | None = None
    name: str | None = None
