"""The conditions on a domain's boundary, by tag."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PlainSerializer, model_validator

from iclops.core.errors import IclopsError
from iclops.core.mesh_file import place
from iclops.core.settings import Settings, as_list, refuse
from iclops.pde.domain import Domain
from iclops.pde.field import AnyField

REST = "rest"
ByComponent = Annotated[
    tuple[float, ...],
    BeforeValidator(as_list),
    Field(max_length=3),
    PlainSerializer(lambda values: values[0] if len(values) == 1 else list(values)),
]


class Boundary(Settings):
    """One entry of `tasks.boundaries`. A name alone is short for `{condition: name}`."""

    condition: Literal["dirichlet", "neumann", "robin"]
    """`dirichlet` for u = g, `neumann` for a ∂u/∂n = q, or `robin` for a ∂u/∂n + κu = q. Here a is
    the diffusion coefficient, and n points outwards."""
    value: ByComponent = ()
    """For `dirichlet`: the value g, with one number for each component of u. By default it is 0."""
    flux: ByComponent = ()
    """For `neumann` and `robin`: the flux q that enters through each unit of area, or the traction,
    with one number for each component of u. By default it is 0."""
    coefficient: AnyField | None = None
    """For `robin`: the coefficient κ, as a number or a random field."""

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, given: Any) -> Any:
        return {"condition": given} if isinstance(given, str) else given

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if self.condition == "robin" and self.coefficient is None:
            refuse(("coefficient", "robin needs one, as in {condition: robin, coefficient: 2}"))
        if self.condition != "robin" and self.coefficient is not None:
            # As an unknown key, it is dropped where a shift changes the condition.
            refuse(("coefficient", f"{self.condition} takes none"), kind="unknown")
        taken, other = ("value", "flux") if self.condition == "dirichlet" else ("flux", "value")
        if getattr(self, other):
            refuse((other, f"{self.condition} takes a {taken}, and no {other}"))
        if self.coefficient is not None and self.coefficient.is_vector:
            refuse(("coefficient", "must be a scalar field"))
        return self


def facets_by_tag(domain: Domain, boundaries: dict[str, Boundary]) -> dict[str, np.ndarray]:
    """The facets of each entry. Every facet of the boundary must have just one condition."""
    mesh, found = domain.mesh, dict[str, np.ndarray]()
    outer = mesh.boundary_facets()

    def near(facets: np.ndarray) -> str:
        return place(mesh.p[:, mesh.facets[:, facets[0]]].mean(axis=1))

    for tag, boundary in boundaries.items():
        if tag == REST:
            continue
        try:
            facets = domain.boundary(tag)
        except IclopsError as error:
            refuse((("boundaries", tag), str(error)))
        if boundary.condition != "dirichlet" and len(inner := np.setdiff1d(facets, outer)):
            refuse((("boundaries", tag), f"lies inside the mesh, as at {near(inner)}"))
        for other, theirs in found.items():
            agree = boundaries[other] == boundary and not (boundary.coefficient or boundary.flux)
            if not agree and len(shared := np.intersect1d(facets, theirs)):
                refuse((("boundaries", tag), f"overlaps '{other}', as at {near(shared)}"))
        found[tag] = facets
    rest = np.setdiff1d(outer, np.concatenate([outer[:0], *found.values()]))
    if REST in boundaries:
        found[REST] = rest
    elif len(rest):
        message = (
            f"part of the boundary has no condition, as at {near(rest)}; add `{REST}: neumann` "
            f"or `{REST}: dirichlet`"
        )
        refuse(("boundaries", message))
    return found
