"""The model that a search selects for a table, and its rivals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.arrays import Floats
from medgraph.core.options import DiscoveryOptions
from medgraph.core.threads import single_blas_thread
from medgraph.graphs.masks import Generators, mask_of
from medgraph.loglinear.fit import FittedTable, model_name
from medgraph.loglinear.search.criteria import SearchSettings
from medgraph.loglinear.search.decomposable import Decomposable
from medgraph.loglinear.search.spaces import Space, Trace
from medgraph.loglinear.search.termwise import LARGEST_PIECE, Graphical, Hierarchical
from medgraph.loglinear.search.wide import MOST_EXACT_VARIABLES, Pair, WideGraphical, missed_edges
from medgraph.loglinear.solution import Solution, Unsolved, Zeros, oversize_piece, resolve_zeros
from medgraph.study.table import Table, build_table

SPACE_CLASSES: dict[str, type[Space]] = {
    "decomposable": Decomposable,
    "graphical": Graphical,
    "hierarchical": Hierarchical,
}
RIVALS_KEPT = 50


def space_class(space: str, table: Table) -> type[Space]:
    if space == "graphical" and len(table.variables) > MOST_EXACT_VARIABLES:
        return WideGraphical
    return SPACE_CLASSES[space]


@dataclass(frozen=True, eq=False)
class TableSearch:
    space: Space
    trace: Trace
    zeros: Zeros
    seed: int

    @property
    def is_wide(self) -> bool:
        """Whether edges were judged from margins, with no fit of each model."""
        return isinstance(self.space, WideGraphical)

    def _fit(self, generators: Generators) -> FittedTable:
        if generators == self.trace.ends.chosen:
            return self.model
        return FittedTable(Solution(self.space.scorer.margins, generators, self.zeros), self.seed)

    @cached_property
    def model(self) -> FittedTable:
        margins, chosen = self.space.scorer.margins, self.trace.ends.chosen
        if self.is_wide and (piece := oversize_piece(margins, chosen, LARGEST_PIECE)):
            return FittedTable(Unsolved(margins, chosen, piece), self.seed)
        return FittedTable(Solution(margins, chosen, self.zeros), self.seed)

    @cached_property
    @single_blas_thread()
    def missed_edges(self) -> Sequence[Pair]:
        return missed_edges(self.space, self.trace.ends.chosen)

    @property
    def forward(self) -> FittedTable:
        return self._fit(self.trace.ends.forward)

    @property
    def backward(self) -> FittedTable:
        return self._fit(self.trace.ends.backward)

    @property
    def agree(self) -> bool:
        return self.trace.ends.forward == self.trace.ends.backward

    @property
    def steps(self) -> pd.DataFrame:
        rows = [
            (
                step.direction,
                "add" if step.direction == "forward" else "remove",
                self.space.term_name(step.term),
                step.change,
            )
            for step in self.trace.steps
        ]
        return pd.DataFrame(
            rows, columns=["direction", "move", "term", "p_value" if self.space.criterion.is_test else "change"]
        )

    @property
    def is_exhaustive(self) -> bool:
        """Whether the ranking holds every model of the space."""
        return self.space.is_enumerable or self.space.settings.direction == "exhaustive"

    @cached_property
    def ranking(self) -> tuple[list[Generators], Floats, Floats]:
        """Models from best to worst, their scores less the selected model's, and their weights."""
        space = self.space
        models = space.models if self.is_exhaustive else list(dict.fromkeys([*self.trace.ends, *space.rivals_met()]))
        scores = np.array([space.score(model, space.scorer) for model in models])
        order = np.argsort(scores.round(7), kind="stable")[: None if self.is_exhaustive else RIVALS_KEPT]
        weights = np.exp((scores.min() - scores[order]) / 2)
        selected = space.score(self.trace.ends.chosen, space.scorer)
        return [models[place] for place in order], scores[order] - selected, weights / weights.sum()

    def top_rivals(self, most: int | None) -> pd.DataFrame:
        models, differences, weights = (part[:most] for part in self.ranking)
        return pd.DataFrame({
            "model": [model_name(model, self.space.table.names) for model in models],
            "difference": differences,
            "weight": weights,
            "selected": [model == self.trace.ends.chosen for model in models],
        })  # fmt: skip


@single_blas_thread()
def search_table(data: object, given: Mapping[str, Any]) -> TableSearch:
    options = DiscoveryOptions.among(given)
    settings = SearchSettings.of(options, usual_rule="aic")
    table = build_table(data, given["variables"], given["count"], given)
    zeros = resolve_zeros(table, options.structural_zeros)
    space = space_class(settings.space, table)(table, settings, ties=[mask_of(zero) for zero in zeros])
    return TableSearch(space, space.trace(), zeros, options.seed)
