"""Imports point one way. Those inside functions and under TYPE_CHECKING count too."""

import ast
import graphlib
import inspect
import sys

import pytest
from helpers import ROOT

from medgraph.report.notes import WORDS

# docs/architecture.md lists these. A module imports only from its own layer and those before it.
LAYERS = [
    "core", "reading", "study", "graphs", "families", "regression", "missing", "loglinear", "discovery", "stability",
    "posterior", "gformula", "sensitivity", "pipeline", "report", "api", "__init__", "cli", "__main__",
]  # fmt: skip
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): ast.parse(path.read_text("utf-8"))
    for path in (ROOT / "medgraph").rglob("*.py")
}


def imported_by(tree):
    """`from package import name` imports a module if there is one of that name, and otherwise the package."""
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, "imports are absolute"
            for alias in node.names:
                inner = f"{node.module}.{alias.name}"
                names.add(inner if inner in TREES else node.module)
    return names


IMPORTS = {module: imported_by(tree) & set(TREES) - {module} for module, tree in TREES.items()}


def layer(module):
    return LAYERS.index("__init__" if module == "medgraph" else module.split(".")[1])


@pytest.mark.parametrize(
    ("code", "module"),
    [
        ("def late():\n    from medgraph.report.plots import plot", "medgraph.report.plots"),
        ("if TYPE_CHECKING:\n    import medgraph.pipeline", "medgraph.pipeline"),
        ("from medgraph.report import notes", "medgraph.report.notes"),
        ("from medgraph import __version__", "medgraph"),
    ],
)
def test_every_form_of_import_is_seen(code, module):
    assert imported_by(ast.parse(code)) == {module}


def test_imports_point_one_way():
    pairs = [(module, other) for module, others in IMPORTS.items() for other in others]
    assert len(pairs) > 300
    assert [(module, other) for module, other in pairs if layer(module) < layer(other)] == []


def test_no_files_import_each_other_in_a_circle():
    graphlib.TopologicalSorter(IMPORTS).prepare()  # its CycleError lists the circle


def test_the_options_need_only_the_standard_library():
    modules = ["medgraph.core.options"]
    for module in modules:  # grows as it is read
        modules += IMPORTS[module]
        assert {name.split(".")[0] for name in imported_by(TREES[module])} <= {"medgraph", *sys.stdlib_module_names}


def test_every_note_has_words_that_take_its_facts():
    made = {
        (node.args[0].value, frozenset(keyword.arg for keyword in node.keywords))
        for tree in TREES.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "Note"
    }
    assert made == {(kind, frozenset(inspect.signature(words).parameters)) for kind, words in WORDS.items()}
