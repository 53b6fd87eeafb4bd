"""imgdenoise train"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer
from typer import Option

from imgdenoise.choices import Device, RecipeName
from imgdenoise.cli.console import printable, stderr, stdout
from imgdenoise.errors import ImgdenoiseError

if TYPE_CHECKING:
    from imgdenoise.training.history import Row


def _tuning(text: str) -> Any:
    return Option(help=text, rich_help_panel="Tuning")


def train(
    data: Annotated[list[Path], typer.Argument(help="Images, or folders of them.")],
    output: Annotated[Path, Option("--output", "-o", help="The weight file, NAME.safetensors.")],
    model: Annotated[
        str | None, Option(help="unet (the default), unet-large, dilated, elu-tv or dncnn.")
    ] = None,
    sigma: Annotated[
        str | None, Option(help="One level of white noise, 25, or a range, 0-75.")
    ] = None,
    gray: Annotated[bool, Option("--gray", help="Train for gray images.")] = False,
    noise: Annotated[
        Literal["white", "camera"], Option(help="The noise to add to the clean images.")
    ] = "white",
    pairs: Annotated[
        Path | None,
        Option(help="DATA is noisy, and this folder has a clean or second shot of each image."),
    ] = None,
    init: Annotated[str | None, Option(help="Fine-tune this model or weight file.")] = None,
    teacher: Annotated[
        str | None, Option(help="Learn to give this model's or weight file's results.")
    ] = None,
    minutes: Annotated[float | None, Option(help="How long to train; 10 by default.")] = None,
    steps: Annotated[int | None, Option(help="Train this many steps instead.")] = None,
    recipe: Annotated[RecipeName, Option(help="Ours, or the model's paper's.")] = "fast",
    device: Annotated[Device, Option(help="Where to train.")] = "auto",
    resume: Annotated[bool, Option("--resume", help="Go on with this run's checkpoint.")] = False,
    overwrite: Annotated[bool, Option("--overwrite", help="Replace the output.")] = False,
    batch: Annotated[int | None, _tuning("Patches per step, in each process.")] = None,
    patch: Annotated[int | None, _tuning("The side of a patch.")] = None,
    rate: Annotated[float | None, _tuning("The highest learning rate.")] = None,
    weight_decay: Annotated[float | None, _tuning("The weight decay.")] = None,
    tv: Annotated[float | None, _tuning("A fixed weight for total variation.")] = None,
    scales: Annotated[str, _tuning("Sizes to use each image at, as in 1,0.7.")] = "1",
    settings: Annotated[
        list[str] | None,
        Option("--set", help="A network argument, as in int8=all.", rich_help_panel="Tuning"),
    ] = None,
    seed: Annotated[int, _tuning("Seeds the first weights, the patches and the noise.")] = 0,
    compiled: Annotated[
        bool,
        Option("--compile", help="Compile first: faster in a long run.", rich_help_panel="Tuning"),
    ] = False,
) -> None:
    """Train a model on your own images."""
    from imgdenoise.training.job import Job

    levels = _numbers("--sigma", sigma, "-") if sigma else None
    if levels and len(levels) > 2:
        raise ImgdenoiseError(f"--sigma takes a level or a range, as in 25 or 0-75, not {sigma}")
    job = Job(
        data=data,
        output=output,
        model=model,
        gray=gray,
        sigma=(levels[0], levels[-1]) if levels else None,
        noise=noise,
        pairs=pairs,
        init=init,
        teacher=teacher,
        set=dict(map(_setting, settings or [])),
        recipe=recipe,
        minutes=minutes,
        steps=steps,
        batch=batch,
        patch=patch,
        rate=rate,
        weight_decay=weight_decay,
        tv=tv,
        scales=_numbers("--scales", scales, ","),
        seed=seed,
    )

    from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeRemainingColumn

    from imgdenoise.training import loop

    columns = ("{task.description}", BarColumn(), TaskProgressColumn(), TimeRemainingColumn())
    with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as bar:
        task = bar.add_task("Reading images", total=None)
        shown: Row | None = None

        def show(share: float, latest: "Row | None") -> None:
            nonlocal shown
            bar.update(task, description="Training", completed=share, total=1)
            if latest and latest is not shown:
                shown = latest
                stderr.print(
                    f"step {latest.step}, {latest.seconds:.0f} s: "
                    f"validation PSNR {latest.validation_psnr:.2f} dB"
                )

        stage = loop.train(
            job,
            device,
            compiled=compiled,
            resume=resume,
            overwrite=overwrite,
            note=lambda message: stderr.print(printable(message)),
            on_progress=show,
        )
    if stage:
        stdout.print(
            printable(
                f"Wrote {output}: {stage.steps} steps in {stage.seconds:.0f} s on {stage.device}, "
                f"validation PSNR {stage.validation_psnr:.2f} dB"
            )
        )


def _numbers(flag: str, text: str, separator: str) -> tuple[float, ...]:
    try:
        return tuple(float(part) for part in text.split(separator))
    except ValueError:
        raise ImgdenoiseError(f"{flag} takes numbers joined by '{separator}', not {text}") from None


def _setting(text: str) -> tuple[str, Any]:
    key, separator, value = text.partition("=")
    if not separator:
        raise ImgdenoiseError(f"--set takes NAME=VALUE, not {text}")
    try:
        return key, json.loads(value)
    except ValueError:
        return key, value
