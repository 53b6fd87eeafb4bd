"""A convolution that learns to run on 8-bit integers."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

# Without VNNI, x86 adds pairs of int8 products in 16 bits. Kernels within this cannot overflow.
KERNEL_LIMIT = 63
INITIAL_RANGE = 8.0

Levels = tuple[int, int]
SIGNED: Levels = (-128, 127)
# SiLU dips only a little below zero, so its steps can be half as wide.
AFTER_SILU: Levels = (-16, 239)


def _round_keeping_gradient(values: Tensor) -> Tensor:
    """In place, and unseen by autograd, so `values` must not be needed for a gradient."""
    values.detach().round_()
    return values


class Int8Conv2d(nn.Conv2d):
    """Clamps its input to a learned range, and in training rounds as an int8 engine will."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int, padding: int, levels: Levels
    ) -> None:
        super().__init__(inputs, outputs, kernel, stride, padding)
        self.levels = levels
        self.log_range = nn.Parameter(torch.tensor(math.log(INITIAL_RANGE)))

    def input_step(self) -> Tensor:
        return self.log_range.exp() / self.levels[1]

    def integer_kernel(self) -> tuple[Tensor, Tensor]:
        """The kernel in whole steps, and the step of each output channel."""
        largest = self.weight.detach().abs().amax(dim=(1, 2, 3), keepdim=True)
        step = largest.clamp_min(1e-8) / KERNEL_LIMIT
        return _round_keeping_gradient(self.weight / step), step

    def forward(self, input: Tensor) -> Tensor:
        step = self.input_step()
        # hardtanh is clamp with a much faster gradient.
        levels = functional.hardtanh(input.float() * step.reciprocal(), *self.levels)
        if self.training:
            levels = _round_keeping_gradient(levels)
        kernel, kernel_step = self.integer_kernel()
        kernel = kernel * (kernel_step * step)
        return torch.conv2d(levels.to(input.dtype), kernel, self.bias, self.stride, self.padding)
