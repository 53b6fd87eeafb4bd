"""The denoisers that ours is compared with, each at its best. The product needs none of them.

    pip install bm3d opencv-python-headless

DnCNN and FFDNet use their authors' weights, from a folder that holds dncnn-gray-25,
dncnn-color-25, ffdnet-gray and ffdnet-color as .safetensors: conv0.weight, conv0.bias and so on,
in PyTorch's order, with batch norm folded in. Each denoiser here maps a noisy float image, with 1.0
as its full range, and a sigma out of 255, to a clean image.
"""

from functools import cache, partial
from itertools import product

import numpy as np
from safetensors.numpy import load_file

from imgdenoise import sample
from imgdenoise.bench.datasets import read_planes, stored_like
from imgdenoise.metrics import psnr
from imgdenoise.noise import add_white_noise

NETWORK_FILES = {"DnCNN": "dncnn-{}-25.safetensors", "FFDNet": "ffdnet-{}.safetensors"}


def read_layers(folder, network, channels):
    tensors = load_file(
        folder / NETWORK_FILES[network].format("gray" if channels == 1 else "color")
    )
    return [
        (tensors[f"conv{n}.weight"], tensors[f"conv{n}.bias"]) for n in range(len(tensors) // 2)
    ]


def on_torch(layers, shape):
    """Float32 and channels-last, in place, and with no page faults once warm."""
    import torch

    from imgdenoise.training.step import keep_freed_memory

    keep_freed_memory()

    def channels_last(array):
        return torch.from_numpy(array).contiguous(memory_format=torch.channels_last)

    tensors = [(channels_last(kernel), torch.from_numpy(bias)) for kernel, bias in layers]

    @torch.inference_mode()
    def run(planes):
        features = channels_last(planes)
        for index, (kernel, bias) in enumerate(tensors):
            features = torch.conv2d(
                features.relu_() if index else features, kernel, bias, padding=1
            )
        return features.numpy()

    return run


def on_openvino(layers, shape, precision=None):
    """Compiled for this one shape, by default at OpenVINO's own choice of precision."""
    from imgdenoise.engines.openvino_graph import ov  # with its telemetry off

    ops = ov.opset13

    def quantised(values, low, high, levels):
        return ops.fake_quantize(values, *[np.float32(v) for v in (low, high, low, high)], levels)

    features = planes = ops.parameter(shape, np.float32)
    for index, (kernel, bias) in enumerate(layers):
        features, kernel = ops.relu(features) if index else features, ops.constant(kernel)
        if precision == "int8":  # for the processor's peak only: the ranges are not calibrated
            features, kernel = quantised(features, 0, 4, 256), quantised(kernel, -1, 1, 255)
        features = ops.convolution(features, kernel, [1, 1], [1, 1], [1, 1], [1, 1])
        features = ops.add(features, bias.reshape(1, -1, 1, 1))
    settings = {"PERFORMANCE_HINT": "LATENCY"}
    if precision not in (None, "int8"):
        settings["INFERENCE_PRECISION_HINT"] = precision.replace("fp", "f")
    compiled = ov.Core().compile_model(ov.Model([features], [planes]), "CPU", settings)
    request = compiled.create_infer_request()
    return lambda planes: request.infer([planes], share_inputs=True, share_outputs=True)[0]


ENGINES = {"torch": on_torch, "OpenVINO": on_openvino}


def network_input(network, image, sigma):
    planes = np.atleast_3d(image).transpose(2, 0, 1)
    if network == "FFDNet":
        channels, height, width = planes.shape
        planes = np.pad(planes, [(0, 0), (0, height % 2), (0, width % 2)], "edge")
        # Its four sub-pixels are in column-major order.
        blocks = planes.reshape(channels, -1, 2, planes.shape[2] // 2, 2).transpose(0, 4, 2, 1, 3)
        level = np.full((1, *blocks.shape[3:]), sigma / 255)
        planes = np.concatenate([blocks.reshape(-1, *blocks.shape[3:]), level])
    return np.ascontiguousarray(planes[None], np.float32)


def network_denoiser(folder, network, engine):
    @cache
    def compiled(channels, shape):
        return ENGINES[engine](read_layers(folder, network, channels), shape)

    def denoise(image, sigma):
        height, width, channels = np.atleast_3d(image).shape
        planes = network_input(network, image, sigma)
        output = compiled(channels, planes.shape)(planes)[0]
        if network == "DnCNN":
            return image - output.transpose(1, 2, 0).reshape(image.shape)
        rows, columns = output.shape[1:]
        blocks = output.reshape(channels, 2, 2, rows, columns).transpose(3, 2, 4, 1, 0)
        return blocks.reshape(2 * rows, 2 * columns, -1)[:height, :width].reshape(image.shape)

    return denoise


def bm3d_denoiser():
    import bm3d

    return lambda image, sigma: (bm3d.bm3d if image.ndim == 2 else bm3d.bm3d_rgb)(
        image, sigma / 255
    )


def nlmeans_denoiser():
    """OpenCV's defaults are far from its best, so it is tuned on the bundled sample."""
    import cv2

    def plain(image, strength, patch, search):
        return cv2.fastNlMeansDenoising(image, None, strength, patch, search)

    def in_lab(image, strength, patch, search):
        bgr = np.ascontiguousarray(image[..., ::-1])
        bgr = cv2.fastNlMeansDenoisingColored(bgr, None, strength, strength, patch, search)
        return bgr[..., ::-1]

    @cache
    def tuned(gray, sigma):
        clean = read_planes(sample.CLEAN, gray)[0][50:250, 100:300]
        noisy = add_white_noise(clean, sigma, clipped=True)
        choices = [
            partial(method, strength=factor * sigma, patch=patch, search=search)
            for method, factor, patch, search in product(
                [plain] if gray else [plain, in_lab],
                (0.3, 0.4, 0.5, 0.65, 0.8, 1.0, 1.2),
                (3, 5, 7),
                (7, 11, 21),
            )
        ]
        return max(choices, key=lambda choice: psnr(choice(noisy), clean))

    eight_bits = np.empty(0, np.uint8)
    return lambda image, sigma: tuned(image.ndim == 2, sigma)(stored_like(image, eight_bits))
