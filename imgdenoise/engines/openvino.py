"""The CPU engine. It builds an OpenVINO model from the graph in the weight file."""

import os
import platform
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgdenoise.choices import Precision
from imgdenoise.errors import ImgdenoiseError
from imgdenoise.weightfile import STEP_SUFFIX, Node, Weights

# Importing openvino sends an analytics event unless this is set first.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"
import openvino as ov
import openvino.opset13 as ops

__all__ = ["OpenVinoEngine", "ov"]

# Below this sigma, rounding the input to bf16 is a measurable share of the noise.
LOWEST_BF16_SIGMA = 10 / 255
# Only on these is OpenVINO's int8 known to be faster than its floats.
INT8_MACHINES = ("x86_64", "AMD64")


class OpenVinoEngine:
    name = "openvino"
    device = "cpu"

    def __init__(self, weights: Weights, precision: Precision = "auto") -> None:
        self._weights = weights
        self._core = ov.Core()
        capabilities = self._core.get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self._has_bf16 = "BF16" in capabilities
        has_int8 = any("int8_input" in node.options for node in weights.graph)
        if precision == "int8" and not has_int8:
            raise ImgdenoiseError("int8 needs weights that were trained with --set int8=true")
        if precision in ("bf16", "fp16") and precision.upper() not in capabilities:
            raise ImgdenoiseError(f"this processor has no {precision} arithmetic")
        int8_pays = has_int8 and platform.machine() in INT8_MACHINES
        self._precision = "int8" if precision == "auto" and int8_pays else precision
        self._compiled: dict[str, tuple[Any, threading.local]] = {}
        self._lock = threading.Lock()
        self.batch_pixels = 1_200_000 if weights.info.stride > 1 else 400_000

    def precision_at(self, sigma: float) -> str:
        return "int8" if self._precision == "int8" else self._float_type(sigma)

    def _float_type(self, sigma: float) -> str:
        if self._precision not in ("auto", "int8"):
            return self._precision
        return "bf16" if self._has_bf16 and sigma >= LOWEST_BF16_SIGMA else "fp32"

    def predict_noise(
        self, tiles: NDArray[np.float32], sigma: float, clipped: bool
    ) -> NDArray[np.float32]:
        conditions = [np.full((1, 1, 1, 1), value, np.float32) for value in (sigma, clipped)]
        request = self._request(self._float_type(sigma))
        noise: NDArray[np.float32] = request.infer(
            [tiles, *conditions], share_inputs=True, share_outputs=True
        )[0]
        return noise

    def _request(self, float_type: str) -> Any:
        """This thread's request for the model at that float type, compiled on first use."""
        with self._lock:
            if float_type not in self._compiled:
                model = build_model(self._weights, int8=self._precision == "int8")
                settings = {"INFERENCE_PRECISION_HINT": float_type.replace("fp", "f")}
                compiled = self._core.compile_model(model, "CPU", settings)
                self._compiled[float_type] = compiled, threading.local()
        compiled, per_thread = self._compiled[float_type]
        if not hasattr(per_thread, "request"):
            per_thread.request = compiled.create_infer_request()
        return per_thread.request


def _constant(value: Any) -> Any:
    return ops.constant(np.asarray(value, np.float32))


def _average_pool(image: Any, size: int, stride: int, padding: int) -> Any:
    pads = [padding] * 2
    return ops.avg_pool(image, [stride] * 2, pads, pads, [size] * 2, exclude_pad=True)


def _constant_plane(value: Any, like: Any) -> Any:
    shape = ops.add(
        ops.multiply(ops.shape_of(like), np.array([1, 0, 1, 1])), np.array([0, 1, 0, 0])
    )
    return ops.broadcast(value, shape)


def _with_constants(operation: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    return lambda left, right: operation(
        left, _constant(right) if isinstance(right, int | float) else right
    )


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
    "constant_plane": _constant_plane,
    "space_to_depth": lambda image, size: ops.space_to_depth(image, "blocks_first", size),
    "depth_to_space": lambda planes, size: ops.depth_to_space(planes, "blocks_first", size),
}


def _convolution(node: Node, features: Any, weights: Weights, int8: bool) -> Any:
    kernel_name, *bias_name = map(str, node.inputs[1:])
    quantized = node.options.get("int8_input")
    if quantized:
        low, high = (level * quantized["step"] for level in quantized["levels"])
    if quantized and int8:
        limits = [_constant(limit) for limit in (low, high, low, high)]
        features = ops.fake_quantize(features, *limits, levels=256)
        integers = ops.convert(ops.constant(weights.tensors[kernel_name]), "f32")
        kernel = ops.multiply(integers, _constant(weights.tensors[kernel_name + STEP_SUFFIX]))
    else:
        features = ops.clamp(features, low, high) if quantized else features
        kernel = _constant(weights.float_tensor(kernel_name))
    stride, padding, dilation = (node.options[key] for key in ("stride", "padding", "dilation"))
    result = ops.convolution(features, kernel, stride, padding, padding, dilation)
    for name in bias_name:
        result = ops.add(result, _constant(weights.float_tensor(name).reshape(1, -1, 1, 1)))
    return result


def build_model(weights: Weights, int8: bool) -> Any:
    """A model from channels-last tiles of any size, sigma and the clipped flag, to the noise."""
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
            value = _convolution(node, operand(node.inputs[0]), weights, int8)
        else:
            value = _OPERATIONS[node.op](*map(operand, node.inputs), **node.options)
        values[node.name] = value
    return ov.Model([value], [tiles, *conditions])
