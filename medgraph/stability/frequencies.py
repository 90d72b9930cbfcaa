"""The counts from subsamples, and their result."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.arrays import Floats, Ints
from medgraph.discovery.method import Discovery, Finding, edge_name
from medgraph.results import Result, listed, records, table_text

KINDS = ("model", "edge", "mediator", "disagreement")
DISAGREEMENT = "forward and backward"
MODELS_KEPT = 64
FRACTIONS_SHOWN = 9
NAMES_SHOWN = 12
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

    def merge(self, other: "Tally") -> None:
        for key, times in other.counts.items():
            self._count(key, times)


@dataclass(frozen=True, eq=False, repr=False)
class Stability(Result):
    discovery: Discovery
    replicates: Mapping[float, int]  # by fraction
    curves: Mapping[tuple[str, str], Floats]  # frequencies by kind and name

    @classmethod
    def of(cls, discovery: Discovery, replicates: Mapping[float, int], tally: Tally) -> "Stability":
        finding = discovery.finding
        always = [
            ("model", finding.model),
            *(("edge", edge_name(edge)) for edge in finding.edges if discovery.finder.counts_edge(edge)),
            *(("mediator", name) for name in discovery.study.roles.candidates),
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

    def tidy(self) -> pd.DataFrame:
        """Every edge and mediator, and the selected model with its commonest rivals, at each fraction."""
        kinds, names = (
            np.repeat(np.array(part, object), len(self.fractions)) for part in zip(*self.curves, strict=True)
        )
        fractions, frequencies = np.tile(self.fractions, len(self.curves)), np.concatenate(list(self.curves.values()))
        return pd.DataFrame({"fraction": fractions, "kind": kinds, "name": names, "frequency": frequencies})

    def screening(self) -> pd.DataFrame:
        """Discovery's screening table, with how often each candidate is nominated at the quoted fraction."""
        table = self.discovery.tidy()
        return table.assign(
            stability=np.array([self.frequency("mediator", name) for name in table["candidate"]], float)
        )

    def leading(self, kind: str, first: Iterable[str], most: int) -> list[str]:
        """These names, then the others of their kind that are selected often."""
        often = [name for (own, name), curve in self.curves.items() if own == kind and curve.max() >= 0.1]
        return [name for name in dict.fromkeys([*first, *often]) if (kind, name) in self.curves][:most]

    def doubtful_edges(self, most: int) -> list[str]:
        """The edges that are selected often, those furthest from certain first."""
        often = self.leading("edge", [], len(self.curves))
        return sorted(often, key=lambda name: abs(self.curves["edge", name].mean() - 0.5))[:most]

    def headline(self) -> str:
        fraction, mediators = self.quoted_fraction, self.discovery.mediators
        share = "half" if fraction == 0.5 else f"{fraction:.0%} of"
        units = "data" if self.discovery.study.cluster is None else "participants"
        where = f"In {self.replicates[fraction]:,} subsamples of {share} the {units}"
        shares = {
            name: self.frequency("mediator", name) or 0.0
            for name in self.leading("mediator", mediators, max(3, len(mediators)))
        }
        if not shares:
            return f"{where}, no candidate is nominated as often as 10% of the time."
        first, *rest = (f"{name} in {share:.0%}" for name, share in shares.items())
        weak = [name for name in mediators if shares[name] < STABLE]
        caution = f" Below {STABLE:.0%} a nomination is fragile, as for {listed(weak)}." if weak else ""
        return f"{where}, discovery nominates {listed([first, *rest])}.{caution}"

    def summary(self) -> str:
        finding = self.discovery.finding
        shown = np.unique(np.linspace(0, len(self.fractions) - 1, FRACTIONS_SHOWN).round().astype(int))
        keys = [
            ("model", finding.model),
            *(("mediator", name) for name in self.leading("mediator", finding.mediators, NAMES_SHOWN)),
            *(("edge", name) for name in self.doubtful_edges(NAMES_SHOWN)),
            ("disagreement", DISAGREEMENT),
        ]
        labels = {"model": "the selected model", "disagreement": "the two directions disagree"}
        rows = [
            [labels.get(kind, f"{kind} {name}"), *(f"{share:.2f}" for share in self.curves[kind, name][shown])]
            for kind, name in keys
        ]
        table = pd.DataFrame(rows, columns=["fraction", *(f"{self.fractions[place]:g}" for place in shown)])
        opening = [*self.discovery.study.describe(), *self.discovery.set_aside_lines(), *self.discovery.search_lines()]
        return "\n\n".join(["\n".join([*opening, self.discovery.explanation]), table_text(table), self.headline()])

    def to_dict(self) -> dict[str, Any]:
        return {
            "model": self.discovery.finding.model,
            "mediators": list(self.discovery.mediators),
            "subsamples": [{"fraction": fraction, "replicates": size} for fraction, size in self.replicates.items()],
            "frequencies": records(self.tidy()),
        }
