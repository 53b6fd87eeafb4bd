"""A weight file as an ONNX model for other programs. Imports torch, so import it only to export."""

import logging
import warnings
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx.reference import ReferenceEvaluator
from torch import Tensor, nn

from imgdenoise import models, weightfile
from imgdenoise.atomic import atomic_path
from imgdenoise.errors import ImgdenoiseError
from imgdenoise.noise import lost_tails

OPSET = 18
# In 8-bit levels. Float32 sums in another order differ by far less.
TOLERANCE = 0.05


class _WholeImage(nn.Module):
    """Image in, image out, at any size, so that other programs need not know the size rules."""

    def __init__(self, weights: weightfile.Weights) -> None:
        super().__init__()
        self.network = models.from_weights(weights)
        info, (lowest, highest) = weights.info, weights.info.sigma
        has_one_level = info.noise == "white" and lowest == highest and not info.takes_sigma
        self.clipped_sigma = lowest / 255 if has_one_level else 0.0

    def forward(
        self, image: Tensor, sigma: Tensor | None = None, clipped: Tensor | None = None
    ) -> Tensor:
        batch, _, height, width = image.shape
        if self.clipped_sigma:
            image = image + lost_tails(image, (0, 1), self.clipped_sigma)
        padded = image
        if (stride := self.network.stride) > 1:
            padded = padded.index_select(2, _mirrored(height, stride))
            padded = padded.index_select(3, _mirrored(width, stride))
        if sigma is None or clipped is None:
            sigma = clipped = image.new_zeros(batch)
        noise: Tensor = self.network(
            padded, sigma.view(-1, 1, 1, 1) / 255, clipped.view(-1, 1, 1, 1)
        )
        return image - noise[:, :, :height, :width]


def _mirrored(length: int, stride: int) -> Tensor:
    """Indices up to a multiple of the stride. Unlike reflect padding, they suit tiny images too."""
    indices = torch.arange((length + stride - 1) // stride * stride)
    return torch.minimum(indices, 2 * (length - 1) - indices).clamp_min(0)


def export(weight_file: Path, destination: Path) -> float:
    """Write the model, and return its largest difference from torch in 8-bit levels."""
    weights = weightfile.load(weight_file)
    module = _WholeImage(weights).eval()
    model = _trace(module, _example(weights.info, 2, 45, 51))
    model.doc_string = (
        f"imgdenoise {weights.info.model} for {weights.info.noise} noise of sigma "
        f"{weights.info.sigma[0]:g} to {weights.info.sigma[1]:g}"
    )

    # Another size than was traced, so that a size frozen into the graph cannot pass.
    inputs = _example(weights.info, 1, 19, 26)
    with torch.no_grad():
        expected = module(**inputs).numpy()
    feeds = {name: tensor.numpy() for name, tensor in inputs.items()}
    (actual,) = ReferenceEvaluator(model).run(None, feeds)
    difference = 255 * float(np.abs(actual - expected).max())
    if not difference <= TOLERANCE:
        raise ImgdenoiseError(
            f"the ONNX form of {weight_file.name} is {difference:.2g} levels off, and was not saved"
        )
    with atomic_path(destination) as partial:
        partial.write_bytes(model.SerializeToString())
    return difference


def _example(info: weightfile.ModelInfo, batch: int, height: int, width: int) -> dict[str, Tensor]:
    sigma = sum(info.sigma) / 2
    noise = torch.randn(
        batch, info.channels, height, width, generator=torch.Generator().manual_seed(0)
    )
    inputs = {"image": torch.linspace(0.2, 0.8, width) + noise * sigma / 255}
    if info.takes_sigma:
        inputs |= {"sigma": torch.full([batch], sigma), "clipped": torch.zeros(batch)}
    return inputs


def _trace(module: nn.Module, inputs: dict[str, Tensor]) -> onnx.ModelProto:
    shapes = {name: {0: "batch"} for name in inputs}
    shapes["image"] |= {2: "height", 3: "width"}
    # The exporter warns about torch's own internals and about optional packages.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module,
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=["denoised"],
            dynamic_shapes=shapes,
            opset_version=OPSET,
            verbose=False,
        )
    assert program is not None
    model: onnx.ModelProto = program.model_proto
    # These hold stack traces, and so the folder names of whoever exports.
    for node in model.graph.node:
        node.ClearField("metadata_props")
    return model
