"""Each case at three sizes, through its function and its command."""

import ctypes
import gc
import select
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
from cases import CASES, WRITERS, inputs_for
from measuring import MEDGRAPH, command, figure, flags, header, row, seconds, watch

SHARES = (0.2, 1, 10)  # of the typical rows
LEAST_MEGABYTES = 5  # less is lost between two looks


def features(settings):
    header(
        "Task", "Typical rows", "Function, s", "Adds, MB", "Command, s", "Peak, MB", "Tenfold rows: time, memory",
        "Beside", "Its time over ours",
    )  # fmt: skip
    for number, case in enumerate(CASES):
        if settings.only and not any(word in case.name for word in settings.only):
            continue
        sizes = [round(case.rows * share * settings.scale) for share in SHARES]
        with tempfile.TemporaryDirectory() as scratch:
            inputs = inputs_for(case, sizes, settings.seed, Path(scratch))
            for given in inputs if case.command == "inspect" or not settings.no_commands else ():
                WRITERS[case.kind](given.data, given.file)
            times, added = _through_function(number, sizes, settings.seed, Path(scratch))
            runs = [_through_command(case, given) for given in inputs if case.command and not settings.no_commands]
            beside = case.baseline(inputs[1]) / times[1] if settings.scale == 1 else "-"
        growth = f"{times[2] / times[1]:.1f}, {added[2] / added[1]:.1f}"
        waits, peaks = zip(*runs, strict=True) if runs else ((), ())
        cells = [" / ".join(map(figure, part)) or "-" for part in (times, [round(mb) for mb in added], waits, peaks)]
        row(case.name, sizes[1], *cells, growth, case.beside, beside)


def _through_command(case, given):
    out = ["--out", given.file.with_name("results")] * (case.command == "run")
    return command(*MEDGRAPH, case.command, given.file, *flags(given.arguments), *out)[:2]


def _through_function(number, sizes, seed, folder):
    """In a process of its own, after a first call. Memory is the most that a call adds to what the process holds."""
    words = [sys.executable, __file__, str(number), str(seed), str(folder), *map(str, sizes)]
    times, added = [], []
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1) as process:
        for _ in sizes:
            before = int(process.stdout.readline()) / 1e6
            print(file=process.stdin)
            peak = watch(process, lambda: select.select([process.stdout], [], [], 0)[0])
            times.append(float(process.stdout.readline()))
            added.append(max(peak - before, LEAST_MEGABYTES))
            print(file=process.stdin)
    return times, added


if __name__ == "__main__":
    case, seed, folder, sizes = CASES[int(sys.argv[1])], int(sys.argv[2]), Path(sys.argv[3]), sys.argv[4:]
    inputs = inputs_for(case, list(map(int, sizes)), seed, folder)
    case.prepare(inputs[0]._replace(data=inputs[0].data[:1000]))()
    for given in inputs:
        call = case.prepare(given)
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)  # or the allocator's spare room would hide what the call takes
        print(psutil.Process().memory_info().rss, flush=True)
        input()
        print(seconds(call), flush=True)
        input()
