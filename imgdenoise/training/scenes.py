"""Make training photographs look like what a camera sees at full size.

They are small, crisp and mostly of nature. A camera's pictures are softer, often darker, and
also hold paint, print and lamps.
"""

import torch
from torch import Tensor

from imgdenoise.training.draws import Draws
from imgdenoise.training.filters import blur, enlarge


def scene(patches: Tensor, draws: Draws, left_clean: Tensor) -> Tensor:
    softened = draws.uniform(0, 1) < torch.where(left_clean, 0.3, 0.8)
    zoom = draws.log_uniform(1.2, 3.5).where(softened, 1.0)
    # A lens focuses each colour in a slightly different place.
    fringes = draws.sometimes(0.5, draws.normal(0.3, patches.shape[1]), 0.0) * softened
    scene = enlarge(_with_paint(patches, draws), zoom, fringes)
    scene = _recoloured(scene, draws)

    # Their own faint grain would otherwise be learned as detail to keep.
    detail = scene - blur(scene, draws.uniform(1, 2))
    grain = draws.sometimes(0.85, draws.uniform(0, 3 / 255), 0.0).where(~left_clean, 0.0)
    scene = scene - detail * grain**2 / (grain**2 + detail**2 + 1e-12)
    sharpening = draws.sometimes(0.4, draws.uniform(0, 1), 0.0) * softened
    scene = scene + sharpening * (scene - blur(scene, draws.uniform(0.8, 2))).mean(1, keepdim=True)
    return _with_stars(scene, draws).clamp(0, 1)


def _with_paint(patches: Tensor, draws: Draws) -> Tensor:
    """Cover the lighter shapes with one plain colour, and now and then the rest with another."""
    shapes = blur(patches.mean(1, keepdim=True), draws.log_uniform(1, 6))
    shapes = shapes - shapes.mean(dim=(2, 3), keepdim=True)
    slope = torch.hypot(*torch.gradient(shapes, dim=(2, 3))) + 1e-6
    cover = (0.5 + 0.7 * shapes / slope).clamp(0, 1)
    light, dark = (draws.uniform(0, 1, patches.shape[1]) for _ in range(2))
    painted = draws.sometimes(0.4, dark, patches).lerp(light, cover)
    return draws.sometimes(0.15, painted, patches)


def _recoloured(scene: Tensor, draws: Draws) -> Tensor:
    scene = draws.sometimes(0.25, draws.sometimes(0.5, scene.flip(1), scene.roll(1, 1)), scene)
    scene = scene * draws.sometimes(0.5, draws.uniform(0.25, 1.3), 1.0)
    scene = scene * draws.sometimes(0.5, draws.normal(0.25, scene.shape[1]).exp(), 1.0)
    # The weak channel of a strong colour is where a camera's noise is worst.
    gray = scene.mean(1, keepdim=True)
    scene = gray + (scene - gray) * draws.sometimes(0.5, draws.uniform(0.5, 2.5), 1.0)
    return scene - draws.sometimes(0.15, draws.uniform(0, 0.2), 0.0)


def _with_stars(scene: Tensor, draws: Draws) -> Tensor:
    """Stars and sparks would otherwise be learned as noise."""
    chance, brightness = torch.rand_like(scene[:, :1]), torch.rand_like(scene[:, :1])
    width = draws.uniform(0.5, 1.2)
    points = (chance < draws.log_uniform(2e-4, 5e-3)) * brightness**2
    stars = blur(points, width) * 6 * width**2
    return draws.sometimes(0.04, scene * draws.uniform(0.05, 0.5) + stars, scene)
