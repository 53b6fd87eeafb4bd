"""Filters whose strength differs for each patch of a batch, and a colour transform."""

import torch
from torch import Tensor


def blur(images: Tensor, width: Tensor) -> Tensor:
    """A Gaussian blur of square images; `width` is its standard deviation in pixels."""
    steps = torch.arange(images.shape[-1], device=images.device)
    distance = (steps[:, None] - steps) / width.clamp(min=0.05)
    return _separable(images, _bell(distance))


def enlarge(images: Tensor, zoom: Tensor, shift: Tensor | float = 0.0) -> Tensor:
    """The middle of square images, magnified with a windowed sinc and moved along the diagonal."""
    steps = torch.arange(images.shape[-1], device=images.device) - images.shape[-1] // 2
    distance = (steps[:, None] + shift) / zoom - steps
    return _separable(images, torch.sinc(distance) * _bell(distance / 3**0.5))


def _bell(distance: Tensor) -> Tensor:
    # Smaller tails would be denormal numbers, on which CPUs are many times slower.
    return torch.exp(-0.5 * distance.square().clamp(max=36))


def _separable(images: Tensor, taps: Tensor) -> Tensor:
    taps = taps / taps.sum(-1, keepdim=True)
    return taps @ images @ taps.mT


def to_luma_chroma(rgb: Tensor) -> tuple[Tensor, Tensor]:
    """JPEG's Y, and its Cb and Cr centred on zero."""
    red, green, blue = rgb.chunk(3, dim=1)
    luma = 0.299 * red + 0.587 * green + 0.114 * blue
    return luma, torch.cat([(blue - luma) / 1.772, (red - luma) / 1.402], 1)


def to_rgb(luma: Tensor, chroma: Tensor) -> Tensor:
    blue, red = luma + 1.772 * chroma[:, :1], luma + 1.402 * chroma[:, 1:]
    return torch.cat([red, (luma - 0.299 * red - 0.114 * blue) / 0.587, blue], 1)
