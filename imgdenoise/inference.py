"""One pass of a network over an image: scale, pad, run and restore, a tile at a time."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgdenoise.engines import Engine
from imgdenoise.errors import ImgdenoiseError
from imgdenoise.levels import Extent, Levels, value_limits
from imgdenoise.noise import lost_tails
from imgdenoise.strips import copy_pixels, packed, strips
from imgdenoise.tiling import Span, Tiling, plan_tiles
from imgdenoise.weightfile import ModelInfo

# A value this far beyond 0 and 1 is a hot or dead pixel, which the network does not see.
OUTLIER_DISTANCE = 2.0
# How far from mid-gray a flattened picture may go, before its noise is added.
FLAT_REACH = 0.4
# A prediction with up to this many times the noise's own variance, over a square with this
# side, is taken in full.
TRUSTED_VARIANCE, TRUST_SQUARE = 1.3, 9
# Keeps a marker such as -3e38 from overflowing the sums that flatten a tile.
FLATTEN_LIMIT = 1e6
# Camera weights judge the noise themselves, and misjudge pictures unlike any photograph, such as
# drawn patterns. So they may move a value by this many times the measured level at most.
MOST_CAMERA_LEVELS = 12


@dataclass(frozen=True)
class Pass:
    engine: Engine
    info: ModelInfo
    extent: Extent
    levels: Levels
    sigma: float  # in the network's units
    share: float  # how much of the predicted noise to remove
    clipped_sigma: float = 0.0  # if not 0, the clipping of this much noise is undone first

    def run(
        self,
        image: NDArray[Any],
        out: NDArray[Any],
        hidden: NDArray[np.bool_] | None,
        tile: int | None,
        on_progress: Callable[[float], None],
    ) -> None:
        """Denoise H x W x C `image` into `out`, shrinking the tiles until they fit in memory.

        A gray image may fill all the channels of `out`. Pixels that are `hidden` affect no others.
        """
        shape = (image.shape[0], image.shape[1])
        max_pixels = self.engine.batch_pixels
        stride, halo = self.info.stride, self.info.halo
        if self.levels.flatten:
            halo += math.ceil((self.levels.flatten + TRUST_SQUARE) / 2 / stride) * stride
        failed = None
        while True:
            tiling = plan_tiles(shape, stride, halo, max_pixels, tile)
            pixels = tiling.window_shape[0] * tiling.window_shape[1]
            batch = 1 if self.engine.device == "cpu" else max(1, max_pixels // pixels)
            batch = min(batch, len(tiling.tiles))
            if failed is not None and batch * pixels >= failed:
                raise ImgdenoiseError(
                    f"out of memory on the {self.engine.device}, even with the smallest tiles"
                )
            try:
                return self._run_tiles(image, out, hidden, tiling, batch, on_progress)
            except MemoryError:
                failed = batch * pixels
                max_pixels = failed // 2
                tile = tile if batch > 1 else None

    def _run_tiles(
        self,
        image: NDArray[Any],
        out: NDArray[Any],
        hidden: NDArray[np.bool_] | None,
        tiling: Tiling,
        batch: int,
        on_progress: Callable[[float], None],
    ) -> None:
        inputs = np.empty((batch, *tiling.window_shape, image.shape[2]), np.float32)
        for first in range(0, len(tiling.tiles), batch):
            tiles = tiling.tiles[first : first + batch]
            unseen = []
            for target, (rows, columns) in zip(inputs, tiles, strict=False):
                window = rows.window, columns.window
                mask = None if hidden is None else hidden[window]
                unseen.append(self._load(image[window], mask, target))
            predictions = self._predict(inputs[: len(tiles)])
            for noise, kept, (rows, columns) in zip(predictions, unseen, tiles, strict=True):
                if kept is not None:
                    noise = noise[: kept.shape[0], : kept.shape[1]] * ~kept
                if self.levels.flatten:
                    noise = self._trusted(noise, kept)
                self._subtract(image, noise, out, rows, columns)
            on_progress((first + len(tiles)) / len(tiling.tiles))

    def _predict(self, tiles: NDArray[np.float32]) -> NDArray[np.float32]:
        if tiles.shape[3] == self.info.channels:
            clipped = self.levels.clipped and not self.clipped_sigma
            return self.engine.predict_noise(tiles, self.sigma, clipped)
        if tiles.shape[3] < self.info.channels:
            in_colour = self._predict(tiles.repeat(self.info.channels, 3))
            return np.asarray(in_colour.mean(3, keepdims=True))
        noise = np.empty_like(tiles)
        for channel in range(tiles.shape[3]):
            plane = np.s_[..., channel : channel + 1]
            noise[plane] = self._predict(np.ascontiguousarray(tiles[plane]))
        return noise

    def _load(
        self, source: NDArray[Any], hidden: NDArray[np.bool_] | None, target: NDArray[np.float32]
    ) -> NDArray[np.bool_] | None:
        """Write `source` in the network's units into `target`, which may be a little larger.

        Returns the values, if any, that the network will not see as they are.
        """
        height, width = source.shape[:2]
        real = target[:height, :width]
        black, span = self.levels.black, self.levels.span
        work = np.result_type(source.dtype, np.float32)
        with np.errstate(over="ignore"):
            for rows in strips(source):
                noisy = packed(source[rows])
                values = np.subtract(noisy, black, dtype=work) if black else noisy
                np.multiply(values, 1 / span, out=real[rows], dtype=work, casting="unsafe")
                self._add_lost_tails(real[rows], noisy, 1)
        missing = None if self.extent.finite else ~np.isfinite(source)
        if hidden is not None and hidden.any():
            missing = np.zeros(source.shape, bool) if missing is None else missing
            copy_pixels(missing, np.ones(1, bool), where=hidden)
        overshoot = max(black - self.extent.least, self.extent.most - black - span)
        unseen = missing
        if self.levels.flatten:
            cut = _flatten(real, missing, self.levels.flatten, FLAT_REACH + 3 * self.sigma)
            unseen = cut if missing is None else cut | missing
        elif overshoot > OUTLIER_DISTANCE * span:
            outliers = (real < -OUTLIER_DISTANCE) | (real > 1 + OUTLIER_DISTANCE)
            unseen = missing = outliers if missing is None else outliers | missing
        if missing is not None:
            _fill(real, missing)
        # The padding mirrors the image, so that it holds no edge and no streak.
        target[height:, :width] = real[_mirrored(height, target.shape[0])]
        target[:, width:] = target[:, _mirrored(width, target.shape[1])]
        return unseen

    def _add_lost_tails(self, target: NDArray[Any], noisy: NDArray[Any], scale: float) -> None:
        # Hot pixels lie beyond the limit at which the rest was clipped.
        limits = value_limits(noisy.dtype, replace(self.extent, most=self.extent.high))
        if self.clipped_sigma and any(map(math.isfinite, limits)):
            target += lost_tails(noisy, limits, target.dtype.type(scale * self.clipped_sigma))

    def _trusted(
        self, noise: NDArray[np.float32], unseen: NDArray[np.bool_] | None
    ) -> NDArray[np.float32]:
        """Scale down a prediction that is stronger than the noise can be.

        The excess is the network's own error, which grows with an enlarged picture's contrast.
        """
        limit = TRUSTED_VARIANCE * self.sigma**2
        variance = _local_mean(noise * noise, unseen, TRUST_SQUARE)
        return np.asarray(noise * limit / np.maximum(variance, limit), np.float32)

    def _subtract(
        self,
        image: NDArray[Any],
        predicted: NDArray[np.float32],
        out: NDArray[Any],
        rows: Span,
        columns: Span,
    ) -> None:
        """Subtract in the image's own units, so that scaling costs the picture no precision."""
        source, target = image[rows.core, columns.core], out[rows.core, columns.core]
        noise = predicted[rows.inner, columns.inner]
        work = np.result_type(source.dtype, np.float32)
        lowest, highest = value_limits(source.dtype, self.extent)
        for strip in strips(source):
            if not np.isfinite(noise[strip]).all():
                raise ImgdenoiseError(
                    f"the network's result is not finite on the {self.engine.device} at "
                    f"{self.engine.precision_at(self.sigma)}: try precision fp32, or other weights"
                )
            values = np.multiply(noise[strip], -self.share * self.levels.span, dtype=work)
            if self.info.noise == "camera":
                most = MOST_CAMERA_LEVELS * self.sigma * self.share * self.levels.span
                values.clip(-most, most, out=values)
            noisy = packed(source[strip])
            self._add_lost_tails(values, noisy, self.share * self.levels.span)
            values += noisy
            values.clip(lowest, highest, out=values)
            if source.dtype.kind != "f":
                np.rint(values, out=values)
            elif not self.extent.finite:
                np.copyto(values, noisy, where=np.isinf(noisy))
            copy_pixels(target[strip], values.astype(target.dtype, copy=False))


def _mirrored(length: int, padded: int) -> NDArray[np.intp]:
    """The indices that positions `length` to `padded` reflect onto."""
    period = max(1, 2 * length - 2)
    phase = np.arange(length, padded) % period
    return np.minimum(phase, period - phase)


def _flatten(
    tile: NDArray[np.float32], missing: NDArray[np.bool_] | None, side: int, reach: float
) -> NDArray[np.bool_]:
    """Keep only local detail, around mid-gray, and return where even that had to be cut off."""
    tile.clip(-FLATTEN_LIMIT, FLATTEN_LIMIT, out=tile)
    tile -= _local_mean(tile, missing, side)
    cut: NDArray[np.bool_] = np.abs(tile) > reach
    tile.clip(-reach, reach, out=tile)
    tile += 0.5
    return cut


def _fill(tile: NDArray[np.float32], missing: NDArray[np.bool_]) -> None:
    """Replace what is missing from its neighbours alone, so that every tiling agrees."""
    for rows in strips(tile):
        if missing[rows].any():
            top = max(rows.start - 1, 0)
            around = slice(top, rows.stop + 1)
            mean = _local_mean(tile[around], missing[around], 3)[rows.start - top : rows.stop - top]
            np.copyto(tile[rows], mean, where=missing[rows])


def _local_mean(
    tile: NDArray[np.float32], missing: NDArray[np.bool_] | None, side: int
) -> NDArray[np.float32]:
    """The mean of the values present around each pixel, or mid-gray where there are none."""
    present = np.ones((*tile.shape[:2], 1), bool) if missing is None else ~missing
    total = _box_sum(tile if missing is None else np.where(present, tile, 0), side)
    count = _box_sum(present.astype(np.uint16), side)
    if missing is not None:
        np.copyto(total, 0.5, where=count == 0)
    total /= np.maximum(count, 1)
    return total


def _box_sum(values: NDArray[Any], side: int) -> NDArray[Any]:
    """Each round triples the side of the squares summed."""
    sums = np.pad(values, [(side // 2,) * 2] * 2 + [(0, 0)])
    step = 1
    while step < side:
        for _ in range(2):
            wider = sums[: -2 * step] + sums[step:-step]
            wider += sums[2 * step :]
            sums = wider.swapaxes(0, 1)
        step *= 3
    return sums
