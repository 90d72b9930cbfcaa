import numpy as np
import pandas as pd
import pytest
from helpers import HIV_ROLES, expanded
from trials import MEDIATOR_TYPES, SCREENING_ROLES, draw, screening_trial

import medgraph as mg
from medgraph.discovery.neighbourhoods import Sample
from medgraph.stability.subsamples import Subsamples
from medgraph.study.building import build_study

MODEL_9 = "[IC,SSC-W][SSC-F,SSC-W][SSC-W,TIME]"


def test_model_9_is_recovered_as_in_the_paper(hiv):
    table = mg.assess_stability(hiv, **HIV_ROLES, fractions=[0.3, 0.5, 0.7, 0.85, 0.95], replicates=10_000).tidy()
    assert list(table.columns) == ["fraction", "kind", "name", "frequency"]
    assert table.loc[table["name"] == MODEL_9, "frequency"].tolist() == pytest.approx(
        [0.20, 0.45, 0.65, 0.80, 0.95], abs=0.02
    )
    np.testing.assert_allclose(
        table[table["kind"].isin(["model", "disagreement"])].groupby("fraction")["frequency"].sum(), 1
    )


@pytest.mark.parametrize("factor", [1, 1000])
def test_subsamples_are_hypergeometric(hiv, factor):
    study = build_study(hiv.assign(count=hiv["count"] * factor), HIV_ROLES)
    counts = Subsamples(study, np.array([0.2, 0.5]), seed=1).counts(range(4000), np.array([0, 1]))
    assert np.all(counts <= study.counts)
    for drawn, share in zip(counts.transpose(1, 0, 2), (0.2, 0.5), strict=True):
        size, p = round(share * study.n), study.counts / study.n
        assert set(drawn.sum(axis=1)) == {size}
        variance = size * p * (1 - p) * (study.n - size) / (study.n - 1)
        assert np.abs((drawn.mean(axis=0) - size * p) / np.sqrt(variance / 4000)).max() < 4
        np.testing.assert_allclose(drawn.var(axis=0), variance, rtol=0.12)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"space": "graphical"},
        {"space": "hierarchical", "criterion": "bic"},
        {"criterion": "test"},
        {"direction": "exhaustive"},
    ],
)
def test_each_subsample_gets_the_answer_of_discover(hiv, options):
    discovery = mg.discover(hiv, **HIV_ROLES, **options)
    study = discovery.computed.study
    counts = Subsamples(study, np.array([0.4]), seed=1).counts(range(12), np.array([0]))[:, 0]
    findings, places = discovery.computed.finder.findings(counts)
    for row, place in zip(counts, places, strict=True):
        assert (
            findings[place]
            == mg.discover(pd.DataFrame(dict(study.columns)).assign(count=row), **HIV_ROLES, **options).computed.finding
        )


def test_each_ordered_subsample_gets_the_answer_of_discover():
    data = screening_trial(400, np.random.default_rng(0))
    data = data.assign(y=(data["y"] > 0) * 1, m2=np.digitize(data["m2"], [-1, 0, 1]), side1=(data["side1"] > 0.8) * 1)
    discovery = mg.discover(data, **SCREENING_ROLES, form="linear")
    counts = Subsamples(discovery.computed.study, np.array([0.5]), seed=1).counts(range(25), np.array([0]))[:, 0]
    for row, finding in zip(counts, discovery.computed.finder.findings(counts)[0], strict=True):
        assert (
            finding
            == mg.discover(
                pd.DataFrame(dict(discovery.computed.study.columns))[row > 0], **SCREENING_ROLES, form="linear"
            ).computed.finding
        )


@pytest.mark.parametrize("is_clustered", [False, True])
def test_screened_treatment_links_are_those_of_exact_fits(is_clustered):
    """Weak links of every type, some to rare levels, so that many subsamples fall near the threshold."""
    rng, n = np.random.default_rng(0), 2000
    a, z = rng.integers(0, 2, n), rng.standard_normal(n)
    columns = {
        f"{kind}{place}": draw(kind, strength * a + z + shift, rng)
        for kind in MEDIATOR_TYPES
        for place, (strength, shift) in enumerate([(0, 0), (0.3, 0), (0.45, 0), (0.9, -5)])
    }
    data = pd.DataFrame({"a": a, "z": z, **columns, "y": rng.standard_normal(n)})
    data = data.assign(who=np.arange(n) // 2 * 2 + a if is_clustered else np.arange(n))
    types = {name: name[:-1] for name in columns}
    finder = mg.discover(
        data, treatment="a", baseline="z", outcome="y", candidates=list(columns), types=types, id="who"
    ).computed.finder
    screened = [screen.least_share <= 0.5 for screen in finder.links._screens.values()]
    assert 8 <= sum(screened) < len(screened)
    verdicts = []
    for row in Subsamples(finder.study, np.array([0.5]), seed=1).counts(range(60), np.array([0]))[:, 0]:
        sample = Sample(finder.regressions, row)
        quick, exact = (finder.links.evidence(sample, exact) for exact in (False, True))
        verdicts += [(quick[name].margin > 0, exact[name].margin > 0) for name in columns]
    assert set(verdicts) == {(False, False), (True, True)}


def test_rows_counts_and_cores_give_identical_numbers(hiv):
    design = {"fractions": [0.01, 0.5, 1], "replicates": 30_000}
    one = mg.assess_stability(hiv, **HIV_ROLES, **design, n_jobs=1).tidy()
    pd.testing.assert_frame_equal(
        one, mg.assess_stability(expanded(hiv), **HIV_ROLES | {"count": None}, **design, n_jobs=2).tidy()
    )
    assert one.query("fraction == 1 and name == @MODEL_9")["frequency"].item() == 1


def test_tiny_subsamples_of_mixed_data_run():
    data = screening_trial(100, np.random.default_rng(0))
    data = data.assign(
        y=np.digitize(data["y"], [0, 2]),
        m1=(data["m1"] > 1.5) * 1,
        m2=pd.cut(data["m2"], 4, labels=list("wxyz")).astype(str),
    )
    for roles in (SCREENING_ROLES, {"treatment": "a", "candidates": ["m1", "m2", "y", "proxy"]}):
        assert (
            mg.assess_stability(data, **roles, fractions=[0.01, 0.03, 0.1], replicates=15)
            .tidy()["frequency"]
            .between(0, 1)
            .all()
        )


@pytest.mark.parametrize(
    "options", [{"fractions": [50]}, {"fractions": []}, {"replicates": 0}, {"replicates": 10**7}, {"n_jobs": 0}]
)
def test_bad_designs_are_refused(hiv, options):
    with pytest.raises(mg.MedgraphError):
        mg.assess_stability(hiv, **HIV_ROLES, **options)
