"""Explicit SIMD for kernels: a value that holds several adjacent numbers of one array row.

LLVM vectorises neither `exp` nor register-blocked products by itself unless the number of columns
is fixed at compile time. With lanes, one compilation serves every shape. They support `+ - * /`
with each other and with scalars, and the functions below; all of it works only inside kernels.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from mixtura.kernels.compiler import exact_helper

Lanes = Any  # to a type checker; Numba sees `_LanesType`


def _register_width() -> int:
    features = config.CPU_FEATURES
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    return 8 if "+avx512f" in features else 4 if "+avx" in features else 2


NARROW = _register_width()  # one register
WIDE = 2 * NARROW  # two, so that one's latency hides behind the other's work


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(name=f"Lanes{width}")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, lanes: _LanesType) -> None:
        super().__init__(manager, lanes, ir.VectorType(ir.DoubleType(), lanes.width))


def _primitive(
    result_type: Callable[..., Any], *patterns: tuple[Any, ...], of: Any = None
) -> Callable[[Any], Callable[..., Any]]:
    """Make `emit(builder, *values)` callable in kernels, for each pattern of argument types.

    Scalars that meet lanes are repeated, and an array with two indices arrives as an address.
    """

    def register(emit: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            kinds = signature.args
            lanes = next(t for t in (signature.return_type, *kinds) if isinstance(t, _LanesType))
            vector = context.get_value_type(lanes)
            operands = []
            if isinstance(kinds[0], types.Array):
                array = context.make_array(kinds[0])(context, builder, values[0])
                index = [context.cast(builder, values[i], kinds[i], types.intp) for i in (1, 2)]
                if context.enable_boundscheck:
                    _check_bounds(context, builder, array, index, lanes.width)
                address = cgutils.get_item_pointer(context, builder, kinds[0], array, index)
                operands.append(builder.bitcast(address, vector.as_pointer()))
                kinds, values = kinds[3:], values[3:]
            for kind, value in zip(kinds, values, strict=True):
                if isinstance(kind, types.Float):
                    value = _repeat(builder, value, vector)
                if not isinstance(kind, types.Integer):  # a width is already in the type
                    operands.append(value)
            return emit(builder, *operands)

        function = of or emit
        type_callable(function)(lambda context: result_type)
        for pattern in patterns:
            lower_builtin(function, *pattern)(lower)
        return emit

    return register


def _check_bounds(context: Any, builder: Any, array: Any, index: Any, width: int) -> None:
    """Under NUMBA_BOUNDSCHECK, which knows nothing of these loads and stores by itself."""
    (row, first), (n_rows, n_columns) = index, cgutils.unpack_tuple(builder, array.shape)
    last = builder.add(first, first.type(width - 1))
    for position, length in (row, n_rows), (first, n_columns), (last, n_columns):
        cgutils.do_boundscheck(context, builder, position, length)


def _repeat(builder: Any, value: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), vector.count)(None))


def _call(builder: Any, name: str, result: Any, *operands: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [operand.type for operand in operands])
    name = f"llvm.{name}.v{operands[-1].type.count}f64"
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, operands, **options)


def _as_integers(builder: Any, lanes: Any) -> Any:
    return builder.bitcast(lanes, ir.VectorType(ir.IntType(64), lanes.type.count))


def _sized(width: Any) -> _LanesType | None:
    return _LanesType(width.literal_value) if isinstance(width, types.IntegerLiteral) else None


def _widest(*kinds: Any) -> _LanesType | None:
    return next((kind for kind in kinds if isinstance(kind, _LanesType)), None)


_CELL = (types.Array, types.Integer, types.Integer)
_PAIRS = [(_LanesType, _LanesType), (_LanesType, types.Float), (types.Float, _LanesType)]
_unary = _primitive(lambda a: _widest(a), (_LanesType,))


@_primitive(lambda array, row, column, width: _sized(width), (*_CELL, types.IntegerLiteral))
def load(builder: Any, address: Any) -> Any:
    """`load(array, row, column, width)` reads `array[row, column : column + width]`."""
    return builder.load(address, align=8)


@_primitive(lambda array, row, column, lanes: types.none, (*_CELL, _LanesType))
def store(builder: Any, address: Any, lanes: Any) -> Any:
    """`store(array, row, column, lanes)` writes them from `array[row, column]` on."""
    builder.store(lanes, address, align=8)
    return cgutils.voidptr_t(None)


@_primitive(lambda value, width: _sized(width), (types.Float, types.IntegerLiteral))
def repeat(builder: Any, lanes: Any) -> Any:
    """`repeat(value, width)` puts one number in every lane."""
    return lanes


@_primitive(lambda lanes: types.float64, (_LanesType,))
def total(builder: Any, lanes: Any) -> Any:
    """`total(lanes)` is their sum."""
    zero = ir.DoubleType()(-0.0)
    return _call(builder, "vector.reduce.fadd", zero.type, zero, lanes, fastmath=["reassoc"])


@_primitive(lambda a, b, c, d: _widest(a, b, c, d), (types.Any,) * 4)
def if_above(builder: Any, a: Any, b: Any, then: Any, otherwise: Any) -> Any:
    """`if_above(a, b, then, otherwise)` is `then if a > b else otherwise`, lane by lane."""
    return builder.select(builder.fcmp_ordered(">", a, b), then, otherwise)


@_unary
def sqrt(builder: Any, lanes: Any) -> Any:
    """`sqrt(lanes)`, lane by lane."""
    return _call(builder, "sqrt", lanes.type, lanes)


@_unary
def _to_exponent(builder: Any, lanes: Any) -> Any:
    bits = _as_integers(builder, lanes)
    return builder.bitcast(builder.shl(bits, bits.type(52)), lanes.type)


@_unary
def _from_exponent(builder: Any, lanes: Any) -> Any:
    """2⁵² plus the biased exponent."""
    bits = _as_integers(builder, lanes)
    shifted = builder.or_(builder.lshr(bits, bits.type(52)), bits.type(0x433 << 52))
    return builder.bitcast(shifted, lanes.type)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    for _operator in (getattr(operator, _name), getattr(operator, f"i{_name}")):
        _primitive(lambda a, b: _widest(a, b), *_PAIRS, of=_operator)(_arithmetic(_instruction))


_LN2_HIGH = 0.6931471803691238  # 32 bits, so that n × this is exact
_LN2_LOW = 1.9082149292705877e-10
_LOG2_E = 1 / math.log(2)
_ROOT_2 = math.sqrt(2)
_C9, _C10, _C11, _C12 = (1 / math.factorial(n) for n in range(9, 13))
_BIAS = 2.0**52 + 1023  # adding it rounds to an integer and leaves an exponent in the low bits


@exact_helper
def exp(x: Lanes) -> Lanes:
    """eˣ = 2ⁿ eʳ with |r| ≤ ½ log 2, to two units in the last place. Zero below −708; x < 709."""
    biased = x * _LOG2_E + _BIAS
    n = biased - _BIAS
    r = x - n * _LN2_HIGH - n * _LN2_LOW
    s = r * r
    even = 1 / 2 + s * (1 / 24 + s * (1 / 720 + s * (1 / 40320 + s * (_C10 + s * _C12))))
    odd = 1.0 + s * (1 / 6 + s * (1 / 120 + s * (1 / 5040 + s * (_C9 + s * _C11))))
    return if_above(x, -708.0, (1.0 + r * (odd + r * even)) * _to_exponent(biased), 0.0)


@exact_helper
def log(x: Lanes) -> Lanes:
    """log x = n log 2 + 2 artanh((m − 1)/(m + 1)) with x = 2ⁿ m, for 1e-300 < x < 1e300."""
    n = _from_exponent(x * _ROOT_2) - _BIAS
    m = x * _to_exponent(_BIAS - n)
    t = (m - 1.0) / (m + 1.0)
    s = t * t
    high = 2 / 11 + s * (2 / 13 + s * (2 / 15 + s * (2 / 17 + s * (2 / 19))))
    series = 2.0 + s * (2 / 3 + s * (2 / 5 + s * (2 / 7 + s * (2 / 9 + s * high))))
    return n * _LN2_HIGH + (n * _LN2_LOW + t * series)
