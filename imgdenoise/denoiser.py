"""Array in, array out: measure the image, choose weights, and run them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from imgdenoise import catalog, engine_cache
from imgdenoise.choices import Device, EngineName, Precision
from imgdenoise.engine_cache import LoadedModel
from imgdenoise.engines import Engine
from imgdenoise.engines.ensemble import ORIENTATIONS, Ensemble
from imgdenoise.errors import ImgdenoiseError
from imgdenoise.estimate import Estimate, estimate_noise
from imgdenoise.inference import Pass
from imgdenoise.levels import Levels, choose_levels, measure_extent, training_levels
from imgdenoise.metrics import full_range
from imgdenoise.strips import copy_pixels, strips
from imgdenoise.weightfile import ModelInfo, NoiseKind

Progress = Callable[[float], None]

# A given sigma is doubted outside these multiples of the measured one. The level of camera noise
# is rough, and texture inflates it.
PLAUSIBLE_SIGMA = {"white": (1 / 1.5, 1.5), "camera": (1 / 4, 2.0)}
# Above this, so much is clipped that a colour U-Net judges the loss better than a fixed tail does.
HEAVY_COLOUR_SIGMA = 55
# On camera noise, the default's camera weights remove more than this model's white-noise ones.
BORROWS_CAMERA_WEIGHTS = "unet-large"


@dataclass(frozen=True)
class Result:
    image: NDArray[Any]  # of the input's shape and dtype
    model: str
    weights: str  # the file's name
    sigma: float  # given or measured, where 255 is the full range of the image's type
    noise: NoiseKind
    engine: str
    device: str
    precision: str
    notes: list[str]  # one-line things to tell the user
    doubt: str | None = None  # the note, if any, that says the sigma is missing or looks wrong


class Denoiser:
    """Denoises arrays with one choice of model and engine. Threads may share one.

    `model` is a name, a weight file or an hf:// address. `tile` is the side of the area that each
    tile contributes. `ensemble` averages over the eight flips and rotations. `on_download` gets the
    share done of any weights that must be fetched.
    """

    def __init__(
        self,
        model: str | Path | None = None,
        *,
        device: Device = "auto",
        precision: Precision = "auto",
        engine: EngineName = "auto",
        tile: int | None = None,
        ensemble: bool = False,
        hub: str | None = None,
        on_download: Progress | None = None,
    ) -> None:
        for name, value, choices in (
            ("device", device, get_args(Device)),
            ("precision", precision, get_args(Precision)),
            ("engine", engine, get_args(EngineName)),
        ):
            if value not in choices:
                raise ImgdenoiseError(f"unknown {name} {value!r}: choose {', '.join(choices)}")
        if tile is not None and not (isinstance(tile, int | np.integer) and tile >= 1):
            raise ImgdenoiseError(f"tile must be a whole number of pixels from 1 up, not {tile!r}")
        self._model = model
        self._settings = device, precision, engine
        self._tile = tile
        self._ensemble = ensemble
        self._hub = hub
        self._on_download = on_download

    def run(
        self,
        image: ArrayLike,
        sigma: float | None = None,
        *,
        strength: float = 1.0,
        hidden: NDArray[np.bool_] | None = None,
        on_progress: Progress | None = None,
    ) -> Result:
        """Denoise an H x W or H x W x C image. Any C but 3 is taken as that many gray planes.

        Without `sigma` the noise is measured. Pixels where the H x W mask `hidden` is true are
        left as they are and affect no others. `on_progress` gets the share done, up to 1.
        """
        array = checked_image(image)
        sigma = None if sigma is None else _checked_amount("sigma", sigma)
        strength = _checked_amount("strength", strength)
        if hidden is not None and (hidden.shape != array.shape[:2] or hidden.dtype != bool):
            raise ImgdenoiseError(f"hidden must be a boolean mask of shape {array.shape[:2]}")
        out = np.empty(array.shape, array.dtype)
        original, target = np.atleast_3d(array, out)
        source = _without_hidden(original, hidden)
        channels = source.shape[2]
        parts = [slice(0, 3)] if channels == 3 else [slice(c, c + 1) for c in range(channels)]
        results = [
            self._run_picture(
                source[..., part],
                target[..., part],
                sigma,
                strength,
                hidden,
                _part_of(on_progress, index, len(parts)),
            )
            for index, part in enumerate(parts)
        ]
        if hidden is not None:
            copy_pixels(target, original, where=hidden)
        middle = sorted(results, key=lambda result: result.sigma)[len(results) // 2]
        return replace(middle, image=out)

    def _run_picture(
        self,
        image: NDArray[Any],
        out: NDArray[Any],
        given: float | None,
        strength: float,
        hidden: NDArray[np.bool_] | None,
        on_progress: Progress,
    ) -> Result:
        """Denoise one gray or colour picture. Noise levels here are in the image's own units."""
        if image.shape[2] == 3 and _is_gray(image):
            image = image[..., :1]
        height, width, channels = image.shape
        unit = full_range(image.dtype) / 255
        extent = measure_extent(image)
        measured = estimate_noise(image, hidden, quick=given is not None)
        noise = measured or Estimate("white", 0.0, 0.0)
        if given is not None:
            # No noise is wider than the values that hold it.
            possible = min(given * unit, extent.most - extent.least)
            noise = Estimate("white", possible, possible)
        levels = choose_levels(image.dtype, extent, noise.sigma)

        def plan(model: LoadedModel, levels: Levels, sigma: float, share: float) -> Pass:
            fitted = _fit_to_weights(levels, sigma, model.info)
            engine = self._engine(model, height * width)
            return Pass(engine, model.info, extent, fitted, sigma / fitted.span, share)

        # Of a model's files, the catalog prefers blind weights to those of another level.
        model = self._load(self._model, channels, 255 * noise.sigma / levels.span, noise.kind)
        lacks_camera_weights = noise.kind == "camera" and model.info.noise == "white"
        borrows = lacks_camera_weights and self._model == BORROWS_CAMERA_WEIGHTS
        if borrows:
            model = self._load(None, channels, None, noise.kind)
        info = model.info
        if info.noise == "pairs":
            # As the pairs were in training, where they always counted as clipped.
            levels = replace(training_levels(image.dtype, extent), clipped=True)
        sigma = noise.sigma if info.noise == "white" else noise.rough
        if info.channels > channels and _follows_sigma(info):
            # Repeated in three channels, the noise does not average out as independent noise would.
            sigma *= math.sqrt(3)
        more = max(strength - 1, 0)
        raised = sigma * (1 + more) if _follows_sigma(info) else sigma
        passes = [plan(model, levels, raised, min(strength, 1))]
        if noise.kind == info.noise == "white" and not _handles_clipping(passes[0], levels):
            passes[0] = replace(passes[0], clipped_sigma=noise.sigma / passes[0].levels.span)
        if more and not _follows_sigma(info):
            smoother = self._load(None, channels, None, "white")
            passes.append(plan(smoother, replace(levels, clipped=False), sigma * more, 1))

        if sigma and strength:
            for index, step in enumerate(passes):
                source = out[..., :channels].copy() if index else image
                step.run(source, out, hidden, self._tile, _part_of(on_progress, index, len(passes)))
        else:
            copy_pixels(out, image)
            on_progress(1.0)

        doubt = _doubt(measured, given, unit)
        notes = [
            doubt,
            f"{self._model} has no camera weights, so {model.file} was used" if borrows else None,
            _weights_note(model, channels, noise.kind, levels.span / passes[0].levels.span),
        ]
        engine = passes[0].engine
        return Result(
            image=out,
            model=info.model,
            weights=model.file,
            sigma=noise.sigma / unit if given is None else given,
            noise=noise.kind,
            engine=engine.name,
            device=engine.device,
            precision=engine.precision_at(passes[0].sigma),
            notes=[note for note in notes if note],
            doubt=doubt,
        )

    def _engine(self, model: LoadedModel, pixels: int) -> Engine:
        if self._ensemble:
            return Ensemble(model.engine_for(pixels * len(ORIENTATIONS)))
        return model.engine_for(pixels)

    def _load(
        self, model: str | Path | None, channels: int, sigma: float | None, noise: NoiseKind
    ) -> LoadedModel:
        path = catalog.resolve(
            model, channels, sigma, noise, hub=self._hub, on_progress=self._on_download
        )
        return engine_cache.load(path, self._settings)


def checked_image(image: ArrayLike) -> NDArray[Any]:
    array = np.asarray(image)
    if array.dtype.kind not in "uif":
        raise ImgdenoiseError(f"an image must hold integers or floats, not {array.dtype}")
    if array.ndim not in (2, 3) or array.size == 0:
        raise ImgdenoiseError(f"an image must be H x W or H x W x C, not of shape {array.shape}")
    if array.ndim == 3 and array.shape[0] in (1, 3, 4) and array.shape[2] > 16:
        raise ImgdenoiseError(f"channels must come last, and shape {array.shape} has them first")
    return array


def _checked_amount(name: str, value: float) -> float:
    if not isinstance(value, int | float | np.integer | np.floating) or not 0 <= value < math.inf:
        raise ImgdenoiseError(f"{name} must be a number from 0 up, not {value!r}")
    return float(value)


def _is_gray(image: NDArray[Any]) -> bool:
    # Colour nearly always shows in a few scattered pixels, which saves reading them all.
    sparse = image[:: max(1, len(image) // 8), :: max(1, image.shape[1] // 8)]
    return all(
        np.array_equal(part[..., 0], part[..., channel], equal_nan=image.dtype.kind == "f")
        for part in (sparse, *(image[rows] for rows in strips(image)))
        for channel in (1, 2)
    )


def _without_hidden(image: NDArray[Any], hidden: NDArray[np.bool_] | None) -> NDArray[Any]:
    """Overwrite what is hidden with a visible pixel, so that it sways no measurement."""
    if hidden is None:
        return image
    covered = np.empty(image.shape, image.dtype)
    copy_pixels(covered, image)
    copy_pixels(covered, image[np.unravel_index(hidden.argmin(), hidden.shape)], where=hidden)
    return covered


def _follows_sigma(info: ModelInfo) -> bool:
    """Whether a higher sigma removes more. Blind and camera weights judge the noise themselves."""
    return info.noise == "white" and (info.takes_sigma or info.sigma[0] == info.sigma[1])


def _handles_clipping(step: Pass, levels: Levels) -> bool:
    """Whether telling the network of clipping works better than undoing it first."""
    cuts_in_place = step.levels == levels
    suits = step.info.channels == 1 or 255 * step.sigma > HEAVY_COLOUR_SIGMA
    return step.info.takes_sigma and cuts_in_place and suits


def _fit_to_weights(levels: Levels, sigma: float, info: ModelInfo) -> Levels:
    """Change the contrast until the noise is of a level that the weights were trained on."""
    if sigma == 0:
        return levels
    lowest, highest = info.sigma
    wanted = min(max(255 * sigma / levels.span, lowest), highest)
    return levels.with_span(255 * sigma / wanted)


def _doubt(measured: Estimate | None, given: float | None, unit: float) -> str | None:
    if measured is None:
        return "too few pixels to measure the noise: give a sigma" if given is None else None
    least, most = PLAUSIBLE_SIGMA[measured.kind]
    if not given or least * measured.sigma <= given * unit <= most * measured.sigma:
        return None
    return (
        f"sigma {given:.4g} was given, but the image measures as {measured.kind} noise of about "
        f"{measured.sigma / unit:.4g}: leave sigma out to use that"
    )


def _weights_note(model: LoadedModel, channels: int, noise: NoiseKind, gain: float) -> str | None:
    """How the weights differ from what the picture called for."""
    info = model.info
    lowest, highest = info.sigma
    trained = f"sigma {lowest:g}" + (f" to {highest:g}" if highest > lowest else "")
    remarks = []
    if gain != 1:
        remarks.append(f"is for {trained}, so the image was scaled by {gain:.3g} to suit it")
    elif info.noise == "white" and not _follows_sigma(info):
        remarks.append(f"is blind, for {trained}")
    if noise == "camera" and info.noise == "white":
        remarks.append("knows only white noise, so the default model will remove more")
    if info.channels < channels:
        remarks.append("is for gray images, so it took each channel alone")
    if info.channels > channels:
        remarks.append("is for colour images, so gray weights may remove more")
    return f"{model.file} {'; it '.join(remarks)}" if remarks else None


def _part_of(on_progress: Progress | None, index: int, count: int) -> Progress:
    return (lambda done: on_progress((index + done) / count)) if on_progress else lambda _: None
