from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

from iclops.core.dataset import DataSet, class_indices
from iclops.core.errors import IclopsError
from iclops.core.hints import suggestion
from iclops.core.job import Job
from iclops.core.paths import DataSetPath, existing
from iclops.core.settings import Dimension, as_list, refuse
from iclops.core.streams import stream
from iclops.io.catalogue import CATALOGUE, plain
from iclops.transport.autoencoders.settings import AutoencoderSettings
from iclops.transport.data_files import read_data, write_data
from iclops.transport.family import Given, Targets
from iclops.transport.tasks import Pools, Source
from iclops.transport.trials import POINTS, Trial


def _catalogued(name: Any) -> Any:
    if not isinstance(name, str):
        return name
    for known in CATALOGUE:
        if plain(known) == plain(name):
            return known
    raise ValueError(f"unknown data set '{name}'; {suggestion(name, CATALOGUE)}")


@dataclass(frozen=True)
class ClassTrials:
    """Prompts from the training split, and references from the test split.

    With no test split, the references are the training samples that the prompt left over.
    """

    classes: dict[int, str]
    train: Pools
    test: Pools | None
    source: Source
    seed: int
    classify: Callable[[np.ndarray], np.ndarray] | None = None

    def draw(self, length: int, count: int) -> Iterator[Trial]:
        for number in range(count):
            for index, name in self.classes.items():
                rng = stream(self.seed, "test" if self.test else "tuning", name, number, length)
                pool = rng.permutation(self.train[index]).astype(np.float64)
                if self.test is None:
                    kept = min(POINTS, max(2, len(pool) // 4))
                    reference, pool = pool[:kept], pool[min(kept, len(pool) - 1) :]
                else:
                    reference = rng.permutation(self.test[index])[:POINTS].astype(np.float64)
                target = pool[np.arange(length) % len(pool)]
                source, query = self.source.sample(rng, length), self.source.sample(rng, POINTS)
                samples = source, target, query, reference, pool[-POINTS:]
                yield Trial(name, number, *samples, classify=self.classify)


class Classes(Targets):
    """Each class of a data set is one target distribution."""

    read_keys = "dataset", "path", "class_column", "feature_columns", "samples", "scored_on"
    grouped_by, test_prompts = "class", 4
    _is_data_set: ClassVar[bool] = True

    dataset: Annotated[str | None, BeforeValidator(_catalogued)] = None
    """The name of a built-in data set: `mnist-sample`, `mnist`, `fashion-mnist` or `modelnet10`."""
    path: Annotated[str, existing(DataSetPath)] | None = None
    """The path of a local copy of `dataset`, or of your own data: a table, an .npz or zip file, or
    a folder with one subfolder for each class."""
    class_column: str | None = None
    """The column of a table that holds the class, by name or by number from 1. By default it is the
    column `class` or `label`, or the only column of text."""
    feature_columns: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """The columns of a table that make up a sample, by name or by number from 1. By default they
    are all columns but the class, ids and labels."""
    samples: Literal["images", "clouds"] | None = None
    """Whether samples that are 2-D arrays are grey `images` or point `clouds`. By default they are
    clouds if they have at most three columns."""
    latent_dim: Dimension | None = None
    """The dimension of the autoencoder's latent space, in which images and point clouds are
    transported. Each built-in data set has its own default. Leave it out for a table."""
    autoencoder: AutoencoderSettings = AutoencoderSettings()
    """The settings of the autoencoder for images or point clouds."""
    held_out: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """Classes, by name or number, that neither the model nor the autoencoder trains on. Their
    scores appear under the shift `held_out`."""

    @model_validator(mode="after")
    def _names_data(self) -> Self:
        if self.dataset is None and self.path is None:
            refuse(("dataset", f"give a path, or one of {', '.join(CATALOGUE)}"))
        if self.dataset:
            try:
                class_indices(self.held_out, CATALOGUE[self.dataset].classes)
            except IclopsError as error:
                refuse(("held_out", str(error)))
        return self

    @property
    def code_size(self) -> int | None:
        return self.latent_dim or (CATALOGUE[self.dataset].latent_dim if self.dataset else None)

    @property
    def pretraining(self) -> AutoencoderSettings:
        if self.autoencoder.ssim is not None:
            return self.autoencoder
        ssim = CATALOGUE[self.dataset].ssim if self.dataset else 0.0
        return self.autoencoder.model_copy(update={"ssim": ssim})

    def tasks(self, split: str, seed: int, given: Given) -> ClassTrials:
        assert given.folder is not None
        assert given.source is not None
        data = read_data(given.folder)
        x_train, x_test = given.units.standard(data.x_train), given.units.standard(data.x_test)
        unseen = class_indices(self.held_out, data.classes)
        classes = {
            i: n for i, n in enumerate(data.classes) if (i in unseen) == (split == "held_out")
        }
        train = Pools.of_classes(x_train, data.y_train)
        if split == "tuning":
            return ClassTrials(classes, train, None, given.source, seed)
        stride, names = -(-len(x_train) // 10_000), np.array(data.classes)
        judge = neighbour_vote(x_train[::stride], data.y_train[::stride])
        test = Pools.of_classes(x_test, data.y_test)
        return ClassTrials(classes, train, test, given.source, seed, lambda x: names[judge(x)])

    def _pools(self, seed: int, count: int, size: int, folder: Path | None) -> Pools:
        assert folder is not None
        data = read_data(folder)
        data.check_encoding(None)
        pools = Pools.of_classes(data.x_train, data.y_train)
        unseen = class_indices(self.held_out, data.classes)
        return Pools.of([pool for index, pool in enumerate(pools) if index not in unseen])

    def _download(self) -> tuple[str, dict[str, str]] | None:
        checksums = CATALOGUE[self.dataset].checksums if self.dataset else {}
        return (self.dataset, checksums) if self.dataset and checksums else None

    def _load(self, job: Job) -> None:
        from iclops.io.splits import for_tuning

        data = self._read(Path(self.path) if self.path else job.inputs.get("download"))
        write_data(job.out, for_tuning(data) if self.scored_on == "validation" else data)

    def _read(self, path: Path | None) -> DataSet:
        from iclops.io.datasets import read

        return read(path, self.dataset, self.class_column, self.feature_columns, self.samples)


def neighbour_vote(samples: np.ndarray, labels: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """A classifier by the five nearest samples. A sample has no vote on a copy of itself."""
    from scipy.spatial import KDTree

    count = min(6, np.unique(labels, return_counts=True)[1].min() + 1, len(samples))
    tree, same = KDTree(samples, leafsize=64), 1e-4 * samples.std()

    def classify(points: np.ndarray) -> np.ndarray:
        distances, nearest = tree.query(points, count)
        voters = np.where(distances[:, :1] < same, nearest[:, 1:], nearest[:, :-1])
        votes = labels[voters]
        # Of equally common classes, the nearest voter's wins.
        support = (votes[:, :, None] == votes[:, None]).sum(axis=2)
        return votes[np.arange(len(votes)), support.argmax(axis=1)]

    return classify
