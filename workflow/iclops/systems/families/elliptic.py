from dataclasses import replace
from typing import Self

import numpy as np

from iclops.core.settings import refuse
from iclops.core.weights import Arrays
from iclops.pde.assembly import Term
from iclops.pde.boundaries import Boundary
from iclops.pde.field import AnyField, RandomField, in_blocks
from iclops.pde.fields.flow import Flow
from iclops.pde.space import Space
from iclops.systems.families._pde import Pde


class Elliptic(Pde):
    """The PDE −∇·(a∇u) + b·∇u + Vu = f, with random coefficients a, b and V.

    Errors are measured in the H¹ norm.
    """

    sentence = (
        "A discretises {equation}, with {boundaries}, {space}; x is the load vector of {source}, "
        "and y holds the coefficients of u. The diffusion a is {diffusion}. The potential V is "
        "{potential}.{more} Errors are in the H¹ norm"
    )

    diffusion: AnyField = RandomField.resolve({"field": "constant", "value": 0.1})
    """The diffusion coefficient a, as a number or a random field."""
    potential: AnyField = RandomField.resolve({"field": "lognormal", "amplitude": 2})
    """The potential V, as a number or a random field."""
    velocity: AnyField | None = None
    """The velocity b, as a `flow` field. By default there is no [advection](pdes.md#advection)."""

    @property
    def advects(self) -> bool:
        return bool(self.velocity) or any("velocity" in each for each in self.materials.values())

    @property
    def _is_quick(self) -> bool:
        return self.space.basis != "eigen"

    def named_fields(self) -> dict[str, RandomField]:
        fields = {"diffusion": self.diffusion, "potential": self.potential}
        return (
            fields | {"velocity": self.velocity or Flow(field="flow")} if self.advects else fields
        )

    def check_equation(self) -> None:
        for name, field in self.named_fields().items():
            if field.is_vector != (name == "velocity"):
                refuse(
                    (
                        name,
                        "must be a scalar"
                        if field.is_vector
                        else "must be a flow, as in {mean: [1, 0]}",
                    )
                )
        if self.diffusion.can_vanish:
            refuse(("diffusion", "must be positive"))
        for tag, fields in self.materials.items():
            if "diffusion" in fields and fields["diffusion"].can_vanish:
                refuse((("materials", tag, "diffusion"), "must be positive"))
        if self.advects and self.space.basis == "fd":
            refuse(("velocity", "the basis fd takes none; choose p1"))

    def holds_constants(self) -> np.ndarray:
        positive = np.array([field.typical > 0 for field in self.fields_of("potential").values()])
        return positive[self.owners("potential")]

    def for_basis(self) -> Self:
        fixed = {
            tag: Boundary(condition="neumann") if each.coefficient else each
            for tag, each in self.boundaries.items()
        }
        return type(self)(family=self.family, space=self.space, boundaries=fixed)

    def volume_terms(self, space: Space) -> list[Term]:
        terms = [
            self.term(space, space.stiffness, "diffusion"),
            self.term(space, space.mass, "potential"),
        ]
        for axis, slope in enumerate(space.stiffness.operators if self.advects else ()):
            operators = [*space.mass.operators, slope]
            form = replace(space.mass, operators=operators, couplings={(0, 1): 1.0})
            terms.append(self.term(space, form, "velocity", axis))
        return terms

    def cell_peclet(self, draws: Arrays) -> np.ndarray:
        """Each task's greatest |b|h / 2a, where h is a cell's length along b, over the degree.

        Above 1, the solution may swing from node to node. With sines, h is 1/d.
        """
        space = self.built if self.space.basis == "sine" else self.elements.space
        if space.elements:
            mesh = space.elements.domain.mesh
            corners = mesh.p.T[mesh.t.T]
        else:
            corners = (np.arange(self.size)[:, None, None] + np.array([[0], [1]])) / self.size
        centres = corners.mean(axis=1)
        diffusion = self.coefficient("diffusion", space, centres)
        velocity = self.coefficients_of("velocity", space, centres)
        numbers = []
        for task in in_blocks(draws, 1):
            flow = np.column_stack([each.of_first(task) for each in velocity])
            carried = np.ptp(np.einsum("cka,ca->ck", corners, flow), axis=1)
            numbers.append(np.max(carried / diffusion.of_first(task)))
        return np.array(numbers) / (2 * self.space.element_degree)
