"""Bringing the JSON of a run that an earlier release saved to today's format, as it is read.

No other module knows an earlier format, and reading never changes the saved file. Each version has
one step for the run without its cases, and one for a single case.
"""

from collections.abc import Callable
from typing import Any

from earbench.errors import EarbenchError

FORMAT_VERSION = 2

_Json = dict[str, Any]


def require_known_format(version: int, origin: object) -> None:
    """Refuse a run that a later earbench wrote."""
    if version > FORMAT_VERSION:
        raise EarbenchError(
            f"{origin}: this run has format version {version}, and this earbench reads up to "
            f"{FORMAT_VERSION}. Upgrade earbench."
        )


def migrated_run(run: _Json, version: int) -> _Json:
    """Return a run of some version, apart from its cases, in today's format."""
    for step in _RUN_STEPS[version - 1 :]:
        run = step(run)
    return run


def migrated_case(case: _Json, version: int) -> _Json:
    """Return a case of some version in today's format."""
    for step in _CASE_STEPS[version - 1 :]:
        case = step(case)
    return case


def _run_from_version_1(run: _Json) -> _Json:
    """A listing reads a run without its measurements and details, so they may be empty."""
    from earbench.runs.migration_comparisons import add_what_compare_reads
    from earbench.runs.migration_summaries import add_summaries

    # The measurements of a comparison are differences, which have no summary.
    return add_what_compare_reads(run if run["kind"] == "compare" else add_summaries(run))


def _case_from_version_1(case: _Json) -> _Json:
    """Version 1 named no task, and had the measures of returned audio under `pair`."""
    if (pair := case.pop("pair", None)) is not None:
        return case | {"task": "audio", "result": pair}
    is_identifiers = case.get("step") is not None and case["suite"] in ("robustness", "scale")
    return case | {"task": "matches" if is_identifiers else "events"}


_RUN_STEPS: list[Callable[[_Json], _Json]] = [_run_from_version_1]
_CASE_STEPS: list[Callable[[_Json], _Json]] = [_case_from_version_1]
