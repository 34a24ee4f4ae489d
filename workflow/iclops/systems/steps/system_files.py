"""What the systems steps read and write: a PDE's basis, the tasks, and a trained model."""

from pathlib import Path
from typing import Any

import numpy as np

from iclops.core.artefacts import describe_model, read_array, write_model
from iclops.core.job import Job
from iclops.core.scores import Fit
from iclops.systems.covariance import Whitening
from iclops.systems.family import Systems
from iclops.systems.inverses import draw_operators
from iclops.systems.model import AnySystemArchitecture, SystemTraining


def with_basis(job: Job, tasks: Systems) -> Systems:
    """The tasks in the eigenfunctions that the step `reduce` found, if they use any."""
    if "basis" not in job.inputs:
        return tasks
    return tasks._with_modes(read_array(job.inputs["basis"], "modes"))


def training_operators(job: Job, tasks: Systems, train: SystemTraining, seed: int) -> np.ndarray:
    """The training tasks: from the store if the plan has put them there, and else drawn anew."""
    if "tasks" in job.inputs:
        return read_array(job.inputs["tasks"], "operators.0")
    return draw_operators(tasks, tasks, train.tasks, seed, test=False)


def write_system_model(
    folder: Path,
    fit: Fit,
    tasks: Systems,
    whitening: Whitening,
    model: AnySystemArchitecture,
    train: SystemTraining,
    seed: int,
    **more: Any,
) -> None:
    description = describe_model("systems", model, train, seed, train.tasks)
    description |= {"label_noise": whitening.noise, **more}
    arrays, about = tasks._for_model_file()
    arrays |= {"frame.root": whitening.root, "frame.weight": whitening.weight}
    write_model(folder, fit, arrays, description | about)
