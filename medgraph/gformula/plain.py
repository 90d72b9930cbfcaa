"""The g-formula written plainly, as the reference for `evaluation.py` and `standardisation.py`.

For every draw and every row, it simulates each response in turn and takes the outcome's mean. It is slow.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.gformula.measurement_error import Correction
from medgraph.gformula.worlds import Copy, Noise, World, noise_of, outcome_parents
from medgraph.regression.design import design
from medgraph.regression.model import Model, Parameters, Specification
from medgraph.regression.terms.term import Values
from medgraph.study.study import Study


def plain_means(
    models: Specification,
    parameters: Sequence[Parameters],
    worlds: Sequence[World],
    study: Study,
    uniforms: Mapping[Noise, Floats],
    corrections: Mapping[Model, Correction] | None = None,
    subgroup: int = 0,
) -> Floats:
    """The expected outcome, as worlds x measures x draws x rows.

    Each of `uniforms` is replicates x 1 x rows. The result is the mean over the replicates. Where a model gives each
    subgroup its own shape, every row takes that of `subgroup`.
    """
    draws_of = dict(zip(models, parameters, strict=True))
    baseline = {name: study.values(name)[None, None] for name in study.roles.baseline}

    def predictor(model: Model, arm: float, parents: Mapping[str, Floats]) -> tuple[Floats, Floats]:
        """The linear predictor (equations x replicates x draws x rows), and the other parameters."""
        values = {**baseline, study.roles.treatment: np.full((1, 1, study.n_rows), arm), **parents}
        columns = design(model.terms, values, model.family.has_intercept)
        coefficients, aux = draws_of[model]
        return np.einsum("edc,csdr->esdr", coefficients, columns), aux[
            model.stratum_of(arm, subgroup), :, None, :, None
        ]

    def draw(model: Model, arm: float, copy: Copy, parents: Mapping[str, Floats]) -> Floats:
        eta, aux = predictor(model, arm, parents)
        if exposure := model.family.variable.exposure:
            eta = eta + model.family.offset(study.values(exposure))
        return model.family.quantile(eta, aux, uniforms[noise_of(model, copy)])

    def correct(model: Model, arm: float, parents: Values, usual: Values) -> dict[str, Floats]:
        if not corrections or model not in corrections:
            return dict(parents)
        known = {**baseline, study.roles.treatment: np.full((1, 1, 1), arm)}
        return corrections[model].applied(arm, known, parents, usual)

    def mean(world: World) -> Floats:
        eta, aux = predictor(
            models[-1], world.arm, outcome_parents(models, world, draw, correct if corrections else None)
        )
        return models[-1].family.expected(eta, aux).mean(axis=1)

    return np.array([mean(world) for world in worlds])
