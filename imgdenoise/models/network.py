"""What every denoising network declares."""

from typing import Any

from torch import Tensor, nn

# Gray noise, seen as three equal channels, is this much stronger than colour noise in luma.
GRAY_NOISE_GAIN = 3**0.5


class Network(nn.Module):
    """Predicts the noise in an image. All values have 1.0 as their full range."""

    takes_sigma = False
    stride = 1
    halo: int

    def __init__(self, channels: int, **arguments: Any) -> None:
        super().__init__()
        self.channels = channels
        self.arguments = arguments

    def forward(self, noisy: Tensor, sigma: Tensor, clipped: Tensor) -> Tensor:
        """`noisy` is N x C x H x W. `sigma` and `clipped` (1 or 0) are N x 1 x 1 x 1."""
        raise NotImplementedError

    def start_near_identity(self) -> None:
        """Make new layers pass their input on almost unchanged, if they do not already."""

    def grown(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """Extend a smaller network's tensors to this one's shape, where the architecture can."""
        return tensors

    def from_colour(self, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
        """Turn this architecture's colour tensors into a start for gray training."""
        raise NotImplementedError
