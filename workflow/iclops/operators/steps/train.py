"""Train a model of operators, or its baseline `no_prompt`."""

from dataclasses import replace

import numpy as np

from iclops.core.artefacts import describe_model, write_model
from iclops.core.grids import repeats_its_end
from iclops.core.job import Job
from iclops.operators.layout import Layout, Symmetry
from iclops.operators.model import AnyOperatorModel
from iclops.operators.settings import OperatorTraining, TrainingTasks
from iclops.operators.task_files import read_tasks


def run(
    job: Job,
    layout: Layout,
    symmetries: tuple[Symmetry, ...],
    directions: tuple[int, ...],
    has_y_first: bool,
    model: AnyOperatorModel,
    train: OperatorTraining,
    seed: int,
    sees_pairs: bool,
) -> None:
    tasks = read_tasks(job.inputs["tasks"], layout.evolves)
    fit = model.fit(TrainingTasks(tasks, layout, symmetries, train, seed, job, sees_pairs))
    description = describe_model("operators", model, train, seed, len(tasks))
    description |= {"layout": layout._asdict(), "symmetries": symmetries, "sees_pairs": sees_pairs}
    description |= {"directions": directions, "has_y_first": has_y_first}
    axes = range(2, 2 + len(layout.grid))
    description["repeats_end"] = any(repeats_its_end(tasks.inputs[:4, :4], axis) for axis in axes)
    write_model(job.out, replace(fit, arrays={"grid": np.array(layout.grid)}), description)
