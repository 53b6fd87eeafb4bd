import csv
import json
import signal
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image

import imgdenoise
from imgdenoise import catalog, sample, weightfile
from imgdenoise.bench.footprint import multiply_adds_per_pixel
from imgdenoise.errors import ImgdenoiseError
from imgdenoise.metrics import psnr
from imgdenoise.noise import add_white_noise
from imgdenoise.training.data import TrainingImages
from imgdenoise.training.examples import with_white_noise
from imgdenoise.training.job import Job
from imgdenoise.training.loop import train
from imgdenoise.training.plan import make_plan

TINY = {"levels": [[16, 1, 0], [16, 1, 0]]}
CLEAN = np.asarray(Image.open(sample.CLEAN))[170:266, 100:228]


@pytest.fixture
def job(photos, tmp_path):
    output = tmp_path / "out" / "mine.safetensors"
    return Job([photos], output, sigma=(25, 25), set=TINY, steps=20, batch=4, patch=32)


def same_tensors(*paths):
    first, second = (weightfile.load(path).tensors for path in paths)
    return all(np.array_equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("int8", [False, True, "all"])
def test_trained_weights_denoise_and_come_with_their_records(job, int8):
    stage = train(replace(job, steps=150, set=TINY | {"int8": int8}), "cpu")
    noisy = add_white_noise(CLEAN, 25, clipped=True)
    assert psnr(CLEAN, imgdenoise.denoise(noisy, 25, job.output)) > psnr(CLEAN, noisy) + 5
    rows = list(csv.DictReader(job.log.read_text().splitlines()))
    assert rows[-1]["step"] == "150"
    assert float(rows[-1]["validation_psnr"]) == pytest.approx(stage.validation_psnr, abs=1e-3)
    assert Image.open(job.curve).format == "PNG"
    assert not job.checkpoint.exists()
    (entry,) = json.loads(job.output.with_name("manifest.json").read_text())["weights"]
    assert entry["training"][0]["command"].startswith("imgdenoise train photos --sigma 25 --set")
    assert str(job.output.parent.parent) not in json.dumps(entry)


@pytest.mark.parametrize(("model", "size"), [("dilated", "depth"), ("elu-tv", "blocks")])
def test_the_paper_recipe_learns(job, model, size):
    small = replace(job, model=model, gray=True, set={size: 3}, recipe="paper", steps=40, patch=16)
    train(small, "cpu")
    rows = list(csv.DictReader(job.log.read_text().splitlines()))
    assert float(rows[-1]["loss"]) < float(rows[0]["loss"]) / 2


@pytest.mark.parametrize(("recipe", "ours"), [("fast", True), ("paper", False)])
def test_only_our_recipe_starts_near_the_identity_and_fixes_batch_norm(job, recipe, ours):
    train(replace(job, model="dilated", set={"depth": 3}, recipe=recipe, steps=3, patch=16), "cpu")
    tensors = weightfile.load(job.output).tensors
    assert (tensors["layers.2.weight"][..., 1, 1].diagonal().min() > 0.9) == ours
    assert (tensors["layers.3.running_var"] == 1).all() == ours


def test_a_seed_repeats_and_another_differs(job):
    jobs = [
        replace(job, output=job.output.with_stem(name), seed=seed, steps=5)
        for name, seed in (("a", 1), ("b", 1), ("c", 2))
    ]
    for each in jobs:
        train(each, "cpu")
    assert same_tensors(jobs[0].output, jobs[1].output)
    assert not same_tensors(jobs[0].output, jobs[2].output)


def interrupt():
    signal.raise_signal(signal.SIGINT)


def die():
    raise SystemExit


@pytest.mark.parametrize(("stop", "raised"), [(interrupt, KeyboardInterrupt), (die, SystemExit)])
@pytest.mark.parametrize(
    "changes", [{}, {"model": "dilated", "set": {"depth": 3}, "recipe": "paper", "patch": 16}]
)
def test_a_resumed_run_ends_exactly_as_an_unbroken_one(job, stop, raised, changes):
    job = replace(job, **changes)
    unbroken = replace(job, output=job.output.with_stem("unbroken"))
    train(unbroken, "cpu")
    with pytest.raises(raised):
        train(job, "cpu", on_progress=lambda share, _: stop() if share >= 0.5 else None)
    assert not job.output.exists()
    with pytest.raises(ImgdenoiseError, match="unfinished run"):
        train(job, "cpu")
    with pytest.raises(ImgdenoiseError, match="belongs to another run"):
        train(replace(job, seed=5), "cpu", resume=True)
    shares = []
    train(job, "cpu", resume=True, on_progress=lambda share, _: shares.append(share))
    assert shares[0] > 0.4
    assert same_tensors(job.output, unbroken.output)


def test_a_diverging_run_stops_and_keeps_good_weights(job):
    with pytest.raises(ImgdenoiseError, match=r"diverged at step .* last good weights"):
        train(replace(job, rate=1e6), "cpu")
    noisy = add_white_noise(CLEAN, 25, clipped=True)
    assert psnr(CLEAN, imgdenoise.denoise(noisy, 25, job.output)) >= psnr(CLEAN, noisy) - 0.1


def test_fine_tuning_starts_from_the_shipped_weights(job):
    stage = train(replace(job, init="unet", set={}, steps=1, batch=1), "cpu")
    earlier = weightfile.read_info(catalog.resolve("unet", 3, 25)).training
    assert weightfile.read_info(job.output).training == [*earlier, stage]
    assert stage.validation_psnr > 29


@pytest.mark.parametrize("changes", [{}, {"model": "dilated", "set": {"depth": 3}}])
def test_gray_training_can_start_from_colour_weights(job, changes):
    colour = replace(job, output=job.output.with_stem("colour"), steps=150, **changes)
    train(colour, "cpu")
    stage = train(replace(job, init=str(colour.output), gray=True, set={}, steps=1), "cpu")
    assert weightfile.read_info(job.output).channels == 1
    assert stage.validation_psnr > 24  # the noisy image has 20.2


@pytest.mark.parametrize(
    ("model", "arguments"),
    [
        ("unet-large", {}),
        ("unet", {"levels": [[24, 1, 1], [48, 1, 2], [80, 1, 2], [96, 2, 1], [32, 1, 0]]}),
        ("unet", {"expansion": 3}),
    ],
)
def test_a_grown_network_starts_from_its_parents_results_and_uses_what_is_new(
    job, model, arguments
):
    same = replace(job, init="unet", set={"int8": False}, steps=3, batch=1)
    grown = replace(same, model=model, set=same.set | arguments)
    parent, child = (make_plan(each, torch.device("cpu")).network for each in (same, grown))
    assert multiply_adds_per_pixel(child) > multiply_adds_per_pixel(parent)
    clean = torch.tensor(CLEAN).permute(2, 0, 1)[None] / 255
    noisy, _, sigma, clipped, _ = with_white_noise(clean, (25, 25), 1, 0)
    assert torch.allclose(parent(noisy, sigma, clipped), child(noisy, sigma, clipped), atol=1e-5)

    train(grown, "cpu")
    kernels = [
        tensor for tensor in weightfile.load(job.output).tensors.values() if tensor.ndim == 4
    ]
    assert all(kernel.any(axis=(0, 2, 3)).all() for kernel in kernels)


def test_a_shallower_gray_stack_takes_the_early_layers_of_a_colour_one(job):
    colour = replace(job, output=job.output.with_stem("colour"), model="dilated", set={"depth": 5})
    train(replace(colour, steps=1), "cpu")
    gray = replace(job, init=str(colour.output), gray=True, set={"depth": 3}, steps=1, rate=1e-9)
    train(gray, "cpu")
    parent, child = (weightfile.load(each.output).tensors for each in (colour, gray))
    assert np.allclose(child["layers.2.weight"], parent["layers.2.weight"], atol=1e-4)
    assert child["layers.5.weight"].shape == (1, 64, 3, 3)


def test_a_student_learns_its_teachers_results(job):
    # One step leaves a network that removes nothing, so its student must remove nothing too.
    idle = replace(job, output=job.output.with_stem("idle"), steps=1, rate=1e-9)
    train(idle, "cpu")
    scores = {
        teacher: train(replace(job, teacher=teacher, steps=150), "cpu", overwrite=True)
        for teacher in (str(idle.output), "unet")
    }
    assert scores[str(idle.output)].validation_psnr < 21  # the noisy image has 20.2
    assert scores["unet"].validation_psnr > 25


def test_camera_noise_makes_camera_weights(job):
    train(replace(job, sigma=None, noise="camera", steps=2), "cpu")
    assert weightfile.read_info(job.output).noise == "camera"


@pytest.mark.parametrize("scale", [np.uint16(12), np.float32(15)])
def test_two_noisy_shots_of_each_scene_teach_the_noise(job, photos, tmp_path, scale):
    def shot(clean, seed):
        return add_white_noise(clean[..., 1], 25, seed, clipped=True) * scale

    for seed, name in enumerate(("first", "second")):
        (tmp_path / name).mkdir()
        for index, path in enumerate(sorted(photos.iterdir())):
            noisy = shot(np.asarray(Image.open(path)), 10 * seed + index)
            tifffile.imwrite(tmp_path / name / f"{index}.tif", noisy)
    paired = {"data": [tmp_path / "first"], "pairs": tmp_path / "second", "sigma": None}
    train(replace(job, gray=True, steps=150, **paired), "cpu")
    clean, noisy = CLEAN[..., 1] * scale, shot(CLEAN, 99)
    assert psnr(clean, imgdenoise.denoise(noisy, model=job.output)) > psnr(clean, noisy) + 4


def test_sixteen_bits_are_kept_and_unusable_files_are_named(job, photos):
    ramp = np.arange(64 * 64, dtype=np.uint16).reshape(64, 64)
    tifffile.imwrite(photos / "z.tif", ramp)
    tifffile.imwrite(photos / "holes.tif", np.full((8, 8), np.nan, np.float32))
    (photos / "broken.png").write_bytes((photos / "0.png").read_bytes()[:200])
    notes = []
    images = TrainingImages(job, 1, notes.append)
    *_, last = images
    assert torch.allclose(last[0], torch.tensor(ramp / 4095).float())
    assert len(images.held_out) == 1
    assert "broken.png" in notes[0]
    assert "holes.tif holds NaN" in notes[1]


TRAIN_THEN_LIST_THREADS = """
import atexit, pathlib
from imgdenoise.cli import main

threads = pathlib.Path("/proc/self/task")
atexit.register(lambda: print([name.read_text() for name in threads.glob("*/comm")]))
main()
"""


def test_two_processes_train_one_model(job, photos, tmp_path):
    script = tmp_path / "train.py"
    script.write_text(TRAIN_THEN_LIST_THREADS)
    options = ["--sigma=25", "--steps=20", "--batch=4", "--patch=32", "--device=cpu"]
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [sys.executable, *launcher, "--nproc-per-node=2", script, "train", photos]
    command += [*options, f"--set=levels={TINY['levels']}", "-o", job.output]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=200)
    assert finished.returncode == 0, finished.stderr
    assert finished.stdout.count("Wrote") == 1
    # Left running, these threads abort a process now and then as it exits.
    assert "gloo" not in finished.stdout
    (stage,) = weightfile.read_info(job.output).training
    assert (stage.device, stage.steps) == ("2 x cpu", 20)
    alone = replace(job, output=job.output.with_stem("alone"))
    assert stage.validation_psnr == pytest.approx(train(alone, "cpu").validation_psnr, abs=1)
    assert not same_tensors(job.output, alone.output)
