"""Imputed data sets as one weighted stack, and how much its rows overstate their evidence."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from medgraph.core.arrays import Flags, Floats, Ints, group_sums
from medgraph.missing.chain import Forms
from medgraph.missing.helper_choice import with_chosen_helpers
from medgraph.missing.imputation import impute
from medgraph.study.sampling_variance import cautious_effects, sum_variances
from medgraph.study.study import Study
from medgraph.study.variables import is_absent

COPIES = 5
MOST_PREDICTORS = 25


@dataclass(frozen=True, eq=False)
class Stack:
    """Complete rows once, and each incomplete row once for every imputation, at a share of its weight.

    Its log likelihood is the mean over the imputations, so one search pools them.
    """

    study: Study
    source: Ints  # the row of the original study
    copy: Ints  # the imputation, from one; zero for a complete row
    original: Study

    @classmethod
    def of(cls, study: Study, seed: int, leave_missing: str | None = None, forms: Forms | None = None) -> Stack:
        rows = np.arange(study.n_rows)
        filled = [name for name in study.incomplete if name != leave_missing]
        if not filled:
            return cls(study, rows, np.zeros_like(rows), study)
        gaps = np.any([is_absent(study.columns[name]) for name in filled], axis=0)
        source = np.concatenate([rows[~gaps], np.tile(rows[gaps], COPIES)])
        copy = np.concatenate([np.zeros(np.sum(~gaps), int), np.repeat(np.arange(1, COPIES + 1), gaps.sum())])
        stacked = study.rows(source, study.counts[source] / np.where(copy > 0, COPIES, 1))
        completed = impute(with_chosen_helpers(study), COPIES, seed, MOST_PREDICTORS, forms=forms)
        columns = {
            name: np.concatenate([study.columns[name][~gaps], *(each.study.columns[name][gaps] for each in completed)])
            for name in filled
        }
        return cls(replace(stacked, columns={**stacked.columns, **columns}), source, copy, study)

    @property
    def is_plain(self) -> bool:
        """Whether rows are independent and observed, so that no criterion needs correcting."""
        return not self.study.has_design and not self.copy.any()

    @cached_property
    def distinct_share(self) -> float:
        """BIC's sample size over the number of observations. A row repeated under one id counts once."""
        return 1.0 if self.study.person is None else (int(self.source.max()) + 1) / self.study.n

    @cached_property
    def _weight_a_count(self) -> Floats:
        return self.study.weights / self.study.counts / np.where(self.copy > 0, COPIES, 1)

    def weights_for(self, counts: Floats) -> Floats:
        """The stack's weights where the original rows have these counts."""
        return counts[self.source] * self._weight_a_count

    def inflation(self, scores: Floats, rows: Ints | Flags, weights: Floats) -> Floats:
        """For each row of `scores`, the variance of its weighted sum over what independent, observed rows would give.

        The design adds its effect (Rao and Scott), and imputation Rubin's relative increase in variance.
        """
        weighted = scores * weights
        independent = np.maximum(np.einsum("ij,ij->i", weighted, scores), 1e-300)
        ratio = np.ones(len(scores))
        if self.study.has_design:
            study, source = self.original, self.source[rows]
            by_row = group_sums(weighted, source, study.n_rows)
            alone = (by_row**2) @ (1 / np.maximum(np.bincount(source, weights, study.n_rows), 1e-300))
            together = sum_variances(by_row / study.weights, study)
            ratio = cautious_effects(np.where(alone > 1e-200, together / np.maximum(alone, 1e-200), 1), study)
        if self.copy.any():
            by_copy = weighted @ (COPIES * np.eye(COPIES + 1)[:, 1:]).take(self.copy[rows], axis=0)
            ratio = ratio + (1 + 1 / COPIES) * by_copy.var(axis=1, ddof=1) / independent
        return ratio
