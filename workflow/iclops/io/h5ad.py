"""AnnData, in memory or as an .h5ad file."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from iclops.core.errors import IclopsError
from iclops.core.extras import needing
from iclops.core.hints import suggestion
from iclops.core.notes import counted, log
from iclops.io.columns import Table, find_column, proper_names
from iclops.io.files import blamed
from iclops.io.in_memory import as_rows
from iclops.io.observations import Changes, Observations, unused_name


@dataclass(frozen=True)
class Slot:
    """Which matrix holds the rows. By default it is X."""

    layer: str | None = None
    embedding: str | None = None


class Annotated(Observations):
    is_one_matrix = has_fixed_columns = True

    def __init__(self, where: str, data: Any, slot: Slot) -> None:
        if slot.layer and slot.embedding:
            raise IclopsError("give a layer or an embedding, and not both")
        self.key = key = slot.layer or slot.embedding
        self.group = "obsm" if slot.embedding else "layers"
        if key and key not in (known := list(getattr(data, self.group))):
            message = suggestion(key, known) if known else "it has none"
            raise IclopsError(f"{where} has no '{key}' in its {self.group}; {message}")
        self.matrix = getattr(data, self.group)[key] if key else data.X
        if self.matrix is None:
            raise IclopsError(f"{where} has no X; choose a layer or an embedding")
        if len(self.matrix.shape) != 2:
            raise IclopsError(f"{where}: {key} has the shape {self.matrix.shape}")
        length, width = self.matrix.shape
        names = [f"{key}_{n + 1}" for n in range(width)] if slot.embedding else list(data.var_names)
        names = proper_names(getattr(self.matrix, "columns", None)) or names
        label = f"{where}, {key or 'X'}"

        def numbers(places: list[int]) -> np.ndarray:
            log.info("%s: %s of %s", label, counted(length, "row"), counted(len(places), "column"))
            is_whole = places == list(range(width))
            matrix = self.matrix.to_numpy() if hasattr(self.matrix, "iloc") else self.matrix
            return as_rows(label, matrix if is_whole else matrix[:, places], len(places))

        super().__init__(Table(where, names, length, width, numbers), data)

    @property
    def loadings(self) -> np.ndarray | None:
        """Scanpy's principal axes, if the rows are its principal components."""
        return self.given.varm.get("PCs") if self.key == "X_pca" else None

    @cached_property
    def frame(self) -> pd.DataFrame:
        return pd.DataFrame(self._dense(), self.given.obs_names, self.table.names)

    def annotation(self, name: str | int) -> tuple[None, pd.Series]:
        obs = self.given.obs
        if obs.columns.empty:
            raise IclopsError(f"{self.where}: no column '{name}'; its obs has none")
        names = list(map(str, obs.columns))
        return None, obs.iloc[:, find_column(f"{self.where}, obs", names, len(names), str(name))]

    def updated(self, changes: Changes) -> Any:
        data, matrix = self.given.copy(), self._dense()
        matrix[:, changes.places] = changes.values
        if hasattr(self.matrix, "iloc"):
            matrix = pd.DataFrame(matrix, self.matrix.index, self.matrix.columns)
        if self.key:
            getattr(data, self.group)[self.key] = matrix
        else:
            data.X = None  # or else the values would be cast into the old matrix
            data.X = matrix
        if changes.matched is not None:
            data.obs[unused_name(data.obs.columns)] = changes.matched
        return data

    def as_frame(self, changes: Changes) -> pd.DataFrame:
        return pd.concat([self.given.obs, super().as_frame(changes)], axis=1)

    def _save(self, file: Path, suffix: str, changes: Changes) -> None:
        if suffix != ".h5ad":
            return super()._save(file, suffix, changes)
        import anndata

        with anndata.settings.override(allow_write_nullable_strings=True):
            return self.updated(changes).write_h5ad(file, convert_strings_to_categoricals=False)

    def _dense(self) -> np.ndarray:
        """A copy, in floats."""
        dense = self.matrix.toarray() if hasattr(self.matrix, "toarray") else np.array(self.matrix)
        return dense.astype(np.result_type(dense, np.float32), copy=False)


def read_h5ad(path: Path, slot: Slot) -> Annotated:
    with needing("anndata", "cells"):
        import anndata

    path.stat()
    with blamed(path, ".h5ad file"):
        data = anndata.read_h5ad(path)
    return Annotated(str(path), data, slot)
