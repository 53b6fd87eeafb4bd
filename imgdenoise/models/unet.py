"""The default network: a small residual U-Net that works in units of the noise."""

import math
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from imgdenoise.models import planes
from imgdenoise.models.int8 import (
    AFTER_SILU,
    SIGNED,
    Int8Conv2d,
    Int8KernelConv2d,
    Levels,
    Rounding,
)
from imgdenoise.models.network import GRAY_NOISE_GAIN, Network

# Keeps the unit of noise above zero at sigma 0.
UNIT_FLOOR = 2 / 255
# The local mean is taken over a block of pixels and this many more on each side.
MEAN_MARGIN = 2

# True rounds what each hidden convolution reads. "all" also rounds the features that bypass them,
# so that an engine need never store floats between the first layer and the last.
Int8 = bool | Literal["all"]


def hidden_conv(
    inputs: int, outputs: int, kernel: int, int8: bool, stride: int = 1, levels: Levels = SIGNED
) -> nn.Conv2d:
    shape = inputs, outputs, kernel, stride, (kernel - 1) // 2
    return Int8Conv2d(*shape, levels) if int8 else nn.Conv2d(*shape)


def bypassed_conv(inputs: int, outputs: int, kernel: int, int8: Int8, stride: int = 1) -> nn.Conv2d:
    if int8 == "all":
        return Int8KernelConv2d(inputs, outputs, kernel, stride, (kernel - 1) // 2)
    return hidden_conv(inputs, outputs, kernel, int8, stride)


def bypass_rounding(int8: Int8) -> nn.Module:
    return Rounding() if int8 == "all" else nn.Sequential()


class Block(nn.Module):
    """A 3x3 convolution to `expansion` times the features and a 1x1 back, or at 0 two 3x3 ones."""

    def __init__(self, width: int, expansion: float, int8: Int8) -> None:
        super().__init__()
        hidden, kernel = (round(expansion * width), 1) if expansion else (width, 3)
        self.reach = 1 + kernel // 2
        self.entry = bypass_rounding(int8)
        self.first = bypassed_conv(width, hidden, 3, int8)
        self.second = hidden_conv(hidden, width, kernel, bool(int8), levels=AFTER_SILU)
        # Each block starts out close to doing nothing.
        with torch.no_grad():
            self.second.weight.mul_(0.1)
            nn.init.zeros_(self.second.get_parameter("bias"))

    def forward(self, features: Tensor) -> Tensor:
        features = self.entry(features)
        result: Tensor = features + self.second(functional.silu(self.first(features)))
        return result


def _reach(blocks: nn.Sequential) -> int:
    return sum(block.reach for block in blocks if isinstance(block, Block))


class Level(nn.Module):
    """One resolution of the U, holding all the coarser ones."""

    def __init__(self, levels: Sequence[Sequence[int]], expansion: float, int8: Int8) -> None:
        super().__init__()
        (width, blocks_before, blocks_after), *coarser = levels
        self.before, self.after = (
            nn.Sequential(*(Block(width, expansion, int8) for _ in range(count)))
            for count in (blocks_before, blocks_after)
        )
        self.coarser = Level(coarser, expansion, int8) if coarser else None
        if coarser:
            self.fork, self.join = bypass_rounding(int8), bypass_rounding(int8)
            self.down = bypassed_conv(width, coarser[0][0], 2, int8, stride=2)
            self.up = hidden_conv(coarser[0][0], 4 * width, 1, bool(int8))

    def input_margin(self, output_margin: int) -> int:
        """How far past an aligned area the input must go, to give that much margin of output."""
        margin = output_margin + _reach(self.after)
        if self.coarser is not None:
            margin = 2 * self.coarser.input_margin(math.ceil(margin / 2))
        return margin + _reach(self.before)

    def forward(self, features: Tensor) -> Tensor:
        features = self.before(features)
        if self.coarser is not None:
            features = self.fork(features)
            coarse = self.join(self.up(self.coarser(self.down(features))))
            features = features + planes.depth_to_space(coarse, 2)
        result: Tensor = self.after(features)
        return result


def _widened(trained: Tensor, fresh: Tensor, pixels: int) -> Tensor:
    """A kernel or bias whose first outputs, for each of `pixels` pixels, are the trained ones."""
    too_large = any(old > new for old, new in zip(trained.shape, fresh.shape, strict=True))
    if too_large or trained.shape[2:] != fresh.shape[2:]:
        return trained
    old, new = (torch.unflatten(tensor, 0, (pixels, -1)) for tensor in (trained, fresh.clone()))
    new[:, : old.shape[1]] = 0
    new[tuple(map(slice, old.shape))] = old
    return new.flatten(0, 1)


class UNet(Network):
    """Each level is (features, blocks on the way down, blocks on the way up).

    The first level works on blocks of `block` x `block` pixels, and each next one at half that.
    """

    takes_sigma = True

    def __init__(
        self,
        channels: int,
        levels: Sequence[Sequence[int]] = ((16, 0, 1), (48, 1, 2), (64, 1, 2), (96, 2, 0)),
        block: int = 1,
        expansion: float = 2,
        int8: Int8 = False,
    ) -> None:
        if int8 not in (False, True, "all"):
            raise ValueError("int8 must be true, false or all")
        super().__init__(channels, levels=levels, block=block, expansion=expansion, int8=int8)
        self.block = block
        width, values = levels[0][0], channels * block**2
        self.head = nn.Conv2d(values + channels + 2, width, 3, padding=1)
        self.body = Level(levels, expansion, int8)
        self.tail = hidden_conv(width, values, 3, int8 == "all")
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
        noise = self.tail(self.body(self.head(inputs))) * (sigma * 0.5)
        return planes.depth_to_space(noise, self.block)

    def grown(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """New features start out unread, and new blocks and levels silent, so no result changes."""
        if tensors["head.weight"].shape[1] != self.head.in_channels:
            return tensors
        grown = dict(tensors)
        for name, fresh in self.state_dict().items():
            layer, _, part = name.rpartition(".")
            if part == "log_range":
                continue
            if name in tensors:
                grown[name] = _widened(tensors[name], fresh, 4 if layer.endswith(".up") else 1)
            elif layer.endswith((".second", ".up")):
                grown[name] = torch.zeros_like(fresh)
        return grown

    def from_colour(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        head = tensors["head.weight"]
        picture = torch.unflatten(head[:, :-2], 1, (-1, 3)).sum(2) / GRAY_NOISE_GAIN
        gray = {"head.weight": torch.cat([picture, head[:, -2:]], 1)}
        for name in ("tail.weight", "tail.bias"):
            gray[name] = tensors[name].reshape(-1, 3, *tensors[name].shape[1:]).mean(1)
            gray[name] *= GRAY_NOISE_GAIN
        return tensors | gray
