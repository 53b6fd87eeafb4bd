"""Muon: momentum whose update is made orthogonal before it is applied."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

MOMENTUM = 0.85
# The quintic Newton-Schulz iteration of Jordan et al. (2024).
COEFFICIENTS = (3.4445, -4.7750, 2.0315)
ITERATIONS = 5


def orthogonalize(matrices: Tensor) -> Tensor:
    """Push the singular values of each matrix in a batch towards 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalize(matrices.mT).mT
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    if matrices.dtype != torch.float32:
        for _ in range(ITERATIONS):
            matrices = _multiplier(matrices @ matrices.mT) @ matrices
        return matrices
    # Kernels are wide, so iterating on the small square is cheaper, but too inexact for bf16.
    gram = matrices @ matrices.mT
    product = multiplier = _multiplier(gram)
    for _ in range(ITERATIONS - 1):
        gram = multiplier @ gram @ multiplier
        multiplier = _multiplier(gram)
        product = multiplier @ product
    return product @ matrices


def _multiplier(gram: Tensor) -> Tensor:
    linear, cubic, quintic = COEFFICIENTS
    multiplier = torch.baddbmm(gram, gram, gram, beta=cubic, alpha=quintic)
    multiplier.diagonal(dim1=1, dim2=2).add_(linear)
    return multiplier


class Muon(torch.optim.Optimizer):
    """For convolution kernels, with those of one shape handled as a batch.

    torch.optim.Muon goes one matrix at a time, which takes longer than the network on a GPU,
    and always in bf16, which many CPUs lack.
    """

    def __init__(
        self, kernels: Iterable[Tensor], rate: Tensor, weight_decay: float, dtype: torch.dtype
    ) -> None:
        by_shape: dict[torch.Size, list[Tensor]] = defaultdict(list)
        for kernel in kernels:
            by_shape[kernel.shape].append(kernel)
        groups = [{"params": alike} for alike in by_shape.values()]
        super().__init__(groups, {"lr": rate, "weight_decay": weight_decay})
        self.dtype = dtype

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            kernels = group["params"]
            gradients = torch.stack([kernel.grad for kernel in kernels])
            state = self.state[kernels[0]]
            if not state:
                state["momentum"] = torch.zeros_like(gradients)
            nesterov = gradients.lerp(state["momentum"].lerp_(gradients, 1 - MOMENTUM), MOMENTUM)
            update = orthogonalize(nesterov.flatten(2).to(self.dtype)).reshape(gradients.shape)
            stacked = torch.stack(kernels)
            stacked -= group["lr"] * (update + group["weight_decay"] * stacked)
            torch._foreach_copy_(kernels, stacked.unbind())
