"""Draw the random coefficients of sets of PDEs. Every discretisation shares them."""

from iclops.common.streams import stream
from iclops.common.weights import prefixed
from iclops.pde.field import AnyField, draw_fields
from iclops.pipeline.steps.artefacts import write_arrays
from iclops.pipeline.steps.job import Job


def run(
    job: Job,
    fields: list[dict[str, AnyField]],
    axes: int,
    count: int,
    seed: int,
    test: bool,
    scored_on: str,
) -> None:
    for index, by_key in enumerate(fields):
        rng = stream(seed, f"{scored_on} tasks" if test else "tasks")
        draws = draw_fields(by_key, axes, rng, count)
        write_arrays(job.out, prefixed(f"draws.{index}", draws))
