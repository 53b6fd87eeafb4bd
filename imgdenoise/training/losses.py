"""The papers' loss, and ours."""

import torch
from torch import Tensor

# Under the square root, so that the gradient is finite where the image is flat.
TV_EPSILON = 1e-8
# About half of what a good denoiser leaves, per unit of sigma.
ERROR_FLOOR = 0.9 / 255


def total_variation(images: Tensor) -> Tensor:
    """Eq. 5 of the second paper, summed over each image's pixels and channels."""
    corner = images[..., :-1, :-1]
    across, down = images[..., :-1, 1:] - corner, images[..., 1:, :-1] - corner
    return torch.sqrt(across**2 + down**2 + TV_EPSILON).sum(dim=(1, 2, 3))


def patch_loss(denoised: Tensor, clean: Tensor, tv_weight: Tensor | None) -> Tensor:
    """Eq. 4 of the second paper for each patch; with no TV weight, Eq. 5 of the first."""
    loss = 0.5 * (denoised - clean).square().sum(dim=(1, 2, 3))
    return loss if tv_weight is None else loss + tv_weight * total_variation(denoised)


def in_decibels(loss: Tensor, values_per_patch: int, sigma: Tensor) -> Tensor:
    """Count a patch's loss as PSNR does, so that a gain is worth the same at every noise level.

    The floor keeps flat patches, whose error is nearly zero, from taking over.
    """
    floor = ERROR_FLOOR * (sigma.flatten() + 1 / 255)
    return 10 * torch.log10(2 * loss / values_per_patch + floor)
