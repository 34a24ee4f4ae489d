"""Check where a model's answer is to go, and write it there."""

from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from iclops.core.atomic import replacing
from iclops.core.errors import IclopsError
from iclops.core.stored import Answer
from iclops.io.exports import as_csv
from iclops.io.images import IMAGE_ENDINGS

TABLE_FORMATS = (".csv", ".npy", ".parquet")
OWN_FORMATS = (".h5ad", ".fcs")
"""Those that are written only from a file of the same format."""
FUNCTION_FORMATS = (*TABLE_FORMATS, ".vtu")
PICTURE_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".tif": "TIFF", ".tiff": "TIFF"}


def pictures_in(files: Iterable[Path | None]) -> list[Path]:
    return [file for file in files if file and file.suffix.lower() in IMAGE_ENDINGS]


def check_output(out: Path, flag: str, inputs: list[Path | None], formats: Collection[str]) -> None:
    if out.suffix.lower() not in formats or out.is_dir():
        raise IclopsError(f"{out}: the output must be a {', '.join(formats)} file")
    for path in filter(None, inputs):
        if (
            out.exists()
            and path.exists()
            and (out.samefile(path) or path.resolve() in out.resolve().parents)
        ):
            raise IclopsError(f"{out} would overwrite the input {path}; choose another {flag}")


def write_samples(
    path: Path,
    samples: np.ndarray,
    names: list[str] | None,
    prefix: str,
    margin: tuple[str, np.ndarray] | None = None,
) -> None:
    """Only .npy keeps the shape of images and clouds. The others hold a flat sample a row.

    `margin` is the name and the values of a column that a table has before them.
    """
    rows = samples.reshape(len(samples), -1)
    names = names or [f"{prefix}{index + 1}" for index in range(rows.shape[1])]

    def table() -> pa.Table:
        body = _arrow_table(rows, names)
        return body.add_column(0, margin[0], pa.array(margin[1])) if margin else body

    with replacing(path) as partial, partial.open("wb") as file:
        if path.suffix.lower() == ".npy":
            np.save(file, samples)
        elif path.suffix.lower() == ".csv":
            file.write(as_csv([margin[0], *names] if margin else names, []).encode())
            csv.write_csv(table(), file, csv.WriteOptions(include_header=False))
        else:
            parquet.write_table(table(), file)
    print(f"Wrote {path}: shape {samples.shape}")


def print_error(answer: Answer) -> None:
    if answer.estimated_error is not None:
        percent = float(f"{100 * answer.estimated_error:.2g}")
        print(f"Estimated error: {percent:g}% of the answer's norm")


def _arrow_table(rows: np.ndarray, names: list[str]) -> pa.Table:
    # From the buffers, because pa.array would import pandas, which takes longer than a small solve.
    kind, columns = pa.from_numpy_dtype(rows.dtype), np.ascontiguousarray(rows.T)
    arrays = [pa.Array.from_buffers(kind, len(c), [None, pa.py_buffer(c)]) for c in columns]
    return pa.Table.from_arrays(arrays, names)
