"""`analyze`: discovery, its stability, the effects, and their sensitivity."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from medgraph import __version__
from medgraph.core import limits
from medgraph.core.errors import MedgraphError, check_between, check_whole
from medgraph.core.options import EffectOptions
from medgraph.core.seeds import generator
from medgraph.core.threads import single_blas_thread
from medgraph.discovery.method import Discovery
from medgraph.discovery.method_choice import DiscoveryOptions
from medgraph.gformula.effects import COLUMNS, Effects, keyed_table
from medgraph.gformula.mediation import estimate
from medgraph.gformula.specification import survival_horizon
from medgraph.results import Result, listed
from medgraph.sensitivity.delta_sweep import DELTAS, Sensitivity, assess_sensitivity, checked_deltas
from medgraph.sensitivity.shift_sweep import Missingness, assess_missingness, checked_shifts
from medgraph.stability.frequencies import Stability
from medgraph.stability.subsampling import REPLICATES, checked_design, subsampling
from medgraph.study.building import build_study, checked
from medgraph.study.roles import as_list
from medgraph.study.study import Study

FORMAT = 1  # of results.json
CURVE = (0.3, 0.5, 0.7, 0.9)
MOST_OUTCOMES = 4


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Result):
    """A stage that had nothing to work on, or was switched off, is None."""

    study: Study
    discovery: Discovery
    stability: Stability | None
    effects: Effects | None
    sensitivity: Sensitivity | None
    missingness: Missingness | None
    arguments: Mapping[str, Any]  # all that a rerun needs besides the data
    source: Mapping[str, Any]  # the file and sheet, if read_data read them
    n_jobs: int

    @property
    def screening(self) -> pd.DataFrame:
        """One row for every candidate: its evidence, its stability and its verdict."""
        return self.discovery.tidy() if self.stability is None else self.stability.screening()

    def tidy(self) -> pd.DataFrame:
        """The effects."""
        return keyed_table([], COLUMNS) if self.effects is None else self.effects.tidy()

    def summary(self) -> str:
        from medgraph.report.narrative import summary

        return summary(self)

    def to_dict(self) -> dict[str, Any]:
        stages = ("discovery", "stability", "effects", "sensitivity", "missingness")
        return {
            "format": FORMAT,
            "medgraph": __version__,
            "seed": int(self.arguments["seed"]),
            "mediators": list(self.discovery.mediators),
            "outcomes": list(self.discovery.outcomes),
            "study": self.study.to_dict(),
            **{stage: None if getattr(self, stage) is None else getattr(self, stage).to_dict() for stage in stages},
        }

    def save(self, folder: str | os.PathLike[str], *, rerun_of: Path | None = None) -> Path:
        """Write the report, its figures and tables, results.json and study.toml.

        The folder appears whole or not at all.

        Earlier results in it are replaced, unless one was edited. `rerun_of` is a study file that may have been.
        """
        from medgraph.report.contents import folder_contents
        from medgraph.report.folder import write_folder

        place = Path(folder).expanduser()
        write_folder(place, folder_contents(self, place.resolve()), rerun_of)
        return place


def analyze(
    data: object,
    *,
    missing: str = "impute",
    split: float | None = None,
    replicates: int = REPLICATES,
    fractions: Any = None,
    delta: Any = DELTAS,
    shift: Any = None,
    scheduler: str | None = None,
    progress: bool | None = None,
    **arguments: Any,
) -> Analysis:
    """Find the mediators, see how stable that finding is, estimate their effects, and probe those for confounding.

    Takes the roles, and the options of `discover` and of `mediate`; docs/reference.md defines them all. Intervals are
    widened for having selected the mediators on the same rows, unless `split` keeps a share of the participants for
    discovery alone. `replicates=0` skips stability, `delta=None` sensitivity, and `shift` adds a shift analysis.

    >>> analyze(data, treatment="IC", baseline=["TIME"], count="count").save("hiv-results")
    """
    options = EffectOptions(
        **{field.name: arguments.pop(field.name) for field in fields(EffectOptions) if field.name in arguments}
    )
    finding = DiscoveryOptions.take(arguments)
    design = _stability_design(fractions, replicates)
    deltas, shifts = (
        check(values) if as_list(values) else [] for check, values in ((checked_deltas, delta), (checked_shifts, shift))
    )
    study = build_study(data, arguments, missing=missing)
    if study.roles.outcome is not None:
        survival_horizon(study, options.horizon)  # a wrong one is refused before the long stages
    first, second = (study, study) if split is None else _split(study, split, options.seed)

    with single_blas_thread():
        discovery = finding.method_for(first, options.seed).discover()
    with (
        subsampling(discovery, design, options.seed, options.n_jobs, scheduler, progress)
        if design
        else nullcontext(lambda: None)
    ) as finish_stability:
        effects = _effects(discovery, second, options, is_split=split is not None)
        sensitivity = assess_sensitivity(effects, delta=deltas) if effects and discovery.mediators and deltas else None
        is_shifted = effects and shifts and effects.analyses[0].study.incomplete
        missingness = assess_missingness(effects, shift=shifts) if effects and is_shifted else None
        stability = finish_stability()
    source = {key: getattr(data, "attrs", {}).get(key) for key in ("source", "sheet")}
    # Defaults are stored too, so that a study file keeps its meaning if one changes.
    given = {
        **arguments,
        **vars(finding),
        **vars(options),
        "missing": missing,
        "split": split,
        "replicates": replicates,
    }
    given |= {"fractions": fractions, "delta": deltas, "shift": shifts or None}
    del given["n_jobs"]
    return Analysis(study, discovery, stability, effects, sensitivity, missingness, given, source, options.n_jobs)


def _stability_design(fractions: Any, replicates: int) -> dict[float, int]:
    """By default all the replicates at one half, and a fifth as many at each other point of the curve."""
    check_whole("replicates", replicates, 0, limits.SUBSAMPLES)
    if replicates == 0:
        return {}
    design = checked_design(CURVE if fractions is None else fractions, replicates)
    return {share: size if share == 0.5 or fractions is not None else -(-size // 5) for share, size in design.items()}


def _effects(discovery: Discovery, study: Study, options: EffectOptions, is_split: bool) -> Effects | None:
    """With no mediator, a named outcome still gets its total effect."""
    if not discovery.outcomes:
        return None
    mediators, candidates = discovery.mediators, study.roles.candidates
    kept = discovery.kept_in_outcome_model if mediators else ()
    confounders = (*study.roles.confounders, *kept) if mediators else ()
    outcomes = discovery.outcomes[:MOST_OUTCOMES]
    considered = (*candidates, *study.set_aside, *study.roles.confounders, *["mediator"] * (not mediators))
    options = options if mediators else replace(options, interaction=False, mediator_value=None)
    analyses = tuple(estimate(study, mediators, outcome, confounders, options, considered) for outcome in outcomes)
    notes = []
    if len(outcomes) < len(discovery.outcomes):
        notes.append(
            f"Effects are estimated on the {len(outcomes)} nearest outcomes, {listed(outcomes)}. Use "
            "mediate for the others."
        )
    if is_split:
        notes.append(
            f"The mediators were selected on {discovery.study.size_text()}, and the effects estimated on "
            f"the other {study.n:,}."
        )
    # The false coverage rate of Benjamini and Yekutieli (2005).
    selected = len(mediators) / len(candidates) if mediators and not is_split else 1
    return Effects(analyses, options.interval if selected == 1 else 1 - (1 - options.interval) * selected, tuple(notes))


def _split(study: Study, share: float, seed: int) -> tuple[Study, Study]:
    """Two parts with no participant in both, each with its share of every arm. Nothing is imputed before this."""
    check_between("split", share, 0, 1)
    rng, arms = generator(seed, "split"), study.arms()
    sizes = study.counts.astype(np.int64)
    if study.cluster is not None:
        sizes, arms = np.ones(study.n_participants, np.int64), arms[np.unique(study.cluster, return_index=True)[1]]
    taken = np.zeros(len(sizes))
    for arm in np.unique(arms):
        taken[arms == arm] = rng.multivariate_hypergeometric(
            sizes[arms == arm], round(share * sizes[arms == arm].sum())
        )
    if study.cluster is not None:
        taken = taken[study.cluster] * study.counts
    parts = []
    for counts in (taken, study.counts - taken):
        try:
            if not counts.any():
                raise MedgraphError("It is empty.")
            parts.append(checked(study.part(counts)))
        except MedgraphError as error:
            raise MedgraphError(f"split={share:g} leaves a part that cannot be analysed. {error}") from None
    return parts[0], parts[1]
