"""Whether the data can tell a model's causes from the columns beside them. A prior would answer even where not."""

from itertools import permutations

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.core.errors import MedgraphError
from medgraph.regression.model import Model
from medgraph.regression.terms.product import Product
from medgraph.regression.terms.term import Term
from medgraph.study.study import Study
from medgraph.study.variables import is_absent


def check_identified(model: Model, study: Study) -> None:
    observed = study.counts[~is_absent(study.columns[model.name])].sum()
    if observed < len(model.labels) + 3:
        raise MedgraphError(
            f"The model of '{model.name}' has {len(model.labels)} terms but only {observed:.0f} observations. "
            "Adjust for fewer variables."
        )
    complete = ~np.any([is_absent(study.columns[name]) for name in model.columns_used], axis=0)
    if study.counts[complete].sum() < 2 * len(model.labels) and not complete.all():
        return
    study = study if complete.all() else study.rows(complete)
    response = study.values(model.name)
    matrix = np.vstack([model.design(study), response / (response.std() or 1)])
    matrix -= matrix.mean(axis=1, keepdims=True)
    with_response = matrix @ matrix.T / study.n_rows
    gram = with_response[:-1, :-1]
    rank = _rank(gram)
    if model.family.variable.type == "continuous" and _rank(with_response) == rank:
        raise MedgraphError(
            f"'{model.name}' is an exact function of its predictors. Leave out the one that restates it."
        )
    if rank == len(gram) - model.family.has_intercept:
        return
    causes = {study.roles.treatment, *study.roles.candidates}
    for term, slot in reversed(model.slots.items()):
        # With incomplete rows, a rare level may be missing from the complete ones alone.
        needed = len(term.labels) if complete.all() else 1
        others = np.delete(np.arange(len(gram)), slot)
        if causes & set(term.variables) and rank - _rank(gram[np.ix_(others, others)]) < needed:
            raise MedgraphError(_why_not(term, model.name, study))


def _rank(gram: Floats) -> int:
    return int(np.linalg.matrix_rank(gram, tol=1e-10, hermitian=True)) if len(gram) else 0


def _why_not(term: Term, response: str, study: Study) -> str:
    if not isinstance(term, Product):
        return (
            f"The effect of '{term.name}' on '{response}' cannot be told apart from the other predictors. "
            "Leave out what restates it. Groups that were assigned whole belong in cluster (--cluster)."
        )
    cause = "It cannot be told apart from the other predictors"
    for one, other in permutations(term.variables, 2):
        for code, level in enumerate(study.variables[one].levels):
            within = np.unique(study.values(other)[study.values(one) == code])
            absent = [name for place, name in enumerate(study.variables[other].levels) if place not in within]
            if absent:
                cause = f"No row has {one} = {level} and {other} = {absent[0]}"
            elif len(within) == 1:
                cause = f"'{other}' never varies where {one} = {level}"
    needless = "moderator" if study.roles.moderator in term.variables else "interaction"
    return (
        f"The interaction {term.name} in the model of '{response}' cannot be estimated. {cause}. "
        f"Merge levels, or leave the {needless} out."
    )
