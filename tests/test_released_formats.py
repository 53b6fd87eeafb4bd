"""Files written by released versions, which every later one must open. Never regenerate them."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
from PIL import Image

from imgdenoise import denoise, models, psnr, sample, weightfile
from imgdenoise.training import checkpoint
from imgdenoise.training.job import Job
from imgdenoise.training.loop import train

FORMAT_1, FORMAT_2 = (Path(__file__).with_name(name) for name in ("format1", "format2"))


@pytest.mark.parametrize("engine", ["openvino", "torch"])
def test_weights_of_format_1_still_denoise(engine):
    clean, noisy = (np.asarray(Image.open(path)) for path in (sample.CLEAN, sample.NOISY))
    result = denoise(noisy, 25, FORMAT_1 / "tiny.safetensors", engine=engine, device="cpu")
    assert psnr(result, clean) == pytest.approx(23.87, abs=0.05)


@pytest.mark.parametrize("engine", ["openvino", "torch"])
def test_weights_of_format_2_still_denoise(engine):
    clean, noisy = (np.asarray(Image.open(path)) for path in (sample.CLEAN, sample.NOISY))
    result = denoise(noisy, 25, FORMAT_2 / "tiny.safetensors", engine=engine, device="cpu")
    assert psnr(result, clean) == pytest.approx(28.61, abs=0.05)


def test_weights_of_format_1_keep_their_shape_when_trained_further(tmp_path):
    start = FORMAT_1 / "tiny.safetensors"
    job = Job([sample.CLEAN], tmp_path / "a.safetensors", init=str(start), steps=1, rate=1e-9)
    train(job, "cpu")
    before, after = (weightfile.load(path).tensors for path in (start, job.output))
    assert before.keys() == after.keys()
    assert all(np.allclose(before[name], after[name], atol=1e-6) for name in before)


def test_int8_weights_of_format_1_keep_their_own_levels():
    path = FORMAT_1 / "tiny-int8.safetensors"
    assert models.from_weights(weightfile.load(path)).body.before[0].second.levels == (-128, 127)
    noisy = np.asarray(Image.open(sample.NOISY))[:96, :96] / np.float32(255)
    stored, rebuilt = (
        denoise(noisy, 25, path, engine=engine, precision="fp32")
        for engine in ("openvino", "torch")
    )
    assert psnr(stored, noisy) < 35
    assert psnr(stored, rebuilt) > 100


def test_a_checkpoint_of_format_1_still_resumes(tmp_path):
    shutil.copy(FORMAT_1 / "tiny.checkpoint", tmp_path)
    job = Job([sample.CLEAN], tmp_path / "tiny.safetensors", set={"levels": [[8, 1, 0]]}, steps=200)
    shares = []
    stage = train(job, "cpu", resume=True, on_progress=lambda share, _: shares.append(share))
    assert shares[0] > 0.9
    assert stage.validation_psnr == pytest.approx(23.84, abs=0.3)


@pytest.mark.parametrize("recorded", [False, True])
def test_a_fine_tuning_resumes_after_the_shipped_weights_changed_shape(tmp_path, recorded):
    job = Job([sample.CLEAN], tmp_path / "a.safetensors", init="unet", gray=True, steps=2, batch=1)
    arguments = {"levels": [[64, 1, 1], [96, 1, 2], [128, 2, 0]], "block": 2, "int8": False}
    network = models.build("unet", 1, **arguments, expansion=0)  # as in 0.1.0
    description = {"format_version": 1, "position": {"command": job.command(), "history": []}}
    description |= {"arguments": arguments} if recorded else {}
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    metadata = {checkpoint.METADATA_KEY: json.dumps(description)}
    safetensors.torch.save_file(tensors, job.checkpoint, metadata)
    train(job, "cpu", resume=True)
    assert weightfile.load(job.output).tensors.keys() == network.state_dict().keys()
