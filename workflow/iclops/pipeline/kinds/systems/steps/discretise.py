"""Assemble and invert sets of PDEs, in the coordinates that the model trains in."""

import logging

import numpy as np

from iclops.common.arrays import invert
from iclops.pde.field import in_blocks, task_count
from iclops.pde.space import converted
from iclops.pipeline.kinds.systems.steps.system_files import with_basis
from iclops.pipeline.steps.artefacts import read_arrays, write_arrays
from iclops.pipeline.steps.job import Job
from iclops.systems.families._pde import Pde
from iclops.systems.families.elliptic import Elliptic
from iclops.systems.family import AnySystems

log = logging.getLogger(__name__)

_BLOCK = 2**22  # matrix entries held in float64 at once
_PECLET_TASKS = 32


def run(job: Job, families: list[AnySystems], test: bool) -> None:
    """The first family is the training one."""
    trained = with_basis(job, families[0])
    for index, family in enumerate(families):
        assert isinstance(family, Pde)
        assert isinstance(trained, Pde)
        if family.space == trained.space:
            family = family.solved_in(trained.built)
        draws = read_arrays(job.inputs["draws"], f"draws.{index}")
        count, step = task_count(draws), max(1, _BLOCK // family.size**2)
        # Training tasks are many, and float32 is enough for them.
        operators = np.empty((count, family.size, family.size), np.float64 if test else np.float32)
        for start, part in zip(range(0, count, step), in_blocks(draws, step), strict=True):
            block = invert(family.assemble(part), "the PDE")
            if family.built is not trained.built:
                block = converted(block, family.built, trained.built)
            operators[start : start + step] = block
            log.info(
                "set %d of %d: %d of %d tasks", index + 1, len(families), start + len(block), count
            )
        write_arrays(job.out, {f"operators.{index}": operators})
        if test and isinstance(family, Elliptic) and family.advects:
            numbers = family.cell_peclet(next(in_blocks(draws, _PECLET_TASKS)))
            write_arrays(job.out, {f"peclet.{index}": numbers})
