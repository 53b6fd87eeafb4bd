"""Tile geometry: windows of one shape, whose cores cover the image exactly once."""

import math
from dataclasses import dataclass
from itertools import product

# An engine takes longer to prepare a U-Net for a new shape than to run it on a thumbnail. So an
# image with no side above the first figure is padded to multiples of the second.
THUMBNAIL_SIDE, THUMBNAIL_STEP = 256, 32


@dataclass(frozen=True)
class Span:
    """A tile's extent along one axis. Its end may reach past the image, into the padding."""

    window: slice  # what the network sees
    core: slice  # what the tile contributes

    @property
    def inner(self) -> slice:
        """The core, counted from the start of the window."""
        return slice(self.core.start - self.window.start, self.core.stop - self.window.start)


@dataclass(frozen=True)
class Tiling:
    window_shape: tuple[int, int]
    tiles: list[tuple[Span, Span]]  # rows, columns


def plan_tiles(
    shape: tuple[int, int], stride: int, halo: int, max_pixels: int, tile: int | None = None
) -> Tiling:
    """Cover an image with windows that start on the stride and see `halo` beyond their cores.

    No window crosses the image's border, but for the padding, so the network meets that border
    just as it does in an untiled run. `tile` is the side of the cores. Without it, the windows
    are those of at most `max_pixels` that add up to the fewest pixels.
    """
    is_thumbnail = stride > 1 and max(shape) <= THUMBNAIL_SIDE
    step = math.lcm(stride, THUMBNAIL_STEP) if is_thumbnail else stride
    padded = [_round_up(length, step) for length in shape]
    if tile is None:
        short, long = _cheapest_window(min(padded), max(padded), stride, halo, max_pixels)
        height, width = (short, long) if padded[0] <= padded[1] else (long, short)
    else:
        height, width = (min(length, _round_up(tile, stride) + 2 * halo) for length in padded)
    # A window at the border needs no halo on that side, so its core can be larger.
    bonus = halo if tile is None else 0
    rows = _spans(shape[0], padded[0], height, halo, bonus)
    columns = _spans(shape[1], padded[1], width, halo, bonus)
    return Tiling((height, width), list(product(rows, columns)))


def _spans(length: int, padded: int, window: int, halo: int, bonus: int) -> list[Span]:
    if window == padded:
        return [Span(slice(0, window), slice(0, length))]
    step = window - 2 * halo
    starts = [0, *range(step + bonus, min(padded - bonus, length), step)]
    spans = []
    for start, stop in zip(starts, [*starts[1:], length], strict=True):
        origin = min(max(start - halo, 0), padded - window)
        spans.append(Span(slice(origin, origin + window), slice(start, stop)))
    return spans


def _cheapest_window(
    short: int, long: int, stride: int, halo: int, max_pixels: int
) -> tuple[int, int]:
    if short * long <= max_pixels:
        return short, long

    def side_for(length: int, count: int) -> int:
        return _round_up(-(-(length + 2 * halo * (count - 1)) // count), stride)

    def count_for(length: int, side: int) -> int:
        return 1 if side >= length else -(-(length - 2 * halo) // (side - 2 * halo))

    # Below this a window is nearly all halo, so a smaller `max_pixels` is overruled.
    smallest = 2 * halo + max(_round_up(halo // 2, stride), stride)
    options = []
    for across in range(1, count_for(short, smallest) + 1):
        first = side_for(short, across)
        room = max_pixels // first // stride * stride
        if room >= smallest:
            along = count_for(long, room)
            second = side_for(long, along)
            options.append((across * along * first * second, across * along, first, second))
    return min(options)[2:] if options else (min(short, smallest), min(long, smallest))


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple
