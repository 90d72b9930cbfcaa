"""The sandwich correction of a posterior for repeated visits."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import block_diag

from medgraph.core.arrays import Floats, group_sums, matrix_power
from medgraph.families.family import Response
from medgraph.posterior.laplace import Approximation
from medgraph.regression.model import Model
from medgraph.study.study import Study

LEAST_INFORMATION = 0.25  # where the rows supply less than this share of the precision, the rest counts as the prior's


def joint_normal(normals: Sequence[Approximation]) -> Approximation:
    return Approximation(
        np.concatenate([normal.mode for normal in normals]), block_diag(*(normal.root for normal in normals))
    )


def widen_for_clusters(
    models: Sequence[Model], normals: Sequence[Approximation], free: Floats, study: Study, rng: np.random.Generator
) -> Floats:
    """Stretch the draws of all the models together, by the variance of participants' scores over that of rows'."""
    assert study.cluster is not None
    mode, root = joint_normal(normals)
    scores = root.T @ np.vstack(
        [_row_scores(model, normal.mode, study) for model, normal in zip(models, normals, strict=True)]
    )
    weighted = scores * study.weights
    n_people = study.n_participants
    by_person = group_sums(weighted, study.cluster, n_people)
    by_person -= by_person.mean(axis=1, keepdims=True)
    freedom = max(n_people - max(len(model.labels) for model in models), n_people / 2)
    by_row = weighted @ scores.T
    top_up = matrix_power(by_row, 1, LEAST_INFORMATION) - by_row
    whiten = matrix_power(by_row + top_up, -0.5)
    stretch = matrix_power(whiten @ (by_person @ by_person.T * n_people / freedom + top_up) @ whiten, 0.5)
    # The stretch is itself estimated, which gives the draws t tails.
    tails = np.sqrt(freedom / rng.chisquare(freedom, len(free)))
    return mode + tails[:, None] * (free - mode) @ (root @ stretch @ np.linalg.inv(root)).T


def _row_scores(model: Model, mode: Floats, study: Study) -> Floats:
    from medgraph.regression.derivatives import derivatives_at, parameter_scores  # only here is numba needed

    response = Response.of(study, model.name)
    seen = ~np.isnan(response.values)
    family, matrix = model.family, model.design(study)[:, seen]
    coefficients, (aux,) = model.unpack(mode[None])
    rows = derivatives_at(
        family, family.observed(response.rows(seen)), coefficients[:, 0] @ matrix, aux[:, 0], study.weights[seen]
    )
    free_aux, nudge = mode[len(mode) - len(aux) :, None], 1e-6
    jacobian = (family.constrain(free_aux + nudge * np.eye(len(aux))) - aux) / nudge
    scores = np.zeros((len(mode), len(seen)))
    scores[:, seen] = parameter_scores(matrix, rows._replace(aux_score=jacobian.T @ rows.aux_score))
    return scores
