"""The path diagram's numbers against least squares and the truth, and the legibility of the figures."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.patches import FancyBboxPatch
from scipy import special, stats

import medgraph as mg
from medgraph.gformula.path_contrasts import PathContrasts
from medgraph.report.canvas import SMALL, WIDTH, styled
from medgraph.report.figure_files import figure_files
from medgraph.report.path_figure import has_path_diagram, path_caption, path_figure

QUICK = {"treatment": "a", "outcome": "y", "draws": 1000, "n_jobs": 1}


def trial(n, arms=2):
    rng = np.random.default_rng(3)
    return pd.DataFrame({"a": rng.integers(0, arms, n), "z": rng.normal(size=n)}), lambda: rng.normal(size=n)


def legs(data, **options):
    (estimate,) = mg.mediate(data, **QUICK | options).computed.parts
    return PathContrasts(estimate, estimate.study.contrasts[0], 0.95)


def assert_least_squares(leg, data, response, predictors):
    """The first predictor's coefficient, with its interval."""
    x = np.column_stack([data[predictors], np.ones(len(data))])
    slopes, squares, *_ = np.linalg.lstsq(x, data[response])
    error = np.sqrt(squares[0] / (len(x) - x.shape[1]) * np.linalg.inv(x.T @ x)[0, 0])
    expected = slopes[0] + np.array([0, -1.96, 1.96]) * error
    assert np.array(leg[:3]) / leg.step == pytest.approx(expected, abs=0.3 * error)


def assert_near(leg, truth):
    assert abs(leg.estimate - truth) < 0.75 * (leg.upper - leg.lower) < 0.4 * abs(truth)


def words(figure):
    return " ".join(" ".join(text.get_text() for text in figure.axes[0].texts).split())


def assert_legible(figure):
    """No text is small, clipped, or touches other text, a line or a box's border."""
    with styled():
        renderer, axes = FigureCanvasAgg(figure).get_renderer(), figure.axes[0]
        texts = [text.get_window_extent(renderer) for text in axes.texts]
    boxes = [patch.get_window_extent(renderer) for patch in axes.patches if isinstance(patch, FancyBboxPatch)]
    lines = [line.get_window_extent(renderer) for line in axes.lines]

    def holds(outer, inner):
        return outer.contains(*inner.min) and outer.contains(*inner.max)

    assert figure.get_figwidth() <= WIDTH and min(text.get_size() for text in axes.texts) >= SMALL
    assert all(holds(figure.bbox, each) for each in texts + boxes)
    assert not any(one.overlaps(other) for group in (texts, boxes) for one, other in combinations(group, 2))
    assert not any(text.overlaps(line) for text in texts for line in lines)
    assert all(holds(box, text) for box in boxes for text in texts if box.overlaps(text))


@pytest.mark.parametrize("is_ordered", [False, True])
def test_linear_legs_are_least_squares(is_ordered):
    data, noise = trial(400)
    data["m"] = data.a + data.z + noise()
    data["k"] = 20 * (0.5 * data.a + 0.8 * data.m + noise())
    data["y"] = data.a - data.m + 0.03 * data.k + data.z + noise()
    paths = legs(data, mediator=["m", "k"], baseline="z", form="linear", order=["m", "k"] if is_ordered else None)
    assert_least_squares(paths.to_mediator("m"), data, "m", ["a", "z"])
    assert_least_squares(paths.to_mediator("k"), data, "k", ["a", "z", "m"] if is_ordered else ["a", "z"])
    assert_least_squares(paths.from_mediator("m"), data, "y", ["m", "a", "z", "k"])
    assert_least_squares(paths.from_mediator("k"), data, "y", ["k", "a", "z", "m"])
    assert_least_squares(paths.from_mediator("m", "k"), data, "k", ["m", "a", "z"])
    assert (paths.from_mediator("m").step, paths.from_mediator("k").step) == (1, 10)


def test_legs_are_true_with_a_skewed_mediator_a_curve_and_a_product():
    data, noise = trial(3000)
    data["m"] = np.exp(0.5 * data.a + 0.3 * data.z + 0.4 * noise())
    data["y"] = 2 * np.log(data.m) + data.a * data.m + data.z + noise()
    paths, (low, high) = legs(data, mediator="m", baseline="z"), data.m.quantile([0.25, 0.75])
    assert_near(paths.to_mediator("m"), np.exp(0.125) * np.expm1(0.5))
    assert_near(paths.from_mediator("m"), 2 * np.log(high / low) / (high - low) + 0.5)
    assert paths.from_mediator("m").varies


def test_binary_legs_are_differences_in_probability():
    data, noise = trial(4000)
    data["m"] = (noise() < data.a - 0.5).astype(int)
    data["y"] = (special.ndtr(noise()) < special.expit(2 * data.m + data.z - 1)).astype(int)
    paths = legs(data, mediator="m", baseline="z", form="linear")
    assert_near(paths.to_mediator("m"), stats.norm.cdf(0.5) - stats.norm.cdf(-0.5))
    assert_near(paths.from_mediator("m"), np.mean(special.expit(1 + data.z) - special.expit(data.z - 1)))


def test_a_path_that_no_number_describes_has_none():
    data, noise = trial(500)
    data = data.assign(u=noise(), v=noise(), kind=np.array(["p", "q", "r"])[np.digitize(noise(), [-0.5, 0.5])])
    data["y"] = data.u**2 + (2 * data.a - 1) * data.v + noise()
    effects = mg.mediate(data, mediator=["u", "v", "kind"], **QUICK).computed
    figure = path_figure(effects)
    assert all(reason in words(figure) for reason in ("rises and falls", "differs by arm", "differs by category"))
    assert words(figure).count("no single number") == 4
    assert_legible(figure)


def test_the_strongest_eight_mediators_fit_with_long_labels():
    data, noise = trial(200)
    names = [f"m{place}" for place in range(9)]
    data = data.assign(**{name: data.a + noise() for name in names})
    data["y"] = data[names[1:]].sum(axis=1) + noise()
    labels = {name: f"WWW cost in $ or $_{name} reported by the patient at the twelve-week visit" for name in names}
    labels |= {"a": "Allocation " * 8, "y": "W" * 70}
    effects = mg.mediate(data, mediator=names, form="linear", labels=labels, **QUICK).computed
    figure = path_figure(effects)
    assert_legible(figure)
    assert [name for name in names if name in words(figure)] == names[1:]
    assert "Of 9 mediators, the 8" in words(figure) and "Of 9 mediators, the 8" in path_caption(effects)
    assert b"$ or $_m1" in figure_files(figure)["svg"]


@pytest.mark.parametrize("options", [{"order": ["m", "k"]}, {"separately": True}])
def test_each_contrast_has_a_panel_with_the_tables_numbers(options):
    data, noise = trial(300, arms=3)
    data = data.assign(m=data.a + noise(), k=data.a + noise(), a=np.array(["control", "low", "high"])[data.a])
    data["y"] = data.m - 2 * data.k + noise()
    effects = mg.mediate(data, mediator=["m", "k"], form="linear", interval=0.9, **QUICK | options)
    figure, table = path_figure(effects.computed), effects.tidy()
    assert_legible(figure)
    for row in table[table["effect"].isin(["total", "nde", "nie", "sie"])].itertuples():
        assert f"{row.estimate:z.2f} ({row.lower:z.2f} to {row.upper:z.2f})".replace("-", "−") in words(figure)
    assert "90% credible" in words(figure)


def test_nomination_gives_arrows_and_states_both_levels():
    data, noise = trial(300)
    data = data.assign(m=data.a + noise(), k=noise())
    data["y"] = data.m + noise()
    quick = QUICK | {"form": "linear", "replicates": 0, "delta": []}
    result = mg.analyze(data, candidates=["m", "k"], labels={"m": "Sleep"}, **quick)
    assert "97.5% credible intervals (95% for the total effect)" in path_caption(result.computed)
    graph = result.plot()
    heads = [patch for patch in graph.axes[0].patches if type(patch).__name__ == "Polygon"]
    assert "Sleep" in words(graph) and len(heads) == result.computed.discovery.graph.number_of_edges()

    nothing = mg.analyze(data, candidates=["k"], **quick).computed
    figure = path_figure(nothing)
    assert has_path_diagram(nothing) and "Indirect" not in words(figure)
    assert_legible(figure)
    pdf = figure_files(figure)["pdf"]
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf and b"Date" not in pdf
    assert pdf == figure_files(path_figure(nothing))["pdf"]
