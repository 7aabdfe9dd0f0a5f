"""Reading a suite's `require`: the measurements that must hold."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from earbench.core.measurements import split_average
from earbench.entries.forms import as_list, as_value
from earbench.entries.loading import Loading
from earbench.entries.values import Range
from earbench.errors import suggest
from earbench.formats.yaml_files import Map

_WHERE_KEYS = (
    "tool",
    "condition",
    "strength",
    "target",
    "label",
    "average",
    "mode",
    "statistic",
    "file",
)


@dataclass(frozen=True)
class Gate:
    """A measurement that `require` demands."""

    metric: str
    wanted: Range
    where: Mapping[str, str]


def read_gates(
    loading: Loading, metrics: Collection[str] | None, tools: Collection[str]
) -> list[Gate]:
    """Read `require`: a map of metrics to values, or a list of such maps, each with a `where`.

    `metrics` are all that can be measured, or None if that is not known yet.
    """
    suite = loading.suite
    if suite.require is None:
        return []
    gates = []
    for entry in as_list(suite.require):
        if not isinstance(entry, Map):
            raise suite.place.error("require", 'write a map, such as {f1: ">0.8"}.')
        demands = {key: value for key, value in entry.items() if key != "where"}
        if demands.keys() == {"metric", "value"}:
            demands = {str(demands["metric"]): demands["value"]}
        if not demands:
            raise entry.place.error("require", "this names no measurement.")
        for key, demand in demands.items():
            metric, average = split_average(key)
            if metrics is not None and metric not in metrics:
                advice = (
                    "It needs the suite's `embed`."
                    if metric in ("fad", "kad")
                    else suggest(metric, metrics)
                )
                raise entry.place.error(key, f"no such measurement. {advice}")
            where = _where(entry, tools, loading.by) | average
            if isinstance(demand, Map) and demand.keys() <= {"value", "where"}:
                where, demand = where | _where(demand, tools, loading.by), demand.get("value")
            if not isinstance(text := as_value(demand), str):
                raise entry.place.error(key, 'expected a value, such as ">0.8".')
            gates.append(Gate(metric, loading.read_range(text, entry.place, key), where))
    return gates


def _where(entry: Map, tools: Collection[str], slices: Collection[str]) -> dict[str, str]:
    where = entry.get("where")
    if where is None:
        return {}
    if not isinstance(where, Map) or not all(isinstance(value, str) for value in where.values()):
        raise entry.place.error("where", "write a map, such as {label: owl}.")
    for key in where:
        if key not in (*_WHERE_KEYS, *slices):
            advice = f"{suggest(key, [*_WHERE_KEYS, *slices])} A slice must be listed under `by`."
            raise where.place.error(key, f"unknown key. {advice}")
    if (tool := where.get("tool")) is not None and tool not in tools:
        raise where.place.error("tool", f"no tool is {str(tool)!r}. {suggest(tool, tools)}")
    return {key: str(value) for key, value in where.items()}
