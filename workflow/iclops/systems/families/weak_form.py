from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field
from scipy import sparse

from iclops.core.errors import IclopsError
from iclops.core.notes import log
from iclops.core.own_code import own_function
from iclops.core.settings import refuse
from iclops.core.weights import Arrays
from iclops.pde.equation import Part
from iclops.pde.field import AnyField, RandomField, in_blocks
from iclops.pde.forms import Couplings, Matrix
from iclops.pde.own_form import Factor, OwnForm
from iclops.pde.space import Space
from iclops.systems.families._pde import Pde

_SINGULAR = 1e13  # a condition number


class WeakForm(Pde):
    """A PDE given by your own [scikit-fem bilinear form](pdes.md#your-own-form).

    Errors are measured in the H¹ norm.
    """

    sentence = (
        "A discretises the bilinear form {form} for a {unknown} u, with {boundaries}, {space}; x "
        "is the load vector of {source}, and y holds the coefficients of u.{more} Errors are in "
        "the H¹ norm"
    )

    form: Annotated[str, AfterValidator(own_function)]
    """The bilinear form, as `file.py:name`."""
    coefficients: Annotated[dict[str, AnyField], Field(min_length=1)]
    """A number or a random field for each coefficient that the form reads as `w.name`."""
    unknown: Literal["scalar", "vector"] = "scalar"
    """Whether the solution is a `scalar`, or a `vector` with one component for each axis."""

    @property
    def components(self) -> int:
        return self.space.axes if self.unknown == "vector" else 1

    def named_fields(self) -> dict[str, RandomField]:
        return self.coefficients

    @cached_property
    def _own(self) -> OwnForm:
        nodes = self.space.domain(0).mesh.p
        return OwnForm(self.form, self.coefficients, self.unknown == "vector", nodes)

    def check_equation(self) -> None:
        if self.space.basis in ("sine", "fd"):
            refuse((("space", "basis"), "a form of your own needs p1, p2 or eigen"))
        for name in self.coefficients:
            if not name.isidentifier() or name in ("x", "h"):
                refuse((("coefficients", name), "must be a Python name other than x and h"))
        try:
            is_affine = self._own.parts(self._own.random_geometry) is not None
        except IclopsError as error:
            refuse(("form", str(error)))
        if not is_affine:
            self._warn_of_slowness()

    def _warn_of_slowness(self) -> None:
        log.warning(
            "%s is not linear in its coefficients point by point, so its tasks are assembled one "
            "by one, which is far slower",
            self.form,
        )

    @cached_property
    def _parts(self) -> dict[Factor, Couplings] | None:
        """None if the form is not linear in its coefficients at every point of the mesh."""
        parts = self._own.parts(self._own.random_geometry)
        if parts is None or not self._own.reads_geometry:
            return parts
        basis = self.elements.basis()
        parts = self._own.parts(np.array([*basis.global_coordinates(), basis.mesh_parameters()]))
        if parts is None:
            self._warn_of_slowness()
        return parts

    def holds_constants(self) -> bool:
        return self._own.holds_constants

    @property
    def is_inferable(self) -> bool:
        return super().is_inferable and bool(self._parts)

    def for_basis(self) -> Self:
        return self.typical()

    def basis_matrix(self, space: Space) -> Matrix:
        """The symmetric part of the form, with every coefficient at its typical value."""
        typical = self.typical()
        draws = typical.draw(np.random.default_rng(0), 1)
        if typical._parts:
            equation = replace(typical.equation, parts=typical.volume_parts(), time_step=None)
            matrix: Matrix = sum(term.matrix(draws) for term in equation.terms(space))
        else:
            matrix = next(typical._one_by_one(space, draws))
        if not np.isfinite(matrix.data).all():
            raise IclopsError(
                f"{self.form} is not finite at its typical coefficients, which define the basis "
                "eigen. A flow's typical value is its mean"
            )
        return (matrix + matrix.T) / 2

    def check_basis(self) -> None:
        if np.linalg.cond(self.sample(np.random.default_rng(0), 1)[0]) > _SINGULAR:
            raise IclopsError(
                f"{self.form} is singular at its typical coefficients: some motion or constant "
                "costs nothing. Fix more of the boundary"
            )

    def volume_parts(self) -> list[Part]:
        parts = (self._parts or {}).items()
        return [Part(name, "both", component, couplings) for (name, component), couplings in parts]

    def full_matrices(self, space: Space, draws: Arrays) -> Iterator[Matrix]:
        linear = super().full_matrices(space, draws)
        if self._parts:
            return linear
        pairs = zip(self._one_by_one(space, draws), linear, strict=True)
        return ((self.time_step or 1) * own + rest for own, rest in pairs)

    def assemble(self, draws: Arrays) -> np.ndarray:
        if self._parts:
            return super().assemble(draws)
        return np.array(list(map(self.built.reduced, self.full_matrices(self.built, draws))))

    def _one_by_one(self, space: Space, draws: Arrays) -> Iterator[Matrix]:
        """scikit-fem's own assembly."""
        assert space.elements
        basis, free = self.elements.basis(self.unknown == "vector"), space.elements.free
        coefficients = {
            n: self.equation.components(n, space, space.mass.points) for n in self.coefficients
        }
        for task in in_blocks(draws, 1):
            values = {}
            for name, parts in coefficients.items():
                each = np.reshape([part.of_first(task) for part in parts], (-1, *basis.dx.shape))
                values[name] = each if self.coefficients[name].is_vector else each[0]
            yield sparse.csr_array(self._own.form.assemble(basis, **values))[free][:, free]
