"""Time medgraph beside its peers, in one run, on inputs from a fresh seed. Prints the tables of docs/speed.md.

Needs Linux, medgraph's bench extra, and Rscript on the path with bnlearn, mediation and jsonlite.
"""

import argparse
import compileall
import os
import secrets
import sys
from pathlib import Path

# This checkout is timed, whatever is installed, here and in the processes that this starts.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
sys.path.insert(0, os.path.join(sys.path[0], "analyses"))
os.environ["PYTHONPATH"] = os.pathsep.join(sys.path[:2])
from features import features, growth
from forms import forms
from random_waits import random
from ratios import families, largest, peers
from shortcuts import shortcuts
from waits import cores, demanding, waits

PARTS = {
    part.__name__: part
    for part in (waits, demanding, random, cores, features, growth, peers, families, forms, largest, shortcuts)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=f"any of {', '.join(PARTS)}")
    parser.add_argument(
        "--data",
        type=lambda path: Path(path).resolve(),
        help="a folder with jobs.csv and framing.csv, from R's mediation package",
    )
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument(
        "--only", nargs="+", metavar="WORD", help="the features or shortcuts whose names hold one of these"
    )
    parser.add_argument(
        "--scale", type=float, default=1, help="multiplies the features' rows, and leaves out their peers"
    )
    parser.add_argument("--no-commands", action="store_true", help="time the features' functions alone")
    parser.add_argument("--studies", type=int, default=200, metavar="N", help="how many random studies to run")
    parser.add_argument("--study", type=int, nargs="+", metavar="NUMBER", help="only these random studies of the seed")
    settings = parser.parse_args()
    if unknown := set(settings.parts) - set(PARTS):
        parser.error(f"no part is called {', '.join(unknown)}")
    if settings.data is None and {"waits", "demanding", "random", "peers", "forms"} & set(settings.parts):
        parser.error("waits, demanding, random, peers and forms need --data")
    compileall.compile_dir(Path(__file__).resolve().parents[1] / "medgraph", quiet=1)  # as pip does on installing
    print(f"Seed {settings.seed}", flush=True)
    for name in settings.parts:
        PARTS[name](settings)
