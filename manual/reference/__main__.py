"""`python -m manual.reference` writes the generated pages, without building the site."""

import sys

from manual.reference import write_pages

sys.exit("\n".join(write_pages()) or None)
