"""The dilated paper's Tables II and III, measured on this machine."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from imgdenoise import catalog, models, sample, weightfile
from imgdenoise.bench import footprint, published
from imgdenoise.bench.comparison import compare
from imgdenoise.bench.datasets import open_data_set
from imgdenoise.bench.quality import Protocol
from imgdenoise.bench.report import MISSING, Report, Table, cell, colour_name
from imgdenoise.choices import Device
from imgdenoise.denoiser import Denoiser
from imgdenoise.engines.torch import torch_device
from imgdenoise.training.recipes import PAPER_EPOCHS, recipe_for
from imgdenoise.training.speed import measure_training
from imgdenoise.weightfile import ModelInfo

BASELINE = "dncnn"
# One step of the papers' 128 patches takes a CPU many seconds. A few keep its cores as busy.
CPU_BATCH = 4
CPU_STEPS, GPU_STEPS = 4, 20


@dataclass(frozen=True)
class Cost:
    model: str
    channels: int
    parameters: int
    multiply_adds: float  # per pixel
    training_bytes: int
    training_pixels_per_second: float
    training_hours: float | None  # projected to its paper's schedule, if it has a paper
    test_seconds: float
    psnr: float


def measure_costs(
    denoisers: Mapping[str, Denoiser],
    device: Device,
    protocol: Protocol,
    on_progress: Callable[[float], None] = lambda _: None,
) -> Report:
    infos = {
        (model, channels): info
        for channels in (1, 3)
        for model in denoisers
        # A weight file serves only one of the two.
        if (info := weightfile.read_info(catalog.resolve(model, channels, sample.SIGMA))).channels
        == channels
    }
    report = Report()
    costs: list[Cost] = []
    engines = set()
    for channels in dict.fromkeys(channels for _, channels in infos):
        chosen = {model: denoisers[model] for model in denoisers if (model, channels) in infos}
        photo = open_data_set(sample.CLEAN, gray=channels == 1)
        tested = compare([photo], chosen, [sample.SIGMA], protocol)
        report.sheet_rows += tested.sheet_rows
        for test in tested.records:
            model = test["model"]
            costs.append(
                _cost(model, infos[model, channels], device, test["seconds"], test["psnr"])
            )
            engines.update(test["engines"])
            on_progress(len(costs) / len(infos))
    report.records = [asdict(cost) for cost in costs]
    report.tables = [_size_table(costs), _time_table(costs, device, sorted(engines))]
    return report


def _cost(model: str, info: ModelInfo, device: Device, test_seconds: float, psnr: float) -> Cost:
    has_paper = info.model in PAPER_EPOCHS
    paper = recipe_for(info.model if has_paper else BASELINE, info.channels, "paper")
    on_cpu = torch_device(device).type == "cpu"
    speed = measure_training(
        info.model,
        info.channels,
        "paper" if has_paper else "fast",
        batch=CPU_BATCH if has_paper and on_cpu else None,
        steps=CPU_STEPS if on_cpu else GPU_STEPS,
        device=device,
    ).pixels_per_second
    assert paper.steps is not None
    network = models.rebuild(info.model, info.channels, info.arguments).to("meta")
    return Cost(
        model=Path(model).name,
        channels=info.channels,
        parameters=sum(parameter.numel() for parameter in network.parameters()),
        multiply_adds=footprint.multiply_adds_per_pixel(network),
        training_bytes=footprint.training_bytes(network, paper.batch, paper.patch),
        training_pixels_per_second=speed,
        training_hours=(
            paper.steps * paper.batch * paper.patch**2 / speed / 3600 if has_paper else None
        ),
        test_seconds=test_seconds,
        psnr=psnr,
    )


@dataclass(frozen=True)
class _Column:
    heading: str
    field: str
    spec: str
    scale: float = 1
    with_ratio: bool = True

    def cell(self, figures: object, baseline: object) -> str:
        value, base = (getattr(source, self.field, None) for source in (figures, baseline))
        if value is None:
            return MISSING
        ratio = f" ({value / base:.2f}x)" if base and self.with_ratio else ""
        return cell(value * self.scale, self.spec, ratio)


def _table(title: str, columns: list[_Column], costs: list[Cost], notes: list[str]) -> Table:
    measured: Mapping[tuple[str, int], object] = {(c.model, c.channels): c for c in costs}
    rows = [
        [
            f"{model} {colour_name(channels)}{label}",
            *(c.cell(source[model, channels], source.get((BASELINE, channels))) for c in columns),
        ]
        for model, channels in measured
        for label, source in (("", measured), (", paper", published.COSTS))
        if (model, channels) in source
    ]
    notes = ["In brackets: the ratio to DnCNN, ours to ours and the paper's to its own.", *notes]
    return Table(title, ["Model", *(column.heading for column in columns)], rows, notes)


def _size_table(costs: list[Cost]) -> Table:
    columns = [
        _Column("Parameters", "parameters", ",.0f"),
        _Column("Multiply-adds per pixel", "multiply_adds", ",.0f"),
        _Column("Training GB", "training_bytes", ".2f", 1e-9),
    ]
    note = (
        "Training GB: the peak of all tensors in a traced float32 step on the papers' 128 patches."
    )
    return _table("Table II: size", columns, costs, [note])


def _time_table(costs: list[Cost], device: Device, engines: list[str]) -> Table:
    columns = [
        _Column("Training Mpixel/s", "training_pixels_per_second", ".3f", 1e-6, with_ratio=False),
        _Column("Schedule hours", "training_hours", ",.1f"),
        _Column("Test seconds", "test_seconds", ".3f"),
        _Column("PSNR", "psnr", ".2f", with_ratio=False),
    ]
    notes = [
        f"Our hours are projected, from a few steps on {torch_device(device).type}, to the full "
        "schedule of each model's paper.",
        f"Our test is the bundled sample at sigma {sample.SIGMA}, on {', '.join(engines)}.",
        "The paper trained on a TITAN X, and tested a BSD68 image on a Core i7-6700HQ.",
    ]
    return _table("Table III: time", columns, costs, notes)
