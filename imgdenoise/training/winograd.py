"""3x3 convolutions and their gradients in a quarter of the multiplications.

This is F(4x4, 3x3) of Lavin and Gray (2016), which torch lacks for training on a CPU.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from torch.overrides import TorchFunctionMode

TILE, WINDOW = 4, 6
# With fewer channels, the transforms cost more than they save.
FEWEST_CHANNELS = 48
# Images are taken a few at a time, so that their transforms stay in the cache.
VALUES_AT_ONCE = 300_000


def _in_two_dimensions(rows: list[list[float]]) -> Tensor:
    matrix = torch.tensor(rows, dtype=torch.float32)
    return torch.kron(matrix, matrix)


FROM_WINDOW = _in_two_dimensions(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ]
)
FROM_KERNEL = _in_two_dimensions(
    [
        [1 / 4, 0, 0],
        [-1 / 6, -1 / 6, -1 / 6],
        [-1 / 6, 1 / 6, -1 / 6],
        [1 / 24, 1 / 12, 1 / 6],
        [1 / 24, -1 / 12, 1 / 6],
        [0, 0, 1],
    ]
)
TO_TILE = _in_two_dimensions(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]]
)
# A kernel's taps in reverse order are the kernel turned by half a circle.
FROM_TURNED_KERNEL = FROM_KERNEL.flip(1)


class WinogradConvolutions(TorchFunctionMode):
    """Within this context, each float32 CPU convolution that suits the method goes through it."""

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        return (_conv2d if func is torch.conv2d else func)(*args, **kwargs or {})


def _conv2d(
    images: Tensor,
    kernel: Tensor,
    bias: Tensor | None,
    stride: tuple[int, ...],
    padding: tuple[int, ...],
    dilation: tuple[int, ...] = (1, 1),
    groups: int = 1,
) -> Tensor:
    step = dilation[0]
    if (
        kernel.shape[2:] != (3, 3)
        or min(kernel.shape[:2]) < FEWEST_CHANNELS
        or (stride, padding, dilation, groups) != ((1, 1), (step, step), (step, step), 1)
    ):
        return torch.conv2d(images, kernel, bias, stride, padding, dilation, groups)
    height, width = images.shape[2:]
    right, below = -width % (TILE * step), -height % (TILE * step)
    if right or below:
        images = functional.pad(images, (0, right, 0, below))
    result: Tensor = _convolve(images.permute(0, 2, 3, 1), kernel, step).permute(0, 3, 1, 2)
    if right or below:
        result = result[..., :height, :width]
    return result if bias is None else result + bias[:, None, None]


# Below, images are N x H x W x C. As operators, the loops are left alone by torch.compile.


@torch.library.custom_op("imgdenoise::winograd", mutates_args=())
def _convolve(images: Tensor, kernel: Tensor, dilation: int) -> Tensor:
    result: Tensor = _empty_result(images, kernel, dilation)
    mixes = _transformed_kernel(FROM_KERNEL, kernel.permute(2, 3, 1, 0))
    for source, target in _in_parts(images, result):
        _write_tiles(_transformed_windows(source, dilation) @ mixes, target, dilation)
    return result


@torch.library.custom_op("imgdenoise::winograd_gradients", mutates_args=())
def _gradients(
    images: Tensor, kernel: Tensor, dilation: int, gradient: Tensor
) -> tuple[Tensor, Tensor]:
    """Both gradients come from one transform of the result's gradient."""
    of_images, of_kernel = _empty_gradients(images, kernel, dilation, gradient)
    mixes = _transformed_kernel(FROM_TURNED_KERNEL, kernel.permute(2, 3, 0, 1))
    of_mixes = torch.zeros_like(mixes)
    for source, seen, target in _in_parts(gradient, images, of_images):
        windows = _transformed_windows(source, dilation)
        _write_tiles(windows @ mixes, target, dilation)
        of_mixes.baddbmm_(windows.mT, _transformed(TO_TILE.T, _tiles(seen, dilation)))
    taps = FROM_TURNED_KERNEL.T @ of_mixes.flatten(1)
    of_kernel.copy_(taps.view(3, 3, *kernel.shape[:2]).permute(2, 3, 0, 1))
    return of_images, of_kernel


@_convolve.register_fake
def _empty_result(images: Tensor, kernel: Tensor, dilation: int) -> Tensor:
    return images.new_empty(*images.shape[:3], kernel.shape[0])


@_gradients.register_fake
def _empty_gradients(
    images: Tensor, kernel: Tensor, dilation: int, gradient: Tensor
) -> tuple[Tensor, Tensor]:
    return images.new_empty(images.shape), torch.empty_like(kernel)


def _remember(ctx: Any, inputs: tuple[Tensor, Tensor, int], output: Tensor) -> None:
    images, kernel, ctx.dilation = inputs
    ctx.save_for_backward(images, kernel)


_convolve.register_autograd(
    lambda ctx, gradient: (*_gradients(*ctx.saved_tensors, ctx.dilation, gradient), None),
    setup_context=_remember,
)


def _in_parts(*batches: Tensor) -> Iterator[tuple[Tensor, ...]]:
    count = max(1, VALUES_AT_ONCE // batches[0][0].numel())
    return zip(*(torch.split(batch, count) for batch in batches), strict=True)


def _transformed_kernel(transform: Tensor, taps: Tensor) -> Tensor:
    return (transform @ taps.reshape(9, -1)).view(-1, *taps.shape[2:])


def _tiles(images: Tensor, dilation: int, side: int = TILE) -> Tensor:
    """A view of squares, a tile apart, on each of the sub-grids that a dilation keeps apart."""
    grids = torch.unflatten(torch.unflatten(images, 2, (-1, dilation)), 1, (-1, dilation))
    return grids.unfold(1, side, TILE).unfold(3, side, TILE).movedim(5, -1)


def _transformed(transform: Tensor, squares: Tensor) -> Tensor:
    """36 x squares x channels."""
    values = squares.reshape(-1, transform.shape[1], squares.shape[-1])
    return torch.bmm(transform.expand(len(values), -1, -1), values).transpose(0, 1)


def _transformed_windows(images: Tensor, dilation: int) -> Tensor:
    padded = functional.pad(images, (0, 0, *[dilation] * 4))
    return _transformed(FROM_WINDOW, _tiles(padded, dilation, WINDOW))


def _write_tiles(products: Tensor, images: Tensor, dilation: int) -> None:
    tiles = _tiles(images, dilation)
    values = torch.bmm(TO_TILE.expand(products.shape[1], -1, -1), products.transpose(0, 1))
    tiles.copy_(values.view(tiles.shape))
