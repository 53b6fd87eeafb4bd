"""The networks, each defined once, in PyTorch."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from imgdenoise.errors import ImgdenoiseError
from imgdenoise.models.dilated import Dilated, DnCNN
from imgdenoise.models.elu_tv import EluTv
from imgdenoise.models.int8 import Int8Input
from imgdenoise.models.network import Network
from imgdenoise.models.unet import UNet
from imgdenoise.weightfile import Weights

__all__ = ["GROWTH", "NAMES", "Network", "build", "from_weights", "rebuild", "tensors_of"]

_LARGE: dict[str, Any] = {"levels": ((32, 0, 2), (64, 1, 3), (96, 1, 2), (128, 3, 0))}
# The arguments that let one model's weights start another.
GROWTH = {("unet", "unet-large"): _LARGE}
_ARCHITECTURES: dict[str, Callable[..., Network]] = {
    "unet": UNet,
    "unet-large": partial(UNet, **_LARGE),
    "dilated": Dilated,
    "elu-tv": EluTv,
    "dncnn": DnCNN,
}
NAMES = tuple(_ARCHITECTURES)
# What an argument was in the files that do not record it.
_FIRST_DEFAULTS: dict[str, dict[str, Any]] = {
    "unet": {"levels": ((64, 1, 1), (96, 1, 2), (128, 2, 0)), "block": 2, "expansion": 0},
    "unet-large": {"levels": ((96, 2, 2), (128, 2, 2), (192, 3, 0)), "block": 2, "expansion": 0},
}


def build(name: str, channels: int, **arguments: Any) -> Network:
    if name not in _ARCHITECTURES:
        raise ImgdenoiseError(f"unknown model {name!r}: choose from {', '.join(NAMES)}")
    try:
        return _ARCHITECTURES[name](channels, **arguments)
    except (TypeError, ValueError, KeyError) as error:
        raise ImgdenoiseError(f"{name} cannot be built with {arguments}: {error}") from error


def rebuild(name: str, channels: int, saved_arguments: dict[str, Any]) -> Network:
    """The network of a weight file or checkpoint, from this release or an earlier one."""
    return build(name, channels, **_FIRST_DEFAULTS.get(name, {}) | saved_arguments)


def tensors_of(weights: Weights) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(weights.float_tensor(name)) for name in weights.tensors}


def from_weights(weights: Weights) -> Network:
    network = rebuild(weights.info.model, weights.info.channels, weights.info.arguments)
    tensors = tensors_of(weights)
    network.load_state_dict({name: tensors[name] for name in network.state_dict()})
    for node in weights.graph:
        if node.op == "conv2d" and (int8_input := node.options.get("int8_input")):
            # A file's ranges were learned for the levels that it records.
            layer = network.get_submodule(str(node.inputs[1]).removesuffix(".weight"))
            assert isinstance(layer, Int8Input)
            layer.levels = tuple(int8_input["levels"])
    return network.eval()
