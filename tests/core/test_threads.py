"""The number of threads changes no result."""

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import sparseprior as sp
from sparseprior.core.threads import meanwhile


def test_a_prior_is_the_same_on_one_thread_and_on_several(tmp_path):
    rng = np.random.default_rng(0)
    groups = np.arange(80).repeat(12)
    values = rng.gamma(rng.uniform(2, 4, 80)[groups])
    for cores in (1, 3):
        with threadpool_limits(cores):
            sp.learn(values, groups, rng=0).save(tmp_path / str(cores))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


@pytest.mark.parametrize("cores", [1, 3])
def test_work_done_meanwhile_runs_once_and_raises_its_errors(cores):
    calls = []
    with threadpool_limits(cores):
        with meanwhile(lambda: calls.append(0) or len(calls)) as result:
            assert [result(), result()] == [1, 1]
        with pytest.raises(ZeroDivisionError), meanwhile(lambda: 1 / 0) as result:
            result()
