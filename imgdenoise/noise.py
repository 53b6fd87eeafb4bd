"""Measuring the noise in an image, and adding the scoring protocol's."""

from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from imgdenoise.metrics import full_range

BLOCK = 16
# How far beyond its limit a clipped value is put, in sigmas. The mean of a Gaussian's lost tail
# depends on the tone; this leaves the least worst-case bias, 0.035 sigma where clipping gave 0.4.
TAIL_SIGMAS = 0.73

ArrayOrTensor = TypeVar("ArrayOrTensor", bound=Any)


def add_white_noise(
    clean: NDArray[Any], sigma: float, seed: int | tuple[int, int] = 0, clipped: bool = False
) -> NDArray[Any]:
    """Add seeded Gaussian noise of `sigma`, where 255 is the full range.

    Unclipped, as papers score it, the result is float32 with 1.0 as its full range. Clipped, it
    is what a file would hold: the dtype of `clean`, rounded and cut to that type's range.
    """
    peak = full_range(clean.dtype)
    noise = np.random.default_rng(seed).standard_normal(clean.shape, dtype=np.float32)
    noisy: NDArray[Any] = clean.astype(np.float32) / peak + noise * (float(sigma) / 255)
    if not clipped:
        return noisy
    if clean.dtype.kind == "f":
        return noisy.clip(0, 1).astype(clean.dtype)
    limits = np.iinfo(clean.dtype)
    rounded: NDArray[Any] = np.rint(noisy.astype(np.float64) * peak).clip(limits.min, limits.max)
    return rounded.astype(clean.dtype)


def lost_tails(values: ArrayOrTensor, limits: tuple[float, float], sigma: float) -> ArrayOrTensor:
    """What clipping took from the values at `limits`, on average. Takes an array or a tensor."""
    lowest, highest = limits
    tail = TAIL_SIGMAS * sigma
    lost: ArrayOrTensor = (values == highest) * tail - (values == lowest) * tail
    return lost


def block_rms(blocks: ArrayOrTensor) -> ArrayOrTensor:
    """The RMS of each 16x16 block over its channels, once each has lost its best-fit plane.

    Takes a float numpy array or torch tensor of [..., 256, C] and returns [...]. The lower
    quartile over an image's blocks is the rough level that camera weights take as their sigma.
    """
    # 0..255, made from `blocks` so that it has their library, dtype and device.
    index = (blocks[(0,) * (blocks.ndim - 2)][:, 0] * 0 + 1).cumsum(0) - 1
    centred = blocks - blocks.mean(-2)[..., None, :]
    energy = (centred * centred).sum(-2)
    for position in (index % BLOCK, index // BLOCK):
        ramp = position - (BLOCK - 1) / 2
        energy = energy - (ramp @ centred) ** 2 / (ramp @ ramp)
    rms: ArrayOrTensor = (abs(energy).mean(-1) / BLOCK**2) ** 0.5
    return rms
