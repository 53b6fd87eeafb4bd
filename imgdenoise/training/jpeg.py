"""What JPEG does to a picture, for a whole batch on the training device."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from imgdenoise.training.draws import Draws
from imgdenoise.training.filters import to_luma_chroma, to_rgb

BLOCK = 8


def compress(images: Tensor, scenes: Tensor) -> tuple[Tensor, Tensor]:
    """Compress each patch with its own quality, from about 100 down to about 70.

    Also returns `scenes` with the same loss of colour resolution, which is not noise.
    """
    draws = Draws(images)
    # Cameras all have their own tables, so draw the step at DC and its rise with frequency.
    step, rise = draws.log_uniform(0.8, 6), draws.uniform(0.2, 1.0)
    # A crop or a tile can put the block grid anywhere.
    side = images.shape[-1]
    shift = torch.randint(2 * BLOCK, (2, 1), device=images.device)
    padded = torch.arange((side // 16 + 2) * 16, device=images.device)
    rows, columns = (padded - shift).clamp(0, side - 1)
    images, scenes = (x[:, :, rows[:, None], columns] for x in (images, scenes))
    if images.shape[1] == 1:
        images = _quantize(images, step, rise)
    else:
        subsampled = draws.chance(0.6)
        luma, chroma = to_luma_chroma(images)
        halved = _doubled(_quantize(functional.avg_pool2d(chroma, 2), 1.5 * step, rise))
        chroma = halved.where(subsampled, _quantize(chroma, 1.5 * step, rise))
        images = to_rgb(_quantize(luma, step, rise), chroma)
        luma, chroma = to_luma_chroma(scenes)
        halved = _doubled(functional.avg_pool2d(chroma, 2))
        scenes = to_rgb(luma, halved).clamp(0, 1).where(subsampled, scenes)
    rows, columns = padded[:side] + shift
    return images[:, :, rows[:, None], columns], scenes[:, :, rows[:, None], columns]


def _doubled(planes: Tensor) -> Tensor:
    doubled: Tensor = functional.interpolate(planes, scale_factor=2, mode="bilinear")
    return doubled


def _quantize(planes: Tensor, step: Tensor, rise: Tensor) -> Tensor:
    frequency = torch.arange(BLOCK, device=planes.device)
    cosines = torch.cos((2 * frequency + 1) * frequency[:, None] * math.pi / (2 * BLOCK))
    basis = cosines / cosines.norm(dim=1, keepdim=True)
    per_side = planes.shape[-1] // BLOCK
    transform = torch.kron(torch.eye(per_side, device=planes.device), basis)
    frequency = frequency.repeat(per_side)
    table = (step * (1 + rise * (frequency[:, None] + frequency))).round().clamp(min=1) / 255
    return transform.T @ ((transform @ planes @ transform.T / table).round() * table) @ transform
