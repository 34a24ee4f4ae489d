"""A PDE as a sum of parts, each linear in one coefficient. It holds no code, and can be stored."""

from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.weights import Arrays, section
from iclops.pde.coefficient import Coefficient
from iclops.pde.field import RandomField
from iclops.pde.forms import Couplings, Form, Term
from iclops.pde.space import Space
from iclops.pde.upwinding import Upwinding

FLOW = "diffusion", "velocity"
"""The coefficients that decide the upwinding."""


class Law(NamedTuple):
    """Of one coefficient."""

    fields: dict[str, RandomField]
    """By the key of their random numbers. Materials have their own."""
    owners: np.ndarray
    """For each cell, or else for all: which of the fields holds there."""
    facets: np.ndarray | None = None
    """Where it holds, if it is a Robin coefficient."""

    @property
    def first(self) -> RandomField:
        return next(iter(self.fields.values()))

    @property
    def size(self) -> float:
        """A typical value or speed."""
        return max(field.size for field in self.fields.values())


class Part(NamedTuple):
    coefficient: str | None
    """With none, the factor is 1."""
    operators: Literal["values", "gradients", "both"]
    component: int = 0
    couplings: Couplings = {}  # noqa: RUF012


@dataclass(frozen=True, eq=False)
class Equation:
    laws: dict[str, Law]
    parts: list[Part]
    time_step: float | None = None
    is_stabilised: bool = False

    def coefficient(
        self, name: str | None, space: Space, points: np.ndarray, component: int = 0
    ) -> Coefficient:
        """At points that come cell by cell, as many in each."""
        law = self.laws[name] if name else Law({}, np.zeros(1, int))
        inside = space.in_unit_box(points)
        if law.facets is not None:
            inside = law.first.on_boundary(inside)
        owners = np.repeat(law.owners, len(points) // len(law.owners))
        return Coefficient(law.fields, inside, owners, space.extent, component)

    def components(self, name: str, space: Space, points: np.ndarray) -> list[Coefficient]:
        count = points.shape[1] if self.laws[name].first.is_vector else 1
        return [self.coefficient(name, space, points, component) for component in range(count)]

    def form(self, part: Part, space: Space) -> Form:
        """Without the time step."""
        if part.coefficient and (facets := self.laws[part.coefficient].facets) is not None:
            assert space.elements
            return space.elements.on_facets(facets)
        if part.operators != "both":
            return space.mass if part.operators == "values" else space.stiffness
        operators = space.mass.operators + space.stiffness.operators
        return replace(space.mass, operators=operators, couplings=part.couplings)

    def term(self, part: Part, space: Space) -> Term:
        form = self.form(part, space)
        coefficient = self.coefficient(part.coefficient, space, form.points, part.component)
        return Term(self.stepped(form), coefficient)

    def stepped(self, form: Form) -> Form:
        return replace(form, weights=self.time_step * form.weights) if self.time_step else form

    def terms(self, space: Space) -> list[Term]:
        """All but the upwinding, which is not linear."""
        mass = Term(space.mass, self.coefficient(None, space, space.mass.points))
        return [mass] * bool(self.time_step) + [self.term(part, space) for part in self.parts]

    def upwinding(self, space: Space) -> Upwinding:
        """Sines get none, but have a Péclet number, as if they were as many cells."""
        if space.elements:
            mesh = space.elements.domain.mesh
            corners = mesh.p.T[mesh.t.T] / space.elements.degree
            points = space.mass.points[central_points(space)]
        else:
            corners = (np.arange(space.size)[:, None, None] + np.array([[0], [1]])) / space.size
            points = corners.mean(axis=1)
        return Upwinding(
            [c for name in FLOW for c in self.components(name, space, points)], corners
        )

    def upwinding_terms(self, space: Space) -> list[Term]:
        if not self.is_stabilised:
            return []
        return self.upwinding(space).terms(self.stepped(space.stiffness))

    def stored(self) -> tuple[Arrays, dict[str, Any]]:
        arrays, laws = {}, {}
        for index, (name, law) in enumerate(self.laws.items()):
            laws[name] = {key: each.model_dump(mode="json") for key, each in law.fields.items()}
            arrays[f"owners.{index}"] = law.owners
            arrays |= {} if law.facets is None else {f"facets.{index}": law.facets}
        for index, part in enumerate(self.parts):
            arrays |= {f"part.{index}.{j}.{k}": np.array(f) for (j, k), f in part.couplings.items()}
        about = {"laws": laws, "parts": [part[:3] for part in self.parts]}
        return arrays, about | {"time_step": self.time_step, "is_stabilised": self.is_stabilised}

    @classmethod
    def restore(cls, arrays: Arrays, about: dict[str, Any]) -> Self:
        laws, parts = {}, []
        for index, (name, stored) in enumerate(about["laws"].items()):
            if unknown := {each["field"] for each in stored.values()} - set(RandomField.names()):
                raise IclopsError(f"the model has a field that iclops lacks: {min(unknown)}")
            fields = {key: RandomField.stored(each) for key, each in stored.items()}
            laws[name] = Law(fields, arrays[f"owners.{index}"], arrays.get(f"facets.{index}"))
        for index, part in enumerate(about["parts"]):
            named = ((n.partition("."), f) for n, f in section(f"part.{index}", arrays).items())
            couplings: Couplings = {(int(j), int(k)): factor[()] for (j, _, k), factor in named}
            parts.append(Part(*part)._replace(couplings=couplings))
        return cls(laws, parts, about["time_step"], about["is_stabilised"])


def central_points(space: Space) -> np.ndarray:
    """For each cell, the number of a quadrature point that is near its centre."""
    assert space.elements
    points = space.mass.points.reshape(space.elements.domain.mesh.nelements, -1, len(space.extent))
    distances = np.linalg.norm(points[0] - points[0].mean(axis=0), axis=1)
    nearest = np.argmax(distances < 1.000001 * distances.min() + 1e-9 * distances.max())
    return nearest + points.shape[1] * np.arange(len(points))
