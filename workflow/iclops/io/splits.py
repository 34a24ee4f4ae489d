"""Check labelled samples, and split them for training and testing."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from iclops.core.dataset import DataSet
from iclops.core.errors import IclopsError
from iclops.core.streams import stream
from iclops.io.missing import check_values

TEST_SHARE = 0.2
_FEWEST = 2  # an unbiased MMD needs two points a side


def class_labels(given: np.ndarray, place: Callable[[int], str]) -> np.ndarray:
    """Classes as text. `place` names a sample in messages."""
    if given.dtype.kind == "S":
        given = np.char.decode(given, errors="replace")
    if given.dtype.kind == "f":
        if (long := np.abs(given.astype(np.float64)) > 2**53).any():
            raise IclopsError(
                f"{place(int(long.argmax()))}: the class {given[long][0]} is a float too long to "
                "keep its digits; store classes as integers or as text"
            )
        given = np.array([str(int(x)) if float(x).is_integer() else str(x) for x in given])
    labels = given.astype(str)
    if (missing := np.isin(labels, ["", "nan", "NaN", "NAN"])).any():
        raise IclopsError(f"{place(int(missing.argmax()))}: the class is missing")
    return labels


def labelled(
    where: str, samples: np.ndarray, labels: np.ndarray, is_test: np.ndarray | None
) -> DataSet:
    """Check and index the samples. Without `is_test`, a fixed fifth of each class is taken."""
    labels = class_labels(labels, lambda sample: f"{where}, sample {sample + 1}")
    names, indices = np.unique(labels, return_inverse=True)
    if all(re.fullmatch(r"-?\d{1,1000}", name) for name in names):
        order = sorted(range(len(names)), key=lambda index: int(names[index]))
        names, indices = names[order], np.argsort(order)[indices]
    if "all" in names:
        raise IclopsError(f"{where}: rename the class 'all', which stands for every class")
    # The pixels of images, like the coordinates of clouds, share their units.
    values = samples if samples.ndim == 2 else samples.reshape(-1, 1)
    check_values(values, lambda row, _: f"{where}, sample {row * len(samples) // len(values) + 1}")
    if is_test is None:
        is_test = _stratified(indices)
    return _split(where, samples, indices, is_test, names.tolist())


def for_tuning(data: DataSet) -> DataSet:
    """Drop the test split, and put a fifth of the training split in its place."""
    x, y = data.x_train, data.y_train
    tuning = _split("scored_on: validation", x, y, _stratified(y), data.classes)
    return replace(tuning, columns=data.columns)


def _split(where: str, x: np.ndarray, y: np.ndarray, held: np.ndarray, names: list[str]) -> DataSet:
    for split, chosen in (("training", ~held), ("test", held)):
        counts = np.bincount(y[chosen], minlength=len(names))
        if counts.min() < _FEWEST:
            raise IclopsError(
                f"{where}: class '{names[counts.argmin()]}' has {counts.min()} {split} "
                f"samples, and needs at least {_FEWEST}"
            )
    return DataSet(x[~held], y[~held], x[held], y[held], names)


def _stratified(labels: np.ndarray) -> np.ndarray:
    held = np.zeros(len(labels), dtype=bool)
    for label in np.unique(labels):
        members = stream(0, "split", label).permutation(np.flatnonzero(labels == label))
        held[members[: max(_FEWEST, round(TEST_SHARE * len(members)))]] = True
    return held
