"""How far to trust a finding: one sentence, chosen by a fixed rule, and the reasons for and against.

The first of these that applies gives the sentence. docs/methods.md states the same rule.

1. With no treatment or no outcome named, the result is a hypothesis.
2. With no mediator, or no indirect effect whose interval excludes zero, it is inconclusive.
3. With any failed check, it is tentative. Switching off the subsamples or the sensitivity analysis fails them.
4. Otherwise it is supported, which is never proof.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import pandas as pd

from medgraph.core.phrases import listed
from medgraph.discovery.undirected import UndirectedGraph
from medgraph.gformula.effect_rows import excludes_zero, headline_rows, in_order
from medgraph.gformula.effects import Estimates
from medgraph.pipeline import Stages
from medgraph.report import (
    association_text,
    cohort_text,
    discovery_text,
    effects_text,
    exploration_text,
    form_text,
    reliability_text,
    shift_text,
    stability_text,
    subgroup_text,
    tipping_text,
)
from medgraph.report.document import Verdict
from medgraph.report.names import all_named, named
from medgraph.report.notes import all_worded, worded
from medgraph.report.remembering import remembered
from medgraph.sensitivity.reliability_sweep import stated_sweep
from medgraph.stability.frequencies import STABLE

WEAK_CONFOUNDING = 0.2  # an error correlation that is plausible however weak the measured covariates are
SMALL_SHIFT = 0.5  # of the missing values, in SDs or on the model's log scale
MUCH_MISSING = 0.2  # of one variable
POOR_OVERLAP = ("beyond_range", "separated", "poor_overlap")


class Reason(NamedTuple):
    text: str
    is_good: bool = False
    failure: str = ""  # of a failed check, as the verdict's sentence names it


@remembered
def verdict(result: Stages) -> Verdict:
    if isinstance(result.discovery, UndirectedGraph) and not result.study.has_treatment:
        return Verdict(exploration_text.VERDICT, [], exploration_text.trust(result.discovery, result.stability))
    checks = (_randomisation, _intervals, _selection, _confounding, _missing_values, _overlap, _fit)
    reasons = [reason for check in checks for reason in check(result)]
    against = sorted((reason for reason in reasons if not reason.is_good), key=lambda reason: not reason.failure)
    return Verdict(
        _sentence(result, list(dict.fromkeys(reason.failure for reason in against if reason.failure))),
        list(dict.fromkeys(reason.text for reason in reasons if reason.is_good)),
        list(dict.fromkeys([*(reason.text for reason in against), *_other_cautions(result)])),
    )


def _sentence(result: Stages, failures: list[str]) -> str:
    if not result.study.roles.outcomes:
        return "A hypothesis only: no outcome was named, so these are associations and not causes."
    if not result.mediators:
        return "Inconclusive: no mediator was found, which does not show that there is none."
    if not any(map(excludes_zero, _headline_rows(result.effects))):
        if any(map(excludes_zero, _headline_rows(result.effects, ("iie", "sie")))):
            return "Inconclusive for the mediators together: only single ones show an effect, which is tentative."
        return "Inconclusive: the data neither show an effect through the mediators nor rule one out."
    if failures:
        return f"Tentative: be cautious about the indirect effect, because {listed(failures)}."
    confirm = "" if result.discovery is None else " The data chose the mediators, so confirm them in a new study."
    return (
        "Supported, but not proven: the indirect effect passed the checks below, yet rests on assumptions that no "
        f"data can test.{confirm}"
    )


def _headline_rows(effects: Estimates | None, wanted: tuple[str, ...] = ("nie",)) -> list[Any]:
    if effects is None:
        return []
    return [
        row
        for estimate in effects.parts
        for contrast in estimate.study.contrasts
        for row in in_order(headline_rows(effects.table, estimate, contrast.label), wanted)
    ]


def _randomisation(result: Stages) -> Iterator[Reason]:
    if result.arguments.get("randomized"):
        yield Reason("The treatment was randomised, so the arms differed at the start only by chance.", True)
        yield from map(Reason, all_worded((n for n in result.study.notes if n.kind == "ineligible"), result.study))
    else:
        yield Reason(
            "The treatment was not declared to be randomised, so the groups may differ in ways that were not measured.",
            failure="the treatment is not known to be randomised",
        )


def _intervals(result: Stages) -> Iterator[Reason]:
    rows = _headline_rows(result.effects)
    if not rows or not result.study.roles.outcomes:
        return
    n_unclear = sum(not excludes_zero(row) for row in rows)
    if not n_unclear:
        yield Reason(f"The interval of {'each' if len(rows) > 1 else 'the'} indirect effect excludes zero.", True)
    else:
        which = f"{n_unclear} of the {len(rows)} indirect effects" if len(rows) > 1 else "the indirect effect"
        yield Reason(f"The interval includes zero for {which}.", failure="some indirect effects may be zero")
    totals = _headline_rows(result.effects, ("total",))
    unclear = [row for row in totals if not excludes_zero(row)]
    if n_unclear < len(rows) and unclear:
        which = ""
        if len(unclear) < len(totals):
            has_outcomes = len(result.outcomes) > 1
            names = (
                f"{named(result.study, row.outcome)} ({row.contrast})" if has_outcomes else row.contrast
                for row in unclear
            )
            which = f" for {listed(dict.fromkeys(names))}"
        yield Reason(
            f"The interval of the total effect includes zero{which}. Opposite effects may cancel, but a bias that "
            "moves an effect from the direct route to the indirect one would look the same.",
            failure=f"the total effect may be zero{which}",
        )


def _selection(result: Stages) -> Iterator[Reason]:
    mediators, stability = result.mediators, result.stability
    for note in result.study.notes:
        if note.kind == "may_restate_outcome" and note.facts["name"] in mediators:
            yield Reason(worded(note, result.study), failure="a mediator may be the outcome in another form")
    if result.discovery is None:
        which = "mediators were" if len(mediators) > 1 else "mediator was"
        yield Reason(f"The {which} named by the analyst, and not picked from these data by medgraph.", True)
        return
    if mediators and result.arguments.get("split") is not None:
        yield Reason("One part of the data chose the mediators, and another measured their effects.", True)
    elif mediators:
        yield Reason("The same data chose the mediators and measured their effects, which can exaggerate them.")
    if stability is None:
        if mediators:
            yield Reason("The search was not repeated on subsamples.", failure="the choice of mediators is unchecked")
    elif any((stability.frequency("mediator", name) or 0) < STABLE for name in mediators):
        yield Reason(stability_text.headline(stability), failure="the choice of mediators is fragile")
    else:
        yield Reason(stability_text.headline(stability), is_good=bool(mediators))
    if isinstance(result.discovery, UndirectedGraph) and mediators:
        for text in discovery_text.search_dependence(result.discovery):
            yield Reason(text, failure="other ways of searching give other mediators")


def _confounding(result: Stages) -> Iterator[Reason]:
    if not result.mediators or result.effects is None:
        return
    sweep, study = result.sensitivity, result.study
    if sweep is None:
        yield Reason(
            "We did not test whether an unmeasured common cause of mediator and outcome could explain the result.",
            failure="unmeasured causes were not assessed",
        )
        return
    proviso = "" if study.roles.outcomes else f"{association_text.IF_CAUSAL} "
    points = sweep.tipping_points[sweep.tipping_points["effect"] == "nie"]
    for row in points.itertuples():
        which = tipping_text.which_effect(sweep, row) if len(points) > 1 else "the indirect effect"
        cause = f"{proviso}An unmeasured common cause of mediator and outcome"
        if row.rho_interval == 0:
            text = f"{proviso}There is no margin against unmeasured causes for {which}, which may be zero already."
            if len(result.mediators) > 1:
                text += " That is the mediators' sum; the table of tipping points gives each one's own margin."
            yield Reason(text, failure="some indirect effects may be zero")
            continue
        if pd.isna(row.covariate) or pd.isna(row.rho_interval):
            text = f"{cause} could explain {which}, and no measured variable shows how likely so strong a one is."
            yield Reason(text, failure="the risk from unmeasured causes could not be judged")
            continue
        as_strong = f"as strong as {named(study, row.covariate)}, the strongest measured one,"
        failure = "a modest unmeasured cause could explain it"
        if row.covariate_rho >= abs(row.rho_interval):
            yield Reason(f"{cause} {as_strong} would leave {which} in doubt.", failure=failure)
        elif abs(row.rho_interval) < WEAK_CONFOUNDING:
            text = f"{cause} {as_strong} would not overturn {which}. But that one is weak, and a modest one would."
            yield Reason(text, failure=failure)
        else:
            # A weak covariate is no yardstick, so the margin itself comes first.
            needed = f"would need to correlate them at {abs(row.rho_interval):.2f} to put {which} in doubt"
            known = f"The strongest measured one, {named(study, row.covariate)}, gives {row.covariate_rho:.2f}."
            yield Reason(f"{cause} {needed}. {known}", True)
    yield Reason("Mediators are not randomised, so a strong enough unmeasured cause could explain their effect.")


def _missing_values(result: Stages) -> Iterator[Reason]:
    study, sweep = result.study, result.missingness
    counts = study.missing_counts
    if len(counts) and result.effects is not None and study.incomplete:
        counts = counts[counts["variable"].isin({name for part in result.effects.parts for name in part.study.columns})]
    if not len(counts):
        yield Reason("No analysed value was missing.", True)
        return
    totals = counts.groupby("variable")[["missing", "observations"]].sum()
    shares = totals["missing"] / totals["observations"]
    worst = f"{named(study, str(shares.idxmax()))} ({max(shares.max(), 0.01):.0%})"
    where = f"{len(shares)} variables, most often for {worst}" if len(shares) > 1 else worst
    assumed = "We assumed that they are like those of similar people who were measured"
    assumed += "." if sweep else ", and did not test that."
    yield Reason(
        f"Values are missing for {where}. "
        + (assumed if study.incomplete else "Incomplete rows were dropped, and assumed to be like the rest."),
        failure="many values are missing" if shares.max() > MUCH_MISSING else "",
    )
    if sweep is None:
        return
    points = sweep.tipping_points
    points = points[points["excludes_zero"] & (points["effect"] == ("nie" if result.mediators else "total"))]
    if points.empty:
        return
    what, shifts = "indirect" if result.mediators else "total", points["shift"].dropna().abs()
    values = f"the missing values of {named(study, sweep.column)}"
    if shifts.empty:
        yield Reason(f"The {what} effect held under every departure from that assumption tried for {values}.", True)
    else:
        yield Reason(
            f"The {what} effect would be in doubt if {values} {shift_text.where_words(sweep)} differed by "
            f"{shifts.min():.2f} {shift_text.unit_words(sweep)} from what we assumed.",
            failure="it depends on what the missing values were" if shifts.min() <= SMALL_SHIFT else "",
        )


def _overlap(result: Stages) -> Iterator[Reason]:
    if result.effects is None:
        return
    poor = all_worded((note for note in result.effects.notes if note.kind in POOR_OVERLAP), result.study)
    for text in [*poor, *(text for part in result.effects.parts for text in effects_text.constant_in_arm(part))]:
        yield Reason(text, failure="the groups are hard to compare")
    if not poor and (cohort := cohort_text.cohort_of(result.effects)):
        yield Reason(f"The groups overlap enough in {all_named(cohort, cohort.roles.baseline, 4)} to compare.", True)


def _fit(result: Stages) -> Iterator[Reason]:
    effects = result.effects
    if effects is None:
        return
    for text in effects_text.misfits(effects):
        yield Reason(text, failure="a model fits the data poorly")
    for estimate in effects.parts:
        for text in [] if estimate.study.visits else form_text.omissions(estimate):
            yield Reason(text, failure="the models leave out some links by assumption")


def _other_cautions(result: Stages) -> list[str]:
    """These do not move the verdict. How gaps and clusters were handled is told with the methods."""
    lines = discovery_text.cautions(result.discovery, with_power=False) if result.discovery else []
    if sweep := stated_sweep(result.effects):
        lines += reliability_text.trust_lines(sweep)
    if (effects := result.effects) is not None:
        handling = effects_text.all_handling_notes(effects)
        lines += [line for line in effects_text.cautions(effects) if line not in handling]
        lines += [*subgroup_text.cautions(effects), "The estimates are causal only if the report's assumptions hold."]
    return lines + all_worded(result.notes, result.study)
