"""Vectors of 32 floats for Numba, which has neither bfloat16 nor a way to ask for vectors.

Arrays are flat and unchecked. Their numbers are float32, or bfloat16 held as uint16.
"""

import operator
from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, overload, register_model

LANES = 32
# Of one AVX-512 register.
_HALF = LANES // 2
_INT = ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(_INT, LANES)
# Adding this leaves a float's nearest integer, plus the exponent's bias, in its lowest bits.
_ROUNDER = 1.5 * 2**23 + 127
# 2**x on [-0.5, 0.5], highest power first: Chebyshev's interpolant, within 1.1e-7.
_EXP2 = (0.00133908634, 0.00967603192, 0.0555035711, 0.240221075, 0.693147188, 1.00000008)


class _BFloat(ir.Type):
    def _to_string(self) -> str:
        return "bfloat"


class Vector(types.Type):
    pass


@register_model(Vector)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, vector_type: Vector) -> None:
        super().__init__(manager, vector_type, _FLOATS)


_VECTOR, _BFLOAT = Vector("vector"), _BFloat()


class _Array(NamedTuple):
    data: Any
    is_bfloat16: bool


class _Code:
    """Emits the instructions of one operation."""

    def __init__(self, context: Any, builder: ir.IRBuilder) -> None:
        self.context, self.builder = context, builder

    def __getattr__(self, name: str) -> Any:
        return getattr(self.builder, name)

    def shuffle(self, first: Any, second: Any, picks: Any) -> Any:
        return self.shuffle_vector(first, second, ir.VectorType(_INT, len(picks))(list(picks)))

    def repeat(self, number: Any, count: int = LANES) -> Any:
        one = self.insert_element(ir.VectorType(number.type, 1)(ir.Undefined), number, _INT(0))
        return self.shuffle(one, one, [0] * count)

    def llvm(self, name: str, result: Any, *arguments: Any, **flags: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        function = get_or_insert_function(self.module, kind, f"llvm.{name}")
        return self.call(function, arguments, **flags)

    def multiply_add(self, a: Any, b: Any, c: Any) -> Any:
        return self.llvm(f"fmuladd.v{LANES}f32", _FLOATS, a, b, c)

    def read(self, array: _Array, at: Any, kind: Any) -> Any:
        return self.load(self.gep(array.data, [at]), typ=kind, align=2)

    def write(self, array: _Array, at: Any, value: Any) -> None:
        self.store(value, self.bitcast(self.gep(array.data, [at]), value.type.as_pointer()), 2)

    def narrow(self, vector: Any) -> Any:
        narrowed = self.fptrunc(vector, ir.VectorType(_BFLOAT, LANES))
        return self.bitcast(narrowed, ir.VectorType(ir.IntType(16), LANES))


def _operation(result: Any) -> Callable[[Callable[..., Any]], Any]:
    """Makes a function that emits code callable from a kernel."""

    def decorate(emit: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            arguments = []
            for index, kind in enumerate(signature.args[0]):
                value = builder.extract_value(packed[0], index)
                if isinstance(kind, types.Array):
                    data = context.make_array(kind)(context, builder, value).data
                    value = _Array(data, kind.dtype == types.uint16)
                elif isinstance(kind, types.Float):
                    value = context.cast(builder, value, kind, types.float32)
                arguments.append(value)
            return emit(_Code(context, builder), *arguments) or context.get_dummy_value()

        def typed(typing: Any, *arguments: Any) -> Any:
            return result(types.StarArgTuple.from_types(arguments)), generate

        return intrinsic(typed)

    return decorate


@_operation(_VECTOR)
def repeat(code: _Code, number: Any) -> Any:
    return code.repeat(number)


@_operation(_VECTOR)
def load(code: _Code, array: _Array, at: Any) -> Any:
    if not array.is_bfloat16:
        return code.read(array, at, _FLOATS)
    bits = code.zext(code.read(array, at, ir.VectorType(ir.IntType(16), LANES)), _INTS)
    return code.bitcast(code.shl(bits, _INTS(16)), _FLOATS)


@_operation(types.void)
def store(code: _Code, array: _Array, at: Any, vector: Any) -> None:
    code.write(array, at, code.narrow(vector) if array.is_bfloat16 else vector)


@_operation(types.intp)
def numbers_in_word(code: _Code, array: _Array) -> Any:
    """A word has 32 bits. As a constant, so that branches on it are compiled away."""
    return code.context.get_constant(types.intp, 2 if array.is_bfloat16 else 1)


@_operation(types.void)
def copy_word(code: _Code, target: _Array, to: Any, source: _Array, at: Any) -> None:
    code.write(target, to, code.read(source, at, _INT))


@_operation(types.void)
def store_two(code: _Code, array: _Array, at: Any, first: Any, second: Any) -> None:
    """In the layout that `add_product` reads: bfloat16s are paired in words, lane by lane."""
    picks = list(range(2 * LANES))
    if array.is_bfloat16:
        first, second = code.narrow(first), code.narrow(second)
        picks.sort(key=lambda pick: pick % LANES)
    code.write(array, at, code.shuffle(first, second, picks))


@_operation(_VECTOR)
def add_product(
    code: _Code, sums: Any, one: _Array, one_at: Any, many: _Array, many_at: Any
) -> Any:
    """Adds to each lane the dot product of its word of `many` with a single word of `one`."""
    word, words = code.read(one, one_at, ir.FloatType()), code.read(many, many_at, _FLOATS)
    if not one.is_bfloat16:
        return code.multiply_add(code.repeat(word), words, sums)
    pairs, halves = ir.VectorType(_BFLOAT, LANES), []
    for lanes in (range(_HALF), range(_HALF, LANES)):
        part = code.shuffle(sums, sums, lanes)
        factors = code.shuffle(words, words, lanes), code.repeat(word, _HALF)
        paired = (code.bitcast(factor, pairs) for factor in factors)
        halves.append(code.llvm("x86.avx512bf16.dpbf16ps.512", part.type, part, *paired))
    return code.shuffle(halves[0], halves[1], range(LANES))


@_operation(_VECTOR)
def multiply_add(code: _Code, a: Any, b: Any, c: Any) -> Any:
    return code.multiply_add(a, b, c)


@_operation(_VECTOR)
def at_least(code: _Code, vector: Any, floor: Any) -> Any:
    """A NaN in `vector` stays."""
    return code.select(code.fcmp_ordered(">", floor, vector), floor, vector)


@_operation(_VECTOR)
def exp2(code: _Code, x: Any) -> Any:
    """For x up to 127. It is 0 from -127 down."""
    x = code.select(code.fcmp_ordered(">", _FLOATS(-127.0), x), _FLOATS(-127.0), x)
    rounded = code.fadd(x, _FLOATS(_ROUNDER))
    fraction = code.fsub(x, code.fsub(rounded, _FLOATS(_ROUNDER)))
    power = _FLOATS(_EXP2[0])
    for coefficient in _EXP2[1:]:
        power = code.multiply_add(power, fraction, _FLOATS(coefficient))
    return code.fmul(
        power, code.bitcast(code.shl(code.bitcast(rounded, _INTS), _INTS(23)), _FLOATS)
    )


@_operation(_VECTOR)
def swap(code: _Code, vector: Any, run: Any) -> Any:
    """Exchanges neighbouring runs of lanes. Their length is a power of two, up to 16."""
    swapped = vector
    for length in (1, 2, 4, 8, 16):
        other = code.shuffle(vector, vector, [lane ^ length for lane in range(LANES)])
        swapped = code.select(code.icmp_signed("==", run, run.type(length)), other, swapped)
    return swapped


@_operation(types.float32)
def total(code: _Code, vector: Any) -> Any:
    zero, name = ir.FloatType()(0), f"vector.reduce.fadd.v{LANES}f32"
    return code.llvm(name, zero.type, zero, vector, fastmath=("reassoc", "nsz"))


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    operation = _operation(_VECTOR)(lambda code, a, b: getattr(code, instruction)(a, b))
    overload(symbol)(lambda a, b: (lambda a, b: operation(a, b)) if a == b == _VECTOR else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
