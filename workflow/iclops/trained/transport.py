"""A trained transport model."""

import warnings
from functools import cached_property
from typing import Any

import numpy as np

from iclops.common.errors import IclopsError
from iclops.common.streams import stream
from iclops.common.weights import section
from iclops.latent import pretraining
from iclops.latent.networks import Autoencoder
from iclops.trained.arrays import as_array, as_rows, check_finite, like
from iclops.trained.stored import StoredModel
from iclops.transport.model import MAX_TRANSPORT_PROMPT, TransportModel
from iclops.transport.tasks import Source, moments
from iclops.transport.transport_map import TransportMap, restore

MAX_GENERATED = 10**8
"""Numbers in one answer."""


class TrainedTransporter(StoredModel):
    @property
    def dim(self) -> int:
        """The dimension that the map acts in. With an autoencoder, it is the latent one."""
        return len(self._arrays["weights.source_centre"])

    @cached_property
    def source(self) -> Source:
        return Source(self.dim, self.description["source"], self._arrays.get("source"))

    @property
    def decodes(self) -> bool:
        return "autoencoder" in self.description

    @property
    def quadratic_penalty(self) -> float | None:
        train = self.description["train"]
        return train["penalty"] if train["loss"] == "quadratic" else None

    def transport_map(self, stage: str = "weights") -> TransportMap:
        """The trained model, or with `start` the same before training."""
        return restore(
            TransportModel.stored(self.description["model"]), section(stage, self._arrays)
        )

    def transport(
        self,
        target: Any,
        source: Any = None,
        query: Any = None,
        *,
        n: int = 1000,
        seed: int = 0,
        decode: bool = True,
    ) -> Any:
        """Move `query`, or `n` new source samples, onto the distribution that `target` samples.

        `source` is the prompt's sample of the source, drawn anew when not given. With an
        autoencoder, `target` may be images or clouds, and the answer is decoded unless told not to.
        """
        prompt = self._latents("target", target)
        size = np.prod(self._autoencoder.shape) if self.decodes and decode else self.dim
        if len(prompt) > MAX_TRANSPORT_PROMPT:
            raise IclopsError(
                f"target has {len(prompt)} samples; the limit is {MAX_TRANSPORT_PROMPT}"
            )
        if not 1 <= n <= MAX_GENERATED // size:
            raise IclopsError(f"the number of samples must be from 1 to {MAX_GENERATED // size}")
        start = self._from_source("source", source, len(prompt), seed)[:MAX_TRANSPORT_PROMPT]
        moved = self.transport_map().move(start, prompt, self._from_source("query", query, n, seed))
        self._warn_of_mismatch(prompt, moved if query is None else None)
        return like(target, self.decode(moved) if self.decodes and decode else moved)

    def decode(self, latents: np.ndarray) -> np.ndarray:
        """Images or clouds in the units of the training data. Grey images have no colour axis."""
        samples = self._autoencoder.decode(latents)
        return samples[..., 0] if samples.ndim == 4 and samples.shape[3] == 1 else samples

    @cached_property
    def _autoencoder(self) -> Autoencoder:
        weights = section("autoencoder", self._arrays)
        return pretraining.restore(weights, **self.description["autoencoder"])

    def _latents(self, name: str, value: Any) -> np.ndarray:
        samples = as_array(name, value)
        if not self.decodes or (samples.ndim <= 2 and samples.shape[-1:] == (self.dim,)):
            return as_rows(name, samples, self.dim)
        shape = self._autoencoder.shape
        if samples.shape[1:] == (shape[-1], *shape[:-1]) != shape:
            samples = np.moveaxis(samples, 1, -1)
        fits = samples.shape[1:] in (shape, shape[:2], (np.prod(shape),))
        if not fits or samples.size != len(samples) * np.prod(shape) or not len(samples):
            raise IclopsError(
                f"{name}: expected samples of shape {shape} or latents of size {self.dim}, "
                f"got an array of shape {samples.shape}"
            )
        check_finite(name, samples)
        extent = float(self._autoencoder.sample_scale)
        if not 0.1 < np.abs(samples - float(self._autoencoder.sample_offset)).max() / extent < 3:
            warnings.warn(
                f"{name} is not in the units of the training data, which span {extent:g}",
                stacklevel=3,
            )
        return self._autoencoder.encode(samples.reshape(-1, *shape).astype(np.float32))

    def _from_source(self, name: str, given: Any, count: int, seed: int) -> np.ndarray:
        if given is None:
            return self.source.sample(stream(seed, name), count)
        samples = as_rows(name, given, self.dim)
        if name == "source" and _differ(samples, *self.source.moments):
            warnings.warn(
                "source is far from the one source that this model was trained to move",
                stacklevel=3,
            )
        return samples

    def _warn_of_mismatch(self, prompt: np.ndarray, moved: np.ndarray | None) -> None:
        if moved is not None and len(moved) >= 100 and _differ(prompt, *moments(moved)):
            warnings.warn(
                "the answer's mean or spread is far from the target's: the target is unlike the "
                "training tasks. `architecture: equivariant` carries over to new distributions",
                stacklevel=3,
            )


def _differ(samples: np.ndarray, mean: np.ndarray, covariance: np.ndarray) -> bool:
    """Whether the centre or the total variance differs by far more than sampling explains."""
    ours, spread = moments(samples)
    variance, slack = np.trace(covariance), 0.25 + 8 / len(samples)
    ratio = np.trace(spread) / variance if len(samples) >= 16 else 1
    return bool(np.sum((ours - mean) ** 2) > slack * variance or not 0.3 < ratio < 3)
