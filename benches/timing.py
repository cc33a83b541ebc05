"""Taking times, in milliseconds, and printing them."""

import os
import platform
import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import psutil

Key = TypeVar("Key")


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return (time.perf_counter() - start) * 1000


def repeat(work: Callable[[], object], times: int) -> list[float]:
    return [timed(work) for _ in range(times)]


def typical(work: Callable[[], object], times: int) -> float:
    return statistics.median(repeat(work, times))


def interleave(samplers: Mapping[Key, Callable[[], float]], rounds: int) -> dict[Key, float]:
    """The median of each sampler. They take turns, so that a slow spell costs all alike."""
    samples: dict[Key, list[float]] = {key: [] for key in samplers}
    for _ in range(rounds):
        for key, sample in samplers.items():
            samples[key].append(sample())
    return {key: statistics.median(taken) for key, taken in samples.items()}


def p99(samples: Sequence[float]) -> float:
    return statistics.quantiles(samples, n=100, method="inclusive")[-1]


def figure(value: float) -> str:
    return f"{value:,.1f}" if value < 100 else f"{value:,.0f}"


def print_table(title: str, head: Sequence[str], rows: Iterable[Sequence[str | float]]) -> None:
    lines = [head, ["---"] + ["--:"] * (len(head) - 1)]
    lines += [[cell if isinstance(cell, str) else figure(cell) for cell in row] for row in rows]
    lines = [[*line, *[""] * (len(head) - len(line))] for line in lines]
    print(f"\n### {title}\n")
    print("\n".join(f"| {' | '.join(line)} |" for line in lines), flush=True)


def describe_machine() -> str:
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    models = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    return (
        f"{os.cpu_count()} cores ({next(models, platform.machine())}), "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Linux {platform.release()}. "
        f"Load average at the start: {os.getloadavg()[0]:.1f}."
    )
