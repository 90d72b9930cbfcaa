"""Draws in the form that ArviZ takes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from medgraph.core.arrays import Floats
from medgraph.core.errors import MedgraphError
from medgraph.gformula.effects import Estimates, reported
from medgraph.posterior.sampling import CHAINS


def to_arviz(effects: Estimates) -> Any:
    """The effects and the coefficients, as a DataTree for ArviZ."""
    try:
        import arviz
        import xarray
    except ImportError:
        raise MedgraphError("to_arviz needs ArviZ. Install it with: pip install arviz") from None

    groups: dict[str, Mapping[Any, Floats]] = {"effects": reported(effects.draws)}
    for number, estimate in enumerate(effects.parts):
        for model, posterior in zip(estimate.models, estimate.posteriors, strict=True):
            suffix = f" ({number + 1})" if len(effects.parts) > 1 else ""
            groups[f"model of {model.name.replace('/', ' ')}{suffix}"] = model.reported(posterior.free)
    size = min(len(values) for group in groups.values() for values in group.values()) // CHAINS
    arrays = {
        name: xarray.DataArray(
            np.stack([values.reshape(CHAINS, -1)[:, :size] for values in group.values()], axis=2),
            coords={
                "chain": range(CHAINS),
                "draw": range(size),
                f"{name} term": [" | ".join(str(part) for part in key if part not in (None, "")) for key in group],
            },
        )
        for name, group in groups.items()
    }
    return arviz.convert_to_datatree(xarray.Dataset(arrays))
