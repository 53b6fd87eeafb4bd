"""The shape that both papers share: a plain stack of layers at full resolution."""

from typing import Any

import torch
from torch import Tensor, nn

from imgdenoise.models.network import GRAY_NOISE_GAIN, Network

FEATURES = 64
# How much of its random start a kernel keeps beside the identity.
RANDOM_SHARE = 0.1


def conv3x3(inputs: int, outputs: int, dilation: int = 1, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=dilation, dilation=dilation, bias=bias)


class Stack(Network):
    def __init__(self, channels: int, layers: list[nn.Module], **arguments: Any) -> None:
        super().__init__(channels, **arguments)
        self.layers = nn.Sequential(*layers)
        convolutions = [layer for layer in layers if isinstance(layer, nn.Conv2d)]
        self.halo = sum(conv.dilation[0] * (conv.kernel_size[0] // 2) for conv in convolutions)
        for conv in convolutions:
            nn.init.kaiming_normal_(conv.weight, nonlinearity="relu")
            if conv.bias is not None:
                nn.init.zeros_(conv.bias)

    def forward(self, noisy: Tensor, sigma: Tensor, clipped: Tensor) -> Tensor:
        # Centred input and a small output gain keep features near unit size, which low
        # precision needs, and start the prediction near the size of real noise.
        noise: Tensor = self.layers((noisy - 0.5) * 4.0)
        return noise * 0.1

    @torch.no_grad()
    def start_near_identity(self) -> None:
        _, *hidden, last = (layer.weight for layer in self.layers if isinstance(layer, nn.Conv2d))
        for kernel in hidden:
            kernel.mul_(RANDOM_SHARE).add_(nn.init.dirac_(torch.empty_like(kernel)))
        last.zero_()

    def from_colour(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        first = "layers.0.weight"
        gray = {first: tensors[first].sum(1, keepdim=True) / GRAY_NOISE_GAIN}
        # The papers' gray networks are shallower, and take the colour one's early layers and last.
        colour_last = max(int(name.split(".")[1]) for name in tensors)
        for part in ("weight", "bias"):
            merged = tensors[f"layers.{colour_last}.{part}"].mean(0, keepdim=True)
            gray[f"layers.{len(self.layers) - 1}.{part}"] = merged * GRAY_NOISE_GAIN
        return tensors | gray
