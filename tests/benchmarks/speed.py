"""Speed ratios, as Markdown tables. Run it on an idle machine.

python tests/benchmarks/speed.py --peers FOLDER                # every part but `huge`
python tests/benchmarks/speed.py startup large --model unet    # only these
"""

import argparse
import statistics
import tempfile
from functools import cache, partial
from itertools import product
from pathlib import Path

import jobs
import numpy as np
from PIL import Image
from timing import in_turns, machine, run_python

from imgdenoise import sample
from imgdenoise.bench.report import Table, colour_name
from imgdenoise.cli.reports import markdown
from imgdenoise.engines import open_engine

PHOTO, SMALL, LARGE, HUGE = (1536, 1024), (481, 321), (4000, 3000), (12648, 9486)
FOLDER_IMAGES, FOLDER_SIDES = 200, (160, 800)
THUMBNAILS, THUMBNAIL_SIDES = 2000, (60, 160)
# The network's own speed is its best on any of these, in one piece and with no halo.
NETWORK_SIDES = (256, 512, 1024)


class Benchmarks:
    def __init__(self, options, scratch):
        self.model, self.peer_folder, self.rounds = options.model, options.peers, options.rounds
        self.scale, self.scratch = options.scale, scratch
        self.network_speed = cache(self._network_speed)

    def peers(self):
        size = self._scaled(PHOTO)
        ours = f"{self.model}, API"
        contenders = {
            ours: partial(jobs.api, self.model, size),
            f"{ours}, no sigma": partial(jobs.api, self.model, size, sigma=None),
        } | {
            f"{network} layers, {engine}": partial(
                jobs.peer_layers, self.peer_folder, network, engine, size
            )
            for network, engine in product(("FFDNet", "DnCNN"), ("OpenVINO", "torch"))
        }
        times = in_turns(contenders, self.rounds)
        rows = [[name, f"{t:.3f}", f"{t / times[ours]:.2f}"] for name, t in times.items()]
        return Table(f"Peers, {size[0]}x{size[1]} colour", ["", "Seconds", "Times ours"], rows)

    def papers(self):
        size, rows = self._scaled(SMALL), []
        for channels in (1, 3):
            contenders = {
                (model, job): partial(job, model, size, channels)
                for model, job in product(("dilated", "elu-tv"), (jobs.api, jobs.plain_torch))
            }
            for model in ("dncnn", self.model):
                contenders[model, jobs.api] = partial(jobs.api, model, size, channels)
            times = in_turns(contenders, self.rounds)
            for model in dict.fromkeys(model for model, _ in times):
                ours, plain = times[model, jobs.api], times.get((model, jobs.plain_torch))
                gain = [f"{plain:.3f}", f"{plain / ours:.2f}"] if plain else ["-", "-"]
                lead = f"{times['dncnn', jobs.api] / ours:.2f}"
                rows.append([f"{model} {colour_name(channels)}", f"{ours:.3f}", *gain, lead])
        columns = ["", "API, s", "Plain torch, s", "Lead over plain torch", "Lead over dncnn"]
        return Table(f"The papers' models, {size[0]}x{size[1]}", columns, rows)

    def startup(self):
        commands = {
            "import torch": ["-c", "import torch"],
            "denoise, 481x321 PNG": self._denoise(self._saved("small.png", SMALL)),
            "--help": ["-m", "imgdenoise", "--help"],
            "--version": ["-m", "imgdenoise", "--version"],
        }
        rounds = [[run_python(*c)[0] for c in commands.values()] for _ in range(self.rounds + 1)]
        times = [statistics.median(column) for column in zip(*rounds[1:], strict=True)]
        rows = [
            [n, f"{t:.3f}", f"{t / times[0]:.2f}"] for n, t in zip(commands, times, strict=True)
        ]
        return Table("Whole commands", ["", "Seconds", "Share of import torch"], rows)

    def large(self):
        return self._files(LARGE, ("jpg", "png"))

    def huge(self):
        return self._files(HUGE, ("jpg",))

    def folder(self):
        return self._folder("mixed", FOLDER_IMAGES, FOLDER_SIDES)

    def thumbnails(self):
        return self._folder("thumbnails", THUMBNAILS, THUMBNAIL_SIDES)

    def peak(self):
        from imgdenoise import models
        from imgdenoise.bench.footprint import multiply_adds_per_pixel

        weights, size = jobs.weights(self.model, 3), self._scaled(PHOTO)
        precision = open_engine(weights, "cpu").precision_at(sample.SIGMA / 255)
        per_pixel = multiply_adds_per_pixel(models.from_weights(weights))
        peaks = {"matrix product, fp32": (jobs.matrix_product, jobs.MATRIX_SIDE**3)} | {
            f"wide convolutions, {p}": (partial(jobs.wide_convolutions, p), jobs.PEAK_MULTIPLY_ADDS)
            for p in ("fp32", precision)
        }
        ours = f"{self.model}, API, {precision}"
        work = peaks | {ours: (partial(jobs.api, self.model, size), per_pixel * size[0] * size[1])}
        times = in_turns({name: job for name, (job, _) in work.items()}, self.rounds)
        rates = {name: 2 * work[name][1] / seconds / 1e9 for name, seconds in times.items()}
        best = max(rates[name] for name in peaks)
        rows = [[name, f"{rate:.0f}", f"{rate / best:.0%}"] for name, rate in rates.items()]
        return Table("The processor's peak", ["", "Billion operations/s", "Share of peak"], rows)

    def training(self):
        rows = []
        for model in ("unet", "dilated"):
            contenders = {p: partial(jobs.training_steps, model, plain=p) for p in (False, True)}
            ours, plain = in_turns(contenders, self.rounds).values()
            steps = (f"{seconds / jobs.TRAINING_STEPS:.3f}" for seconds in (ours, plain))
            rows.append([model, *steps, f"{plain / ours:.2f}"])
        return Table("A training step", ["", "Ours, s", "Plain float32 loop, s", "Lead"], rows)

    def _folder(self, name, images, sides):
        random = np.random.default_rng(0)
        (self.scratch / name).mkdir()
        network_seconds = 0
        count = max(4, round(images * self.scale))
        for index in range(count):
            size = self._scaled(random.integers(*sides, 2))
            channels = 1 if index % 5 == 0 else 3
            self._saved(f"{name}/{index}.{'png' if index % 3 == 0 else 'jpg'}", size, channels)
            network_seconds += size[0] * size[1] / self.network_speed(channels)
        seconds, _ = run_python(*self._denoise(self.scratch / name))
        row = [str(count), f"{seconds:.1f}", f"{network_seconds:.1f}"]
        columns = ["Images", "Seconds", "Network alone, s", "Share of its throughput"]
        title = f"A folder with sides of {sides[0]} to {sides[1]}, JPEG and PNG, colour and gray"
        return Table(title, columns, [[*row, f"{network_seconds / seconds:.0%}"]])

    def _files(self, size, suffixes):
        size, rows = self._scaled(size), []
        network = size[0] * size[1] / self.network_speed(3)
        for suffix in suffixes:
            seconds, peak = run_python(*self._denoise(self._saved(f"photo.{suffix}", size)))
            outside = f"{1 - network / seconds:.0%}"
            rows.append([suffix, f"{seconds:.1f}", f"{network:.1f}", outside, f"{peak / 1e6:.0f}"])
        columns = ["", "Seconds", "Network alone, s", "Share outside it", "Peak MB"]
        return Table(f"File to file, {size[0] * size[1] / 1e6:.3g} megapixels", columns, rows)

    def _network_speed(self, channels):
        """Pixels per second."""
        sizes = [self._scaled((side, side)) for side in NETWORK_SIDES]
        contenders = {s: partial(jobs.network_alone, self.model, s, channels) for s in sizes}
        return max(w * h / t for (w, h), t in in_turns(contenders, self.rounds).items())

    def _scaled(self, size):
        if self.scale == 1:
            return tuple(map(int, size))
        return tuple(max(1, round(side * self.scale / 32)) * 32 for side in size)

    def _saved(self, name, size, channels=3):
        path = self.scratch / name
        Image.fromarray(jobs.photo(*size, channels)).save(path, quality=95, compress_level=1)
        return path

    def _denoise(self, source):
        settings = ["--sigma", sample.SIGMA, "--model", self.model, "--overwrite"]
        return ["-m", "imgdenoise", "denoise", source, *settings]


def main():
    usual = ["peers", "papers", "startup", "large", "folder", "thumbnails", "peak", "training"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(usual)} and also huge")
    parser.add_argument("--peers", type=Path, help="the folder of peer weights: see peers.py")
    parser.add_argument("--model", default="unet", help="a name or a weight file")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1, help="shrink the images, for a dry run")
    options = parser.parse_args()
    parts = options.parts or usual
    if unknown := set(parts) - {*usual, "huge"}:
        parser.error(f"unknown parts: {', '.join(unknown)}")
    if "peers" in parts and not options.peers:
        parser.error("the peers part needs --peers")
    print(machine(), end="\n\n")
    with tempfile.TemporaryDirectory() as scratch:
        benchmarks = Benchmarks(options, Path(scratch))
        for part in parts:
            print(markdown(getattr(benchmarks, part)()), flush=True)


if __name__ == "__main__":
    main()
