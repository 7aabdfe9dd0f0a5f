"""The reference pages that are generated from the code. They are never committed."""

from pathlib import Path

from manual.reference import api, commands, conditions, formats, metrics, suite_keys
from manual.reference.page import Page

FOLDER = Path(__file__).parents[2] / "docs" / "reference" / "generated"
_WRITERS = {
    "commands.md": commands.write,
    "suite-keys.md": suite_keys.write,
    "metrics.md": metrics.write,
    "conditions.md": conditions.write,
    "formats.md": formats.write,
    "api.md": api.write,
}


def write_pages(folder: Path = FOLDER) -> list[str]:
    """Write every page, and return a complaint for each missing description or example."""
    folder.mkdir(parents=True, exist_ok=True)
    complaints = []
    for name, write in _WRITERS.items():
        page = Page()
        write(page)
        (folder / name).write_text(page.text(), encoding="utf-8")
        complaints += [f"{name}: {gap}" for gap in page.gaps]
    return complaints
