"""Other processes and a Dask cluster, which these tests start on the loopback address."""

import os
import subprocess
import sys
import threading
import time
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from helpers import ROOT
from trials import mixed_trial

import medgraph as mg
from medgraph.core.processes import in_processes
from medgraph.stability import batches

DATA, ROLES = mixed_trial(300, 7, np.random.default_rng(0), missing=0.03)
COMPLETE = mixed_trial(600, 7, np.random.default_rng(0))[0]
DESIGN = {"fractions": [0.3, 0.5], "replicates": 100}
LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as started:
        yield started


@pytest.fixture(scope="module")
def on_one_core():
    return mg.assess_stability(DATA, **ROLES, **DESIGN, n_jobs=1).tidy()


def test_processes_give_the_numbers_of_one_core(monkeypatch, on_one_core):
    monkeypatch.setattr(batches, "WORTH_A_NEW_PROCESS", 1e-6)
    pd.testing.assert_frame_equal(mg.assess_stability(DATA, **ROLES, **DESIGN, n_jobs=2).tidy(), on_one_core)


def test_workers_beside_the_effects_give_the_numbers_of_one_core(monkeypatch):
    monkeypatch.setattr(batches, "WORTH_A_NEW_PROCESS", 1e-6)
    one, two = (
        mg.analyze(COMPLETE, **ROLES, replicates=40, draws=1000, delta=None, n_jobs=n_jobs) for n_jobs in (1, 2)
    )
    assert one.discovery.mediators
    assert one.to_json() == two.to_json()


def test_an_error_beside_the_workers_stops_them_quietly(recwarn):
    with pytest.raises(mg.MedgraphError, match="mistake"), in_processes(time.sleep, [600, 600], 2):
        raise mg.MedgraphError("A mistake.")
    with in_processes(abs, [-1, -2], 2) as outcomes:
        assert list(outcomes) == [1, 2]
    assert not recwarn.list


@pytest.mark.parametrize("on_cluster", [False, True])
def test_each_worker_gets_the_data_once(cluster, tmp_path, on_cluster):
    def arrive(values):
        with open(tmp_path / "arrivals", "a") as log:
            print(os.getpid(), file=log)
        return lambda item: (time.sleep(0.05), values[item])[1]

    class Work:
        def __reduce__(self):
            return arrive, (np.arange(300_000),)

    with in_processes(Work(), range(20), 2, cluster.scheduler_address if on_cluster else None) as outcomes:
        assert list(outcomes) == list(range(20))
    assert set(Counter((tmp_path / "arrivals").read_text().split()).values()) == {1}


def test_an_error_beside_a_cluster_drops_its_tasks_and_its_data(cluster, tmp_path):
    def work(item):
        (tmp_path / str(item)).touch()
        time.sleep(0.1)

    def runs_held():
        from medgraph.core import processes

        return len(processes._received)

    with Client(cluster, set_as_default=False) as client:
        with pytest.raises(ValueError, match="mistake"), in_processes(work, range(200), 2, cluster.scheduler_address):
            assert set(client.run(runs_held).values()) == {1}
            raise ValueError("A mistake.")
        assert set(client.run(runs_held).values()) == {0}
    with in_processes(abs, [-1, -1, -2], 2, cluster.scheduler_address) as outcomes:
        assert list(outcomes) == [1, 1, 2]
    assert len(list(tmp_path.iterdir())) < 100


def test_an_error_in_a_cluster_worker_reaches_the_caller(cluster):
    with (
        pytest.raises(ValueError, match="'x'"),
        in_processes(int, ["1", "x"], 2, cluster.scheduler_address) as outcomes,
    ):
        list(outcomes)


def test_a_simulation_study_runs_on_a_cluster_that_lacks_its_folder(cluster):
    with Client(cluster, set_as_default=False) as client:
        client.run(lambda: sys.path.__setitem__(slice(None), [entry for entry in sys.path if "analyses" not in entry]))
    script = "import common, selection; print(common.repeat(selection.true_mediators, common.options('', 3)))"
    alone, on_cluster = (
        subprocess.run([sys.executable, "-c", script, *flags], cwd=ROOT / "analyses", capture_output=True, check=True)
        for flags in (["--n-jobs", "1"], ["--scheduler", cluster.scheduler_address])
    )
    assert alone.stdout == on_cluster.stdout
    assert alone.stdout.count(b"two mediators") == 3


@pytest.mark.parametrize("n_killed", [1, 2])
def test_a_cluster_that_loses_workers_gives_the_numbers_of_one_core(cluster, monkeypatch, on_one_core, n_killed):
    monkeypatch.setattr(batches, "TASK", 0.05)
    killed = []
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2)
        before = client.run(lambda dask_worker: dask_worker.state.executed_count)

        def kill_midway():
            deadline = time.monotonic() + 60
            while not killed and time.monotonic() < deadline:
                done = client.run(lambda dask_worker: dask_worker.state.executed_count)
                if sum(done.values()) > sum(before.values()) + 4:
                    killed.extend(sorted(client.run(os.getpid).values())[:n_killed])
                    for pid in killed:
                        os.kill(pid, 9)
                time.sleep(0.02)

        killer = threading.Thread(target=kill_midway)
        killer.start()
        found = mg.assess_stability(DATA, **ROLES, **DESIGN, scheduler=cluster.scheduler_address).tidy()
        assert len(killed) == n_killed
        killer.join()
    pd.testing.assert_frame_equal(found, on_one_core)


def test_a_cluster_with_no_worker_is_refused(monkeypatch):
    monkeypatch.setattr("medgraph.core.processes.CONNECT_SECONDS", 1)
    with (
        LocalCluster(n_workers=0, **LOOPBACK) as empty,
        pytest.raises(mg.MedgraphError, match="has no worker"),
    ):
        mg.assess_stability(DATA, **ROLES, **DESIGN, scheduler=empty.scheduler_address)


def in_a_fresh_process(script, **options):
    """pytest's own threads would rule out forking."""
    start = "import os, time; from medgraph.core.processes import *; assert can_fork() == (sys.platform == 'linux')\n"
    return subprocess.Popen([sys.executable, "-c", start + script], stdout=subprocess.PIPE, text=True, **options)


def test_the_rest_of_a_killed_local_workers_share_is_still_done():
    script = """parent = os.getpid()
def work(item):
    return os.kill(os.getpid(), 9) if item == 5 and os.getpid() != parent else item
with in_processes(work, range(12), 2) as outcomes:
    print(*outcomes)"""
    assert in_a_fresh_process(script).communicate(timeout=60)[0].split() == [str(item) for item in range(12)]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks")
@pytest.mark.parametrize("ending", ["os.kill(os.getpid(), 9)", "raise ValueError"])
def test_forked_workers_end_with_their_parent(ending):
    process = in_a_fresh_process(
        f"with in_processes(time.sleep, [600] * 3, 3):\n    print('began', flush=True); {ending}"
    )
    assert process.communicate(timeout=60)[0] == "began\n"  # it returns once every worker has let go of the pipe


def test_the_command_writes_the_same_files_on_one_core_and_two(tmp_path):
    COMPLETE.to_csv(tmp_path / "trial.csv", index=False)
    flags = "--treatment a --outcome y --candidates all --baseline z1 z2 --replicates 150 --draws 1000 --delta --quiet"
    for n_jobs in "12":
        command = [sys.executable, "-m", "medgraph", "run", "trial.csv", *flags.split(), "--n-jobs", n_jobs]
        subprocess.run([*command, "--out", n_jobs], cwd=tmp_path, check=True, capture_output=True)
    one, two = ({file.name: file.read_bytes() for file in (tmp_path / n_jobs).iterdir()} for n_jobs in "12")
    assert {"stability.png", "stability.csv", "report.html"} < set(one)
    assert [name for name in one if one[name] != two[name]] == []


def test_a_cluster_of_one_core_gives_the_numbers_of_one_core(on_one_core):
    with LocalCluster(n_workers=1, threads_per_worker=1, **LOOPBACK) as single:
        found = mg.assess_stability(DATA, **ROLES, **DESIGN, scheduler=single.scheduler_address).tidy()
    pd.testing.assert_frame_equal(found, on_one_core)


def test_forked_estimates_and_deltas_give_the_numbers_of_one_core(tmp_path):
    COMPLETE[:150].to_csv(tmp_path / "trial.csv", index=False)
    flags = "--treatment a --outcome y --mediator c0 c1 --separately --form linear --draws 1000 --json --quiet --n-jobs"
    command = [sys.executable, "-m", "medgraph", "sensitivity", "trial.csv", *flags.split()]
    one, two = (subprocess.run([*command, n], cwd=tmp_path, check=True, capture_output=True).stdout for n in "12")
    assert one == two and b'"delta"' in one
