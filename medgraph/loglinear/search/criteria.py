"""What a search is asked to do."""

import math
import numbers
from dataclasses import dataclass, field, replace
from typing import Any

from medgraph.core.errors import MedgraphError, check_between, check_choice, check_whole, quoted
from medgraph.core.options import DEFAULT, DiscoveryOptions

SPACES = ("decomposable", "graphical", "hierarchical")
DIRECTIONS = ("both", "forward", "backward", "exhaustive")
CRITERIA = ("aic", "bic", "test")


@dataclass(frozen=True)
class Criterion:
    """Minus twice the log likelihood plus a penalty for each parameter, or likelihood-ratio tests at level `alpha`."""

    rule: str | float
    alpha: float = DEFAULT.alpha
    is_default: bool = field(default=False, compare=False)  # the user named none, so a search may choose its own

    @classmethod
    def of(cls, rule: object, alpha: float = DEFAULT.alpha) -> Criterion:
        check_between("alpha", alpha, 0, 1)
        if isinstance(rule, str) and rule.lower() in CRITERIA:
            return cls(rule.lower(), alpha)
        if isinstance(rule, bool) or not isinstance(rule, numbers.Real) or not 0 <= float(rule) < math.inf:
            raise MedgraphError(
                f"criterion cannot be {rule!r}. Choose from {quoted(CRITERIA)}, or give a penalty of 0 or more."
            )
        return cls(float(rule), alpha)

    @property
    def is_test(self) -> bool:
        return self.rule == "test"

    def penalty(self, n: float) -> float:
        """Tests rank whole models by AIC."""
        if self.rule == "bic":
            return math.log(max(n, 2))
        return 2.0 if isinstance(self.rule, str) else self.rule


@dataclass(frozen=True)
class SearchSettings:
    criterion: Criterion
    space: str = DEFAULT.space
    direction: str = DEFAULT.direction
    max_order: int | None = None
    required: Any = None
    forbidden: Any = None

    @classmethod
    def of(cls, options: DiscoveryOptions, usual_rule: str) -> SearchSettings:
        criterion = Criterion.of(usual_rule if options.criterion is None else options.criterion, options.alpha)
        criterion = replace(criterion, is_default=options.criterion is None)
        space = DEFAULT.space if options.space is None else options.space
        return cls(criterion, space, options.direction, options.max_order, options.required, options.forbidden)

    def __post_init__(self) -> None:
        check_choice("space", self.space, SPACES)
        check_choice("direction", self.direction, DIRECTIONS)
        if self.max_order is not None:
            check_whole("max_order", self.max_order, 1, 64)
            if self.space != "hierarchical":
                raise MedgraphError(
                    'max_order limits the terms of space="hierarchical". Choose that space, or leave it out.'
                )
        if self.direction == "exhaustive" and self.criterion.is_test:
            raise MedgraphError("An exhaustive search ranks models by a score, so choose a criterion other than tests.")
