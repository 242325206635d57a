"""Time every feature beside its peer, and print a Markdown table.

    python benchmarks/speed.py                       # needs the `peers` extra
    python benchmarks/speed.py density 'cli-*'       # some cases; --list names them all
    python benchmarks/speed.py --json speed.json

`reweight` races R's mixsqp if Rscript (on PATH, or named by RSCRIPT) has it, and otherwise EM.
The exit status is 1 if a case fails to run or fails its check; a missed time is only marked.
"""

import argparse
import json
import os
import platform
import sys
import tempfile
import traceback
from fnmatch import fnmatch
from importlib import import_module, metadata
from pathlib import Path

from harness import CASES, ENOUGH_SECONDS, REPEATS, Case, measure

TOPICS = ["flights", "estimates", "features", "distances", "weights", "tools", "commands"]
LIBRARIES = "sparseprior numpy scipy numba polars pandas pot scikit-learn scikit-dimension numpyro"
LIBRARIES += " lightgbm"
COLUMNS = "Case|Work|Peer|Ours|Peer's|Ratio|Target|Our peak|Peer's peak|Notes"
LEGEND = (
    "The ratio is the peer's time over ours. Times are the best of up to "
    f"{REPEATS} turns; a side stops after {ENOUGH_SECONDS:g} s. Peaks are of the whole process, "
    "with its libraries and input; a command's cannot read below its launcher's, about 30 MB."
)


def machine() -> dict[str, str]:
    import numpy  # noqa: F401  (loads the BLAS that is described)
    import psutil
    from threadpoolctl import threadpool_info

    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    models = (line.partition(": ")[2] for line in lines if line.startswith("model name"))
    blas = (
        f"{one['internal_api']} {one['version']}, threads: {one['num_threads']}"
        for one in threadpool_info()
    )
    return {
        "Processor": f"{next(models, platform.machine())}, {os.cpu_count()} cores",
        "Memory": f"{psutil.virtual_memory().total / 1e9:.0f} GB",
        "System": f"{platform.system()}, Python {platform.python_version()}",
        "BLAS": "; ".join(blas),
        "Libraries": ", ".join(f"{name} {metadata.version(name)}" for name in LIBRARIES.split()),
    }


def record(case: Case) -> dict:
    found = {key: getattr(case, key) for key in ("name", "work", "peer", "target", "most_bytes")}
    try:
        sides, found["note"] = measure(case)
    except Exception as error:  # one broken case should not lose the rest of the run
        traceback.print_exc()
        return found | {"failed": True, "note": f"**failed**: {error!r:.150}"}
    for side, timed in sides.items():
        found |= {f"{side}_seconds": timed.seconds, f"{side}_peak_bytes": timed.peak_bytes}
    if case.peer:
        found["ratio"] = found["peer_seconds"] / found["ours_seconds"]
    if case.target:
        found["met"] = found["ratio"] >= case.target
    if case.most_bytes:
        found["met"] = found["ours_peak_bytes"] < case.most_bytes
    return found


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1000:.3g} ms"


def megabytes(size: float) -> str:
    return f"{size / 1e6:,.0f} MB"


def times(ratio: float) -> str:
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.3g}x"


def row(found: dict) -> str:
    def shown(key, show=str):
        return "" if found.get(key) is None else show(found[key])

    target = shown("target", times) + shown("most_bytes", megabytes)
    cells = [
        *map(shown, ["name", "work", "peer"]),
        *(shown(key, duration) for key in ["ours_seconds", "peer_seconds"]),
        shown("ratio", times),
        target + shown("met", lambda met: "" if met else " **missed**"),
        *(shown(key, megabytes) for key in ["ours_peak_bytes", "peer_peak_bytes"]),
        shown("note"),
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help="cases, or patterns of them")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the figures here")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that cases run")
    parser.add_argument("--list", action="store_true", help="name the cases and stop")
    arguments = parser.parse_args()
    for topic in TOPICS:
        import_module(f"cases.{topic}")
    patterns = arguments.names or ["*"]
    for pattern in patterns:
        if not any(fnmatch(case.name, pattern) for case in CASES):
            parser.error(f"no case is named {pattern!r}; see --list")
    chosen = [case for case in CASES if any(fnmatch(case.name, one) for one in patterns)]
    if arguments.list:
        print("\n".join(f"{case.name:24}{case.work}" for case in chosen))
        return

    about, records = machine(), []
    print("".join(f"- {key}: {value}\n" for key, value in about.items()))
    print(
        "**Quick run: sizes are cut, so the figures mean nothing.**" if arguments.quick else LEGEND
    )
    print(f"\n| {COLUMNS.replace('|', ' | ')} |\n|---|---|---|{'--:|' * 6}---|", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(SPEED_FOLDER=folder, SPEED_QUICK=str(int(arguments.quick)))
        for case in chosen:
            records.append(record(case))
            print(row(records[-1]), flush=True)
    if arguments.json:
        everything = {"machine": about, "quick": arguments.quick, "cases": records}
        arguments.json.write_text(json.dumps(everything, indent=2) + "\n")
    sys.exit(any(found.get("failed") for found in records))


if __name__ == "__main__":
    main()
