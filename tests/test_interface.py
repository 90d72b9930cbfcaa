"""The signatures, the docstrings, the command line and the reference page tell one story."""

import ast
import doctest
import inspect
import json
import re

import pytest
from helpers import ROOT, linear_trial

import medgraph as mg
from medgraph.api.keywords import keywords_of
from medgraph.cli.parser import COMMANDS, build_parser
from medgraph.core.options import OPTIONS, Spelling

FUNCTIONS = [name for name in mg.__all__ if inspect.isfunction(getattr(mg, name))]
REFERENCE = (ROOT / "docs" / "reference.md").read_text("utf-8")
# Here None replaces the option's default, with a meaning that the function's docstring or the reference page gives.
OWN_DEFAULTS = {
    "analyze": {"fractions", "shift", "space"},
    "discover": {"space"},
    "assess_stability": {"space"},
    "assess_sensitivity": {"randomized", "seed"},
}
each_function = pytest.mark.parametrize("name", FUNCTIONS)


@each_function
def test_every_keyword_is_typed_and_has_the_options_default(name):
    signature = inspect.signature(getattr(mg, name))
    assert signature.return_annotation is not signature.empty
    for parameter in signature.parameters.values():
        assert parameter.kind not in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL)
        assert parameter.annotation not in (parameter.empty, "Any")
    for key, keyword in keywords_of(getattr(mg, name)).items():
        if keyword.default is not keyword.empty:
            assert keyword.default == (None if key in OWN_DEFAULTS.get(name, ()) else OPTIONS[key].default)


def test_no_signature_restates_a_default():
    for node in ast.parse((ROOT / "medgraph" / "api" / "functions.py").read_text("utf-8")).body:
        if isinstance(node, ast.FunctionDef):
            for keyword, default in zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True):
                assert default is None or ast.unparse(default) in ("None", f"DEFAULT.{keyword.arg}")


@each_function
def test_the_docstring_lists_every_parameter_and_its_example_runs(name, tmp_path, monkeypatch):
    function = getattr(mg, name)
    assert re.findall(r"^(\w+) : ", function.__doc__, re.MULTILINE) == list(inspect.signature(function).parameters)
    assert "Returns\n-------" in function.__doc__
    monkeypatch.chdir(tmp_path)
    example = doctest.DocTestParser().get_doctest(function.__doc__, {}, name, None, 0)
    failed, attempted = doctest.DocTestRunner(verbose=False).run(example)
    assert failed == 0 and attempted > 1


@pytest.mark.parametrize("command", COMMANDS)
def test_a_command_takes_every_keyword_of_its_functions(command):
    for function in COMMANDS[command].calls:
        for key in keywords_of(function):
            option, flag = OPTIONS[key], "--" + key.replace("_", "-")
            words = (
                [f"--{option.off[0]}"]
                if option.spelling is None
                else [flag]
                if option.spelling is Spelling.FLAG
                else [flag, "1"]
            )
            assert set(vars(build_parser().parse_args([command, "a.csv", *words]))) == {"command", "file", key}


def test_every_option_is_taken_somewhere():
    taken = {key for name in FUNCTIONS for key in keywords_of(getattr(mg, name))}
    assert set(OPTIONS) == taken | {"json"} | {key for command in COMMANDS.values() for key in command.own_options}


def test_the_reference_page_lists_every_option_with_its_default():
    section = REFERENCE[REFERENCE.index("## Roles") : REFERENCE.index("## Study files")]
    rows = {
        key: cells
        for names, cells in re.findall(r"^\| (`.*?) \|(.*)", section, re.MULTILINE)
        for key in re.findall(r"`(\w+)`", names)
    }
    assert set(rows) == set(OPTIONS)
    for key, option in OPTIONS.items():
        if option.default is not None:
            assert rows[key].split("|")[0].strip() == f"`{json.dumps(option.default)}`"
    assert [name for name in mg.__all__ if f"`{name}" not in REFERENCE] == []


def test_analyze_takes_every_option_of_its_stages():
    stages = (mg.discover, mg.assess_stability, mg.mediate, mg.assess_sensitivity, mg.assess_missingness)
    options = {key for stage in stages for key in keywords_of(stage)}
    assert options - set(keywords_of(mg.analyze)) == set()


@each_function
def test_a_misspelt_keyword_gets_the_nearest_name(name):
    function = getattr(mg, name)
    for key in inspect.signature(function).parameters:
        with pytest.raises(mg.MedgraphError, match=f"no role or option '{key}x'. Did you mean '{key}'"):
            function(**{f"{key}x": 1})


@pytest.mark.parametrize(
    ("name", "roles", "words"),
    [
        ("discover", {"outcome": "y"}, "Name the treatment"),
        ("mediate", {"mediator": "m", "outcome": "y"}, "Name the treatment"),
        ("mediate", {"treatment": "a"}, "Name the mediator and the outcome"),
        ("mediate", {"treatment": "a", "outcome": "y", "mediator": "sam*"}, "No usable mediator.*same is constant"),
        ("discover", {"treatment": "a", "candidates": "same"}, "No candidate is left.*same is constant"),
    ],
)
def test_what_is_lacking_is_named(name, roles, words):
    with pytest.raises(mg.MedgraphError, match=words):
        getattr(mg, name)(linear_trial(30).assign(same=1), **roles)


@each_function
def test_the_result_classes_are_exported(name):
    returned = inspect.signature(getattr(mg, name)).return_annotation
    assert returned == "pd.DataFrame" or issubclass(getattr(mg, returned), mg.Result)


@pytest.mark.parametrize(
    ("name", "given", "words"),
    [
        ("simulated_trial", {"seed": 1}, "It takes no arguments"),
        ("discover", {"mediator": "m"}, "among 'candidates'.*use mediate"),
        ("mediate", {"mediators": "m"}, "Did you mean 'mediator'"),
        ("mediate", {"covariates": ["z"]}, "as 'baseline'"),
        ("mediate", {"prior": {}}, "Did you mean 'priors'"),
        ("analyze", {"data": linear_trial(30), "treatment": "a", "prior": {"outcome": {}}}, "use priors"),
    ],
)
def test_a_keyword_from_elsewhere_gets_the_one_that_is_meant(name, given, words):
    with pytest.raises(mg.MedgraphError, match=words):
        getattr(mg, name)(**given)


@each_function
def test_help_defines_the_short_names_of_types(name):
    function = getattr(mg, name)
    for short in re.findall(r"\b(Level|Names|Numbers|Pairs)\b", str(inspect.signature(function))):
        assert f"`{short}` is " in function.__doc__


@pytest.mark.parametrize("name", mg.__all__)
def test_every_public_signature_can_be_shown(name):
    """Python evaluates annotations when it shows one, and some types are imported only for type checking."""
    public = getattr(mg, name)
    for _, function in [(name, public), *inspect.getmembers(public)]:
        if inspect.isfunction(function):
            assert str(inspect.signature(function)).startswith("(")
