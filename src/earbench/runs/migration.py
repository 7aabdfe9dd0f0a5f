"""Bringing the JSON of a run that an earlier release saved to today's format, as it is read.

Only the `migration` modules know an earlier format, and reading never changes the saved file.

From version 1 to 2, a case's `pair` became its `result`, and each case gained `task` and
`expected`. Each tool gained a `summary` detail, and a comparison's figures gained titles. The rules
of scoring, which were among the other settings, are also in `settings.rules`.
"""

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
    """Return a run, apart from its cases, in today's format. Its bulky parts may be empty."""
    if version < 2:
        from earbench.runs.migration_comparisons import add_what_compare_reads
        from earbench.runs.migration_summaries import add_summaries

        # The measurements of a comparison are differences, which have no summary.
        run = add_what_compare_reads(run if run["kind"] == "compare" else add_summaries(run))
    return run


def migrated_case(case: _Json, version: int) -> _Json:
    """Return a case of some version in today's format."""
    if version < 2:
        # It named no task, and had the measures of returned audio under `pair`.
        is_query = case.get("step") is not None and case["suite"] in ("robustness", "scale")
        task = "audio" if case.get("pair") else "matches" if is_query else "events"
        case = {"result" if key == "pair" else key: x for key, x in case.items()} | {"task": task}
    return case
