"""The exponential on SIMD vectors. Without AVX-512, NumPy takes it one number at a time."""

import math

from llvmlite import ir

from crowdfit._em.jit import INDEX, Code, Value

# Below this the result would be subnormal, and is taken as zero.
_LOWEST = -708.0
# Adding this rounds a float to an integer, and leaves that integer in the lowest bits.
_ROUNDER = 1.5 * 2**52
# log 2 in two parts, the first short enough that its multiples are exact (Cody & Waite 1980).
_LOG_2_HIGH = 0.693359375
_LOG_2_LOW = -2.1219444005469058e-4
# The series' remainder is below one rounding error for |x| <= log(2) / 2.
_DEGREE = 12


def exp(code: Code, x: Value) -> Value:
    """``2**k * exp(x - k log 2)`` for the nearest integer k. Every lane must be at most zero."""
    floats, integers = x.type, ir.VectorType(INDEX, x.type.count)

    def filled(number: float) -> Value:
        return floats([number] * floats.count)

    def multiply_add(left: Value, right: Value, addend: Value) -> Value:
        fusable = ["contract"]
        return code.fadd(code.fmul(left, right, flags=fusable), addend, flags=fusable)

    rounded = multiply_add(x, filled(1 / math.log(2)), filled(_ROUNDER))
    k = code.fsub(rounded, filled(_ROUNDER))
    rest = multiply_add(k, filled(-_LOG_2_LOW), multiply_add(k, filled(-_LOG_2_HIGH), x))
    series = filled(1 / math.factorial(_DEGREE))
    for power in reversed(range(_DEGREE)):
        series = multiply_add(series, rest, filled(1 / math.factorial(power)))
    exponent = code.shl(code.bitcast(rounded, integers), integers([52] * floats.count))
    scaled = code.bitcast(code.add(code.bitcast(series, integers), exponent), floats)
    return code.select(code.fcmp_ordered("<", x, filled(_LOWEST)), filled(0), scaled)
