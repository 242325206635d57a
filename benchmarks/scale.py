"""Time and peak memory of `sparseprior fit` on large Parquet files.

    python benchmarks/scale.py                  # 10 and 100 million rows in 100,000 groups
    python benchmarks/scale.py --rows 1000000 10000000 --groups 10000

The values are unrounded and the rows are in random order, which is the hardest case: every row is
distinct, and every batch touches every group. The larger file takes about 1 GB of temporary disk.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

ROWS_AT_ONCE = 1_000_000


def write_table(path: Path, rows: int, groups: int) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    rng = np.random.default_rng(0)
    labels = pa.array([f"sensor-{number}" for number in range(groups)])
    centre, spread = rng.normal(3, 0.4, groups), rng.uniform(0.2, 0.6, groups)
    schema = pa.schema({"sensor": pa.string(), "latency": pa.float64()})
    with pq.ParquetWriter(path, schema) as writer:
        for start in range(0, rows, ROWS_AT_ONCE):
            group = rng.integers(groups, size=min(ROWS_AT_ONCE, rows - start))
            latency = rng.lognormal(centre[group], spread[group])
            writer.write_table(pa.table([labels.take(group), latency], schema=schema))


def measure(folder: Path, rows: int, groups: int) -> tuple[float, float]:
    """Seconds and peak gigabytes of one `fit`, from start-up to the written summary."""
    table = folder / "table.parquet"
    with ProcessPoolExecutor(1) as apart:  # a child's peak memory starts from its parent's
        apart.submit(write_table, table, rows, groups).result()
    command = [sys.executable, "-m", "sparseprior", "fit", str(table)]
    options = ["--group", "sensor", "--value", "latency", "--out", str(folder / "summary.parquet")]
    start = time.perf_counter()
    process = subprocess.Popen(command + options)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("fit failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e9


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[10_000_000, 100_000_000])
    parser.add_argument("--groups", type=int, default=100_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        measure(Path(folder), 10_000, 100)  # so that compiling is not timed
        results = [measure(Path(folder), rows, arguments.groups) for rows in arguments.rows]
    print(f"{'rows':>12} {'groups':>9} {'seconds':>8} {'x first':>8} {'peak GB':>8}")
    for rows, (seconds, peak) in zip(arguments.rows, results, strict=True):
        ratio = seconds / results[0][0]
        print(f"{rows:12,} {arguments.groups:9,} {seconds:8.1f} {ratio:8.1f} {peak:8.2f}")


if __name__ == "__main__":
    main()
