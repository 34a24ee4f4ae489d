"""The settings that choose a space."""

from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from iclops.common.errors import IclopsError
from iclops.common.paths import MeshPath, name_or_path
from iclops.common.settings import MAX_DIM, Dimension, Settings, refuse
from iclops.pde.space import Space, sine_space

MAX_TRIANGLES = 500_000


class Discretisation(Settings):
    """`tasks.space` of an elliptic family."""

    basis: Literal["sine", "p1", "fd", "eigen"] = "sine"
    """Sines (1-D), P1 elements, finite differences (built-in meshes), or the mesh's first Laplace
    eigenfunctions (2-D)."""
    dim: Dimension | None = None
    """Number of basis functions, 32 by default. For `p1` and `fd` in 2-D the mesh decides."""
    mesh: Annotated[str, name_or_path(MeshPath, "interval", "square", "lshape")] = "interval"
    """`interval` ([0, 1]), `square` ([0, 1]²), `lshape`, or a file that meshio reads."""
    refine: Annotated[int, Field(ge=0, le=8)] | None = None
    """Times that a 2-D mesh is halved: by default 3, or 0 for a file."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.axes == 1:
            if self.basis == "eigen":
                refuse(("basis", "the eigenfunctions of the interval are `sine`"))
            if self.refine is not None:
                refuse(("refine", "applies to 2-D meshes; on the interval set dim"))
            return self
        if self.basis == "sine":
            refuse(("basis", "on a 2-D mesh choose p1, fd or eigen"))
        if self.basis == "fd" and isinstance(self.mesh, MeshPath):
            refuse(("basis", "finite differences need a built-in mesh"))
        try:
            nodes = self.interior_nodes
        except IclopsError as error:
            refuse(("mesh", str(error)))
        if nodes < max(1, self.size):
            refuse(("refine", f"the mesh has only {nodes} interior nodes; refine it"))
        if self.basis != "eigen" and self.dim not in (None, nodes):
            refuse(("dim", f"the mesh has {nodes} interior nodes; leave dim out"))
        if self.size > MAX_DIM:
            refuse(("basis", f"{nodes} unknowns, over the limit of {MAX_DIM}; use basis: eigen"))
        return self

    @property
    def axes(self) -> int:
        return 1 if self.mesh == "interval" else 2

    @property
    def size(self) -> int:
        return self.dim or 32 if self.axes == 1 or self.basis == "eigen" else self.interior_nodes

    @property
    def refinements(self) -> int | None:
        if self.refine is not None or self.axes == 1:
            return self.refine
        return 0 if isinstance(self.mesh, MeshPath) else 3

    @cached_property
    def interior_nodes(self) -> int:
        return len(self.triangulation().interior_nodes())

    def triangulation(self) -> Any:
        from iclops.pde import meshes

        if self.axes == 1:
            return meshes.interval(self.size)
        mesh = meshes.planar(self.mesh)
        times = self.refinements or 0
        if mesh.nelements * 4**times > MAX_TRIANGLES:
            raise IclopsError(
                f"{mesh.nelements * 4**times} triangles; the limit is {MAX_TRIANGLES}"
            )
        return mesh.refined(times)

    @cached_property
    def built(self) -> Space:
        if self.basis == "sine":
            return sine_space(self.size)
        from iclops.pde import elements

        if self.basis == "eigen":
            return elements.eigen_space(self.triangulation(), self.size)
        build = elements.p1_space if self.basis == "p1" else elements.difference_space
        return build(self.triangulation())
