"""Draw the training tasks of a synthetic transport family, as pools of samples."""

from iclops.common.streams import stream
from iclops.pipeline.steps.artefacts import write_arrays
from iclops.pipeline.steps.job import Job
from iclops.transport.family import AnyTargets, TransportFamily
from iclops.transport.tasks import draw_pools


def run(job: Job, family: AnyTargets, count: int, size: int, seed: int) -> None:
    assert isinstance(family, TransportFamily)
    pools = draw_pools(family, stream(seed, "tasks"), count, size)
    write_arrays(
        job.out, {"samples": pools.samples, "sizes": pools.sizes} | pools.units.arrays("units")
    )
