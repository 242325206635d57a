"""The bundled table."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import polars as pl

PATH = Path(__file__).with_name("flight_delays.parquet")
FEATURES = ("carrier", "origin", "distance", "month", "hour")
CREDIT = (
    "US Bureau of Transportation Statistics, packaged for R by Hadley Wickham as nycflights13 (CC0)"
)


def example_table(*, features: bool = False) -> "pl.DataFrame":
    """The flights that left New York in 2013, as a Polars table of 327,346 rows.

    `flight` is the carrier and flight number, and `delay` the arrival delay in minutes. With
    `features`, there are also `carrier`, `origin`, `distance`, `month` and the scheduled `hour`.
    From the US Bureau of Transportation Statistics, packaged for R by Hadley Wickham as
    nycflights13 (CC0).
    """
    import polars as pl

    return pl.read_parquet(PATH, glob=False, columns=["flight", "delay", *FEATURES * features])
