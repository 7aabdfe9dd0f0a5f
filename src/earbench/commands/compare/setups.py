"""What, besides the tools, differs between two runs: data, truth, rules, settings and hardware.

With another truth, a difference in the figures is not the tool's: deleting the calls that a tool
misses makes it look better. Recordings and tests that only one run has are no change in this sense.

Three settings mean the same for every command that has them. "data" is a digest of its input,
"true_events" one of the truth alone, and "rules" has, by suite, what decides if a result is right.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from earbench.commands.compare.cases import CaseOutcomes
from earbench.commands.compare.subjects import SubjectPair
from earbench.core.details.comparison import SettingChange
from earbench.core.stats import Tally
from earbench.errors import some
from earbench.runs import Run
from earbench.scoring.metrics.resampling import formula_of

_HARDWARE = ("processor", "machine", "cores", "memory_gb")
# Settings that name what is compared, that cannot change a result, or that are checked separately.
_INCIDENTAL = (
    frozenset(
        ("estimates", "truth", "named_files", "tools", "keyword", "last_failed", "cache", "targets")
    )
    | {"shard", "batch_mb", "cluster", "data", "true_events", "rules", "headline"}
    | {"update_references", "require", "by", "metadata", "audio"}
)
_NAMED_IN_A_WARNING = 5


def differences_in_setup(before: Run, after: Run, cases: CaseOutcomes) -> Iterator[str]:
    """Warn of whatever, besides the tools, may explain a difference."""
    if before.kind != after.kind:
        yield (
            f"The runs are of `{before.kind}` and `{after.kind}`. Only the scores that both have "
            "are compared, so check that their data and settings agree."
        )
        return
    if cases.unpaired:
        yield f"The data differ: {cases.unpaired:,} cases are on one side only, and are left out."
    if files := cases.other_audio:
        yield f"The data differ: the audio is not the same in {_some(files)}."
    if files := cases.other_expectations:
        yield f"The data differ: the labels or expectations are not the same for {_some(files)}."
    if before.settings.get("data") != after.settings.get("data"):
        yield "The data differ: the truth or the references are not the same."
    old, new = _hardware(before), _hardware(after)
    if parts := [x for x in _HARDWARE if old[x] != new[x]]:
        changes = (f"{x} {old[x]} → {new[x]}" for x in parts)
        yield f"The hardware differs, so times and memory do not compare: {'; '.join(changes)}."


def changed_settings(
    before: Run, after: Run, tools: tuple[str | None, str | None]
) -> list[SettingChange]:
    """List the settings that differ. One that changed alike in several suites is listed once."""
    if before.kind != after.kind:
        return []
    old, new = before.settings, after.settings
    if tools[0] != tools[1]:
        old, new = _of_one_tool(old, tools[0]), _of_one_tool(new, tools[1])
    changes: dict[str, SettingChange] = {}
    for path, first, second in _changed(old, new, ()):
        suites = list(path[1:2]) if path[0] == "suites" and len(path) > 2 else []
        name = ".".join(path[2:] if suites else path)
        change = SettingChange(name, first, second, [])
        changes.setdefault(repr(change), change).suites.extend(suites)
    return list(changes.values())


def _of_one_tool(settings: Any, tool: str | None) -> Any:
    """Put one tool's settings under a name that they share with any other tool's."""
    if not isinstance(settings, dict):
        return settings
    kept = {key: _of_one_tool(value, tool) for key, value in settings.items() if key != "tools"}
    tools = settings.get("tools")
    return kept | {"tool": tools[tool]} if isinstance(tools, dict) and tool in tools else kept


def change_of_rules(before: Run, after: Run) -> str | None:
    """Name a rule of scoring that differs, or return None if none does."""
    old, new = (run.settings.get("rules", {}) for run in (before, after))
    pairs = [(old[suite], new[suite]) for suite in old if suite in new]
    if before.kind != after.kind and len(old) == len(new) == 1:
        pairs = list(zip(old.values(), new.values(), strict=True))
    for first, second in pairs:
        # A rule that only one run states may be one that the other's version did not have.
        for rule, value in first.items():
            if second.get(rule, value) != value:
                return f"{rule} went from {value} to {second[rule]}"
    return None


def change_of_truth(
    before: Run, after: Run, subjects: Sequence[SubjectPair], cases: CaseOutcomes
) -> str | None:
    """Say where the truth differs, or return None if it does not."""
    if cases.paired:
        return _other_truth(cases.other_truth)
    # Without cases, the tallies still tell how many true events each recording has.
    checksums = {run.settings.get("true_events") for run in (before, after)} - {None}
    for first, second in (tallies for pair in subjects for tallies in pair.tallies):
        old, new = _true_events(first), _true_events(second) if second else {}
        if changed := {name for name in old.keys() & new.keys() if old[name] != new[name]}:
            return _other_truth(changed)
        if old and old.keys() == new.keys() and len(checksums) > 1:
            return "The times or labels of the true events are not the same in both runs."
    return None


def _other_truth(recordings: set[str]) -> str | None:
    if not recordings:
        return None
    return f"The truth that was judged is not the same in both runs for {some(sorted(recordings))}."


def _true_events(tally: Tally) -> dict[str, float]:
    columns = formula_of(tally).truth_columns
    if columns is None:
        return {}
    is_truth = np.isin(tally.column, columns)
    counts = np.bincount(tally.row[is_truth], tally.count[is_truth], len(tally.recordings))
    return dict(zip(tally.recordings, counts.tolist(), strict=True))


def _hardware(run: Run) -> dict[str, str]:
    """Describe the machines that the tools ran on."""
    remote = run.environment.get("targets", {})
    machines = [remote.get(x, run.environment) for x in run.settings.get("targets") or ["local"]]
    machines = run.environment.get("workers", machines)
    return {x: ", ".join(sorted({str(each.get(x)) for each in machines})) for x in _HARDWARE}


def _changed(
    before: Any, after: Any, path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    if not (isinstance(before, dict) and isinstance(after, dict)):
        if before != after:
            yield path, before, after
        return
    for key in before | after:
        # A suite or tool that only one run has is a difference of data.
        is_one_sided = path[-1:] in (("suites",), ("tools",)) and (key in before) != (key in after)
        if (path or key not in _INCIDENTAL) and not is_one_sided:
            yield from _changed(before.get(key), after.get(key), (*path, str(key)))


def _some(names: set[str]) -> str:
    more = len(names) - _NAMED_IN_A_WARNING
    named = ", ".join(sorted(names)[:_NAMED_IN_A_WARNING])
    return f"{named} and {more:,} more" if more > 0 else named
