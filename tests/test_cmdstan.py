import os

import numpy as np
import pytest
from helpers import ROLES, linear_trial, row, width
from trials import family_trial

import medgraph as mg

needs_cmdstan = pytest.mark.skipif("CMDSTAN" not in os.environ, reason="needs CmdStan")


@needs_cmdstan
@pytest.mark.parametrize(
    ("mediator", "outcome", "link"),
    [
        ("continuous", "binary", "logit"),
        ("ordinal", "count", "logit"),
        ("nominal", "survival", "logit"),
        ("binary", "ordinal", "probit"),
    ],
)
def test_the_two_runners_agree(mediator, outcome, link):
    data, roles = family_trial(mediator, outcome, 250, np.random.default_rng(0))
    default, other = (mg.mediate(data, **roles, link=link, sampler=sampler) for sampler in ("stanli", "cmdstan"))
    for one, two in (
        (default.coefficients(), other.coefficients()),
        (default.tidy(details=True).dropna(subset="sd"), other.tidy(details=True).dropna(subset="sd")),
    ):
        assert not one["estimate"].equals(two["estimate"])
        assert np.all(np.abs(one["estimate"] - two["estimate"]) < 0.1 * one["sd"])
        np.testing.assert_allclose(one["upper"] - one["lower"], two["upper"] - two["lower"], rtol=0.15)


@needs_cmdstan
def test_the_two_runners_agree_on_the_hidden_confounder():
    one, other = (
        row(
            mg.assess_sensitivity(mg.mediate(linear_trial(100), **ROLES, sampler=sampler), delta=0.3, feedback=True),
            "nie",
        )
        for sampler in ("stanli", "cmdstan")
    )
    assert (one.estimate, width(one)) == pytest.approx((other.estimate, width(other)), rel=0.08)


def test_without_cmdstan_the_error_says_how_to_get_it(monkeypatch, tmp_path):
    monkeypatch.setenv("CMDSTAN", str(tmp_path / "nowhere"))
    with pytest.raises(mg.MedgraphError, match="conda install"):
        mg.mediate(linear_trial(50), **ROLES, sampler="cmdstan")
