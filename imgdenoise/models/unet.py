"""The default network: a small residual U-Net that works in units of the noise."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from imgdenoise.models import planes
from imgdenoise.models.int8 import AFTER_SILU, SIGNED, Int8Conv2d, Levels
from imgdenoise.models.network import GRAY_NOISE_GAIN, Network

# Keeps the unit of noise above zero at sigma 0.
UNIT_FLOOR = 2 / 255
# The local mean is taken over a block of pixels and this many more on each side.
MEAN_MARGIN = 2


def hidden_conv(
    inputs: int, outputs: int, kernel: int, int8: bool, stride: int = 1, levels: Levels = SIGNED
) -> nn.Conv2d:
    shape = inputs, outputs, kernel, stride, (kernel - 1) // 2
    return Int8Conv2d(*shape, levels) if int8 else nn.Conv2d(*shape)


class Block(nn.Module):
    REACH = 2

    def __init__(self, width: int, int8: bool) -> None:
        super().__init__()
        self.first = hidden_conv(width, width, 3, int8)
        self.second = hidden_conv(width, width, 3, int8, levels=AFTER_SILU)
        # Each block starts out close to doing nothing.
        with torch.no_grad():
            self.second.weight.mul_(0.1)
            nn.init.zeros_(self.second.get_parameter("bias"))

    def forward(self, features: Tensor) -> Tensor:
        change: Tensor = self.second(functional.silu(self.first(features)))
        return features + change


class Level(nn.Module):
    """One resolution of the U, holding all the coarser ones."""

    def __init__(self, levels: Sequence[Sequence[int]], int8: bool) -> None:
        super().__init__()
        (width, blocks_before, blocks_after), *coarser = levels
        self.before = nn.Sequential(*(Block(width, int8) for _ in range(blocks_before)))
        self.after = nn.Sequential(*(Block(width, int8) for _ in range(blocks_after)))
        self.coarser = Level(coarser, int8) if coarser else None
        if coarser:
            self.down = hidden_conv(width, coarser[0][0], 2, int8, stride=2)
            self.up = hidden_conv(coarser[0][0], 4 * width, 1, int8)

    def input_margin(self, output_margin: int) -> int:
        """How far past an aligned area the input must go, to give that much margin of output."""
        margin = output_margin + Block.REACH * len(self.after)
        if self.coarser is not None:
            margin = 2 * self.coarser.input_margin(math.ceil(margin / 2))
        return margin + Block.REACH * len(self.before)

    def forward(self, features: Tensor) -> Tensor:
        features = self.before(features)
        if self.coarser is not None:
            coarse = self.up(self.coarser(self.down(features)))
            features = features + planes.depth_to_space(coarse, 2)
        result: Tensor = self.after(features)
        return result


class UNet(Network):
    """Each level is (features, blocks on the way down, blocks on the way up).

    The first level works on blocks of `block` x `block` pixels, and each next one at half that.
    """

    takes_sigma = True

    def __init__(
        self,
        channels: int,
        levels: Sequence[Sequence[int]] = ((64, 1, 1), (96, 1, 2), (128, 2, 0)),
        block: int = 2,
        int8: bool = False,
    ) -> None:
        super().__init__(channels, levels=levels, block=block, int8=int8)
        self.block = block
        width, values = levels[0][0], channels * block**2
        self.head = nn.Conv2d(values + channels + 2, width, 3, padding=1)
        self.body = Level(levels, int8)
        self.tail = nn.Conv2d(width, values, 3, padding=1)
        nn.init.zeros_(self.tail.weight)
        self.stride = block * 2 ** (len(levels) - 1)
        reach = (self.body.input_margin(1) + 1) * block + MEAN_MARGIN
        self.halo = math.ceil(reach / self.stride) * self.stride

    def forward(self, noisy: Tensor, sigma: Tensor, clipped: Tensor) -> Tensor:
        # Dividing detail by sigma makes the noise the same size at every level, so one set of
        # thresholds and one int8 range serve them all.
        unit = torch.sqrt(sigma * sigma + UNIT_FLOOR**2)
        centred = noisy - 0.5
        mean = functional.avg_pool2d(
            centred, self.block + 2 * MEAN_MARGIN, self.block, MEAN_MARGIN, count_include_pad=False
        )
        detail = planes.space_to_depth(centred, self.block) - torch.cat([mean] * self.block**2, 1)
        level = planes.constant_plane(torch.log(unit) * 0.5 + 1.25, mean)
        inputs = torch.cat(
            [detail / unit, mean * 4.0, level, planes.constant_plane(clipped, mean)], 1
        )
        noise = self.tail(self.body(self.head(inputs)))
        return planes.depth_to_space(noise, self.block) * (sigma * 0.5)

    def from_colour(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        head = tensors["head.weight"]
        picture = torch.unflatten(head[:, :-2], 1, (-1, 3)).sum(2) / GRAY_NOISE_GAIN
        gray = {"head.weight": torch.cat([picture, head[:, -2:]], 1)}
        for name in ("tail.weight", "tail.bias"):
            gray[name] = tensors[name].reshape(-1, 3, *tensors[name].shape[1:]).mean(1)
            gray[name] *= GRAY_NOISE_GAIN
        return tensors | gray
