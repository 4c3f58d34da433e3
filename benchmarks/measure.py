"""Timing commands side by side, so that a benchmark's figure is a ratio from one run."""

import os
import re
import statistics
import subprocess
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[1]
DOWNLOADS = ROOT / ".cache" / "downloads"


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    """The most that the command and its descendants had resident together."""


def measure(command, *, env=None, cwd=None, statuses=(0,)):
    """Run a command once. It must end with one of `statuses`."""
    with tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            [str(word) for word in command],
            env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}},
            cwd=cwd,
            stdout=subprocess.DEVNULL,
            stderr=errors,
        )
        ended, samples = threading.Event(), [0]
        threading.Thread(target=_sample, args=(process.pid, ended, samples), daemon=True).start()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        ended.set()
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in statuses:
            errors.seek(0)
            raise SystemExit(f"{command} ended with {process.returncode}\n{errors.read().decode()}")
    return Cost(seconds, usage.ru_utime + usage.ru_stime, max(samples) / 2**20)


def _sample(pid, ended, samples):
    """Note the tree's memory, and the command's own high-water mark, until it ends.

    `ru_maxrss` will not do: it leaves out parallel children, and starts from our own size.
    """
    while not ended.wait(0.05):
        with suppress(psutil.Error, OSError):
            root = psutil.Process(pid)
            tree = [root, *root.children(recursive=True)]
            samples.append(sum(process.memory_info().rss for process in tree))
            marks = re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())
            samples += [int(mark) * 1024 for mark in marks]


def side_by_side(contenders, rounds, pick=statistics.median):
    """Take turns at `contenders`, names of functions that give a Cost; `pick` from their times."""
    runs = [{name: run() for name, run in contenders.items()} for _ in range(rounds)]
    return {
        name: Cost(
            pick(run[name].seconds for run in runs),
            pick(run[name].cpu_seconds for run in runs),
            max(run[name].peak_mb for run in runs),
        )
        for name in contenders
    }


def show(costs):
    width = max(map(len, costs))
    for name, cost in costs.items():
        print(
            f"{name:{width}}  {cost.seconds:8.3f} s  {cost.cpu_seconds:8.3f} s of CPU"
            f"  {cost.peak_mb:6.0f} MB"
        )


def hold(what, figure, at_most):
    """Print a figure beside its target, and return whether it meets it."""
    met = figure <= at_most
    print(f"{what}: {figure:.4g} (target: at most {at_most:g}) {'met' if met else 'MISSED'}")
    return met
