"""Wide categorical data with a known undirected graph."""

from collections import defaultdict
from itertools import combinations

import numpy as np
import pandas as pd


def moral_graph(edges):
    """Of `network_sample`'s edges, which point to the later variable: each variable's parents are joined too."""
    parents = defaultdict(list)
    for edge in edges:
        parent, child = sorted(edge, key=lambda name: int(name[1:]))
        parents[child].append(parent)
    return edges | {frozenset(pair) for own in parents.values() for pair in combinations(own, 2)}


def lattice_sample(side, n, rng, coupling=0.9, field=-1.8):
    """An Ising model on a square lattice, by Gibbs sampling, and its edges. A lower field makes the ones rarer."""
    spins = np.zeros((side + 2, side + 2, n), np.float32)
    sites = [(row, column) for row in range(1, side + 1) for column in range(1, side + 1)]
    for _ in range(40):
        for row, column in sites:
            around = spins[row - 1, column] + spins[row + 1, column] + spins[row, column - 1] + spins[row, column + 1]
            spins[row, column] = rng.random(n) * (1 + np.exp(-field - coupling * around)) < 1
    names = {site: f"v{place}" for place, site in enumerate(sites)}
    edges = {
        frozenset((names[row, column], names[beside]))
        for row, column in sites
        for beside in ((row + 1, column), (row, column + 1))
        if beside in names
    }
    return pd.DataFrame({name: spins[site].astype(int) for site, name in names.items()}), edges
