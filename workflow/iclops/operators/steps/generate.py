"""Draw the training, validation or test tasks of a family of operators."""

from iclops.core.job import Job
from iclops.operators.family import AnyOperators


def run(
    job: Job, family: AnyOperators, count: int, pairs: int, seed: int, split: str, **options: bool
) -> None:
    family.tasks(split, seed, count, pairs, **options).write(job.out)
