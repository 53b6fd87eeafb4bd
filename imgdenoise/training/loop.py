"""The training loop: steps, validation, checkpoints, and the weight file at the end."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from imgdenoise import weightfile
from imgdenoise.catalog import manifest
from imgdenoise.choices import Device
from imgdenoise.engines.torch import torch_device
from imgdenoise.errors import ImgdenoiseError
from imgdenoise.training import checkpoint, cluster, history
from imgdenoise.training.data import TrainingImages
from imgdenoise.training.examples import Examples
from imgdenoise.training.export import export
from imgdenoise.training.job import Job
from imgdenoise.training.patches import PatchPool
from imgdenoise.training.plan import make_plan
from imgdenoise.training.step import STEPS_BEFORE_CAPTURE, Stepper
from imgdenoise.training.validation import Validation
from imgdenoise.weightfile import Stage, Weights

REPORTS_PER_RUN = 10
MOST_SECONDS_BETWEEN_REPORTS = 120
# Reading the loss makes the host wait for a GPU, so it is read only now and then.
STEPS_BETWEEN_CHECKS = 10
COLLAPSE_DECIBELS = 15

OnProgress = Callable[[float, history.Row | None], None]


def train(
    job: Job,
    device: Device = "auto",
    *,
    compiled: bool = False,
    resume: bool = False,
    overwrite: bool = False,
    note: Callable[[str], None] = lambda message: None,
    on_progress: OnProgress = lambda share, latest: None,
) -> Stage | None:
    """Train and write `job.output`. Under torchrun, only the first process returns the stage."""
    if resume and not job.checkpoint.exists():
        raise ImgdenoiseError(f"there is no {job.checkpoint} to resume from")
    if not (resume or overwrite):
        if job.checkpoint.exists():
            raise ImgdenoiseError(
                f"{job.checkpoint} is an unfinished run: add --resume or --overwrite"
            )
        if job.output.exists():
            raise ImgdenoiseError(f"{job.output} exists: add --overwrite to replace it")
    with cluster.join(torch_device(device)) as processes:
        if processes.rank:
            note, on_progress = lambda message: None, lambda share, latest: None
        try:
            return _Run(job, processes, compiled, resume, note).finish(on_progress)
        except torch.OutOfMemoryError as error:
            raise ImgdenoiseError("the GPU is out of memory: lower --batch or --patch") from error


class _Run:
    def __init__(
        self,
        job: Job,
        processes: cluster.Cluster,
        compiled: bool,
        resume: bool,
        note: Callable[[str], None],
    ) -> None:
        self.job, self.processes, self.note = job, processes, note
        device = processes.device
        resumed = checkpoint.network_arguments(job) if resume else None
        self.plan = plan = make_plan(job, device, resumed)
        images = TrainingImages(job, plan.network.channels, note)
        pool = PatchPool(images, plan.recipe.patch, job.scales, device)
        self.validation = Validation(images.held_out, plan.validation_examples, device)

        def draw_examples() -> Examples:
            return plan.training_examples(pool.sample(plan.recipe.batch))

        self.stepper = Stepper(
            plan.network, plan.recipe, draw_examples, device, compiled, pool.on_device, plan.teacher
        )
        # Compiling is not training, so it does not use up --minutes.
        self.untimed_steps = STEPS_BEFORE_CAPTURE + 1 if compiled else 0
        self.position = checkpoint.Position(job.command())
        if resume:
            self.position = checkpoint.restore(
                job.checkpoint, job.command(), plan.network, self.stepper.optimizers
            )
        self.last_good: Weights | None = None

    def finish(self, on_progress: OnProgress) -> Stage | None:
        position, plan = self.position, self.plan
        self._keep_if_sound(0.0)
        # Saved at once, so that a folder that cannot be written is found before any training.
        self._save_checkpoint()
        timed_from = position.step + self.untimed_steps
        progress = plan.progress(position.step, position.seconds)
        reported_progress, reported_seconds = progress, position.seconds
        with _deferred_stop() as stop:
            while progress < 1:
                started = time.perf_counter()
                loss = self._step(progress)
                if position.step % STEPS_BETWEEN_CHECKS == 0 and not loss.isfinite():
                    self._keep_if_sound(math.nan)
                if (
                    int(progress * REPORTS_PER_RUN) > int(reported_progress * REPORTS_PER_RUN)
                    or position.seconds - reported_seconds > MOST_SECONDS_BETWEEN_REPORTS
                ):
                    self._report(loss.item())
                    reported_progress, reported_seconds = progress, position.seconds
                if position.step > timed_from:
                    elapsed = time.perf_counter() - started
                    position.seconds += self.processes.leaders_value(elapsed)
                progress = plan.progress(position.step, position.seconds)
                if progress == 1:
                    self._report(loss.item())
                on_progress(progress, position.history[-1] if position.history else None)
                if self.processes.leaders_value(stop.is_set()):
                    self._save_checkpoint()
                    self.note(f"saved {self.job.checkpoint}: add --resume to go on")
                    raise KeyboardInterrupt
        return self._write_results()

    def _step(self, progress: float) -> torch.Tensor:
        # Counting earlier stages gives a fine-tuning run patches that its parent has not seen.
        step = self.position.step + sum(stage.steps for stage in self.plan.earlier_stages)
        seed = (self.job.seed * 1_000_003 + step) * self.processes.size + self.processes.rank
        torch.manual_seed(seed % 2**63)
        loss = self.stepper.step(self.position.step, progress)
        self.position.step += 1
        return self.processes.mean(loss)

    def _report(self, loss: float) -> None:
        position = self.position
        psnr = self._keep_if_sound(loss)
        position.history.append(history.Row(position.step, position.seconds, loss, psnr))
        self._save_checkpoint()

    def _keep_if_sound(self, loss: float) -> float:
        """Validate, and either remember these weights or stop with the last good ones."""
        psnr = self.processes.leaders_value(self.validation.psnr(self.plan.network))
        best = max((row.validation_psnr for row in self.position.history), default=-math.inf)
        if math.isfinite(loss) and psnr > best - COLLAPSE_DECIBELS:
            self.last_good = self._weights(psnr)
            return psnr
        self._write_results()
        kept = self.last_good.info.training[-1].steps if self.last_good else 0
        raise ImgdenoiseError(
            f"training diverged at step {self.position.step}: try a lower --rate; "
            f"{self.job.output} holds the last good weights, from step {kept}"
        )

    def _weights(self, psnr: float) -> Weights:
        plan, position, device = self.plan, self.position, self.processes.device
        pixels = position.step * plan.recipe.batch * plan.recipe.patch**2 * self.processes.size
        name = torch.cuda.get_device_name(device) if device.type == "cuda" else device.type
        stage = Stage(
            command=position.command,
            data=self.job.data_names(),
            device=name if self.processes.size == 1 else f"{self.processes.size} x {name}",
            steps=position.step,
            seconds=round(position.seconds, 1),
            megapixels=round(pixels / 1e6, 1),
            validation_psnr=round(psnr, 3),
        )
        stages = [*plan.earlier_stages, stage]
        return export(plan.network, plan.model, plan.noise, plan.sigma, stages)

    def _save_checkpoint(self) -> None:
        if self.processes.rank == 0:
            job, network = self.job, self.plan.network
            checkpoint.save(job.checkpoint, self.position, network, self.stepper.optimizers)
            history.write_log(job.log, self.position.history)

    def _write_results(self) -> Stage | None:
        if self.processes.rank or self.last_good is None:
            return None
        weightfile.save(self.job.output, self.last_good)
        self.job.checkpoint.unlink(missing_ok=True)
        history.draw_curve(self.job.curve, self.position.history)
        manifest.record(self.job.output)
        return self.last_good.info.training[-1]


@contextmanager
def _deferred_stop() -> Iterator[threading.Event]:
    """Let Ctrl-C or a scheduler's SIGTERM wait for the end of the step, when the state is whole."""
    stop = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM)
    on_main_thread = threading.current_thread() is threading.main_thread()
    earlier = {n: signal.signal(n, lambda *_: stop.set()) for n in signals if on_main_thread}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
