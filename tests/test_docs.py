import re
import shlex
import shutil

import pytest
from helpers import ROOT

from medgraph.cli.main import main


@pytest.mark.parametrize("page", ["README.md", "docs/tutorial.md"])
def test_the_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    names = {}
    for language, code in re.findall(r"```(sh|python)\n(.*?)```", (ROOT / page).read_text("utf-8"), re.DOTALL):
        if language == "python":
            exec(code, names)
        else:
            for command in re.findall(r"medgraph (.*)", code):
                assert main(shlex.split(command)) == 0
    (report,) = tmp_path.rglob("report.html")
    assert (
        "SSC-W separates IC from SSC-F: an" if page == "README.md" else "sleep and active: the"
    ) in report.read_text("utf-8")
