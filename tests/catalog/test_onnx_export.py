import numpy as np
import onnx
import pytest
import torch
from onnx.reference import ReferenceEvaluator
from small_weights import write_small
from typer.testing import CliRunner

import imgdenoise
from imgdenoise import catalog
from imgdenoise.catalog import onnx_export
from imgdenoise.cli import app
from imgdenoise.errors import ImgdenoiseError
from imgdenoise.noise import add_white_noise


def test_the_exported_unet_denoises_as_the_package_does(tmp_path):
    path = tmp_path / "unet.onnx"
    result = CliRunner().invoke(app, ["models", "--gray", "--onnx", str(path)])
    assert result.exit_code == 0, result.exception
    onnx.checker.check_model(path)
    assert b"site-packages" not in path.read_bytes()

    evaluator = ReferenceEvaluator(str(path))
    settings = {"sigma": np.float32([20]), "clipped": np.float32([0])}
    noise = np.random.default_rng(0).normal(0, 20 / 255, (13, 259))
    noisy = (np.linspace(0, 1, 259) + noise).astype(np.float32)
    (denoised,) = evaluator.run(None, {"image": noisy[None, None]} | settings)
    expected = imgdenoise.Denoiser(engine="torch", device="cpu", precision="fp32").run(noisy, 20)
    np.testing.assert_allclose(denoised[0, 0], expected.image, atol=0.1 / 255)

    (pixel,) = evaluator.run(None, {"image": noisy[None, None, :1, :1]} | settings)
    assert pixel.shape == (1, 1, 1, 1)


def test_exported_weights_of_one_level_undo_clipping_as_the_package_does(tmp_path):
    weights = catalog.resolve("dilated", 1, 50)
    onnx_export.export(weights, tmp_path / "dilated.onnx")
    noisy = add_white_noise(np.linspace(0, 1, 400, dtype=np.float32).reshape(20, 20), 50, 0, True)
    evaluator = ReferenceEvaluator(str(tmp_path / "dilated.onnx"))
    (denoised,) = evaluator.run(None, {"image": noisy[None, None]})
    expected = imgdenoise.Denoiser(weights, device="cpu", precision="fp32").run(noisy, 50)
    np.testing.assert_allclose(denoised[0, 0].clip(0, 1), expected.image, atol=0.1 / 255)


def test_a_model_that_differs_from_torch_is_not_saved(tmp_path, monkeypatch):
    class Negative(torch.nn.Module):
        def forward(self, image):
            return 1 - image

    trace = onnx_export._trace
    monkeypatch.setattr(onnx_export, "_trace", lambda _, inputs: trace(Negative().eval(), inputs))
    with pytest.raises(ImgdenoiseError, match="levels off"):
        onnx_export.export(write_small(tmp_path / "small.safetensors"), tmp_path / "wrong.onnx")
    assert [path.name for path in tmp_path.iterdir()] == ["small.safetensors"]
