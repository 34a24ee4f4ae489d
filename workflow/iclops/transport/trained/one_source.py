"""A trained transport model."""

import warnings
from dataclasses import replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.stored import Answer, StoredModel
from iclops.core.streams import stream
from iclops.core.units import Units, spread
from iclops.core.weights import section
from iclops.io.columns import Rows, Table
from iclops.io.coordinate_columns import sample_rows
from iclops.io.in_memory import as_array, as_rows, as_table, like
from iclops.io.missing import check_values
from iclops.transport.autoencoders import pretraining
from iclops.transport.autoencoders.networks import Autoencoder
from iclops.transport.model import TransportModel
from iclops.transport.settings import MAX_TRANSPORT_PROMPT
from iclops.transport.tasks import Source, moments
from iclops.transport.transport_map import TELLING_SAMPLES, TransportMap, restore

MAX_GENERATED = 10**8
"""Numbers in one answer."""
_CHECKED = 200  # points of the source whose images are compared with the target


class TrainedTransporter(StoredModel):
    """A model that moves the one source that it was trained on."""

    commands = "iclops.transport.trained.commands"

    @property
    def dim(self) -> int:
        """The dimension that the map acts in. With an autoencoder, it is the latent one."""
        return len(self._arrays["weights.source_centre"])

    @cached_property
    def source(self) -> Source:
        if self._lacks_source:
            raise IclopsError(
                f"{self.path} was trained to move a table, and holds none of its rows. Give that "
                "table, or other samples like it, as --source or `source`"
            )
        return Source(self.dim, self.description["source"], self._arrays.get("source"))

    def with_source(self, samples: np.ndarray) -> Self:
        """The same model, with these samples of its source, which are in standard units."""
        return replace(self, _arrays=self._arrays | {"source": samples})

    @property
    def _lacks_source(self) -> bool:
        return "source_digest" in self.description and "source" not in self._arrays

    @property
    def _source_moments(self) -> tuple[np.ndarray, np.ndarray]:
        if "source_mean" in self._arrays:
            return self._arrays["source_mean"], self._arrays["source_covariance"]
        return self.source.moments

    @cached_property
    def units(self) -> Units:
        """The units that take the user's targets to those that the map was trained on."""
        return Units.stored("target_units", self._arrays)

    @cached_property
    def source_units(self) -> Units:
        return Units.stored("source_units", self._arrays)

    @property
    def scales_columns(self) -> bool:
        return not self.decodes and self.description.get("scale_columns", True)

    @property
    def cloud_points(self) -> int | None:
        """The number of points in a cloud, if the model makes clouds."""
        shape = self.description["autoencoder"]["shape"] if self.decodes else []
        return shape[0] if len(shape) == 2 else None

    @property
    def decodes(self) -> bool:
        return "autoencoder" in self.description

    @property
    def quadratic_penalty(self) -> float | None:
        train = self.description["train"]
        return train["penalty"] if train["loss"] == "quadratic" else None

    def transport_map(self, stage: str = "weights") -> TransportMap:
        """The trained model, or with `start` the same before training."""
        settings = TransportModel.stored(self.description["model"])
        moves = restore(settings, section(stage, self._arrays))
        if "source_digest" in self.description:
            moves.remember_source(self.source, self.description["seed"])
        return moves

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
        The columns of DataFrames are matched by name, and the answer has those of `target`.
        """
        answer = transport(self, "target", target, source, query, n, seed, decode)
        return like(target, answer.values)

    def decode(self, latents: np.ndarray) -> np.ndarray:
        """Images or clouds in the units of the training data. Grey images have no colour axis."""
        samples = self._autoencoder.decode(latents)
        return samples[..., 0] if samples.ndim == 4 and samples.shape[3] == 1 else samples

    @cached_property
    def _autoencoder(self) -> Autoencoder:
        weights = section("autoencoder", self._arrays)
        return pretraining.restore(weights, **self.description["autoencoder"])


def transport(
    model: TrainedTransporter,
    where: str,
    target: Any,
    source: Any,
    query: Any,
    n: int,
    seed: int,
    decode: bool,
) -> Answer:
    """Each side is an array, a DataFrame or a `Table`. `where` names the target in messages."""
    rows = _target_rows(model, where, target)
    decode &= model.decodes
    size = np.prod(model._autoencoder.shape) if decode else model.dim
    if len(rows.values) > MAX_TRANSPORT_PROMPT:
        raise IclopsError(
            f"{where} has {len(rows.values)} samples; the limit is {MAX_TRANSPORT_PROMPT}"
        )
    prompt, names = model.units.standard(rows.values), model.description.get("source_columns")
    start, names = _from_source(model, "source", source, names or rows.names, len(prompt), seed)
    if source is not None and _differ(start, *model._source_moments):
        warnings.warn(
            "source is far from the one source that this model was trained to move", stacklevel=3
        )
    if model._lacks_source:
        model = model.with_source(start)
    if len(start) > MAX_TRANSPORT_PROMPT:  # the first rows of a sorted table would be no sample
        start = stream(seed, "prompt").choice(start, MAX_TRANSPORT_PROMPT, replace=False)
    most = MAX_GENERATED // size
    points = _from_source(model, "query", query, names, n, seed)[0] if 1 <= n <= most else None
    if points is None or len(points) > most:
        raise IclopsError(f"the number of samples must be from 1 to {most}")
    move = partial(model.transport_map().move, start, prompt, by_column=model.scales_columns)
    moved = move(points)
    is_sample = query is None and n >= _CHECKED
    checked = moved if is_sample else move(model.source.sample(stream(seed, "check"), _CHECKED))
    _warn_of_mismatch(model, rows, prompt, checked)
    if decode:
        return Answer(model.decode(moved))
    moved = model.units.restore(moved)
    if model.scales_columns and len(prompt) >= TELLING_SAMPLES:
        moved = np.where(spread(rows.values) > 0, moved, rows.values[0])
    return Answer(*rows.as_given(moved))


def _target_rows(model: TrainedTransporter, where: str, target: Any) -> Rows:
    """The target's table, or the latents of its images or clouds."""
    if not model.decodes:
        table = as_table(where, target, model.dim)
        return sample_rows(table, model.description.get("columns"), model.dim, alike=True)
    is_table = isinstance(target, Table)
    samples = target.numbers(list(range(target.width))) if is_table else as_array(where, target)
    if samples.ndim > 2 or samples.shape[-1:] != (model.dim,):
        samples = _encoded(model, where, samples)
    return Rows(where, as_rows(where, samples, model.dim), None, list(range(model.dim)))


def _encoded(model: TrainedTransporter, where: str, samples: np.ndarray) -> np.ndarray:
    autoencoder = model._autoencoder
    shape = autoencoder.shape
    if samples.shape[1:] == (shape[-1], *shape[:-1]) != shape:
        samples = np.moveaxis(samples, 1, -1)
    fits = samples.shape[1:] in (shape, shape[:2], (np.prod(shape),))
    if not fits or samples.size != len(samples) * np.prod(shape) or not len(samples):
        raise IclopsError(
            f"{where}: expected samples of shape {shape} or latents of size {model.dim}, "
            f"got an array of shape {samples.shape}"
        )
    samples = samples.reshape(-1, *shape)
    check_values(
        samples.reshape(-1, 1), lambda at, _: f"{where}, sample {at // samples[0].size + 1}"
    )
    offset, extent = float(autoencoder.sample_offset), float(autoencoder.sample_scale)
    if not 0.1 < np.abs(autoencoder.units.standard(samples) - offset).max() / extent < 3:
        raise IclopsError(
            f"{where} is not in the units of the training data, which span "
            f"{extent * autoencoder.units.scale[0]:g}; rescale it"
        )
    return autoencoder.encode(samples.astype(np.result_type(samples, np.float32)))


def _from_source(
    model: TrainedTransporter, name: str, given: Any, names: list[str] | None, count: int, seed: int
) -> tuple[np.ndarray, list[str] | None]:
    """The given points in standard units or else new ones, and the names of their columns."""
    if given is None:
        return model.source.sample(stream(seed, name), count), names
    rows = sample_rows(
        as_table(name, given, model.dim), names, model.dim, is_sample=name != "query"
    )
    return model.source_units.standard(rows.values), rows.names or names


def _warn_of_mismatch(
    model: TrainedTransporter, rows: Rows, prompt: np.ndarray, moved: np.ndarray
) -> None:
    wanted, made = spread(prompt), spread(moved)
    factor = 3 if len(prompt) >= 2 * TELLING_SAMPLES else 30  # few rows tell a spread roughly
    wrong = (wanted > 0) & ((made > factor * wanted) | (wanted > factor * made))
    if _differ(prompt, *moments(moved)):
        warnings.warn(
            "the answer's mean or spread is far from the target's: the target is unlike the "
            "training tasks. `architecture: equivariant` carries over to new distributions",
            stacklevel=4,
        )
    elif wrong.any() and not model.decodes and len(prompt) >= 3:
        column = int(wrong.argmax())
        warnings.warn(
            f"column {rows.names[column] if rows.names else column + 1} of the answer has "
            f"{made[column] / wanted[column]:.2g} times the target's spread",
            stacklevel=4,
        )


def _differ(samples: np.ndarray, mean: np.ndarray, covariance: np.ndarray) -> bool:
    """Whether the centre or the total variance differs by far more than sampling explains."""
    ours, theirs = moments(samples)
    variance, slack = np.trace(covariance), 0.25 + 8 / len(samples)
    ratio = np.trace(theirs) / variance if len(samples) >= 16 and variance else 1
    return bool(np.sum((ours - mean) ** 2) > slack * variance or not 0.3 < ratio < 3)
