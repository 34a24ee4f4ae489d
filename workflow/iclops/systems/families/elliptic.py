from collections.abc import Iterator
from typing import ClassVar, Self

import numpy as np
from pydantic import model_validator

from iclops.common.settings import refuse
from iclops.common.weights import Arrays
from iclops.pde.assembly import Form, dense
from iclops.pde.discretisation import Discretisation
from iclops.pde.field import AnyField, RandomField, draw_fields
from iclops.pde.space import Space
from iclops.systems.family import Systems

_BLOCK = 2**20  # coefficients evaluated at once
_FIELDS = 512


class Elliptic(Systems):
    """−∇·(a∇u) + Vu = f with u = 0 on the boundary, for random a and V. Errors are in H¹."""

    norm: ClassVar[str] = "h1"

    space: Discretisation = Discretisation()
    """The discretisation."""
    diffusion: AnyField = RandomField.resolve({"field": "constant", "value": 0.1})
    """The field a."""
    potential: AnyField = RandomField.resolve({"field": "lognormal", "amplitude": 2})
    """The field V."""

    @model_validator(mode="after")
    def _elliptic(self) -> Self:
        if self.diffusion.can_vanish:
            refuse(("diffusion", "must be positive"))
        return self

    @property
    def size(self) -> int:
        return self.space.size

    def gram(self) -> np.ndarray:
        return dense(self.space.built.gram)

    def mass(self) -> np.ndarray:
        return dense(self.space.built.mass.matrix())

    def sample(self, rng: np.random.Generator, count: int, test: bool = False) -> np.ndarray:
        return self.assemble(
            draw_fields(self.diffusion, self.potential, self.space.axes, rng, count)
        )

    def _training_blocks(self, rng: np.random.Generator, count: int) -> Iterator[np.ndarray]:
        draws = draw_fields(self.diffusion, self.potential, self.space.axes, rng, count)
        space, step = self.space.built, self._block_size
        # The fields are far smaller than the matrices, and are evaluated for many blocks at once.
        for start in range(0, count, _FIELDS):
            part = {name: each[start : start + _FIELDS] for name, each in draws.items()}
            (_, a), (_, v) = self.terms(space, part)
            for block in (slice(at, at + step) for at in range(0, len(a), step)):
                matrices = np.zeros((len(a[block]), space.size, space.size))
                space.assemble(a[block], v[block], matrices)
                yield matrices

    def terms(self, space: Space, draws: Arrays) -> list[tuple[Form, np.ndarray]]:
        """Each form of the equation, with the tasks' coefficients at its points."""
        return [
            (form, field.values(draws[name], space.in_unit_box(form.points)))
            for name, field, form in (
                ("diffusion", self.diffusion, space.stiffness),
                ("potential", self.potential, space.mass),
            )
        ]

    def assemble(self, draws: Arrays) -> np.ndarray:
        space, count = self.space.built, len(draws["diffusion"])
        matrices = np.zeros((count, space.size, space.size))
        step = max(_FIELDS, _BLOCK // len(space.mass.weights))
        for part in (slice(start, start + step) for start in range(0, count, step)):
            (_, a), (_, v) = self.terms(space, {name: each[part] for name, each in draws.items()})
            space.assemble(a, v, matrices[part])
        return matrices
