"""Time and peak memory, and the peers in R."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

HERE = Path(__file__).parent
MEDGRAPH = [sys.executable, "-m", "medgraph"]
LONG = 2.0  # seconds; a call that takes longer is not repeated


def seconds(work, repeats=3, long=LONG):
    """The least of a few calls."""
    times = []
    while len(times) < repeats and min(times, default=0) < long:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def watch(process, is_done):
    """The most megabytes that a process and its workers hold, with pages that they share counted once."""
    root, peak, looks = psutil.Process(process.pid), 0, 0
    while process.poll() is None and not is_done():
        with suppress(psutil.Error):
            peak, looks = max(peak, root.memory_info().rss), looks + 1
            if looks % 50 == 0 and (workers := root.children(recursive=True)):  # this look is costly
                peak = max(peak, sum(each.memory_full_info().pss for each in [root, *workers]))
        time.sleep(0.01)
    return peak / 1e6


class Run(NamedTuple):
    seconds: float
    megabytes: float  # at the peak
    printed: str
    cpu_seconds: float  # with its workers'
    status: int


def command(*words, may_fail=False, **options):
    with tempfile.TemporaryFile("w+") as output:
        began, used = time.perf_counter(), _cpu_of_children()
        process = subprocess.Popen(list(map(str, words)), stdout=output, stderr=subprocess.STDOUT, **options)
        peak = watch(process, lambda: False)
        elapsed = time.perf_counter() - began
        output.seek(0)
        if process.returncode and not may_fail:
            raise RuntimeError(f"{words} failed:\n{output.read()}")
        return Run(elapsed, peak, output.read(), _cpu_of_children() - used, process.returncode)


def _cpu_of_children():
    times = os.times()
    return times.children_user + times.children_system


def flags(arguments):
    """A function's arguments as the command's."""
    words = []
    for name, value in arguments.items():
        if isinstance(value, bool):
            words += [f"--{name}"] * value
            continue
        values = [f"{key}={part}" for key, part in value.items()] if isinstance(value, dict) else value
        values = values if isinstance(values, list) else [values]
        words += [f"--{name}", *(",".join(part) if isinstance(part, list) else part for part in values)] * bool(values)
    return words


def in_r(task, data, *arguments):
    with tempfile.TemporaryDirectory() as scratch:
        data.to_csv(f"{scratch}/data.csv", index=False)
        words = ["Rscript", HERE / "peers.R", task, f"{scratch}/data.csv", *map(str, arguments)]
        single = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
        return json.loads(subprocess.run(words, capture_output=True, check=True, env=single).stdout)


def r_mediation(data, mediator, outcome, draws=4000, made=4000):
    """The seconds of one `mediate` call. From fewer draws, only the part that grows with them is scaled up."""
    if made == draws:
        return in_r("mediate", data, mediator, outcome, draws)["seconds"]
    few, more = (in_r("mediate", data, mediator, outcome, size)["seconds"] for size in (made // 5, made))
    return more + (more - few) * (draws - made) / (made - made // 5)


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}" if value >= 1 else f"{value:.2g}"


def row(*cells):
    print("| " + " | ".join(cell if isinstance(cell, str) else figure(cell) for cell in cells) + " |", flush=True)


def header(*names):
    print("\n| " + " | ".join(names) + " |\n" + "|---" * len(names) + "|", flush=True)
