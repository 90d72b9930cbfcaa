"""The sections of a mediation report that give its results."""

from collections.abc import Sequence

import pandas as pd

from medgraph.discovery.undirected import UndirectedGraph
from medgraph.pipeline import Stages
from medgraph.report import (
    cohort_text,
    competing_text,
    discovery_text,
    effects_text,
    reliability_text,
    stability_text,
    study_text,
    subgroup_text,
    sweep_text,
    tipping_text,
    visit_text,
    withheld_text,
)
from medgraph.report.candidates_figure import has_many_candidates
from medgraph.report.document import Block, Bullets, Figure, Paragraph, Section, Table
from medgraph.report.effect_tables import effect_tables
from medgraph.report.names import named
from medgraph.report.outline import section
from medgraph.report.outline_parts import STABILITY_FIGURE, grid_table, missing_table, rival_tables
from medgraph.report.participant_tables import participant_tables
from medgraph.report.screening_table import screening_tables
from medgraph.sensitivity.reliability_sweep import stated_sweep

MOST_COLUMNS = 4


def results(result: Stages) -> list[Section]:
    parts = (
        _participants, _balance, _effects, _subgroups, _visits, _screening, _stability, _hidden_confounder,
        _missingness, _measurement_error,
    )  # fmt: skip
    return section("results", "Results", [found for part in parts for found in part(result)])


def _series(result: Stages, key: str, grids: Sequence[tuple[str, pd.DataFrame]], by: str = "") -> list[Table]:
    """A table for each titled grid. `by` says what its rows are, where the title does not."""
    notes = [effects_text.interval_words(result.effects)] if result.effects else []
    return [
        grid_table(result.study, key if number == 1 else f"{key}_{number}", title + by, _upright(result, grid), notes)
        for number, (title, grid) in enumerate(grids, 1)
    ]


def _upright(result: Stages, grid: pd.DataFrame) -> pd.DataFrame:
    """With the mediators' labels, and with the effects down the side where too many would lie across the top."""
    forms = (effects_text.NAMES["iie"], effects_text.NAMES["sie"])
    grid = grid.rename(
        columns={
            form.format(name): form.format(named(result.study, name)) for form in forms for name in result.mediators
        }
    )
    if len(grid.columns) <= max(MOST_COLUMNS, len(grid) + 1):
        return grid
    setting = grid.columns[0]
    headers = [value if setting == "subgroup" else f"{setting} = {value}" for value in grid[setting]]
    return grid.drop(columns=setting).set_axis(headers).T.rename_axis("effect").reset_index()


def _participants(result: Stages) -> list[Section]:
    study = result.study
    choices = [*study_text.description(study, with_missing=False), *withheld_text.omission_words(result.withheld)]
    missing = missing_table(study, study_text.missing_by_arm(study))
    return section("participants", "Participants", [Bullets(choices), *participant_tables(result), missing])


def _balance(result: Stages) -> list[Section]:
    if not (cohort := cohort_text.cohort_of(result.effects)):
        return []
    caption = (
        "Left: the largest differences between the arms, in SDs; the shaded ones are negligible. Right: each arm's "
        "propensity scores, the chance of the treated arm given the baseline. Where only one arm has people, the "
        "effects are extrapolated."
    )
    blocks: list[Block] = [
        Paragraph(cohort_text.method_words(cohort)),
        Bullets(cohort_text.findings(cohort)),
        Figure("overlap", caption),
        grid_table(cohort, "balance", "The largest differences at baseline", cohort_text.balance_grid(cohort)),
    ]
    return section("balance", "Balance and overlap", blocks)


def _effects(result: Stages) -> list[Section]:
    title = "Effects" if result.study.roles.outcomes else "Associations"
    blocks: list[Block] = [*effect_tables(result)]
    if (effects := result.effects) is not None:
        blocks.append(Figure("effects", f"The estimated {title.lower()}. {effects_text.interval_words(effects)}"))
        if len(effects.curves):
            blocks.append(Figure("curves", competing_text.curves_caption(effects)))
    return section("effects", title, blocks)


def _subgroups(result: Stages) -> list[Section]:
    if result.effects is None or not (found := subgroup_text.section(result.effects)):
        return []
    subgroups = result.effects.parts[0].subgroups
    assert subgroups is not None
    title = f"Effects by {named(result.study, subgroups.moderator.name)}"
    figure, tables = Figure("subgroups", f"{title}. {found['caption']}"), _series(result, "subgroups", found["grids"])
    return section("subgroups", title, [Paragraph(found["method"]), *tables, figure])


def _visits(result: Stages) -> list[Section]:
    if result.effects is None or not (grids := visit_text.grids(result.effects)):
        return []
    figure = Figure("visits", f"The estimates at each visit. {effects_text.interval_words(result.effects)}")
    return section("visits", "Effects by visit", [*_series(result, "visits", grids), figure])


def _screening(result: Stages) -> list[Section]:
    if (discovery := result.discovery) is None:
        return []
    figure = Figure(
        "graph", "The selected graph. An edge is a dependence that the other variables in its model do not explain."
    )
    if has_many_candidates(discovery):
        figure = Figure(
            "screening",
            "Each point is a candidate, with each of its links tested apart from the other candidates. A mediator "
            "needs both links, so it lies away from both axes.",
        )
    search = Paragraph(" ".join(discovery_text.search_lines(discovery)))
    blocks: list[Block] = [search, *screening_tables(result), figure]
    if isinstance(discovery, UndirectedGraph):
        caption = "Nominated under each model space and criterion"
        blocks.append(grid_table(result.study, "robustness", caption, discovery_text.robustness_grid(discovery)))
    return section("screening", "Screening", [*blocks, *rival_tables(discovery)])


def _stability(result: Stages) -> list[Section]:
    if result.stability is None:
        return []
    return section("stability", "Stability", [Paragraph(stability_text.headline(result.stability)), STABILITY_FIGURE])


def _hidden_confounder(result: Stages) -> list[Section]:
    if (sweep := result.sensitivity) is None:
        return []
    tipping: list[Block] = [
        Paragraph(tipping_text.definitions(sweep)),
        grid_table(result.study, "tipping", "The confounding that would undo each result", tipping_text.grid(sweep)),
    ]
    if len(sweep.by_rho):
        caption = (
            "Each indirect effect and its interval, were the errors correlated. At rho = 0 it is the main result. "
            "Unless both models are linear, the curve is an approximation between there and the tipping point."
        )
        tipping.append(Figure("tipping", caption))
    binary: list[Block] = [
        Paragraph(sweep_text.method_words(sweep)),
        Figure("sensitivity", sweep_text.delta_caption(sweep)),
        *_series(result, "sensitivity", sweep_text.grids(sweep), ", with a hidden confounder"),
    ]
    relation = " ".join([tipping_text.RELATION, *tipping_text.relation_sentences(sweep)])
    parts = [
        *section("tipping", "Tipping points", tipping),
        *section("binary_confounder", "A binary confounder of uncertain strength", binary),
        *section("rho_and_delta", "How rho and delta relate", [Paragraph(relation)]),
    ]
    return section("sensitivity", "Sensitivity to a hidden confounder", parts)


def _missingness(result: Stages) -> list[Section]:
    if (sweep := result.missingness) is None:
        return []
    blocks: list[Block] = [
        Bullets(sweep_text.tipping_words(sweep)),
        Figure("missingness", sweep_text.method_words(sweep)),
        *_series(result, "missingness", sweep_text.grids(sweep), ", with the missing values shifted"),
    ]
    return section("missingness", "Sensitivity to values missing not at random", blocks)


def _measurement_error(result: Stages) -> list[Section]:
    if not (found := reliability_text.section(stated_sweep(result.effects))):
        return []
    caption = (
        "The effects and their intervals at each reliability, the share of a mediator's variance that is not "
        "measurement error."
    )
    blocks: list[Block] = [
        Paragraph(found["method"]),
        Bullets(found["findings"]),
        Figure("reliability", caption),
        *_series(result, "reliability", found["grids"], ", at each reliability"),
    ]
    return section("reliability", "Measurement error", blocks)
