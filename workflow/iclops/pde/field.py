"""What a random coefficient field provides, and the sine series that fields are made of."""

from abc import abstractmethod
from itertools import product
from typing import Annotated, ClassVar

import numpy as np
from pydantic import BeforeValidator, SerializeAsAny

from iclops.common.components import Component
from iclops.common.weights import Arrays


class RandomField(Component):
    """`tasks.diffusion` or `tasks.potential`, on the domain's bounding box scaled to [0, 1]."""

    package: ClassVar[str] = "iclops.pde.fields"
    tag: ClassVar[str] = "field"

    field: str
    """A built-in field."""

    @abstractmethod
    def draw(self, rng: np.random.Generator, count: int, axes: int) -> np.ndarray:
        """The random numbers of `count` fields, one field a row. They suit any discretisation."""

    @abstractmethod
    def values(self, draws: np.ndarray, points: np.ndarray) -> np.ndarray:
        """The fields at points (q, axes), as (count, q)."""

    @property
    def can_vanish(self) -> bool:
        return False


AnyField = Annotated[SerializeAsAny[RandomField], BeforeValidator(RandomField.resolve)]


def draw_fields(
    diffusion: RandomField, potential: RandomField, axes: int, rng: np.random.Generator, count: int
) -> Arrays:
    """Each field has its own stream, so a shift in one leaves the other's draws as they were."""
    first, second = rng.spawn(2)
    return {
        "diffusion": diffusion.draw(first, count, axes),
        "potential": potential.draw(second, count, axes),
    }


def sine_series(points: np.ndarray, modes: int, alpha: float, beta: float) -> np.ndarray:
    """The lowest terms (|kπ|² + α)^(−β/2) · Π √2 sin(kπx), as (modes, q).

    With standard normal coefficients, their sum has the law N(0, (−Δ + α)^−β).
    """
    axes = points.shape[1]
    reach = modes if axes == 1 else int(2 * np.sqrt(modes)) + 1
    waves = np.array(list(product(range(1, reach + 1), repeat=axes)))
    waves = np.pi * waves[np.argsort((waves**2).sum(axis=1), kind="stable")[:modes]]
    terms = np.repeat(
        ((waves**2).sum(axis=1, keepdims=True) + alpha) ** (-beta / 2), len(points), 1
    )
    for axis in range(axes):
        terms *= np.sqrt(2) * np.sin(np.outer(waves[:, axis], points[:, axis]))
    return terms
