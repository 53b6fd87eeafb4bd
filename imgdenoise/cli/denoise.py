"""`imgdenoise denoise`: files, folders or standard input, to denoised files."""

import atexit
import gc
import math
import os
import re
import sys
import warnings
from pathlib import Path
from typing import Annotated

import typer

from imgdenoise.choices import Device, EngineName, Precision
from imgdenoise.errors import ImgdenoiseError

NOISE, FILES, ENGINE = "Noise", "Files", "Model and hardware"


def _amount(value: float | None) -> float | None:
    if value is not None and not 0 <= value < math.inf:
        raise typer.BadParameter(f"{value:g} is not a number from 0 up")
    return value


def denoise(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            metavar="INPUT...", readable=False, help="Images, folders, or - for standard input."
        ),
    ],
    output: Annotated[
        str | None,
        typer.Option(
            "--output",
            "-o",
            metavar="PATH",
            help="A file, a folder, or - for standard output. Default: NAME_denoised, beside it.",
            rich_help_panel=FILES,
        ),
    ] = None,
    sigma: Annotated[
        float | None,
        typer.Option(
            callback=_amount,
            help="The standard deviation of white noise, where 255 is the full range. "
            "Default: measure the noise.",
            rich_help_panel=NOISE,
        ),
    ] = None,
    file_units: Annotated[
        bool,
        typer.Option(
            "--file-units", help="Take --sigma in the file's own units.", rich_help_panel=NOISE
        ),
    ] = False,
    strength: Annotated[
        float,
        typer.Option(
            callback=_amount,
            help="0 changes nothing; above 1 removes more than the noise.",
            rich_help_panel=NOISE,
        ),
    ] = 1.0,
    ensemble: Annotated[
        bool,
        typer.Option(
            "--ensemble",
            help="Average over the eight flips and rotations: a little cleaner, 8 times as slow.",
            rich_help_panel=NOISE,
        ),
    ] = False,
    recursive: Annotated[
        bool,
        typer.Option("--recursive", "-r", help="Look in subfolders too.", rich_help_panel=FILES),
    ] = False,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="png, jpeg, tiff, webp, bmp, avif, heic or pnm. Default: the input's.",
            rich_help_panel=FILES,
        ),
    ] = None,
    quality: Annotated[
        int | None,
        typer.Option(
            min=1, max=100, help="For lossy formats. JPEG's default is 95.", rich_help_panel=FILES
        ),
    ] = None,
    overwrite: Annotated[
        bool,
        typer.Option(
            "--overwrite", help="Replace outputs that exist, never inputs.", rich_help_panel=FILES
        ),
    ] = False,
    max_pixels: Annotated[
        str,
        typer.Option(
            metavar="N",
            help="Refuse a file with more pixels than this, such as 2000000, 800M or 2G.",
            rich_help_panel=FILES,
        ),
    ] = "500M",
    shard: Annotated[
        str,
        typer.Option(metavar="K/N", help="Do only part K of N, from 1.", rich_help_panel=FILES),
    ] = "1/1",
    reference: Annotated[
        Path | None,
        typer.Option(
            metavar="CLEAN",
            readable=False,
            help="Report PSNR and SSIM against this file or folder.",
        ),
    ] = None,
    compare: Annotated[
        bool, typer.Option("--compare", help="Also write a before/after sheet with a zoomed crop.")
    ] = False,
    as_json: Annotated[
        bool, typer.Option("--json", help="Report each file as one line of JSON.")
    ] = False,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="NAME|PATH",
            help="A name from `imgdenoise models`, a weight file or an hf:// address. "
            "Default: unet.",
            rich_help_panel=ENGINE,
        ),
    ] = None,
    hub: Annotated[
        str | None,
        typer.Option(
            metavar="OWNER/REPO[@REVISION]",
            envvar="IMGDENOISE_HUB",
            help="A Hugging Face repository of weights.",
            rich_help_panel=ENGINE,
        ),
    ] = None,
    device: Annotated[
        Device,
        typer.Option(help="auto takes a GPU where it repays its start-up.", rich_help_panel=ENGINE),
    ] = "auto",
    precision: Annotated[
        Precision,
        typer.Option(help="auto is the fastest that keeps the quality.", rich_help_panel=ENGINE),
    ] = "auto",
    engine: Annotated[
        EngineName,
        typer.Option(help="auto is OpenVINO on a CPU and torch on a GPU.", rich_help_panel=ENGINE),
    ] = "auto",
    tile: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="The side of the area that each tile contributes. Default: automatic.",
            rich_help_panel=ENGINE,
        ),
    ] = None,
) -> None:
    """Remove the noise from images, and change nothing else."""
    _trim_start_and_exit()
    from imgdenoise import batch
    from imgdenoise.cli.denoise_report import Report
    from imgdenoise.denoiser import Denoiser
    from imgdenoise.images import formats

    if file_units and sigma is None:
        raise ImgdenoiseError("--file-units says how to read --sigma: give a sigma too")
    settings = batch.Settings(sigma, file_units, strength, quality, overwrite, _pixels(max_pixels))
    planned = batch.plan(
        inputs,
        output,
        format=formats.named(format) if format else None,
        recursive=recursive,
        reference=reference,
        compare=compare,
        shard=_shard(shard),
    )
    jobs = [item for item in planned if isinstance(item, batch.Job)]
    piped = any(job.output == batch.STREAM for job in jobs)
    if piped and sys.stdout.isatty():
        raise ImgdenoiseError("will not write an image to the terminal: redirect it, or give -o")
    # Pillow warns of flaws in metadata that is copied as it is.
    warnings.filterwarnings("ignore", module=r"PIL\.")

    with Report(jobs, as_json=as_json, piped=piped) as report:
        denoiser = Denoiser(
            model,
            device=device,
            precision=precision,
            engine=engine,
            tile=tile,
            ensemble=ensemble,
            hub=hub,
            on_download=report.download,
        )
        for record in batch.run(planned, denoiser, settings, report.progress):
            report.add(record)
    if len(planned) != 1 or inputs[0].is_dir():
        report.summarise()
    if report.counts["failed"]:
        raise typer.Exit(1)


def _trim_start_and_exit() -> None:
    # numpy's own threads take time to start, and then spin on the cores that the network needs.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Spares Python a last search for garbage among everything that was imported.
    atexit.register(gc.freeze)


def _pixels(text: str) -> int:
    match = re.fullmatch(
        r"(\d+(?:\.\d+)?(?:e\d\d?)?)([KMG]?)P?", text.replace("_", ""), re.IGNORECASE
    )
    if not match:
        raise ImgdenoiseError(f"--max-pixels takes a count such as 2000000 or 800M, not {text!r}")
    return round(float(match[1]) * {"": 1, "K": 1e3, "M": 1e6, "G": 1e9}[match[2].upper()])


def _shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"(\d+)/(\d+)", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise ImgdenoiseError(f"--shard takes K/N with K from 1 to N, such as 2/8, not {text!r}")
    return int(match[1]), int(match[2])
