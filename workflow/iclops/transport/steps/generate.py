"""Draw the training tasks of a user's transport family, and store them as pools of samples."""

from iclops.core.artefacts import write_arrays
from iclops.core.job import Job
from iclops.transport.tasks import Drawn


def run(job: Job, drawn: Drawn, seed: int) -> None:
    pools = drawn.pools(seed)
    arrays = {"samples": pools.samples, "sizes": pools.sizes}
    write_arrays(job.out, arrays | pools.units.arrays("units"))
