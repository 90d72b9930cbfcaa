"""One file a variable type: its likelihood in Stan, its fast fit, and its expected values."""

from medgraph.core.arrays import Floats
from medgraph.families.bernoulli import Bernoulli
from medgraph.families.cumulative import Cumulative
from medgraph.families.family import Family, Response, Settings
from medgraph.families.multinomial import Multinomial
from medgraph.families.negative_binomial import NegativeBinomial
from medgraph.families.normal import Normal
from medgraph.families.piecewise_exponential import PiecewiseExponential
from medgraph.study.variables import Variable

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (Normal, Bernoulli, Cumulative, Multinomial, NegativeBinomial, PiecewiseExponential)
}
USUAL_FAMILY = {
    "continuous": "normal",
    "binary": "bernoulli",
    "ordinal": "cumulative",
    "nominal": "multinomial",
    "count": "negative_binomial",
    "survival": "piecewise_exponential",
}


def family_for(variable: Variable, response: Response, weights: Floats, settings: Settings | None = None) -> Family:
    return FAMILIES[USUAL_FAMILY[variable.type]](variable, response, weights, settings or Settings())
