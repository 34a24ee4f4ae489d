"""Reading a user's files, with all the checks, beside the libraries that make none."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import h5py
import meshio
import numpy as np
import pandas as pd
import skfem

from benchmarks.timing import Row, beside
from iclops.io.meshes import read_mesh
from iclops.io.recordings import open_recording
from iclops.io.tables import open_table

COLUMNS = 32


def write_table(path: Path, rows: int) -> Path:
    values = np.random.default_rng(0).standard_normal((rows, COLUMNS))
    pd.DataFrame(values).add_prefix("x").to_csv(path, index=False)
    return path


def read_table(path: Path) -> np.ndarray:
    return open_table(path).numbers(list(range(COLUMNS)))


def run() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        table = write_table(Path(folder, "table.csv"), 50_000)
        np.testing.assert_allclose(read_table(table), pd.read_csv(table), atol=1e-12)
        calls = lambda: read_table(table), lambda: pd.read_csv(table)
        yield beside("files: a table", "pandas", *calls, f"50,000 rows of {COLUMNS} numbers")

        mesh, grid = Path(folder, "mesh.vtu"), [np.linspace(0, 1, 22)] * 3
        skfem.MeshTet.init_tensor(*grid).save(mesh)
        np.testing.assert_array_equal(read_mesh(mesh).points, meshio.read(mesh).points)
        readers = lambda: read_mesh(mesh), lambda: meshio.read(mesh)
        yield beside("files: a mesh", "meshio", *readers, "10,648 nodes")

        yield _recording(Path(folder, "frames.h5"))


def _recording(path: Path) -> Row:
    """h5py chooses the chunks, which then span many tasks."""
    frames = np.random.default_rng(0).standard_normal((1000, 50, 256), np.float32)
    with h5py.File(path, "w") as file:
        file.create_dataset("u", data=frames, compression="gzip")

    def ours() -> list[list[np.ndarray]]:
        read = open_recording(path, (), (), 1, 1).read(range(len(frames)))
        return [fields for fields, _ in read]

    def theirs() -> np.ndarray:
        with h5py.File(path) as file:
            return file["u"][()]

    np.testing.assert_array_equal(np.squeeze(ours()), theirs())
    return beside("files: gzipped HDF5", "h5py", ours, theirs, "1,000 tasks of 50 × 256 values")
