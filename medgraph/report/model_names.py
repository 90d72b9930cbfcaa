"""What a methods section calls each regression, and each mean that effects are reported on."""

from typing import Any

from medgraph.families.family import Family, Measure

# By the family's name. The fields are the family's own attributes.
REGRESSIONS = {
    "normal": "linear regression",
    "bernoulli": "{family.link.word} regression",
    "cumulative": "ordinal {family.link.word} regression",
    "multinomial": "multinomial logistic regression",
    "negative_binomial": "negative binomial regression",
    "piecewise_exponential": "proportional hazards regression with a baseline hazard that is constant in {n} periods",
}


def regression_words(family: Family) -> str:
    if family.name not in REGRESSIONS:
        return f"{family.name.replace('_', ' ')} regression"
    return REGRESSIONS[family.name].format(family=family, n=len(getattr(family, "starts", ())))


def measure_words(family: Any, measure: Measure) -> str:
    variable = family.variable
    if variable.type == "survival":
        event = f"{variable.name} = {variable.levels[-1]}"
        if measure.level == "rmst":
            return f"mean time free of {event}, up to {family.horizon:g}"
        return f"risk of {event} by time {family.horizon:g}"
    if measure.level is not None:
        return f"probability of {variable.name} = {measure.level}"
    per = f" per unit of {variable.exposure}" if variable.exposure else ""
    return f"mean {variable.name}{per}"
