"""Machines that lack what most have."""

import os
import resource
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from iclops.core.errors import IclopsError
from iclops.core.memory import peak_mb
from iclops.pipeline.run import options


def test_numba_compiles_where_it_can_write_nowhere():
    """Root can write anywhere, so numba is left with one place to try, which is no folder."""
    code = (
        "import numpy as np, iclops.operators.equations.weno, iclops.systems.definite_inverse\n"
        "from iclops.transport.distances import to_nearest\n"
        "print(*to_nearest(*np.float32([[[0]], [[0]]])))"
    )
    nowhere = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": os.devnull,
        "NUMBA_OPT": "0",
    }
    assert (
        subprocess.check_output([sys.executable, "-c", code], env=os.environ | nowhere) == b"0.0\n"
    )


@pytest.mark.skipif(sys.platform != "linux", reason="getrusage has other units")
def test_the_peak_memory_is_known_without_vmhwm(monkeypatch):
    monkeypatch.setattr(Path, "read_text", lambda path: "Name:\tpython\nVmRSS:\t100 kB\n")
    assert peak_mb() == pytest.approx(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)


def test_a_default_storage_provider_is_refused():
    settings = SimpleNamespace(default_storage_provider="s3")
    workflow = SimpleNamespace(storage_settings=settings)
    with pytest.raises(IclopsError, match="--default-storage-provider is not supported"):
        options.check(workflow, {})
