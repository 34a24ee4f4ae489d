"""The pipeline's own costs: many experiments and, once `make run` has run, the default study."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import yaml

from benchmarks.growth import tenfold
from benchmarks.timing import Row
from iclops.config.study import load_study
from iclops.pipeline.cache import store
from iclops.pipeline.plan.state import CacheState
from iclops.pipeline.plan.study import plan


def timed_run(folder: Path | str, *words: str) -> tuple[float, float]:
    """Seconds, and the peak memory of the largest process."""
    command, started = [sys.executable, "-m", "iclops", "run", *words], time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, "the run failed"
    return time.perf_counter() - started, usage.ru_maxrss / 1024


def _experiments(count: int) -> tuple[float, float]:
    experiments = [
        {"name": f"e{index}", "kind": "systems", "tasks": {"family": "rotated", "high": 2 + index}}
        for index in range(count)
    ]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "many.yaml").write_text(yaml.safe_dump({"experiments": experiments}))
        return timed_run(folder, "many.yaml")


def run() -> Iterator[Row]:
    yield tenfold("10 × experiments", _experiments(2), _experiments(20))
    default = plan(load_study())
    if CacheState(default).pending:
        print("The default study is not cached, so its costs are left out. See `make run`.")
        return
    records = [store.read_json(store.manifest_path(address)) for address in default.steps]
    starting, total = (
        sum(r[key] for r in records) for key in ("startup_cpu_seconds", "cpu_seconds")
    )
    disk = sum(size for record in records for size, _ in record["files"].values())
    peak = max(record["peak_mb"] for record in records)
    share = starting / total
    note = f"{share:.0%} of the CPU time of {len(records)} steps; {disk / 1e9:.2f} GB stored"
    yield Row("starting processes", "the default run's jobs", starting, total, peak, note)
    seconds, peak = timed_run(".")
    yield Row("nothing to do", "the default run's jobs", seconds, total, peak)
