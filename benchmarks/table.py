"""The table in docs/benchmarks.md, and the list of machines above it. A run replaces only its own rows."""

import os
import platform
import re
import shutil
import subprocess
from pathlib import Path

import psutil

from benchmarks.rows import Row

PAGE = Path(__file__).parents[1] / "docs/benchmarks.md"
BLOCK = re.compile(r"(?<=<!-- measured -->\n).*?(?=<!-- end -->)", re.DOTALL)
HEAD = ["| Benchmark | On | Work | tapelab | Against | Theirs | Ratio | Target |", "|---" * 8 + "|"]


def this_machine() -> tuple[str, str]:
    """Its name in the table, and its hardware."""
    cores = f"{len(os.sched_getaffinity(0))} cores"
    processor = Path("/proc/cpuinfo").read_text()
    model = found[1] if (found := re.search(r"model name\s*: (.*)", processor)) else platform.machine()
    hardware = f"{model}, {'with' if 'bf16' in processor else 'without'} bfloat16 instructions"
    hardware += f", {psutil.virtual_memory().total / 2**30:.0f} GB, Python {platform.python_version()}"
    if not shutil.which("nvidia-smi"):
        return cores, hardware
    gpus = subprocess.check_output(["nvidia-smi", "--query-gpu=name", "--format=csv,noheader"], text=True)
    return gpus.splitlines()[0].removeprefix("NVIDIA ").split()[0], f"{cores} of {hardware}"


def line(benchmark: str, machine: str, row: Row) -> str:
    return f"| `{benchmark}` | {machine} | {' | '.join(row)} |"


def updated(page: str, benchmark: str, machine: tuple[str, str], rows: list[Row], order: list[str]) -> str:
    name, hardware = machine
    old = BLOCK.findall(page)[0].splitlines()
    machines = [one for one in old if one.startswith("- ") and not one.startswith(f"- {name}:")]
    kept = [one for one in old if one.startswith("| `") and not one.startswith(f"| `{benchmark}` | {name} |")]
    lines = [one for one in kept + [line(benchmark, name, row) for row in rows] if one.split("`")[1] in order]
    lines.sort(key=lambda one: (order.index(one.split("`")[1]), one.split(" | ")[1]))
    block = ["", *sorted([*machines, f"- {name}: {hardware}."]), "", *HEAD, *lines, "", ""]
    return BLOCK.sub(lambda _: "\n".join(block), page)
