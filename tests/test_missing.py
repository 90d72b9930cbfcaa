import missing_and_repeated as simulation
import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from helpers import HIV_ROLES, QUICK, ROLES, expanded, linear_trial, row, rows, width
from trials import MEDIATOR_TYPES, SCREENING_ROLES, family_trial, screening_trial

import medgraph as mg
from medgraph.missing.imputation import impute
from medgraph.study.building import build_study


@pytest.fixture(scope="module")
def dropout():
    rng = np.random.default_rng(0)
    complete = simulation.simple_trial(rng.integers(0, 2, 3000), lambda: rng.standard_normal(3000))
    return complete, simulation.with_dropout(complete, rng)


def test_imputation_removes_the_bias_of_complete_cases(dropout):
    complete, gappy = dropout
    full, imputed, dropped = (
        mg.mediate(data, **ROLES, missing=how, draws=1000)
        for data, how in ((complete, "impute"), (gappy, "impute"), (gappy, "drop"))
    )
    for effect in ("nie", "total"):
        assert row(imputed, effect).estimate == pytest.approx(row(full, effect).estimate, abs=0.04)
        assert row(dropped, effect).upper < row(full, effect).estimate
        assert width(row(imputed, effect)) > width(row(full, effect))
    assert f"Dropped {gappy.isna().any(axis=1).sum():,} of 3,000" in dropped.summary()


@pytest.mark.parametrize("kind", MEDIATOR_TYPES)
def test_imputed_values_keep_their_type_their_arm_and_their_links(kind):
    rng = np.random.default_rng(1)
    data, roles = family_trial(kind, "survival", 3000, rng)
    gappy = data.assign(
        m=data["m"].mask(rng.random(3000) < 0.15 + 0.3 * data["y"]), z1=data["z1"].mask(rng.random(3000) < 0.1)
    )
    study = build_study(
        gappy, {key: roles[key] for key in ("treatment", "outcome", "baseline", "types", "time")} | {"mediator": "m"}
    )
    filled = pd.concat(pd.DataFrame(dict(each.study.columns)) for each in impute(study, 5, seed=1))
    assert filled["m"].notna().all() and (kind == "continuous" or ((filled["m"] % 1 == 0) & (filled["m"] >= 0)).all())
    np.testing.assert_allclose(
        filled.groupby(["a", "y"])["m"].mean(), data.groupby(["a", "y"])["m"].mean(), atol=0.07 * data["m"].std()
    )
    assert filled["m"].corr(filled["z1"]) == pytest.approx(data["m"].corr(data["z1"]), abs=0.04)


def test_a_missing_outcome_still_informs_the_mediators_model():
    data = linear_trial()
    effects = mg.mediate(data.assign(y=data["y"].mask(data.index < 150)), **ROLES, form="linear")
    found = effects.coefficients().set_index(["model", "term"])["sd"]
    assert found["m", "a[1]"] == pytest.approx(smf.ols("m ~ a + z", data).fit().bse["a"], rel=0.05)
    assert found["y", "m"] == pytest.approx(smf.ols("y ~ a + m + z", data[150:]).fit().bse["m"], rel=0.05)


def test_discovery_with_missing_values(hiv):
    rng = np.random.default_rng(0)
    data = screening_trial(1000, rng)
    discovery = mg.discover(data.mask((rng.random(data.shape) < 0.05) & (data.columns != "a")), **SCREENING_ROLES)
    assert (discovery.mediators, discovery.computed.study.n) == (("m1", "m2"), 1000)
    visits = expanded(hiv.assign(count=3 * hiv["count"]))
    gappy = visits.assign(**{"SSC-W": visits["SSC-W"].mask(rng.random(len(visits)) < 0.1)})
    stability = mg.assess_stability(gappy, treatment="IC", baseline="TIME", criterion="bic", fractions=1, replicates=2)
    assert stability.discovery.mediators == ("SSC-W",) and stability.frequency("mediator", "SSC-W") == 1


def test_imputed_rows_are_not_counted_as_observed():
    """With 40% of a candidate missing completely at random, its evidence should be that of the other 60%."""
    data = linear_trial(3000, through=0.15)
    gappy = data.assign(m=data["m"].mask(data.index % 5 < 2))
    roles = {"treatment": "a", "outcome": "y", "candidates": ["m"], "baseline": "z"}
    pooled = np.mean([mg.discover(gappy, **roles, seed=seed).tidy()["outcome_statistic"].item() for seed in range(12)])
    assert pooled == pytest.approx(
        mg.discover(gappy, **roles, missing="drop").tidy()["outcome_statistic"].item(), rel=0.25
    )


def test_a_column_absent_in_one_arm_is_never_invented():
    data = linear_trial(60)
    with pytest.raises(mg.MedgraphError, match="'m' is absent in the arm a = 0"):
        mg.mediate(data.assign(m=data["m"].where(data["a"] == 1)), **ROLES)


def test_ineligible_rows_are_not_imputed():
    data = linear_trial(120).assign(alive=["yes", "yes", "No"] * 40)
    effects = mg.mediate(data.assign(y=data["y"].where(data["alive"] == "yes")), **ROLES, eligible="alive", draws=1000)
    pd.testing.assert_frame_equal(effects.tidy(), mg.mediate(data.query("alive == 'yes'"), **ROLES, draws=1000).tidy())
    assert "describe the eligible alone" in effects.summary()


def test_a_shift_moves_the_total_by_the_missing_share():
    data = linear_trial(400)
    data["y"] = data["y"].mask(data.index % 4 == 0)
    effects = mg.mediate(data, **ROLES, draws=1000)
    shifted = mg.assess_missingness(effects, shift=[-1.5])
    low, plain = rows(shifted, "total").itertuples()
    assert plain.estimate == row(effects, "total").estimate
    assert low.estimate - plain.estimate == pytest.approx(
        -1.5 * data["y"].std() * data.loc[data["a"] == 1, "y"].isna().mean(), rel=0.05
    )
    assert shifted.tipping_points.set_index("effect").loc["total", "shift"] == pytest.approx(
        -1.5 * plain.lower / (plain.lower - low.lower)
    )
    assert "makes its interval include zero" in shifted.summary()


def tripled(data):
    return pd.concat([data.assign(person=np.arange(len(data)))] * 3)


@pytest.mark.parametrize("seed", range(4))
def test_tripled_rows_select_the_same_graph(seed, hiv):
    data = screening_trial(200, np.random.default_rng(seed))
    data = data.assign(m2=np.digitize(data["m2"], [-1, 0, 1]), y=(data["y"] > 0) * 1 if seed % 2 else data["y"])
    visits = expanded(hiv).sample(500, random_state=seed)
    table = {
        "treatment": "IC",
        "baseline": "TIME",
        "criterion": ["aic", "bic"][seed % 2],
        "space": ["decomposable", "hierarchical"][seed // 2],
    }
    for frame, roles in ((data, SCREENING_ROLES), (data, {"treatment": "a"}), (visits, table)):
        assert (
            mg.discover(tripled(frame), **roles, id="person").computed.finding
            == mg.discover(frame, **roles).computed.finding
        )


@pytest.mark.parametrize(
    ("mediator", "outcome"), [("continuous", "continuous"), ("ordinal", "binary"), ("count", "survival")]
)
def test_tripled_rows_give_the_same_widths(mediator, outcome):
    data, roles = family_trial(mediator, outcome, 350, np.random.default_rng(0))
    copies = tripled(data)
    if "time" in roles:  # exact copies of a survival record are refused, so these are members of a cluster
        copies[roles["time"]] *= np.repeat([1, 1 - 1e-9, 1 - 2e-9], len(data))
    once, thrice = mg.mediate(data, **roles), mg.mediate(copies, **roles, id="person")
    for effect in ("nie", "nde", "total"):
        np.testing.assert_allclose(width(rows(thrice, effect)), width(rows(once, effect)), rtol=0.1)
    np.testing.assert_allclose(width(thrice.unadjusted()), width(once.unadjusted()))


def test_a_repeating_id_gets_a_question(hiv):
    for name in ("Patient ID", "code"):
        data = tripled(linear_trial(40)).rename(columns={"person": name})
        with pytest.raises(mg.MedgraphError, match=f"Is '{name}' the participant"):
            mg.mediate(data, **ROLES)
    assert mg.discover(data, treatment="a", candidates=["m", "y"], id=False).computed.study.n_participants == 120
    assert (
        mg.discover(
            linear_trial().assign(site=np.arange(400) % 25), treatment="a", candidates=["m", "y"]
        ).computed.study.n
        == 400
    )
    assert mg.discover(hiv, **HIV_ROLES).computed.study.cluster is None


def test_a_split_keeps_people_whole_and_imputes_each_part_alone():
    data = tripled(linear_trial(300, through=1)).reset_index(drop=True)
    data["m"] = data["m"].mask(data.index % 11 == 0)
    roles = {"treatment": "a", "outcome": "y", "candidates": ["m"], "id": "person", "split": 0.5}
    result = mg.analyze(data, **roles, **QUICK)
    first, second = result.discovery.computed.study, result.effects.computed.parts[0].study
    assert first.n + second.n == 900 and not set(first.columns["y"]) & set(second.columns["y"])
    # Changing the first part's mediator changes nothing that is estimated on the second.
    moved = mg.analyze(data.assign(m=data["m"] + 3 * data["y"].isin(first.columns["y"])), **roles, **QUICK)
    pd.testing.assert_frame_equal(moved.effects.tidy(), result.effects.tidy())
    assert result.effects.level == 0.95 and "Data: 900 observations" in result.summary()


def test_an_arm_with_nothing_missing_is_never_shifted():
    data = linear_trial(200)
    effects = mg.mediate(data.assign(y=data["y"].mask((data.index % 3 == 0) & (data["a"] == 0))), **ROLES, draws=1000)
    with pytest.raises(mg.MedgraphError, match="no missing value where a = 1"):
        mg.assess_missingness(effects, arm=1)
    assert rows(mg.assess_missingness(effects, shift=[1]), "total")["estimate"].diff().iloc[-1] < -0.2


def test_a_missing_status_is_imputed_from_its_known_time():
    data, roles = family_trial("continuous", "survival", 1500, rng := np.random.default_rng(0))
    time = data[roles["time"]]
    lost = (data["a"] == 1) & (time < time.median()) & (rng.random(1500) < 0.7)
    gappy = data.assign(y=data["y"].mask(lost), **{roles["time"]: time.mask(lost & (data.index % 50 == 0))})
    given = {**roles, "horizon": time.quantile(0.7), "draws": 1000, "form": "linear"}
    full, imputed, dropped = (
        row(mg.mediate(own, **given, missing=how), "total", level="risk")
        for own, how in ((data, "impute"), (gappy, "impute"), (gappy, "drop"))
    )
    assert abs(imputed.estimate - full.estimate) < full.sd < abs(dropped.estimate - full.estimate) / 4


def test_a_long_run_of_imputed_values_does_not_run_away():
    """Dropouts lack 30 skewed columns, each imputed from those before it by a model of many terms."""
    rng = np.random.default_rng(0)
    values = np.exp(0.6 * rng.standard_normal((40, 200)))
    values[::2] = rng.poisson(values[::2])
    values[10:, :30] = np.nan
    data = pd.DataFrame({f"c{place}": column for place, column in enumerate(values)}).assign(a=np.arange(200) % 2)
    types = {f"c{place}": "count" for place in range(0, 40, 2)}
    study = build_study(data, {"treatment": "a", "outcome": "c39", "candidates": "all", "types": types})
    for name in ("c37", "c39"):
        imputed = np.array([each.study.values(name) for each in impute(study, 5, 1)])
        assert np.abs(imputed).max() < 3 * data[name].max()
