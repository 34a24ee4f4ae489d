"""Run one job: `python -P launch.py MODULE ADDRESS [PARENT]`. With `--serve`, fork a run's jobs.

It is started by path, so that any Python, a conda environment's too, runs the very code that
planned the step, whether or not iclops is installed there. Given the id of its parent process, it
ends when that does, so that a killed run leaves no worker behind.
"""

import gc
import importlib.util
import os
import sys
import threading
import time
from pathlib import Path


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)


if __name__ == "__main__":
    gc.set_threshold(200_000)  # imports make many objects and little garbage
    spec = importlib.util.spec_from_file_location(
        "iclops", Path(__file__).parents[2] / "__init__.py"
    )
    assert spec is not None
    assert spec.loader is not None
    sys.modules["iclops"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["iclops"])

    from iclops.pipeline.jobs import forks

    if sys.argv[1] == forks.SERVE:
        forks.serve(int(sys.argv[2]))
        os._exit(0)
    if sys.argv[3:]:
        threading.Thread(target=_end_with, args=[int(sys.argv[3])], daemon=True).start()
    if (status := forks.run_in_fork(*sys.argv[1:3])) is None:
        from iclops.pipeline.jobs.runner import main

        status = main(sys.argv[1], sys.argv[2])
    # Everything is on disk, and unloading torch would take most of a second.
    os._exit(status)
