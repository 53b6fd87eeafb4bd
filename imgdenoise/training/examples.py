"""Make training examples from patches: white noise, camera noise, or the user's own pairs."""

from typing import NamedTuple

import torch
from torch import Tensor

from imgdenoise.noise import BLOCK, block_rms
from imgdenoise.training import camera
from imgdenoise.training.draws import Draws
from imgdenoise.training.filters import blur

LEAST_LOSS_SHARE = 0.5  # of the level that the network is told
# Where sigma is too high, detail of this width fades if it is under this share of the excess.
DETAIL_WIDTH, SMOOTHING_PER_EXCESS = 1.5, 0.4


class Examples(NamedTuple):
    noisy: Tensor
    target: Tensor
    sigma: Tensor  # what the network is told
    clipped: Tensor
    loss_sigma: Tensor  # sets the error below which the loss stops caring


def as_file(images: Tensor) -> Tensor:
    return (images.clamp(0, 1) * 255).round() / 255


def with_white_noise(
    clean: Tensor, sigma_range: tuple[float, float], skew: float, clipped_share: float
) -> Examples:
    draws = Draws(clean)
    low, high = sigma_range
    sigma = (low + (high - low) * draws.uniform(0, 1) ** skew) / 255
    noisy = clean + sigma * torch.randn_like(clean)
    clipped = draws.chance(clipped_share)
    return Examples(as_file(noisy).where(clipped, noisy), clean, sigma, clipped.float(), sigma)


def with_some_overstated(examples: Examples, share: float) -> Examples:
    """Give some patches less noise than the network is told, and a smoother target.

    Users guess sigma. Untaught, a network takes missing noise for clipping, and shifts tones.
    """
    draws, clean, told = Draws(examples.target), examples.target, examples.sigma
    overstated, clipped = draws.chance(share), draws.chance(0.6)
    actual = told * draws.uniform(-0.1, 0.9).clamp(min=0)
    noisy = clean + actual * torch.randn_like(clean)
    smoother = _without_faint_detail(clean, SMOOTHING_PER_EXCESS * (told**2 - actual**2).sqrt())
    return examples._replace(
        noisy=as_file(noisy).where(clipped, noisy).where(overstated, examples.noisy),
        target=smoother.where(overstated, clean),
        clipped=clipped.float().where(overstated, examples.clipped),
    )


def _without_faint_detail(images: Tensor, threshold: Tensor) -> Tensor:
    width = torch.full_like(threshold, DETAIL_WIDTH)
    detail = images - blur(images, width)
    energy = blur(detail.square().mean(1, keepdim=True), width)
    return images - detail * threshold**2 / (threshold**2 + energy + 1e-12)


def with_camera_noise(clean: Tensor) -> Examples:
    noisy, target = camera.photograph(clean)
    noisy = as_file(noisy)
    true_level = _rough_level(noisy - target)
    # In use the level comes from the noisy picture, where texture can inflate it, and the noise
    # is measured in its quietest places. So the network learns to take it as a loose hint.
    draws = Draws(clean)
    told = draws.sometimes(0.4, _rough_level(noisy), true_level) * (draws.normal(0.4) - 0.3).exp()
    # In dB, a clean patch would outweigh a dozen noisy ones, and faint noise would be left in.
    loss_sigma = true_level.maximum(LEAST_LOSS_SHARE * told)
    return Examples(noisy, target, told, torch.ones_like(told), loss_sigma)


def from_pairs(pairs: Tensor) -> Examples:
    noisy, target = pairs.chunk(2, dim=1)
    level = _rough_level(noisy)
    told = level * Draws(noisy).normal(0.2).exp()
    return Examples(noisy, target, told, torch.ones_like(told), level)


def _rough_level(images: Tensor) -> Tensor:
    blocks = images.unfold(2, BLOCK, BLOCK).unfold(3, BLOCK, BLOCK)
    levels: Tensor = block_rms(blocks.flatten(4).flatten(2, 3).permute(0, 2, 3, 1))
    return levels.sort(dim=1).values[:, levels.shape[1] // 4].reshape(-1, 1, 1, 1)
