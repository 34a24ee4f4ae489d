"""A labelled data set in two splits."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.hints import suggestion


@dataclass(frozen=True)
class DataSet:
    """Samples are rows, images (height, width, colours) or clouds (points, coordinates)."""

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    classes: list[str]
    columns: list[str] | None = None
    """The names of a table's columns, if it has a header."""

    def check_encoding(self, latent_dim: int | None) -> None:
        if self.x_train.ndim > 2 and latent_dim is None:
            raise IclopsError("images and point clouds need an autoencoder; set tasks.latent_dim")
        if self.x_train.ndim == 2 and latent_dim is not None:
            raise IclopsError("a table is used as it is; leave tasks.latent_dim out")


def _folded(name: str) -> str:
    return re.sub(r"(?<=[a-z])[ _-](?=[a-z])", "", name.lower())


def class_indices(wanted: Sequence[str], classes: Sequence[str]) -> list[int]:
    """Classes given by name or, failing that, by their number from 0."""
    names, indices = [_folded(name) for name in classes], set()
    numbered = all(name.isdigit() for name in classes)  # then a number can only be a name
    for item in wanted:
        if item in classes:
            indices.add(classes.index(item))
        elif _folded(item) in names:
            indices.add(names.index(_folded(item)))
        elif item.isdecimal() and int(item) < len(classes) and not numbered:
            indices.add(int(item))
        else:
            raise IclopsError(f"no class '{item}'; {suggestion(item, classes)}")
    if len(indices) == len(classes):
        raise IclopsError("every class is held out, which leaves nothing to train on")
    return sorted(indices)
