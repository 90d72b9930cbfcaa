"""What a methods section calls each regression, and each mean that effects are reported on."""

from collections.abc import Callable
from typing import Any

from medgraph.core.phrases import listed
from medgraph.families.competing_hazards import CompetingHazards
from medgraph.families.family import Family, Measure

# By the family's name. The fields are the family's own attributes.
REGRESSIONS = {
    "normal": "linear regression",
    "bernoulli": "{family.link.word} regression",
    "cumulative": "ordinal {family.link.word} regression",
    "multinomial": "multinomial logistic regression",
    "negative_binomial": "negative binomial regression",
    "piecewise_exponential": "proportional hazards regression (baseline hazard constant in {n} periods)",
    "interval_censored": "interval-censored hazards regression (baseline hazard constant in {n} periods)",
    "early_and_late": "hazards regression with separate coefficients {family.equation_names[0]} and after it",
    "competing_hazards": "proportional hazards regression for each cause (baseline hazards constant in periods)",
    "transformation": "a transformation model",
}
SCALES = {
    "normal": "units of the data",
    "bernoulli": "{family.link.word} scale",
    "cumulative": "{family.link.word} scale",
    "multinomial": "log odds",
    "negative_binomial": "log rate",
    "piecewise_exponential": "log hazard",
    "interval_censored": "log hazard",
    "early_and_late": "log hazard",
    "competing_hazards": "log hazard",
    "transformation": "latent normal scale",
}
# What each arm has of its own, in a model that lets the arms differ in shape.
SHAPES = {
    "normal": "spread",
    "cumulative": "cut points",
    "negative_binomial": "dispersion",
    "piecewise_exponential": "baseline hazard",
    "interval_censored": "baseline hazard",
    "early_and_late": "baseline hazard",
    "competing_hazards": "baseline hazards",
    "transformation": "transformation",
}


def regression_words(family: Family) -> str:
    if isinstance(family, CompetingHazards) and family.n_equations > len(family.causes):
        return f"hazards regression for each cause, in the equations {listed(family.equation_names, 12)}"
    if family.name not in REGRESSIONS:
        return f"{family.name.replace('_', ' ')} regression"
    return REGRESSIONS[family.name].format(family=family, n=len(getattr(family, "starts", ())))


def coefficient_scale(family: Family) -> str:
    if not getattr(family, "is_latent", True):
        return "about the units of the data"
    return SCALES.get(family.name, "linear predictor").format(family=family)


def own_shape_words(family: Family) -> str:
    return SHAPES.get(family.name, "shape")


def measure_words(family: Any, measure: Measure, show: Callable[[str], str] = str) -> str:
    """`show` turns a column's name into the words for it."""
    variable = family.variable
    name = show(variable.name)
    if variable.type == "survival":
        cause = (
            variable.levels[1 + family.measures.index(measure)]
            if measure.level not in ("risk", "rmst")
            else variable.event
        )
        event, horizon = f"{name} = {cause}", variable.interval[0] + family.horizon
        if measure.level == "rmst":
            free_of = f"every cause in {name}" if variable.competing else event
            return f"mean time free of {free_of}, up to {horizon:g}"
        return f"risk of {event} by time {horizon:g}"
    if measure.level is not None:
        return f"probability of {name} = {measure.level}"
    per = f" per unit of {show(variable.exposure)}" if variable.exposure else ""
    return f"mean {name}{per}"
