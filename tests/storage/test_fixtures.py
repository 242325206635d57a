"""Files saved by released versions must keep giving the answers that they gave then."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import sparseprior as sp

FIXTURES = Path(__file__).parents[1] / "fixtures"
ANSWERS = {
    f"{path.parent.name}/{name}": then
    for path in sorted(FIXTURES.glob("*/answers.json"))
    for name, then in json.loads(path.read_text()).items()
}
PRIORS = json.loads((FIXTURES / "v2/priors.json").read_text())
# These had engines of their own, or weighed rows in a way that let a heavy one take over.
CONVERTED = {
    f"v2/{name}" for name in ("censored", "exposure", "features", "features-booleans", "weights")
}


# In these, one value holds over half of some groups' rows, and their other values were tapered.
CONVERTED |= {"v2/trials", "v2/ordered"}


def chances(estimate, then):
    if "labels" in then:
        return estimate.pmf(np.array(then["labels"])[:, None])
    if not estimate.event_shape:
        return [estimate.cdf(then["limits"][0])]
    return [estimate.marginal(k).cdf(limits) for k, limits in enumerate(then["limits"])]


@pytest.mark.parametrize("name", ANSWERS)
def test_a_saved_posterior_keeps_its_groups_counts_and_chances(name):
    posterior, then = sp.load(FIXTURES / f"{name}.posterior"), ANSWERS[name]
    assert posterior.prior.kind == then["kind"]
    assert list(posterior) == then["groups"]
    assert posterior.rows.tolist() == then["rows"]
    gaps = np.abs(np.subtract(chances(posterior.estimate(), then), then["chances"]))
    is_converted = name in CONVERTED or (name[:2] == "v1" and then["kind"] != "vector")
    if name.startswith("v1/exact") or not is_converted:
        assert gaps.max() < 1e-4
    assert gaps.mean() < 0.02


@pytest.mark.parametrize("name", ANSWERS)
def test_an_upgraded_file_is_saved_again_without_change(name, tmp_path):
    upgraded = sp.load(FIXTURES / f"{name}.posterior")
    upgraded.save(tmp_path / "again")
    both = upgraded, sp.load(tmp_path / "again")
    found = (chances(one.estimate(), ANSWERS[name]) for one in both)
    np.testing.assert_allclose(*found, rtol=0, atol=1e-14)


@pytest.mark.parametrize("name", PRIORS)
def test_a_saved_prior_gives_later_rows_the_chances_that_it_did(name):
    prior, then = sp.load(FIXTURES / f"v2/{name}.prior"), PRIORS[name]
    later = pl.read_csv(FIXTURES / "v2/later.csv", schema_overrides={"kind": pl.String})
    posterior = prior.update(then["value"], "g", data=later)
    asked = {
        "new group": prior.estimate(),
        "estimate": posterior.estimate(),
        "adjusted": posterior.adjusted().estimate(),
        "predict": posterior.predict(later[::6]),
    }
    at = np.array(then.get("labels") or then["limits"])[:, None]
    for answer, laws in asked.items():
        found = laws.pmf(at) if "labels" in then else laws.cdf(at)
        assert np.abs(found - then[answer]).mean() < 0.02, answer
    assert posterior.summary(level=0.9).height == 10


def test_a_saved_prior_is_that_of_the_saved_posterior():
    prior, posterior = (
        sp.load(FIXTURES / f"v1/small-counts.{end}") for end in ("prior", "posterior")
    )
    assert (prior.kind, prior.training_groups, prior.training_rows) == ("count", 30, 240)
    ours, theirs = (one.update([3, 9]).estimate() for one in (prior, posterior.prior))
    np.testing.assert_array_equal(ours.pmf(np.arange(30)), theirs.pmf(np.arange(30)))
