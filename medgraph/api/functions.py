"""The public functions. Their options, defaults and help texts are stated in `core/options.py`.

Each imports its stage when it is called, so that `medgraph --help` waits for no numerical library.
"""

from __future__ import annotations  # so that a signature can be shown before its types are imported

import os
import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from medgraph.api.keywords import options_among, public
from medgraph.core.errors import MedgraphError
from medgraph.core.options import DEFAULT, ConfounderOptions, DiscoveryOptions, ShiftOptions
from medgraph.core.progress import stage

if TYPE_CHECKING:
    import pandas as pd

    from medgraph.api.analysis import Analysis
    from medgraph.api.discovery import Discovery, Stability
    from medgraph.api.effects import Effects
    from medgraph.api.loglinear import LoglinearFit, LoglinearSearch
    from medgraph.api.sweeps import Missingness, Sensitivity
    from medgraph.discovery.method import SelectedGraph

Names = str | Sequence[str]  # one column's name, or several
Numbers = float | Sequence[float]
Level = str | float  # a value of a column, as the data have it
Pairs = Sequence[Sequence[str]]


@public
def read_data(
    path: str | os.PathLike[str], *, sheet: str | None = None, encoding: str | None = None, progress: bool | None = None
) -> pd.DataFrame:
    """Read a CSV, Excel, SPSS, Stata, SAS, Parquet or R file, keeping labels, level order and missing codes.

    Parameters
    ----------
    path : str or path
        The file. Its suffix says what kind it is.
    {options}

    Returns
    -------
    DataFrame
        The table. Its `attrs["notes"]` lists what was skipped or merged on the way. For a labelled file,
        `attrs["codes"]` gives each label's code and `attrs["measures"]` each declared measurement level, by column.
        `attrs["labels"]` holds the variable labels.

    Examples
    --------
    >>> import medgraph as mg
    >>> mg.simulated_trial().to_csv("trial.csv", index=False)
    >>> mg.read_data("trial.csv").shape
    (600, 11)
    """
    from medgraph.reading.files import read_file
    from medgraph.report.notes import all_worded

    with stage("Reading the file"):
        frame, notes = read_file(path, sheet, encoding)
    frame.attrs["notes"] = all_worded(notes)
    return frame


@public
def simulated_trial() -> pd.DataFrame:
    """The demo's trial of therapy for chronic pain, in 600 simulated people.

    Therapy (`arm`) eases `pain` through `sleep` and through being `active`. `steps` mirrors activity, `mood` only
    predicts pain, and `nausea` is a side effect. Some values of `pain` are missing.

    Returns
    -------
    DataFrame
        One row a person, the same at every call.

    Examples
    --------
    >>> import medgraph as mg
    >>> sorted(set(mg.simulated_trial()["arm"]))
    ['therapy', 'usual care']
    """
    from medgraph.api.demo_trial import draw_trial

    return draw_trial()


@public
def inspect_data(
    data: object,
    *,
    types: Mapping[str, str] | None = None,
    levels: Mapping[str, Sequence[Level]] | None = None,
    missing_codes: Sequence[Level] | Mapping[str, Sequence[Level]] | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Show how medgraph would take each column.

    Parameters
    ----------
    data : pandas or polars DataFrame
        The table to look at.
    {options}

    Returns
    -------
    DataFrame
        One row a column: its type, values and missing count, and why it would be set aside or refused.

    Examples
    --------
    >>> import medgraph as mg
    >>> columns = mg.inspect_data(mg.simulated_trial()).set_index("column")
    >>> columns.loc["mood", ["type", "values"]].tolist()
    ['ordinal', '1 < 2 < 3 < 4 < 5']
    """
    given = options_among(locals(), inspect_data)
    from medgraph.report.study_text import column_table
    from medgraph.study.inspection import profile_columns

    with stage("Checking the data"):
        return column_table(profile_columns(data, given))


@public
def analyze(
    data: object,
    *,
    treatment: str | None = None,
    control: Level | None = None,
    treated: Level | None = None,
    outcome: Names | None = None,
    event: Level | Mapping[str, Level] | None = None,
    censored: Level | Sequence[Level] | None = None,
    mediator: Names | None = None,
    candidates: Names | None = None,
    exclude: Names | None = None,
    order: Sequence[Names] | None = None,
    baseline: Names | None = None,
    confounders: Names | None = None,
    auxiliary: Names | None = None,
    count: str | None = None,
    id: str | Literal[False] | None = None,
    visit: str | None = None,
    cluster: str | None = None,
    strata: str | None = None,
    weights: str | None = None,
    moderator: str | None = None,
    eligible: str | None = None,
    time: str | Mapping[str, str] | None = None,
    offset: str | Mapping[str, str] | None = None,
    types: Mapping[str, str] | None = None,
    levels: Mapping[str, Sequence[Level]] | None = None,
    missing_codes: Sequence[Level] | Mapping[str, Sequence[Level]] | None = None,
    labels: Mapping[str, str] | None = None,
    missing: str = DEFAULT.missing,
    form: str = DEFAULT.form,
    split: float | None = None,
    method: str | None = None,
    criterion: str | float | None = None,
    direction: str = DEFAULT.direction,
    space: str | None = None,
    alpha: float = DEFAULT.alpha,
    max_order: int | None = None,
    required: Pairs | None = None,
    forbidden: Pairs | None = None,
    structural_zeros: Sequence[Mapping[str, Level]] | None = None,
    fractions: Numbers | None = None,
    replicates: int = DEFAULT.replicates,
    scheduler: str | None = None,
    progress: bool | None = None,
    separately: bool = DEFAULT.separately,
    interaction: bool | None = None,
    terms: Mapping[str, Sequence[str]] | None = None,
    link: str = DEFAULT.link,
    at: Numbers | None = None,
    horizon: float | None = None,
    mediator_value: Level | Mapping[str, Level] | None = None,
    reliability: float | Mapping[str, float] | None = None,
    priors: Mapping[str, Mapping[str, Any]] | None = None,
    draws: int = DEFAULT.draws,
    interval: float = DEFAULT.interval,
    sampler: str = DEFAULT.sampler,
    laplace: bool = DEFAULT.laplace,
    randomized: bool = DEFAULT.randomized,
    delta: Numbers | None = DEFAULT.delta,
    prior: str = DEFAULT.prior,
    center: Mapping[str, float] | None = None,
    feedback: bool = DEFAULT.feedback,
    shift: Numbers | None = None,
    column: str | None = None,
    arm: Level | None = None,
    seed: int = DEFAULT.seed,
    n_jobs: int = DEFAULT.n_jobs,
) -> Analysis:
    """Find the mediators, see how stable that finding is, estimate their effects, and probe those for confounding.

    If `mediator` names them, as a protocol would, there is no discovery and no stability. Otherwise intervals are
    widened for having selected the mediators on the same rows, unless `split` keeps a share of the participants for
    discovery alone.

    With no `treatment`, it gives only the graph of the candidates, its stability and its weak decompositions.

    `replicates=0` skips stability, `delta=None` skips sensitivity, and `shift` adds
    an analysis of the missing values. Unless `fractions` is given, all the replicates are drawn at one half, and a
    fifth as many at each of 0.3, 0.7 and 0.9.

    Parameters
    ----------
    data : pandas or polars DataFrame
        One row an observation, or one row a cell of a table if `count` is given.
    {options}

    Returns
    -------
    Analysis
        Each stage's result. Its `save(folder)` writes the report.

    Examples
    --------
    >>> import medgraph as mg
    >>> data = mg.simulated_trial()
    >>> roles = dict(treatment="arm", outcome="pain", baseline=["age", "sex", "pain_before"])
    >>> result = mg.analyze(data, **roles, candidates=["sleep", "active", "nausea"], replicates=20, delta=None)
    >>> result.discovery.mediators
    ('sleep', 'active')
    >>> (result.save("results") / "report.html").exists()
    True
    """
    given = options_among(locals(), analyze)
    from medgraph.api.analysis import Analysis
    from medgraph.api.explored_analysis import ExploredAnalysis
    from medgraph.pipeline import run_stages
    from medgraph.report.notes import worded

    stages = run_stages(data, given, lambda note: print(f"Note: {worded(note)}", file=sys.stderr))
    return ExploredAnalysis(stages) if treatment is None else Analysis(stages)


@public
def discover(
    data: object,
    *,
    treatment: str | None = None,
    control: Level | None = None,
    treated: Level | None = None,
    outcome: Names | None = None,
    event: Level | Mapping[str, Level] | None = None,
    censored: Level | Sequence[Level] | None = None,
    candidates: Names | None = None,
    exclude: Names | None = None,
    order: Sequence[Names] | None = None,
    baseline: Names | None = None,
    confounders: Names | None = None,
    auxiliary: Names | None = None,
    count: str | None = None,
    id: str | Literal[False] | None = None,
    visit: str | None = None,
    cluster: str | None = None,
    strata: str | None = None,
    weights: str | None = None,
    moderator: str | None = None,
    eligible: str | None = None,
    time: str | Mapping[str, str] | None = None,
    offset: str | Mapping[str, str] | None = None,
    types: Mapping[str, str] | None = None,
    levels: Mapping[str, Sequence[Level]] | None = None,
    missing_codes: Sequence[Level] | Mapping[str, Sequence[Level]] | None = None,
    labels: Mapping[str, str] | None = None,
    missing: str = DEFAULT.missing,
    form: str = DEFAULT.form,
    method: str | None = None,
    criterion: str | float | None = None,
    direction: str = DEFAULT.direction,
    space: str | None = None,
    alpha: float = DEFAULT.alpha,
    max_order: int | None = None,
    required: Pairs | None = None,
    forbidden: Pairs | None = None,
    structural_zeros: Sequence[Mapping[str, Level]] | None = None,
    seed: int = DEFAULT.seed,
    progress: bool | None = None,
) -> Discovery:
    """Select a graph, and nominate the candidates that carry the treatment's effect.

    With no `treatment`, it explores how the candidates are associated. `tidy()` then has one row an edge, and
    `decompositions` are those of the whole graph.

    `seed` matters only for missing values and for the test of a sparse table.

    Parameters
    ----------
    data : pandas or polars DataFrame
        One row an observation, or one row a cell of a table if `count` is given.
    {options}

    Returns
    -------
    Discovery
        The mediators, the graph, and in `tidy()` a verdict on every candidate.

    Examples
    --------
    >>> import medgraph as mg
    >>> data = mg.simulated_trial()
    >>> roles = dict(treatment="arm", outcome="pain", baseline=["age", "sex", "pain_before"])
    >>> mg.discover(data, **roles, candidates=["sleep", "active", "mood", "steps", "nausea"]).mediators
    ('sleep', 'active')
    """
    given = options_among(locals(), discover)
    from medgraph.api.discovery import Discovery
    from medgraph.api.exploration import ExploredGraph

    graph = _selected_graph(data, given)
    return ExploredGraph.of(graph) if treatment is None else Discovery(graph)


def _selected_graph(data: object, given: Mapping[str, Any]) -> SelectedGraph:
    from medgraph.discovery.method_choice import select_graph
    from medgraph.discovery.shortlist import screened_study

    with stage("Checking the data"):
        study = screened_study(data, given)
    with stage("Discovery"):
        return select_graph(study, DiscoveryOptions.among(given))


@public
def assess_stability(
    data: object,
    *,
    treatment: str | None = None,
    control: Level | None = None,
    treated: Level | None = None,
    outcome: Names | None = None,
    event: Level | Mapping[str, Level] | None = None,
    censored: Level | Sequence[Level] | None = None,
    candidates: Names | None = None,
    exclude: Names | None = None,
    order: Sequence[Names] | None = None,
    baseline: Names | None = None,
    confounders: Names | None = None,
    auxiliary: Names | None = None,
    count: str | None = None,
    id: str | Literal[False] | None = None,
    visit: str | None = None,
    cluster: str | None = None,
    strata: str | None = None,
    weights: str | None = None,
    moderator: str | None = None,
    eligible: str | None = None,
    time: str | Mapping[str, str] | None = None,
    offset: str | Mapping[str, str] | None = None,
    types: Mapping[str, str] | None = None,
    levels: Mapping[str, Sequence[Level]] | None = None,
    missing_codes: Sequence[Level] | Mapping[str, Sequence[Level]] | None = None,
    labels: Mapping[str, str] | None = None,
    missing: str = DEFAULT.missing,
    form: str = DEFAULT.form,
    method: str | None = None,
    criterion: str | float | None = None,
    direction: str = DEFAULT.direction,
    space: str | None = None,
    alpha: float = DEFAULT.alpha,
    max_order: int | None = None,
    required: Pairs | None = None,
    forbidden: Pairs | None = None,
    structural_zeros: Sequence[Mapping[str, Level]] | None = None,
    fractions: Numbers = DEFAULT.fractions,
    replicates: int = DEFAULT.replicates,
    scheduler: str | None = None,
    progress: bool | None = None,
    seed: int = DEFAULT.seed,
    n_jobs: int = DEFAULT.n_jobs,
) -> Stability:
    """Repeat discovery on subsamples, and count how often it selects each model, edge and mediator.

    With no `treatment`, it counts only models and edges.

    Parameters
    ----------
    data : pandas or polars DataFrame
        One row an observation, or one row a cell of a table if `count` is given.
    {options}

    Returns
    -------
    Stability
        The frequencies at each fraction.

    Examples
    --------
    >>> import medgraph as mg
    >>> data = mg.simulated_trial()
    >>> roles = dict(treatment="arm", outcome="pain", baseline=["age", "sex", "pain_before"])
    >>> stability = mg.assess_stability(data, **roles, candidates=["sleep", "nausea"], fractions=0.5, replicates=20)
    >>> stability.frequency("mediator", "sleep") > 0.9
    True
    """
    given = options_among(locals(), assess_stability)
    from medgraph.api.discovery import Stability
    from medgraph.api.exploration import ExploredStability
    from medgraph.core.threads import core_count
    from medgraph.stability.subsampling import checked_design, subsampling

    design, cores = checked_design(fractions, replicates), core_count(n_jobs)
    discovery = _selected_graph(data, given)
    with subsampling(discovery, design, seed, cores, scheduler) as finish:
        return ExploredStability(finish()) if treatment is None else Stability(finish())


@public
def mediate(
    data: object,
    *,
    treatment: str,
    mediator: Names,
    outcome: Names,
    control: Level | None = None,
    treated: Level | None = None,
    event: Level | Mapping[str, Level] | None = None,
    censored: Level | Sequence[Level] | None = None,
    candidates: Names | None = None,
    exclude: Names | None = None,
    order: Sequence[Names] | None = None,
    baseline: Names | None = None,
    confounders: Names | None = None,
    auxiliary: Names | None = None,
    count: str | None = None,
    id: str | Literal[False] | None = None,
    visit: str | None = None,
    cluster: str | None = None,
    strata: str | None = None,
    weights: str | None = None,
    moderator: str | None = None,
    eligible: str | None = None,
    time: str | Mapping[str, str] | None = None,
    offset: str | Mapping[str, str] | None = None,
    types: Mapping[str, str] | None = None,
    levels: Mapping[str, Sequence[Level]] | None = None,
    missing_codes: Sequence[Level] | Mapping[str, Sequence[Level]] | None = None,
    labels: Mapping[str, str] | None = None,
    missing: str = DEFAULT.missing,
    form: str = DEFAULT.form,
    separately: bool = DEFAULT.separately,
    interaction: bool | None = None,
    terms: Mapping[str, Sequence[str]] | None = None,
    link: str = DEFAULT.link,
    at: Numbers | None = None,
    horizon: float | None = None,
    mediator_value: Level | Mapping[str, Level] | None = None,
    reliability: float | Mapping[str, float] | None = None,
    priors: Mapping[str, Mapping[str, Any]] | None = None,
    draws: int = DEFAULT.draws,
    interval: float = DEFAULT.interval,
    sampler: str = DEFAULT.sampler,
    laplace: bool = DEFAULT.laplace,
    randomized: bool = DEFAULT.randomized,
    seed: int = DEFAULT.seed,
    n_jobs: int = DEFAULT.n_jobs,
    progress: bool | None = None,
) -> Effects:
    """Estimate how much of the treatment's effect on the outcome the mediators carry, by the Bayesian g-formula.

    Several mediators are modelled together unless `separately` is true. `candidates` only help to impute missing
    values, so that the roles of a discovery can be used again.

    Parameters
    ----------
    data : pandas or polars DataFrame
        One row an observation, or one row a cell of a table if `count` is given.
    {options}

    Returns
    -------
    Effects
        The total, indirect and direct effects, with their draws and diagnostics.

    Examples
    --------
    >>> import medgraph as mg
    >>> data = mg.simulated_trial()
    >>> roles = dict(treatment="arm", outcome="pain", baseline=["age", "sex", "pain_before"])
    >>> effects = mg.mediate(data, **roles, mediator="sleep", draws=1000)
    >>> round(effects.tidy().set_index("effect")["estimate"]["nie"])
    -2
    """
    given = options_among(locals(), mediate)
    from medgraph.api.effects import Effects
    from medgraph.gformula.mediation import estimate_named

    with stage("Effects"):
        return Effects(estimate_named(data, given))


@public
def assess_sensitivity(
    effects: Effects,
    *,
    delta: Numbers = DEFAULT.delta,
    prior: str = DEFAULT.prior,
    center: Mapping[str, float] | None = None,
    feedback: bool = DEFAULT.feedback,
    randomized: bool | None = None,
    seed: int | None = None,
    progress: bool | None = None,
) -> Sensitivity:
    """Estimate the effects again with a hidden binary confounder, and find their tipping points.

    Unless they are given, `randomized` and `seed` are those that `effects` was made with.

    Parameters
    ----------
    effects : Effects
        What `mediate` returns, or the `effects` of an analysis.
    {options}

    Returns
    -------
    Sensitivity
        The effects at each `delta`, and in `tipping_points` how much confounding undoes each indirect effect.

    Examples
    --------
    >>> import medgraph as mg
    >>> data = mg.simulated_trial()
    >>> roles = dict(treatment="arm", outcome="pain", baseline=["age", "sex", "pain_before"])
    >>> effects = mg.mediate(data, **roles, mediator="sleep", draws=1000)
    >>> sensitivity = mg.assess_sensitivity(effects, delta=[0, 0.5])
    >>> sensitivity.tipping_points[["mediator", "covariate"]].values.tolist()
    [['sleep', 'pain_before']]
    """
    given = options_among(locals(), assess_sensitivity)
    from medgraph.api.effects import Effects
    from medgraph.api.sweeps import Sensitivity
    from medgraph.sensitivity.delta_sweep import sweep_delta

    if not isinstance(effects, Effects) or not effects.computed.parts[0].study.roles.candidates:
        raise MedgraphError("assess_sensitivity takes the effects of at least one mediator, as mediate returns them.")
    for name in ("randomized", "seed"):
        if given[name] is None:
            given[name] = getattr(effects.computed.options, name)
    with stage("Sensitivity to a confounder"):
        return Sensitivity(sweep_delta(effects.computed, ConfounderOptions.among(given)))


@public
def assess_missingness(
    effects: Effects,
    *,
    shift: Numbers = DEFAULT.shift,
    column: str | None = None,
    arm: Level | None = None,
    progress: bool | None = None,
) -> Missingness:
    """Estimate the effects again with one column's imputed values shifted, and find where a conclusion changes.

    Parameters
    ----------
    effects : Effects
        What `mediate` returns, or the `effects` of an analysis.
    {options}

    Returns
    -------
    Missingness
        The effects at each `shift`, and in `tipping_points` the shift at which each interval meets zero.

    Examples
    --------
    >>> import medgraph as mg
    >>> data = mg.simulated_trial()
    >>> roles = dict(treatment="arm", outcome="pain", baseline=["age", "sex", "pain_before"])
    >>> effects = mg.mediate(data, **roles, mediator="sleep", draws=1000)
    >>> missingness = mg.assess_missingness(effects, shift=[1])
    >>> missingness.column, sorted(set(missingness.tidy()["shift"]))
    ('pain', [0.0, 1.0])
    """
    given = options_among(locals(), assess_missingness)
    from medgraph.api.effects import Effects
    from medgraph.api.sweeps import Missingness
    from medgraph.sensitivity.shift_sweep import sweep_shift

    if not isinstance(effects, Effects):
        raise MedgraphError("assess_missingness takes the effects that mediate returns.")
    with stage("Sensitivity to missing values"):
        return Missingness(sweep_shift(effects.computed, ShiftOptions.among(given)))


@public
def fit_loglinear(
    data: object,
    generators: Sequence[Sequence[str]],
    *,
    count: str | None = None,
    structural_zeros: Sequence[Mapping[str, Level]] | None = None,
    types: Mapping[str, str] | None = None,
    levels: Mapping[str, Sequence[Level]] | None = None,
    missing_codes: Sequence[Level] | Mapping[str, Sequence[Level]] | None = None,
    seed: int = DEFAULT.seed,
    progress: bool | None = None,
) -> LoglinearFit:
    """Fit a hierarchical loglinear model to the table of the variables that it names.

    Parameters
    ----------
    data : pandas or polars DataFrame
        One row an observation, or one row a cell of a table if `count` is given.
    generators : Sequence[Sequence[str]]
        The model's largest terms, each a list of columns.
    {options}

    Returns
    -------
    LoglinearFit
        The test of fit, the fitted counts, and in `tidy()` the coefficients.

    Examples
    --------
    >>> import medgraph as mg
    >>> fit = mg.fit_loglinear(mg.simulated_trial(), [["arm", "active"], ["arm", "nausea"]])
    >>> fit.name, fit.df
    ('[active,arm][arm,nausea]', 2)
    """
    given = options_among(locals(), fit_loglinear)
    from medgraph.api.loglinear import LoglinearFit
    from medgraph.loglinear.fit import fit_table

    with stage("Fitting the model"):
        return LoglinearFit(fit_table(data, generators, given))


@public
def search_loglinear(
    data: object,
    *,
    variables: Names | None = None,
    count: str | None = None,
    criterion: str | float | None = None,
    direction: str = DEFAULT.direction,
    space: str = DEFAULT.space,
    alpha: float = DEFAULT.alpha,
    max_order: int | None = None,
    required: Pairs | None = None,
    forbidden: Pairs | None = None,
    structural_zeros: Sequence[Mapping[str, Level]] | None = None,
    types: Mapping[str, str] | None = None,
    levels: Mapping[str, Sequence[Level]] | None = None,
    missing_codes: Sequence[Level] | Mapping[str, Sequence[Level]] | None = None,
    seed: int = DEFAULT.seed,
    progress: bool | None = None,
) -> LoglinearSearch:
    """Select a loglinear model for the named categorical columns, or for all of them.

    Parameters
    ----------
    data : pandas or polars DataFrame
        One row an observation, or one row a cell of a table if `count` is given.
    {options}

    Returns
    -------
    LoglinearSearch
        The selected model, the steps to it, and its rivals.

    Examples
    --------
    >>> import medgraph as mg
    >>> search = mg.search_loglinear(mg.simulated_trial(), variables=["arm", "active", "nausea"], criterion="bic")
    >>> search.model.generators
    [['active', 'arm'], ['arm', 'nausea']]
    """
    given = options_among(locals(), search_loglinear)
    from medgraph.api.loglinear import LoglinearSearch
    from medgraph.loglinear.search.selection import search_table

    with stage("Searching the models"):
        return LoglinearSearch(search_table(data, given))
