"""Find the eigenfunctions of a mesh, once for all the tasks and seeds that use them."""

from iclops.core.artefacts import write_arrays
from iclops.core.job import Job
from iclops.systems.families._pde import Pde
from iclops.systems.family import AnySystems


def run(job: Job, tasks: AnySystems) -> None:
    assert isinstance(tasks, Pde)
    assert tasks.built.modes is not None
    tasks.check_basis()
    write_arrays(job.out, {"modes": tasks.built.modes})
