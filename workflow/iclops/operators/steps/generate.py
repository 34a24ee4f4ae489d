"""Draw the training, validation or test tasks of a family of operators."""

from iclops.core.job import Job
from iclops.operators.family import AnyOperators
from iclops.operators.task_files import write_tasks


def run(
    job: Job, family: AnyOperators, count: int, pairs: int, seed: int, split: str, **options: bool
) -> None:
    write_tasks(job.out, family.tasks(split, seed, count, pairs, **options))
