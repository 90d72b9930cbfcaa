"""The g-formula's options, checked before any work starts."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from medgraph.core import limits
from medgraph.core.errors import MedgraphError, check_between, check_choice, check_seed, check_whole
from medgraph.core.threads import core_count

FEWEST_DRAWS = 1000


@dataclass(frozen=True)
class EffectOptions:
    interaction: bool = False
    link: str = "logit"
    horizon: float | None = None
    mediator_value: Any = None
    priors: Any = None
    draws: int = 4000
    interval: float = 0.95
    sampler: str = "stanli"
    laplace: bool = True
    randomized: bool = False
    seed: int = 1
    n_jobs: int = -1

    def __post_init__(self) -> None:
        for flag in ("interaction", "laplace", "randomized"):
            if not isinstance(getattr(self, flag), bool | np.bool_):
                raise MedgraphError(f"{flag} must be True or False, not {getattr(self, flag)!r}.")
        check_choice("link", self.link, ("logit", "probit"))
        check_choice("sampler", self.sampler, ("stanli", "cmdstan"))
        check_whole("draws", self.draws, 1, limits.DRAWS)
        check_between("interval", self.interval, 0.1, 1)
        check_seed(self.seed)
        core_count(self.n_jobs)
        if self.horizon is not None:
            check_between("horizon", self.horizon, 0, np.inf)

    def without(self, unmodelled: Collection[str], not_mediators: Collection[str]) -> "EffectOptions":
        """Less the priors and fixed values of columns that play no such part in one analysis."""

        def kept(setting: Any, dropped: Collection[str]) -> Any:
            return {k: v for k, v in setting.items() if k not in dropped} if isinstance(setting, Mapping) else setting

        return replace(
            self, priors=kept(self.priors, unmodelled), mediator_value=kept(self.mediator_value, not_mediators)
        )
