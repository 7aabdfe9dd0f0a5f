"""The inner loops of CREPE's network. Importing this compiles them, or loads them.

Nearly all of the work is products of small matrices, on which BLAS spends more time rearranging
than multiplying. `_multiply` does them in place, on rows of 16 channels that it holds in vector
registers. `network.py` explains what the matrices mean.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir  # type: ignore[import-untyped]
from numba import extending, types

from earbench.audio import Samples
from earbench.synth.pitch.compiling import compiled

# The channels in a vector, and the rows of a product that are summed at once.
LANES, ROWS = 16, 4
# The first stage's 128 steps of time, padded to 160, are laid out in 8 columns. Its 80 frequencies
# fall into 10 groups of 8.
COLUMNS, GROUPS = 8, 10

# numba has no vector type, so here is one with four operations. Each operation returns its
# signature and a function that writes it in LLVM, which picks the processor's own instructions.
_FLOATS = ir.VectorType(ir.FloatType(), LANES)


class _VectorType(types.Type):
    pass


_VECTOR = _VectorType("earbench_vector")
# The types that numba declares for these do not say how they are used.
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic
_model: Any = extending.models.PrimitiveModel
extending.register_model(_VectorType)(lambda manager, kind: _model(manager, kind, _FLOATS))


def _row_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Point to a row of a matrix, given the matrix and the row as the first two arguments."""
    matrix = context.make_array(signature.args[0])(context, builder, arguments[0])
    offset = builder.mul(arguments[1], builder.extract_value(matrix.strides, 0))
    start = builder.bitcast(matrix.data, ir.IntType(8).as_pointer())
    return builder.bitcast(builder.gep(start, [offset]), _FLOATS.as_pointer())


@_intrinsic
def _zeros(_: Any) -> Any:
    """Return a vector of zeros."""
    return _VECTOR(), lambda *_: ir.Constant(_FLOATS, None)


@_intrinsic
def _load(_: Any, matrix: Any, row: Any) -> Any:
    """Return `matrix[row, :LANES]`, which must be contiguous."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row_address(context, builder, signature, arguments), align=4)

    return _VECTOR(matrix, types.intp), write


@_intrinsic
def _store(_: Any, matrix: Any, row: Any, vector: Any) -> Any:
    """Set `matrix[row, :LANES]`, which must be contiguous."""

    def write(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _row_address(context, builder, signature, arguments), align=4)

    return types.void(matrix, types.intp, vector), write


@_intrinsic
def _add_scaled(_: Any, total: Any, scale: Any, vector: Any) -> Any:
    """Return `total + scale * vector`."""

    def write(_: Any, builder: Any, __: Any, arguments: Any) -> Any:
        total, scale, vector = arguments
        first = builder.insert_element(ir.Constant(_FLOATS, None), scale, ir.IntType(32)(0))
        first_in_every_lane = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
        scales = builder.shuffle_vector(first, first, first_in_every_lane)
        product = builder.fmul(scales, vector, flags=["contract"])
        return builder.fadd(total, product, flags=["contract"])

    return _VECTOR(total, types.float32, vector), write


@compiled("void(f4[:, ::1], f4[:, :], f4[:, :], b1)", allocates=False)
def _multiply(left: Samples, right: Samples, out: Samples, add: bool) -> None:
    """Set `out` to `left @ right`, or `add` that. It is `LANES` wide, and a multiple of 4 high."""
    for row in range(0, len(left), ROWS):
        a = b = c = d = _zeros()
        if add:
            a, b = _load(out, row), _load(out, row + 1)
            c, d = _load(out, row + 2), _load(out, row + 3)
        for_a, for_b, for_c, for_d = left[row], left[row + 1], left[row + 2], left[row + 3]
        for term in range(len(right)):
            vector = _load(right, term)
            a = _add_scaled(a, for_a[term], vector)
            b = _add_scaled(b, for_b[term], vector)
            c = _add_scaled(c, for_c[term], vector)
            d = _add_scaled(d, for_d[term], vector)
        _store(out, row, a)
        _store(out, row + 1, b)
        _store(out, row + 2, c)
        _store(out, row + 3, d)


@compiled("void(f4[:, :, ::1], f4[:, :, :, ::1], f4[:, :, ::1], b1)", allocates=False)
def mix_channels(spectra: Samples, weights: Samples, out: Samples, add: bool) -> None:
    """Set `out[plane]` to `spectra[plane] @ weights[plane]`, or `add` that.

    `spectra` is shaped (plane, frame, input), `weights` (plane, block of outputs, input, lane) and
    `out` (plane, frame, output). Frames of `spectra` beyond those of `out` are ignored.
    """
    for plane in range(len(out)):
        given = spectra[plane, : out.shape[1]]
        for block in range(weights.shape[1]):
            _multiply(given, weights[plane, block], out[plane, :, block * LANES :], add)


@compiled("void(f4[:, ::1], f4[:, ::1], f4[:, :, ::1])", allocates=False)
def _pool(even: Samples, odd: Samples, limits: Samples) -> None:
    """Set `even` to the larger of `even` and `odd`, plus an offset, and no lower than a floor."""
    values, others, offsets, floors = even.flat, odd.flat, limits[0].flat, limits[1].flat
    for at in range(limits[0].size):
        value = values[at] if values[at] > others[at] else others[at]
        value += offsets[at]
        values[at] = value if value > floors[at] else floors[at]


@compiled(
    "void(f4[:, :, :, ::1], f4[:, :, :, ::1], f4[:, :, :, ::1], f4[:, :, ::1], f4[:, ::1],"
    " f4[:, ::1], f4[:, :, ::1], f4[:, :, ::1], f4[:, :, ::1])",
    allocates=False,
)
def first_stage(
    inputs: Samples,
    weights: Samples,
    limits: Samples,
    group_synthesis: Samples,
    column_synthesis: Samples,
    column_analysis: Samples,
    group_analysis: Samples,
    scratch: Samples,
    out: Samples,
) -> None:
    """Convolve, pool, and fill `out[plane, frame, channel]` with the spectra for the next stage.

    `inputs` is shaped (frame, frequency, part × shift, term), `weights` (block of channels,
    frequency, term, lane), and `limits` (block, offset or floor, step of a column, lane).
    `scratch` is shaped (4, 160, lane).
    """
    # Between its two passes, a transform's rows are ordered group × part × column.
    halfway, steps = scratch[:2], scratch[2:]
    products = scratch[2, : ROWS * COLUMNS]
    rows, planes = 2 * COLUMNS, group_analysis.shape[1]
    for block in range(len(weights)):
        for frame in range(len(inputs)):
            for group in range(GROUPS):
                for member in range(COLUMNS):
                    frequency = group * COLUMNS + member
                    given, kernel = inputs[frame, frequency], weights[block, frequency]
                    _multiply(given, kernel, products[ROWS * member :], False)
                for shift in range(2):
                    made = halfway[shift, group * rows :]
                    _multiply(group_synthesis[group], products[shift::2], made, False)
            for column in range(COLUMNS):
                for shift in range(2):
                    given = halfway[shift, column::COLUMNS]
                    _multiply(column_synthesis, given, steps[shift], False)
                _pool(steps[0], steps[1], limits[block])
                pooled = steps[0, : len(column_synthesis)]
                _multiply(column_analysis, pooled, halfway[0, column::COLUMNS], False)
            for group in range(GROUPS):
                given = halfway[0, group * rows : (group + 1) * rows]
                made = out[group * planes :, frame, block * LANES :]
                _multiply(group_analysis[group], given, made, False)
