import ast

from helpers import ROOT

# docs/architecture.md lists these. A module imports only from its own layer and those before it.
LAYERS = [
    "core",
    "results",
    "reading",
    "study",
    "families",
    "regression",
    "missing",
    "graphs",
    "loglinear",
    "discovery",
    "stability",
    "posterior",
    "gformula",
    "sensitivity",
    "pipeline",
    "report",
    "cli",
    "__main__",
]


def test_imports_point_one_way():
    package = ROOT / "medgraph"
    imports = [
        (path.relative_to(package).parts[0].removesuffix(".py"), node.module.split(".")[1])
        for path in package.rglob("*.py")
        for node in ast.parse(path.read_text("utf-8")).body
        if isinstance(node, ast.ImportFrom) and node.module.startswith("medgraph.") and path != package / "__init__.py"
    ]
    assert len(imports) > 100
    assert [pair for pair in imports if LAYERS.index(pair[0]) < LAYERS.index(pair[1])] == []
