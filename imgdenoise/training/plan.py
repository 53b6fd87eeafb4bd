"""Settle what a job leaves open: the network, its starting weights and the recipe."""

import math
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from imgdenoise import catalog, models, weightfile
from imgdenoise.errors import ImgdenoiseError
from imgdenoise.noise import BLOCK
from imgdenoise.training import examples
from imgdenoise.training.job import DEFAULT_MINUTES, Job
from imgdenoise.training.recipes import Recipe, recipe_for
from imgdenoise.weightfile import NoiseKind, Stage, Weights

FULL_SIGMA_RANGE = (0.0, 75.0)
PAPERS_BLIND_RANGE = (0.0, 55.0)
VALIDATION_SIGMA = 25.0
OVERSTATED_SHARE = 0.06
# Trained weights are undone by the rate that suits random ones.
FINE_TUNING_RATE_FACTOR = 0.1


@dataclass(frozen=True)
class Plan:
    model: str
    network: models.Network
    teacher: models.Network | None
    earlier_stages: list[Stage]
    noise: NoiseKind
    sigma: tuple[float, float]
    recipe: Recipe
    steps: int | None
    seconds: float

    def progress(self, step: int, seconds: float) -> float:
        return min(step / self.steps if self.steps else seconds / self.seconds, 1.0)

    def training_examples(self, patches: Tensor) -> examples.Examples:
        if self.noise == "white":
            skew, clipped_share = self.recipe.sigma_skew, self.recipe.clipped_share
            made = examples.with_white_noise(patches, self.sigma, skew, clipped_share)
            if self.network.takes_sigma:
                return examples.with_some_overstated(made, OVERSTATED_SHARE)
            return made
        if self.noise == "camera":
            return examples.with_camera_noise(patches)
        return examples.from_pairs(patches)

    def validation_examples(self, image: Tensor) -> examples.Examples:
        if self.noise != "white":
            return self.training_examples(image)
        sigma = min(max(VALIDATION_SIGMA, self.sigma[0]), self.sigma[1])
        return examples.with_white_noise(image, (sigma, sigma), 1.0, 0.0)


def make_plan(job: Job, device: torch.device, resumed: dict[str, Any] | None = None) -> Plan:
    """`resumed` has the arguments of a checkpoint's network, which the caller then fills."""
    noise: NoiseKind = "pairs" if job.pairs else job.noise
    start = _starting_weights(job, noise)
    model = job.model or (start.info.model if start else "unet")
    channels = 1 if job.gray else start.info.channels if start else 3
    torch.manual_seed(job.seed)
    if resumed is not None:
        network = models.rebuild(model, channels, resumed)
    elif start:
        growth = models.GROWTH.get((start.info.model, model), {})
        network = models.rebuild(model, channels, start.info.arguments | growth | job.set)
        _copy_weights(start, network)
    else:
        network = models.build(model, channels, **job.set)
        if job.recipe == "fast":
            network.start_near_identity()

    recipe = recipe_for(model, channels, job.recipe, device.type != "cpu")
    if start and recipe.name == "fast":
        recipe = replace(recipe, rate=recipe.rate * FINE_TUNING_RATE_FACTOR)
    chosen: dict[str, Any] = {
        name: getattr(job, name) for name in ("batch", "patch", "rate", "weight_decay")
    } | {"tv": None if job.tv is None else (job.tv, job.tv)}
    recipe = replace(recipe, **{name: value for name, value in chosen.items() if value is not None})
    sigma = job.sigma or (FULL_SIGMA_RANGE if network.takes_sigma else PAPERS_BLIND_RANGE)
    teacher = _teacher(job.teacher, channels, sigma, noise) if job.teacher else None
    multiple = math.lcm(
        network.stride, teacher.stride if teacher else 1, 1 if noise == "white" else BLOCK
    )
    if recipe.patch % multiple:
        raise ImgdenoiseError(f"--patch must be a multiple of {multiple} for this model and noise")

    return Plan(
        model=model,
        network=network,
        teacher=teacher,
        earlier_stages=start.info.training if start else [],
        noise=noise,
        sigma=sigma,
        recipe=recipe,
        steps=job.steps or (None if job.minutes else recipe.steps),
        seconds=60 * (job.minutes or DEFAULT_MINUTES),
    )


def _starting_weights(job: Job, noise: NoiseKind) -> Weights | None:
    if job.init is None:
        return None
    weights = _best_weights(job.init, 1 if job.gray else 3, job.sigma, noise)
    held = weights.info.model
    if job.model not in (None, held) and (held, job.model) not in models.GROWTH:
        raise ImgdenoiseError(f"--init {job.init} holds {held}, not {job.model}")
    return weights


def _teacher(
    name: str, channels: int, sigma: tuple[float, float], noise: NoiseKind
) -> models.Network:
    weights = _best_weights(name, channels, sigma, noise)
    info, (low, high) = weights.info, weights.info.sigma
    if info.channels != channels:
        raise ImgdenoiseError(f"--teacher {name} is for {info.channels} channels, not {channels}")
    if info.noise != noise:
        raise ImgdenoiseError(f"--teacher {name} is for {info.noise} noise, not {noise} noise")
    if noise == "white" and not low <= sigma[0] <= sigma[1] <= high:
        raise ImgdenoiseError(f"--teacher {name} knows only sigma {low:g} to {high:g}")
    return models.from_weights(weights)


def _best_weights(
    name: str, channels: int, sigma: tuple[float, float] | None, noise: NoiseKind
) -> Weights:
    level = sigma[0] if sigma and sigma[0] == sigma[1] else None
    kind: NoiseKind = "white" if noise == "white" else "camera"
    return weightfile.load(catalog.resolve(name, channels, level, kind))


def _copy_weights(weights: Weights, network: models.Network) -> None:
    tensors = models.tensors_of(weights)
    if weights.info.channels > network.channels:
        tensors = network.from_colour(tensors)
    misfit = ImgdenoiseError(
        "--set or --model changes the network's shape, so --init cannot fill it"
    )
    # Not strict: `--set` may add blocks, or add or drop each layer's int8 range.
    try:
        unused = network.load_state_dict(network.grown(tensors), strict=False).unexpected_keys
    except RuntimeError as error:
        raise misfit from error
    if weights.info.channels == network.channels and any(n.endswith(".weight") for n in unused):
        raise misfit
