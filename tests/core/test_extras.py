import sys

import pytest

import sparseprior as sp


def test_a_missing_extra_is_named(monkeypatch):
    for module in ("matplotlib", "ot"):
        monkeypatch.setitem(sys.modules, module, None)
    points = sp.empirical([[0, 1], [2, 3]])
    with pytest.raises(sp.InputError, match=r"sparseprior\[transport\]"):
        sp.distance(points, sp.empirical([[1, 1], [5, 3]]), "w1")
    with pytest.raises(sp.InputError, match=r"sparseprior\[plots\]"):
        points.plot()
