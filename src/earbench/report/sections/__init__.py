"""The report's sections. Every module here is one kind; see `report.blocks`."""

import pkgutil
from importlib import import_module

from earbench.core.details.comparison import Comparison
from earbench.report.blocks import Section
from earbench.runs import Run


def sections_of(run: Run) -> list[Section]:
    """Return the sections that have something to show, in order."""
    names = [found.name for found in pkgutil.iter_modules(__path__)]
    if Comparison.first(run.details):
        # Its measurements are differences, which the other sections would draw as scores.
        names = ["answer"]
    modules = sorted((import_module(f"{__name__}.{name}") for name in names), key=lambda x: x.ORDER)
    return [section for module in modules for section in module.sections(run) if section.blocks]
