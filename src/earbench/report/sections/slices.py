"""The figures of each slice, such as a site or an hour, with the worst first."""

from collections.abc import Iterator

from earbench.report.blocks import Section
from earbench.report.tables import slice_tables
from earbench.runs import Run

ORDER = 5
_MOST_SLICES = 200


def sections(run: Run) -> Iterator[Section]:
    """Yield a table for each key."""
    yield Section("Slices", list(slice_tables(run, most=_MOST_SLICES, is_wide=True)))
