"""The manual. `python tests/manual_pages.py` runs every page with examples, which takes too long for this suite."""

import re

import pytest
from helpers import ROOT
from manual_pages import BLOCK, PAGES, agree, check, with_real_output

from medgraph.core.options import OPTIONS

MANUAL = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
REFERENCE = (ROOT / "docs" / "reference.md").read_text("utf-8")


def test_quoted_numbers_may_differ_only_by_monte_carlo_error():
    assert agree("a fall of 0.65\n(0.46 to 0.86)", "a fall of 0.66 (0.45 to 0.86)")
    assert not any(agree("a fall of 0.65", real) for real in ("a fall of 0.75", "a rise of 0.65", "a fall of -0.65"))


def test_stale_output_fails_the_check_until_it_is_refreshed(tmp_path):
    page = tmp_path / "page.md"
    text = '```python\nprint("one\\n\\ntwo\\n\\nthree")\n```\n\nIt prints:\n\n```text paragraphs=2\n{}\n```\n'
    page.write_text(text.format("one"))
    assert not check([page], refresh=False)
    check([page], refresh=True)
    assert page.read_text() == text.format("two")
    assert check([page], refresh=False)


def test_a_command_that_fails_stops_the_check(tmp_path):
    with pytest.raises(RuntimeError, match=r"medgraph inspect absent\.csv"):
        with_real_output("```sh\nmedgraph inspect absent.csv\n```\n", tmp_path)


def test_every_page_that_quotes_output_is_checked():
    quoting = {page for page in MANUAL if any(block[0] == "text" for block in BLOCK.findall(page.read_text("utf-8")))}
    assert quoting == set(PAGES)


def test_every_option_is_explained_in_a_row_of_its_own():
    meanings = dict(re.findall(r"^\| `(\w+)` \|(?:[^|\n]*\|)? ([^|\n]+) \|$", REFERENCE, re.MULTILINE))
    for name, option in OPTIONS.items():
        assert len(meanings[name].split()) >= 6, name
        assert meanings[name].endswith("."), name
        assert option.off is None or f"--{option.off[0]}" in meanings[name], name


def test_links_lead_to_files_and_headings_that_exist():
    for page in MANUAL:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", page.read_text("utf-8")):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
                anchors = [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]
                assert anchor in anchors, (page.name, file, anchor)
