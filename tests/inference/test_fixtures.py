"""Files saved by released versions must keep giving the answers that they gave then."""

import json
from pathlib import Path

import numpy as np
import pytest

import sparseprior as sp

FIXTURES = Path(__file__).parents[1] / "fixtures"
SUMMARIES = json.loads((FIXTURES / "summaries.json").read_text())


@pytest.mark.parametrize("name", SUMMARIES)
def test_a_saved_posterior_gives_its_summary(name):
    summary = sp.load(FIXTURES / name).summary()
    for column, expected in SUMMARIES[name].items():
        close = pytest.approx(expected, 1e-3, 1e-5) if isinstance(expected[0], float) else expected
        assert summary[column].to_list() == close


def test_a_saved_prior_is_that_of_the_saved_posterior():
    prior, posterior = (sp.load(FIXTURES / f"v1-numbers.{end}") for end in ("prior", "posterior"))
    assert (prior.kind, prior.training_groups, prior.training_rows) == ("count", 30, 240)
    ours, theirs = (one.update([3, 9]).estimate() for one in (prior, posterior.prior))
    np.testing.assert_array_equal(ours.pmf(np.arange(30)), theirs.pmf(np.arange(30)))
