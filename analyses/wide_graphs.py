"""How many true and false edges the search of wide graphs selects. Usage: python wide_graphs.py [RUNS]"""

import sys
import time

import numpy as np
import pandas as pd
from networks import lattice_sample, moral_graph
from trials import network_sample

import medgraph as mg


def network(size, n):
    def sample(rng):
        data, edges = network_sample(size, n, 2, rng)
        return data, edges, moral_graph(edges)

    return sample


def lattice(n, **settings):
    def sample(rng):
        data, edges = lattice_sample(7, n, rng, **settings)
        return data, edges, edges

    return sample


def noise(size, n, share):
    return lambda rng: (pd.DataFrame((rng.random((n, size)) < share) * 1).add_prefix("v"), set(), set())


STUDIES = {
    "Two parents each, 30 x 500": network(30, 500),
    "Two parents each, 30 x 5,000": network(30, 5000),
    "Two parents each, 100 x 20,000": network(100, 20_000),
    "Two parents each, 500 x 5,000": network(500, 5000),
    "Binary lattice, 49 x 5,000": lattice(5000),
    "Binary lattice of rare events, 49 x 20,000": lattice(20_000, coupling=1.6, field=-3.8),
    "Binary noise, 40 x 5,000": noise(40, 5000, 0.5),
    "Noise of 1% events, 200 x 1,000": noise(200, 1000, 0.01),
}


def one_run(sample, seed):
    data, true, allowed = sample(np.random.default_rng(seed))
    began = time.process_time()
    selected = set(map(frozenset, mg.search_loglinear(data, space="graphical").model.graph.edges))
    return len(true), len(true & selected), len(selected - allowed), time.process_time() - began


if __name__ == "__main__":
    runs = int(sys.argv[1]) if len(sys.argv) > 1 else 10
    print("| Study | True edges | Found | False | CPU s |\n|---|---|---|---|---|")
    for name, sample in STUDIES.items():
        results = np.array([one_run(sample, seed) for seed in range(runs)])
        true, found, false = results[:, :3].mean(axis=0)
        print(f"| {name} | {true:.0f} | {found:.1f} | {false:.1f} | {np.median(results[:, 3]):.2f} |", flush=True)
