"""The rule of nomination, possible mediators, near misses and the detectable effect, in words."""

from typing import Any

import pandas as pd

from medgraph.core.phrases import listed
from medgraph.discovery.detectable import POWER, Detectable, detectable_effect
from medgraph.discovery.joint_tests import FALSE_DISCOVERY_RATE, MOST_BY_CRITERION, POSSIBLE_P, POSSIBLE_Q
from medgraph.discovery.method import SelectedGraph
from medgraph.discovery.ordered import ChainGraph
from medgraph.report.formats import p_text
from medgraph.report.names import named

RATIO_NAMES = {"ordinal": "an odds ratio", "count": "a rate ratio", "survival": "a hazard ratio"}
POSSIBLE_EXPLAINED = 5


def is_by_rate(discovery: SelectedGraph) -> bool:
    return isinstance(discovery, ChainGraph) and discovery.finder.is_by_rate


def rule_lines(discovery: SelectedGraph) -> list[str]:
    """Where the criterion itself nominates, the line on the search has named it."""
    if not is_by_rate(discovery):
        return []
    return [
        f"The {discovery.study.n_candidates:,} candidates were screened at a false discovery rate of "
        f"{FALSE_DISCOVERY_RATE:.0%}, by adaptive filtering of the larger of each one's two p-values."
    ]


def method_sentences(discovery: SelectedGraph) -> list[str]:
    sentences = [
        f"A candidate was nominated if its q-value was at most {FALSE_DISCOVERY_RATE} (adaFilter; Wang et al., 2022)."
        if is_by_rate(discovery)
        else "A candidate was nominated if the criterion selected its link from the treatment, given the baseline, "
        "and a link from it to the outcome, directly or through a later candidate."
    ]
    if discovery.possible_mediators:
        sentences.append(f"Any other with {_possible_rule(discovery)} was called a possible mediator.")
    return sentences


def _possible_rule(discovery: SelectedGraph) -> str:
    among_many = f" and q at most {POSSIBLE_Q}" if discovery.study.n_candidates > MOST_BY_CRITERION else ""
    return f"p < {POSSIBLE_P} on both paths{among_many}"


def table_note(discovery: SelectedGraph) -> str:
    if is_by_rate(discovery):
        return f"A candidate is nominated when its q-value is at most {FALSE_DISCOVERY_RATE}, whatever its margins."
    return "A link's margin is how much it improves the criterion, and it is selected if that is above zero."


def _with_evidence(discovery: ChainGraph, names: tuple[str, ...]) -> list[str]:
    words = []
    for name in names:
        p_value, q_value = discovery.p_and_q[name]
        q_words = f", q = {q_value:.2f}" if is_by_rate(discovery) else ""
        words.append(f"{named(discovery.study, name)} (joint {p_text(p_value)}{q_words})")
    return words


def possible_words(discovery: ChainGraph) -> str:
    """Empty where there is none."""
    names = discovery.possible_mediators
    if not names:
        return ""
    what = "are possible mediators: each misses" if len(names) > 1 else "is a possible mediator: it misses"
    return (
        f"{listed(_with_evidence(discovery, names), POSSIBLE_EXPLAINED)} {what} the threshold, but has "
        f"{_possible_rule(discovery)}."
    )


def near_miss_lines(discovery: ChainGraph) -> list[str]:
    misses = _with_evidence(discovery, discovery.nearest_misses)
    return [f"Nearest {'misses' if len(misses) > 1 else 'miss'}: {listed(misses)}."] if misses else []


def _rounded(value: float) -> str:
    return f"{float(f'{value:.2g}'):,g}"


def _detectable_size(discovery: ChainGraph, found: Detectable, in_sds: bool) -> str:
    outcome = discovery.outcomes[0]
    kind = discovery.study.variables[outcome].type
    if found.difference is not None and found.standardised is not None:
        own = (
            f"{_rounded(100 * found.difference)} percentage points"
            if kind == "binary"
            else f"{_rounded(found.difference)} in the units of {named(discovery.study, outcome)}"
        )
        return f"an indirect effect of about {own}" + (f" ({_rounded(found.standardised)} SD)" if in_sds else "")
    if found.ratio is not None:
        return f"an indirect effect with {RATIO_NAMES[kind]} of about {found.ratio:.3g}, or its inverse"
    return "a strong enough mediator"


def plain_detectable_lines(discovery: ChainGraph) -> list[str]:
    found = detectable_effect(discovery)
    if found is None or (found.difference is None and found.ratio is None):
        return []
    return [
        f"The study had {POWER:.0%} power to find a mediator with {_detectable_size(discovery, found, False)}. "
        "It could well have missed a smaller effect, or one of that size in which the treatment barely moves the "
        "mediator, or the mediator the outcome."
    ]


def detectable_lines(discovery: ChainGraph) -> list[str]:
    found, study = detectable_effect(discovery), discovery.study
    if found is None:
        return []
    return [
        f"Under this rule the study had {POWER:.0%} power to nominate {_detectable_size(discovery, found, True)}: one "
        f"in which {named(study, study.roles.treatment)} ({found.contrast}) shifts a continuous mediator by "
        f"{_rounded(found.shift)} SD, and that has a partial correlation of {found.correlation:.2f} with "
        f"{named(study, discovery.outcomes[0])}. With one path weaker than that, a larger effect could be missed."
    ]


def q_cells(table: pd.DataFrame) -> list[str]:
    return ["" if pd.isna(q) else "< 0.001" if q < 0.001 else f"{q:.3f}" for q in table["q_value"]]


def record(discovery: SelectedGraph) -> dict[str, Any]:
    found = detectable_effect(discovery) if isinstance(discovery, ChainGraph) and not discovery.mediators else None
    return {
        "rule": "false discovery rate" if is_by_rate(discovery) else "criterion",
        "possible_mediators": list(discovery.possible_mediators),
        "detectable": None if found is None else {"power": POWER, **found._asdict()},
    }
