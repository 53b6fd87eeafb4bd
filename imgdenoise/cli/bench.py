"""`imgdenoise bench`: quality and cost, beside the papers' figures."""

from pathlib import Path
from typing import Annotated, Any

from typer import Option

from imgdenoise.choices import Device, EngineName, Precision
from imgdenoise.cli import reports
from imgdenoise.cli.console import stderr
from imgdenoise.cli.measuring import Models, check_outputs, checked_sigma, model_names
from imgdenoise.errors import ImgdenoiseError


def _output(flag: str, text: str) -> Any:
    return Option(flag, help=text, rich_help_panel="Output")


def bench(
    data: Annotated[
        list[Path] | None,
        Option(help="A folder of clean images or of pairs, or one image. May be repeated."),
    ] = None,
    model: Models = None,
    sigma: Annotated[str | None, Option(help="Noise levels; 15,25,50 by default.")] = None,
    pairs: Annotated[
        Path | None, Option(help="--data is noisy, and this folder has the clean images.")
    ] = None,
    clipped: Annotated[
        bool, Option("--clipped", help="Clip and round the noisy image, as a file holds it.")
    ] = False,
    auto_sigma: Annotated[
        bool, Option("--auto-sigma", help="Do not tell the models the noise level.")
    ] = False,
    ensemble: Annotated[
        bool, Option("--ensemble", help="Average over the eight flips and rotations.")
    ] = False,
    gray: Annotated[bool, Option("--gray", help="Convert colour images to gray.")] = False,
    ssim: Annotated[bool, Option(help="Measure SSIM as well as PSNR.")] = True,
    seed: Annotated[int, Option(min=0, help="Seeds the noise.")] = 0,
    asm: Annotated[
        bool, Option("--asm", help="Run the ELU paper's Table 1 on --data instead.")
    ] = False,
    device: Annotated[Device, Option(help="Where to run.")] = "auto",
    precision: Annotated[Precision, Option(help="The networks' arithmetic.")] = "auto",
    engine: Annotated[EngineName, Option(help="What runs the networks.")] = "auto",
    json: Annotated[Path | None, _output("--json", "Write every figure to this file.")] = None,
    markdown: Annotated[Path | None, _output("--markdown", "Write the tables.")] = None,
    sheet: Annotated[Path | None, _output("--sheet", "Write a comparison sheet, as PNG.")] = None,
    overwrite: Annotated[bool, _output("--overwrite", "Replace existing outputs.")] = False,
) -> None:
    """Measure quality and speed. With no --data, print the dilated paper's Tables II and III."""
    sigmas = None if sigma is None else _sigmas(sigma)
    if not data and (sigmas or pairs or gray or asm or ensemble):
        raise ImgdenoiseError("--sigma, --pairs, --gray, --ensemble and --asm need --data")
    if pairs and data and len(data) > 1:
        raise ImgdenoiseError("--pairs goes with a single --data")
    if asm and (model or sheet or clipped or auto_sigma or ensemble):
        raise ImgdenoiseError(
            "--asm takes no --model, --sheet, --clipped, --auto-sigma or --ensemble"
        )
    if sheet and sheet.suffix.lower() != ".png":
        raise ImgdenoiseError(f"the sheet's name must end in .png, unlike {sheet}")

    from rich.progress import Progress

    from imgdenoise import catalog
    from imgdenoise.bench.datasets import open_data_set
    from imgdenoise.bench.quality import Protocol
    from imgdenoise.denoiser import Denoiser

    names = model_names(model) or ([catalog.DEFAULT_MODEL] if data else _all_models())
    data_sets = [open_data_set(path, gray, pairs) for path in data or []]
    images = [file for data_set in data_sets for pair in data_set.files for file in pair]
    check_outputs([json, markdown, sheet], [*images, *map(Path, names)], overwrite)
    denoisers = {
        n: Denoiser(n, device=device, precision=precision, engine=engine, ensemble=ensemble)
        for n in names
    }
    protocol = Protocol(clipped, auto_sigma, seed, ssim, ensemble)

    with Progress(console=stderr, transient=True, disable=not stderr.is_terminal) as bar:
        task = bar.add_task("Measuring", total=None)

        def on_progress(done: float) -> None:
            bar.update(task, completed=done, total=1)

        if asm:
            from imgdenoise.bench.asm import compare_activations

            report = compare_activations(data_sets, sigmas, seed, on_progress)
        elif data:
            from imgdenoise.bench.comparison import compare

            report = compare(data_sets, denoisers, sigmas, protocol, on_progress)
        else:
            from imgdenoise.bench.cost import measure_costs

            report = measure_costs(denoisers, device, protocol, on_progress)

    for table in report.tables:
        reports.show(table)
    if json:
        reports.write_json(report, json)
    if markdown:
        reports.write_markdown(report, markdown)
    if sheet:
        reports.write_sheet(report, sheet)


def _all_models() -> list[str]:
    from imgdenoise import catalog

    return list(dict.fromkeys(entry.model for entry in catalog.entries()))


def _sigmas(text: str) -> list[float]:
    try:
        return list(dict.fromkeys(checked_sigma(float(part)) for part in text.split(",")))
    except ValueError:
        raise ImgdenoiseError(f"--sigma takes levels as in 15,25,50, not {text!r}") from None
