"""The files that steps of every kind write: arrays, models and names."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from iclops.core.home import without_home
from iclops.core.own_code import code_of, is_own
from iclops.core.scores import Fit
from iclops.core.settings import Settings
from iclops.core.weights import FORMAT_VERSION, Arrays, prefixed, save_weights

MODEL = "model.safetensors"
SCORES = "scores.parquet"


def write_arrays(folder: Path, arrays: Arrays) -> None:
    """Each array becomes a Parquet file of one flat column, with its shape in the metadata."""
    for name, array in arrays.items():
        flat = np.ascontiguousarray(array).ravel()
        kind = pa.from_numpy_dtype(flat.dtype)
        # From the buffer, because pa.array would import pandas, which takes longer than most steps.
        column = pa.Array.from_buffers(kind, len(flat), [None, pa.py_buffer(flat)])
        metadata = {"shape": json.dumps(array.shape), "format_version": str(FORMAT_VERSION)}
        schema = pa.schema([pa.field("value", kind, nullable=False)], metadata)
        with parquet.ParquetWriter(
            folder / f"{name}.parquet",
            schema,
            compression="none",
            use_dictionary=flat.dtype.kind in "iu",
            write_statistics=False,
        ) as writer:
            writer.write_table(pa.Table.from_arrays([column], schema=schema))


def read_array(folder: Path, name: str) -> np.ndarray:
    file = parquet.ParquetFile(folder / f"{name}.parquet")
    schema = file.schema_arrow
    dtype = {"float": "float32", "double": "float64"}.get(str(schema[0].type), str(schema[0].type))
    array = np.empty(json.loads(schema.metadata[b"shape"]), dtype)
    flat, start = array.reshape(-1), 0
    for batch in file.iter_batches(2**18, use_threads=False):
        flat[start : start + len(batch)] = np.from_dlpack(batch.column(0))
        start += len(batch)
    return array


def read_arrays(folder: Path, prefix: str) -> Arrays:
    names = [file.stem for file in sorted(folder.glob(f"{prefix}.*.parquet"))]
    return {name.removeprefix(f"{prefix}."): read_array(folder, name) for name in names}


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
