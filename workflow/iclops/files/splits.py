"""Check labelled samples, and split them for training and testing."""

import numpy as np

from iclops.common.dataset import DataSet
from iclops.common.errors import IclopsError
from iclops.common.streams import stream
from iclops.files.tables import label_of

TEST_SHARE = 0.2
_FEWEST = 2  # an unbiased MMD needs two points a side


def labelled(
    where: str, samples: np.ndarray, labels: np.ndarray, is_test: np.ndarray | None = None
) -> DataSet:
    """Check and index the samples. Without `is_test`, a fixed fifth of each class is taken."""
    if labels.dtype.kind == "f":
        labels = np.array(list(map(label_of, labels)))
    names, indices = np.unique(labels.astype(str), return_inverse=True)
    if all(name.lstrip("-").isdigit() for name in names):
        order = np.argsort(names.astype(int))
        names, indices = names[order], np.argsort(order)[indices]
    if "all" in names:
        raise IclopsError(f"{where}: rename the class 'all', which stands for every class")
    finite = np.isfinite(samples.reshape(len(samples), -1)).all(axis=1)
    if not finite.all():
        raise IclopsError(f"{where}: sample {finite.argmin() + 1} holds a value that is not finite")
    if is_test is None:
        is_test = _stratified(indices)
    for split, chosen in (("training", ~is_test), ("test", is_test)):
        counts = np.bincount(indices[chosen], minlength=len(names))
        if counts.min() < _FEWEST:
            raise IclopsError(
                f"{where}: class '{names[counts.argmin()]}' has {counts.min()} {split} "
                f"samples, and needs at least {_FEWEST}"
            )
    samples = _laid_out(where, samples)
    train, test = ~is_test, is_test
    return DataSet(samples[train], indices[train], samples[test], indices[test], names.tolist())


def for_tuning(data: DataSet) -> DataSet:
    """Drop the test split, and put a fifth of the training split in its place."""
    held = _stratified(data.y_train)
    x, y = data.x_train, data.y_train
    return DataSet(x[~held], y[~held], x[held], y[held], data.classes)


def _stratified(labels: np.ndarray) -> np.ndarray:
    held = np.zeros(len(labels), dtype=bool)
    for label in np.unique(labels):
        members = stream(0, "split", label).permutation(np.flatnonzero(labels == label))
        held[members[: max(_FEWEST, round(TEST_SHARE * len(members)))]] = True
    return held


def _laid_out(where: str, samples: np.ndarray) -> np.ndarray:
    if samples.ndim == 3 and samples.shape[2] > 3:
        samples = samples[..., None]
    elif samples.ndim == 4 and samples.shape[3] > 4 >= samples.shape[1]:
        samples = samples.transpose(0, 2, 3, 1)
    if not 2 <= samples.ndim <= 4 or not samples.size:
        raise IclopsError(f"{where}: expected rows, images or point clouds, found {samples.shape}")
    if samples.ndim == 2:
        spread, size = samples.std(axis=0, dtype=np.float64), np.abs(samples).max(axis=0)
        faint = (spread > 1e-12 * size) & (spread < 1e-5 * size)
        if faint.any():
            column = faint.argmax()
            raise IclopsError(
                f"{where}: column {column + 1} of the numbers varies too little for its size to "
                "survive single precision; subtract its mean"
            )
    return samples if samples.dtype == np.uint8 and samples.ndim > 2 else samples.astype(np.float32)
