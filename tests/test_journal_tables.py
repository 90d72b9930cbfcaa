import io
import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import medgraph as mg
from medgraph.discovery.path_slopes import path_slopes
from medgraph.gformula.arm_means import arm_means
from medgraph.report.effect_tables import effect_tables
from medgraph.report.names import plain
from medgraph.report.participant_tables import participant_tables
from medgraph.report.screening_table import screening_tables
from medgraph.report.table_cells import number
from medgraph.report.tables import csv_bytes
from medgraph.study.building import build_study

QUICK = {"draws": 1000, "n_jobs": 1, "replicates": 0, "delta": None, "form": "linear"}
ROLES = {"treatment": "a", "outcome": "y", "baseline": ["z"]}


def trial(n=400, seed=3):
    rng = np.random.default_rng(seed)
    a, z = rng.integers(0, 2, n), rng.normal(50, 10, n)
    up, down = 2 * a + rng.normal(0, 2, n), -a + 0.03 * z + rng.normal(size=n)
    y = 10 + a - 0.5 * up - down + 0.05 * z + rng.normal(size=n)
    return pd.DataFrame({"a": a, "z": z, "up": up, "down": down, "noise": rng.normal(size=n), "flat": 1, "y": y})


def least_squares(data, response, predictors):
    matrix = np.column_stack([np.ones(len(data)), data[predictors]])
    coefficients, squares = np.linalg.lstsq(matrix, data[response])[:2]
    return coefficients, squares[0] / (len(data) - matrix.shape[1]) * np.linalg.inv(matrix.T @ matrix)


def by_key(tables):
    return {table.key: table for table in tables}


def cells(table):
    return {row[0]: list(row[1:]) for row in table.cells.to_numpy()}


def value(text):
    return float(text.split()[0].replace("\N{MINUS SIGN}", "-"))


def described(data, **roles):
    """The participant tables need no fit."""
    study = build_study(data, {**ROLES, "candidates": ["up"], **roles})
    result = SimpleNamespace(study=study, discovery=None, effects=None, mediators=("up",), outcomes=("y",))
    return by_key(participant_tables(result))


@pytest.fixture(scope="module")
def found():
    candidates = ["up", "down", "noise", "flat"]
    return mg.analyze(trial(), **ROLES, candidates=candidates, labels={"up": "Sleep"}, **QUICK).computed


def test_arm_means_match_least_squares(found):
    data, effects = trial(), found.effects
    coefficients, covariance = least_squares(data, "y", ["a", "z"])
    (means,) = arm_means(effects, effects.parts[0], "1 vs 0")
    for arm, mean in enumerate((means.control, means.treated)):
        point = np.array([1, arm, data["z"].mean()])
        error = np.sqrt(point @ covariance @ point + coefficients[2] ** 2 * data["z"].var() / len(data))
        assert mean.estimate == pytest.approx(point @ coefficients, abs=0.2 * error)
        assert mean.upper - mean.lower == pytest.approx(2 * 1.96 * error, rel=0.12)
    total = effects.table.set_index("effect").loc["total", "estimate"]
    assert means.treated.estimate - means.control.estimate == pytest.approx(total)


@pytest.mark.parametrize("method", ["ordered", "undirected"])
def test_path_slopes_match_least_squares(method):
    data = trial()
    graph = mg.discover(data, **ROLES, candidates=["up", "down", "noise"], form="linear", method=method).computed
    for name, slopes in path_slopes(graph, ["up", "down", "noise"]).items():
        spread, others = data[name].std(), [other for other in graph.mediators if other != name]
        first = least_squares(data, name, ["a", "z"])[0][1] / data[name].std(ddof=0)
        second = least_squares(data, "y", [name, "a", "z", *others])[0][1] * spread / data["y"].std()
        assert [*slopes.from_treatment.values, *slopes.to_outcome.values] == pytest.approx([first, second], abs=1e-5)


def test_a_binary_path_is_a_log_odds_ratio_and_a_curve_has_no_one_sign():
    data, rng = trial(), np.random.default_rng(1)
    data["took"] = (rng.random(400) < 0.7 - 0.4 * data["a"]).astype(int)
    data["y"] += 2 * data["noise"] ** 2
    graph = mg.discover(data, treatment="a", outcome="y", candidates=["took", "noise"]).computed
    slopes, shares = path_slopes(graph, ["took", "noise"]), data.groupby("a")["took"].mean()
    assert slopes["took"].from_treatment.values == pytest.approx(np.diff(np.log(shares / (1 - shares))), abs=1e-3)
    assert slopes["noise"].to_outcome.varies


def test_screening_shows_signs_and_what_was_not_tested(found):
    (table,) = screening_tables(found)
    rows = cells(table)
    assert table.cells.columns[1] == "Verdict" and rows["Sleep"][0] == "Mediator"
    assert value(rows["Sleep"][1]) > 0 > value(rows["Sleep"][2]) and value(rows["down"][1]) < 0
    assert "Not tested: flat, which is constant." in map(plain, table.notes)


def test_parts_add_up_and_no_row_is_repeated(found):
    tables = by_key(effect_tables(found))
    table, rows = tables["effects"], cells(tables["effects"])
    assert set(tables) == {"arm_means", "effects"}
    assert not table.cells.iloc[:, 1:].duplicated().any() and any("not repeated" in note for note in table.notes)
    at_depth = [sum(value(own[0]) for name, own in rows.items() if re.match(f" {{{n}}}\\S", name)) for n in (2, 4)]
    indirect = rows["  Indirect effect, through both mediators"]
    assert at_depth == pytest.approx([value(rows["Total effect"][0]), value(indirect[0])], abs=0.011)
    assert (rows["Total effect"][2], indirect[2]) == ("95%", "96.7%")


def test_a_binary_outcome_gets_ratios_and_four_parts():
    data = trial().assign(y=lambda data: (data["y"] > 11.5).astype(int))
    tables = by_key(effect_tables(mg.analyze(data, **ROLES, mediator="up", **QUICK).computed))
    total, *parts = (value(own[0]) for own in cells(tables["four_way"]).values())
    assert len(parts) == 4 and sum(parts) == pytest.approx(total, abs=0.003)
    control, treated = map(value, *cells(tables["arm_means"]).values(), strict=True)
    assert value(cells(tables["ratios"])["Total effect"][0]) == pytest.approx(treated / control, abs=0.03)


def test_the_flow_accounts_for_every_row():
    data = trial().assign(ok=np.arange(400) >= 10).astype({"a": float})
    data.loc[10:14, "a"], data.loc[20:49, "y"] = np.nan, np.nan
    rows = cells(described(data, eligible="ok", missing="drop")["flow"])
    assert [own[-1] for own in rows.values()] == ["400", "10", "5", "385", "30", "355", "355"]
    assert rows["  Excluded: a missing value"][1] == f"{data.loc[20:49, 'a'].sum():.0f}"


def test_the_flow_of_visits_counts_rows_and_people():
    data = pd.concat([trial(60, seed).assign(id=range(60), week=seed, a=[0, 1] * 30) for seed in (1, 2)]).iloc[:-4]
    rows = cells(described(data, id="id", visit="week", baseline=None)["flow"])
    assert (rows["Rows read"][-1], rows["Participants analysed"]) == ("116", ["30", "30", "60"])
    assert rows["  y at its last visit: missing"] == ["2", "2", "4"]


def test_weights_act_as_repeated_rows_and_no_level_is_dropped():
    rng = np.random.default_rng(2)
    data = trial().assign(w=rng.integers(1, 4, 400), crp=rng.lognormal(3, 1, 400), site=[*"ABCDEFGHIJKLMNOP"] * 25)
    rows = cells(described(data, weights="w", baseline=["z", "crp", "site"])["baseline"])
    repeated = data.loc[data.index.repeat(data["w"])]
    lower, middle, upper = np.quantile(repeated["crp"], [0.25, 0.5, 0.75], method="averaged_inverted_cdf")
    assert rows["crp, median (IQR)"][-1] == f"{middle:.0f} ({lower:.0f} to {upper:.0f})"
    assert value(rows["z, mean (SD)"][1]) == round(repeated.loc[repeated["a"] == 1, "z"].mean(), 1)
    assert rows["  P"][-1] == f"25 ({100 * (repeated['site'] == 'P').mean():.1f})"


def test_many_arms_continue_and_a_tiny_arm_discloses_nothing():
    data = trial().assign(a=["tiny"] * 3 + [*"pqrst"] * 79 + ["p"] * 2)
    tables = described(data, control="p")
    assert max(table.cells.shape[1] for table in tables.values()) == 6
    assert (
        tables["baseline_2"].cells.set_index("Characteristic").loc["z, mean (SD)", ["tiny", "Overall"]].tolist()
        == ["\N{EN DASH}"] * 2
    )


def test_csv_files_hold_plain_numbers_and_no_formula():
    table = pd.DataFrame({"=head": ["  =1+1", "a \N{MINUS SIGN} b"], "x": [number(-1.5, 1), number(-1e-15, 2)]})
    read = pd.read_csv(io.BytesIO(csv_bytes(table)), dtype=str)
    assert read.to_dict("list") == {"'=head": ["'  =1+1", "a \N{MINUS SIGN} b"], "x": ["-1.5", "0.00"]}


def test_a_possible_mediator_stands_apart():
    data = trial()
    data["weak"] = data["noise"] + (0.23 - least_squares(data, "noise", ["a", "z"])[0][1]) * data["a"]
    data["y"] += data["weak"]
    result = mg.analyze(data, **ROLES, candidates=["up", "weak"], **QUICK).computed
    tables = by_key(effect_tables(result))
    assert value(cells(tables["possible_mediators"])["weak (not nominated)"][1]) == pytest.approx(0.23, abs=0.05)
    assert not any("weak" in name for name in cells(tables["effects"]))
