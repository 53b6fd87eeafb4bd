"""`imgdenoise rf`: receptive fields, as tables and as pictures."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from imgdenoise.cli import reports
from imgdenoise.cli.console import printable, stdout
from imgdenoise.cli.measuring import Models, check_outputs, checked_sigma, model_names
from imgdenoise.errors import ImgdenoiseError

PATCH_SIZE = 40  # the paper's gray patch
LARGEST_NUMBER = 100_000
MOST_LAYERS = 500
FIGURE_2_MODELS = ["dncnn", "dilated"]
FIGURE_2_LAYER = 10
FIGURE_2_SIGMA = 25
PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def _stack(text: str, **settings: Any) -> Any:
    return Option(help=text, rich_help_panel="Any stack: one number, or one per layer", **settings)


def _plot(text: str, *flag: str, **settings: Any) -> Any:
    return Option(*flag, help=text, rich_help_panel="Plot", **settings)


def rf(
    model: Models = None,
    kernel: Annotated[str | None, _stack("Kernel sizes; 3 by default.")] = None,
    dilations: Annotated[str | None, _stack("As in 1,2,2,1; 1 by default.")] = None,
    strides: Annotated[str | None, _stack("1 by default.")] = None,
    padding: Annotated[str | None, _stack("By default, what keeps the size at stride 1.")] = None,
    size: Annotated[
        int | None, _stack(f"The input's side; {PATCH_SIZE} by default.", min=1, max=LARGEST_NUMBER)
    ] = None,
    plot: Annotated[
        Path | None, _plot("Draw feature maps and effective fields to this PNG, SVG or PDF.")
    ] = None,
    image: Annotated[Path | None, _plot("A clean image; the bundled sample by default.")] = None,
    layer: Annotated[
        int | None, _plot(f"The feature map's layer; {FIGURE_2_LAYER} by default.", min=1)
    ] = None,
    sigma: Annotated[float | None, _plot(f"The noise to add; {FIGURE_2_SIGMA} by default.")] = None,
    gray: Annotated[bool, _plot("Convert the image to gray.", "--gray")] = False,
    overwrite: Annotated[bool, _plot("Replace an existing plot.", "--overwrite")] = False,
) -> None:
    """Show receptive fields. With no options, print the dilated paper's Table I."""
    names = model_names(model)
    is_stack = any(value is not None for value in (kernel, dilations, strides, padding, size))
    if is_stack and (names or plot):
        raise ImgdenoiseError("a stack of your own has no weights: leave out --model and --plot")
    if plot:
        level = FIGURE_2_SIGMA if sigma is None else checked_sigma(sigma)
        _draw(plot, names, image, gray, level, layer, overwrite)
    elif gray or any(value is not None for value in (image, layer, sigma)):
        raise ImgdenoiseError("--image, --layer, --sigma and --gray need --plot FILE")
    elif is_stack:
        _show_stack(kernel, dilations, strides, padding, size or PATCH_SIZE)
    else:
        from imgdenoise.bench.fields import model_table

        reports.show(model_table(names))


def _show_stack(
    kernel: str | None, dilations: str | None, strides: str | None, padding: str | None, size: int
) -> None:
    settings = [
        _numbers("--kernel", kernel, lowest=1) or [3],
        _numbers("--dilations", dilations, lowest=1) or [1],
        _numbers("--strides", strides, lowest=1) or [1],
        _numbers("--padding", padding, lowest=0),
    ]
    depth = max(map(len, settings))
    if any(1 < len(values) < depth for values in settings):
        raise ImgdenoiseError(f"the stack has {depth} layers: give each option 1 number or {depth}")
    if depth > MOST_LAYERS:
        raise ImgdenoiseError(f"a stack may have {MOST_LAYERS} layers, not {depth}")
    kernels, rates, steps, pads = (
        values * depth if len(values) == 1 else values for values in settings
    )
    pads = pads or [d * (k - 1) // 2 for k, d in zip(kernels, rates, strict=True)]

    from imgdenoise.bench.fields import stack_table
    from imgdenoise.models.receptive_field import Layer

    reports.show(stack_table(list(map(Layer, kernels, rates, steps, pads)), size))


def _numbers(flag: str, text: str | None, lowest: int) -> list[int]:
    if text is None:
        return []
    try:
        numbers = [int(part) for part in text.split(",")]
    except ValueError:
        numbers = []
    if not numbers or not all(lowest <= number <= LARGEST_NUMBER for number in numbers):
        raise ImgdenoiseError(
            f"{flag} takes whole numbers from {lowest} to {LARGEST_NUMBER:,}, joined by commas, "
            f"not {text!r}"
        )
    return numbers


def _draw(
    plot: Path,
    names: list[str],
    image: Path | None,
    gray: bool,
    sigma: float,
    layer: int | None,
    overwrite: bool,
) -> None:
    if plot.suffix.lower() not in PLOT_SUFFIXES:
        raise ImgdenoiseError(f"the plot's name must end in .png, .svg or .pdf, unlike {plot}")
    check_outputs([plot], [image], overwrite)

    from imgdenoise import sample
    from imgdenoise.atomic import atomic_path
    from imgdenoise.bench.field_plot import draw

    labelled = [(printable(Path(name).stem), name) for name in names or FIGURE_2_MODELS]
    figure = draw(labelled, image or sample.CLEAN, gray, sigma, layer or FIGURE_2_LAYER)
    with atomic_path(plot) as partial:
        figure.savefig(partial, format=plot.suffix[1:].lower())
    stdout.print(printable(f"Wrote {plot}"))
