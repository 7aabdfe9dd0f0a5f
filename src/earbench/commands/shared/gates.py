"""Checking `require` against measurements."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from earbench.commands.shared.sweeps import BREAKING_POINT
from earbench.core.details.sweep import Sweep
from earbench.core.events import fold
from earbench.core.measurements import Detail, Measurement, Where, slice_of, split_average
from earbench.core.subjects import group_by_subject
from earbench.entries.gates import Gate
from earbench.entries.values import parse_range
from earbench.errors import EarbenchError, suggest
from earbench.runs import CLEAN, Requirement, Run

if TYPE_CHECKING:
    from earbench.conditions import Condition

# A gate holds for every value of these that it does not choose.
_EACH = ("condition", "strength", "frequency")
# A measurement with any other key, such as a label, is gated only if the gate chooses that key.
_OPTIONAL = (*_EACH, "average", "statistic")
_REQUIREMENT = re.compile(
    r"(?P<metric>[\w.]+)(\[(?P<where>\w+ *=[^]]*)\])?(?=[^\w.])\s*(:|==?)?\s*(?P<value>.+)"
)


def needs_conditions(gate: Gate) -> bool:
    """Whether a gate is about anything but the recordings as they are."""
    is_clean = fold(gate.where.get("condition", CLEAN)) == CLEAN and "strength" not in gate.where
    return not is_clean or gate.metric == BREAKING_POINT


def applies(gate: Gate, where: Where, targets: Sequence[str]) -> bool:
    """Whether a gate is about this tool and target. One about an absent target fails on all."""
    target = fold(gate.where.get("target", ""))
    compared = {fold(name) for name in targets} if "target" in where else ()
    is_anothers = target in compared and target != fold(str(where["target"]))
    return gate.where.get("tool", where["tool"]) == where["tool"] and not is_anothers


def check_gate(
    gate: Gate,
    found: Sequence[Measurement | Detail],
    where: Where,
    *,
    conditions: Sequence["Condition"] = (),
    hint: str = "",
    why_unproven: Callable[[Measurement, Sequence[Measurement | Detail]], str] | None = None,
) -> Iterator[Requirement]:
    """Judge one tool's figures. `hint` is added to the reason when a figure is missing."""
    wanted = dict(gate.where)
    if "condition" in wanted:
        wanted |= _as_measured(wanted["condition"], conditions)
    elif gate.metric != BREAKING_POINT and "strength" not in wanted:
        wanted["condition"] = CLEAN
    # A slice that is given as * stands for each of its values.
    every = [key for key in slice_of(wanted) if wanted[key] == "*"]
    allowed = {*where, *wanted, *_OPTIONAL}
    wanted = {key: value for key, value in wanted.items() if key not in every}
    each = [*_EACH, *every, *(["statistic"] if gate.metric == BREAKING_POINT else [])]
    fitting: dict[tuple[tuple[str, str | float], ...], Measurement | None] = {}
    for item in found:
        if not isinstance(item, Measurement) or item.metric != gate.metric:
            continue
        if (
            item.where.keys() <= allowed
            and _fits(item.where, wanted)
            and set(every) <= item.where.keys()
        ):
            # The plain figure is listed before its macro average and its other statistics.
            fitting.setdefault(tuple((x, item.where[x]) for x in each if x in item.where), item)
    if "frequency" not in wanted and any(x and x.value is not None for x in fitting.values()):
        # Some figures are undefined at some frequencies, as THD is where no harmonic fits. That is
        # excused only where another figure is defined, and so the tool gave a usable output.
        defined = (x for x in found if isinstance(x, Measurement) and x.value is not None)
        usable = {x.where["frequency"] for x in defined if "frequency" in x.where}
        fitting = {
            at: x
            for at, x in fitting.items()
            if x and (x.value is not None or x.where.get("frequency") not in usable)
        }
    for place, measured in (fitting or {(): None}).items():
        value = measured.value if measured else None
        reason = ""
        if value is None:
            reason = "is undefined" if measured else "was not measured"
            cause = _why_unbroken(measured, found) if measured else ""
            reason += f" ({cause or hint})" if cause or hint else ""
        elif not gate.wanted.accepts(value):
            reason = gate.wanted.explain_miss(value)
            if gate.wanted.is_bare:
                is_limit = measured and measured.better == "lower"
                bound, sign = ("most", "<=") if is_limit else ("least", ">=")
                reason += f'; for at {bound} that, write "{sign}{gate.wanted.text}"'
        elif measured and why_unproven:
            reason = why_unproven(measured, found)
        shown = {**where, **gate.where, **{key: x for key, x in place if x != CLEAN}}
        yield Requirement(gate.metric, gate.wanted.text, value, not reason, shown, reason)


def _as_measured(text: str, conditions: Sequence["Condition"]) -> dict[str, str]:
    """A condition may be chosen in any spelling, and one strength of a sweep by its whole text."""
    if not conditions or any(fold(text) == fold(x.name) for x in conditions):
        return {}
    from earbench.conditions import parse_conditions

    try:
        meant = parse_conditions(text)
    except EarbenchError:
        meant = []
    for condition in conditions:
        if text == condition.text or meant == [condition]:
            strength = {} if condition.strength is None else {"strength": str(condition.strength)}
            return {"condition": condition.name, **strength}
    return {"condition": meant[0].name} if meant else {}


def _fits(where: Where, wanted: Mapping[str, str]) -> bool:
    stated = {"condition": CLEAN, "target": "local", **where}
    # A bare effect, such as `noise`, chooses it with any settings.
    condition = str(stated["condition"])
    if "+" not in condition and condition.partition(":")[0] == wanted.get("condition"):
        stated["condition"] = wanted["condition"]
    return all(_is_same(stated.get(key), text) for key, text in wanted.items())


def _is_same(value: object, text: str) -> bool:
    if not isinstance(value, int | float):
        return fold(str(value)) == fold(text)
    try:
        return value == float(text)
    except ValueError:
        return False


def _why_unbroken(measured: Measurement, found: Sequence[Measurement | Detail]) -> str:
    if measured.metric != BREAKING_POINT:
        return ""
    sweeps = (x for where, x in Sweep.among(found) if where.items() <= measured.where.items())
    points = (point for sweep in sweeps for point in sweep.breaking_points)
    return next((point.reason for point in points if point.side == measured.better), "")


def read_requirements(texts: Iterable[str], metrics: Collection[str] | None) -> list[Gate]:
    """Read each `--require`, such as `stoi>0.9` or `gain_db[frequency=1000]=0±0.1`.

    `metrics` are those that will be measured, if they are known beforehand.
    """
    gates = []
    for text in [texts] if isinstance(texts, str) else texts:
        found = _REQUIREMENT.fullmatch(text.strip())
        if not found:
            raise EarbenchError(f"--require {text}: write a name and a value, as in 'stoi>0.9'.")
        metric, average = split_average(found["metric"])
        if metrics is not None and metric not in metrics:
            raise EarbenchError(
                f"--require {text}: no such measurement. {suggest(metric, metrics)}"
            )
        parts = (part.partition("=") for part in (found["where"] or "").split(",") if part)
        where = {key.strip(): value.strip() for key, _, value in parts}
        try:
            wanted = parse_range(found["value"].strip("\"'"))
        except EarbenchError as error:
            raise EarbenchError(f"--require {text}: {error}") from error
        gates.append(Gate(metric, wanted, where | average))
    return gates


def check_requirements(gates: Sequence[Gate], run: Run) -> None:
    """Judge every subject of a run that has no suite, and conclude the run."""
    subjects = group_by_subject(run.measurements, ())
    for gate in gates:
        named = [x for x in subjects if gate.where.get("tool") == x.where.get("tool")]
        for subject in named or subjects:
            own = [x for x in run.measurements if subject.where.items() <= x.where.items()]
            run.requirements += check_gate(gate, own, subject.where)
    if gates:
        run.conclude()
