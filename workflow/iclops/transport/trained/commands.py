"""`iclops transport` with a model that was trained to move one source."""

from argparse import Namespace
from dataclasses import fields
from pathlib import Path

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.notes import log
from iclops.io.columns import Table
from iclops.io.numpy_files import only_array
from iclops.io.outputs import pictures_in, write_samples
from iclops.io.tables import open_table
from iclops.transport.trained import one_source as trained
from iclops.transport.trained.samples import Options


def transport(arguments: Namespace, model: trained.TrainedTransporter) -> None:
    if pictures := pictures_in([arguments.target, arguments.source, arguments.query]):
        raise IclopsError(f"{pictures[0]}: only `architecture: two_sided` transfers colours")
    if arguments.scale_columns is not None:
        raise IclopsError("this model scales columns as its config's tasks.scale_columns said")
    for name in (*(each.name for each in fields(Options)), "picture"):
        if getattr(arguments, name) is not None:
            raise IclopsError(f"--{name.replace('_', '-')} needs a two-sided model; name no model")
    source, query = (f and open_table(f, model.dim) for f in (arguments.source, arguments.query))
    target = _read_target(arguments.target, model)
    options = 1000 if arguments.n is None else arguments.n, arguments.seed, not arguments.latent
    answer = trained.transport(model, str(arguments.target), target, source, query, *options)
    write_samples(arguments.out, answer.values, answer.names, "x")


def _read_target(path: Path, model: trained.TrainedTransporter) -> Table | np.ndarray:
    if not model.decodes:
        return open_table(path, model.dim)
    if path.is_dir():
        from iclops.io.folders import read_folder

        return read_folder(path, model.cloud_points)
    if path.suffix.lower() not in (".npy", ".npz"):
        return open_table(path)
    samples = only_array(path)
    log.info("%s: an array of shape %s", path, samples.shape)
    return samples
