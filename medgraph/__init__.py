"""Find which measured variables carry a treatment's effect, and estimate how much they carry."""

import importlib
from typing import TYPE_CHECKING

from medgraph.api.functions import (
    analyze,
    assess_missingness,
    assess_sensitivity,
    assess_stability,
    discover,
    fit_loglinear,
    inspect_data,
    mediate,
    read_data,
    search_loglinear,
    simulated_trial,
)
from medgraph.core.errors import MedgraphError
from medgraph.core.version import __version__

__all__ = [
    "Analysis",
    "Comparison",
    "Discovery",
    "Effects",
    "LoglinearFit",
    "LoglinearSearch",
    "MedgraphError",
    "Missingness",
    "Result",
    "Sensitivity",
    "Stability",
    "__version__",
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
    "simulated_trial",
]

if TYPE_CHECKING:
    from medgraph.api.analysis import Analysis
    from medgraph.api.discovery import Discovery, Stability
    from medgraph.api.effects import Effects
    from medgraph.api.loglinear import Comparison, LoglinearFit, LoglinearSearch
    from medgraph.api.result import Result
    from medgraph.api.sweeps import Missingness, Sensitivity
else:
    # Each result class loads on first use, so that `medgraph --help` waits for no numerical library.
    _HOMES = {
        "Analysis": "analysis",
        "Comparison": "loglinear",
        "Discovery": "discovery",
        "Effects": "effects",
        "LoglinearFit": "loglinear",
        "LoglinearSearch": "loglinear",
        "Missingness": "sweeps",
        "Result": "result",
        "Sensitivity": "sweeps",
        "Stability": "discovery",
    }

    def __getattr__(name: str) -> type:
        if name not in _HOMES:
            raise AttributeError(f"module 'medgraph' has no attribute '{name}'")
        return getattr(importlib.import_module(f"medgraph.api.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
