"""The CPU engine."""

import platform
import threading
from typing import Any

import numpy as np
from numpy.typing import NDArray

from imgdenoise.choices import Precision
from imgdenoise.engines import lanes
from imgdenoise.engines.openvino_graph import build_model, ov
from imgdenoise.errors import ImgdenoiseError
from imgdenoise.weightfile import Weights

# Below this sigma, rounding the input to bf16 is a measurable share of the noise.
LOWEST_BF16_SIGMA = 10 / 255
# Above this sigma so little of the noise is left that rounding every feature would show.
HIGHEST_ALL_INT8_SIGMA = 50.5 / 255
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
            raise ImgdenoiseError("int8 needs weights that were trained with --set int8=all")
        if precision in ("bf16", "fp16") and precision.upper() not in capabilities:
            raise ImgdenoiseError(f"this processor has no {precision} arithmetic")
        int8_pays = has_int8 and platform.machine() in INT8_MACHINES
        self._precision = "int8" if precision == "auto" and int8_pays else precision
        self._rounds_bypass = self._precision == "int8" and any(
            node.op == "rounding" for node in weights.graph
        )
        self._compiled: dict[tuple[str, bool, int], tuple[Any, threading.local]] = {}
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
        noise: NDArray[np.float32] = self._request(sigma).infer(
            [tiles, *conditions], share_inputs=True, share_outputs=True
        )[0]
        return noise

    def _request(self, sigma: float) -> Any:
        """This thread's request for the model that suits that sigma, compiled on first use."""
        float_bypass = self._rounds_bypass and sigma > HIGHEST_ALL_INT8_SIGMA
        form = self._float_type(sigma), float_bypass, lanes.sharing_the_cores()
        with self._lock:
            if form not in self._compiled:
                self._compiled[form] = self._compile(*form), threading.local()
        compiled, per_thread = self._compiled[form]
        if not hasattr(per_thread, "request"):
            per_thread.request = compiled.create_infer_request()
        return per_thread.request

    def _compile(self, float_type: str, float_bypass: bool, streams: int) -> Any:
        model = build_model(self._weights, self._precision == "int8", float_bypass)
        settings = {"INFERENCE_PRECISION_HINT": float_type.replace("fp", "f")}
        if streams > 1:
            settings["NUM_STREAMS"] = str(streams)
        return self._core.compile_model(model, "CPU", settings)
