"""A user's prompt, and the form in which its queries come and its answers go."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.stored import Answer
from iclops.io.columns import Rows, Table, lined_up
from iclops.io.in_memory import as_array, as_table, like
from iclops.systems.reduction import Reduced
from iclops.systems.trained.on_mesh import OnMesh
from iclops.systems.trained.stored_mesh import StoredMesh


@dataclass(frozen=True)
class Layout:
    """Rows are the model's `dim` coordinates, or else values at the nodes of its mesh."""

    dim: int
    mesh: StoredMesh | None
    nodal: OnMesh | None

    @classmethod
    def of(cls, model: Any, given: Any, loads: bool = False) -> Self:
        """That of these inputs."""
        dim, mesh = model.dim, model._mesh
        if not isinstance(given, Table) and not hasattr(given, "iloc"):
            given = as_array("inputs", given)
        if mesh and mesh.nodal.fits(given):
            return cls(dim, mesh, replace(mesh.nodal, takes_loads=loads))
        shape = (given.length, given.width) if isinstance(given, Table) else np.shape(given)
        where = given.where if isinstance(given, Table) else "inputs"
        if len(shape) < 2 or shape[1] == dim:
            return cls(dim, mesh, None)
        if mesh:
            nodes, width = len(mesh.nodes.points), mesh.nodes.width
            raise IclopsError(
                f"{where} has the shape {shape}. A row must have the model's {dim:,} "
                f"coordinates, or {width:,} values for the {nodes:,} nodes of its mesh.vtu"
                + ("; functions go in rows, so transpose it" * (shape[0] in (dim, nodes, width)))
            )
        is_pde = not np.array_equal(weight := model.whitening.weight, np.eye(len(weight)))
        if is_pde and shape[1] > dim != shape[0]:
            mesh_or_refuse(model, f"{where}: {shape[1]} columns, expected {dim}; ")
        return cls(dim, None, None)

    def rows(self, name: str, given: Any, names: list[str] | None = None) -> Rows:
        if self.nodal:
            return self.nodal.rows(name, given, names)
        return lined_up(as_table(name, given, self.dim), names, self.dim, alike=True)


def mesh_or_refuse(model: Any, context: str = "") -> StoredMesh:
    if not model._mesh:
        raise IclopsError(
            f"{context}{model.path} holds no mesh, so it takes and gives its {model.dim:,} "
            "coordinates alone, as `iclops solve --help` describes. A model in sines has no "
            "mesh. If it is from an earlier iclops, run its study again to get one that has"
        )
    return model._mesh


@dataclass(frozen=True)
class GivenPrompt:
    layout: Layout
    x: Rows
    y: Rows

    def __post_init__(self) -> None:
        if len(self.x.values) != len(self.y.values):
            raise IclopsError(
                f"{self.x.where} has {len(self.x.values)} rows, but {self.y.where} has "
                f"{len(self.y.values)}"
            )

    @classmethod
    def read(cls, model: Any, inputs: Any, outputs: Any, loads: bool = False) -> Self:
        layout = Layout.of(model, inputs, loads)
        x = layout.rows("inputs", inputs)
        if layout.nodal:
            return cls(layout, x, layout.rows("outputs", outputs, x.names))
        table = as_table("outputs", outputs, width := model.whitening.outputs)
        y = lined_up(table, x.names if width == model.dim else None, width)
        if table.width > len(y.places) and np.array_equal(y.values, x.values):
            raise IclopsError(
                f"{table.where} holds the inputs too; give it the outputs' columns alone"
            )
        return cls(layout, x, y)

    def loads(self, inputs: np.ndarray) -> np.ndarray:
        return self.layout.nodal.loads(inputs) if self.layout.nodal else inputs

    def read_loads(self, name: str, given: Any) -> np.ndarray:
        return self.loads(self.layout.rows(name, given, self.x.names).values)

    @cached_property
    def solutions(self) -> np.ndarray:
        return self.layout.nodal.unknowns(self.y) if self.layout.nodal else self.y.values

    @cached_property
    def reduced(self) -> Reduced:
        """For a model that is linear in its basis."""
        mesh = self.layout.mesh
        affine = mesh.whole if mesh and mesh.is_affine else None
        if affine and len(self.x.values) < 2:
            raise IclopsError(
                f"{self.x.where} has one pair. With boundary values or fluxes, this model needs two"
            )
        basis = mesh.basis if mesh and self.layout.nodal else None
        return Reduced(basis, self.loads(self.x.values), self.solutions, affine)

    def answer(self, solutions: np.ndarray, error: float | None = None) -> Answer:
        if not np.isfinite(solutions).all():
            raise IclopsError("the answer is too large for float64; scale the query down")
        if nodal := self.layout.nodal:
            return Answer(nodal.functions(solutions), self.y.names, error, is_nodal=True)
        return Answer(*self.y.as_given(solutions), error)

    def shaped_like(self, query: Any, answer: Answer) -> Any:
        if nodal := self.layout.nodal:
            return like(query, answer.values[0] if nodal.is_one(query) else answer.values)
        return like(query, answer.values.ravel() if np.ndim(query) == 1 else answer.values)
