"""Draw sets of tasks that are slow to draw, and store their solution operators."""

from iclops.core.artefacts import write_arrays
from iclops.core.job import Job
from iclops.systems.family import AnySystems
from iclops.systems.inverses import draw_operators
from iclops.systems.steps.system_files import with_basis


def run(job: Job, families: list[AnySystems], count: int, seed: int, test: bool) -> None:
    """The first family is the training one, and the others are its shifts."""
    trained = with_basis(job, families[0])
    for index, family in enumerate(families):
        operators = draw_operators(family, trained, count, seed, test)
        write_arrays(job.out, {f"operators.{index}": operators})
