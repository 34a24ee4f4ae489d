"""The commands that use a trained model or a user's matrices: solve, rollout and the others."""

from argparse import Namespace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from iclops.cli.outputs import (
    FUNCTION_FORMATS,
    PICTURE_FORMATS,
    TABLE_FORMATS,
    check_output,
    open_model,
    write_samples,
)
from iclops.common.columns import Table
from iclops.common.errors import IclopsError
from iclops.common.notes import log
from iclops.files.images import IMAGE_ENDINGS
from iclops.files.matrices import read_matrices
from iclops.files.numpy_files import only_array
from iclops.files.tables import open_table
from iclops.report.diversity import warning
from iclops.systems.diversity import certify


def solve(arguments: Namespace) -> None:
    files = [arguments.inputs, arguments.outputs, arguments.query, arguments.candidates]
    model = open_model(arguments, "solve", files, FUNCTION_FORMATS)
    _commands_for(model, arguments).solve(arguments, model)


def rollout(arguments: Namespace) -> None:
    model = open_model(arguments, "rollout", [arguments.frames], FUNCTION_FORMATS)
    take = _slice(arguments.take) if arguments.take else slice(None)
    _commands_for(model, arguments).rollout(arguments, model, take)


def _commands_for(model: Any, arguments: Namespace) -> Any:
    kind = model.description["kind"]
    if kind == "operators":  # which have no mesh
        check_output(arguments.out, "--out", [])
    return import_module(f"iclops.cli.{kind}")


def _slice(text: str) -> slice:
    try:
        parts = [int(part) if part else None for part in text.split(":")]
    except ValueError:
        parts = []
    if len(parts) not in (2, 3) or (len(parts) == 3 and parts[2] is not None and parts[2] < 1):
        raise IclopsError(f"--take is START:STOP or START:STOP:STEP as in Python, not '{text}'")
    return slice(*parts)


def transport(arguments: Namespace) -> None:
    files = [arguments.target, arguments.source, arguments.query]
    pictures = [file for file in files if file and file.suffix.lower() in IMAGE_ENDINGS]
    model = open_model(
        arguments, "transport", files, PICTURE_FORMATS if pictures else TABLE_FORMATS
    )
    if model.description["model"]["architecture"] == "two_sided":
        from iclops.cli import two_sided

        two_sided.transport(arguments, model)
        return
    if pictures:
        raise IclopsError(f"{pictures[0]}: only `architecture: two_sided` transfers colours")
    if arguments.scale_columns is not None:
        raise IclopsError("this model scales columns as its config's tasks.scale_columns said")
    from iclops.trained.transport import transport_tables

    source, query = (f and open_table(f, model.dim) for f in (arguments.source, arguments.query))
    target = _read_target(arguments.target, model)
    options = 1000 if arguments.n is None else arguments.n, arguments.seed, not arguments.latent
    moved, names = transport_tables(model, str(arguments.target), target, source, query, *options)
    write_samples(arguments.out, moved, names, "x")


def diversity(arguments: Namespace) -> None:
    matrices = read_matrices(*arguments.matrices)
    found = certify(matrices, most=len(matrices))
    print(f"{len(matrices)} matrices of size {matrices.shape[1]}")
    print(f"centraliser dimension: {found.centraliser_dimension}")
    bound = "at most " if found.gap_is_bound and found.diverse else ""
    print(f"gap: {bound}{found.gap:.3g}")
    print(warning(found.centraliser_dimension, found.gap) or "The tasks are diverse.")


def _read_target(path: Path, model: Any) -> Table | np.ndarray:
    if not model.decodes:
        return open_table(path, model.dim)
    if path.is_dir():
        from iclops.files.folders import read_folder

        return read_folder(path, model.cloud_points)
    if path.suffix.lower() not in (".npy", ".npz"):
        return open_table(path)
    samples = only_array(path)
    log.info("%s: an array of shape %s", path, samples.shape)
    return samples
