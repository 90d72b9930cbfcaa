"""The outline of a mediation report: the finding first, then the results, and then how they were reached."""

from itertools import groupby
from operator import itemgetter

import pandas as pd

from medgraph.gformula.effects import Estimates
from medgraph.pipeline import Stages
from medgraph.report import effects_text, form_text, opening, study_text
from medgraph.report.checklist import checklist
from medgraph.report.document import Block, Bullets, Figure, Paragraph, Section
from medgraph.report.formats import interval_text, percent
from medgraph.report.methods_text import methods_section
from medgraph.report.names import named
from medgraph.report.outline import Outline, section
from medgraph.report.outline_parts import first_screen, grid_table
from medgraph.report.outline_results import results
from medgraph.report.path_figure import has_path_diagram, path_caption
from medgraph.report.references import references
from medgraph.study.study import Study


def outline(result: Stages) -> Outline:
    kind = "Mediation" if result.study.roles.outcomes else "Exploratory"
    paths = [Figure("paths", path_caption(result))] if has_path_diagram(result) else []
    report = Outline(
        subtitle=f"{kind} analysis of {study_text.size(result.study)}",
        title=opening.title(result),
        opening=first_screen(result),
        body=[
            *section("paths", "Path diagram", paths),
            *results(result),
            methods_section(result),
            *(_model_details(result.study, result.effects) if result.effects else []),
            *section("references", "References", [Bullets(references(result))]),
        ],
    )
    return report._replace(body=[*report.body, checklist(report)])


def _model_details(study: Study, effects: Estimates) -> list[Section]:
    fits = Figure(
        "fits",
        "Each fitted path, averaged over the model's other predictors. The points are adjusted for those predictors, "
        "so under a right model they scatter around the path with no pattern. The band is for the path, and the "
        "points vary more.",
    )
    imputed = ["The observed statistics can include imputed values."] if study.incomplete else []
    diagnostics: list[Block] = [
        Paragraph(effects_text.diagnostics_words(effects)),
        grid_table(study, "diagnostics", "How each posterior was sampled", effects_text.diagnostics_grid(effects)),
        grid_table(
            study, "predictive_check", "Posterior predictive check", _by_model(study, _checks(effects)), imputed
        ),
    ]
    scales = [" ".join([*form_text.coefficient_notes(effects), "Terms go by the columns' names."])]
    coefficients = grid_table(
        study, "coefficients", "Each model's coefficients", _by_model(study, _coefficients(effects)), scales
    )
    parts = [
        *section("fitted_models", "The models", [fits]),
        *section("diagnostics", "Diagnostics", diagnostics),
        *section("coefficients", "Coefficients", [coefficients]),
    ]
    return section("details", "Model details and diagnostics", parts)


def _by_model(study: Study, grid: pd.DataFrame) -> pd.DataFrame:
    """Each model is named once, above its rows."""
    rows = []
    for model, own in groupby(grid.to_numpy().tolist(), key=itemgetter(0)):
        rows.append([named(study, model)] + [""] * (len(grid.columns) - 2))
        rows += [[f"  {first}", *rest] for _, first, *rest in own]
    return pd.DataFrame(rows, columns=[f"model and {grid.columns[1]}", *grid.columns[2:]])


def _coefficients(effects: Estimates) -> pd.DataFrame:
    table = effects.coefficients()
    estimates = [effects_text.row_text(row) for row in table.itertuples()]
    return pd.DataFrame(
        {
            "model": (table["model"] + " " + table["equation"]).str.strip(),
            "term": table["term"],
            f"estimate ({percent(effects.options.interval)} interval)": estimates,
        }
    ).drop_duplicates()


def _checks(effects: Estimates) -> pd.DataFrame:
    checks = effects.predictive_checks
    return pd.DataFrame(
        {
            **checks[["model", "arm", "statistic"]],
            "observed": checks["observed"].map("{:.3g}".format),
            "simulated (95% range)": [
                interval_text(row.replicated, row.lower, row.upper) for row in checks.itertuples()
            ],
        }
    )
