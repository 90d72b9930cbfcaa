"""One file a variable type: its likelihood in Stan, its fast fit, and its expected values."""

from medgraph.arrays import Floats
from medgraph.families.base import Family, Response, Settings
from medgraph.families.binary import Binary
from medgraph.families.continuous import Continuous
from medgraph.families.count import Count
from medgraph.families.nominal import Nominal
from medgraph.families.ordinal import Ordinal
from medgraph.families.survival import Survival
from medgraph.study.variables import Variable

FAMILIES: dict[str, type[Family]] = {
    family.name: family for family in (Continuous, Binary, Ordinal, Nominal, Count, Survival)
}


def family_for(variable: Variable, response: Response, weights: Floats, settings: Settings | None = None) -> Family:
    return FAMILIES[variable.type](variable, response, weights, settings or Settings())
