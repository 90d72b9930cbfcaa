"""The line that long stages show on standard error."""

import io
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import ROOT
from trials import family_trial

import medgraph as mg
from medgraph.cli.main import main
from medgraph.core import progress
from medgraph.core.progress import counting, showing, stage


class Terminal(io.StringIO):
    def isatty(self):
        return True

    def visible(self):
        """What is left once each carriage return has had its effect."""
        line = ""
        for part in self.getvalue().split("\r"):
            line = part + line[len(part) :]
        return line.strip()


@pytest.fixture
def stderr(monkeypatch):
    """Gives a function that puts a stream in its place, and takes the delays away."""

    def replace_with(stream):
        for name, seconds in {"DELAY": 0, "TICK": 0.002, "FIRST_LOGGED": 0}.items():
            monkeypatch.setattr(progress, name, seconds)
        monkeypatch.setattr(sys, "stderr", stream)
        return stream

    return replace_with


def wait_for(words, stream):
    deadline = time.monotonic() + 20
    while words not in stream.getvalue():
        assert time.monotonic() < deadline, stream.getvalue()
        time.sleep(0.002)


def brief_stage():
    with stage("Hidden"):
        time.sleep(0.03)
        return progress.is_ticking()


def test_a_stage_shows_nothing_in_its_first_second(stderr, monkeypatch):
    screen = stderr(Terminal())
    monkeypatch.setattr(progress, "DELAY", 60)
    with showing(True):
        assert brief_stage()
    assert screen.getvalue() == ""


@pytest.mark.parametrize("error", [mg.MedgraphError, KeyboardInterrupt])
def test_the_line_counts_and_is_cleared_after_an_error(stderr, capsys, error):
    screen, threads = stderr(Terminal()), threading.active_count()
    with pytest.raises(error), showing(None), stage("Effects"), stage("sampling"):
        for done in counting(range(3)):
            wait_for(f"Effects: sampling {done}/3 [", screen)
            if done == 2:
                raise error
    assert "left" in screen.getvalue() and screen.getvalue().endswith("\r")
    assert screen.visible() == "" and capsys.readouterr().out == ""
    assert threading.active_count() <= threads


def test_the_time_moves_while_the_work_says_nothing(stderr):
    screen = stderr(Terminal())
    with showing(True), stage("Discovery"):
        progress.count_to(0).began -= 75
        wait_for("Discovery [01:1", screen)
    assert screen.visible() == ""


def test_a_log_gets_a_few_whole_lines(stderr):
    log = stderr(io.StringIO())
    with showing(True), stage("Discovery"):
        progress.count_to(0).began -= 30
        wait_for("Discovery [00:3", log)
        time.sleep(0.05)
    assert "\r" not in log.getvalue() and log.getvalue().endswith("]\n")
    assert log.getvalue().count("Discovery [00:3") == 1


@pytest.mark.parametrize(("stream", "choices", "is_shown"), [
    (Terminal, [None], True), (io.StringIO, [None], False), (Terminal, [False], False), (io.StringIO, [True], True),
    (Terminal, [False, None], False), (io.StringIO, [True, None], True), (Terminal, [True, False], False),
])  # fmt: skip
def test_who_sees_progress(stderr, stream, choices, is_shown):
    stderr(stream())
    with showing(choices[0]), showing(choices[-1]):
        assert brief_stage() is is_shown


def test_a_closed_stream_does_not_stop_the_work(stderr, recwarn):
    stderr(io.StringIO()).close()
    with showing(True) as seconds:
        brief_stage()
    assert seconds["Hidden"] >= 0.03 and not recwarn.list


def test_other_threads_are_silent(stderr):
    def own_call(_):
        with showing(None):
            return brief_stage()

    screen = stderr(Terminal())
    with showing(True) as seconds, stage("Effects"), ThreadPoolExecutor(2) as pool:
        assert not any([*pool.map(own_call, range(2)), pool.submit(brief_stage).result()])
    assert "Hidden" not in screen.getvalue() and list(seconds) == ["Effects"]


FORKING = """
import os, threading, time
from medgraph.core import progress
from medgraph.core.processes import in_processes

def work(_):
    with progress.stage("Hidden"):
        time.sleep(0.03)
        return progress.is_ticking()

progress.DELAY, progress.TICK, progress.FIRST_LOGGED = 0, 0.002, 0
os.register_at_fork(before=lambda: print("threads", threading.active_count(), flush=True))
with progress.showing(True), progress.stage("Subsamples"), in_processes(work, [0, 1], 2) as outcomes:
    print(list(outcomes), progress.is_ticking())
"""


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
def test_a_fork_happens_with_no_other_thread_and_its_workers_are_silent():
    done = subprocess.run([sys.executable, "-c", FORKING], capture_output=True, text=True, check=True)
    assert done.stdout.splitlines() == ["threads 1", "threads 1", "[False, False] True"]
    assert "Hidden" not in done.stderr


def test_each_second_is_given_to_one_stage():
    began = time.perf_counter()
    with showing(False) as seconds, stage("Effects"):
        brief_stage()
        brief_stage()
    assert seconds["Effects: Hidden"] >= 0.06 and seconds["Effects"] >= 0
    assert sum(seconds.values()) <= time.perf_counter() - began


def test_the_functions_name_their_stages(hiv):
    data, roles = family_trial("continuous", "continuous", 100, np.random.default_rng(0))
    data.loc[:4, "y"] = np.nan
    with showing(False) as seconds:
        effects = mg.mediate(data, **roles, draws=1000, form="linear", n_jobs=1, progress=False)
        mg.assess_sensitivity(effects, delta=0, progress=False)
        mg.assess_missingness(effects, shift=0, progress=False)
        mg.discover(hiv, treatment="IC", count="count", progress=False)
        mg.search_loglinear(hiv, count="count", progress=False)
    assert set(seconds) >= {
        "Effects", "Sensitivity to a confounder", "Sensitivity to missing values", "Checking the data", "Discovery",
        "Searching the models",
    }  # fmt: skip


@pytest.mark.parametrize("is_quiet", [False, True])
def test_a_command_shows_progress_even_in_a_log_unless_quiet(stderr, monkeypatch, is_quiet):
    lines, start = [], progress.Line.start
    stderr(io.StringIO())
    monkeypatch.setattr(progress.Line, "start", lambda line: lines.append(line) or start(line))
    assert main(["inspect", str(ROOT / "data" / "hiv.csv"), *["--quiet"] * is_quiet]) == 0
    assert bool(lines) is not is_quiet
