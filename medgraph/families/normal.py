"""Linear regression with normal errors, on the standardised response. Aux is the log residual SD."""

import math
from functools import cache

import numpy as np
from scipy import special

from medgraph.core.arrays import Floats, moments
from medgraph.families.family import Derivatives, Family, Measure, Observed, Response, Settings, along_first_axis
from medgraph.study.variables import Variable

DEFAULT_RESIDUAL_SCALE = 2.5


@cache
def _gauss_hermite(n_nodes: int) -> tuple[Floats, Floats]:
    nodes, weights = np.polynomial.hermite_e.hermegauss(n_nodes)
    return nodes, weights / weights.sum()


class Normal(Family):
    name = "normal"
    is_discrete = False
    variance = "free"
    aux_names = ("residual SD",)

    def __init__(self, variable: Variable, response: Response, weights: Floats, settings: Settings) -> None:
        super().__init__(variable, response, weights, settings)
        self.origin, spread = moments(response.values, weights)
        self.unit = spread or 1.0
        given = settings.residual_scale
        self.residual_scale = DEFAULT_RESIDUAL_SCALE if given is None else given / self.unit

    @property
    def measures(self) -> list[Measure]:
        return [Measure(None, ("difference",))]

    def observed(self, response: Response) -> Observed:
        y = (response.values - self.origin) / self.unit
        return Observed(y, np.zeros(len(y), np.intp), response.exposure, np.array([self.residual_scale]))

    @staticmethod
    def row_derivatives(data: Observed, eta: Floats, aux: Floats, weights: Floats, out: Derivatives) -> None:
        precision = math.exp(-2 * aux[0])
        out.aux_curvature[0, 0] = 0.0
        for row in range(len(weights)):
            residual = data.y[row] - eta[0, row]
            out.log_lik[row] = -0.5 * residual**2 * precision - aux[0]
            out.score[0, row], out.curvature[0, 0, row] = residual * precision, precision
            out.aux_score[0, row] = residual**2 * precision - 1
            out.aux_curvature[0, 0] += 2 * weights[row]

    def expected(self, eta: Floats, aux: Floats) -> Floats:
        return self.origin + self.unit * eta

    def nodes(self, eta: Floats, aux: Floats, resolution: int) -> tuple[Floats, Floats]:
        nodes, weights = (along_first_axis(part, eta) for part in _gauss_hermite(resolution))
        return (self.origin + self.unit * eta[0]) + self.unit * np.exp(aux[0]) * nodes, weights

    def error(self, share: Floats) -> Floats:
        return special.ndtri(share)

    def drawn(self, eta: Floats, aux: Floats, error: Floats) -> Floats:
        values = np.exp(aux[0]) * error + eta[0]
        values *= self.unit
        values += self.origin
        return values

    def simulate(self, eta: Floats, aux: Floats, like: Response, rng: np.random.Generator) -> Response:
        return Response(self.expected(eta[0] + np.exp(aux[0]) * rng.standard_normal(eta.shape[1]), aux), like.exposure)

    def reported_aux(self, aux: Floats, shift: Floats) -> Floats:
        return self.unit * np.exp(aux)

    def check_statistics(self, response: Response, weights: Floats) -> dict[str, float]:
        mean, spread = moments(response.values, weights)
        scores = (response.values - mean) / (spread or 1.0)
        return {"mean": mean, "SD": spread, "skewness": float(weights @ (scores * scores * scores) / weights.sum())}
