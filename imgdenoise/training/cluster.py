"""Training in several processes, as started by torchrun."""

import gc
import importlib
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import distributed


@dataclass(frozen=True)
class Cluster:
    device: torch.device
    rank: int = 0
    size: int = 1

    def leaders_value(self, value: float) -> float:
        """Clocks differ, and all processes must take the same decisions."""
        if self.size == 1:
            return value
        shared = torch.tensor(float(value), device=self.device)
        distributed.broadcast(shared, 0)
        return shared.item()

    def mean(self, value: torch.Tensor) -> torch.Tensor:
        if self.size == 1:
            return value
        distributed.all_reduce(value)
        return value / self.size


@contextmanager
def join(device: torch.device) -> Iterator[Cluster]:
    if not distributed.is_available() or int(os.environ.get("WORLD_SIZE", "1")) == 1:
        yield Cluster(device)
        return
    if device.type == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    # A group that outlives the run aborts the process if its threads wake as Python exits. This
    # module, which torch imports on demand, would keep the group as a default argument.
    importlib.import_module("torch.distributed.nn")
    distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
    try:
        yield Cluster(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        gc.collect()  # the wrapped network holds the group too
        distributed.destroy_process_group()
