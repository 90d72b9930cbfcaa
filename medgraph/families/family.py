"""What a family supplies.

`eta` is the linear predictor, with one leading entry for each equation. `aux` holds the other parameters (a log
standard deviation, cut points), one leading entry each. The remaining axes of the two broadcast.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from itertools import accumulate
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from medgraph.core.arrays import Flags, Floats, Ints
from medgraph.study.study import Study
from medgraph.study.variables import Variable

RISK_SCALES = ("difference", "risk_ratio", "odds_ratio")


class Response(NamedTuple):
    values: Floats
    exposure: Floats  # follow-up time, or a count's exposure; ones where there is none

    @classmethod
    def of(cls, study: Study, name: str) -> Response:
        source = study.variables[name].exposure
        return cls(study.values(name), np.ones(len(study.weights)) if source is None else study.values(source))

    def rows(self, chosen: Ints | Flags) -> Response:
        return Response(self.values[chosen], self.exposure[chosen])


@dataclass(frozen=True)
class Settings:
    link: str = "logit"
    horizon: float | None = None
    residual_scale: float | None = None
    n_strata: int = 1  # that will each have their own aux
    cut_at_horizon: bool = False
    until_horizon: bool = False
    early_and_late: bool = False  # for competing causes: two equations for each that has enough events


class Observed(NamedTuple):
    """A response as the likelihood takes it, in Stan and here. Each family says what the parts mean to it."""

    y: Floats
    level: Ints  # counted from zero here, from one in Stan
    exposure: Floats
    constants: Floats
    marked: Ints = np.zeros(0, np.intp)  # rows whose likelihood has another form, counted like `level`


class Derivatives(NamedTuple):
    """Of each row's log likelihood. Curvatures are negated second derivatives."""

    log_lik: Floats  # rows
    score: Floats  # equations x rows
    curvature: Floats  # equations x equations x rows
    aux_score: Floats  # aux x rows
    cross_curvature: Floats  # aux x equations x rows
    aux_curvature: Floats  # aux x aux, summed with the weights; the lower triangle is read

    @classmethod
    def zeros(cls, family: Family, n_rows: int) -> Derivatives:
        equations, aux = family.n_equations, len(family.aux_names)
        by_equation = np.zeros((equations, n_rows)), np.zeros((equations, equations, n_rows))
        by_aux = np.zeros((aux, n_rows)), np.zeros((aux, equations, n_rows)), np.zeros((aux, aux))
        return cls(np.zeros(n_rows), *by_equation, *by_aux)


class Measure(NamedTuple):
    """A mean that effects are reported on."""

    level: Any
    scales: tuple[str, ...]


class Family(ABC):
    name: ClassVar[str]
    has_intercept: ClassVar[bool] = True
    is_discrete: ClassVar[bool] = True
    has_nodes: ClassVar[bool] = True
    # Whether the scores' own variance may replace the model's, may only raise it, or is fixed by the mean.
    variance: ClassVar[Literal["free", "at least", "fixed"]] = "fixed"
    n_equations = 1
    steady_equations: Ints  # where effects change over time, the equation that each would be if they did not
    aux_names: tuple[str, ...] = ()
    # A coefficient times `unit` is on the user's scale; `origin` is then added to the intercept.
    origin = 0.0
    unit = 1.0

    def __init__(self, variable: Variable, response: Response, weights: Floats, settings: Settings) -> None:
        self.variable = variable

    @property
    @abstractmethod
    def measures(self) -> list[Measure]: ...

    @abstractmethod
    def observed(self, response: Response) -> Observed: ...

    def log_lik(self, data: Observed, eta: Floats, aux: Floats) -> Floats:
        """Of each row, in NumPy. A family gives this, which is differentiated numerically, or `row_derivatives`."""
        raise NotImplementedError

    @staticmethod
    def row_derivatives(data: Observed, eta: Floats, aux: Floats, weights: Floats, out: Derivatives) -> None:
        """Fill `out`, which holds zeros or an earlier call's values. numba compiles this, so it is plain loops."""
        raise NotImplementedError

    @property
    def has_derivatives(self) -> bool:
        return self.row_derivatives is not Family.row_derivatives

    @abstractmethod
    def expected(self, eta: Floats, aux: Floats) -> Floats:
        """The mean of each measure, along a new first axis."""

    @abstractmethod
    def check_statistics(self, response: Response, weights: Floats) -> dict[str, float]:
        """What a posterior predictive check compares."""

    @property
    def equation_names(self) -> tuple[str, ...]:
        return ("",)

    @property
    def departures(self) -> Floats:
        """Aux x directions: how one arm's unconstrained aux can differ from another's, beyond a shift in eta.

        The likeliest direction comes first.
        """
        return np.eye(len(self.aux_names))

    @property
    def n_shifted_equations(self) -> int:
        """How many, from the first, a hidden confounder or a shift in missing values acts on."""
        return self.n_equations

    @property
    def sparse_equations(self) -> Ints:
        """Those with too few events for the terms that the data chose for the others."""
        return np.zeros(0, np.intp)

    def shift_in_eta(self, shift: Floats) -> Floats:
        """Such a shift, to be added to an eta that has its axes after the equations."""
        if self.n_shifted_equations == self.n_equations:
            return shift
        return np.multiply.outer(np.arange(self.n_equations) < self.n_shifted_equations, shift)

    def start(self, data: Observed, weights: Floats) -> Floats:
        """The aux that suit a linear predictor of zero."""
        return np.zeros(len(self.aux_names))

    def constrain(self, free: Floats) -> Floats:
        """Aux from the unconstrained values that Stan samples."""
        return free

    def unconstrain(self, aux: Floats) -> Floats:
        return aux

    def tidy_aux(self, aux: Floats) -> Floats:
        """Aux made valid after a normal draw."""
        return aux

    def reported_aux(self, aux: Floats, shift: Floats) -> Floats:
        """Aux on the user's scale. `shift` is each equation's linear predictor where every raw predictor is zero."""
        return np.exp(aux)

    def offset(self, exposure: Floats) -> Floats | float:
        """What a row's exposure adds to eta when a value is drawn for it."""
        return 0.0

    def expected_sum(self, eta: Floats, aux: Floats, weights: Floats) -> Floats:
        """Measures x draws: `expected` for equations x draws x rows and aux x draws, summed with the rows' weights."""
        return np.vecdot(self.expected(eta, aux[..., None]), weights)

    def nodes(self, eta: Floats, aux: Floats, resolution: int) -> tuple[Floats, Floats]:
        """Values and their probabilities, along a new first axis. Higher resolutions use more values."""
        raise NotImplementedError(f"a {self.name} variable cannot be a mediator")

    def quantile(self, eta: Floats, aux: Floats, share: Floats) -> Floats:
        return self.drawn(eta, aux, self.error(share))

    def error(self, share: Floats) -> Floats:
        """The part of a quantile that needs no parameter, such as a standard normal's."""
        return share

    def drawn(self, eta: Floats, aux: Floats, error: Floats) -> Floats:
        values, probabilities = self.nodes(eta, aux, resolution=8)
        return values.take(sum((below < error for below in accumulate(probabilities[:-1])), np.uint16(0)))

    def simulate(self, eta: Floats, aux: Floats, like: Response, rng: np.random.Generator) -> Response:
        return Response(self.quantile(eta, aux, rng.uniform(1e-12, 1, eta.shape[1:])), like.exposure)

    def measured(self, response: Response) -> Floats:
        """Each row's own value of each measure."""
        return response.values[None]

    def plain_means(self, response: Response, weights: Floats) -> tuple[Floats, Floats]:
        """The measures in one arm with no model, and the influence of one observation in each row on them."""
        values = self.measured(response)
        total = weights @ response.exposure
        means = values @ weights / total
        return means, (values - means[:, None] * response.exposure) / total


class Categorical(Family):
    """A family with a probability for each level that occurs."""

    def __init__(self, variable: Variable, response: Response, weights: Floats, settings: Settings) -> None:
        super().__init__(variable, response, weights, settings)
        self.codes = np.flatnonzero(np.bincount(response.values.astype(np.intp))).astype(float)
        self.levels = [variable.levels[int(code)] for code in self.codes]

    @property
    def measures(self) -> list[Measure]:
        return [Measure(level, RISK_SCALES) for level in self.levels]

    def places(self, response: Response) -> Ints:
        return np.searchsorted(self.codes, response.values)

    def nodes(self, eta: Floats, aux: Floats, resolution: int) -> tuple[Floats, Floats]:
        return along_first_axis(self.codes, eta), self.expected(eta, aux)

    def measured(self, response: Response) -> Floats:
        return (response.values == self.codes[:, None]).astype(float)

    def check_statistics(self, response: Response, weights: Floats) -> dict[str, float]:
        shares = self.measured(response) @ weights / weights.sum()
        return {f"share at {level}": share for level, share in zip(self.levels, shares.tolist(), strict=True)}


def along_first_axis(values: Floats, eta: Floats) -> Floats:
    return values.reshape((-1,) + (1,) * (eta.ndim - 1))
