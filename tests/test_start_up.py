"""What each command loads, and where compiled kernels are kept."""

import os
import shutil
import subprocess
import sys

import pytest
from helpers import ROOT

SHUFFLE = """
import numpy as np
from medgraph.stability.subsamples import _shuffle_counts as kernel
counts, units = np.zeros((1, 1, 4)), np.arange(4, dtype=np.uint32)
kernel(units, np.array([2]), np.ones(1, np.uint64), units.copy(), np.zeros(4, np.int32), counts)
print(counts.sum(), len(kernel.stats.cache_hits))
"""


def run(script, **options):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True, **options).stdout


@pytest.mark.parametrize(
    ("words", "unwanted"),
    [
        ("--help", "numpy pandas"),
        ("inspect data/hiv.csv", "scipy.special numba matplotlib stanli chardet clevercsv"),
        (
            "mediate data/hiv.csv --treatment IC --mediator SSC-W --outcome SSC-F --count count --form linear",
            "numba matplotlib",
        ),
        (
            "mediate data/hiv.csv --treatment IC --mediator SSC-W --outcome SSC-F --count count --form linear "
            "--baseline TIME --json",
            "numba matplotlib",
        ),
        ("discover data/hiv.csv --treatment IC --count count", "scipy.stats statsmodels matplotlib stanli"),
    ],
)
def test_a_command_loads_only_what_it_needs(words, unwanted):
    script = f"""import sys
from medgraph.cli.main import main
try:
    assert main({words.split()}) == 0
except SystemExit:
    pass
print(*sys.modules)"""
    loaded = set(run(script, cwd=ROOT).splitlines()[-1].split())
    assert "medgraph.cli.parser" in loaded
    assert loaded.isdisjoint(unwanted.split())


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME moves the user's cache only on Linux")
@pytest.mark.parametrize(("user_cache", "hits"), [("cache", 1), ("medgraph/py.typed/cache", 0)])
def test_kernels_run_from_an_install_that_cannot_be_written(tmp_path, user_cache, hits):
    """Root may write anywhere, so a file stands where each folder would have to be made."""
    shutil.copytree(ROOT / "medgraph", tmp_path / "medgraph", ignore=shutil.ignore_patterns("__pycache__"))
    for folder in list((tmp_path / "medgraph").rglob("")):
        (folder / "__pycache__").touch()
    options = {"cwd": tmp_path, "env": os.environ | {"XDG_CACHE_HOME": str(tmp_path / user_cache)}}
    assert [run(SHUFFLE, **options).split() for _ in range(2)] == [["2.0", "0"], ["2.0", str(hits)]]
