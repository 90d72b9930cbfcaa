"""Find which measured variables carry a treatment's effect, and estimate how much they carry."""

import importlib
from typing import TYPE_CHECKING, Any

from medgraph.core.errors import MedgraphError

if TYPE_CHECKING:
    from medgraph.discovery.method_choice import discover
    from medgraph.gformula.mediation import mediate
    from medgraph.loglinear.fit import fit_loglinear
    from medgraph.loglinear.search.selection import search_loglinear
    from medgraph.pipeline import analyze
    from medgraph.reading import read_data
    from medgraph.sensitivity.delta_sweep import assess_sensitivity
    from medgraph.sensitivity.shift_sweep import assess_missingness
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
    "assess_missingness": "sensitivity.shift_sweep",
    "assess_sensitivity": "sensitivity.delta_sweep",
    "assess_stability": "stability.subsampling",
    "discover": "discovery.method_choice",
    "fit_loglinear": "loglinear.fit",
    "inspect_data": "study.inspection",
    "mediate": "gformula.mediation",
    "read_data": "reading",
    "search_loglinear": "loglinear.search.selection",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'medgraph' has no attribute '{name}'")
    return getattr(importlib.import_module(f"medgraph.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
