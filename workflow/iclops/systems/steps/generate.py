"""Draw sets of tasks that are slow to draw, and store their solution operators."""

from iclops.core.artefacts import write_arrays
from iclops.core.job import Job
from iclops.systems.family import AnySystems


def run(job: Job, families: list[AnySystems], split: str, count: int, seed: int) -> None:
    """The first family is the training one, and the others are its shifts."""
    trained = families[0]._in_basis(job.inputs.get("basis"))
    for index, family in enumerate(families):
        write_arrays(job.out, {f"operators.{index}": family.tasks(split, seed, count, trained)})
