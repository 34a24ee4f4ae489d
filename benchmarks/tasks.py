"""Figure 4's tasks, from a seed to solution operators: drawing, assembling and inverting."""

from collections.abc import Iterator

import numpy as np

from benchmarks.timing import Row, beside
from iclops.pde.assembly import DenseAssembly
from iclops.pde.field import in_blocks
from iclops.systems.families._pde import Pde
from iclops.systems.family import Systems, task_stream

COUNT = 20_000


def run() -> Iterator[Row]:
    family: Pde = Systems.resolve({"family": "elliptic"})
    assembly = DenseAssembly(family.equation.terms(family.built), None)

    def ours() -> np.ndarray:
        return family.tasks("train", 0, COUNT)

    def batched() -> np.ndarray:
        """All d² integrals of 4,096 tasks in one product, and LAPACK's inverse of each matrix."""
        blocks = in_blocks(family.draw(task_stream("train", 0), COUNT), 4096)
        inverses = (np.linalg.inv(assembly(part)) for part in blocks)
        return np.concatenate([each.astype(np.float32) for each in inverses])

    np.testing.assert_allclose(ours(), batched(), atol=1e-7)
    yield beside("tasks", "batched NumPy", ours, batched, f"{COUNT:,} of {family.size} unknowns")
