"""The Stan program, and its data. Users' names and text never enter either."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from importlib.resources import files
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from medgraph.core.arrays import Floats, group_rows, moments
from medgraph.families import FAMILIES
from medgraph.posterior.blocks import Block, blocks_of, condensed, is_quadratic, looked_up_factor
from medgraph.posterior.priors import NormalPrior
from medgraph.regression.model import Model
from medgraph.regression.terms.factor import Factor
from medgraph.study.study import Study
from medgraph.study.variables import is_absent

StanData = dict[str, Any]
LEAST_CONDENSING = 10  # times fewer rows, where a factor could be looked up instead
_SIGNATURES = {
    "log_lik": (
        "vector",
        "data vector y, data array[] int level, data vector exposure, data vector constants, "
        "data array[] int marked, vector eta, vector aux",
    ),
    "log_prior": ("real", "data vector constants, vector aux"),
}


@cache
def stan_program() -> str:
    """Every family's functions, a switch among them, and model.stan."""
    parts = [(files("medgraph.families") / f"{family.name}.stan").read_text("utf-8") for family in FAMILIES]
    for function, (returns, parameters) in _SIGNATURES.items():
        arguments = ", ".join(parameter.split()[-1] for parameter in parameters.split(", "))
        calls = [f"return {family.name}_{function}({arguments});" for family in FAMILIES]
        cases = [f"  if (family == {number}) {call}" for number, call in enumerate(calls[:-1])]
        parts.append(
            "\n".join([f"{returns} family_{function}(data int family, {parameters}) {{", *cases, f"  {calls[-1]}\n}}"])
        )
    return (
        "functions {\n" + "\n".join(parts) + "\n}\n" + (files("medgraph.posterior") / "model.stan").read_text("utf-8")
    )


def confounder_dose(study: Study) -> Floats:
    """The treatment as the hidden confounder's model takes it: any active arm, or a standardised exposure."""
    values = study.values(study.roles.treatment)
    if study.treatment.levels:
        return (values > 0).astype(float)
    mean, spread = moments(values, study.weights)
    return (values - mean) / spread


@dataclass(frozen=True, eq=False)
class Problem:
    """Regressions on one data set. With `bias`, the centre and scale of its parameters, they share a hidden U."""

    models: Sequence[Model]
    priors: Sequence[NormalPrior]
    study: Study
    bias: tuple[Floats, Floats] | None = None
    uniform: bool = False

    def data(self) -> StanData:
        study = self.distinct
        blocks = [blocks_of(model, study) for model in self.models]
        factors = [looked_up_factor(model) for model in self.models]
        if self.is_condensed:
            blocks, factors = [[condensed(block) for block in blocks[0]]], [None]
        return (
            self._response_data(blocks)
            | self._design_data(blocks, factors)
            | self._prior_data()
            | self._confounder_data(study)
        )

    @property
    def is_condensed(self) -> bool:
        """Whether a few made-up rows stand in for the real ones. They are dense, so a wide factor may not gain."""
        model = self.models[0]
        if self.bias is not None or not is_quadratic(model):
            return False
        n_made_up = model.n_strata * len(model.family.aux_names) * len(model.labels)
        return looked_up_factor(model) is None or LEAST_CONDENSING * n_made_up < self.distinct.n_rows

    def parts(self, n_parts: int) -> list[Problem]:
        """Shares of the rows, weighted up so that the mean of their log densities is the whole's. Not with a bias."""
        study = self.distinct
        shares = (np.arange(first, study.n_rows, n_parts) for first in range(n_parts))
        return [replace(self, study=study.rows(rows, weights=n_parts * study.weights[rows])) for rows in shares]

    @cached_property
    def distinct(self) -> Study:
        """Rows that these models cannot tell apart become one. They come stratum after stratum.

        Their weights add up, which serves the likelihood alone: a variance needs the rows as they were.
        """
        study = self.study
        if self.bias is None:
            seen = ~is_absent(study.columns[self.models[0].name])
            study = study if seen.all() else study.rows(seen)
        strata = [study.roles.treatment] if study.treatment.levels else []
        strata += [model.moderator.name for model in self.models if model.moderator]
        names = dict.fromkeys(
            [*strata, study.roles.treatment, *(name for model in self.models for name in model.columns_used)]
        )
        example, kind = group_rows((study.columns[name] for name in names), study.n_rows)
        return study.rows(example, np.bincount(kind, study.counts), np.bincount(kind, study.weights))

    def _response_data(self, blocks: Sequence[Sequence[Block]]) -> StanData:
        models = self.models
        by_model = [[block.observed for block in own] for own in blocks]
        observed = [block for own in by_model for block in own]
        weights = np.concatenate([block.weights for block in blocks[0]])
        aux_map = block_diag(
            *(np.pad(np.concatenate(model.aux_maps), [(0, 0), (model.n_coefficients, 0)]) for model in models)
        )
        return {
            "N": len(weights),
            "P": aux_map.shape[1],
            "weight": weights,
            "R": len(models),
            "family": [FAMILIES.index(type(model.family)) for model in models],
            "n_equations": [model.family.n_equations for model in models],
            "n_aux": [len(model.family.aux_names) for model in models],
            "first_parameter": np.cumsum([1, *(model.n_parameters for model in models[:-1])]),
            "n_blocks": [model.n_strata for model in models],
            "y": np.array([np.concatenate([block.y for block in own]) for own in by_model]),
            "level": np.array([np.concatenate([block.level + 1 for block in own]) for own in by_model]),
            "exposure": np.array([np.concatenate([block.exposure for block in own]) for own in by_model]),
            "first_row": np.concatenate([np.cumsum([1, *(len(block.y) for block in own[:-1])]) for own in by_model]),
            "n_rows": [len(block.y) for block in observed],
            "n_constants": [len(block.constants) for block in observed],
            "n_marked": [len(block.marked) for block in observed],
            "constants": np.concatenate([block.constants for block in observed]),
            "marked": np.concatenate([block.marked + 1 for block in observed]),
            "n_block_aux": len(aux_map),
            "aux_map": aux_map,
        }

    def _design_data(self, blocks: Sequence[Sequence[Block]], factors: Sequence[Factor | None]) -> StanData:
        columns, places, firsts, means, levels = [], [], [], [], []
        for model, own, factor in zip(self.models, blocks, factors, strict=True):
            design = np.hstack([block.design for block in own])
            slot = model.slots[factor] if factor else slice(0, 0)
            places.append(np.delete(np.arange(len(design)), slot))
            columns.append(design[places[-1]])
            firsts.append(slot.start + 1)
            means.append(factor.center if factor else np.zeros(0))
            indicators = design[slot] + means[-1][:, None] > 0.5
            levels.append(1 + np.arange(1, len(indicators) + 1) @ indicators)  # the first level has no indicator
        return {
            "n_columns": [len(model.labels) for model in self.models],
            "n_indicators": [len(own) for own in means],
            "first_indicator": firsts,
            "indicator_mean": np.concatenate(means),
            "factor_level": np.array(levels) if any(factors) else np.zeros((len(levels), 0), int),
            "X": np.vstack(columns).T,
            "place_of_column": np.concatenate(places) + 1,
        }

    def _prior_data(self) -> StanData:
        rows = block_diag(*(prior.rows for prior in self.priors))
        location = np.concatenate([prior.location for prior in self.priors])
        is_single = np.count_nonzero(rows, axis=1) == 1
        return {
            "n_single": int(is_single.sum()),
            "single_place": np.nonzero(rows[is_single])[1] + 1,
            "single_factor": rows[is_single].sum(axis=1),
            "single_location": location[is_single],
            "n_joint": int((~is_single).sum()),
            "joint_map": rows[~is_single],
            "joint_location": location[~is_single],
        }

    def _confounder_data(self, study: Study) -> StanData:
        if self.bias is None:
            empty = ("seen", "n_shifted", "dose", "dose_share", "dose_of_row", "bias_center", "bias_scale")
            return {"hidden": 0, "n_doses": 0, "uniform_bias": 0, **{name: [] for name in empty}}
        doses, dose_of_row = np.unique(confounder_dose(study), return_inverse=True)
        return {
            "hidden": 1,
            "seen": np.array([~is_absent(study.columns[model.name]) for model in self.models], float),
            "n_shifted": [model.family.n_shifted_equations for model in self.models],
            "n_doses": len(doses),
            "dose": doses,
            "dose_share": np.bincount(dose_of_row, study.weights) / study.weights.sum(),
            "dose_of_row": dose_of_row + 1,
            "bias_center": self.bias[0],
            "bias_scale": self.bias[1],
            "uniform_bias": int(self.uniform),
        }
