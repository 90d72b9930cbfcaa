"""The Stan program, and its data. Users' names and text never enter either."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from medgraph.core.arrays import Floats, group_rows, moments
from medgraph.families import FAMILIES
from medgraph.families.family import Response
from medgraph.regression.model import Model
from medgraph.study.study import Study
from medgraph.study.variables import is_absent

StanData = dict[str, Any]
_SIGNATURES = {
    "log_lik": (
        "vector",
        "data vector y, data array[] int level, data vector exposure, data vector constants, vector eta, vector aux",
    ),
    "log_prior": ("real", "data vector constants, vector aux"),
}


@cache
def stan_program() -> str:
    """Every family's functions, a switch among them, and model.stan."""
    parts = [(files("medgraph.families") / f"{name}.stan").read_text("utf-8") for name in FAMILIES]
    for function, (returns, parameters) in _SIGNATURES.items():
        arguments = ", ".join(parameter.split()[-1] for parameter in parameters.split(", "))
        calls = [f"return {name}_{function}({arguments});" for name in FAMILIES]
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
    study: Study
    bias: tuple[Floats, Floats] | None = None
    uniform: bool = False

    def data(self) -> StanData:
        return _stan_data(self.models, self._merged(), self.bias, self.uniform)

    def parts(self, n_parts: int) -> list["Problem"]:
        """Shares of the rows, weighted up so that the mean of their log densities is the whole's. Not with a bias."""
        study = self._merged()
        shares = (np.arange(first, len(study.weights), n_parts) for first in range(n_parts))
        return [Problem(self.models, study.rows(rows, n_parts * study.weights[rows])) for rows in shares]

    def _merged(self) -> Study:
        """Rows that these models cannot tell apart become one."""
        study = self.study
        if self.bias is None:
            seen = ~is_absent(study.columns[self.models[0].name])
            study = study if seen.all() else study.rows(seen, study.weights[seen])
        names = dict.fromkeys(name for model in self.models for name in model.columns_used)
        example, kind = group_rows((study.columns[name] for name in names), len(study.weights))
        return study.rows(example, np.bincount(kind, study.weights))


def _stan_data(models: Sequence[Model], study: Study, bias: tuple[Floats, Floats] | None, uniform: bool) -> StanData:
    observed, is_seen = [], []
    for model in models:
        values, exposure = Response.of(study, model.name)
        is_seen.append(~np.isnan(values))
        # A missing response borrows a real one, and `seen` takes it out again.
        observed.append(model.family.observed(Response(np.where(is_seen[-1], values, np.nanmin(values)), exposure)))
    prior_map = block_diag(*(np.pad(model.prior_map, [(0, 0), (0, len(model.family.aux_names))]) for model in models))
    doses, dose_of_row = (
        np.unique(confounder_dose(study), return_inverse=True) if bias else (np.zeros(0), np.zeros(0, int))
    )
    return {
        "N": len(study.weights),
        "B": len(models),
        "family": [list(FAMILIES).index(model.family.name) for model in models],
        "n_columns": [len(model.labels) for model in models],
        "n_equations": [model.family.n_equations for model in models],
        "n_aux": [len(model.family.aux_names) for model in models],
        "n_constants": [len(data.constants) for data in observed],
        "X": np.vstack([model.matrix(study) for model in models]).T,
        "y": np.array([data.y for data in observed]),
        "level": np.array([data.level + 1 for data in observed]),
        "exposure": np.array([data.exposure for data in observed]),
        "constants": np.concatenate([data.constants for data in observed]),
        "weight": study.weights,
        "P": prior_map.shape[1],
        "n_priors": len(prior_map),
        "prior_map": prior_map,
        "prior_location": np.concatenate([model.prior_location for model in models]),
        "hidden": int(bias is not None),
        "seen": np.array(is_seen if bias else [], float),
        "n_doses": len(doses),
        "dose": doses,
        "dose_share": np.bincount(dose_of_row, study.weights) / study.weights.sum() if bias else doses,
        "dose_of_row": dose_of_row + 1,
        "bias_center": bias[0] if bias else [],
        "bias_scale": bias[1] if bias else [],
        "uniform_bias": int(uniform),
    }
