"""Which regressions an analysis needs, and in what order."""

from collections.abc import Mapping

from medgraph.core import limits
from medgraph.core.errors import MedgraphError
from medgraph.families import family_for
from medgraph.families.family import Response, Settings
from medgraph.regression.design import main_term
from medgraph.regression.identification import check_identified
from medgraph.regression.model import Model, Role, Specification
from medgraph.regression.terms.product import Product
from medgraph.regression.terms.term import Term
from medgraph.study.study import Study
from medgraph.study.variables import is_absent, is_constant


def causal_order(study: Study) -> dict[str, Role]:
    """The responses. A confounder comes before the mediators, except those that the user's order puts earlier."""
    roles = study.roles
    assert roles.outcome is not None
    order = list(roles.candidates)
    for name in reversed(roles.confounders):
        earlier = [place for place, other in enumerate(order) if roles.comes_before(other, name)]
        order.insert(max(earlier, default=-1) + 1, name)
    responses: dict[str, Role] = {name: "confounder" if name in roles.confounders else "mediator" for name in order}
    return responses | {roles.outcome: "outcome"}


def specify(study: Study, settings: Mapping[str, Settings], interaction: bool) -> Specification:
    """Each response given the baseline, the treatment and the responses before it. `settings` are by response."""
    roles = study.roles
    limits.check(len(roles.candidates), limits.MEDIATORS, "mediators", "Estimate them separately, or name fewer.")
    mains = {name: main_term(study, name) for name in [*roles.baseline, roles.treatment]}
    models = []
    for name, role in causal_order(study).items():
        variable = study.variables[name]
        if variable.type != "survival" and is_constant(study.columns[name]):
            raise MedgraphError(f"'{name}' is the same in every row, so it can neither carry nor show an effect.")
        seen = ~is_absent(study.columns[name])
        family = family_for(variable, Response.of(study, name).rows(seen), study.weights[seen], settings[name])
        terms: list[Term] = list(mains.values())
        if interaction and role == "outcome":
            terms += [Product(mains[roles.treatment], mains[mediator]) for mediator in roles.candidates]
        model = Model(family, tuple(terms), role)
        limits.check(model.n_parameters, limits.MODEL_COEFFICIENTS, f"coefficients for '{name}'", "Adjust for less.")
        check_identified(model, study)
        models.append(model)
        mains[name] = main_term(study, name)
    return tuple(models)
