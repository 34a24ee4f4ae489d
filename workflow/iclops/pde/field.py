"""What a random coefficient field provides, and the sine series that fields are made of."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from functools import cache
from itertools import product
from typing import Annotated, Any, ClassVar, NamedTuple
from zlib import crc32

import numpy as np
from pydantic import BeforeValidator, SerializeAsAny

from iclops.core.components import Component
from iclops.core.weights import Arrays

Values = Callable[[np.ndarray, np.ndarray], np.ndarray]
_BOXES = 2**15
_BOXES_A_HALF_WAVE = 6
MOST_MODES = 256


class Expansion(NamedTuple):
    """A scalar is centre · exp(modes @ z), and a flow centre + modes @ z, for standard normal z."""

    centre: np.ndarray
    modes: np.ndarray
    """At most `MOST_MODES`, one a column."""
    detail: float = 0.0
    """The standard deviation of what they leave out, in the logarithm."""


class RandomField(Component):
    """A field is a coefficient of a PDE, which is drawn anew for each task.

    It is defined on the domain's bounding box, with each axis scaled to [0, 1]. A number in place
    of a field stands for a constant.
    """

    package: ClassVar[str] = "iclops.pde.fields"
    tag: ClassVar[str] = "field"
    is_smooth: ClassVar[bool] = False
    is_vector: ClassVar[bool] = False

    field: str
    """The type of the field: `constant`, `flow`, `lognormal` or `piecewise`."""

    @classmethod
    def implied_name(cls, given: dict[str, Any]) -> str | None:
        return "flow" if {"mean", "drift", "eddies"} & given.keys() else None

    @classmethod
    def resolve(cls, given: Any) -> Any:
        if not isinstance(given, int | float | str):  # YAML reads 1e3 as text
            return super().resolve(given)
        constant = super().resolve({"field": "constant", "value": given})
        constant.model_fields_set.remove("field")  # so that a sweep's column holds the number
        return constant

    @abstractmethod
    def draw(self, rng: np.random.Generator, count: int, axes: int) -> np.ndarray:
        """The random numbers of `count` fields, one field a row. They suit any discretisation."""

    @abstractmethod
    def values(self, draws: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The fields at points (q, axes), as (count, q)."""

    def components(self, extent: np.ndarray) -> list[Values]:
        """One function like `values` for each component, in a box with these sides."""
        return [self.values]

    @abstractmethod
    def boxes(self, axes: int) -> int:
        """The boxes along each axis on which the field is constant or, if smooth, nearly so."""

    def on_boundary(self, points: np.ndarray) -> np.ndarray:
        """Where the field is read for these points of the boundary."""
        return points

    def expansion(self, points: np.ndarray, extent: np.ndarray, component: int) -> Expansion:
        """The field's law at these points, or a Gaussian one that is near it."""
        return Expansion(np.full(len(points), self.typical), np.empty((len(points), 0)))

    @property
    def typical(self) -> float:
        """A value in the midst of a scalar field's range."""
        return 0.0

    @property
    def size(self) -> float:
        """The typical value, or a flow's typical speed."""
        return self.typical

    @property
    def can_vanish(self) -> bool:
        return False


AnyField = Annotated[SerializeAsAny[RandomField], BeforeValidator(RandomField.resolve)]


def draw_fields(
    fields: dict[str, RandomField], axes: int, rng: np.random.Generator, count: int
) -> Arrays:
    """Each field has its own stream, so a shift in one leaves the others' draws as they were."""
    diffusion, potential = rng.spawn(2)
    seed = int(potential.spawn(1)[0].integers(2**63))
    streams = {key: np.random.default_rng([seed, crc32(key.encode())]) for key in fields}
    streams |= {"diffusion": diffusion, "potential": potential}
    return {key: field.draw(streams[key], count, axes) for key, field in fields.items()}


def task_count(draws: Arrays) -> int:
    return len(next(iter(draws.values())))


def in_blocks(draws: Arrays, size: int) -> Iterator[Arrays]:
    """The draws of `size` tasks at a time."""
    for start in range(0, task_count(draws), size):
        yield {key: each[start : start + size] for key, each in draws.items()}


@cache
def wave_numbers(modes: int, axes: int) -> np.ndarray:
    """The shortest vectors k of whole numbers from 1, as (modes, axes)."""
    reach = modes if axes == 1 else int(2 * modes ** (1 / axes)) + 1
    waves = np.array(list(product(range(1, reach + 1), repeat=axes)))
    return waves[np.argsort((waves**2).sum(axis=1), kind="stable")[:modes]]


def smooth_boxes(modes: int, axes: int) -> int:
    """`boxes` for a series of this many waves."""
    shortest = _BOXES_A_HALF_WAVE * int(wave_numbers(modes, axes).max())
    return max(shortest, round(_BOXES ** (1 / axes)))


def small_boxes(points: np.ndarray) -> np.ndarray:
    """For each point of the unit box, the number of the small box that it lies in."""
    count = round(_BOXES ** (1 / points.shape[1]))
    return (points * count).astype(np.int64) @ (count + 1) ** np.arange(points.shape[1])


def sine_series(points: np.ndarray, modes: int, alpha: float, beta: float) -> np.ndarray:
    """The lowest terms (|kπ|² + α)^(−β/2) · Π √2 sin(kπx), as (modes, q).

    With standard normal coefficients, their sum has the law N(0, (−Δ + α)^−β).
    """
    waves = wave_numbers(modes, points.shape[1])
    terms = (((np.pi * waves) ** 2).sum(axis=1, keepdims=True) + alpha) ** (-beta / 2)
    for numbers, coordinate in zip(waves.T, points.T, strict=True):
        sines = np.sqrt(2) * np.sin(np.outer(np.pi * np.arange(1, numbers.max() + 1), coordinate))
        terms = terms * sines[numbers - 1]
    return terms
