"""Write a trained systems model, with the coordinates that it works in."""

from pathlib import Path

from iclops.common.scores import Fit
from iclops.pipeline.steps.artefacts import write_model
from iclops.systems.covariance import Frame
from iclops.systems.model import Solver, SystemTraining


def write_system_model(
    folder: Path, fit: Fit, frame: Frame, model: Solver, train: SystemTraining, seed: int
) -> None:
    description = {
        "kind": "systems",
        "model": model.model_dump(mode="json"),
        "train": train.model_dump(mode="json"),
        "seed": seed,
        "train_tasks": train.tasks,
        "label_noise": frame.noise,
    }
    write_model(folder, fit, {"frame.root": frame.root, "frame.weight": frame.weight}, description)
