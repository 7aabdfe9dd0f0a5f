"""A generated page of Markdown, and the descriptions that its code lacks."""

import inspect
import re
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, field

_CODE = re.compile(r"(`[^`]+`)")
_MARKUP = re.compile(r"[*<\[\\]|(?<!\w)_")
_LIST_ITEM = re.compile(r"\s*(- |\d+\. )")
# A section in Google's style, such as "Args:", and the start of one of its entries.
_SECTION = re.compile(r"(Args|Attributes|Raises|Returns|Yields):\n(.*)", re.DOTALL)
_ENTRY = re.compile(r"^([\w*]+(?:, \w+)*):", re.MULTILINE)
_SECTIONS = {"Args": "Arguments"}


@dataclass
class Page:
    """The paragraphs of a page, and the names of what has no description."""

    paragraphs: list[str] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)

    def add(self, *paragraphs: str) -> None:
        """Add those of the paragraphs that are not empty."""
        self.paragraphs += filter(None, paragraphs)

    def add_list(self, items: Iterable[str]) -> None:
        """Add a list with bullets."""
        self.add("\n".join(f"- {item}" for item in items))

    def describe(self, name: str, description: str | None) -> str:
        """Return a description as Markdown, or record that `name` has none."""
        if not description or not description.strip():
            self.gaps.append(f"{name} has no description")
        return as_markdown(description or "")

    def text(self) -> str:
        """Return the whole page."""
        return "\n\n".join(self.paragraphs) + "\n"


def as_markdown(docstring: str) -> str:
    """Turn a docstring into Markdown that reads as it does in a terminal.

    Backticks and lists keep their meaning, and other markup is escaped. A paragraph becomes code
    if it is indented, or starts with `>>>` or with the backspace by which Typer keeps line ends.
    """
    paragraphs = re.split(r"\n\s*\n", inspect.cleandoc(docstring))
    return "\n\n".join(map(_paragraph, paragraphs))


def item(name: str, facts: Iterable[str], description: str) -> str:
    """Return an entry of a list: a name, a few short facts, and what it means."""
    known = "; ".join(filter(None, facts))
    head = f"**{name}** ({known})" if known else f"**{name}**"
    return f"{head}: {description}".replace("\n", "\n  ")


def code_list(words: Iterable[object]) -> str:
    """Return words in backticks, with commas between them."""
    return ", ".join(f"`{word}`" for word in words)


def _paragraph(text: str) -> str:
    if text.startswith(">>>"):
        return f"```pycon\n{text}\n```"
    if text.startswith(("\b", " ")) and not _LIST_ITEM.match(text):
        return "```text\n" + text.removeprefix("\b\n") + "\n```"
    if section := _SECTION.fullmatch(text):
        entries = _ENTRY.sub(r"- `\1`:", textwrap.dedent(section[2]))
        return f"{_SECTIONS.get(section[1], section[1])}:\n\n{_escaped(entries)}"
    return _escaped(text.removeprefix("\b\n"))


def _escaped(text: str) -> str:
    parts = _CODE.split(text)
    parts[::2] = (_MARKUP.sub(r"\\\g<0>", prose) for prose in parts[::2])
    return "".join(parts)
