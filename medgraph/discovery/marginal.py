"""Score tests of both links of very many candidates, each on its own, by matrix products.

With x a candidate and r the treatment or the outcome's score residual, both freed of what is adjusted for, the score is
the weighted sum of x r. Its variance is the larger of the model's and the sandwich estimate, which sums within
clusters. The first fails under unequal spread, and the second for a rare value beside a rare event.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from medgraph.core.arrays import Flags, Floats
from medgraph.core.progress import stage
from medgraph.discovery.form_choice import score_residuals
from medgraph.regression.design import main_term
from medgraph.study.prescreen import LinkTests, MarginalTests
from medgraph.study.study import Study

Chunk = NDArray[Any]  # columns x the study's rows
ROWS_FOR_QUANTILES = 128
FENCE = 0.75  # values are pulled in to this many interdecile ranges beyond the deciles: 3.2 SDs of a normal variable
REFILLS = 2  # steps of the EM algorithm, which take a gap from the column's mean to its fitted value
ROWS_A_CURVE = 50  # with fewer rows for each adjusted column, there is no room for curves
ALIASED = 1e-4  # of a length; less than this is rounding


@stage("pre-screen")
def marginal_tests(study: Study, chunks: Iterable[Chunk]) -> MarginalTests:
    """The treatment's link is adjusted for the baseline, and the outcome's for the treatment and confounders too."""
    roles = study.roles
    assert roles.outcome is not None
    residuals, seen = score_residuals(study, roles.outcome)
    links = (
        Link(study, _columns(study, roles.treatment), roles.baseline, np.ones(study.n_rows, bool)),
        Link(study, residuals, [*roles.baseline, roles.treatment, *roles.confounders], seen),
    )
    scores: tuple[list[Floats], ...] = ([], [])
    shares, constant = [], []
    for chunk in chunks:
        values, known = _tamed(chunk)
        shares.append(np.zeros(len(values)) if known is None else 1 - np.count_nonzero(known, axis=1) / study.n_rows)
        constant.append(~values.any(axis=1))
        for link, found in zip(links, scores, strict=True):
            found.append(link.z_scores(values, known))
    treatment, outcome = (
        LinkTests(np.square(z).sum(axis=1), z.shape[1], np.sign(z[:, 0])) for z in map(np.concatenate, scores)
    )
    return MarginalTests(treatment, outcome, np.concatenate(shares), np.concatenate(constant))


class Link:
    """Rows are multiplied by the roots of their weights, so that plain projections do weighted least squares."""

    def __init__(self, study: Study, targets: Floats, adjusted: Sequence[str], seen: Flags) -> None:
        weights = study.weights * seen
        root, n = np.sqrt(weights), float(study.counts @ seen)
        basis = _orthonormal(_adjustment(study, adjusted) * root)
        targets = _without(targets * root, basis)
        if study.roles.moderator in study.roles.baseline:  # a link may hold in one subgroup, or cancel between two
            moderator = _columns(study, str(study.roles.moderator))
            targets = np.vstack([targets, _without((targets[:, None] * moderator).reshape(-1, len(root)), basis)])
        targets = _orthonormal(targets)
        if not len(targets):  # what is adjusted for leaves nothing to explain
            targets = np.zeros((1, len(root)))
        self.root = None if np.all(root == 1) else root.astype(np.float32)
        self.basis, self.targets = basis.astype(np.float32), targets.astype(np.float32)
        self.shrinkage = np.sqrt(max(n - len(basis), 0) / n)  # residuals are smaller than errors
        # Times the squares of x, these give its length, the model's variance, and each target's sandwich variance.
        by_model = weights / study.counts / weights.sum()
        self.spreads = np.vstack([np.ones(len(root)), by_model, np.square(targets) / study.counts]).astype(np.float32)
        self.by_cluster = []
        if study.cluster is not None:
            cells = study.cluster, np.arange(len(root))
            self.by_cluster = [sparse.csr_array((target, cells)) for target in self.targets]

    def z_scores(self, values: Chunk, known: Flags | None) -> Floats:
        """Columns x degrees of freedom."""
        values = values if self.root is None else values * self.root
        explained = values @ self.basis.T
        left = values - explained @ self.basis
        if known is not None:
            for _ in range(REFILLS):
                left *= known
                left -= left @ self.basis.T @ self.basis
        scores, spreads = left @ self.targets.T, np.square(left) @ self.spreads.T
        length, by_model, sandwich = spreads[:, :1], spreads[:, 1:2], spreads[:, 2:]
        if self.by_cluster:
            by_row = np.ascontiguousarray(left.T)
            sandwich = np.column_stack([np.square(sums @ by_row).sum(axis=0) for sums in self.by_cluster])
        is_new = length > ALIASED**2 * np.square(explained).sum(axis=1, keepdims=True)
        deviations = np.sqrt(np.maximum(by_model, sandwich), dtype=float)
        return np.divide(scores * self.shrinkage, deviations, out=np.zeros(scores.shape), where=is_new)


def _tamed(chunk: Chunk) -> tuple[Chunk, Flags | None]:
    """Centred, scaled and winsorised in single precision, with zero in any gap; and which values are known."""
    known = np.isfinite(chunk)
    has_gaps = not known.all()
    if has_gaps:
        chunk = np.where(known, chunk, np.nan)
    sample = np.sort(chunk[:, :: max(1, chunk.shape[1] // ROWS_FOR_QUANTILES)], axis=1)  # gaps go last
    last = np.count_nonzero(~np.isnan(sample), axis=1)[:, None] - 1
    low, middle, high = np.take_along_axis(sample, np.rint(last * [0.1, 0.5, 0.9]).astype(int), axis=1).T[..., None]
    # Where most values are equal, as for a rare variant, the rest are the signal and must stay.
    is_flat = ~(high > low)[:, 0]
    low[is_flat] = middle[is_flat] = np.fmin.reduce(chunk[is_flat], axis=1, keepdims=True)
    high[is_flat] = np.fmax.reduce(chunk[is_flat], axis=1, keepdims=True)
    span = np.where(high > low, high - low, 1)
    values = np.clip(chunk, low - FENCE * span, high + FENCE * span)
    values -= middle
    values = np.multiply(values, 1 / span, out=np.empty(values.shape, np.float32), casting="same_kind")
    if not has_gaps:
        return values, None
    values[~known] = 0
    values -= values.sum(axis=1, keepdims=True) / np.maximum(known.sum(axis=1, keepdims=True, dtype=np.float32), 1)
    values *= known
    return values, known


def _adjustment(study: Study, names: Sequence[str]) -> Floats:
    """The intercept and each variable, and where there is room, a curve for each number."""
    parts = [np.ones((1, study.n_rows)), *(_columns(study, name) for name in names)]
    if study.n >= ROWS_A_CURVE * len(names):
        for name, line in zip(names, parts[1:], strict=True):
            if not study.variables[name].levels:
                parts.append(np.maximum(line - np.quantile(line, [0.25, 0.5, 0.75])[:, None], 0))
    return np.vstack(parts)


def _columns(study: Study, name: str) -> Floats:
    """Of a variable's main term, with the mean in any gap."""
    known = study.rows(~study.gaps(name))
    seen = main_term(known, name).columns({name: known.values(name)})
    columns = np.repeat(seen.mean(axis=1, keepdims=True), study.n_rows, axis=1)
    columns[:, ~study.gaps(name)] = seen
    return columns


def _without(rows: Floats, basis: Floats) -> Floats:
    return rows - rows @ basis.T @ basis


def _orthonormal(rows: Floats) -> Floats:
    """By Gram and Schmidt, so that the first keeps its direction. A row that adds nothing is dropped."""
    basis = np.empty((0, rows.shape[1]))
    for row in rows:
        left = _without(row, basis)
        if np.linalg.norm(left) > ALIASED * np.linalg.norm(row):
            basis = np.vstack([basis, left / np.linalg.norm(left)])
    return basis
