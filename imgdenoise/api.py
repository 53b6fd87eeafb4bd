"""The one-call interface."""

import warnings
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike, NDArray

from imgdenoise.choices import Device, EngineName, Precision
from imgdenoise.denoiser import Denoiser, checked_image
from imgdenoise.strips import copy_pixels


def denoise(
    array: ArrayLike,
    sigma: float | None = None,
    model: str | Path | None = None,
    *,
    strength: float = 1.0,
    ensemble: bool = False,
    tile: int | None = None,
    device: Device = "auto",
    precision: Precision = "auto",
    engine: EngineName = "auto",
    hub: str | None = None,
) -> NDArray[Any]:
    """Return a denoised copy of an H x W or H x W x C image, in the same shape and dtype.

    `sigma` is the noise's standard deviation, where 255 is the full range of the dtype (1.0 for
    floats). Without it the noise is measured. The last of 2 or 4 channels is alpha, and is kept.
    `model` is a name or a weight file, and is loaded once however often it is used.
    `ensemble` averages over the eight flips and rotations, which takes eight times as long.
    """
    image = checked_image(array)
    denoiser = Denoiser(
        model,
        device=device,
        precision=precision,
        engine=engine,
        tile=tile,
        ensemble=ensemble,
        hub=hub,
    )
    has_alpha = image.ndim == 3 and image.shape[2] in (2, 4)
    colour, hidden = image, None
    if has_alpha:
        colour, transparent = image[..., :-1], image[..., -1] == 0
        # A channel of nothing but zeros is padding, as in RGBX, and hides nothing.
        hidden = transparent if transparent.any() and not transparent.all() else None
    result = denoiser.run(colour, sigma, strength=strength, hidden=hidden)
    if result.doubt:
        warnings.warn(result.doubt, stacklevel=2)
    if not has_alpha:
        return result.image
    out = image.copy()
    copy_pixels(out[..., :-1], result.image)
    return out
