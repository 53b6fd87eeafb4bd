"""Save and restore a run in progress, as safetensors.

No random state is stored: each step seeds itself from the run's seed and the step's number.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open

from imgdenoise.atomic import atomic_path
from imgdenoise.errors import ImgdenoiseError
from imgdenoise.models import Network
from imgdenoise.training.history import Row
from imgdenoise.training.job import Job

FORMAT_VERSION = 1
METADATA_KEY = "imgdenoise_checkpoint"
# The weights of 0.1.0, whose checkpoints do not record arguments. All had the default ones.
FIRST_WEIGHTS = ("unet", "unet-color", "unet-gray", "unet-color-camera", "unet-gray-camera")


@dataclass
class Position:
    command: str
    step: int = 0
    seconds: float = 0.0
    history: list[Row] = field(default_factory=list)


def save(
    path: Path,
    position: Position,
    network: Network,
    optimizers: list[torch.optim.Optimizer],
) -> None:
    tensors = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for number, optimizer in enumerate(optimizers):
        for index, state in optimizer.state_dict()["state"].items():
            tensors |= {f"{number}/{index}/{name}": tensor for name, tensor in state.items()}
    description = {
        "format_version": FORMAT_VERSION,
        "position": asdict(position),
        "arguments": network.arguments,
    }
    content = safetensors.torch.save(
        {name: tensor.cpu().contiguous() for name, tensor in tensors.items()},
        {METADATA_KEY: json.dumps(description)},
    )
    with atomic_path(path) as partial:
        partial.write_bytes(content)


@contextmanager
def _opened(path: Path, command: str) -> Iterator[tuple[dict[str, Any], Any]]:
    try:
        with safe_open(path, "pt") as file:
            description = json.loads((file.metadata() or {})[METADATA_KEY])
            if description["format_version"] > FORMAT_VERSION:
                raise ImgdenoiseError(f"{path} is from a newer release: upgrade imgdenoise")
            if (its_own := description["position"]["command"]) != command:
                raise ImgdenoiseError(f"{path} belongs to another run: {its_own}")
            yield description, file
    except (OSError, SafetensorError, ValueError, KeyError, TypeError) as error:
        raise ImgdenoiseError(f"{path} is damaged or is not a checkpoint ({error})") from error


def network_arguments(job: Job) -> dict[str, Any] | None:
    """The shape of the run's network, which the weights that --init names may no longer have."""
    with _opened(job.checkpoint, job.command()) as (description, _):
        if "arguments" in description:
            return dict(description["arguments"])
    return job.set if job.init in (None, *FIRST_WEIGHTS) else None


def restore(
    path: Path, command: str, network: torch.nn.Module, optimizers: list[torch.optim.Optimizer]
) -> Position:
    with _opened(path, command) as (description, file):
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        position = Position(**description["position"])
        position.history = [Row(**row) for row in description["position"]["history"]]
        network.load_state_dict({name: tensors[f"network/{name}"] for name in network.state_dict()})
    for number, optimizer in enumerate(optimizers):
        _restore_optimizer(optimizer, f"{number}/", tensors)
    return position


def _restore_optimizer(
    optimizer: torch.optim.Optimizer, prefix: str, tensors: dict[str, torch.Tensor]
) -> None:
    # Not load_state_dict, which would replace the rate tensors that the schedule writes to.
    parameters = [parameter for group in optimizer.param_groups for parameter in group["params"]]
    optimizer.state = defaultdict(dict)
    for key, tensor in tensors.items():
        if key.startswith(prefix):
            _, index, name = key.split("/")
            parameter = parameters[int(index)]
            # Fused optimisers need their state laid out in memory as the parameter is.
            alike = tensor.shape == parameter.shape
            restored = torch.empty_like(parameter).copy_(tensor) if alike else tensor
            optimizer.state[parameter][name] = restored.to(parameter.device)
