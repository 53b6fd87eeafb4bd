"""Score a network on held-out images, with the same noise every time."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from imgdenoise.models import Network
from imgdenoise.noise import BLOCK
from imgdenoise.training.examples import Examples

# A CPU should not spend a short run on validating.
CPU_SIDE, GPU_SIDE = 192, 320
CPU_IMAGES = 6


class Validation:
    def __init__(
        self, images: list[Tensor], corrupt: Callable[[Tensor], Examples], device: torch.device
    ) -> None:
        on_cpu = device.type == "cpu"
        side, count = (CPU_SIDE, CPU_IMAGES) if on_cpu else (GPU_SIDE, len(images))
        torch.manual_seed(0)
        chosen = images[:: -(-len(images) // count)]
        self._examples = [corrupt(_middle_square(image, side).to(device)) for image in chosen]

    @torch.no_grad()
    def psnr(self, network: Network) -> float:
        network.eval()
        errors = []
        for noisy, target, sigma, clipped, _ in self._examples:
            denoised = (noisy - network(noisy, sigma, clipped)).clamp(0, 1)
            errors.append(functional.mse_loss(denoised, target))
        network.train()
        return -10 * torch.stack(errors).add(1e-10).log10().mean().item()


def _middle_square(image: Tensor, most: int) -> Tensor:
    side = max(BLOCK, min(most, *image.shape[1:]) // BLOCK * BLOCK)
    top, left = ((length - side) // 2 for length in image.shape[1:])
    rows, columns = (
        torch.arange(start, start + side).clamp(0, length - 1)
        for start, length in zip((top, left), image.shape[1:], strict=True)
    )
    return image[None, :, rows[:, None], columns]
