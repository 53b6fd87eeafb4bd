import numpy as np
import pytest
import torch
from PIL import Image

from imgdenoise import catalog, engines, models, sample, weightfile
from imgdenoise.denoiser import Denoiser
from imgdenoise.engines import lanes, open_engine
from imgdenoise.errors import ImgdenoiseError
from imgdenoise.metrics import psnr
from imgdenoise.noise import add_white_noise
from imgdenoise.training.export import export

CLEAN = np.asarray(Image.open(sample.CLEAN))[60:220, 100:300]


@pytest.mark.parametrize(
    ("name", "channels", "arguments"),
    [(name, channels, {}) for name in models.NAMES for channels in (1, 3)]
    + [("unet", 3, {"int8": True, "block": 2, "expansion": 0}), ("unet", 1, {"int8": "all"})]
    + [("elu-tv", 1, {"activation": "relu"})],
)
def test_a_saved_network_computes_the_same_on_both_engines(tmp_path, name, channels, arguments):
    torch.manual_seed(0)
    network = models.build(name, channels, **arguments).eval()
    for tensor in network.state_dict().values():
        if tensor.is_floating_point():
            tensor += 0.01 * torch.randn_like(tensor)
    path = tmp_path / "net.safetensors"
    weightfile.save(path, export(network, name, "white", (0, 75), []))
    tiles = torch.rand(2, 32, 48, channels)
    sigma, clipped = torch.full((2, 1, 1, 1), 0.1), torch.ones(2, 1, 1, 1)
    with torch.no_grad():
        expected = network(tiles.permute(0, 3, 1, 2), sigma, clipped).permute(0, 2, 3, 1).numpy()
    for engine in ("openvino", "torch"):
        opened = open_engine(weightfile.load(path), "cpu", "fp32", engine)
        noise = opened.predict_noise(tiles.numpy(), 0.1, True)
        assert opened.name == engine
        assert np.abs(noise - expected).max() < 0.01 * np.abs(expected).max()


@pytest.mark.parametrize("sigma", [2, 5, 25, 75])
@pytest.mark.parametrize("gray", [False, True])
def test_the_default_precision_costs_little_against_float32(sigma, gray):
    clean = (CLEAN[..., 1] if gray else CLEAN).astype(np.uint16) * 257
    noisy = add_white_noise(clean, sigma, clipped=True)
    fast = Denoiser(device="cpu").run(noisy, sigma)
    exact = Denoiser(device="cpu", engine="torch").run(noisy, sigma)
    assert (fast.engine, exact.engine, exact.precision) == ("openvino", "torch", "fp32")
    assert psnr(clean, fast.image) == pytest.approx(psnr(clean, exact.image), abs=0.03)


@pytest.mark.parametrize("int8", [True, "all"])
def test_int8_weights_run_in_int8_and_match_the_network_in_training(int8):
    torch.manual_seed(0)
    network = models.build("unet", 3, levels=[[16, 1, 0], [16, 1, 0]], int8=int8)
    torch.nn.init.normal_(network.tail.weight, std=0.1)
    engine = open_engine(export(network, "unet", "white", (0, 75), []), "cpu", "int8")
    tiles, level = torch.rand(1, 32, 32, 3), torch.full((1, 1, 1, 1), 0.1)
    with torch.no_grad():
        expected = network(tiles.permute(0, 3, 1, 2), level, level * 0).permute(0, 2, 3, 1).numpy()
    assert engine.precision_at(0.1) == "int8"
    error = engine.predict_noise(tiles.numpy(), 0.1, False) - expected
    assert error.std() < 0.02 * expected.std()


def test_images_denoised_side_by_side_come_out_as_they_do_alone():
    noisy = [add_white_noise(CLEAN[:side], 25, side, clipped=True) for side in range(20, 160, 15)]
    denoiser = Denoiser(device="cpu")
    with lanes.pool() as pool:
        together = list(pool.map(denoiser.run, noisy, [25] * len(noisy)))
    for image, result in zip(noisy, together, strict=True):
        assert np.abs(result.image.astype(int) - denoiser.run(image, 25).image).max() <= 1


@pytest.mark.parametrize(("machine", "precision"), [("AMD64", "int8"), ("arm64", "fp32")])
@pytest.mark.parametrize("noise", ["white", "camera"])
@pytest.mark.parametrize("channels", [1, 3])
def test_the_default_model_runs_in_int8_on_x86(monkeypatch, machine, precision, noise, channels):
    monkeypatch.setattr(engines.platform, "machine", lambda: machine)
    weights = weightfile.load(catalog.resolve(None, channels, 5, noise))
    assert open_engine(weights, "cpu").precision_at(5 / 255) == precision


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"precision": "int8"}, "trained with"),
        ({"precision": "int8", "engine": "torch"}, "only on a CPU"),
        ({"device": "cuda", "engine": "openvino"}, "runs on the CPU"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, message):
    weights = export(models.build("dilated", 1, depth=3), "dilated", "white", (25, 25), [])
    with pytest.raises(ImgdenoiseError, match=message):
        open_engine(weights, **settings)


def test_a_missing_gpu_is_named(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(ImgdenoiseError, match="no cuda device"):
        open_engine(weightfile.load(catalog.resolve(None, 3, 25)), "cuda")


def test_only_a_large_job_looks_for_a_gpu(monkeypatch):
    looks = []
    monkeypatch.setattr(engines.shutil, "which", lambda name: name)
    monkeypatch.setattr(engines, "_best_device", lambda: looks.append(1) or "cpu")
    weights = weightfile.load(catalog.resolve(None, 3, 25))
    open_engine(weights, pixels=12_000_000)
    assert not looks
    open_engine(weights, pixels=200_000_000)
    assert looks


def test_without_openvino_the_cpu_runs_on_torch(monkeypatch):
    monkeypatch.setattr(engines, "find_spec", lambda name: None)
    assert open_engine(weightfile.load(catalog.resolve(None, 3, 25)), "cpu").name == "torch"
