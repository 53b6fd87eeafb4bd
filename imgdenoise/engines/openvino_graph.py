"""From the graph in a weight file to an OpenVINO model."""

import os
from collections.abc import Callable
from typing import Any

import numpy as np

from imgdenoise.weightfile import STEP_SUFFIX, Node, Weights

# Importing openvino sends an analytics event unless this is set first.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
import openvino as ov
import openvino.opset13 as ops

__all__ = ["build_model", "ov"]


def _constant(value: Any) -> Any:
    return ops.constant(np.asarray(value, np.float32))


def _shape_like(image: Any, kept: list[int]) -> Any:
    """The image's shape where `kept` is 1, and 1 elsewhere."""
    return ops.add(ops.multiply(ops.shape_of(image), np.array(kept)), 1 - np.array(kept))


def _planar(image: Any) -> Any:
    """A reshape ends the channels-last layout, in which arithmetic on few channels is slow."""
    return ops.reshape(ops.reshape(image, np.array([0, 0, -1]), True), ops.shape_of(image), False)


def _average_pool(image: Any, size: int, stride: int, padding: int) -> Any:
    """As a convolution, since OpenVINO's pooling would pad three channels out to sixteen."""
    strides, pads = [stride] * 2, [padding] * 2
    channels = image.get_output_partial_shape(0)[1].get_length()
    box = _constant(np.ones((channels, 1, 1, size, size)))
    mean = _planar(ops.group_convolution(image, box, strides, pads, pads, [1, 1]))
    for along in (np.array([1, 0]), np.array([0, 1])):
        line = ops.broadcast(_constant(1), _shape_like(image, [0, 0, *along]))
        window, line_pads = (size**along).tolist(), (padding * along).tolist()
        share_inside = ops.avg_pool(line, strides, line_pads, line_pads, window, exclude_pad=False)
        mean = ops.divide(mean, ops.multiply(share_inside, _constant(size)))
    return mean


def _with_constants(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda left, right: operation(
        left, _constant(right) if isinstance(right, int | float) else right
    )


def _in_blocks(operation: Callable[[Any, str, int], Any]) -> Callable[[Any, int], Any]:
    return lambda image, size: operation(image, "blocks_first", size) if size > 1 else image


_OPERATIONS: dict[str, Callable[..., Any]] = {
    "add": _with_constants(ops.add),
    "sub": _with_constants(ops.subtract),
    "mul": _with_constants(ops.multiply),
    "truediv": _with_constants(ops.divide),
    "sqrt": ops.sqrt,
    "log": ops.log,
    "relu": ops.relu,
    "silu": ops.swish,
    "elu": lambda features: ops.elu(features, 1.0),
    "batchnorm2d": ops.batch_norm_inference,
    "cat": lambda *parts: ops.concat(list(parts), 1),
    "avg_pool2d": _average_pool,
    "constant_plane": lambda value, like: ops.broadcast(value, _shape_like(like, [1, 0, 1, 1])),
    "space_to_depth": _in_blocks(ops.space_to_depth),
    "depth_to_space": _in_blocks(ops.depth_to_space),
}


def _rounded(node: Node, features: Any, int8: bool) -> Any:
    if not (rounding := node.options.get("int8_input")):
        return features
    low, high = (level * rounding["step"] for level in rounding["levels"])
    if not int8:
        return ops.clamp(features, low, high)
    return ops.fake_quantize(features, *map(_constant, (low, high, low, high)), levels=256)


def _convolution(node: Node, features: Any, weights: Weights, int8: bool) -> Any:
    kernel_name, *bias_name = map(str, node.inputs[1:])
    features = _rounded(node, features, int8)
    if int8 and kernel_name + STEP_SUFFIX in weights.tensors:
        integers = ops.convert(ops.constant(weights.tensors[kernel_name]), "f32")
        kernel = ops.multiply(integers, _constant(weights.tensors[kernel_name + STEP_SUFFIX]))
    else:
        kernel = _constant(weights.float_tensor(kernel_name))
    stride, padding, dilation = (node.options[key] for key in ("stride", "padding", "dilation"))
    result = ops.convolution(features, kernel, stride, padding, padding, dilation)
    for name in bias_name:
        result = ops.add(result, _constant(weights.float_tensor(name).reshape(1, -1, 1, 1)))
    return result


def build_model(weights: Weights, int8: bool, float_bypass: bool = False) -> Any:
    """A model from channels-last tiles of any size, sigma and the clipped flag, to the noise.

    With `float_bypass`, features are rounded only on their way into a convolution.
    """
    roundings = {node.name: node for node in weights.graph if node.op == "rounding"}
    tiles = ops.parameter([-1, -1, -1, weights.info.channels], np.float32)
    conditions = [ops.parameter([1, 1, 1, 1], np.float32) for _ in range(2)]
    placeholders = iter([ops.transpose(tiles, np.array([0, 3, 1, 2])), *conditions])
    values: dict[str, Any] = {}

    def operand(item: str | float) -> Any:
        if not isinstance(item, str):
            return item
        return values[item] if item in values else _constant(weights.float_tensor(item))

    for node in weights.graph:
        if node.op == "placeholder":
            value = next(placeholders)
        elif node.op == "output":
            value = ops.transpose(operand(node.inputs[0]), np.array([0, 2, 3, 1]))
        elif node.op == "conv2d":
            features = operand(source := node.inputs[0])
            if float_bypass and source in roundings:
                features = _rounded(roundings[source], features, int8)
            value = _convolution(node, features, weights, int8)
        elif node.op == "rounding":
            value = _rounded(node, operand(node.inputs[0]), int8 and not float_bypass)
        else:
            value = _OPERATIONS[node.op](*map(operand, node.inputs), **node.options)
        values[node.name] = value
    return ov.Model([value], [tiles, *conditions])
