"""Effects in words, short tables and JSON."""

from functools import partial
from typing import Any

import pandas as pd

from medgraph.core.options import FEWEST_DRAWS
from medgraph.core.phrases import listed
from medgraph.families.family import Measure
from medgraph.gformula.effect_rows import MAIN, at_level, excludes_zero, in_order, rows_of
from medgraph.gformula.effects import Estimates, shown
from medgraph.gformula.estimands import sequence_of
from medgraph.gformula.estimate import Estimate
from medgraph.gformula.intervals import needs_fitted_tail
from medgraph.gformula.level_choice import widened
from medgraph.gformula.single_paths import ARROW
from medgraph.report import association_text, crossover_text, form_text, study_text, survey_text, visit_text
from medgraph.report.formats import interval_text, percent, records, table_text
from medgraph.report.model_names import measure_words
from medgraph.report.names import all_named, label_of, named, plain
from medgraph.report.notes import all_worded
from medgraph.study.crossover import is_crossover
from medgraph.study.study import Study
from medgraph.study.variables import is_constant

NAMES = {
    "total": "Total",
    "nie": "Indirect",
    "iie": "Through {}",
    "sie": "Through {}, in sequence",
    "path": "Path via {} only",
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
BY_ARM = ("nie_control", "nie_treated", "nde_control", "nde_treated", "cde")
MISFIT_P = 0.011  # the observed value lies beyond every replicate


def mediators_named(study: Study, cell: Any) -> str:
    """A table's `mediator` cell, which holds one name, several between commas, or a path between arrows."""
    if not isinstance(cell, str):
        return ""
    if cell in study.variables or cell in study.labels:
        return named(study, cell)
    if ARROW in cell:
        return ARROW.join(named(study, name) for name in cell.split(ARROW))
    return all_named(study, cell.split(", "))


def effect_name(row: Any, study: Study | None = None) -> str:
    """With a study, mediators go by their labels."""
    return NAMES[row.effect].format(row.mediator if study is None else plain(mediators_named(study, row.mediator)))


def row_text(row: Any) -> str:
    return interval_text(row.estimate, row.lower, row.upper)


def unreliable_proportions(effects: Estimates, estimate: Estimate, contrast: str) -> list[Any]:
    """The outcome's levels at which the total effect may be zero, so that no share of it can be trusted."""
    if not estimate.study.roles.candidates:
        return []
    table = rows_of(effects.table, estimate)
    totals = in_order(table[(table["contrast"] == contrast) & (table["scale"] == "difference")], ("total",))
    return [row.level for row in totals if not excludes_zero(row)]


def effect_grid(effects: Estimates, estimate: Estimate, contrast: str, wanted: tuple[str, ...]) -> pd.DataFrame:
    """Effects down the side; across the top the levels of the outcome, or where it has one measure, the scales."""
    table = rows_of(effects.table, estimate)
    table = table[table["contrast"] == contrast]
    unreliable = unreliable_proportions(effects, estimate, contrast)
    family = estimate.models[-1].family
    raw = effects.unadjusted
    raw = raw[(raw["outcome"] == family.variable.name) & (raw["contrast"] == contrast)]
    columns = {}
    for measure in family.measures:
        for scale in measure.scales if len(family.measures) == 1 else ("difference",):
            rows = in_order(at_level(table[table["scale"] == scale], measure.level), wanted)
            cells = {effect_name(row, estimate.study): row_text(row) for row in rows}
            if scale == "difference":
                if "proportion_mediated" in wanted and measure.level in unreliable:
                    cells[NAMES["proportion_mediated"]] += " unreliable"
                for row in at_level(raw, measure.level).itertuples():
                    cells["Plain difference between arms"] = row_text(row)
            columns[scale.replace("_", " ") if len(family.measures) == 1 else _measure(estimate, measure)] = cells
    return pd.DataFrame(columns).rename_axis("effect").reset_index()


def _measure(estimate: Estimate, measure: Measure) -> str:
    return measure_words(estimate.models[-1].family, measure, partial(label_of, estimate.study))


def headline_words(estimate: Estimate, contrast: str) -> str:
    return _measure(estimate, estimate.headline_measure(contrast)) + visit_text.at_last_visit(estimate)


def title(estimate: Estimate, contrast: str, measure: str | None = None) -> str:
    study, roles, family = estimate.study, estimate.study.roles, estimate.models[-1].family
    if measure is None and len(family.measures) == 1:
        measure = _measure(estimate, family.measures[0])
    target = label_of(study, str(roles.outcome)) if measure is None else f"the {measure}"
    target = target.removesuffix(when := visit_text.at_last_visit(estimate)) + when if target else target
    if not estimate.options.outcome_is_named:
        return association_text.title(study, contrast, target)
    through = f", through {plain(all_named(study, roles.candidates))}" if roles.candidates else ""
    return f"Effect of {label_of(study, roles.treatment)} ({contrast}) on {target}{through}"


def describe_studies(effects: Estimates) -> str:
    studies = [estimate.study for estimate in effects.parts]
    lines = (line for study in studies for line in (*study_text.description(study), *crossover_text.finding(study)))
    return "\n".join(dict.fromkeys(lines))


def held_at(estimate: Estimate) -> str:
    variables = [estimate.study.variables[name] for name in estimate.study.roles.candidates]
    return listed(
        f"{named(estimate.study, variable.name)} at "
        f"{variable.levels[int(value)] if variable.levels else format(value, '.4g')}"
        for variable, value in zip(variables, estimate.fixed, strict=True)
    )


def interval_words(effects: Estimates, with_plain: bool = False) -> str:
    """`with_plain` is for a caption of tables that hold the plain difference between arms."""
    asked = percent(effects.options.interval)
    words = f"Intervals are {asked} credible intervals."
    if effects.level != effects.options.interval:
        total = "total effect" if effects.options.outcome_is_named else "whole difference"
        words = (
            f"Intervals are widened to {percent(effects.level)}, because the mediators were selected on the same data; "
            f"the {total}'s is {asked}."
        )
    words = " ".join([words, *_choice_words(effects)])
    if with_plain and len(effects.unadjusted):
        words += f" The confidence interval of the plain difference between arms is at {asked}."
    return words


def _choice_words(effects: Estimates) -> list[str]:
    chosen = [
        f"{named(estimate.study, estimate.models[-1].name)} = {estimate.headline_measure(contrast).level}"
        + (f" ({contrast})" if len(estimate.study.contrasts) > 1 else "")
        + f", where {percent(effects.options.interval)} becomes {widened(effects.options.interval, factor):.1%}"
        for estimate in effects.parts
        for contrast, factor in estimate.choice_factors.items()
        if factor > 1
    ]
    if not chosen:
        return []
    return [
        "The level that leads is the one with the largest total effect, so its intervals are widened for that choice: "
        f"{'; '.join(dict.fromkeys(chosen))}."
    ]


def diagnostics_words(effects: Estimates) -> str:
    """Chains are judged by R-hat and divergences. An importance sample has neither, and is judged by Pareto k."""
    table, sentences = effects.diagnostics, []
    weighted, chains = table[table["pareto_k"].notna()], table[table["pareto_k"].isna()]

    def how(fits: pd.DataFrame) -> str:
        whose = "" if len(fits) == len(table) else f" for {listed(fits['model'].unique())}"
        method = "NUTS" if fits is chains else listed(fits["method"].unique())
        return f"{fits['draws'].min():,} draws by {method}{whose}"

    if len(weighted):
        sentences.append(
            f"{how(weighted)}: Pareto k at most {weighted['pareto_k'].max():z.2f}, "
            f"effective size of the importance sample at least {weighted['ess'].min():,.0f}."
        )
    if len(chains):  # a fit with a divergence is never kept
        sentences.append(
            f"{how(chains)}: R-hat at most {chains['r_hat'].max():.3f}, "
            f"effective size at least {chains['ess'].min():,.0f}, no divergences."
        )
    if len(rerun := chains[chains["method"] != "NUTS"]):
        sentences.append(f"The chains for {listed(rerun['model'].unique())} were run again with safer settings.")
    rows = effects.table[(effects.table["sd"] > 1e-12) & (effects.table["effect"] != "remainder")]
    if len(rows):
        sentences.append(f"Monte Carlo error is at most {(rows['mc_error'] / rows['sd']).max():.2f} posterior SD.")
    return " ".join(sentences)


def diagnostics_grid(effects: Estimates) -> pd.DataFrame:
    """Each model shows the diagnostics of its own method, and a column that no model has is left out."""
    rows = []
    for fit in effects.diagnostics.itertuples():
        row = {"model": fit.model, "method": fit.method, "effective size": f"{fit.ess:,.0f}"}
        if pd.notna(fit.pareto_k):
            rows.append(row | {"Pareto k": f"{fit.pareto_k:z.2f}"})
        else:
            rows.append(row | {"R-hat": f"{fit.r_hat:.3f}", "divergences": str(fit.divergences)})
    return pd.DataFrame(rows)


def cautions(effects: Estimates) -> list[str]:
    """What a reader must know before trusting these numbers."""
    first = effects.parts[0]
    notes = all_worded(effects.notes, first.study)
    if not first.options.outcome_is_named:
        notes.insert(0, association_text.READING)
    if first.options.draws < FEWEST_DRAWS:
        notes.append(f"draws was raised to {FEWEST_DRAWS:,}, the fewest that give a steady interval.")
    if needs_fitted_tail(len(first.posteriors[0].free), effects.table["interval"].max()):
        notes.append(
            "The intervals' ends are a little approximate at this number of draws. More draws would settle them."
        )
    for estimate in effects.parts:
        notes += _cautions(estimate)
    for outcome, contrast in sorted({(outcome, contrast) for outcome, contrast, _ in effects.medians}):
        notes.append(
            f"The draws of the effects on {named(first.study, outcome)} ({contrast}) are too heavy-tailed for a mean, "
            "so their differences are posterior medians, and the parts need not add up to the total."
        )
    return list(dict.fromkeys(notes + misfits(effects)))


def misfits(effects: Estimates) -> list[str]:
    study, notes = effects.parts[0].study, _disagreements(effects)
    checks = effects.predictive_checks
    for name, misfit in checks[checks["p_value"] < MISFIT_P].groupby("model", sort=False):
        if study.cluster is None:  # replicates are independent rows, so clustered data would often fail
            statistics = listed(misfit["statistic"].unique())
            notes.append(f"The model of {named(study, str(name))} does not reproduce its {statistics}.")
    return notes


def _disagreements(effects: Estimates) -> list[str]:
    """In a complete randomised trial the plain difference is unbiased, so a total far from it shows a wrong model."""
    if not effects.options.randomized or any(estimate.study.incomplete for estimate in effects.parts):
        return []
    totals = effects.table[(effects.table["effect"] == "total") & (effects.table["scale"] == "difference")]
    totals = totals[totals["level"] != "rmst"]  # with times at visits, its plain difference is of another quantity
    pairs = totals.merge(
        effects.unadjusted, on=["outcome", "contrast", "level", "subgroup", "visit"], suffixes=("", "_plain")
    )
    apart = (pairs["estimate"] - pairs["estimate_plain"]).abs() > 0.75 * (pairs["upper_plain"] - pairs["lower_plain"])
    return [
        f"The total effect on {named(effects.parts[0].study, outcome)} is far from the plain difference between "
        "arms, which a randomised trial should not show. The models may be wrong."
        for outcome in pairs.loc[apart, "outcome"].unique()
    ]


def _cautions(estimate: Estimate) -> list[str]:
    study, roles = estimate.study, estimate.study.roles
    notes = visit_text.cautions(estimate) if study.visits else [*form_text.omissions(estimate), *_path_notes(estimate)]
    notes += crossover_text.cautions(study)
    if roles.candidates and not roles.baseline and not is_crossover(study):
        notes.append("No baseline variables are named, so confounding of mediator and outcome is unadjusted.")
    if roles.candidates and roles.confounders:
        notes.append(
            f"We adjusted for {all_named(study, roles.confounders)}, measured after treatment. So the effects are "
            "those of shifting the mediators across the population (interventional effects), and need not add up to "
            "the total. The direct effect includes the routes through what was adjusted for that pass no mediator."
        )
    if (
        roles.order
        and len(roles.candidates) > 1
        and not sequence_of(study)
        and None in map(roles.rank, roles.candidates)
    ):
        notes.append("order does not place every mediator, so each one's effect leaves out paths through the others.")
    notes += constant_in_arm(estimate)
    notes += handling_notes(estimate)
    if estimate.added_variance > 0.05:
        notes.append(f"Simulating the mediators widens intervals by up to {estimate.added_variance / 2:.0%}.")
    return notes


def constant_in_arm(estimate: Estimate) -> list[str]:
    study = estimate.study
    return [
        f"{named(study, name)} is constant in one arm, so its effects rest on the model's form, not on overlap."
        for name in study.roles.candidates
        if any(is_constant(study.columns[name][study.arms() == arm]) for arm in range(len(study.treatment.levels)))
    ]


def _path_notes(estimate: Estimate) -> list[str]:
    notes, roles, left_out = [], estimate.study.roles, estimate.plan.unidentified
    if left_out:
        is_linear = estimate.models[-1].family.variable.type == "continuous"
        cure = ' If that is credible, form="linear" (--form linear) assumes it.'
        notes.append(
            f"The single paths to {named(estimate.study, str(roles.outcome))} via "
            f"{listed((mediators_named(estimate.study, path) for path in left_out), len(left_out))} are left out, as "
            "they are not identified. "
            "Parting them needs the joint distribution of a mediator under both treatments, which no data "
            "show, unless the later models are linear and additive in the mediators."
            + (cure if is_linear and estimate.options.form == "adaptive" else "")
        )
    if roles.confounders and any(each.effect == "path" for each in estimate.plan.estimands):
        passed = all_named(estimate.study, roles.confounders)
        notes.append(f"A single path names only its mediators, and may pass {passed} on its way.")
    return notes


def path_methods(effects: Estimates) -> list[str]:
    if not any(key.effect == "path" for key in effects.draws):
        return []
    return [
        "Each mediator's effect in sequence was split into the single paths that start at it (Daniel et al., 2015), "
        "where the models' form identified them."
    ]


def all_handling_notes(effects: Estimates) -> list[str]:
    return list(dict.fromkeys(note for estimate in effects.parts for note in handling_notes(estimate)))


def handling_notes(estimate: Estimate) -> list[str]:
    """How missing values and repeated visits were treated."""
    study, notes = estimate.study, []
    if study.incomplete:
        how = f"imputed {len(estimate.datasets)} times within arms"
        if len(estimate.datasets) == 1:
            how = "their rows still inform the other models"
        notes.append(f"Missing values are taken as missing at random, and {how}; the effects refer to everyone.")
        sources = [*(named(study, name) for name in study.helpers), *survey_text.imputation_sources(study)]
        if sources:
            own = f"the models' own columns, which include the outcome {named(study, str(study.roles.outcome))}"
            notes.append(f"Beside {own}, the imputations draw on {listed(sources, len(sources))}.")
        if unused := [name for name in study.roles.auxiliary if name not in study.helpers]:
            notes.append(f"Auxiliary, but not found to help: {all_named(study, unused)}.")
    return notes + survey_text.units_sentences(study)


def summary(effects: Estimates) -> str:
    blocks, has_unreliable = [describe_studies(effects)], False
    for estimate in effects.parts:
        by_arm = BY_ARM if form_text.has_interaction(estimate) else ()
        for contrast in estimate.study.contrasts:
            grid = effect_grid(effects, estimate, contrast.label, (*MAIN, *by_arm, "proportion_mediated"))
            blocks.append(f"{title(estimate, contrast.label)}\n{table_text(grid)}")
            has_unreliable |= bool(unreliable_proportions(effects, estimate, contrast.label))
        if by_arm and estimate.fixed:
            blocks[-1] += f"\nThe controlled direct effect holds {held_at(estimate)}."
    blocks += [f"{heading}\n{table_text(grid)}" for heading, grid in visit_text.grids(effects)]
    closing = [interval_words(effects, with_plain=True), diagnostics_words(effects), *cautions(effects)]
    if has_unreliable:
        closing.append("A proportion mediated is unreliable where the total effect may be zero.")
    return "\n\n".join([*blocks, "\n".join(form_text.summary_lines(effects)), "\n".join(closing)])


def tables(effects: Estimates) -> dict[str, pd.DataFrame]:
    """Each is a key of the JSON and a CSV file of the results folder."""
    return {
        "effects": shown(effects.table),
        "four_way": effects.four_way(),
        "unadjusted": shown(effects.unadjusted),
        "forms": form_text.form_table(effects),
        "coefficients": effects.coefficients(),
        "diagnostics": effects.diagnostics,
        "predictive_check": effects.predictive_checks,
    }


def record(effects: Estimates) -> dict[str, Any]:
    return {
        "studies": [study_text.record(estimate.study) for estimate in effects.parts],
        **{name: records(table) for name, table in tables(effects).items()},
        "form": effects.options.form,
        "moderator": effects.parts[0].study.roles.moderator,
        "models": form_text.page_lines(effects),
        "notes": cautions(effects),
    }
