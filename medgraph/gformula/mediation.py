"""`mediate`."""

from typing import Any

from medgraph.core.errors import MedgraphError
from medgraph.core.options import EffectOptions
from medgraph.core.threads import single_blas_thread
from medgraph.gformula.effects import Effects
from medgraph.gformula.estimate import Estimate, run_gformula
from medgraph.study.building import build_study, checked
from medgraph.study.roles import as_list
from medgraph.study.study import Study


def mediate(
    data: object,
    *,
    mediator: Any = None,
    separately: bool = False,
    missing: str = "impute",
    interaction: bool = False,
    link: str = "logit",
    horizon: float | None = None,
    mediator_value: Any = None,
    priors: Any = None,
    draws: int = 4000,
    interval: float = 0.95,
    sampler: str = "stanli",
    laplace: bool = True,
    randomized: bool = False,
    seed: int = 1,
    n_jobs: int = -1,
    **roles: Any,
) -> Effects:
    """Estimate how much of the treatment's effect on the outcome the mediators carry, by the Bayesian g-formula.

    `mediator` is one column or several. Several are modelled together unless `separately` is true. Takes the roles,
    of which `treatment` and `outcome` are needed. docs/reference.md defines every role and option.

    >>> mediate(data, treatment="IC", mediator="SSC-W", outcome="SSC-F", baseline=["TIME"], count="count").tidy()
    """
    options = EffectOptions(
        interaction, link, horizon, mediator_value, priors, draws, interval, sampler, laplace, randomized, seed, n_jobs
    )
    if not as_list(mediator) or roles.get("outcome") is None:
        raise MedgraphError("Name the mediator and the outcome (--mediator, --outcome), or let analyze find them.")
    study = build_study(data, roles, missing=missing, mediators=mediator)
    names, outcome = study.roles.candidates, study.roles.outcome
    assert outcome is not None
    if not names:
        raise MedgraphError(
            f"No usable mediator is left: {'; '.join(f'{n} {why}' for n, why in study.set_aside.items())}."
        )
    groups = [(name,) for name in names] if separately else [names]
    notes = ("Each mediator is taken alone, so the indirect effects overlap and do not add up.",) * (len(groups) > 1)
    analyses = tuple(estimate(study, group, outcome, study.roles.confounders, options, names) for group in groups)
    return Effects(analyses, interval, notes)


@single_blas_thread()
def estimate(
    study: Study,
    mediators: tuple[str, ...],
    outcome: str,
    confounders: tuple[str, ...],
    options: EffectOptions,
    considered: tuple[str, ...],
) -> Estimate:
    """The g-formula on part of a study. Settings for the other columns that were `considered` are passed over."""
    ranks = {name: study.roles.rank(name) for name in mediators}
    in_order = tuple(
        sorted(mediators, key=lambda name: len(study.roles.order) if ranks[name] is None else ranks[name] or 0)
    )
    part = checked(study.with_roles(candidates=in_order, outcome=outcome, confounders=confounders))
    return run_gformula(
        part, options.without(set(considered) - {*mediators, outcome, *confounders}, set(considered) - set(mediators))
    )
