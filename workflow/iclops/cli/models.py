"""The commands that use a trained model or a user's matrices: solve, transport and diversity."""

import io
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np

from iclops.common.atomic import write_file
from iclops.common.errors import IclopsError
from iclops.files.matrices import read_matrices
from iclops.files.tables import only_array, read_numbers
from iclops.report.diversity import warning
from iclops.systems.diversity import certify
from iclops.trained.loading import load

_FORMATS = (".csv", ".npy", ".parquet")


def solve(arguments: Namespace) -> None:
    files = [arguments.inputs, arguments.outputs, arguments.query]
    model = _open(arguments, "solve", files)
    inputs, outputs, query = (read_numbers(file, model.dim) for file in files)
    if len(inputs) != len(outputs):
        raise IclopsError(f"{files[0]} has {len(inputs)} rows, but {files[1]} has {len(outputs)}")
    _write(arguments.out, model.solve(inputs, outputs, query), "y")


def transport(arguments: Namespace) -> None:
    model = _open(arguments, "transport", [arguments.target, arguments.source, arguments.query])
    source, query = (f and read_numbers(f, model.dim) for f in (arguments.source, arguments.query))
    target = _read_target(arguments.target, model)
    options = {"n": arguments.n, "seed": arguments.seed, "decode": not arguments.latent}
    try:
        moved = model.transport(target, source, query, **options)
    except IclopsError as error:
        text = str(error)
        named = f"{arguments.target}{text.removeprefix('target')}"
        raise IclopsError(named if text.startswith("target") else text) from error
    _write(arguments.out, moved, "x")


def diversity(arguments: Namespace) -> None:
    matrices = read_matrices(*arguments.matrices)
    found = certify(matrices, most=len(matrices))
    print(f"{len(matrices)} matrices of size {matrices.shape[1]}")
    print(f"centraliser dimension: {found.centraliser_dimension}")
    bound = "at most " if found.gap_is_bound and found.diverse else ""
    print(f"gap: {bound}{found.gap:.3g}")
    print(warning(found.centraliser_dimension, found.gap) or "The tasks are diverse.")


def _open(arguments: Namespace, action: str, inputs: list[Path | None]) -> Any:
    out: Path = arguments.out
    if out.suffix.lower() not in _FORMATS or out.is_dir():
        raise IclopsError(f"{out}: the output must be a {', '.join(_FORMATS)} file")
    for path in filter(None, [*inputs, arguments.experiment]):
        if (
            out.exists()
            and path.exists()
            and (out.samefile(path) or path.resolve() in out.resolve().parents)
        ):
            raise IclopsError(f"{out} would overwrite the input {path}; choose another --out")
    for text in arguments.select:
        if "=" not in text:
            raise IclopsError(f"--select takes KEY=VALUE, not '{text}'")
    model = load(arguments.experiment, **dict(text.split("=", 1) for text in arguments.select))
    if not hasattr(model, action):
        other = "solve" if action == "transport" else "transport"
        raise IclopsError(f"{arguments.experiment} is a model for `iclops {other}`")
    return model


def _read_target(path: Path, model: Any) -> np.ndarray:
    if not model.decodes:
        return read_numbers(path, model.dim)
    if path.is_dir():
        from iclops.files.folders import read_folder

        return read_folder(path)
    return only_array(path) if path.suffix.lower() in (".npy", ".npz") else read_numbers(path)


def _write(path: Path, samples: np.ndarray, prefix: str) -> None:
    """Only .npy keeps the shape of images and clouds. The others hold a flat sample a row."""
    rows, buffer = samples.reshape(len(samples), -1), io.BytesIO()
    names = [f"{prefix}{index + 1}" for index in range(rows.shape[1])]
    if path.suffix.lower() == ".npy":
        np.save(buffer, samples)
    elif path.suffix.lower() == ".csv":
        digits = 17 if rows.dtype == np.float64 else 9
        np.savetxt(buffer, rows, f"%.{digits}g", ",", header=",".join(names), comments="")
    else:
        import pandas as pd

        pd.DataFrame(rows, columns=names).to_parquet(buffer, index=False)
    write_file(path, buffer.getvalue())
    print(f"Wrote {path}: shape {samples.shape}")
