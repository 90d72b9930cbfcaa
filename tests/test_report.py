import csv
import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import QUICK, ROLES, linear_trial
from lxml import html
from report_runs import DESIGNS
from scipy import stats
from trials import screening_trial

import medgraph as mg
from medgraph.cli.main import main
from medgraph.report import folder as folders
from medgraph.report.effects_text import diagnostics_grid, diagnostics_words

AWKWARD = {
    "a": '=arm "quoted"',
    "z1": "âge: à l'entrée",
    "m1": "<script>alert(1)</script>",
    "m2": "$cost$ in \\frac{US$",
    "side1": "_a, very long name of a measurement that was taken at the second visit {{ 7 * 7 }}",
    "y": "y ~ C(x) | 痛み",
}
LEVELS = ["=1+1", "<b>$high$</b>", "@über"]


@pytest.fixture(scope="module")
def folders_by_run(tmp_path_factory):
    data = screening_trial(700, np.random.default_rng(0), noise=0).drop(columns="prognostic")
    data = data.assign(
        a=np.where(data["a"], "+drug <i>", "placebo"), y=np.array(LEVELS)[np.digitize(data["y"], [-0.3, 0.9])]
    ).rename(columns=AWKWARD)
    root = tmp_path_factory.mktemp("report")
    data.to_csv(root / "trial.csv", index=False)
    found = mg.analyze(
        mg.read_data(root / "trial.csv"), treatment=AWKWARD["a"], outcome=AWKWARD["y"], baseline=[AWKWARD["z1"], "z2"],
        candidates="all", levels={AWKWARD["y"]: LEVELS}, replicates=20, delta=[0, 0.5], draws=1000,
    )  # fmt: skip
    nothing = mg.analyze(
        linear_trial(through=0), treatment="a", outcome="y", candidates=["m"], replicates=20, draws=1000
    )
    return {"mediators": found.save(root / "mediators"), "none": nothing.save(root / "none")}


@pytest.fixture(scope="module")
def small_result():
    return mg.analyze(linear_trial(200), treatment="a", outcome="y", candidates=["m"], **QUICK)


def test_awkward_names_stay_text_everywhere(folders_by_run):
    folder = folders_by_run["mediators"]
    assert {AWKWARD["m1"], AWKWARD["m2"]} <= set(json.loads((folder / "results.json").read_bytes())["mediators"])
    page = (folder / "report.html").read_text("utf-8")
    assert (
        "<script" not in page
        and "<b>$" not in page
        and "<i>" not in page
        and "&lt;script&gt;" in page
        and "{{ 7 * 7 }}" in page
    )
    for path in folder.glob("*.csv"):
        with path.open(encoding="utf-8", newline="") as stream:
            cells = [cell for row in csv.reader(stream) for cell in row]
        assert not any(cell.startswith(("=", "+", "@")) for cell in cells)
    assert "'=1+1" in (folder / "effects.csv").read_text("utf-8")
    words = " ".join(ElementTree.parse(folder / "graph.svg").getroot().itertext())
    assert AWKWARD["m2"] in words and AWKWARD["a"] in words


def test_a_study_file_reproduces_every_number(folders_by_run, tmp_path, capsys):
    folder = folders_by_run["mediators"]
    assert main(["run", str(folder / "study.toml"), "--json", "--quiet", "--n-jobs", "1"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out) == json.loads((folder / "results.json").read_bytes())
    assert printed.err == ""


def test_the_report_holds_no_participants_values(folders_by_run):
    page = (folders_by_run["none"] / "report.html").read_text("utf-8") + (
        folders_by_run["none"] / "results.json"
    ).read_text("utf-8")
    assert not any(f"{value:.8f}"[:-1] in page for value in linear_trial(through=0)["y"])


@pytest.fixture(scope="module")
def all_folders(folders_by_run, tmp_path_factory):
    root = tmp_path_factory.mktemp("designs")
    return folders_by_run | {design.__name__: design().save(root / design.__name__) for design in DESIGNS}


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs Chromium")
    from playwright.sync_api import sync_playwright

    quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)
        yield launched
        launched.close()


# The words and numbers that pass the window's edge, and those that a line break cuts other than at a hyphen.
MISPLACED = r"""() => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT), range = document.createRange();
  const outside = [], broken = [];
  while (walker.nextNode()) {
    const node = walker.currentNode, head = node.parentElement.closest("thead");
    if (node.parentElement.closest("svg") || head?.offsetWidth <= 1) continue;
    for (const word of node.data.matchAll(/[-−]?\d[\d.,]*(e[-+]\d+)?%?|[A-Za-z]+/g)) {
      range.setStart(node, word.index + /^-/.test(word[0]) * /\w/.test(node.data[word.index - 1] ?? ""));
      range.setEnd(node, word.index + word[0].length);
      const boxes = [...range.getClientRects()].filter(box => box.width);
      if (boxes.some(box => box.left < 0 || box.right > innerWidth + 1)) outside.push(word[0]);
      if (boxes.some(box => box.top >= boxes[0].bottom - 2)) broken.push(word[0]);
    }
  }
  return {outside, broken};
}"""
SMALLEST_TYPE = """texts => Math.min(...texts.map(text => {
  const scale = text.getScreenCTM();
  return parseFloat(getComputedStyle(text).fontSize) * Math.hypot(scale.a, scale.b);
}))"""
DEAD_LINKS = "links => links.map(link => link.hash).filter(hash => document.querySelectorAll(hash).length != 1)"
A4_TEXT_WIDTH = 657  # pixels, within the page's margins


def test_a_browser_finds_no_error_no_request_and_nothing_off_screen(all_folders, browser):
    page, events = browser.new_page(), []
    for event in ("console", "pageerror", "dialog", "request"):
        page.on(event, lambda seen: events.append(getattr(seen, "url", seen)))
    for name, folder in all_folders.items():
        events.clear()
        page.goto((folder / "report.html").as_uri())
        assert events == [(folder / "report.html").as_uri()]
        assert page.locator("figure svg").count() == len(list(folder.glob("*.png"))) == len(list(folder.glob("*.pdf")))
        assert page.locator("figure svg").count() >= 3
        assert page.locator("main a").evaluate_all(DEAD_LINKS) == []
        for width in (1280, 360, 390):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width, name
        assert page.evaluate(MISPLACED) == {"outside": [], "broken": []}, name
        page.locator("figure label").evaluate_all("labels => labels.forEach(label => label.click())")
        assert page.locator("svg text").evaluate_all(SMALLEST_TYPE) >= 10, name
        assert page.evaluate("document.documentElement.scrollWidth") <= 390, name


@pytest.mark.skipif(not shutil.which("pdftotext"), reason="needs Poppler")
def test_on_a4_no_word_breaks_and_no_heading_ends_a_page(all_folders, browser):
    page = browser.new_page(viewport={"width": A4_TEXT_WIDTH, "height": 800})
    page.emulate_media(media="print")
    for name, folder in all_folders.items():
        page.goto((folder / "report.html").as_uri())
        assert page.evaluate(MISPLACED) == {"outside": [], "broken": []}, name
        headings = {"".join(text.split()) for text in page.locator("main > section :is(h2, h3, h4)").all_inner_texts()}
        with_figure = page.locator("section:has(> :nth-child(2):is(p, ul) + figure, > figure:nth-child(2))")
        pairs = with_figure.evaluate_all("parts => parts.map(part => part.querySelector('h2, h3, h4').innerText)")
        captions = with_figure.evaluate_all("parts => parts.map(part => part.querySelector('figcaption b').innerText)")
        printed = page.pdf(prefer_css_page_size=True)
        text = subprocess.run(["pdftotext", "-layout", "-", "-"], input=printed, capture_output=True, check=True).stdout
        sheets = text.decode().split("\f")[:-1]
        assert len(sheets) > 3
        for heading, caption in zip(pairs, captions, strict=True):
            assert any(heading in spaced(sheet) and caption in spaced(sheet) for sheet in sheets), (name, heading)
        for sheet in sheets:
            lines = ["".join(line.split()) for line in sheet.splitlines() if line.strip()]
            lines = lines[:-1] if lines[-1].isdigit() else lines
            assert lines[-1] not in headings or "Contents" in lines, name
            assert not re.match(r"Table\d+\.", lines[-1]) and not re.match(r"Figure\d+\.", lines[0]), name


def spaced(cell):
    return " ".join(cell.replace("−", "-").split())


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_libreoffice_finds_the_cells_of_the_csv_files_in_the_word_file(all_folders, tmp_path):
    copies = [shutil.copy(folder / "report.docx", tmp_path / f"{name}.docx") for name, folder in all_folders.items()]
    command = ["soffice", f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}", "--headless", "--convert-to"]
    subprocess.run([*command, "html", "--outdir", tmp_path, *copies], check=True, capture_output=True, timeout=300)
    for name, folder in all_folders.items():
        anchors = re.findall(r'class="table" id="(\w+)"', (folder / "report.html").read_text("utf-8"))
        assert sorted(anchors) == sorted(file.stem for file in folder.glob("table_*.csv")) and len(anchors) >= 6
        assert all(folders.is_among(file.name, folders.RESULT_FILES) for file in folder.glob("[!.]*"))
        converted = html.parse(tmp_path / f"{name}.html")
        for anchor, table in zip(anchors, converted.iter("table"), strict=True):
            with (folder / f"{anchor}.csv").open(encoding="utf-8", newline="") as stream:
                saved = [[spaced(cell.removeprefix("'")) for cell in row] for row in csv.reader(stream)]
            assert [[spaced(cell.text_content()) for cell in row] for row in table.iter("tr")] == saved, (name, anchor)
    words = spaced(html.parse(tmp_path / "mediators.html").getroot().text_content())
    assert all(text in words for text in AWKWARD.values())


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_only_medgraphs_own_files_are_replaced(small_result, tmp_path):
    out = small_result.save(tmp_path / "out")
    (out / "drafts").mkdir()
    (out / "drafts" / "report.html").write_text("mine")
    before = contents(out)
    assert contents(small_result.save(out)) == before
    (out / "effects.csv").write_text("edited")
    with pytest.raises(mg.MedgraphError, match=r"'effects\.csv' changed"):
        small_result.save(out)
    with pytest.raises(mg.MedgraphError, match="did not write"):
        small_result.save(out / "drafts")
    assert contents(out) == before | {Path("effects.csv"): b"edited"}
    assert list(tmp_path.iterdir()) == [out]


@pytest.mark.parametrize("failure", [KeyboardInterrupt, OSError(28, "No space left on device")])
@pytest.mark.parametrize(("method", "call"), [("write_bytes", 2), ("rename", 1), ("rename", 2)])
def test_a_failure_at_any_step_leaves_earlier_results_whole(tmp_path, monkeypatch, failure, method, call):
    folders.write_folder(tmp_path / "out", {"a.csv": b"old", "b.csv": b"old"})
    before, real, calls = contents(tmp_path), getattr(Path, method), []

    def failing(*arguments):
        calls.append(arguments)
        if len(calls) == call:
            raise failure
        return real(*arguments)

    monkeypatch.setattr(Path, method, failing)
    with pytest.raises((KeyboardInterrupt, mg.MedgraphError)):
        folders.write_folder(tmp_path / "out", {"a.csv": b"new", "b.csv": b"new"})
    assert contents(tmp_path) == before


def test_the_plain_difference_has_the_level_that_its_caption_states(tmp_path):
    data = linear_trial(300).assign(noise=np.random.default_rng(5).standard_normal(300))
    result = mg.analyze(
        data, treatment="a", outcome="y", baseline="z", candidates=["m", "noise"], interval=0.8, **QUICK
    )
    summary = result.effects.summary()
    assert "widened to 90%" in summary
    assert "The confidence interval of the plain difference between arms is at 80%." in summary
    (file,) = result.save(tmp_path / "out").glob("table_effects*.csv")
    levels = {row[0].strip(): row[-1] for row in csv.reader(file.read_text("utf-8").splitlines())}
    assert (levels["Unadjusted difference"], levels["Total effect"], levels["Direct effect"]) == ("80%", "80%", "90%")
    welch = stats.ttest_ind(data["y"][data["a"] == 1], data["y"][data["a"] == 0], equal_var=False)
    (plain,) = result.effects.unadjusted().itertuples()
    assert (plain.lower, plain.upper) == pytest.approx(tuple(welch.confidence_interval(0.8)), abs=0.002)


@pytest.mark.parametrize(("n", "n_outcomes", "n_laplace"), [(1000, 1000, 2), (190, 100, 1), (100, 100, 0)])
def test_each_fit_reports_the_diagnostics_of_its_own_method(n, n_outcomes, n_laplace):
    """A model with few rows is sampled by NUTS."""
    data = linear_trial(n, through=1)
    effects = mg.mediate(data.assign(y=data["y"].where(data.index < n_outcomes)), **ROLES)
    text, grid = effects.summary(), diagnostics_grid(effects.computed)
    assert ("Pareto k" in text) == ("importance sample" in text) == ("Pareto k" in grid) == (n_laplace > 0)
    assert ("R-hat" in text) == ("divergences" in text) == ("R-hat" in grid) == (n_laplace < 2)
    fits = json.loads(effects.to_json())["diagnostics"]
    assert sum(fit["pareto_k"] is not None for fit in fits) == n_laplace
    for fit in fits:
        assert (fit["r_hat"] is None) == (fit["divergences"] is None) == (fit["pareto_k"] is not None)


@pytest.mark.parametrize(
    ("options", "caption"),
    [
        ({"delta": [0, 0.5]}, "vary more. At delta = 0 there is no confounder.<"),
        ({"delta": [0.5]}, "vary more.<"),
        ({"delta": [0], "center": {"m": 1 / 3, "noise": 1, "outcome": 0.5}}, "fixed at the values that center gives.<"),
    ],
)
def test_the_hidden_confounder_is_described_as_it_was_set(options, caption, tmp_path):
    data = linear_trial(300).assign(noise=np.random.default_rng(5).standard_normal(300))
    result = mg.analyze(data, treatment="a", outcome="y", candidates=["m", "noise"], **QUICK | options)
    page = re.sub("</?var>", "", (result.save(tmp_path / "out") / "report.html").read_text("utf-8"))
    assert caption in page
    for words in ("0.333 for the link to m and 0.5 for the link to the outcome", "center is not used for noise"):
        assert (words in page) == ("center" in options)


def test_chains_that_were_run_again_get_a_sentence_of_their_own():
    effects = mg.mediate(linear_trial(100), **ROLES, draws=1000).computed
    (part,) = effects.parts
    first, last = part.posteriors
    last = replace(last, diagnostics=replace(last.diagnostics, method="NUTS, rerun with safer settings"))
    words = diagnostics_words(replace(effects, parts=(replace(part, posteriors=[first, last]),)))
    assert "1,000 draws by NUTS: R-hat" in words and "The chains for y were run again with safer settings." in words


def test_every_text_says_what_form_the_models_took(tmp_path):
    data = linear_trial(800).eval("y = y + z * z + a * m\nm = exp(m)")
    result = mg.analyze(data, treatment="a", outcome="y", baseline="z", candidates="m", **QUICK)
    mediator, outcome = result.effects.forms().itertuples()
    assert (mediator.family, mediator.scale) == ("transformation", "latent normal scale")
    assert "spline(z)" in outcome.curves and "a:m" in outcome.products
    folder = result.save(tmp_path / "out")
    page = (folder / "report.html").read_text("utf-8")
    assumptions, methods = (
        html.fromstring(page).get_element_by_id(f"section_{key}").text_content() for key in ("assumptions", "methods")
    )
    for text in (result.summary(), result.effects.summary(), result.to_json(), methods, assumptions):
        assert "curves in z and m" in text and "a by m" in text and "own transformation" in text
        assert text is assumptions or ("latent normal scale" in text and "sandwich-corrected" in text)
    assert "do not interact" not in assumptions and "Indirect, in the treated" in result.effects.summary()
    assert {"forms.csv", "fits.svg", "balance.csv", "overlap.csv", "overlap.png"} <= {f.name for f in folder.iterdir()}
    linear = mg.mediate(data, **ROLES, form="linear", draws=1000).summary()
    assert "no curve or product" in linear and "sandwich" not in linear and "in the treated" not in linear


def test_medians_come_with_a_caution(small_result, monkeypatch):
    monkeypatch.setattr(type(small_result.effects.computed), "medians", property(lambda _: {("y", "1 vs 0", None)}))
    assert "(1 vs 0) are too heavy-tailed for a mean" in mg.Analysis(replace(small_result.computed)).summary()
