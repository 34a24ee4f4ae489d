"""Read a PDE's basis, and write a trained systems model with the coordinates that it works in."""

from pathlib import Path
from typing import Any

from iclops.common.scores import Fit
from iclops.pipeline.steps.artefacts import read_array, write_model
from iclops.pipeline.steps.job import Job
from iclops.systems.covariance import Whitening
from iclops.systems.family import Systems
from iclops.systems.model import AnySystemArchitecture, SystemTraining


def with_basis(job: Job, tasks: Systems) -> Systems:
    """The tasks in the eigenfunctions that the step `reduce` found, if they use any."""
    if "basis" not in job.inputs:
        return tasks
    return tasks._with_modes(read_array(job.inputs["basis"], "modes"))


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
    description = {
        "kind": "systems",
        "model": model.model_dump(mode="json"),
        "train": train.model_dump(mode="json"),
        "seed": seed,
        "train_tasks": train.tasks,
        "label_noise": whitening.noise,
        **more,
    }
    arrays, about = tasks._for_model_file()
    arrays |= {"frame.root": whitening.root, "frame.weight": whitening.weight}
    write_model(folder, fit, arrays, description | about)
