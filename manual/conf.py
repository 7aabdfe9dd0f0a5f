"""Sphinx's settings for `make docs`.

The pages are plain Markdown that also reads well in the repository, so the site is built from the
repository's root, and its navigation is made here from the links in docs/index.md. A page that is
not linked there, a broken link or anchor, and a missing description are warnings, and any warning
fails the build.
"""

import posixpath
import re
import sys
from pathlib import Path

from sphinx.application import Sphinx
from sphinx.util.logging import getLogger

sys.path.insert(0, str(Path(__file__).parents[1]))

from earbench import __version__
from manual.reference import write_pages

project = html_title = "earbench"
release = __version__
root_doc = "docs/index"
include_patterns = [
    "README.md",
    "CHANGELOG.md",
    "docs/**",
    "examples/*/README.md",
    "src/**/README.md",
]
exclude_patterns = [".*", "build"]
extensions = ["myst_parser"]
myst_enable_extensions = ["html_image"]
myst_heading_anchors = 4
highlight_language = "text"
smartquotes = False
suppress_warnings = ["misc.highlighting_failure"]
html_theme = "furo"
html_show_copyright = html_show_sourcelink = html_use_index = False
html_theme_options = {"top_of_page_buttons": []}

# Each part of the navigation, and the pages in it.
_PARTS = {
    "Tutorials": r"docs/tutorials/",
    "Guides": r"docs/guides/",
    "Reference": r"docs/reference/",
    "Figures": r"docs/figures",
    "Examples": r"examples/|src/",
    "Project": r"README|CHANGELOG",
}


def setup(app: Sphinx) -> None:
    """Register the two steps that Sphinx does not have."""
    app.connect("builder-inited", _generate_reference)
    app.connect("source-read", _add_navigation)


def _generate_reference(app: Sphinx) -> None:
    for complaint in write_pages():
        getLogger(__name__).warning(complaint)


def _add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    if page != root_doc:
        return
    links = re.findall(r"\]\(([^)#]+)\.md\)", source[0])
    pages = dict.fromkeys(posixpath.normpath(f"docs/{link}") for link in links)
    for caption, pattern in _PARTS.items():
        entries = "".join(f"/{name}\n" for name in pages if re.match(pattern, name))
        source[0] += f"\n```{{toctree}}\n:caption: {caption}\n:hidden:\n\n{entries}```\n"
