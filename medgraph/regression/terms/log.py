"""The natural logarithm of a positive number."""

from typing import Self

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.core.errors import MedgraphError
from medgraph.regression.terms.term import Basis
from medgraph.study.study import Study


class Log(Basis):
    function = "log"

    @classmethod
    def of(cls, study: Study, name: str) -> Self:
        if study.variables[name].levels or np.nanmin(study.values(name)) <= 0:
            raise MedgraphError(f"log({name}) needs '{name}' to be a number above zero in every row.")
        return super().of(study, name)

    def raw(self, values: Floats) -> Floats:
        return np.log(values)[None]
