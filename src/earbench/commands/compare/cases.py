"""What happened to each case between two runs, and whether they were given the same things."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from earbench.core.stats import Tally
from earbench.runs import CLEAN, CaseRecord, Run

_HARDWARE = ("processor", "machine", "cores", "memory_gb")
# Settings that name what is compared, or that cannot change a result.
_INCIDENTAL = frozenset(
    ("estimates", "truth", "data", "named_files", "tools", "keyword", "last_failed", "cache")
) | {"targets", "shard", "batch_mb", "cluster", "true_events"}
_NAMED_IN_A_WARNING = 5

Pair = tuple[CaseRecord, CaseRecord]


def compares_targets(run: Run) -> bool:
    """Whether a run has figures for several targets. If not, it compares with any other's."""
    return len({m.where.get("target") for m in run.measurements} - {None}) > 1


def pair_cases(
    before: list[CaseRecord], after: list[CaseRecord], *, same_tools: bool, by_target: bool
) -> list[Pair]:
    """Pair cases by id, and the rest, such as a renamed test or another tool's, by recording."""
    earlier = {case.id: case for case in before}
    pairs = [(earlier.pop(case.id), case) for case in after if case.id in earlier]
    paired = {case.id for _, case in pairs}
    by_place = dict(_places(list(earlier.values()), same_tools, by_target))
    rest = _places([case for case in after if case.id not in paired], same_tools, by_target)
    return pairs + [(by_place[place], case) for place, case in rest if place in by_place]


def describe_changes(
    pairs: list[Pair],
    before: list[CaseRecord],
    after: list[CaseRecord],
    *,
    gates: Callable[[str], bool],
) -> dict[str, list[dict[str, Any]]]:
    """List the cases that now pass, those that no longer do, and newly failing expectations.

    Every case is expected to end without an error, under each condition that `gates`. Written
    expectations count one by one on clean audio only, since a sweep is meant to break them.
    """
    changes: dict[str, list[dict[str, Any]]] = {"fixed": [], "broken": [], "regressions": []}
    earlier = {new.id: old for old, new in pairs}
    conditions = {CLEAN, *(case.condition for case in before)}
    for new in after:
        old = earlier.get(new.id)
        names = {
            name: getattr(new, name) for name in ("suite", "test", "file", "tool", "condition")
        }
        entry = names | {"before": old and old.status, "after": new.status}
        if old and (old.status == "passed") != (new.status == "passed"):
            changes["fixed" if new.status == "passed" else "broken"].append(entry)
        if (old and old.error) or new.condition not in conditions or not gates(new.condition):
            continue
        failures: Iterable[tuple[str, str]] = ()
        if new.error:
            failures = [("the tool succeeds", new.error.message)]
        elif old and new.condition == CLEAN:
            failures = _newly_failing(old, new)
        changes["regressions"] += [
            entry | {"expectation": name, "reason": reason} for name, reason in failures
        ]
    return changes


def files_left_out(
    pairs: list[Pair], before: list[CaseRecord], after: list[CaseRecord], *, kind: str
) -> list[str]:
    """Name the recordings of the baseline's cases on clean audio that the other run lacks."""
    expected = [case for case in before if case.condition == CLEAN and not case.error]
    if kind == "test":
        paired = {old.id for old, _ in pairs}
        return [case.file for case in expected if case.id not in paired]
    # Other commands repeat a recording any number of times.
    present = {(case.suite, case.file) for case in after}
    return [case.file for case in expected if (case.suite, case.file) not in present]


def cost_tally(cases: list[CaseRecord]) -> Tally:
    """Tally the times and errors that a suite's run keeps with its cases."""
    sums: dict[str, Any] = {}
    for case in cases:
        timing = case.timing
        times = (timing.wall_s, timing.cpu_s or 0, case.audio.duration) if timing else (0, 0, 0)
        sums[case.file] = sums.get(case.file, 0) + np.array([*times, bool(case.error)], float)
    names = ("wall_s", "cpu_s", "audio_s", "errors")
    ratios = [{"metric": name, "numerator": [[name]], "denominator": []} for name in names]
    ratios.append(
        {"metric": "realtime_factor", "numerator": [["audio_s"]], "denominator": [["wall_s"]]}
    )
    nothing = np.empty(0, np.intp)
    empty = Tally("ratio", list(sums), [], nothing, nothing, np.empty(0), {"ratios": ratios})
    table = np.array(list(sums.values())).reshape(len(sums), len(names))
    return empty.with_columns({(name,): table[:, at] for at, name in enumerate(names)})


def differences_in_setup(
    before: Run, after: Run, pairs: list[Pair], unpaired: int
) -> Iterator[str]:
    """Warn of whatever, besides the tools, may explain a difference."""
    if unpaired:
        yield f"The data differ: {unpaired:,} cases are on one side only, and are left out."
    if files := {b.file for a, b in pairs if a.audio.digest != b.audio.digest}:
        yield f"The data differ: the audio is not the same in {_some(files)}."
    if files := {
        b.file for a, b in pairs if _expected(a) != _expected(b) and not (a.error or b.error)
    }:
        yield f"The data differ: the labels or expectations are not the same for {_some(files)}."
    if before.settings.get("data") != after.settings.get("data"):
        yield "The data differ: the truth or the references are not the same."
    if paths := set(_changed(before.settings, after.settings, "")):
        yield f"The settings differ: {_some(paths)}."
    old, new = _hardware(before), _hardware(after)
    if parts := [x for x in _HARDWARE if old[x] != new[x]]:
        changes = (f"{x} {old[x]} → {new[x]}" for x in parts)
        yield f"The hardware differs, so times and memory do not compare: {'; '.join(changes)}."


def _hardware(run: Run) -> dict[str, str]:
    """Describe the machines that the tools ran on."""
    remote = run.environment.get("targets", {})
    machines = [remote.get(x, run.environment) for x in run.settings.get("targets") or ["local"]]
    machines = run.environment.get("workers", machines)
    return {x: ", ".join(sorted({str(each.get(x)) for each in machines})) for x in _HARDWARE}


def _places(
    cases: list[CaseRecord], with_tool: bool, with_target: bool
) -> Iterator[tuple[object, CaseRecord]]:
    seen: Counter[object] = Counter()
    for case in cases:
        sound = case.file, str(case.excerpt), case.condition
        entrant = with_tool and case.tool, with_target and case.target
        place = case.suite, *sound, case.step, case.repeat, *entrant
        seen[place] += 1
        yield (place, seen[place]), case


def _newly_failing(before: CaseRecord, after: CaseRecord) -> Iterator[tuple[str, str]]:
    written = [check for check in before.checks if check.kind != "truth"]
    failed = Counter(check.name for check in written if not check.passed)
    passed, was_sound = {check.name for check in written if check.passed}, not failed
    for check in after.checks:
        if check.kind != "truth" and not check.passed:
            failed[check.name] -= 1
            # An expectation that was reworded has no past, but its case has.
            if failed[check.name] < 0 and (check.name in passed or was_sound):
                yield check.name, check.reason


def _expected(case: CaseRecord) -> object:
    truth = case.truth and {k: v for k, v in case.truth.to_json().items() if k != "extra"}
    written = sorted((x.name, str(x.box)) for x in case.checks if x.kind != "truth")
    unjudged = case.unjudged and case.unjudged.to_json()
    return truth or None, written, case.annotated, unjudged, case.exhaustive


def _changed(before: Any, after: Any, path: str) -> Iterator[str]:
    if not (isinstance(before, dict) and isinstance(after, dict)):
        if before != after:
            yield path
        return
    for key in before.keys() | after.keys():
        # A suite or tool that only one run has is a difference of data.
        is_one_sided = path.endswith(("suites", "tools")) and (key in before) != (key in after)
        if (path or key not in _INCIDENTAL) and not is_one_sided:
            yield from _changed(before.get(key), after.get(key), f"{path}.{key}".lstrip("."))


def _some(names: set[str]) -> str:
    more = len(names) - _NAMED_IN_A_WARNING
    return ", ".join(sorted(names)[:_NAMED_IN_A_WARNING]) + (f" and {more:,} more" * (more > 0))
