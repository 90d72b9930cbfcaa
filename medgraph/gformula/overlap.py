"""Whether a cohort's arms hold comparable people, judged by propensity scores, and the refusal where they do not."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy import special

from medgraph.core.arrays import Floats
from medgraph.core.errors import MedgraphError, quoted
from medgraph.core.notes import Note
from medgraph.core.options import EffectOptions
from medgraph.core.threads import single_blas_thread
from medgraph.families import family_for
from medgraph.families.family import Response
from medgraph.gformula.balance import arms_differ, flexible_columns, in_arms, is_cohort, with_whole_baseline
from medgraph.regression.design import main_term, study_design
from medgraph.study.sampling_design import compared_size
from medgraph.study.study import Contrast, Study

RARE = 0.1  # someone has few counterparts in an arm if their chance of it is under this part of the arm's share
POOR = 0.1  # the share of such people at which overlap is poor
SEPARATED = 0.1  # the two arms' shares on the wrong side of the best cut, added
BY_CHANCE = 1e-4
BINS = np.linspace(0, 1, 21)
MOST_NAMED = 3


class Overlap(NamedTuple):
    contrast: str
    arms: tuple[str, str]  # the control and the treated
    shares: Floats  # arms x BINS: how each arm spreads over the score, the chance of the treated arm among the two
    common: float  # the area that the arms' distributions of the score share: 1 if alike, 0 if a cut parts them
    unmatched: float  # the share of all the people who have few counterparts in one of the two arms
    beyond_chance: bool  # whether the screen finds that the arms differ
    is_separated: bool
    covariates: tuple[str, ...]  # that part the arms most


class Cut(NamedTuple):
    common: float
    log_chance: float  # of so clean a cut, if arms were given at random

    @property
    def separates(self) -> bool:
        return self.common < SEPARATED and self.log_chance < np.log(BY_CHANCE)


@single_blas_thread()
def check_overlap(study: Study, options: EffectOptions) -> list[Note]:
    """Refuse a contrast that rests on extrapolation alone. The linear form is asked to extrapolate, and gets a note."""
    notes, refuses, treatment = [], options.form == "adaptive", study.roles.treatment
    if not study.treatment.levels:
        dose, (contrast,) = study.values(treatment), study.contrasts
        for option, value in (("control", contrast.control), ("treated", contrast.treated)):
            if dose.min() <= value <= dose.max():
                continue
            if refuses:
                raise MedgraphError(
                    f"{option} is {value:g}, but '{treatment}' runs from {dose.min():g} to {dose.max():g}, so the "
                    'effects would rest on extrapolation alone. Give a value in that range, or use form="linear" '
                    "(--form linear) to extend a straight line."
                )
            notes.append(Note("beyond_range", treatment=treatment, value=value))
    if not is_cohort(study, options.randomized):
        return notes
    whole = with_whole_baseline(in_arms(study))
    if not any(arms_differ(whole, contrast) for contrast in whole.contrasts):
        return notes
    for each in overlaps(study):
        if each.is_separated and refuses:
            raise MedgraphError(
                f"The baseline all but separates the arms of '{treatment}' ({each.contrast}), through "
                f"{quoted(each.covariates)}: they have {each.common:.0%} in common, so the effects would rest on "
                "extrapolation alone. Keep the people who could have been in either arm, or leave out a covariate that "
                "only restates the treatment. Groups that were assigned whole belong in cluster (--cluster). To "
                'extrapolate along straight lines, use form="linear" (--form linear).'
            )
        if each.is_separated:
            notes.append(Note("separated", contrast=each.contrast, covariates=each.covariates))
        elif each.beyond_chance and each.unmatched > POOR:
            notes.append(Note("poor_overlap", contrast=each.contrast, share=each.unmatched, covariates=each.covariates))
    return notes


def overlap_table(study: Study) -> pd.DataFrame:
    rows = [(each.contrast, each.common, each.unmatched, each.beyond_chance) for each in overlaps(study)]
    return pd.DataFrame(rows, columns=["contrast", "common", "unmatched", "beyond_chance"])


_KNOWN: WeakKeyDictionary[Study, list[Overlap]] = WeakKeyDictionary()  # the page, tables and figure all ask


@single_blas_thread()
def overlaps(study: Study) -> list[Overlap]:
    """One for each contrast."""
    if study not in _KNOWN:
        whole, found = with_whole_baseline(in_arms(study)), []
        if whole.contrasts:
            logits, n_columns = _propensity(whole)
            found = [_overlap(whole, contrast, logits, n_columns) for contrast in whole.contrasts]
        _KNOWN[study] = found
    return _KNOWN[study]


def _propensity(study: Study) -> tuple[Floats, int]:
    """Arms x rows, the log odds of each arm against the control; and the number of columns that they took."""
    from medgraph.regression.selection import fit_terms, supported_terms  # a balanced trial does without numba

    family = family_for(study.treatment, Response.of(study, study.roles.treatment), study.weights)
    mains = [main_term(study, name) for name in study.roles.baseline]
    terms = [*mains, *supported_terms(study, family, mains)]
    matrix = study_design(terms, study, intercept=True)
    return np.vstack([np.zeros(study.n_rows), fit_terms(study, family, terms).coefficients.T @ matrix]), len(matrix)


def _overlap(study: Study, contrast: Contrast, logits: Floats, n_columns: int) -> Overlap:
    control, treated = codes = [int(contrast.control), int(contrast.treated)]
    arm_shares = np.bincount(study.arms(), study.weights) / study.weights.sum()
    is_rare = (special.softmax(logits, axis=0) < RARE * arm_shares[:, None])[codes].any(axis=0)
    compared = np.isin(study.arms(), codes)
    pair, score = study.rows(compared), (logits[treated] - logits[control])[compared]
    is_treated = pair.arms() == treated
    shares = [
        np.histogram(special.expit(score[arm]), BINS, weights=pair.weights[arm] / pair.weights[arm].sum())[0]
        for arm in (~is_treated, is_treated)
    ]
    # One covariate that separates the arms is evidence, even in a study too small for all of them together to be.
    alone = {name: _cut_by(pair, is_treated, name) for name in study.roles.baseline}
    ranked = sorted(alone, key=lambda name: alone[name].common)
    named = [name for name in ranked if alone[name].separates]
    together = _best_cut(pair, is_treated, score, n_columns)
    is_separated = together.separates or bool(named)
    named = named or [name for name in ranked if 1 - alone[name].common >= (1 - alone[ranked[0]].common) / 2]
    return Overlap(
        contrast.label,
        (str(study.treatment.levels[control]), str(study.treatment.levels[treated])),
        np.array(shares),
        min(together.common, alone[ranked[0]].common),
        float(study.weights @ is_rare / study.weights.sum()),
        arms_differ(study, contrast),
        is_separated,
        tuple(named[:MOST_NAMED]),
    )


def _cut_by(pair: Study, is_treated: Floats, name: str) -> Cut:
    """At a value of one covariate, or of the least squares fit of the arm on it."""
    matrix, root = np.vstack([np.ones(pair.n_rows), flexible_columns(pair, name)]), np.sqrt(pair.weights)
    fitted = np.linalg.lstsq((matrix * root).T, is_treated * root)[0] @ matrix
    cut = min(_best_cut(pair, is_treated, score, len(matrix)) for score in (pair.values(name), fitted.round(9)))
    return cut._replace(log_chance=cut.log_chance + np.log(len(pair.roles.baseline)))


def _best_cut(pair: Study, is_treated: Floats, score: Floats, n_columns: int) -> Cut:
    """Many columns can part few people by chance.

    That chance is taken as the hypergeometric probability of the cut's two-by-two table, times the number of ways in
    which so many columns can cut the participants in two (Cover, 1965).
    """
    place, arms = np.unique(score, return_inverse=True)[1], (~is_treated, is_treated)
    below = np.array([np.bincount(place, pair.weights * arm).cumsum() / (pair.weights @ arm) for arm in arms])
    best = np.clip(below[:, np.abs(below[0] - below[1]).argmax()], 0, 1)
    n_units = compared_size(pair)
    sizes = np.array([pair.weights @ arm for arm in arms]) * n_units / pair.weights.sum()
    log_table = _log_choose(sizes, best * sizes).sum() - _log_choose(sizes.sum(), best @ sizes)
    n_others = round(n_units) - 1
    log_ways = np.log(2) + np.logaddexp.reduce(_log_choose(n_others, np.arange(min(n_columns, n_others + 1))))
    return Cut(float(1 - abs(best[0] - best[1])), float(log_table + log_ways))


def _log_choose(n: Floats | float, k: Floats | float) -> Floats:
    return special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)
