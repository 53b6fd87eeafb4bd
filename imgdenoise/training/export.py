"""Turn a network into a weight file's tensors and graph, so that CPUs can run it without torch."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import fx, nn

from imgdenoise.models import Network, planes
from imgdenoise.models.int8 import Int8Input, Int8KernelConv2d
from imgdenoise.weightfile import STEP_SUFFIX, ModelInfo, Node, NoiseKind, Stage, Weights


def export(
    network: Network,
    model: str,
    noise: NoiseKind,
    sigma: tuple[float, float],
    training: list[Stage],
) -> Weights:
    info = ModelInfo(
        model=model,
        arguments=network.arguments,
        channels=network.channels,
        noise=noise,
        sigma=sigma,
        takes_sigma=network.takes_sigma,
        stride=network.stride,
        halo=network.halo,
        training=training,
    )
    with torch.no_grad():
        graph = [_describe(node, network) for node in _Tracer().trace(network).nodes]
        return Weights(info, graph, _stored_tensors(network))


class _Tracer(fx.Tracer):
    def __init__(self) -> None:
        super().__init__(autowrap_modules=(planes,))

    def is_leaf_module(self, m: nn.Module, module_qualified_name: str) -> bool:
        is_int8 = isinstance(m, Int8Input | Int8KernelConv2d)
        return is_int8 or super().is_leaf_module(m, module_qualified_name)


def _describe(node: fx.Node, network: Network) -> Node:
    arguments = node.args[0] if node.target is torch.cat else node.args
    assert isinstance(arguments, tuple | list)
    inputs: list[Any] = [item.name if isinstance(item, fx.Node) else item for item in arguments]
    if node.op in ("placeholder", "output"):
        return Node(node.name, node.op, inputs, {})
    if callable(node.target):
        return Node(node.name, node.target.__name__, inputs, {})

    module = network.get_submodule(node.target)
    inputs += [f"{node.target}.{name}" for name in module.state_dict() if name in _OPERANDS]
    options: dict[str, Any] = {}
    if isinstance(module, Int8Input):
        options["int8_input"] = {"levels": module.levels, "step": module.input_step().item()}
    if isinstance(module, nn.Conv2d):
        options |= {name: getattr(module, name) for name in ("stride", "padding", "dilation")}
        return Node(node.name, "conv2d", inputs, options)
    if isinstance(module, nn.BatchNorm2d):
        options = {"epsilon": module.eps}
    return Node(node.name, type(module).__name__.lower(), inputs, options)


_OPERANDS = ("weight", "bias", "running_mean", "running_var")


def _stored_tensors(network: Network) -> dict[str, NDArray[Any]]:
    # Kernels are nearly all of the size; the small tensors keep their full precision.
    tensors = {
        name: tensor.half() if tensor.ndim == 4 else tensor
        for name, tensor in network.state_dict().items()
    }
    for name, module in network.named_modules():
        if isinstance(module, Int8KernelConv2d):
            kernel, step = module.integer_kernel()
            tensors[f"{name}.weight"] = kernel.round().to(torch.int8)
            tensors[f"{name}.weight{STEP_SUFFIX}"] = step
    return {name: np.array(tensor.cpu().numpy(), order="C") for name, tensor in tensors.items()}
