"""The ordered method's linear form with BIC, the obvious way: statsmodels fits every model that a step considers."""

import warnings
from functools import cache

import numpy as np
import statsmodels.api as sm
from statsmodels.miscmodels.ordinal_model import OrderedModel


def ordered_edges(data, treatment, outcome, baseline, candidates):
    """The selected edges, each as a frozenset. Columns are numeric, and the treatment is 0 or 1."""
    values = {name: data[name].to_numpy(float) for name in data}
    levels = {name: np.unique(column) for name, column in values.items()}
    log_n = np.log(len(data))

    def forms(name):
        return ("score", "factor") if 2 < len(levels[name]) <= 7 else ("score",)

    def columns(name, form):
        return values[name][:, None] == levels[name][1:] if form == "factor" else values[name][:, None]

    @cache
    def bic(response, terms):
        matrix = np.column_stack([np.ones(len(data)), *(columns(*term) for term in sorted(terms))])
        y = values[response]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if len(levels[response]) == 2:
                fit = sm.Logit(y, matrix).fit(disp=0)
            elif len(levels[response]) > 7:
                fit = sm.OLS(y, matrix).fit()
            else:
                fit = OrderedModel(y, matrix[:, 1:] if terms else None, distr="logit").fit(
                    method="bfgs", maxiter=500, disp=0
                )
        return -2 * fit.llf + log_n * matrix.shape[1]

    def fullest(names):
        return frozenset((name, forms(name)[-1]) for name in names)

    def select(response, open_):
        forced, p = fullest([*baseline, treatment]), len(open_)
        extra = 2 * np.log(p) * np.clip(np.log(p / 10) / np.log(20), 0, 1)

        def score(terms):
            return bic(response, forced | terms) + extra * len(terms)

        def climb(terms, adding):
            while True:
                moves = []
                for name in open_:
                    states, rest = [None, *forms(name)], frozenset(term for term in terms if term[0] != name)
                    now = states.index(dict(terms).get(name))
                    moves += [
                        rest | {(name, form)} if form else rest
                        for form in (states[now + 1 :] if adding else states[:now])
                    ]
                best = min([terms, *moves], key=score)
                if best == terms:
                    return terms
                terms = best

        return min(climb(frozenset(), True), climb(fullest(open_), False), key=score)

    def is_linked(cause, response, given):
        return bic(response, given | fullest([cause])) < bic(response, given)

    moved = [name for name in candidates if is_linked(treatment, name, fullest(baseline))]
    chosen = select(outcome, candidates)
    reaching = [name for name, _ in sorted(chosen)]
    edges = {(treatment, name) for name in moved} | {(name, outcome) for name in reaching}
    if is_linked(treatment, outcome, fullest(baseline) | chosen):
        edges.add((treatment, outcome))
    for name in reaching:
        for other, _ in sorted(select(name, [other for other in candidates if other != name])):
            edges.add((other, name))
            if other in moved and other not in reaching:
                reaching.append(other)
    return set(map(frozenset, edges))
