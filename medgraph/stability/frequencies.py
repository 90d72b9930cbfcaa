"""How often subsamples select each model, edge and mediator."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from medgraph.core.arrays import Floats, Ints
from medgraph.discovery.method import Finding, SelectedGraph, edge_name

KINDS = ("model", "edge", "mediator", "disagreement")
DISAGREEMENT = "forward and backward"
MODELS_KEPT = 64
OFTEN = 0.1
STABLE = 0.6  # the least frequency at one half that Meinshausen and Bühlmann (2010) suggest


class Tally:
    def __init__(self, n_fractions: int) -> None:
        self.none = np.zeros(n_fractions, np.int64)
        self.counts: dict[tuple[str, str], Ints] = {}

    def _count(self, key: tuple[str, str], times: Ints) -> None:
        self.counts[key] = self.counts.get(key, self.none) + times

    def add(self, finding: Finding, times: Ints) -> None:
        """Where the directions disagree no model is recorded; the better one's edges and mediators are."""
        self._count(("model", finding.model) if finding.agree else ("disagreement", DISAGREEMENT), times)
        for edge in finding.edges:
            self._count(("edge", edge_name(edge)), times)
        for name in finding.mediators:
            self._count(("mediator", name), times)

    def merge(self, other: Tally) -> None:
        for key, times in other.counts.items():
            self._count(key, times)


@dataclass(frozen=True, eq=False)
class Frequencies:
    discovery: SelectedGraph
    replicates: Mapping[float, int]  # by fraction
    curves: Mapping[tuple[str, str], Floats]  # frequencies by kind and name

    @classmethod
    def of(cls, discovery: SelectedGraph, replicates: Mapping[float, int], tally: Tally) -> Frequencies:
        finding = discovery.finding
        always = [
            ("model", finding.model),
            *(("edge", edge_name(edge)) for edge in finding.edges if discovery.finder.counts_edge(edge)),
            *(("mediator", name) for name in discovery.study.roles.candidates if discovery.study.has_treatment),
            ("disagreement", DISAGREEMENT),
        ]
        counts = dict.fromkeys(always, tally.none) | tally.counts
        keys = sorted(counts, key=lambda key: (KINDS.index(key[0]), key != always[0], -counts[key].sum(), key[1]))
        rare = set([key for key in keys if key[0] == "model"][MODELS_KEPT:])
        sizes = np.array(list(replicates.values()))
        return cls(discovery, replicates, {key: counts[key] / sizes for key in keys if key not in rare})

    @property
    def fractions(self) -> list[float]:
        return list(self.replicates)

    @property
    def quoted_fraction(self) -> float:
        """The one nearest a half. Nearer 1 every curve tends to 0 or 1, whatever the evidence."""
        return min(self.fractions, key=lambda fraction: abs(fraction - 0.5))

    def frequency(self, kind: str, name: str) -> float | None:
        """At the quoted fraction."""
        curve = self.curves.get((kind, name))
        return None if curve is None else float(curve[self.fractions.index(self.quoted_fraction)])

    def table(self) -> pd.DataFrame:
        """Every edge and mediator, and the selected model with its commonest rivals, at each fraction."""
        kinds, names = (
            np.repeat(np.array(part, object), len(self.fractions)) for part in zip(*self.curves, strict=True)
        )
        fractions, frequencies = np.tile(self.fractions, len(self.curves)), np.concatenate(list(self.curves.values()))
        return pd.DataFrame({"fraction": fractions, "kind": kinds, "name": names, "frequency": frequencies})

    def leading(self, kind: str, first: Iterable[str], most: int) -> list[str]:
        """These names, then the others of their kind that are selected often."""
        often = [name for (own, name), curve in self.curves.items() if own == kind and curve.max() >= OFTEN]
        return [name for name in dict.fromkeys([*first, *often]) if (kind, name) in self.curves][:most]

    def doubtful_edges(self, most: int) -> list[str]:
        """The edges that are selected often, those furthest from certain first."""
        often = self.leading("edge", [], len(self.curves))
        return sorted(often, key=lambda name: abs(self.curves["edge", name].mean() - 0.5))[:most]
