"""Several models on several data sets, beside the published figures."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from itertools import count
from pathlib import Path

from imgdenoise.bench import published
from imgdenoise.bench.datasets import DataSet, stored_like
from imgdenoise.bench.quality import Protocol, Score, inputs, score
from imgdenoise.bench.report import Report, Table, cell
from imgdenoise.denoiser import Denoiser
from imgdenoise.images.picture import Pixels

NOISE_NOTES = {
    "unclipped": "The papers' protocol: Gaussian noise, neither clipped nor rounded.",
    "clipped": "Gaussian noise, clipped and rounded as in a file.",
    "pairs": "Each noisy image is scored against its clean reference.",
}


def compare(
    data_sets: Sequence[DataSet],
    denoisers: Mapping[str, Denoiser],
    sigmas: Sequence[float] | None,
    protocol: Protocol,
    on_progress: Callable[[float], None] = lambda _: None,
) -> Report:
    """Without `sigmas`, pairs have their noise measured and other sets get the papers' levels."""

    def levels(data: DataSet) -> Sequence[float | None]:
        return sigmas or ([None] if data.has_pairs else published.SIGMAS)

    total = len(denoisers) * sum(data.count * len(levels(data)) for data in data_sets)
    done = count(1)
    report = Report()
    for data in data_sets:
        scores = []
        for sigma in levels(data):
            results = [
                score(data, *model, sigma, protocol, lambda: on_progress(next(done) / total))
                for model in denoisers.items()
            ]
            scores += [result for result, _ in results]
            report.sheet_rows.append(_panels(data, sigma, protocol, results))
        report.records += map(asdict, scores)
        report.tables.append(_score_table(data, scores, protocol))
        if data.published and not data.has_pairs:
            report.tables.append(_published_table(data, data.published, scores))
    return report


def _panels(
    data: DataSet, sigma: float | None, protocol: Protocol, results: list[tuple[Score, Pixels]]
) -> list[tuple[str, Pixels]]:
    case, noisy = next(inputs(data, sigma, protocol))
    level = "" if data.has_pairs else f", sigma {sigma:g}"
    noisy_psnr = results[0][0].images[0].noisy_psnr
    return [
        (f"noisy{level} / {noisy_psnr:.2f} dB", stored_like(noisy, case.clean)),
        *((f"{Path(s.model).name} / {s.images[0].psnr:.2f} dB", image) for s, image in results),
        (f"clean: {case.name}", case.clean),
    ]


def _score_table(data: DataSet, scores: list[Score], protocol: Protocol) -> Table:
    rows = [
        [
            Path(s.model).name,
            "auto" if s.sigma is None else f"{s.sigma:g}",
            cell(s.noisy_psnr, ".2f"),
            cell(s.psnr, ".2f"),
            cell(s.ssim, ".4f"),
            cell(s.seconds * 1000, ",.0f", " ms"),
            " ".join(Path(name).stem for name in s.weights),
        ]
        for s in scores
    ]
    notes = [NOISE_NOTES[scores[0].noise]]
    if protocol.auto_sigma:
        notes.append("The models were not told sigma.")
    if protocol.ensemble:
        notes.append("Each result is the mean over the eight flips and rotations.")
    engines = ", ".join(sorted({engine for s in scores for engine in s.engines}))
    notes.append(f"Means per image, PSNR in dB, on {engines}.")
    return Table(
        f"{data.path}: {data.count} {'image' if data.count == 1 else 'images'}",
        ["Model", "Sigma", "Noisy", "PSNR", "SSIM", "Time", "Weights"],
        rows,
        notes,
    )


def _published_table(data: DataSet, known: published.PublishedSet, scores: list[Score]) -> Table:
    rows = [
        [f"{method} (published)", *(cell(psnr, ".2f") for psnr in figures)]
        for method, figures in known.psnr.items()
    ]
    measured = {(s.model, s.sigma): s.psnr for s in scores}
    for model in dict.fromkeys(s.model for s in scores):
        figures = [cell(measured.get((model, sigma)), ".2f") for sigma in published.SIGMAS]
        rows.append([f"{Path(model).name} (measured)", *figures])
    notes = [f"Published figures are from {known.source}."]
    if not data.is_published:
        notes.append(f"Not comparable: these are not the {known.images} images of {known.name}.")
    if scores[0].noise == "clipped":
        notes.append("Not comparable: the published figures are for unclipped noise.")
    if scores[0].ensemble:
        notes.append("Not comparable: the published figures are of one pass, not an ensemble.")
    columns = ["Method", *(f"Sigma {sigma}" for sigma in published.SIGMAS)]
    return Table(f"{known.name}: PSNR in dB", columns, rows, notes)
