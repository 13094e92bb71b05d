"""Which device does the work, and in which number format."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from tapelab.bellwether.learning.architecture import Family

_turn = threading.RLock()


def best_device() -> torch.device:
    return torch.device("cuda", torch.cuda.current_device()) if torch.cuda.is_available() else torch.device("cpu")


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"


def training_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware has instructions for it. Emulated, it is slower than float32."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native else torch.float32


def pull_back_dtype(device: torch.device) -> torch.dtype:
    """For the last, linear step of a gradient. No ReLU hangs on it, so even bfloat16 costs it only 0.1%."""
    return torch.float16 if device.type == "cuda" else training_dtype(device)


def memory_budget(device: torch.device, gigabytes: float | None) -> int:
    """The bytes that windows may take on `device`."""
    if gigabytes is None and device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory // 2
    return int((gigabytes or 0.5) * 1e9)


@contextmanager
def repeatable(tf32: bool = False) -> Iterator[None]:
    """Keep other threads away from torch's global random state, and cuDNN to its deterministic kernels.

    With `tf32`, a GPU's float32 convolutions round their operands to 11 bits, and run on tensor cores.
    """
    with _turn, torch.backends.cudnn.flags(enabled=True, benchmark=False, deterministic=True, allow_tf32=tf32):
        yield


def windows_at_once(device: torch.device, window_size: int, family: Family) -> int:
    """A batch for scoring: enough to fill a GPU; on a CPU, as many as keep a layer's output in the cache."""
    trades = 2_400_000 if device.type == "cuda" else 80_000 if family == "grid" else 16_000
    return max(trades // window_size, 1)
