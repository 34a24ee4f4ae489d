"""A data set as an artefact: raw after `load`, and as latents after `encode`."""

import json
from pathlib import Path

from iclops.core.artefacts import read_array, write_arrays
from iclops.core.dataset import DataSet

_ARRAYS = ("x_train", "y_train", "x_test", "y_test")


def write_data(folder: Path, data: DataSet) -> None:
    write_arrays(folder, {name: getattr(data, name) for name in _ARRAYS})
    (folder / "classes.json").write_text(json.dumps(data.classes))
    write_columns(folder, data.columns)


def read_data(folder: Path) -> DataSet:
    x_train, y_train, x_test, y_test = (read_array(folder, name) for name in _ARRAYS)
    classes = json.loads((folder / "classes.json").read_text())
    return DataSet(x_train, y_train, x_test, y_test, classes, read_columns(folder))


def write_columns(folder: Path, names: list[str] | None) -> None:
    if names:
        (folder / "columns.json").write_text(json.dumps(names))


def read_columns(folder: Path) -> list[str] | None:
    file = folder / "columns.json"
    return json.loads(file.read_text()) if file.exists() else None
