"""Run one step: `python -P launch.py RULE/HASH`. With `--serve`, fork the steps of a run.

Started by path, so that any Python, a conda environment's too, runs the very code that planned
the step, whether or not iclops is installed there.
"""

import gc
import importlib.util
import os
import sys
from pathlib import Path

if __name__ == "__main__":
    gc.set_threshold(200_000)  # imports make many objects and little garbage
    spec = importlib.util.spec_from_file_location(
        "iclops", Path(__file__).parents[1] / "__init__.py"
    )
    assert spec is not None
    assert spec.loader is not None
    sys.modules["iclops"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["iclops"])

    from iclops.pipeline import forks

    if sys.argv[1] == forks.SERVE:
        forks.serve()
        sys.exit()
    if (status := forks.run_in_fork(sys.argv[1])) is None:
        from iclops.pipeline.runner import main

        status = main(sys.argv[1])
    # Everything is on disk, and unloading torch would take most of a second.
    os._exit(status)
