"""`when`: a small expression over an event's fields.

It is parsed as Python but never run as Python: the few allowed kinds of node are turned into
array operations. Text compares in any case, and a comparison with an absent value is false.
"""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import lru_cache, reduce
from typing import Any, Literal, NamedTuple

import numpy as np

from earbench.core.events import Indices, Mask, fold
from earbench.errors import EarbenchError, suggest
from earbench.tasks.detection.expectations.results import UNITS, Results

_MAX_LENGTH = 1000
_MAX_DEPTH = 40
_LEAST_ROUNDED, _MOST_ROUNDED = 1e-4, 1e15

_SPELLINGS = {"&&": " and ", "||": " or ", "!": " not ", "≥": ">=", "≤": "<=", "≠": "!="}
_STRING_OR_SPELLING = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|&&|\|\||!(?!=)|[≥≤≠]""")
_CONSTANTS = {"true": True, "false": False, "inf": math.inf}
_ARITHMETIC: dict[type, Any] = {
    ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide,
    ast.Mod: np.mod,
}  # fmt: skip
_COMPARISONS: dict[type, Any] = {
    ast.Eq: operator.eq, ast.NotEq: operator.ne, ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge,
}  # fmt: skip
_AT_LEAST: tuple[type, ...] = (ast.Gt, ast.GtE, ast.Eq)
_AT_MOST: tuple[type, ...] = (ast.Lt, ast.LtE, ast.Eq)
_TEXT_TESTS: dict[str, Any] = {
    "startswith": str.startswith, "endswith": str.endswith, "contains": str.__contains__,
}  # fmt: skip
_TEXT_AS_IS = ("lower", "upper", "tolower", "toupper", "strip")
_FUNCTIONS: dict[str, Any] = {"min": np.minimum, "max": np.maximum}

_Kind = Literal["number", "text", "truth", "cell"]
_Compute = Callable[[Results, Indices], Any]


class _Term(NamedTuple):
    """A "cell" comes from an extra column, and is a number or text as its use demands."""

    kind: _Kind
    compute: _Compute


@dataclass(frozen=True)
class When:
    """A checked expression. Only its text is held, so that it can be pickled."""

    text: str

    def __post_init__(self) -> None:
        _compile(self.text)

    def holds(self, results: Results, which: Indices) -> Mask:
        """Evaluate the expression on some results."""
        with np.errstate(all="ignore"):
            truth: Mask = np.ones(len(which), bool) & _compile(self.text)[0](results, which)
        return truth

    def implied_bounds(self) -> list[tuple[str, float, float]]:
        """Return (field, least, most) limits that any passing result obeys, to narrow a search."""
        return _compile(self.text)[1]


@lru_cache(maxsize=1 << 16)
def _compile(text: str) -> tuple[_Compute, list[tuple[str, float, float]]]:
    if len(text) > _MAX_LENGTH:
        raise EarbenchError(f"an expression may have at most {_MAX_LENGTH} characters.")
    source = _STRING_OR_SPELLING.sub(lambda found: _SPELLINGS.get(found[0], found[0]), text)
    try:
        tree = ast.parse(source.strip().replace("\n", " "), mode="eval").body
        return _as("truth", tree, 0), list(_bounds(tree))
    except (SyntaxError, ValueError, OverflowError, RecursionError, MemoryError) as error:
        raise EarbenchError(
            f"cannot read {text!r}: {getattr(error, 'msg', error)}. "
            "Try something like: score > 0.5 and label != 'wind'."
        ) from error


def _as(kind: _Kind, node: ast.expr, depth: int) -> _Compute:
    found, compute = _term(node, depth + 1)
    if found == "cell" and kind != "truth":
        convert, dtype = (_cell_number, float) if kind == "number" else (_cell_text, object)
        return lambda *at: np.array([convert(cell) for cell in compute(*at)], dtype)
    if found != kind:
        wanted = {"truth": "a comparison", "number": "a number"}.get(kind, kind)
        raise EarbenchError(f"`{ast.unparse(node)}` stands where {wanted} is needed.")
    return compute


def _term(node: ast.expr, depth: int) -> _Term:
    if depth > _MAX_DEPTH:
        raise EarbenchError(f"an expression may nest at most {_MAX_DEPTH} deep.")
    match node:
        case ast.Constant(bool(value)):
            return _Term("truth", lambda *_: np.bool_(value))
        case ast.Constant(int(written) | float(written)):
            number = np.float64(written)
            return _Term("number", lambda *_: number)
        case ast.Constant(str(text)):
            # Spaces at the ends stay, for the sake of startswith('great ').
            folded = fold(f"|{text}|")[1:-1]
            return _Term("text", lambda _, which: np.full(len(which), folded, object))
        case ast.Name(name):
            return _field(name, depth)
        case ast.Attribute(ast.Name("extra"), column) | ast.Subscript(
            ast.Name("extra"), ast.Constant(str(column))
        ):
            return _Term("cell", lambda results, which: _extra(results, column, which))
        case ast.UnaryOp(ast.Not(), operand):
            truth = _as("truth", operand, depth)
            return _Term("truth", lambda *at: ~truth(*at))
        case ast.UnaryOp(ast.USub() | ast.UAdd() as sign, operand):
            size, factor = _as("number", operand, depth), -1 if isinstance(sign, ast.USub) else 1
            return _Term("number", lambda *at: factor * size(*at))
        case ast.BinOp(left, op, right) if type(op) in _ARITHMETIC:
            a, b = _as("number", left, depth), _as("number", right, depth)
            return _Term("number", lambda *at: _calculate(op, a(*at), b(*at)))
        case ast.BoolOp(op, values):
            join = np.logical_and if isinstance(op, ast.And) else np.logical_or
            return _Term("truth", _joined(join, [_as("truth", part, depth) for part in values]))
        case ast.Compare(left, ops, others):
            links = zip([left, *others], ops, others, strict=False)
            return _Term("truth", _joined(np.logical_and, [_compare(*x, depth) for x in links]))
        case ast.Call(ast.Name("abs"), [operand], []):
            inner = _as("number", operand, depth)
            return _Term("number", lambda *at: np.abs(inner(*at)))
        case ast.Call(ast.Name("min" | "max" as name), [_, _, *_] as operands, []):
            parts = [_as("number", part, depth) for part in operands]
            return _Term("number", _joined(_FUNCTIONS[name], parts))
        case ast.Call(ast.Attribute(owner, method), [], []) if method.lower() in _TEXT_AS_IS:
            return _Term("text", _as("text", owner, depth))
        case ast.Call(ast.Attribute(owner, method), [part], []) if method.lower() in _TEXT_TESTS:
            return _Term("truth", _test_text(_TEXT_TESTS[method.lower()], owner, part, depth))
    raise EarbenchError(
        f"`{ast.unparse(node)}` is not allowed. Use fields, numbers, 'text', + - * / %, "
        "comparisons, and, or, not, in, abs, min, max, startswith, endswith and contains."
    )


def _calculate(op: ast.AST, a: Any, b: Any) -> Any:
    """Round as durations are, so that 0.3 - 0.1 is 0.2, but do not turn a tiny score into 0."""
    exact = _ARITHMETIC[type(op)](a, b)
    size = abs(exact) if isinstance(op, ast.Mult | ast.Div) else np.maximum(abs(a), abs(b))
    return np.where((size < _LEAST_ROUNDED) | (size > _MOST_ROUNDED), exact, np.round(exact, 9))


def _field(name: str, depth: int) -> _Term:
    key = name.lower()
    if key in UNITS:
        return _Term("number", lambda results, which: results.numbers[key][which])
    if key == "label":
        return _Term("cell", lambda results, which: results.events.label[which])
    if key in _CONSTANTS:
        return _term(ast.Constant(_CONSTANTS[key]), depth)
    raise EarbenchError(
        f"an event has no field {name!r}. {suggest(name, [*UNITS, 'label'])} "
        f"Text needs quotes, and an extra column is extra[{name!r}]."
    )


def _compare(left: ast.expr, op: ast.cmpop, right: ast.expr, depth: int) -> _Compute:
    if isinstance(op, ast.In | ast.NotIn):
        wanted = isinstance(op, ast.In)
        if not isinstance(right, ast.List | ast.Tuple | ast.Set):
            return _test_text(lambda part, whole: (part in whole) == wanted, left, right, depth)
        each, join = (ast.Eq(), np.logical_or) if wanted else (ast.NotEq(), np.logical_and)
        if not right.elts:
            raise EarbenchError("the list after `in` is empty.")
        return _joined(join, [_compare(left, each, item, depth + 1) for item in right.elts])
    if type(op) not in _COMPARISONS:
        raise EarbenchError("write == or != in place of `is`.")
    compare = _COMPARISONS[type(op)]
    kinds = {_kind(left), _kind(right)}
    if "text" in kinds or (kinds == {"cell"} and isinstance(op, ast.Eq | ast.NotEq)):
        return _test_text(compare, left, right, depth)
    a, b = _as("number", left, depth), _as("number", right, depth)

    def compute(results: Results, which: Indices) -> Any:
        x, y = a(results, which), b(results, which)
        return compare(x, y) & (x == x) & (y == y)

    return compute


def _kind(node: ast.expr) -> _Kind:
    match node:
        case ast.Constant(str()) | ast.Call(ast.Attribute()):
            return "text"
        case ast.Attribute() | ast.Subscript():
            return "cell"
    return "text" if isinstance(node, ast.Name) and node.id.lower() == "label" else "number"


def _test_text(
    test: Callable[[str, str], bool], left: ast.expr, right: ast.expr, depth: int
) -> _Compute:
    a, b = _as("text", left, depth), _as("text", right, depth)
    return lambda *at: np.array(
        [
            x is not None and y is not None and test(x, y)
            for x, y in zip(a(*at), b(*at), strict=True)
        ],
        bool,
    )


def _joined(join: Callable[[Any, Any], Any], parts: list[_Compute]) -> _Compute:
    return lambda *at: reduce(join, [part(*at) for part in parts])


def _extra(results: Results, column: str, which: Indices) -> Any:
    for name, cells in results.events.extra.items():
        if fold(name) == fold(column):
            return cells[which]
    if not len(which):
        return []
    raise EarbenchError(
        f"`when` uses the extra column {column!r}, which the results lack. "
        f"{suggest(column, results.events.extra)}"
    )


def _cell_number(cell: Any) -> float:
    try:
        return float(cell)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _cell_text(cell: Any) -> str | None:
    return None if cell is None else fold(str(cell))


def _bounds(node: ast.expr) -> Iterator[tuple[str, float, float]]:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        for part in node.values:
            yield from _bounds(part)
    elif isinstance(node, ast.Compare):
        for link in zip([node.left, *node.comparators], node.ops, node.comparators, strict=False):
            match link:
                case ast.Name(name), op, ast.Constant(int(value) | float(value)):
                    under, over = _AT_LEAST, _AT_MOST
                case ast.Constant(int(value) | float(value)), op, ast.Name(name):
                    under, over = _AT_MOST, _AT_LEAST
                case _:
                    continue
            if name in UNITS and isinstance(op, under + over):
                least = value if isinstance(op, under) else -math.inf
                yield name, least, value if isinstance(op, over) else math.inf
