"""Write a trained systems model, with the coordinates that it works in."""

from pathlib import Path
from typing import Any

from iclops.common.scores import Fit
from iclops.pipeline.steps.artefacts import write_model
from iclops.systems.covariance import Whitening
from iclops.systems.model import AnySystemArchitecture, SystemTraining


def write_system_model(
    folder: Path,
    fit: Fit,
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
    write_model(
        folder, fit, {"frame.root": whitening.root, "frame.weight": whitening.weight}, description
    )
