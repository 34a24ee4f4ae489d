from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, model_validator

from iclops.common.dataset import class_indices
from iclops.common.errors import IclopsError
from iclops.common.hints import suggestion
from iclops.common.paths import DataSetPath, existing
from iclops.common.settings import Dimension, as_list, refuse
from iclops.files.catalogue import CATALOGUE, plain
from iclops.latent.settings import AutoencoderSettings
from iclops.transport.family import Targets


def _catalogued(name: Any) -> Any:
    if not isinstance(name, str):
        return name
    for known in CATALOGUE:
        if plain(known) == plain(name):
            return known
    raise ValueError(f"unknown data set '{name}'; {suggestion(name, CATALOGUE)}")


class Classes(Targets):
    """Each class of a data set is one target."""

    dataset: Annotated[str | None, BeforeValidator(_catalogued)] = None
    """`mnist-sample`, `mnist`, `fashion-mnist` or `modelnet10`."""
    path: Annotated[str, existing(DataSetPath)] | None = None
    """A local copy of `dataset`, or your own table, .npz, zip or folder of class folders."""
    class_column: str | None = None
    """A table's class column, by name or by number from 1. By default `class`, `label`, or the
    one column of words."""
    feature_columns: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """A table's columns to use, by name or by number from 1. By default all but the class."""
    samples: Literal["images", "clouds"] | None = None
    """What arrays with two axes a sample are. By default clouds if they have up to three columns,
    and otherwise grey images."""
    latent_dim: Dimension | None = None
    """Size of the autoencoder's code. Leave it out for a table, which needs none."""
    autoencoder: AutoencoderSettings = AutoencoderSettings()
    """How images and point clouds are encoded."""
    held_out: Annotated[tuple[str, ...], BeforeValidator(as_list)] = ()
    """Classes, by name or number, that nothing trains on. Scored as the shift `held_out`."""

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
