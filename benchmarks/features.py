"""Each case at three sizes, through its function and its command; or, more quickly, only its growth."""

import ctypes
import gc
import json
import select
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
from cases import CASES, WRITERS, inputs_for
from measuring import LONG, MEDGRAPH, command, figure, flags, header, row, seconds, watch

from medgraph.core.progress import showing

SHARES = (0.2, 1, 10)  # of the typical rows
BRIEF = 0.2  # seconds
LEAST_MEGABYTES = 5  # less is lost between two looks


def features(settings):
    header(
        "Task", "Typical rows", "Function, s", "Adds, MB", "Command, s", "Peak, MB", "Tenfold rows: time, memory",
        "Beside", "Its time over ours",
    )  # fmt: skip
    for number, case in _chosen(settings):
        sizes = [round(case.rows * share * settings.scale) for share in SHARES]
        with tempfile.TemporaryDirectory() as scratch:
            inputs = inputs_for(case, sizes, settings.seed, Path(scratch))
            for given in inputs if case.command == "inspect" or not settings.no_commands else ():
                WRITERS[case.kind](given.data, given.file)
            with _measurer() as process:
                times, added = _through_function(process, number, sizes, settings.seed, scratch, LONG)
            runs = [_through_command(case, given) for given in inputs if case.command and not settings.no_commands]
            beside = case.baseline(inputs[1]) / times[1] if settings.scale == 1 else "-"
        tenfold = f"{times[2] / times[1]:.1f}, {added[2] / added[1]:.1f}"
        waits, peaks = zip(*runs, strict=True) if runs else ((), ())
        cells = [" / ".join(map(figure, part)) or "-" for part in (times, [round(mb) for mb in added], waits, peaks)]
        row(case.name, sizes[1], *cells, tenfold, case.beside, beside)


def growth(settings):
    """From typical rows to ten times as many. One process serves all the cases, and only brief calls are repeated."""
    header("Task", "Typical rows", "Function, s", "Adds, MB", "Tenfold rows: time", "Memory")
    with _measurer() as process, tempfile.TemporaryDirectory() as scratch:
        for number, case in _chosen(settings):
            sizes = [round(case.rows * share * settings.scale) for share in SHARES[1:]]
            for given in inputs_for(case, sizes, settings.seed, Path(scratch)) if case.command == "inspect" else ():
                WRITERS[case.kind](given.data, given.file)
            times, added = _through_function(process, number, sizes, settings.seed, scratch, BRIEF)
            cells = [" / ".join(map(figure, part)) for part in (times, added)]
            row(case.name, sizes[0], *cells, times[1] / times[0], added[1] / added[0])


def _chosen(settings):
    return [
        (number, case)
        for number, case in enumerate(CASES)
        if not settings.only or any(word in case.name for word in settings.only)
    ]


def _through_command(case, given):
    out = ["--out", given.file.with_name("results")] * (case.command == "run")
    return command(*MEDGRAPH, case.command, given.file, *flags(given.arguments), *out)[:2]


def _measurer():
    """This file as a process of its own, which takes one case a line."""
    words = [sys.executable, __file__]
    return subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)


def _through_function(process, number, sizes, seed, folder, long):
    """After a first call. Memory is the most that a call adds to what the process holds."""
    print(json.dumps([number, sizes, seed, folder, long]), file=process.stdin)
    times, added = [], []
    for _ in sizes:
        before = int(process.stdout.readline()) / 1e6
        print(file=process.stdin)
        peak = watch(process, lambda: select.select([process.stdout], [], [], 0)[0])
        times.append(float(process.stdout.readline()))
        added.append(max(peak - before, LEAST_MEGABYTES))
        print(file=process.stdin)
    return times, added


def _measure(number, sizes, seed, folder, long):
    case = CASES[number]
    inputs = inputs_for(case, sizes, seed, Path(folder))
    case.prepare(inputs[0]._replace(data=inputs[0].data[:1000]))()
    for given in inputs:
        call = case.prepare(given)
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)  # or the allocator's spare room would hide what the call takes
        print(psutil.Process().memory_info().rss, flush=True)
        input()
        print(seconds(call, long=long), flush=True)
        input()


if __name__ == "__main__":
    for line in sys.stdin:
        with showing(False):
            _measure(*json.loads(line))
