"""An engine that averages another's predictions over the eight flips and rotations."""

from itertools import product

import numpy as np
from numpy.typing import NDArray

from imgdenoise.engines import Engine

ORIENTATIONS = list(product([(0, 1, 2, 3), (0, 2, 1, 3)], [(), (1,), (2,), (1, 2)]))


class Ensemble:
    """A tile's sides are multiples of the stride, so it stays on the network's grid when turned."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.name, self.device, self.batch_pixels = engine.name, engine.device, engine.batch_pixels

    def precision_at(self, sigma: float) -> str:
        return self._engine.precision_at(sigma)

    def predict_noise(
        self, tiles: NDArray[np.float32], sigma: float, clipped: bool
    ) -> NDArray[np.float32]:
        total = np.zeros_like(tiles)
        for order, flips in ORIENTATIONS:
            turned, turned_total = (np.flip(a.transpose(order), flips) for a in (tiles, total))
            turned_total += self._engine.predict_noise(turned.copy(), sigma, clipped)
        total /= len(ORIENTATIONS)
        return total
