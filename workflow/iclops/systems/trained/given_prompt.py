"""A user's prompt, and the form in which its queries come and its answers go.

Rows are the model's `dim` coordinates, or else functions, by their values at its mesh's nodes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.mesh_file import place
from iclops.core.stored import Answer
from iclops.io.columns import Rows, Table, lined_up
from iclops.io.in_memory import as_array, as_table, like
from iclops.pde.forms import Matrix
from iclops.pde.nodal import NodalMesh, mapped
from iclops.systems.reduction import Reduced
from iclops.systems.trained.stored_mesh import StoredMesh

_ROUNDING, _NOISE = 1e-4, 0.1
"""Shares of a solution's size by which it may miss a Dirichlet value: always, and at random."""


def read_inputs(model: Any, name: str, given: Any) -> tuple[Rows, NodalMesh | None]:
    """A prompt's first table, whose form the others share. Functions come with their mesh."""
    dim, mesh, is_table = model.dim, model._mesh, isinstance(given, Table)
    if not is_table and not hasattr(given, "iloc"):
        given = as_array(name, given)
    if mesh and are_functions(mesh.nodes, given):
        return _functions(mesh.nodes, name, given), mesh.nodes
    shape = (given.length, given.width) if is_table else np.shape(given)
    if len(shape) > 1 and shape[1] != dim:
        where = given.where if is_table else name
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
    return lined_up(as_table(name, given, dim), None, dim), None


def are_functions(mesh: NodalMesh, given: Any) -> bool:
    if isinstance(given, Table):
        return given.width == mesh.width
    return _is_one(mesh, given) or np.shape(given)[1:] in (mesh.shape, (mesh.width,))


def _is_one(mesh: NodalMesh, given: Any) -> bool:
    return np.shape(given) in (mesh.shape, (mesh.width,))


def _functions(mesh: NodalMesh, name: str, given: Any, names: list[str] | None = None) -> Rows:
    if not isinstance(given, Table) and are_functions(mesh, given) and not hasattr(given, "iloc"):
        given = as_array(name, given).reshape(-1, mesh.width)
    rows = lined_up(as_table(name, given, mesh.width), names, mesh.width)
    if rows.places != sorted(rows.places):
        raise IclopsError(
            f"{rows.where} has its columns in another order than the inputs; both must be in "
            "the order of the mesh's nodes"
        )
    return rows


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
    x: Rows
    y: Rows
    mesh: StoredMesh | None
    nodal: NodalMesh | None
    """The mesh's nodes, if the inputs are functions."""
    takes_loads: bool = False
    """Whether those functions are load vectors, and not sources."""

    def __post_init__(self) -> None:
        if len(self.x.values) != len(self.y.values):
            raise IclopsError(
                f"{self.x.where} has {len(self.x.values)} rows, but {self.y.where} has "
                f"{len(self.y.values)}"
            )

    @classmethod
    def read(cls, model: Any, inputs: Any, outputs: Any, loads: bool = False) -> Self:
        x, nodal = read_inputs(model, "inputs", inputs)
        if nodal:
            if model.is_calibrating:
                _refuse_readings(nodal, outputs)
            return cls(x, _functions(nodal, "outputs", outputs, x.names), model._mesh, nodal, loads)
        table = as_table("outputs", outputs, width := model.whitening.outputs)
        y = lined_up(table, x.names if width == model.dim else None, width)
        if table.width > len(y.places) and np.array_equal(y.values, x.values):
            raise IclopsError(
                f"{table.where} holds the inputs too; give it the outputs' columns alone"
            )
        return cls(x, y, model._mesh, None)

    @property
    def to_load(self) -> Matrix:
        assert self.nodal
        return self.nodal.to_nodes.T if self.takes_loads else self.nodal.to_load

    def loads(self, inputs: np.ndarray) -> np.ndarray:
        return mapped(inputs, self.to_load) if self.nodal else inputs

    def read_loads(self, name: str, given: Any) -> np.ndarray:
        if self.nodal:
            return self.loads(_functions(self.nodal, name, given, self.x.names).values)
        dim = self.x.values.shape[1]
        return lined_up(as_table(name, given, dim), self.x.names, dim, alike=True).values

    @cached_property
    def solutions(self) -> np.ndarray:
        if not self.nodal:
            return self.y.values
        _check_where_fixed(self.nodal, self.y)
        return mapped(self.y.values, self.nodal.to_coefficients)

    @cached_property
    def reduced(self) -> Reduced:
        """For a model that is linear in its basis."""
        mesh = self.mesh
        affine = mesh.whole if mesh and mesh.is_affine else None
        if affine and len(self.x.values) < 2:
            raise IclopsError(
                f"{self.x.where} has one pair. With boundary values or fluxes, this model needs two"
            )
        basis = mesh.basis if mesh and self.nodal else None
        return Reduced(basis, self.loads(self.x.values), self.solutions, affine)

    def answer(self, solutions: np.ndarray, error: float | None = None) -> Answer:
        if not np.isfinite(solutions).all():
            raise IclopsError("the answer is too large for float64; scale the query down")
        if nodal := self.nodal:
            return Answer(nodal.functions(solutions), self.y.names, error, is_nodal=True)
        return Answer(*self.y.as_given(solutions), error)

    def shaped_like(self, query: Any, answer: Answer) -> Any:
        if nodal := self.nodal:
            return like(query, answer.values[0] if _is_one(nodal, query) else answer.values)
        return like(query, answer.values.ravel() if np.ndim(query) == 1 else answer.values)


def _refuse_readings(mesh: NodalMesh, outputs: Any) -> None:
    is_table, nodes = isinstance(outputs, Table), len(mesh.points)
    shape: Any = (outputs.length, outputs.width) if is_table else getattr(outputs, "shape", ())
    if len(shape) == 2 and max(shape) < nodes / 2:
        raise IclopsError(
            f"{outputs.where if is_table else 'outputs'} has {shape[1]} values a row, and the mesh "
            f"{nodes:,} nodes. For readings, give their places as --sensors, or sensors="
        )


def _check_where_fixed(mesh: NodalMesh, solutions: Rows) -> None:
    """Noise may show there, but neither an offset nor values like those inside."""
    values = solutions.values
    if not len(mesh.fixed):
        return
    shape = len(values), len(mesh.points), -1
    excess = (values - mesh.fixed_values).reshape(shape)[:, mesh.fixed]
    ranges = np.ptp(values, axis=1) + 0.1 * np.abs(values).max(axis=1)
    shares = excess / ranges.clip(1e-300)[:, None, None]
    offsets, scatter = np.abs(shares.mean(axis=1)), shares.std(axis=1)
    by_chance = 8 * scatter / np.sqrt(len(mesh.fixed)) if len(mesh.fixed) > 12 else _NOISE
    if (offsets > _ROUNDING + by_chance).any() or np.sqrt(np.mean(shares**2)) > _NOISE:
        row, node, part = np.unravel_index(np.abs(shares).argmax(), shares.shape)
        node = mesh.fixed[node]
        expected = np.broadcast_to(mesh.fixed_values, mesh.width)[node * mesh.components + part]
        raise IclopsError(
            f"{solutions.where}: function {row + 1} is not {expected:g} at node {node + 1}, at "
            f"{place(mesh.points[node])}, which is on a Dirichlet boundary of this model. "
            "Check the order of the nodes, and that boundary's `value` in the config"
        )
