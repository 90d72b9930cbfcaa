"""Effects in words and short tables."""

from typing import Any

import numpy as np
import pandas as pd

from medgraph.core.options import FEWEST_DRAWS
from medgraph.gformula.effects import Effects
from medgraph.gformula.estimands import sequence_of
from medgraph.gformula.estimate import Estimate
from medgraph.gformula.intervals import needs_fitted_tail
from medgraph.results import interval_text, listed, percent, table_text
from medgraph.study.variables import is_constant

NAMES = {
    "total": "Total",
    "nie": "Indirect",
    "iie": "Through {}",
    "sie": "Through {}, in sequence",
    "nde": "Direct",
    "remainder": "Remainder",
    "nie_control": "Indirect, in controls",
    "nie_treated": "Indirect, in the treated",
    "nde_control": "Direct, mediator as in controls",
    "nde_treated": "Direct, mediator as in the treated",
    "cde": "Controlled direct",
    "interaction_reference": "Reference interaction",
    "interaction_mediated": "Mediated interaction",
    "proportion_mediated": "Proportion mediated",
}
MAIN = ("total", "nie", "iie", "sie", "nde", "remainder")
MISFIT_P = 0.011  # the observed value lies beyond every replicate


def effect_name(row: Any) -> str:
    return NAMES[row.effect].format(row.mediator)


def rows_of(table: pd.DataFrame, analysis: Estimate) -> pd.DataFrame:
    """The rows of an effects table that one analysis produced."""
    own = {(key.effect, key.mediator) for key in analysis.draws}
    keep = np.array([pair in own for pair in zip(table["effect"], table["mediator"], strict=True)])
    return table[(table["outcome"] == analysis.models[-1].name) & keep]


def at_level(table: pd.DataFrame, level: Any) -> pd.DataFrame:
    return table if level is None else table[table["level"] == level]


def in_order(table: pd.DataFrame, effects: tuple[str, ...]) -> list[Any]:
    return sorted(
        (row for row in table.itertuples() if row.effect in effects), key=lambda row: effects.index(row.effect)
    )


def row_text(row: Any) -> str:
    return interval_text(row.estimate, row.lower, row.upper)


def excludes_zero(row: Any) -> bool:
    return bool(row.lower > 0 or row.upper < 0)


def effect_grid(effects: Effects, analysis: Estimate, contrast: str, wanted: tuple[str, ...]) -> pd.DataFrame:
    """Effects down the side; across the top the levels of the outcome, or where it has one measure, the scales."""
    table = rows_of(effects.tidy(), analysis)
    table = table[table["contrast"] == contrast]
    total_is_clear = {
        row.level: excludes_zero(row) for row in in_order(table[table["scale"] == "difference"], ("total",))
    }
    family = analysis.models[-1].family
    plain = effects.unadjusted()
    plain = plain[(plain["outcome"] == family.variable.name) & (plain["contrast"] == contrast)]
    columns = {}
    for measure in family.measures:
        for scale in measure.scales if len(family.measures) == 1 else ("difference",):
            rows = in_order(at_level(table[table["scale"] == scale], measure.level), wanted)
            cells = {effect_name(row): row_text(row) for row in rows}
            if scale == "difference":
                if "Proportion mediated" in cells and not total_is_clear[measure.level]:
                    cells["Proportion mediated"] += " unreliable"
                for row in at_level(plain, measure.level).itertuples():
                    cells["Plain difference between arms"] = row_text(row)
            columns[scale.replace("_", " ") if len(family.measures) == 1 else measure.words] = cells
    return pd.DataFrame(columns).rename_axis("effect").reset_index()


def title(analysis: Estimate, contrast: str, measure: str | None = None) -> str:
    roles, measures = analysis.study.roles, analysis.models[-1].family.measures
    target = f"the {measure or measures[0].words}" if measure or len(measures) == 1 else str(roles.outcome)
    through = f", through {listed(roles.candidates)}" if roles.candidates else ""
    return f"Effect of {roles.treatment} ({contrast}) on {target}{through}"


def headline_rows(table: pd.DataFrame, analysis: Estimate, contrast: str) -> pd.DataFrame:
    """One contrast's differences on the headline measure."""
    table = rows_of(table, analysis)
    table = table[(table["contrast"] == contrast) & (table["scale"] == "difference")]
    return at_level(table, analysis.headline_measure(contrast).level)


def describe_studies(effects: Effects) -> str:
    return "\n".join(dict.fromkeys(line for analysis in effects.analyses for line in analysis.study.describe()))


def held_at(analysis: Estimate) -> str:
    variables = [analysis.study.variables[name] for name in analysis.study.roles.candidates]
    return listed(
        f"{variable.name} at {variable.levels[int(value)] if variable.levels else format(value, '.4g')}"
        for variable, value in zip(variables, analysis.fixed, strict=True)
    )


def interval_words(effects: Effects) -> str:
    asked = effects.analyses[0].options.interval
    if effects.level == asked:
        return f"Intervals are {percent(asked)} credible intervals."
    return (
        f"Intervals are widened to {percent(effects.level)}, because the mediators were selected on the same data; "
        f"the total effect's is {percent(asked)}."
    )


def diagnostics_words(effects: Effects) -> str:
    table, details = effects.diagnostics, effects.tidy(details=True).dropna(subset="sd")
    error = (details["mc_error"] / details["sd"].where(details["sd"] > 1e-12))[details["effect"] != "remainder"].max()
    return (
        f"{table['draws'].min():,} draws by {listed(table['method'].unique())}: R-hat at most "
        f"{table['r_hat'].max():.3f}, "
        f"effective size at least {table['ess'].min():,.0f}, no divergences. "
        f"Monte Carlo error is at most {error:.2f} posterior SD."
    )


def cautions(effects: Effects) -> list[str]:
    """What a reader must know before trusting these numbers."""
    first = effects.analyses[0]
    notes = list(effects.notes)
    if first.options.draws < FEWEST_DRAWS:
        notes.append(f"draws was raised to {FEWEST_DRAWS:,}, the fewest that give a steady interval.")
    if needs_fitted_tail(len(first.posteriors[0].free), effects.level):
        notes.append("Few draws fall so far out, so the intervals' ends come from a curve fitted to each tail.")
    for analysis in effects.analyses:
        notes += _cautions(analysis)
    checks = effects.predictive_check()
    for name, misfit in checks[checks["p_value"] < MISFIT_P].groupby("model", sort=False):
        if first.study.cluster is None:  # replicates are independent rows, so clustered data would often fail
            notes.append(f"The model of {name} does not reproduce its {listed(misfit['statistic'].unique())}.")
    return list(dict.fromkeys(notes))


def _cautions(analysis: Estimate) -> list[str]:
    study, roles = analysis.study, analysis.study.roles
    notes = []
    if roles.candidates and not roles.baseline:
        notes.append("No baseline variables are named, so confounding of mediator and outcome is unadjusted.")
    if roles.candidates and roles.confounders:
        notes.append(
            f"With {listed(roles.confounders)} measured after treatment and adjusted for, the indirect and direct "
            "effects are interventional: they shift the mediators' distribution. The direct effect includes paths "
            "through those confounders."
        )
    if (
        roles.order
        and len(roles.candidates) > 1
        and not sequence_of(study)
        and None in map(roles.rank, roles.candidates)
    ):
        notes.append("order does not place every mediator, so each one's effect leaves out paths through the others.")
    for name in roles.candidates:
        if any(is_constant(study.columns[name][study.arms() == arm]) for arm in range(len(study.treatment.levels))):
            notes.append(f"{name} is constant in one arm, so its effects rest on the model's form, not on overlap.")
    notes += handling_notes(analysis)
    if analysis.added_variance > 0.05:
        notes.append(f"Simulating the mediators widens intervals by up to {analysis.added_variance / 2:.0%}.")
    return notes


def handling_notes(analysis: Estimate) -> list[str]:
    """How missing values and repeated visits were treated."""
    study, notes = analysis.study, []
    if study.incomplete:
        how = f"imputed {len(analysis.datasets)} times within arms"
        if len(analysis.datasets) == 1:
            how = "their rows still inform the other models"
        notes.append(f"Missing values are taken as missing at random, and {how}; the effects refer to everyone.")
    if study.cluster is not None:
        notes.append(f"Intervals count participants ({study.roles.id}) as the independent units.")
    return notes


def describe_effects(effects: Effects) -> str:
    blocks = [describe_studies(effects)]
    for analysis in effects.analyses:
        by_arm = ("nie_control", "nie_treated", "nde_control", "nde_treated", "cde") * analysis.options.interaction
        for contrast in analysis.study.contrasts:
            grid = effect_grid(effects, analysis, contrast.label, (*MAIN, *by_arm, "proportion_mediated"))
            blocks.append(f"{title(analysis, contrast.label)}\n{table_text(grid)}")
        if by_arm and analysis.fixed:
            blocks[-1] += f"\nThe controlled direct effect holds {held_at(analysis)}."
    closing = [interval_words(effects), diagnostics_words(effects), *cautions(effects)]
    if "unreliable" in "".join(blocks[1:]):
        closing.append("A proportion mediated is unreliable where the total effect may be zero.")
    return "\n\n".join([*blocks, "\n".join(closing)])
