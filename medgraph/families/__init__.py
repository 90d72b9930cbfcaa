"""One file a distribution: its likelihood in Stan and in Python, and its expected values."""

from medgraph.core.arrays import Floats
from medgraph.families.bernoulli import Bernoulli
from medgraph.families.competing_hazards import CompetingHazards
from medgraph.families.cumulative import Cumulative
from medgraph.families.early_and_late import EarlyAndLate
from medgraph.families.family import Family, Response, Settings
from medgraph.families.interval_censored import IntervalCensored
from medgraph.families.multinomial import Multinomial
from medgraph.families.negative_binomial import NegativeBinomial
from medgraph.families.normal import Normal
from medgraph.families.piecewise_exponential import PiecewiseExponential
from medgraph.families.transformation import Transformation
from medgraph.study.variables import Variable

# A type says what values a column can take. Other families can model the same type.
USUAL_FAMILY: dict[str, type[Family]] = {
    "continuous": Normal,
    "binary": Bernoulli,
    "ordinal": Cumulative,
    "nominal": Multinomial,
    "count": NegativeBinomial,
    "survival": PiecewiseExponential,
}
FAMILIES: list[type[Family]] = [
    *USUAL_FAMILY.values(),
    Transformation,
    IntervalCensored,
    EarlyAndLate,
    CompetingHazards,
]


def family_for(variable: Variable, response: Response, weights: Floats, settings: Settings | None = None) -> Family:
    """The usual family of the variable's type."""
    kind = CompetingHazards if variable.competing else USUAL_FAMILY[variable.type]
    return kind(variable, response, weights, settings or Settings())
