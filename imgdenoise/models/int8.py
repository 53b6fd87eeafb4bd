"""Layers that learn to run on 8-bit integers."""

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


class Int8Input(nn.Module):
    """Clamps its input to a learned range, and in training rounds as an int8 engine will."""

    def learn_range(self, levels: Levels) -> None:
        self.levels = levels
        self.log_range = nn.Parameter(torch.tensor(math.log(INITIAL_RANGE)))

    def input_step(self) -> Tensor:
        return self.log_range.exp() / self.levels[1]

    def whole_steps(self, input: Tensor) -> Tensor:
        # hardtanh is clamp with a much faster gradient.
        steps = functional.hardtanh(input.float() * self.input_step().reciprocal(), *self.levels)
        return _round_keeping_gradient(steps) if self.training else steps


class Rounding(Int8Input):
    """For features that several layers read."""

    def __init__(self) -> None:
        super().__init__()
        self.learn_range(SIGNED)

    def forward(self, input: Tensor) -> Tensor:
        return (self.whole_steps(input) * self.input_step()).to(input.dtype)


class Int8KernelConv2d(nn.Conv2d):
    """For an input that is rounded already."""

    def integer_kernel(self) -> tuple[Tensor, Tensor]:
        """The kernel in whole steps, and the step of each output channel."""
        largest = self.weight.detach().abs().amax(dim=(1, 2, 3), keepdim=True)
        step = largest.clamp_min(1e-8) / KERNEL_LIMIT
        return _round_keeping_gradient(self.weight / step), step

    def forward(self, input: Tensor) -> Tensor:
        return self.convolve(input, 1.0)

    def convolve(self, input: Tensor, scale: Tensor | float) -> Tensor:
        kernel, step = self.integer_kernel()
        return torch.conv2d(input, kernel * (step * scale), self.bias, self.stride, self.padding)


class Int8Conv2d(Int8KernelConv2d, Int8Input):
    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int, padding: int, levels: Levels
    ) -> None:
        super().__init__(inputs, outputs, kernel, stride, padding)
        self.learn_range(levels)

    def forward(self, input: Tensor) -> Tensor:
        return self.convolve(self.whole_steps(input).to(input.dtype), self.input_step())
