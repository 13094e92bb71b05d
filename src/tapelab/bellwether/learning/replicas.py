"""Training on several GPUs: each takes its own steps on its share of the windows, and the weights are averaged often.

This is local SGD (Stich, 2019). Unlike an all-reduce of every gradient, it leaves each GPU's CUDA graph whole.
"""

import os
import socket
from pathlib import Path

import torch
from lightning.pytorch.strategies import DDPStrategy
from torch import distributed, nn


class Replicas(DDPStrategy):
    """Lightning starts a process for each device. They meet through a file and talk over loopback."""

    def __init__(self, rendezvous: Path) -> None:
        super().__init__(start_method="spawn")
        rendezvous.unlink(missing_ok=True)  # a killed training leaves it behind
        self.rendezvous = rendezvous.resolve()

    def setup_distributed(self) -> None:
        self.set_world_ranks()
        backend = "nccl" if self.root_device.type == "cuda" else "gloo"
        os.environ.setdefault(f"{backend.upper()}_SOCKET_IFNAME", socket.if_indextoname(1))
        store = distributed.FileStore(str(self.rendezvous), self.world_size)
        distributed.init_process_group(backend, store=store, rank=self.global_rank, world_size=self.world_size)

    def configure_ddp(self) -> None:
        """Leave the module unwrapped: `average_weights` does all the talking."""


@torch.no_grad()
def average_weights(weights: list[nn.Parameter]) -> None:
    flat = nn.utils.parameters_to_vector(weights)
    distributed.all_reduce(flat)
    flat /= distributed.get_world_size()
    for weight, mean in zip(weights, flat.split([weight.numel() for weight in weights]), strict=True):
        weight.copy_(mean.view_as(weight))  # in place, since a CUDA graph holds its address
