"""Random numbers as a function of the seed and the step, so that stepping in batches cannot change a run.

These streams are a storage format. A new use of randomness needs a new stream, and must leave these as they are.
`tests/engine/test_storage_format.py` pins them. Arithmetic is modulo 2⁶⁴. A decision reads 32 bits, so probabilities
have a resolution of about 2⁻³².
"""

from typing import TypeAlias

import numpy as np

from rlengine.compiled import compiled, inlined, signed

Bits: TypeAlias = np.uint64
"""64 random bits. They serve for two decisions: `pick` reads the high half, and `is_below` the low half."""

GOLDEN_RATIO = Bits(0x9E3779B97F4A7C15)
_PLANNING, _COINS, _UNTAKEN, _OWN = map(
    Bits, (0x243F6A8885A308D3, 0x13198A2E03707344, 0xA4093822299F31D0, 0x082EFA98EC4E6C89)
)
"""Each turns a run's key into that of another stream. They are the first digits of π."""


@inlined
def mix(bits: Bits) -> Bits:
    """SplitMix64's output function."""
    bits = (bits ^ (bits >> Bits(30))) * Bits(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> Bits(27))) * Bits(0x94D049BB133111EB)
    return bits ^ (bits >> Bits(31))


@inlined
def key_of(seed: int) -> Bits:
    return mix(Bits(seed + 1) * GOLDEN_RATIO)


@inlined
def choice_bits(key: Bits, step: int) -> Bits:
    """For the learner's choice in a step."""
    return mix(key + Bits(2 * step) * GOLDEN_RATIO)


@inlined
def world_bits(key: Bits, step: int) -> Bits:
    """For the outcome of a step."""
    return mix(key + Bits(2 * step + 1) * GOLDEN_RATIO)


@inlined
def planning_bits(key: Bits, step: int, number: int) -> Bits:
    """For one of a step's planning updates."""
    return mix(_stream(key, _PLANNING, step) + Bits(number) * GOLDEN_RATIO)


@inlined
def coin_bits(key: Bits, tossed: int) -> Bits:
    """For Double Q's choice of a table, and of one of that table's best actions."""
    return _stream(key, _COINS, tossed)


@inlined
def untaken_bits(key: Bits, step: int) -> Bits:
    """For the a′ that Sarsa would have taken, had a time limit not cut the episode off."""
    return _stream(key, _UNTAKEN, step)


@inlined
def own_key(key: Bits) -> float:
    """For a user's own rule, which keeps its numbers as floats: as much of the key as one holds."""
    return float(signed(key >> Bits(11)))


@inlined
def own_uniform(key: float, drawn: float) -> float:
    return signed(_stream(Bits(key), _OWN, signed(drawn)) >> Bits(11)) / 2.0**53


@inlined
def _stream(key: Bits, name: Bits, count: int) -> Bits:
    return mix((key ^ name) + Bits(count) * GOLDEN_RATIO)


@inlined
def uniform(bits: Bits) -> float:
    """A number from 0 up to 1, from the low half."""
    return signed(bits & Bits(0xFFFFFFFF)) / 2.0**32


@inlined
def pick(bits: Bits, count: int) -> int:
    """A uniform whole number from 0 to `count` − 1."""
    return signed(((bits >> Bits(32)) * Bits(count)) >> Bits(32))


@compiled
def threshold(probability: float) -> int:
    """The probability times 2³², rounded up, to compare with 32 random bits."""
    return signed(np.ceil(probability * 2.0**32))


@inlined
def is_below(bits: Bits, threshold: int) -> bool:
    return signed(bits & Bits(0xFFFFFFFF)) < threshold
