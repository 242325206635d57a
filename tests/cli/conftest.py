import shlex

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from sparseprior.cli import main


@pytest.fixture(scope="package")
def shops():
    rng = np.random.default_rng(0)
    names = ["007", "7", "NA", "São Paulo", "Zürich", "Lee, J", "Köln Süd", "Besançon"]
    shop = np.arange(64) % 8
    sales = rng.normal(300 * shop, 500).round(2)
    return pl.DataFrame({"shop": np.array(names)[shop], "sales": sales})


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Run a command line in an empty folder. With `fails`, expect that message and no traceback."""
    monkeypatch.chdir(tmp_path)

    def run(line, stdin=None, fails=None):
        result = CliRunner().invoke(main, shlex.split(line), stdin, catch_exceptions=False)
        assert (result.exit_code != 0) == (fails is not None), result.stderr
        if fails is not None:
            assert fails in result.stderr
            assert not result.stdout
        return result

    return run
