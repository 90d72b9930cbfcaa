"""A transformation model: an unknown rising function h of the response is normal, with mean eta and variance one.

So the response may be skewed, bounded or heaped. h is the response's normal score, stretched by a slope in each of a
few segments; aux are the logs of those slopes. A heap stands for the whole range of scores that it covers, as in a
Tobit model. Simulated values stay within the range that was observed.
"""

import numpy as np
from scipy import special

from medgraph.core.arrays import Floats, Ints, moments
from medgraph.families.family import Family, Measure, Observed, Response, Settings, along_first_axis
from medgraph.study.variables import Variable

WIDEST_POINT = 0.6  # a value that covers a wider range of scores is a heap, if it holds this share of the rows:
LEAST_HEAP = 0.02
OBSERVATIONS_A_SEGMENT = 40  # in each stratum
MOST_SEGMENTS = (4, 12)  # beyond the first number, each needs five times the observations
FAR = 50.0  # a score that stands for infinity
GRID = np.linspace(-4.5, 4.5, 2048)  # the scores whose values are tabled


class Transformation(Family):
    name = "transformation"
    is_discrete = False
    has_nodes = False
    is_latent = True
    variance = "free"

    def __init__(self, variable: Variable, response: Response, weights: Floats, settings: Settings) -> None:
        super().__init__(variable, response, weights, settings)
        self.values, place = np.unique(response.values, return_inverse=True)
        totals = np.bincount(place, weights)
        shares = totals / totals.sum()
        reached = np.cumsum(shares)
        self.edges = np.concatenate([[-FAR], special.ndtri(reached[:-1]), [FAR]])
        self.scores = special.ndtri(reached - shares / 2)
        self.is_heap = (np.diff(self.edges) > WIDEST_POINT) & (shares >= LEAST_HEAP) & (totals >= 2)
        self.table = self.values[np.searchsorted(self.edges, GRID) - 1]
        # A heap at an end says nothing of the slope within it, so the segments share out the other rows.
        low, high = self.is_heap[0] * shares[0], 1 - self.is_heap[-1] * shares[-1]
        wanted = (high - low) * totals.sum() / settings.n_strata // OBSERVATIONS_A_SEGMENT
        cuts = np.linspace(low, high, int(np.clip(wanted, 1, np.clip(wanted // 5, *MOST_SEGMENTS))) + 1)[1:-1]
        places = np.unique(np.searchsorted(reached, cuts) + 1)
        self.knots = self.edges[places[(places > 1) & (places < len(self.values) - 1)]]
        self.aux_names = tuple(f"slope {number + 1} of the transformation" for number in range(len(self.knots) + 1))
        # Segment k of h is intercepts[k] @ slopes + slopes[k] * score, and h is zero amid the rows.
        bounds, self.middle = np.concatenate([[-FAR], self.knots, [FAR]]), special.ndtri((low + high) / 2)
        covered = np.clip(bounds[:-1, None], bounds[:-1], bounds[1:]) - np.clip(self.middle, bounds[:-1], bounds[1:])
        self.intercepts = covered - np.diag(bounds[:-1])

    @property
    def measures(self) -> list[Measure]:
        return [Measure(None, ("difference",))]

    def put_on_the_datas_scale(self, origin: float, unit: float) -> None:
        """So that coefficients, and priors on them, are about the response's average slopes."""
        self.origin, self.unit, self.is_latent = origin, unit, False

    def normal_scores(self, values: Floats) -> Floats:
        return np.interp(values, self.values, self.scores)

    def observed(self, response: Response) -> Observed:
        """`y` is the score, or for a marked row the lower edge of its heap, and `exposure` then the upper edge.

        `constants` end with -1 for each marked row whose heap is high, where the upper tail is the precise one.
        """
        place = np.minimum(np.searchsorted(self.values, response.values), len(self.values) - 1)
        in_heap, scores = (
            self.is_heap[place] & (self.values[place] == response.values),
            self.normal_scores(response.values),
        )
        return Observed(
            np.where(in_heap, self.edges[place], scores),
            np.searchsorted(self.knots, scores),
            self.edges[place + 1],
            np.append(self.intercepts.ravel("F"), np.where(scores[in_heap] > 0, -1.0, 1.0)),
            np.flatnonzero(in_heap),
        )

    def log_lik(self, data: Observed, eta: Floats, aux: Floats) -> Floats:
        slopes = np.exp(aux)
        slope, gap = slopes[data.level], (self.intercepts @ slopes)[data.level] - eta[0]
        lower = gap + slope * data.y
        log_lik = aux[data.level] - 0.5 * lower * lower
        heaps = data.marked
        upper = gap[heaps] + slope[heaps] * data.exposure[heaps]
        side = data.constants[self.intercepts.size :]
        mass = np.abs(special.ndtr(side * upper) - special.ndtr(side * lower[heaps]))
        log_lik[heaps] = np.log(np.maximum(mass, 1e-300))
        return log_lik

    def error(self, share: Floats) -> Floats:
        return special.ndtri(share)

    def drawn(self, eta: Floats, aux: Floats, error: Floats) -> Floats:
        return self.table.take(self._cells(eta[0] + error, aux), mode="clip")

    def simulate(self, eta: Floats, aux: Floats, like: Response, rng: np.random.Generator) -> Response:
        return Response(self.drawn(eta, aux, rng.standard_normal(eta.shape[1:])), like.exposure)

    def _cells(self, latent: Floats, aux: Floats) -> Ints:
        """The inverse of h, as places in the grid."""
        slopes, step = np.exp(aux), GRID[1] - GRID[0]
        intercepts = np.tensordot(self.intercepts, slopes, 1)
        cells = latent / (slopes[0] * step) + (0.5 - (intercepts[0] / slopes[0] + GRID[0]) / step)
        for segment, knot in enumerate(self.knots, 1):
            excess = latent - (intercepts[segment] + slopes[segment] * knot)
            np.maximum(excess, 0, out=excess)
            excess *= (1 / slopes[segment] - 1 / slopes[segment - 1]) / step
            cells += excess
        return cells.astype(np.intp)

    def expected(self, eta: Floats, aux: Floats) -> Floats:
        shares = along_first_axis((np.arange(len(GRID)) + 0.5) / len(GRID), eta)
        return self.quantile(eta[:, None], aux[:, None], shares).mean(axis=0)[None]

    def check_statistics(self, response: Response, weights: Floats) -> dict[str, float]:
        mean, spread = moments(response.values, weights)
        statistics = {"mean": mean, "SD": spread}
        for end in (0, -1):
            if self.is_heap[end]:
                share = weights @ (response.values == self.values[end]) / weights.sum()
                statistics[f"share at {self.values[end]:g}"] = float(share)
        return statistics
