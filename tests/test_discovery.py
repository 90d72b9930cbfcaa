import numpy as np
import pandas as pd
import pytest
import recovery
import statsmodels.formula.api as smf
from helpers import HIV_ROLES, SHARED, linear_trial, needs_shared
from statsmodels_twin import ordered_edges
from trials import MEDIATOR_TYPES, OUTCOME_TYPES, SCREENING_ROLES, draw, family_trial, screening_trial

import medgraph as mg


def verdicts(discovery):
    return discovery.tidy().set_index("candidate")["verdict"].to_dict()


@pytest.mark.parametrize(
    ("outcome", "seed", "noise"),
    [("continuous", 0, 2), ("continuous", 1, 8), ("binary", 2, 2), ("binary", 3, 0), ("ordinal", 4, 0)],
)
def test_the_selected_edges_are_those_of_the_statsmodels_twin(outcome, seed, noise):
    data = screening_trial(250, np.random.default_rng(seed), noise)
    data["y"] = {
        "continuous": data["y"],
        "binary": (data["y"] > 0.3) * 1,
        "ordinal": np.digitize(data["y"], [-0.3, 1]),
    }[outcome]
    data["side1"], data["side2"] = (data["side1"] > 0) * 1, np.digitize(data["side2"], [-1, 0, 1])
    if seed > 0:  # statsmodels is slow on ordinal responses
        data = data.drop(columns=["side1", "side2"] if outcome == "ordinal" else ["side2"])
    names = list(data.columns.drop(["a", "y", "z1", "z2"]))
    found = set(map(frozenset, mg.discover(data, **SCREENING_ROLES, form="linear").graph.edges))
    assert found == ordered_edges(data, "a", "y", ["z1", "z2"], names)


def test_every_candidate_gets_its_verdict_and_its_evidence():
    data = screening_trial(3000, np.random.default_rng(1), noise=1)
    discovery = mg.discover(data, **SCREENING_ROLES, form="linear")
    assert verdicts(mg.discover(data, **SCREENING_ROLES)) == verdicts(discovery) == {
        "m1": "mediator", "m2": "mediator", "proxy": "undecided", "side2": "possible mediator",
        "side1": "moved by treatment only", "prognostic": "prognostic only", "noise1": "unrelated",
    }  # fmt: skip
    table = discovery.tidy().set_index("candidate")

    def ratio(smaller, added):
        return smf.ols(f"{smaller} + {added}", data).fit().compare_lr_test(smf.ols(smaller, data).fit())[:2]

    assert tuple(table.loc["side1", ["treatment_statistic", "treatment_p"]]) == pytest.approx(
        ratio("side1 ~ z1 + z2", "a")
    )
    assert tuple(table.loc["proxy", ["outcome_statistic", "outcome_p"]]) == pytest.approx(
        ratio("y ~ z1 + z2 + a + m1 + m2 + prognostic", "proxy"), rel=1e-4
    )
    by_chance = ratio("y ~ z1 + z2 + a + m1 + m2 + prognostic", "side2")[1]
    assert table.loc["side2", "p_value"] == pytest.approx(by_chance, rel=1e-3) and by_chance < 0.05


def test_recovery_in_the_designs_trial():
    found = [
        mg.discover(screening_trial(300, np.random.default_rng(seed)), **SCREENING_ROLES).mediators
        for seed in range(150)
    ]
    assert np.mean([names == ("m1", "m2") for names in found]) > 0.85


def test_a_thousand_candidates_in_300_rows():
    found = [
        mg.discover(screening_trial(300, np.random.default_rng(seed), 994), **SCREENING_ROLES) for seed in range(4)
    ]
    assert sum(each.mediators == ("m1", "m2") for each in found) >= 3
    assert len(found[0].tidy()) == 1000 and "extended BIC" in found[0].summary()


@pytest.mark.parametrize("outcome", OUTCOME_TYPES)
def test_any_mix_of_types(outcome):
    rng = np.random.default_rng(OUTCOME_TYPES.index(outcome))
    data, roles = family_trial(MEDIATOR_TYPES[OUTCOME_TYPES.index(outcome) - 2], outcome, 2500, rng)
    data = data.assign(**{kind: draw(kind, 1.0 * data["a"].to_numpy(), rng) for kind in MEDIATOR_TYPES})
    roles = {key: value for key, value in roles.items() if key not in ("mediator", "horizon")}
    roles["types"] |= {kind: kind for kind in MEDIATOR_TYPES}
    table = mg.discover(data, **roles, candidates="all").tidy().set_index("candidate")
    by_chance = table["outcome_p"] < 0.05
    assert table["verdict"].to_dict() == {
        "m": "mediator",
        **{kind: "possible mediator" if by_chance[kind] else "moved by treatment only" for kind in MEDIATOR_TYPES},
    }


def test_the_criterion_chooses_between_a_score_and_a_factor():
    rng = np.random.default_rng(0)
    data = pd.DataFrame(
        {"a": rng.integers(0, 2, 600), "straight": rng.integers(0, 5, 600), "bent": rng.integers(0, 5, 600)}
    )
    data["y"] = 0.2 * data["straight"] + 0.3 * (data["bent"] - 2) ** 2 + rng.standard_normal(600)
    table = mg.discover(data, treatment="a", outcome="y", candidates="all").tidy().set_index("candidate")
    assert table[["form", "outcome_df"]].T.to_dict("list") == {"straight": ["score", 1], "bent": ["factor", 4]}


def test_a_declared_order_decides_the_undecided():
    data, order, _ = recovery.serial_chain(2000, np.random.default_rng(0))
    assert verdicts(mg.discover(data, **SCREENING_ROLES))["m1"] == "undecided"
    declared = verdicts(mg.discover(data, **SCREENING_ROLES, **order))
    assert (declared["m1"], declared["m2"], declared["proxy"]) == ("mediator", "mediator", "moved by treatment only")


def test_three_arms_and_a_continuous_exposure():
    rng = np.random.default_rng(1)
    assert mg.discover(recovery.three_arms(1500, rng)[0], **SCREENING_ROLES).mediators == ("m1", "m2")
    assert mg.discover(screening_trial(1500, rng, a=rng.random(1500) * 2), **SCREENING_ROLES).mediators == ("m1", "m2")


def test_the_undirected_method_finds_the_path_binary_continuous_binary():
    rng = np.random.default_rng(0)
    data = linear_trial(1500).assign(y=lambda frame: (rng.logistic(size=1500) < frame["m"]) * 1)
    discovery = mg.discover(data, treatment="a", baseline=["z"])
    assert (discovery.mediators, discovery.outcomes) == (("m",), ("y",))
    assert discovery.decompositions[0] == ({"a"}, {"m"}, {"y"})
    assert (
        "joined directly"
        in mg.discover(
            linear_trial(1500), treatment="a", outcome="y", candidates=["m"], method="undirected"
        ).explanation
    )


def test_the_hiv_trial_with_an_outcome_named(hiv):
    assert mg.discover(hiv, **HIV_ROLES, outcome="SSC-F", candidates=["SSC-W"]).mediators == ("SSC-W",)


@needs_shared
def test_the_framing_experiment_and_jobs():
    framing = mg.read_data(SHARED / "data" / "framing.csv")
    roles = {"treatment": "treat", "candidates": ["emo", "p_harm"], "baseline": ["age", "educ", "gender", "income"]}
    assert mg.discover(framing, **roles, outcome="immigr").mediators == ("emo",)
    assert verdicts(mg.discover(framing, **roles, outcome="cong_mesg"))["emo"] == "undecided"
    jobs = mg.discover(
        mg.read_data(SHARED / "data" / "jobs.csv"),
        treatment="treat",
        outcome="depress2",
        candidates=["job_seek", "comply", "control"],
    )
    reasons = jobs.tidy().set_index("candidate")["reason"]
    assert jobs.mediators == ()
    assert (
        "not found to move it" in reasons["job_seek"]
        and "constant in the arm" in reasons["comply"]
        and "copy" in reasons["control"]
    )


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"outcome": "y"}, "name the candidates"),
        ({"method": "ordered"}, "needs the outcome"),
        ({"space": "graphical"}, "not categorical"),
        ({"outcome": "y", "candidates": ["m"], "order": ["m", "z"]}, "not a candidate"),
        ({"candidates": ["V3.*"]}, "No column matches"),
    ],
)
def test_bad_arguments_are_named(options, words):
    with pytest.raises(mg.MedgraphError, match=words):
        mg.discover(linear_trial(50), treatment="a", **options)
