import sys
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import pandas as pd

from benchmarks.timing import Row
from iclops.core.memory import keep_freed_memory

CASES = (
    "prompts",
    "tasks",
    "assembly",
    "eigenfunctions",
    "large_meshes",
    "training",
    "prior",
    "calibration",
    "mmd",
    "scoring",
    "transport",
    "two_sided",
    "align",
    "operators",
    "fields",
    "forecast",
    "files",
    "growth",
    "pipeline",
    "gpu",
)
OUTPUT = Path("results/benchmarks.parquet")


def measure(case: str) -> list[Row]:
    keep_freed_memory()  # as in a job; without it, page faults can double a peer's time
    return list(import_module(f"benchmarks.{case}").run())


def main(cases: list[str]) -> None:
    if unknown := set(cases) - set(CASES):
        sys.exit(f"no case {', '.join(unknown)}; choose from {', '.join(CASES)}")
    rows = []
    for case in cases or CASES:
        # A process for each, so that no case inherits another's memory or thread pools.
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            found = pool.submit(import_module("benchmarks.__main__").measure, case).result()
        for row in found:
            print(row, flush=True)
        rows += found
    if not rows:
        return
    table = pd.DataFrame(rows)
    table.insert(4, "ratio", table.peer_seconds / table.seconds)
    OUTPUT.parent.mkdir(exist_ok=True)
    table.to_parquet(OUTPUT, index=False)
    print(table.to_string(index=False, float_format="{:.3g}".format))


if __name__ == "__main__":
    main(sys.argv[1:])
