"""`search_loglinear`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.arrays import Floats
from medgraph.core.errors import check_seed
from medgraph.core.threads import single_blas_thread
from medgraph.graphs.masks import Generators, mask_of
from medgraph.loglinear.fit import LoglinearFit, model_name
from medgraph.loglinear.search.criteria import Criterion, SearchSettings
from medgraph.loglinear.search.decomposable import Decomposable
from medgraph.loglinear.search.spaces import Space, Trace
from medgraph.loglinear.search.termwise import Graphical, Hierarchical
from medgraph.loglinear.solution import Solution, Zeros, resolve_zeros
from medgraph.results import Result, counted, records, table_text
from medgraph.study.table import build_table

SPACE_CLASSES: dict[str, type[Space]] = {
    "decomposable": Decomposable,
    "graphical": Graphical,
    "hierarchical": Hierarchical,
}
RIVALS_SHOWN = 5
RIVALS_KEPT = 50
LONGEST_NAME = 120


@dataclass(frozen=True, eq=False, repr=False)
class LoglinearSearch(Result):
    space: Space
    trace: Trace
    zeros: Zeros = ()
    seed: int = 1

    def _fit(self, generators: Generators) -> LoglinearFit:
        return LoglinearFit(Solution(self.space.scorer.margins, generators, self.zeros), self.seed)

    @cached_property
    def model(self) -> LoglinearFit:
        return self._fit(self.trace.ends.chosen)

    @property
    def forward(self) -> LoglinearFit:
        return self._fit(self.trace.ends.forward)

    @property
    def backward(self) -> LoglinearFit:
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

    def tidy(self) -> pd.DataFrame:
        """The steps taken."""
        return self.steps

    @property
    def is_exhaustive(self) -> bool:
        """Whether `rivals` holds every model of the space."""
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

    @property
    def rivals(self) -> pd.DataFrame:
        """Every model of a small space, or else the best that the search met, with weights exp(-difference / 2)."""
        return self.top_rivals(None)

    def search_lines(self) -> list[str]:
        settings, ends = self.space.settings, self.trace.ends
        how = {"both": "Forward and backward", "exhaustive": "Exhaustive"}.get(
            settings.direction, settings.direction.title()
        )
        lines = [f"{how} search of {settings.space} models by {settings.criterion.words} selects {self.model.name}."]
        if not self.agree:
            winner, loser = ("forward", "backward") if ends.chosen == ends.forward else ("backward", "forward")
            lines.append(
                f"The two directions disagree. The {winner} result scores better and is taken; "
                f"the {loser} one is {getattr(self, loser).name}."
            )
        elif settings.direction == "both":
            lines[0] += " The two directions agree."
        return [*lines, *self.trace.notes]

    @property
    def rivals_words(self) -> str:
        size = len(self.ranking[0])
        return f"all {size:,} models" if self.is_exhaustive else f"the {size} best models met"

    def rival_table(self) -> pd.DataFrame:
        """The leading rivals as they are shown. Long ones are given by the terms that they swap."""
        models = self.ranking[0]
        chosen = set(self.trace.ends.chosen)
        table = self.top_rivals(RIVALS_SHOWN)
        if table["model"].str.len().max() > LONGEST_NAME:
            names = self.space.table.names
            table["model"] = [
                f"{model_name(set(model) - chosen, names)} for {model_name(chosen - set(model), names)}"
                if set(model) != chosen
                else ""
                for model in models[:RIVALS_SHOWN]
            ]
        table = table.assign(
            difference=table["difference"].map("{:+.2f}".format),
            weight=table["weight"].map("{:.2f}".format),
            model=(table["model"] + np.where(table["selected"], "  (selected)", "")).str.strip(),
        )
        return table[["difference", "weight", "model"]]

    def rival_lines(self) -> list[str]:
        differences = self.ranking[1]
        lines = [f"Weights among {self.rivals_words}:", table_text(self.rival_table())]
        if differences[0] < -1e-6 and not self.space.criterion.is_test:
            lines.append(f"A model that the steps did not reach scores {-differences[0]:.2f} better.")
        return lines

    def summary(self) -> str:
        table = self.space.table
        heading = f"Data: {counted(table.n, 'observation')} of {counted(len(table.variables), 'variable')}."
        return "\n".join(
            [
                heading,
                *table.notes,
                *self.search_lines(),
                *self.model.fit_lines(self.model.is_listable),
                *self.rival_lines(),
            ]
        )

    def to_dict(self, with_test: bool = True) -> dict[str, Any]:
        settings = self.space.settings
        return {
            "space": settings.space,
            "direction": settings.direction,
            "criterion": settings.criterion.rule,
            "model": self.model.statistics(with_test and self.model.is_listable),
            "agree": self.agree,
            "forward": self.forward.generators,
            "backward": self.backward.generators,
            "steps": records(self.steps),
            "rivals": records(self.top_rivals(RIVALS_KEPT)),
            "rivals_are_exhaustive": self.is_exhaustive,
            "notes": list(self.trace.notes),
        }


@single_blas_thread()
def search_loglinear(
    data: object,
    *,
    variables: Any = None,
    count: str | None = None,
    space: str = "decomposable",
    direction: str = "both",
    criterion: str | float = "aic",
    alpha: float = 0.05,
    max_order: int | None = None,
    required: Any = None,
    forbidden: Any = None,
    structural_zeros: Any = None,
    types: Any = None,
    levels: Any = None,
    missing_codes: Any = None,
    seed: int = 1,
) -> LoglinearSearch:
    """Select a loglinear model for the named categorical columns, or for all of them.

    `criterion` is "aic", "bic", a penalty for each parameter, or "test" for likelihood-ratio tests at `alpha`.
    `required` and `forbidden` are lists of pairs of columns.

    >>> search_loglinear(data, count="count").model.generators
    """
    check_seed(seed)
    settings = SearchSettings(Criterion.of(criterion, alpha), space, direction, max_order, required, forbidden)
    table = build_table(data, variables, count, {"types": types, "levels": levels, "missing_codes": missing_codes})
    zeros = resolve_zeros(table, structural_zeros)
    searcher = SPACE_CLASSES[space](table, settings, ties=[mask_of(zero) for zero in zeros])
    return LoglinearSearch(searcher, searcher.trace(), zeros, seed)
