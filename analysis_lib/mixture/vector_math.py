"""An `exp` and a `log` for kernels. Loops over these vectorise, and those over NumPy's do not."""

from typing import Any

import numpy as np
from numpy import float32 as f32

from ..utils.jit import inline_kernel

LOG_2PI = float(np.log(2 * np.pi))
_LOG_2 = float(np.log(2))
_BITS_OF_ROOT_HALF = int(np.sqrt(0.5).view(np.int64))


@inline_kernel
def vector_exp(x: float) -> float:
    """exp(x) for x < 700, to 1e-12: 2**power times a Taylor series in what is left.

    It stops falling at exp(-150), which keeps products of results clear of slow subnormals.
    """
    x = x if x > -150.0 else -150.0
    power = np.floor(x * (1 / _LOG_2) + 0.5)
    rest = x - power * _LOG_2
    series = 1 / 40320 + rest * (1 / 362880 + rest * (1 / 3628800))
    series = 1 / 120 + rest * (1 / 720 + rest * (1 / 5040 + rest * series))
    series = 1 + rest * (1 + rest * (1 / 2 + rest * (1 / 6 + rest * (1 / 24 + rest * series))))
    return series * np.int64((np.int64(np.int32(power)) + 1023) << 52).view(np.float64)


@inline_kernel
def vector_log(x: float) -> float:
    """log(x) for normal x > 0, to 1e-13: the exponent, plus an artanh series in the mantissa."""
    bits = np.float64(x).view(np.int64)
    power = (bits - _BITS_OF_ROOT_HALF) >> 52
    mantissa = np.int64(bits - (power << 52)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    square = ratio * ratio
    series = 1 / 9 + square * (1 / 11 + square * (1 / 13 + square * (1 / 15)))
    series = 1 + square * (1 / 3 + square * (1 / 5 + square * (1 / 7 + square * series)))
    return np.int32(power) * _LOG_2 + 2 * ratio * series


@inline_kernel
def single_exp(x: Any) -> Any:
    """exp(x) for x <= 0 in float32, which is twice as quick. It is exactly 0 below -30."""
    x = f32(x) if x > -31 else f32(-31)
    power = np.floor(x * f32(1 / _LOG_2) + f32(0.5))
    rest = x - power * f32(_LOG_2)
    series = f32(1 / 6) + rest * (f32(1 / 24) + rest * (f32(1 / 120) + rest * f32(1 / 720)))
    series = f32(1) + rest * (f32(1) + rest * (f32(1 / 2) + rest * series))
    return series * np.int32((np.int32(power) + 127) << 23).view(f32) if x > -30 else f32(0)
