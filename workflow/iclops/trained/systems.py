"""A trained model for linear systems."""

import warnings
from typing import Any

import numpy as np

from iclops.common.errors import IclopsError
from iclops.common.weights import section
from iclops.systems.baselines import Predictor
from iclops.systems.covariance import Whitening
from iclops.systems.model import SystemArchitecture
from iclops.systems.one_layer.layer import OneLayer
from iclops.systems.prompts import Prompts
from iclops.trained.arrays import as_rows, like
from iclops.trained.stored import StoredModel


class TrainedSolver(StoredModel):
    @property
    def dim(self) -> int:
        return self.whitening.dim

    @property
    def whitening(self) -> Whitening:
        return Whitening(**section("frame", self._arrays), noise=self.description["label_noise"])

    def predictor(self, stage: str = "weights") -> Predictor:
        """The trained model, or with `start` the same before training."""
        weights, model = section(stage, self._arrays), self.description["model"]
        if model["architecture"] == "one_layer":
            return OneLayer(**weights)
        from iclops.systems.network_training import NetworkSolver

        return NetworkSolver.restore(SystemArchitecture.stored(model), weights, self.whitening)

    def solve(self, inputs: Any, outputs: Any, query: Any) -> Any:
        """Predict y for each row x of `query`, from a prompt of pairs with A y = x.

        `inputs` holds the prompt's right-hand sides x and `outputs` their solutions y, one a row.
        """
        x, y = as_rows("inputs", inputs, self.dim), as_rows("outputs", outputs, self.dim)
        if len(x) != len(y):
            raise IclopsError(f"inputs has {len(x)} rows, but outputs has {len(y)}")
        self._warn_of_mismatch(x)
        rows = as_rows("query", query, self.dim)
        predicted = self.predictor()(Prompts.from_samples(x, y), rows[None])[0]
        return like(query, predicted.reshape(np.shape(query)))

    def _warn_of_mismatch(self, inputs: np.ndarray) -> None:
        count, dim = inputs.shape
        white = inputs @ self.whitening.whitener.T
        spectrum = np.linalg.eigvalsh(white.T @ white / count)
        model = self.description["model"]
        if model.get("normalize"):
            # A normalised stack ignores the prompt's scale, and each layer doubles the condition
            # number that it can handle.
            spanned = spectrum[-min(count, dim) :]
            if np.linalg.norm(spanned) < 2 ** (model["layers"] - 3) * spanned[0]:
                return
            spectrum = spectrum / (spectrum.mean() or 1.0)
        # Sampling alone keeps the roots of the eigenvalues within about this of 1.
        slack = (np.sqrt(dim) + 3) / np.sqrt(count) + 0.05
        noise = (dim + 1) / count
        too_wide = np.abs(np.sqrt(np.maximum(spectrum, 0)) - 1).max() > slack
        if too_wide or abs(spectrum.mean() - 1) > 0.1 + 5 * np.sqrt(2 / (count * dim)):
            warnings.warn(
                f"the prompt's covariance is far from the training one ({spectrum[0]:.2g} to "
                f"{spectrum[-1]:.2g} times it, by direction), so this model's answer is likely "
                "wrong. Train on covariates like yours, or with more layers and normalize: true",
                stacklevel=3,
            )
        elif noise > 0.25 and model["architecture"] == "one_layer":
            warnings.warn(
                f"{count} pairs are few for one layer: errors may reach {noise**0.5:.0%}",
                stacklevel=3,
            )
