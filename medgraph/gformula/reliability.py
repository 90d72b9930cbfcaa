"""The reliabilities that the user states, checked against the study and its models."""

import numbers
from collections.abc import Mapping
from typing import Any

import numpy as np

from medgraph.core.arrays import moments
from medgraph.core.errors import MedgraphError, nearest
from medgraph.regression.design import main_term, study_design
from medgraph.regression.model import Specification
from medgraph.regression.terms.log import Log
from medgraph.study.roles import ColumnNames
from medgraph.study.study import Study


def check_reliability(study: Study, given: Any) -> dict[str, float]:
    """The reliabilities by the columns' own names. Any candidate may be named; one that is set aside is left out."""
    names = study.roles.candidates
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        share = checked_share("reliability", given)
        if len(names) != 1:
            raise MedgraphError(
                "With several mediators or candidates, say whose reliability it is: "
                f'reliability={{"NAME": {share:g}}} (--reliability NAME={share:g}).'
            )
        given = {names[0]: share}
    known, shares = ColumnNames([*names, *study.set_aside]), {}
    for written, share in given.items():
        if (name := known.find(written)) is None:
            raise MedgraphError(f"reliability names '{written}', which is not a mediator. {nearest(written, names)}")
        if name in shares:
            raise MedgraphError(f"reliability names '{name}' twice. Give it once.")
        shares[name] = checked_share(f"The reliability of '{name}'", share)
        if name in names:
            _check_continuous(study, name)
            _check_room(study, name, shares[name])
    return {name: shares[name] for name in names if name in shares}


def checked_share(what: str, share: Any) -> float:
    if isinstance(share, bool) or not isinstance(share, numbers.Real) or not 0 < float(share) <= 1:
        raise MedgraphError(f"{what} must be a number above 0 and at most 1, such as 0.8, not {share!r}.")
    return float(share)


def _check_continuous(study: Study, name: str) -> None:
    if (kind := study.variables[name].type) == "continuous":
        return
    cure = "Leave it out of reliability."
    if kind in ("ordinal", "count"):
        cure = f'If it is a score, declare it continuous: types={{"{name}": "continuous"}} (--types {name}=continuous).'
    raise MedgraphError(f"reliability is for continuous mediators, but '{name}' is read as {kind}. {cure}")


def _check_room(study: Study, name: str, share: float) -> None:
    """What the treatment and the baseline explain cannot be error."""
    causes = [study.roles.treatment, *study.roles.baseline]
    columns, values = study_design([main_term(study, each) for each in causes], study, True), study.values(name)
    whole = np.isfinite(columns).all(axis=0) & np.isfinite(values)
    if share == 1 or study.counts[whole].sum() < 10 * len(columns):  # few rows overstate what is explained
        return
    columns, values, weights = columns[:, whole], values[whole], study.weights[whole]
    slopes = np.linalg.lstsq((columns * weights) @ columns.T, columns @ (weights * values))[0]
    left = (moments(values - slopes @ columns, weights)[1] / (moments(study.values(name), study.weights)[1] or 1)) ** 2
    if 1 - share >= left:
        raise MedgraphError(
            f"A reliability of {share:g} makes {1 - share:.0%} of the variance of '{name}' error, but the treatment "
            f"and the baseline leave only {left:.0%} of it unexplained. In these data its reliability must be above "
            f"{1 - left:.2f}."
        )


def check_correctable(models: Specification, names: list[str], treatment: str) -> None:
    """The user's terms can rule out what the correction needs."""
    for model in models:
        for name in (name for name in names if name in model.predictors):
            if any(isinstance(part, Log) and part.variables == (name,) for term in model.terms for part in term.parts):
                raise MedgraphError(
                    f"reliability takes the error to be added to '{name}', but terms holds log({name}). Make the "
                    "logarithm a column of the data, and give that as the mediator, with its own reliability."
                )
            if treatment not in model.predictors:
                raise MedgraphError(
                    f"With error in '{name}', the model of '{model.name}' needs '{treatment}' even if that has no "
                    "direct effect, because it tells of the true score. Add it to terms."
                )
