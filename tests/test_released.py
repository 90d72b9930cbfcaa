"""What version 0.2.0 wrote and documented still works. Only documented names are used here.

The examples of its README and tutorial are slow, so manual_pages.py runs them.
"""

import gc
import io
import json
import os
import re
import runpy
import shutil
import sys
import tomllib
from contextlib import redirect_stdout
from unittest.mock import DEFAULT, patch

import numpy as np
import pandas as pd
import pytest
from helpers import HIV_ROLES, QUICK, ROOT, linear_trial

import medgraph as mg

RELEASED = ROOT / "tests" / "files" / "released-0.2.0"
STORED = RELEASED / "results"
TRIAL_FILE = RELEASED / "trial.csv"
TRIAL = {"treatment": "arm", "outcome": "pain", "baseline": ["age"]}
CANDIDATES = {**TRIAL, "candidates": ["sleep", "active", "mood"]}
SLEEP = {**TRIAL, "mediator": "sleep", "draws": 1000}
TABLE = {"variables": ["IC", "SSC-W", "SSC-F", "TIME"], "count": "count"}


def page(name):
    return (RELEASED / "docs" / name).read_text("utf-8")


def documented(name, heading, column):
    """The words in backticks, in one column of the table under a heading."""
    section = page(name).split(f"## {heading}\n")[1].split("\n## ")[0]
    cells = [line.split("|")[1 + column] for line in section.splitlines() if line.startswith("| `")]
    return [word for cell in cells for word in re.findall("`(.*?)`", cell)]


def command(*words):
    """`python -m medgraph` in this process, which has the libraries loaded. Gives what it prints."""
    with (
        patch.object(sys, "argv", ["medgraph", *map(str, words)]),
        patch.multiple(gc, set_threshold=DEFAULT, freeze=DEFAULT),  # they suit only a process that ends with it
        redirect_stdout(io.StringIO()) as printed,
        pytest.raises(SystemExit) as ending,
    ):
        runpy.run_module("medgraph", run_name="__main__")
    assert ending.value.code == 0
    return printed.getvalue()


def read_json(folder):
    return json.loads((folder / "results.json").read_text("utf-8"))


def key_paths(value, path=""):
    if isinstance(value, dict):
        return {found for key, part in value.items() for found in (f"{path}/{key}", *key_paths(part, f"{path}/{key}"))}
    return {found for part in value for found in key_paths(part, path)} if isinstance(value, list) else set()


@pytest.fixture(scope="module")
def rerun(tmp_path_factory):
    folder = shutil.copytree(RELEASED, tmp_path_factory.mktemp("released") / "study") / "results"
    (folder / "notes.txt").write_text("mine")
    for file in folder.iterdir():
        os.utime(file, (0, 0))
    command("run", folder / "study.toml", "--out", folder)
    return folder


def test_every_file_is_written_again_and_the_users_own_is_kept(rerun):
    names = {file.name for file in STORED.iterdir()}
    assert {".medgraph.json", "report.html", "missingness.csv"} < names
    assert names <= {file.name for file in rerun.iterdir() if file.stat().st_mtime > 0}
    assert (rerun / "notes.txt").read_text() == "mine"


def test_every_json_key_and_csv_column_is_still_written(rerun):
    assert key_paths(read_json(STORED)) - key_paths(read_json(rerun)) == set()
    for file in STORED.glob("*.csv"):
        assert set(pd.read_csv(file)) <= set(pd.read_csv(rerun / file.name)), file.name


def test_the_study_file_keeps_its_data_and_options(rerun):
    old, new = (tomllib.loads((folder / "study.toml").read_text("utf-8")) for folder in (STORED, rerun))
    assert new["data"] == old["data"]
    assert {name: new["analysis"].get(name) for name in old["analysis"]} == old["analysis"]


def test_a_study_file_of_format_1_is_saved_again_as_the_linear_analysis_that_it_was(rerun):
    saved = tomllib.loads((rerun / "study.toml").read_text("utf-8"))
    assert (saved["format"], saved["analysis"]["form"], saved["analysis"]["interaction"]) == (2, "linear", False)
    assert read_json(rerun)["format"] == read_json(STORED)["format"]
    assert set(pd.read_csv(rerun / "forms.csv")["source"]) == {"linear"}


@pytest.mark.parametrize(
    ("number", "entry", "flags", "form", "has_product", "note"),
    [
        (1, "interaction = false", "", "linear", False, "Today's default differs"),
        (1, "", "", "linear", False, "Today's default differs"),
        (1, "interaction = true", "", "linear", True, "Today's default differs"),
        (1, "", "--form linear", "linear", False, ""),
        (1, "interaction = false", "--form adaptive", "adaptive", False, "keeps the treatment-mediator interaction"),
        (1, "", "--form adaptive", "adaptive", False, "keeps the treatment-mediator interaction"),
        (2, "", "", "adaptive", True, ""),
        (2, "interaction = false", "", "adaptive", False, ""),
    ],
)
def test_what_an_absent_entry_means_in_each_format(tmp_path, capsys, number, entry, flags, form, has_product, note):
    linear_trial(400).eval("y = y + a * m").to_csv(tmp_path / "trial.csv", index=False)
    roles = 'treatment = "a"\noutcome = "y"\ncandidates = ["m"]\nreplicates = 0\ndelta = []\ndraws = 1000'
    (tmp_path / "s.toml").write_text(f'format = {number}\n[data]\npath = "trial.csv"\n[analysis]\n{roles}\n{entry}')
    effects = json.loads(command("run", tmp_path / "s.toml", "--json", "--quiet", *flags.split()))["effects"]
    assert (effects["form"], "a:m" in effects["forms"][-1]["products"]) == (form, has_product)
    said = capsys.readouterr().err
    assert note in said and bool(note) == bool(said)


def test_the_nomination_is_the_same(rerun):
    assert read_json(rerun)["mediators"] == read_json(STORED)["mediators"] == ["sleep", "active"]
    for name, columns in {"screening.csv": ["candidate", "type", "verdict"], "edges.csv": ["from", "to"]}.items():
        pd.testing.assert_frame_equal(pd.read_csv(rerun / name)[columns], pd.read_csv(STORED / name)[columns])


@pytest.mark.parametrize("name", ["effects.csv", "sensitivity.csv", "missingness.csv"])
def test_the_effects_agree_within_monte_carlo_error(rerun, name):
    old, new = pd.read_csv(STORED / name), pd.read_csv(rerun / name)
    labels = [label for label in old if label not in {"estimate", "lower", "upper", "sd", "mc_error"}]
    pd.testing.assert_frame_equal(new[labels], old[labels])
    # These models make the remainder zero, and 0.2.0 reported its own simulation noise there.
    is_remainder = old["effect"] == "remainder"
    assert not new.loc[is_remainder, ["estimate", "lower", "upper"]].to_numpy().any()
    old, new = old[~is_remainder], new[~is_remainder]
    # Both runs have Monte Carlo error, and other imputations add noise. With 20 other seeds, 0.2.0 itself moved an
    # estimate by at most 4.3 errors and an interval's end by 0.12 of its width. Without the prior: 29 and 0.67.
    error = np.sqrt(2) * old["mc_error"]
    assert ((new["estimate"] - old["estimate"]).abs() / error).max(skipna=False) < 6
    for end in ("lower", "upper"):
        assert ((new[end] - old[end]).abs() / (old["upper"] - old["lower"])).max(skipna=False) < 0.18


def test_a_study_file_runs_as_the_tutorial_says(tmp_path, monkeypatch):
    shutil.copytree(RELEASED, tmp_path / "medgraph-demo")
    monkeypatch.chdir(tmp_path)
    (line,) = re.findall(r"`medgraph (run \S+study.toml)`", page("tutorial.md"))
    assert "sleep and active are nominated" in command(*line.split())


@pytest.fixture(scope="module")
def trial():
    return mg.read_data(TRIAL_FILE, sheet=None)


@pytest.fixture(scope="module")
def effects(trial):
    return mg.mediate(trial, **SLEEP)


def test_every_function_has_the_results_that_the_reference_names(trial, effects, hiv, tmp_path):
    model = mg.fit_loglinear(hiv, [["IC", "SSC-W"], ["SSC-W", "SSC-F"]], count="count")
    results = {
        "analyze": mg.analyze(trial, **CANDIDATES, **QUICK),
        "fit_loglinear": model,
        "search_loglinear": mg.search_loglinear(hiv, **TABLE),
        "discover": mg.discover(hiv, **HIV_ROLES),
        "assess_stability": mg.assess_stability(trial, **CANDIDATES, fractions=[0.5], replicates=5, scheduler=None),
        "mediate": effects,
        "assess_sensitivity": mg.assess_sensitivity(effects, delta=[0]),
        "assess_missingness": mg.assess_missingness(effects, shift=[1], column="sleep", arm="control"),
    }
    arguments = {
        "folder": [tmp_path / "saved"],
        "larger": [mg.fit_loglinear(hiv, [["IC", "SSC-W", "SSC-F"]], count="count")],
        "kind, name": ["mediator", "sleep"],
        "": [],
    }
    rows = dict(re.findall(r"^\| `(\w+)\(.*\|(.*)\|$", page("reference.md"), re.MULTILINE))
    assert set(rows) == {*results, "read_data", "inspect_data"}
    assert len(mg.inspect_data(trial)) == len(trial.columns)
    for function, result in results.items():
        for name, call in re.findall(r"`\.(\w+)(\(.*?\))?`", rows[function]):
            member = getattr(result, name)
            assert member(*arguments[call[1:-1]]) is not None if call else not callable(member), (function, name)
        assert len(result.tidy()) and result.summary() and json.loads(result.to_json()) and result.plot().axes


def test_every_command_takes_the_options_that_the_reference_names():
    helps = "".join(command(name, "--help") for name in documented("reference.md", "Functions and commands", 1))
    names = {*documented("reference.md", "Roles", 0), *documented("reference.md", "Options", 0), "no_id", "json"}
    flags = {"--no-laplace" if name == "laplace" else f"--{name.replace('_', '-')}" for name in names}
    assert len(flags) > 45
    assert flags - set(re.findall(r"--[a-z-]+", helps)) == set()


@pytest.mark.parametrize(
    "line",
    [
        "inspect",
        "fit --generators arm,active active,mood --compare arm,active,mood",
        "search --variables arm active mood",
        "discover {roles} --candidates all --no-id",
        "stability {roles} --candidates sleep active --fractions 0.5 --replicates 5",
        "mediate {roles} {quick}",
        "sensitivity {roles} {quick} --delta 0",
        "missingness {roles} {quick} --shift 1",
    ],
)
def test_the_commands_print_json_alone(line):
    roles, quick = "--treatment arm --outcome pain --baseline age", "--mediator sleep --draws 1000"
    name, *flags = line.format(roles=roles, quick=quick).split()
    assert json.loads(command(name, TRIAL_FILE, *flags, "--json"))


def test_the_priors_of_the_reference_are_used(trial):
    (priors,) = re.findall(r"```json\n(.*?)```", page("reference.md"), re.DOTALL)
    informed, plain = (
        mg.mediate(trial[:30], **SLEEP, missing="drop", priors=given).coefficients().set_index("term").loc["sleep"]
        for given in (json.loads(priors), None)
    )
    assert informed["sd"] < 0.85 * plain["sd"]


# Between them, these give every role and option of the reference, and each call on the page for users of R.
SEARCHES = [
    {"space": "decomposable", "direction": "exhaustive", "criterion": "aic"},
    {"space": "graphical", "direction": "forward", "criterion": "test", "alpha": 0.01},
    {"space": "hierarchical", "max_order": 2, "direction": "backward", "criterion": 3},
    {"direction": "both", "criterion": "bic", "required": [("IC", "TIME")], "forbidden": [("IC", "SSC-F")]},
    {"structural_zeros": [{"IC": 1, "SSC-W": 1, "SSC-F": 0}]},
]
DISCOVERIES = [
    {"method": "ordered", "candidates": "all", "missing": "impute", "id": False},
    {"method": "undirected", "candidates": ["sl*", "active"]},
    {"candidates": ["sleep", "active"], "confounders": ["mood"], "missing_codes": {"age": [-99]}},
]
MEDIATIONS = [
    {"control": "therapy", "treated": "control", "id": "person", "eligible": "adult"},
    {"outcome": "active", "event": "no", "link": "probit", "interaction": True, "mediator_value": 6},
    {"outcome": "active", "link": "logit", "time": "age", "horizon": 50, "baseline": []},
    {"outcome": "mood", "types": {"mood": "count"}, "offset": "age", "baseline": []},
    {"mediator": ["sleep", "active"], "separately": True, "levels": {"active": ["yes", "no"]}},
    {"mediator": ["sleep", "active"], "order": [["sleep"], ["active"]], "count": "mood"},
    {"sampler": "stanli", "laplace": False, "interval": 0.9, "randomized": True, "seed": 2, "n_jobs": 1},
    {"priors": {"outcome": {"location": 0, "covariance": 100, "residual_scale": 10}}},
]
SENSITIVITIES = [
    {"delta": [0.5], "feedback": True},
    {"delta": [0.5], "prior": "uniform", "center": {"intercept": 0, "treatment": 0.1, "mediator": 0.1, "outcome": 0.1}},
]
ANALYSES = [{"split": 0.5, "fractions": [0.5], "replicates": 5, "scheduler": None, "shift": [1]}]


def test_no_role_or_option_of_the_reference_is_left_out():
    given = {name for call in SEARCHES + DISCOVERIES + MEDIATIONS + SENSITIVITIES + ANALYSES for name in call}
    named = {*documented("reference.md", "Roles", 0), *documented("reference.md", "Options", 0)}
    assert named - given - set(SLEEP) == {"column", "arm"}  # assess_missingness gets these two above


@pytest.mark.parametrize("options", SEARCHES, ids=" ".join)
def test_the_options_of_a_search(hiv, options):
    possible = hiv.query("not (IC == 1 and `SSC-W` == 1 and `SSC-F` == 0)") if "structural_zeros" in options else hiv
    assert mg.search_loglinear(possible, **TABLE, **options).model.graph.has_edge("SSC-W", "SSC-F")


@pytest.mark.parametrize("options", DISCOVERIES, ids=" ".join)
def test_the_options_of_discovery(trial, options):
    assert set(mg.discover(trial, **TRIAL, **options).mediators) == {"sleep", "active"}


@pytest.mark.parametrize("options", MEDIATIONS, ids=" ".join)
def test_the_options_of_mediation(trial, options):
    data = trial.assign(adult=np.where(trial["age"] > 30, "yes", "no"))
    if "id" in options:
        data["person"] = data.index // 2
    table = mg.mediate(data, **SLEEP | {"missing": "drop"} | options).tidy()
    assert {"total", "nie", "nde"} <= set(table["effect"])
    assert np.isfinite(table[["estimate", "lower", "upper"]]).all(axis=None)


@pytest.mark.parametrize("options", SENSITIVITIES, ids=" ".join)
def test_the_options_of_sensitivity(trial, options):
    table = mg.assess_sensitivity(mg.mediate(trial, **SLEEP, missing="drop"), **options).tidy()
    assert table.query("effect == 'nie' and delta == 0.5")["estimate"].item() < 0


@pytest.mark.parametrize("options", ANALYSES, ids=" ".join)
def test_the_options_of_a_whole_analysis(trial, options):
    result = mg.analyze(trial, **CANDIDATES, **QUICK | options)
    assert set(result.discovery.mediators) == {"sleep", "active"}
    assert result.sensitivity is None
    assert 1 in set(result.missingness.tidy()["shift"])


def test_the_effects_have_the_documented_names(trial):
    data, both = trial.dropna(), SLEEP | {"mediator": ["sleep", "active"]}
    counted = SLEEP | {"outcome": "mood", "types": {"mood": "count"}}
    timed = SLEEP | {"outcome": "active", "time": "age", "baseline": []}
    calls = [both, both | {"order": [["sleep"], ["active"]]}, SLEEP | {"outcome": "active"}, counted, timed]
    table = pd.concat(mg.mediate(data, **call).tidy(details=True) for call in calls)
    assert set(documented("results.md", "Effects", 0)) - {"effect"} <= set(table["effect"])
    assert set(table["scale"]) == {"difference", "risk_ratio", "odds_ratio", "rate_ratio"}
    assert {"rmst", "risk"} <= set(table["level"])
    assert {"estimate", "interval", "sd", "mc_error"} <= set(table)


def test_a_mistake_raises_the_documented_error(trial):
    with pytest.raises(mg.MedgraphError, match="slep"):
        mg.mediate(trial, **TRIAL, mediator="slep")
