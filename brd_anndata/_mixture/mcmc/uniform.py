"""Uniform deviates inside kernels. A NumPy `Generator` as their argument would need reference counting."""

import numpy as np
from numpy.random import Generator

from ..._runtime.jit import jit_helper

type RandomState = np.ndarray  # one uint64

_INCREMENT, _MULTIPLIER_1, _MULTIPLIER_2 = map(
    np.uint64, (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB)
)


def make_random_state(rng: Generator) -> RandomState:
    return rng.bit_generator.random_raw(1)


@jit_helper
def draw_uniform(state: RandomState) -> float:
    """SplitMix64 (Steele, Lea and Flood 2014), strictly between 0 and 1."""
    bits = state[0] = state[0] + _INCREMENT
    bits = (bits ^ (bits >> 30)) * _MULTIPLIER_1
    bits = (bits ^ (bits >> 27)) * _MULTIPLIER_2
    return (((bits ^ (bits >> 31)) >> 12) + 0.5) * 2.0**-52
