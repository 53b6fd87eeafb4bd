"""Simulate the noise of cameras, phones, scanners and microscopes.

Every setting is drawn per patch from a range wider than any one device's.
"""

import torch
from torch import Tensor
from torch.nn import functional

from imgdenoise.training import jpeg, scenes
from imgdenoise.training.draws import Draws
from imgdenoise.training.filters import blur, enlarge, to_luma_chroma, to_rgb

CLEAN_SHARE = 0.05
LEVELS = (1.5, 40.0)  # of the noise's standard deviation, where 255 is the full range
# Keeps the tone curve's slope finite at black, as sRGB's straight toe does.
TOE = 0.055


def photograph(patches: Tensor) -> tuple[Tensor, Tensor]:
    """Return a noisy picture of each patch, and the same picture without the noise."""
    draws = Draws(patches)
    left_clean = draws.chance(CLEAN_SHARE)
    scene = scenes.scene(patches, draws, left_clean)

    # Scientific cameras store light linearly; the rest apply a tone curve after the noise.
    linear = draws.chance(0.3 if scene.shape[1] == 1 else 0.08)
    gamma = draws.uniform(1.8, 2.6).where(~linear, 1.0)
    light = (scene + TOE) ** gamma
    noise = _processed(_sensor_noise(light - TOE**gamma, draws), draws, linear)
    noise = noise * _unevenness(scene, draws)

    slope = (scene + TOE) / (gamma * light)
    # Most photographs have little noise, and it is the hardest to tell from detail.
    heaviness = draws.uniform(0, 1, 2).mean(1, keepdim=True) ** 1.4
    level = LEVELS[0] * (LEVELS[1] / LEVELS[0]) ** heaviness
    noise = noise * level / 255 / _rms(noise * slope)
    # The curve's bend darkens noisy shadows. Most cameras smooth first, so theirs keep their tone.
    bent = (light + noise).maximum(TOE**gamma) ** (1 / gamma) - TOE
    noisy = draws.sometimes(0.15, bent, scene + noise * slope).clamp(0, 1)
    as_jpeg = draws.chance(0.55)
    # Clipped noise shifts a colour's mean. In a camera's JPEG, that is the colour that people see.
    clipped_mean = sum((scene + sign * noise * slope).clamp(0, 1) for sign in (-1, 1)) / 2
    scene = scene + blur(clipped_mean - scene, draws.uniform(2, 3)) * (as_jpeg & ~left_clean)
    scene = scene.clamp(0, 1)
    compressed, kept = jpeg.compress(noisy, scene)
    noisy, scene = compressed.where(as_jpeg, noisy), kept.where(as_jpeg, scene)
    return scene.where(left_clean, noisy), scene


def _rms(images: Tensor) -> Tensor:
    return images.square().mean(dim=(1, 2, 3), keepdim=True).sqrt() + 1e-12


def _sensor_noise(light: Tensor, draws: Draws) -> Tensor:
    """Shot noise grows with the light, and read noise does not."""
    light = light.clamp(min=0)
    grain = torch.randn_like(light)
    # Few photons make a lopsided distribution.
    grain = grain + draws.sometimes(0.25, draws.uniform(0, 0.2), 0.0) * (grain**2 - 1)
    read_noise = draws.log_uniform(5e-4, 0.1)
    if light.shape[1] == 1:
        return grain * (light + read_noise).sqrt()

    # White balance amplifies red and blue, and the colour matrix then pulls the channels apart.
    gains = torch.cat(
        [draws.uniform(1, 2.6), torch.ones_like(read_noise), draws.uniform(1, 2.6)], 1
    )
    sensed = light.lerp(light.mean(1, keepdim=True), draws.uniform(0.1, 0.7))
    noise = grain * (sensed * gains + read_noise * gains**2).sqrt()
    noise = draws.sometimes(0.75, _demosaic(noise, draws), noise)
    return noise + (noise - noise.mean(1, keepdim=True)) * draws.uniform(0, 0.9, 3)


def _demosaic(noise: Tensor, draws: Draws) -> Tensor:
    """Keep one colour per pixel in a Bayer pattern, and interpolate the others."""
    steps = torch.arange(noise.shape[-1], device=noise.device)
    odd_row = (steps[:, None] % 2 == 1) ^ draws.chance(0.5)
    odd_column = (steps % 2 == 1) ^ draws.chance(0.5)
    sites = torch.cat([odd_row & odd_column, odd_row ^ odd_column, ~odd_row & ~odd_column], 1)

    def interpolate(values: Tensor) -> Tensor:
        total, count = (functional.avg_pool2d(x, 3, 1, 1) for x in (values * sites, sites.float()))
        return values.where(sites, total / count)

    plain = interpolate(noise)
    # Better methods take detail from whichever colour was sensed, so fine grain turns gray.
    smooth = blur(plain, torch.ones_like(plain[:, :1, :1, :1]))
    detail = ((noise - smooth) * sites).sum(1, keepdim=True) * draws.uniform(0, 1)
    return plain + detail - interpolate(detail.expand_as(noise))


def _processed(noise: Tensor, draws: Draws, linear: Tensor) -> Tensor:
    """A camera's own noise reduction, sharpening and resizing."""
    if noise.shape[1] == 1:
        processed = _luma_processed(noise, draws)
    else:
        luma, chroma = to_luma_chroma(noise)
        luma = _luma_processed(luma, draws)
        smoothed = blur(chroma, draws.log_uniform(0.5, 4))
        blotches = blur(chroma, draws.uniform(3, 8))
        chroma = (
            smoothed / _rms(smoothed)
            + blotches / _rms(blotches) * draws.uniform(0, 0.9) ** 2
            + chroma / _rms(chroma) * draws.sometimes(0.4, draws.uniform(0, 0.6), 0.0)
        )
        processed = to_rgb(luma, chroma / _rms(chroma) * _rms(luma) * draws.log_uniform(0.15, 1.5))
    untouched = draws.uniform(0, 1) < torch.where(linear, 0.6, 0.15)
    zoom = draws.sometimes(0.2, draws.uniform(1, 2), 1.0)
    return noise.where(untouched, enlarge(processed, zoom))


def _luma_processed(noise: Tensor, draws: Draws) -> Tensor:
    noise = blur(noise, draws.uniform(0.2, 1.0))
    # Thresholding removes small wiggles and leaves specks; the coarsest grain passes any filter.
    specks = noise * (noise.abs() / _rms(noise)) ** draws.sometimes(0.3, draws.uniform(0, 0.8), 0.0)
    coarse = blur(noise, draws.uniform(1, 3))
    noise = specks + coarse * draws.sometimes(0.5, draws.uniform(0, 1.5), 0.0)
    sharpening = draws.sometimes(0.5, draws.uniform(0, 1.5), 0.0)
    return noise + sharpening * (noise - blur(noise, draws.uniform(0.7, 2)))


def _unevenness(scene: Tensor, draws: Draws) -> Tensor:
    """Contrast curves scale noise by brightness, and a camera smooths less beside edges."""
    gray = scene.mean(1, keepdim=True)
    tone = draws.normal(0.7) * (scene - 0.5) - draws.uniform(0, 3) * (scene - 0.45) ** 2
    width = draws.uniform(1, 2)
    edges = blur((gray - blur(gray, width)).abs(), width)
    near_edges = draws.sometimes(0.5, draws.uniform(0, 1.6) ** 2, 0.0)
    near_edges = near_edges * torch.tanh(edges * draws.log_uniform(10, 60))
    return tone.exp() * (1 + near_edges)
