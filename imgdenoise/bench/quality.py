"""Mean PSNR, SSIM and time of a denoiser on a data set."""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from imgdenoise.bench.datasets import Case, DataSet, stored_like
from imgdenoise.denoiser import Denoiser
from imgdenoise.images.picture import Pixels
from imgdenoise.metrics import psnr, ssim
from imgdenoise.noise import add_white_noise

# The untimed first run, which loads and compiles the weights, sees at most this much.
WARM_UP_SIDE = 512


@dataclass(frozen=True)
class Protocol:
    clipped: bool = False  # store the noisy image in the clean one's type, as a file holds it
    auto_sigma: bool = False  # keep the level from the denoiser, which must then measure it
    seed: int = 0
    ssim: bool = True
    ensemble: bool = False  # whether the denoisers average over orientations


@dataclass(frozen=True)
class ImageScore:
    name: str
    noisy_psnr: float
    psnr: float
    ssim: float | None
    seconds: float


@dataclass(frozen=True)
class Score:
    data: str
    model: str
    sigma: float | None  # None for pairs whose noise was measured
    noise: str  # unclipped, clipped or pairs
    ensemble: bool
    weights: list[str]
    engines: list[str]
    noisy_psnr: float
    psnr: float
    ssim: float | None
    seconds: float
    images: list[ImageScore]


def inputs(data: DataSet, sigma: float | None, protocol: Protocol) -> Iterator[tuple[Case, Pixels]]:
    """Each case with its noisy image, which is the same for every model and on every run."""
    for index, case in enumerate(data.cases()):
        noisy = case.noisy
        if noisy is None:
            assert sigma is not None
            noisy = add_white_noise(case.clean, sigma, (protocol.seed, index))
        yield case, stored_like(noisy, case.clean) if protocol.clipped else noisy


def score(
    data: DataSet,
    model: str,
    denoiser: Denoiser,
    sigma: float | None,
    protocol: Protocol,
    on_image: Callable[[], None] = lambda: None,
) -> tuple[Score, Pixels]:
    """Return the scores, and the first denoised image."""
    told = None if protocol.auto_sigma else sigma
    scores: list[ImageScore] = []
    weights, engines = set(), set()
    for case, noisy in inputs(data, sigma, protocol):
        if not scores:
            denoiser.run(noisy[:WARM_UP_SIDE, :WARM_UP_SIDE], told)
        start = time.perf_counter()
        result = denoiser.run(noisy, told)
        seconds = time.perf_counter() - start
        denoised = stored_like(result.image, case.clean)
        if not scores:
            first = denoised
        scores.append(
            ImageScore(
                case.name,
                psnr(noisy, stored_like(case.clean, noisy)),
                psnr(denoised, case.clean),
                ssim(denoised, case.clean) if protocol.ssim else None,
                seconds,
            )
        )
        weights.add(result.weights)
        engines.add(f"{result.engine} {result.device} {result.precision}")
        on_image()

    def mean(field: str) -> float:
        return statistics.fmean(getattr(image, field) for image in scores)

    total = Score(
        data=str(data.path),
        model=model,
        sigma=sigma,
        noise="pairs" if data.has_pairs else "clipped" if protocol.clipped else "unclipped",
        ensemble=protocol.ensemble,
        weights=sorted(weights),
        engines=sorted(engines),
        noisy_psnr=mean("noisy_psnr"),
        psnr=mean("psnr"),
        ssim=mean("ssim") if protocol.ssim else None,
        seconds=mean("seconds"),
        images=scores,
    )
    return total, first
