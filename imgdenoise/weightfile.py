"""The weight file: safetensors whose metadata describes the network. Needs no torch."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open

from imgdenoise.atomic import atomic_path
from imgdenoise.errors import ImgdenoiseError

FORMAT_VERSION = 2  # adds the `rounding` operation to format 1
# One key, because safetensors writes several in a random order and the hash would vary.
METADATA_KEY = "imgdenoise"
# An int8 kernel `name` is multiplied by the tensor `name + STEP_SUFFIX`.
STEP_SUFFIX = "_step"

NoiseKind = Literal["white", "camera", "pairs"]


@dataclass(frozen=True)
class Stage:
    """One training run in a weight file's ancestry."""

    command: str
    data: list[str]
    device: str
    steps: int
    seconds: float
    megapixels: float
    validation_psnr: float


@dataclass(frozen=True)
class ModelInfo:
    model: str
    arguments: dict[str, Any]
    channels: int
    noise: NoiseKind
    sigma: tuple[float, float]  # the range trained on, where 255 is the full range
    takes_sigma: bool
    stride: int  # heights, widths and tile origins must be multiples of this
    halo: int  # how far an output pixel can see, rounded up to the stride
    training: list[Stage]


@dataclass(frozen=True)
class Node:
    """One operation of the traced network. Inputs name earlier nodes or tensors, or are numbers."""

    name: str
    op: str
    inputs: list[str | float]
    options: dict[str, Any]


@dataclass(frozen=True)
class Weights:
    info: ModelInfo
    graph: list[Node]
    tensors: dict[str, NDArray[Any]]

    def float_tensor(self, name: str) -> NDArray[np.float32]:
        tensor = self.tensors[name].astype(np.float32)
        if name + STEP_SUFFIX in self.tensors:
            tensor *= self.tensors[name + STEP_SUFFIX]
        return tensor


def save(path: Path, weights: Weights) -> None:
    description = {
        "format_version": FORMAT_VERSION,
        "info": asdict(weights.info),
        "graph": [asdict(node) for node in weights.graph],
    }
    metadata = {METADATA_KEY: json.dumps(description, separators=(",", ":"))}
    with atomic_path(path) as partial:
        partial.write_bytes(safetensors.numpy.save(weights.tensors, metadata))


def read_info(path: Path) -> ModelInfo:
    with _opened(path) as (_, description):
        return _parse_info(description["info"])


def load(path: Path) -> Weights:
    with _opened(path) as (file, description):
        return Weights(
            _parse_info(description["info"]),
            [Node(**node) for node in description["graph"]],
            {name: file.get_tensor(name) for name in file.keys()},  # noqa: SIM118
        )


def _parse_info(fields: dict[str, Any]) -> ModelInfo:
    stages = [Stage(**stage) for stage in fields["training"]]
    return replace(ModelInfo(**fields), sigma=tuple(fields["sigma"]), training=stages)


@contextmanager
def _opened(path: Path) -> Iterator[tuple[Any, dict[str, Any]]]:
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if METADATA_KEY not in metadata:
                raise ImgdenoiseError(f"{path} holds weights that imgdenoise did not write")
            description = json.loads(metadata[METADATA_KEY])
            if description["format_version"] > FORMAT_VERSION:
                raise ImgdenoiseError(
                    f"{path} has weight format {description['format_version']}, and this release "
                    f"reads up to {FORMAT_VERSION}: upgrade imgdenoise"
                )
            yield file, description
    except OSError as error:
        raise ImgdenoiseError(f"cannot read {path}: {error.strerror or error}") from error
    except (SafetensorError, ValueError, KeyError, TypeError) as error:
        raise ImgdenoiseError(f"{path} is damaged or is not a weight file ({error})") from error
