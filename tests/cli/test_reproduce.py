from click.testing import CliRunner
from matplotlib.image import imread

from sparseprior.cli import main


def test_reproduce_writes_the_figures_and_measures_the_claims(tmp_path):
    result = CliRunner().invoke(main, ["reproduce", "--quick", "--out", str(tmp_path / "paper")])
    assert result.exit_code == 0, result.output
    assert result.stdout == (tmp_path / "paper" / "claims.md").read_text()
    figures = [imread(path) for path in (tmp_path / "paper").glob("*.png")]
    assert len(figures) == 8
    assert all(figure.std() > 0.05 for figure in figures)

    rows = [line.strip("| ").split(" | ") for line in result.stdout.splitlines()[2:]]
    slopes = [float(measured) for _, claim, measured, _ in rows if "slope" in claim]
    assert [round(slope * 2) for slope in slopes] == [-1, -1, 1]
    verdicts = {name: holds for name, _, _, holds in rows}
    assert verdicts["Example 5.3, as printed"] == "NO"
    assert verdicts["Example 5.3, mended"] == verdicts["Example 3.4"] == "yes"
