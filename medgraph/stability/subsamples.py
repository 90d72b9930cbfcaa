"""Subsamples without replacement. A replicate's draws depend on the seed and its number alone."""

import numpy as np

from medgraph.core.arrays import Floats, Ints
from medgraph.core.compiling import compiled
from medgraph.core.seeds import generator
from medgraph.study.study import Study

MOST_SHUFFLED_A_ROW = 200  # with more observations than this a row, drawing the counts directly is quicker


@compiled(_nrt=False)
def _shuffle_counts(units: Ints, sizes: Ints, seeds: Ints, deck: Ints, tally: Ints, out: Floats) -> None:
    """One partial shuffle a replicate serves every size. `out` is replicates x sizes x rows; `units` holds rows."""
    for replicate in range(len(seeds)):
        for place in range(len(units)):
            deck[place] = units[place]
        for row in range(len(tally)):
            tally[row] = 0
        state, left = np.uint64(seeds[replicate]), np.uint64(len(units))
        for fraction in range(len(sizes)):
            while left > np.uint64(len(units) - sizes[fraction]):
                # SplitMix64 (Steele, Lea and Flood, 2014), whose top 36 bits pick one of those left.
                state += np.uint64(0x9E3779B97F4A7C15)
                bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
                bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
                pick = ((bits >> np.uint64(28)) * left) >> np.uint64(36)
                left -= np.uint64(1)
                tally[deck[pick]] += 1
                deck[pick] = deck[left]
            for row in range(len(tally)):
                out[replicate, fraction, row] = tally[row]


class Subsamples:
    """Of the independent units: all the rows of a cluster, or of a participant, come or go together."""

    def __init__(self, study: Study, fractions: Floats, seed: int) -> None:
        self.study, self.seed = study, seed
        self.sizes = np.maximum(np.round(fractions * study.n_participants), 1).astype(np.int64)
        self.totals = (
            study.counts.astype(np.int64) if study.cluster is None else np.ones(study.n_participants, np.int64)
        )
        self.is_shuffled = self.totals.sum() <= min(MOST_SHUFFLED_A_ROW * len(self.totals), 2**27)
        self.units = np.repeat(np.arange(len(self.totals), dtype=np.uint32), self.totals if self.is_shuffled else 0)

    def counts(self, replicates: range, fractions: Ints) -> Floats:
        """Replicates x the chosen fractions, which rise, x the study's rows."""
        sizes = self.sizes[fractions]
        counts = np.empty((len(replicates), len(sizes), len(self.totals)))
        if self.is_shuffled:
            stream = generator(self.seed, "subsamples").bit_generator
            stream.advance(replicates.start)  # type: ignore[attr-defined]
            tally = np.empty(len(self.totals), np.int32)
            _shuffle_counts(
                self.units, sizes, stream.random_raw(len(replicates)), np.empty_like(self.units), tally, counts
            )
        else:
            for rows, replicate in zip(counts, replicates, strict=True):
                for row, size in zip(rows, sizes.tolist(), strict=True):
                    row[:] = generator(self.seed, "subsamples", replicate, size).multivariate_hypergeometric(
                        self.totals, size
                    )
        return counts if self.study.cluster is None else counts[..., self.study.cluster] * self.study.counts
