from typing import Self

import numpy as np

from iclops.core.settings import refuse
from iclops.core.weights import Arrays
from iclops.pde.boundaries import Boundary
from iclops.pde.equation import Part
from iclops.pde.field import AnyField, RandomField
from iclops.pde.fields.flow import Flow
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
    stabilise: bool = True
    """Whether a cell whose Péclet number is over 1 gets [diffusion along the
    flow](pdes.md#advection). Sines get none."""

    @property
    def advects(self) -> bool:
        return bool(self.velocity) or any("velocity" in each for each in self.materials.values())

    @property
    def is_stabilised(self) -> bool:
        return self.stabilise and self.advects and self.space.basis != "sine"

    @property
    def _is_quick(self) -> bool:
        return self.space.basis != "eigen"

    def named_fields(self) -> dict[str, RandomField]:
        fields = {"diffusion": self.diffusion, "potential": self.potential}
        if self.advects:
            fields["velocity"] = self.velocity or Flow(field="flow")
        return fields

    def check_equation(self) -> None:
        for name, field in self.named_fields().items():
            if field.is_vector and name != "velocity":
                refuse((name, "must be a scalar"))
            if not field.is_vector and name == "velocity":
                refuse((name, "must be a flow, as in {mean: [1, 0]}"))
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
            tag: Boundary(condition="dirichlet" if each.condition == "dirichlet" else "neumann")
            for tag, each in self.boundaries.items()
        }
        return type(self)(family=self.family, space=self.space, boundaries=fixed)

    def volume_parts(self) -> list[Part]:
        axes = range(self.space.axes if self.advects else 0)
        flow = [Part("velocity", "both", axis, {(0, 1 + axis): 1.0}) for axis in axes]
        return [Part("diffusion", "gradients"), Part("potential", "values"), *flow]

    def cell_peclet(self, draws: Arrays) -> np.ndarray:
        """Each task's greatest."""
        space = self.built if self.space.basis == "sine" else self.whole.space
        return self.equation.upwinding(space).greatest_peclet(draws)
