import threading
import time

import numpy as np
import pandas as pd
import pytest
from helpers import HIV_ROLES, expanded
from trials import SCREENING_ROLES, screening_trial

import medgraph as mg
from medgraph.stability import subsampling
from medgraph.stability.drawing import Subsamples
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
    assert np.all(counts <= study.weights)
    for drawn, share in zip(counts.transpose(1, 0, 2), (0.2, 0.5), strict=True):
        size, p = round(share * study.n), study.weights / study.n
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
    study = discovery.study
    counts = Subsamples(study, np.array([0.4]), seed=1).counts(range(12), np.array([0]))[:, 0]
    findings, places = discovery.finder.findings(counts)
    for row, place in zip(counts, places, strict=True):
        assert (
            findings[place]
            == mg.discover(pd.DataFrame(dict(study.columns)).assign(count=row), **HIV_ROLES, **options).finding
        )


def test_each_ordered_subsample_gets_the_answer_of_discover():
    data = screening_trial(400, np.random.default_rng(0))
    data = data.assign(y=(data["y"] > 0) * 1, m2=np.digitize(data["m2"], [-1, 0, 1]), side1=(data["side1"] > 0.8) * 1)
    discovery = mg.discover(data, **SCREENING_ROLES)
    counts = Subsamples(discovery.study, np.array([0.5]), seed=1).counts(range(25), np.array([0]))[:, 0]
    for row, finding in zip(counts, discovery.finder.findings(counts)[0], strict=True):
        assert finding == mg.discover(pd.DataFrame(dict(discovery.study.columns))[row > 0], **SCREENING_ROLES).finding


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


def test_processes_and_a_cluster_that_loses_a_worker_give_identical_numbers(monkeypatch):
    from distributed import Client, LocalCluster

    monkeypatch.setattr(subsampling, "WORTH_PROCESSES", 0)
    monkeypatch.setattr(subsampling, "TASK_SECONDS", 0.1)
    data = screening_trial(200, np.random.default_rng(0))
    arguments = SCREENING_ROLES | {"fractions": [0.3, 0.5], "replicates": 200}
    expected = mg.assess_stability(data, **arguments, n_jobs=1).tidy()
    pd.testing.assert_frame_equal(mg.assess_stability(data, **arguments, n_jobs=2).tidy(), expected)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        killed = []

        def kill_a_busy_worker():
            deadline = time.monotonic() + 60
            while not killed and time.monotonic() < deadline:
                done = client.run(lambda dask_worker: dask_worker.state.executed_count)
                if busy := [nanny for nanny in cluster.workers.values() if done.get(nanny.worker_address, 0) > 1]:
                    busy[0].process.process._process.kill()
                    killed.append(busy[0])
                time.sleep(0.02)

        killer = threading.Thread(target=kill_a_busy_worker)
        killer.start()
        found = mg.assess_stability(data, **arguments, scheduler=cluster.scheduler_address).tidy()
        assert killed
        killer.join()
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize(
    "options", [{"fractions": [50]}, {"fractions": []}, {"replicates": 0}, {"replicates": 10**7}, {"n_jobs": 0}]
)
def test_bad_designs_are_refused(hiv, options):
    with pytest.raises(mg.MedgraphError):
        mg.assess_stability(hiv, **HIV_ROLES, **options)
