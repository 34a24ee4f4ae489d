"""What the commands that use a model share: opening it, and writing its answer."""

from argparse import Namespace
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from iclops.common.atomic import replacing
from iclops.common.errors import IclopsError
from iclops.report.exports import as_csv
from iclops.trained.loading import load

TABLE_FORMATS = (".csv", ".npy", ".parquet")
FUNCTION_FORMATS = (*TABLE_FORMATS, ".vtu")
PICTURE_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".tif": "TIFF", ".tiff": "TIFF"}


def check_output(
    out: Path, flag: str, inputs: list[Path | None], formats: Collection[str] = TABLE_FORMATS
) -> None:
    if out.suffix.lower() not in formats or out.is_dir():
        raise IclopsError(f"{out}: the output must be a {', '.join(formats)} file")
    for path in filter(None, inputs):
        if (
            out.exists()
            and path.exists()
            and (out.samefile(path) or path.resolve() in out.resolve().parents)
        ):
            raise IclopsError(f"{out} would overwrite the input {path}; choose another {flag}")


def open_model(
    arguments: Namespace, action: str, inputs: list[Path | None], formats: Collection[str]
) -> Any:
    check_output(arguments.out, "--out", [*inputs, arguments.experiment], formats)
    for text in arguments.select:
        if "=" not in text:
            raise IclopsError(f"--select takes KEY=VALUE, not '{text}'")
    model = load(arguments.experiment, **dict(text.split("=", 1) for text in arguments.select))
    if not hasattr(model, action):
        other = "solve" if hasattr(model, "solve") else "transport"
        raise IclopsError(f"{arguments.experiment} is a model for `iclops {other}`")
    return model


def write_samples(path: Path, samples: np.ndarray, names: list[str] | None, prefix: str) -> None:
    """Only .npy keeps the shape of images and clouds. The others hold a flat sample a row."""
    rows = samples.reshape(len(samples), -1)
    names = names or [f"{prefix}{index + 1}" for index in range(rows.shape[1])]
    with replacing(path) as partial, partial.open("wb") as file:
        if path.suffix.lower() == ".npy":
            np.save(file, samples)
        elif path.suffix.lower() == ".csv":
            file.write(as_csv(names, []).encode())
            csv.write_csv(_arrow_table(rows, names), file, csv.WriteOptions(include_header=False))
        else:
            parquet.write_table(_arrow_table(rows, names), file)
    print(f"Wrote {path}: shape {samples.shape}")


def _arrow_table(rows: np.ndarray, names: list[str]) -> pa.Table:
    # From the buffers, because pa.array would import pandas, which takes longer than a small solve.
    kind, columns = pa.from_numpy_dtype(rows.dtype), np.ascontiguousarray(rows.T)
    arrays = [pa.Array.from_buffers(kind, len(c), [None, pa.py_buffer(c)]) for c in columns]
    return pa.Table.from_arrays(arrays, names)
