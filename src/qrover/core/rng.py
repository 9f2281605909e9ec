"""Random numbers for kernels.

Kernels use SplitMix64 (Steele, Lea and Flood, 2014): the n-th draw is a hash of a counter. It
inlines, and any episode or state can have a stream of its own, independent of its thread.
"""

import zlib
from statistics import NormalDist

import numpy as np
from numpy import uint32, uint64

from qrover.core.env import MAX_ENV_COUNT
from qrover.core.jit import inline, int64

GOLDEN_GAMMA = uint64(0x9E3779B97F4A7C15)  # The counter increment between draws.
GOLDEN_GAMMA_32 = uint32(0x9E3779B9)

_QUANTILES = (np.arange(4096) + 0.5) / 4096
_NORMAL = np.array([NormalDist().inv_cdf(quantile) for quantile in _QUANTILES], np.float32)
# Shuffled and repeated, so that a window of `MAX_ENV_COUNT` entries at any offset is a sample.
_GUMBEL = -np.log(-np.log(np.random.default_rng(0).permutation(_QUANTILES)))
_GUMBEL = np.resize(_GUMBEL.astype(np.float32), len(_QUANTILES) + MAX_ENV_COUNT)
MAX_NORMAL = float(_NORMAL[-1])


@inline
def hash_uint64(counter: uint64) -> uint64:
    """Return the SplitMix64 output for `counter`."""
    bits = (counter ^ (counter >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return bits ^ (bits >> uint64(31))


@inline
def hash_uint32(counter: uint32) -> uint32:
    """Return a 32-bit hash, which vectorizes better than SplitMix64. Constants by Wellons."""
    bits = uint32((counter ^ (counter >> uint32(16))) * uint32(0x21F0AAAD))
    bits = uint32((bits ^ (bits >> uint32(15))) * uint32(0x735A2D97))
    return uint32(bits ^ (bits >> uint32(15)))


@inline
def derive_stream(seed: uint64, index: int) -> uint64:
    """Return the initial counter of stream `index` of `seed`."""
    return hash_uint64(seed + uint64(index) * GOLDEN_GAMMA)


@inline
def sample_integer(bits: uint64, count: int) -> int:
    """Return an integer in [0, count) from the low 32 bits."""
    return int64(((bits & uint64(0xFFFFFFFF)) * uint64(count)) >> uint64(32))


@inline
def sample_normal(bits: uint64) -> float:
    """Return a standard normal float32 sample from the low 12 bits."""
    return _NORMAL[bits & uint64(4095)]  # type: ignore[no-any-return]


@inline
def sample_gumbel(bits: uint32, env_index: int) -> np.float32:
    """Return a standard Gumbel sample from the high 12 bits, and another for each `env_index`.

    A loop over `env_index` reads consecutive entries, which is much faster than a gather.
    """
    return _GUMBEL[uint64((bits >> uint32(20)) + env_index)]  # type: ignore[no-any-return]


def derive_seed(seed: int, purpose: str, index: int = 0) -> int:
    """Return a seed that is independent of those for any other `purpose` or `index`."""
    entropy = (int(seed), zlib.crc32(purpose.encode()), index)
    return int(np.random.SeedSequence(entropy).generate_state(1, uint64)[0])
