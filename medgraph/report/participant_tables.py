"""Who was analysed, and what they were like: the participant flow and the characteristics by arm."""

from collections.abc import Iterator, Sequence

import numpy as np

from medgraph.core.arrays import Flags, Floats, Ints, moments
from medgraph.core.phrases import counted
from medgraph.discovery.method import graph_variables
from medgraph.gformula.completion import imputed_columns
from medgraph.pipeline import Stages
from medgraph.report.document import Table
from medgraph.report.names import all_named, label_of, named
from medgraph.report.table_cells import INDENT, NO_VALUE, OVERALL, arm_heading, decimals_for, number, table_of
from medgraph.study.rare_levels import FEWEST_PEOPLE
from medgraph.study.study import Study

ARMS_A_TABLE = 4
MOST_DESCRIBED = 100
SKEWED = 1.0  # beyond this skewness a column is described by its quartiles
FEWEST_FOR_QUARTILES = 4 * FEWEST_PEOPLE  # so that no quartile singles anybody out

Row = list[str]  # its heading, a cell for each arm, and one for everybody


def participant_tables(result: Stages) -> list[Table]:
    study, roles = result.study, result.study.roles
    tables = list(_by_arms(study, "flow", "Participant flow", "Stage", _flow_rows(result), _flow_notes(result)))
    if not study.has_treatment:
        return tables + _characteristics(study, "baseline", "Characteristics of the sample", graph_variables(study))
    exposure = [] if study.treatment.levels else [roles.treatment]
    tables += _characteristics(study, "baseline", "Baseline characteristics", [*exposure, *roles.baseline])
    columns = dict.fromkeys([*result.outcomes, *result.mediators, *roles.confounders])
    later = [name for column in columns for name in study.measurements(column)]
    caption = "Observed values of the variables measured after baseline"
    return tables + _characteristics(study, "baseline_later", caption, later)


def _n_arms(study: Study) -> int:
    return len(study.treatment.levels) if study.has_treatment else 0


def _groups(study: Study) -> list[Flags]:
    return [*(study.arms() == arm for arm in range(_n_arms(study))), np.ones(study.n_rows, bool)]


def _by_arms(study: Study, key: str, caption: str, head: str, rows: Sequence[Row], notes: list[str]) -> Iterator[Table]:
    """With many arms, the table is continued in further ones."""
    n_arms = _n_arms(study)
    heads = [head, *(arm_heading(study, arm) for arm in range(n_arms)), OVERALL]
    caption += f", by {named(study, study.roles.treatment)}" if n_arms else ""
    for part, first in enumerate(range(0, n_arms or 1, ARMS_A_TABLE)):
        places = [0, *range(1 + first, 1 + min(first + ARMS_A_TABLE, n_arms)), -1]
        cells = [row if len(row) == 1 else [row[place] for place in places] for row in rows]
        own_key, own_caption = (f"{key}_{part + 1}", f"{caption} (continued)") if part else (key, caption)
        yield table_of(own_key, own_caption, [heads[place] for place in places], cells, notes)


def _sizes(study: Study, chosen: Flags | bool = True) -> list[str]:
    return [f"{study.counts[group & chosen].sum():,.0f}" for group in _groups(study)]


def _distinct(study: Study, units: Ints) -> list[str]:
    return [f"{len(np.unique(units[group])):,}" for group in _groups(study)]


def _unit(study: Study) -> str:
    return "Participants" if study.person is None else "Observations"


def _flow_rows(result: Stages) -> list[Row]:
    study = result.study
    rows = [*_exclusion_rows(study), [f"{_unit(study)} analysed", *_sizes(study)]]
    for outcome in result.outcomes:
        for name in study.measurements(outcome):
            gaps, label = study.gaps(name), label_of(study, name)
            if study.variables[name].visit is not None and name == outcome:
                label += " at its last visit"
            rows.append([f"{INDENT}{label}: observed", *_sizes(study, ~gaps)])
            if gaps.any():
                fate = "missing and imputed" if _is_imputed(result, name) else "missing"
                rows.append([f"{INDENT}{label}: {fate}", *_sizes(study, gaps)])
    if study.person is not None:
        rows.append(["Participants", *_distinct(study, study.person)])
    if study.has_clusters and study.cluster is not None:
        rows.append([f"Clusters ({label_of(study, str(study.roles.cluster))})", *_distinct(study, study.cluster)])
    if study.sampling_weights is not None:
        sizes = (study.kish_size(study.person, np.flatnonzero(group)) for group in _groups(study))
        rows.append(["Effective size (Kish)", *(f"{size:,.0f}" for size in sizes)])
    stages = {
        "select the mediators": result.discovery.study if result.discovery else None,
        "estimate the effects": result.effects.parts[0].study if result.effects else None,
    }
    for purpose, part in stages.items():
        if part is not None and part.n != study.n:
            by_arm = (part.arm_sizes().get(arm, 0) for arm in study.arm_sizes())
            rows.append([f"{_unit(study)} used to {purpose}", *(f"{size:,}" for size in (*by_arm, part.n))])
    return rows


def _is_imputed(result: Stages, name: str) -> bool:
    parts = result.effects.parts if result.effects else ()
    return any(name in imputed_columns(each.study, each.datasets[0]) for each in parts)


def _exclusion_rows(study: Study) -> list[Row]:
    """From the rows that were read down to those with a treatment, and then the incomplete ones."""
    roles, left_out = study.roles, {note.kind: note.facts.get("n", 0) for note in study.notes}

    def overall(label: str, size: float) -> Row:
        return [label, *[NO_VALUE] * _n_arms(study), f"{size:,.0f}"]

    reasons = {
        "summary_rows": "totals or summaries of other rows",
        "ineligible": f"not eligible ({label_of(study, str(roles.eligible))})",
        "zero_weights": "a weight of zero",
        "no_treatment": f"no value of {label_of(study, roles.treatment)}",
    }
    excluded = {words: left_out[kind] for kind, words in reasons.items() if kind in left_out}
    n_incomplete = left_out.get("dropped_incomplete", 0)
    n_read = (study.n_visit_rows if study.visits else study.n + n_incomplete) + sum(excluded.values())
    rows = [overall("Rows read" if roles.count is None else "Observations read", n_read)]
    rows += [overall(f"{INDENT}Excluded: {words}", size) for words, size in excluded.items()]
    if not excluded and not n_incomplete and not study.visits:
        return [[rows[0][0], *_sizes(study)]]
    if not n_incomplete:
        return rows
    kept = np.array([study.counts[group].sum() for group in _groups(study)])
    by_arm = study.missing_counts.groupby("arm", sort=False)["observations"].max().to_numpy()[: _n_arms(study)]
    before = np.append(by_arm, study.n + n_incomplete)
    entered, incomplete = f"{_unit(study)} included", f"{INDENT}Excluded: a missing value"
    if len(before) != len(kept) or (len(by_arm) and by_arm.sum() != before[-1]):
        return [*rows, overall(entered, before[-1]), overall(incomplete, n_incomplete)]
    return [*rows, [entered, *map("{:,.0f}".format, before)], [incomplete, *map("{:,.0f}".format, before - kept)]]


def _flow_notes(result: Stages) -> list[str]:
    study, notes = result.study, []
    kinds = {note.kind: note.facts for note in study.notes}
    if _n_arms(study) and any(NO_VALUE in row for row in _exclusion_rows(study)):
        notes.append("A dash stands where the count is not kept by arm.")
    if "margin_rows" in kinds:
        notes.append(f"Not counted: {counted(kinds['margin_rows']['n'], 'row')} holding the sum of other rows.")
    if study.visits:
        notes.append(f"A row is one participant at one of {counted(len(study.visits), 'visit')}.")
    if any(study.gaps(name).any() for outcome in result.outcomes for name in study.measurements(outcome)):
        notes.append("Those whose outcome is missing stay in the analysis, which takes it as missing at random.")
    if any(study.variables[name].type == "survival" for name in result.outcomes):
        notes.append("A censored time counts as observed.")
    if _n_arms(study) and study.cluster is not None:
        notes.append("A participant or cluster that is in several arms counts in each, and once overall.")
    if study.sampling_weights is not None:
        notes.append("Counts are unweighted. The effective size is that of an equally precise unweighted sample.")
    return notes


def _characteristics(study: Study, key: str, caption: str, names: Sequence[str]) -> list[Table]:
    if not names:
        return []
    shown, rest = names[:MOST_DESCRIBED], names[MOST_DESCRIBED:]
    rows = [[f"{_unit(study)}, n", *_sizes(study)]]
    for name in shown:
        rows += _level_rows(study, name) if study.variables[name].levels else [_number_row(study, name)]
        if (gaps := study.gaps(name)).any():
            rows.append([f"{INDENT}Missing, n", *_sizes(study, gaps)])
    heads, notes = " ".join(row[0] for row in rows), []
    if "mean (SD)" in heads:
        notes.append("SD is the standard deviation.")
    if "median (IQR)" in heads:
        notes.append("A skewed variable has its median and interquartile range (IQR: the 25th to the 75th percentile).")
    if set(shown) & set(study.incomplete):
        notes.append("Summaries and percentages are of the known values; nothing is imputed here.")
    if study.sampling_weights is not None:
        notes.append("Means, SDs, quartiles and percentages are weighted. Counts are not.")
    if study.person is not None:
        notes.append("A participant counts once for each of their observations.")
    if any(study.variables[name].visit is not None for name in shown):
        notes.append("A repeated variable with no visit in its name is its last measurement.")
    if any(NO_VALUE in row for row in rows):
        notes.append(f"A dash withholds a summary that would disclose the values of under {FEWEST_PEOPLE} people.")
    if rest:
        notes.append(f"Not shown, for length: {counted(len(rest), 'more variable')} ({all_named(study, rest)}).")
    return list(_by_arms(study, key, caption, "Characteristic", rows, notes))


def _level_rows(study: Study, name: str) -> list[Row]:
    levels, codes, columns = study.variables[name].levels, study.columns[name], []
    for group in _groups(study):
        own = group & (codes >= 0)
        counts, weights = (np.bincount(codes[own], each[own], len(levels)) for each in (study.counts, study.weights))
        shares = weights / (weights.sum() or 1)
        columns.append([f"{count:,.0f} ({100 * share:.1f})" for count, share in zip(counts, shares, strict=True)])
    rows = [[f"{INDENT}{level}", *cells] for level, *cells in zip(levels, *columns, strict=True)]
    return [[f"{label_of(study, name)}, n (%)"], *rows]


def _number_row(study: Study, name: str) -> Row:
    values, weights, label = study.values(name), study.weights, label_of(study, name)
    groups = [group & ~np.isnan(values) for group in _groups(study)]
    people = [study.counts[own].sum() if study.person is None else len(np.unique(study.person[own])) for own in groups]
    known, (mean, sd) = groups[-1], moments(values, weights)
    skewness = np.average(((values[known] - mean) / (sd or 1)) ** 3, weights=weights[known])
    if abs(skewness) > SKEWED and min(people) >= FEWEST_FOR_QUARTILES:
        quartiles = [_quartiles(values[own], weights[own]) for own in groups]
        decimals = decimals_for(float(np.ptp(quartiles[-1])) or sd)
        texts = [[number(value, decimals) for value in each] for each in quartiles]
        return [f"{label}, median (IQR)", *(f"{middle} ({lower} to {upper})" for lower, middle, upper in texts)]

    def cell(own: Flags) -> str:
        (own_mean, own_sd), n, decimals = moments(values[own], weights[own]), study.counts[own].sum(), decimals_for(sd)
        decimals = max(decimals, int(sd < 100))
        return f"{number(own_mean, decimals)} ({number(own_sd * np.sqrt(n / (n - 1)), decimals)})"

    cells = [cell(own) if size >= FEWEST_PEOPLE else NO_VALUE for own, size in zip(groups, people, strict=True)]
    if 0 < sum(size for size in people[:-1] if size < FEWEST_PEOPLE) < FEWEST_PEOPLE:
        cells[-1] = NO_VALUE  # or subtraction would give back what is withheld
    return [f"{label}, mean (SD)", *cells]


def _quartiles(values: Floats, weights: Floats) -> Floats:
    """The inverse of the weighted distribution function, averaged at its steps (Hyndman and Fan's type 2)."""
    order = np.argsort(values)
    reached, shares = np.cumsum(weights[order]) / weights.sum(), np.array([0.25, 0.5, 0.75])
    return np.mean([values[order[reached.searchsorted(shares + nudge)]] for nudge in (-1e-12, 1e-12)], axis=0)
