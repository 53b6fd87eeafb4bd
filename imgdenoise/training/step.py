"""One optimisation step: draw patches, add noise, and update the network."""

import ctypes
import platform
from collections.abc import Callable
from contextlib import nullcontext

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from imgdenoise.models import Network
from imgdenoise.training.examples import Examples
from imgdenoise.training.losses import in_decibels, patch_loss
from imgdenoise.training.muon import Muon
from imgdenoise.training.recipes import Recipe
from imgdenoise.training.winograd import WinogradConvolutions

ADAM_RATE_RATIO = 1 / 6  # to Muon's rate
STEPS_BEFORE_CAPTURE = 3


def fastest_dtype(device: torch.device) -> torch.dtype:
    """bf16 where the hardware has it; emulated, it is far slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def keep_freed_memory() -> None:
    """Stop glibc from returning large tensors to the system and paging them in at every step."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, most_mappings = -1, -4
        for setting, value in ((trim_threshold, 2**30), (most_mappings, 0)):
            ctypes.CDLL(None).mallopt(setting, value)


class Stepper:
    """With `compiled`, kernels are fused, and on one CUDA device a step replays as one graph."""

    def __init__(
        self,
        network: Network,
        recipe: Recipe,
        draw_examples: Callable[[], Examples],
        device: torch.device,
        compiled: bool = False,
        capturable: bool = False,
        teacher: Network | None = None,
    ) -> None:
        keep_freed_memory()
        # Every step has the same shapes, so it pays to time cuDNN's kernels once.
        torch.backends.cudnn.benchmark = True
        self._recipe, self._draw_examples, self._device = recipe, draw_examples, device
        self._dtype = fastest_dtype(device)
        # In bf16 its transforms would lose too much, and GPU libraries have their own.
        self._uses_winograd = device.type == "cpu" and self._dtype == torch.float32
        self._network: nn.Module = network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._teacher = teacher and teacher.requires_grad_(False).to(
            device, memory_format=torch.channels_last
        )  # type: ignore[call-overload]
        # The statistics of our recipe's few patches would be mostly noise.
        norms = [layer for layer in network.modules() if isinstance(layer, nn.BatchNorm2d)]
        self._fixed_norms = norms if recipe.name == "fast" else []
        # Schedules live in tensors, so that a replayed graph sees them change.
        self._rate, self._adam_rate, self._tv_weight = (
            torch.zeros((), device=device) for _ in range(3)
        )
        self.optimizers = self._make_optimizers(network)
        if torch.distributed.is_initialized():
            self._network = DistributedDataParallel(network)
        self._loss = (
            torch.compile(self._batch_loss, dynamic=False) if compiled else self._batch_loss
        )
        captures = compiled and capturable and device.type == "cuda" and self._network is network
        self._capture_stream = torch.cuda.Stream() if captures else None  # type: ignore[no-untyped-call]
        self._graph: torch.cuda.CUDAGraph | None = None
        self._steps_taken = 0

    def _make_optimizers(self, network: Network) -> list[torch.optim.Optimizer]:
        recipe = self._recipe
        if recipe.name == "paper":
            settings = {"momentum": 0.9, "weight_decay": recipe.weight_decay, "fused": True}
            return [torch.optim.SGD(network.parameters(), self._rate, **settings)]  # type: ignore[arg-type]
        _, *hidden, _ = (m.weight for m in network.modules() if isinstance(m, nn.Conv2d))
        rest = [p for p in network.parameters() if not any(p is kernel for kernel in hidden)]
        on_cuda = self._device.type == "cuda"
        return [
            Muon(hidden, self._rate, recipe.weight_decay, self._dtype),
            torch.optim.Adam(rest, self._adam_rate, (0.9, 0.99), fused=True, capturable=on_cuda),
        ]

    def step(self, step: int, progress: float) -> Tensor:
        """Return the batch's loss, still on the device so that the host need not wait for it."""
        for norm in self._fixed_norms:
            norm.eval()
        rate = self._recipe.rate * self._recipe.rate_factor(step, progress)
        self._rate.fill_(rate)
        self._adam_rate.fill_(rate * ADAM_RATE_RATIO)
        self._tv_weight.fill_(self._recipe.tv_weight(progress))
        return (
            self._update() if self._capture_stream is None else self._replay(self._capture_stream)
        )

    def _replay(self, stream: torch.cuda.Stream) -> Tensor:
        self._steps_taken += 1
        if self._steps_taken <= STEPS_BEFORE_CAPTURE:
            # Libraries set themselves up per stream, which they cannot do during a capture.
            torch.cuda.synchronize()
            with torch.cuda.stream(stream):
                loss = self._update()
            torch.cuda.synchronize()
            return loss
        if self._graph is None:
            self._graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(self._graph, stream=stream):
                self._captured_loss = self._update()
        self._graph.replay()
        return self._captured_loss

    def _update(self) -> Tensor:
        self._network.zero_grad()
        loss = self._loss(self._draw_examples())
        loss.backward()  # type: ignore[no-untyped-call]
        for optimizer in self.optimizers:
            optimizer.step()
        return loss.detach()

    def _batch_loss(self, examples: Examples) -> Tensor:
        denoised = self._denoised(self._network, examples)
        tv_weight = self._tv_weight if any(self._recipe.tv) else None
        if self._teacher is None:
            loss = patch_loss(denoised, examples.target, tv_weight)
        else:
            # Most of a clean target cannot be predicted, and only adds noise to the gradient.
            # That part is kept as a constant, so that each patch weighs in dB what it did.
            taught = self._denoised(self._teacher, examples)
            loss = patch_loss(denoised, taught, tv_weight)
            loss = loss + patch_loss(taught, examples.target, None)
        if self._recipe.name == "fast":
            loss = in_decibels(loss, denoised[0].numel(), examples.loss_sigma)
        return loss.mean()

    def _denoised(self, network: nn.Module, examples: Examples) -> Tensor:
        # Not contiguous(), which leaves one channel in a layout that reads as channels-first.
        noisy = torch.empty_like(examples.noisy, memory_format=torch.channels_last)
        noisy.copy_(examples.noisy)
        low_precision = self._dtype != torch.float32
        with (
            torch.autocast(self._device.type, torch.bfloat16, low_precision, cache_enabled=False),
            WinogradConvolutions() if self._uses_winograd else nullcontext(),
        ):
            noise: Tensor = network(noisy, examples.sigma, examples.clipped)
        return noisy - noise.float()
