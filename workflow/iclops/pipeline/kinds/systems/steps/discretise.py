"""Assemble and invert sets of PDEs, in the coordinates that the model trains in."""

import logging

import numpy as np

from iclops.common.arrays import invert
from iclops.pde.space import converted
from iclops.pipeline.steps.artefacts import read_arrays, write_arrays
from iclops.pipeline.steps.job import Job
from iclops.systems.families.elliptic import Elliptic

log = logging.getLogger(__name__)

_BLOCK = 2**22  # matrix entries held in float64 at once


def run(job: Job, families: list[Elliptic], test: bool) -> None:
    """The first family is the training one."""
    wanted = families[0].space
    for index, family in enumerate(families):
        if family.space == wanted:
            family = family.model_copy(update={"space": wanted})  # which is built already
        draws = read_arrays(job.inputs["draws"], f"draws.{index}")
        count, step = len(draws["diffusion"]), max(1, _BLOCK // family.size**2)
        # Training tasks are many, and float32 is enough for them.
        operators = np.empty((count, family.size, family.size), np.float64 if test else np.float32)
        for start in range(0, count, step):
            part = slice(start, start + step)
            block = invert(family.assemble({k: v[part] for k, v in draws.items()}), "the PDE")
            if family.space is not wanted:
                block = converted(block, family.space.built, wanted.built)
            operators[part] = block
            log.info(
                "set %d of %d: %d of %d tasks", index + 1, len(families), start + len(block), count
            )
        write_arrays(job.out, {f"operators.{index}": operators})
