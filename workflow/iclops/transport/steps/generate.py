"""Draw the training tasks of a user's transport family, and store them as pools of samples."""

from iclops.core.artefacts import write_arrays
from iclops.core.job import Job
from iclops.transport.training_tasks import Extent, FamilyData


def run(job: Job, tasks: Extent, seed: int) -> None:
    pools = FamilyData(tasks, seed, {}).pools
    arrays = {"samples": pools.samples, "sizes": pools.sizes}
    write_arrays(job.out, arrays | pools.units.arrays("units"))
