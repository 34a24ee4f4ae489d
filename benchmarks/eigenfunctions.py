"""The first 32 eigenfunctions of a cube with 29,791 unknowns, beside SciPy's usual call."""

import time
from collections.abc import Iterator

import numpy as np
from scipy.sparse.linalg import eigsh
from threadpoolctl import threadpool_limits

from benchmarks.timing import Row
from iclops.core.memory import peak_mb
from iclops.pde.solvers import lowest_modes
from iclops.pde.space import element_space
from iclops.systems.family import Systems

TASKS = {"family": "elliptic", "space": {"basis": "eigen", "mesh": "cube", "refine": 5}}


def run() -> Iterator[Row]:
    """Each side is slow, so it runs once, on one thread."""
    space = element_space(Systems.resolve(TASKS).elements)
    stiffness, mass = space.stiffness.matrix(), space.full_mass
    with threadpool_limits(1):
        started = time.perf_counter()
        modes, peak = lowest_modes(space, stiffness, 32), peak_mb()
        between = time.perf_counter()
        values = eigsh(stiffness.tocsc(), 32, mass.tocsc(), sigma=0)[0]
        ended = time.perf_counter()
    np.testing.assert_allclose(np.diag(modes.T @ (stiffness @ modes)), np.sort(values), rtol=1e-6)
    yield Row("eigenfunctions", "scipy's eigsh", between - started, ended - between, peak)
