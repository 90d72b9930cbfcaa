"""Find which measured variables carry a treatment's effect, and estimate how much they carry."""

import importlib
from typing import TYPE_CHECKING, Any

from medgraph.errors import MedgraphError

if TYPE_CHECKING:
    from medgraph.discovery.discovering import discover
    from medgraph.discovery.searching import search_loglinear
    from medgraph.gformula.mediation import mediate
    from medgraph.gformula.sensitivity import assess_sensitivity
    from medgraph.gformula.shifting import assess_missingness
    from medgraph.loglinear.fit import fit_loglinear
    from medgraph.pipeline import analyze
    from medgraph.reading import read_data
    from medgraph.stability.subsampling import assess_stability
    from medgraph.study.inspection import inspect_data

__version__ = "0.2.0"
__all__ = [
    "MedgraphError",
    "analyze",
    "assess_missingness",
    "assess_sensitivity",
    "assess_stability",
    "discover",
    "fit_loglinear",
    "inspect_data",
    "mediate",
    "read_data",
    "search_loglinear",
]

# Each function loads on first use, so that `medgraph --help` waits for no numerical library.
_HOMES = {
    "analyze": "pipeline",
    "assess_missingness": "gformula.shifting",
    "assess_sensitivity": "gformula.sensitivity",
    "assess_stability": "stability.subsampling",
    "discover": "discovery.discovering",
    "fit_loglinear": "loglinear.fit",
    "inspect_data": "study.inspection",
    "mediate": "gformula.mediation",
    "read_data": "reading",
    "search_loglinear": "discovery.searching",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'medgraph' has no attribute '{name}'")
    return getattr(importlib.import_module(f"medgraph.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
