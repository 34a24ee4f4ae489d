"""The files that steps of every kind write: arrays, models and names."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.home import without_home
from iclops.core.own_code import code_of, is_own
from iclops.core.scores import Fit
from iclops.core.settings import Settings
from iclops.core.weights import Arrays, prefixed, save_weights, snapshot_stage

MODEL = "model.safetensors"
SCORES = "scores.parquet"


def write_arrays(folder: Path, arrays: Arrays) -> None:
    for name, array in arrays.items():
        try:
            np.save(file := folder / f"{name}.npy", np.asarray(array, order="C"))
        except OSError as error:  # NumPy says only how much it wrote
            raise IclopsError(f"{file} was cut short, as on a full disk ({error})") from error


def read_array(folder: Path, name: str) -> np.ndarray:
    return np.load(folder / f"{name}.npy")


def read_arrays(folder: Path, prefix: str) -> Arrays:
    files = sorted(folder.glob(f"{prefix}.*.npy"))
    return {file.stem.removeprefix(f"{prefix}."): np.load(file) for file in files}


def describe_model(
    kind: str, model: Settings, train: Settings, seed: int, train_tasks: int
) -> dict[str, Any]:
    """What every model's file must say of it, for `iclops.load` and for the step `summarise`."""
    return {
        "kind": kind,
        "model": without_home(model.model_dump(mode="json")),
        "train": train.model_dump(mode="json"),
        "seed": seed,
        "train_tasks": train_tasks,
    }


def write_model(folder: Path, fit: Fit, description: dict[str, Any]) -> None:
    arrays = prefixed("weights", fit.weights) | prefixed("start", fit.start) | fit.arrays
    for step, weights in fit.snapshots.items():
        arrays |= prefixed(snapshot_stage(step), weights)
    outcome: dict[str, Any] = {"converged": bool(fit.converged)}
    if fit.kept_step:
        outcome["kept_step"] = fit.kept_step
    if is_own(architecture := description.get("model", {}).get("architecture", "")):
        outcome["own_code"] = code_of(architecture)
    save_weights(
        folder / MODEL, arrays | {"history": fit.history}, description | fit.about | outcome
    )


def write_titles(folder: Path, titles: Sequence[str]) -> None:
    """Name the examples that an evaluation keeps. A figure gets them as `Results.titles`."""
    (folder / "titles.json").write_text(json.dumps(titles))
