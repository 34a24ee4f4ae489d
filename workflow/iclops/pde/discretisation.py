"""The settings that choose a mesh and a basis."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from iclops.core.errors import IclopsError
from iclops.core.mesh_file import CELL_NAMES
from iclops.core.paths import MeshPath, name_or_path
from iclops.core.settings import Dimension, Settings, refuse
from iclops.pde.domain import Domain, domain_of, interval

BUILT_IN_AXES = {"interval": 1, "square": 2, "lshape": 2, "cube": 3, "bracket": 3}
# By a cell's number of corners, for degree 1 and 2. A vector unknown has a share of these.
_MOST_CELLS = {3: (500_000, 250_000), 4: (1_000_000, 120_000), 8: (250_000, 20_000)}


class Discretisation(Settings):
    """The `tasks.space` of a PDE: the mesh and the basis that turn it into a linear system."""

    basis: Literal["sine", "p1", "p2", "fd", "eigen"] = "sine"
    """`sine` for sines in 1-D, `p1` or `p2` for finite elements of degree 1 or 2, `fd` for finite
    differences on a built-in mesh in 1-D or 2-D, or `eigen` for the mesh's first
    [eigenfunctions](pdes.md#large-meshes)."""
    dim: Dimension | None = None
    """The number of basis functions, by default 32. On a mesh in 2-D or 3-D, only `eigen` accepts
    it. With elements on the interval it is the number of interior nodes, so for `p2` it must be
    odd, and is 31 by default."""
    mesh: Annotated[str, name_or_path(MeshPath, *BUILT_IN_AXES)] = "interval"
    """A built-in mesh (`interval`, `square`, `lshape`, `cube` or `bracket`), or the path of a [mesh
    file](files.md#meshes)."""
    refine: Annotated[int, Field(ge=0, le=8)] | None = None
    """How many times a mesh in 2-D or 3-D is refined by halving its edges. The default is 0 for a
    file, 3 for a built-in mesh in 2-D, and 2 for one in 3-D."""
    degree: Annotated[int, Field(ge=1, le=2)] | None = None
    """For `basis: eigen`: the degree of the finite elements in which the eigenfunctions are
    computed, 1 or 2. The default is 1."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.degree and self.basis != "eigen":
            refuse(("degree", "goes with basis: eigen; otherwise choose the basis p1 or p2"))
        if self.mesh == "interval":
            if self.basis == "eigen":
                refuse(("basis", "the eigenfunctions of the interval are `sine`"))
            if self.refine is not None:
                refuse(("refine", "applies to meshes in 2-D and 3-D; on the interval set dim"))
            if self.basis == "p2" and self.asked_size % 2 == 0:
                refuse(("dim", "p2 has an odd number of interior nodes"))
            return self
        if self.basis == "sine":
            refuse(("basis", "on a mesh in 2-D or 3-D choose p1, p2, fd or eigen"))
        if self.basis == "fd" and self.mesh not in ("square", "lshape"):
            refuse(("basis", "finite differences need a built-in mesh in 1-D or 2-D"))
        return self

    @property
    def axes(self) -> int:
        return BUILT_IN_AXES.get(self.mesh) or len(MeshPath(self.mesh).read().axes)

    @property
    def asked_size(self) -> int:
        """`dim`, where the mesh does not decide it."""
        return self.dim or (31 if self.basis == "p2" else 32)

    @property
    def element_degree(self) -> int:
        return self.degree or (2 if self.basis == "p2" else 1)

    @property
    def refinements(self) -> int | None:
        if self.refine is not None or self.mesh == "interval":
            return self.refine
        return {2: 3, 3: 2}[self.axes] if self.mesh in BUILT_IN_AXES else 0

    def check_cells(self, components: int) -> None:
        """Before refining, which could take long."""
        if self.mesh == "interval":
            return
        corners, cells = self.domain(0).mesh.t.shape
        cells *= 2 ** (self.axes * (self.refinements or 0))
        if cells > (most := _MOST_CELLS[corners][self.element_degree - 1] // components):
            raise IclopsError(
                f"{cells} {CELL_NAMES[corners, self.axes][1]}; the limit is {most} for this basis"
            )

    def domain(self, refinements: int | None = None) -> Domain:
        if self.mesh == "interval":
            return interval(self.asked_size // self.element_degree)
        source = self.mesh if self.mesh in BUILT_IN_AXES else MeshPath(self.mesh).read()
        times = self.refinements if refinements is None else refinements
        return domain_of(source, times) if times else domain_of(source)
