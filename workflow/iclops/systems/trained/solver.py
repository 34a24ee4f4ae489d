"""A trained model for linear systems."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.stored import Answer
from iclops.core.weights import section
from iclops.io.columns import Rows, Table, lined_up
from iclops.io.in_memory import as_array, as_table, like
from iclops.operators.rollouts import BLOWN_UP, check_steps, roll_out
from iclops.pde.assembly import dense
from iclops.pde.nodal import NodalMesh
from iclops.systems.prior.solver import PriorSolver
from iclops.systems.prompts import Prompts
from iclops.systems.self_check import self_check
from iclops.systems.solvers import Fixed
from iclops.systems.stored import StoredSolver
from iclops.systems.trained.on_mesh import OnMesh
from iclops.systems.trained.poor_answers import warn_if_poor
from iclops.systems.trained.prompted import Prompted


class TrainedSolver(StoredSolver):
    commands = "iclops.systems.trained.commands"

    def solve(self, inputs: Any, outputs: Any, query: Any, *, loads: bool = False) -> Any:
        """Predict y for each row x of `query`, from a prompt of pairs with A y = x.

        `inputs` holds the prompt's right-hand sides x and `outputs` their solutions y, one a row.
        The columns of DataFrames are matched by name, and the answer has those of `outputs`. The
        answer is checked on the prompt, with a warning if its estimated error is large.

        On a mesh, rows that have a value for each of the `nodes` are the source f and the solution
        u themselves, unless `loads` is set.
        """
        if self.description["model"]["architecture"] == "learned_prior":
            return self.condition(inputs, outputs, loads=loads).solve(query)
        answer = solve(self, iter((inputs, outputs, query)), loads)
        if answer.is_nodal and self._nodal:
            return like(query, answer.values[0] if self._nodal.is_one(query) else answer.values)
        return like(query, answer.values.ravel() if np.ndim(query) == 1 else answer.values)

    def condition(self, inputs: Any, outputs: Any, *, loads: bool = False) -> Prompted:
        """For a learned prior: read a prompt once, and then ask any number of questions of it."""
        if not isinstance(solver := self.predictor(), PriorSolver):
            raise IclopsError(
                f"{self.path} has the architecture {self.description['model']['architecture']}. "
                "Only learned_prior bounds each answer's error, and chooses among candidates"
            )
        return Prompted(solver, *_prompt(self, iter((inputs, outputs)), loads))

    def rollout(self, frames: Any, steps: int) -> Any:
        """For a model with a `time_step`: the frames that follow these consecutive ones.

        A frame is u at the mesh's `nodes`, or else its coefficients y.
        """
        return like(frames, rollout(self, frames, steps).values)

    @property
    def nodes(self) -> np.ndarray:
        """The places (count, 3) of the mesh's nodes: the file's in its order, then any added."""
        return nodal_or_refuse(self).mesh.points

    @cached_property
    def _nodal(self) -> OnMesh | None:
        arrays = section("mesh", self._arrays)
        return OnMesh(NodalMesh.restore(arrays)) if arrays else None


def solve(model: TrainedSolver, given: Iterator[Any], loads: bool) -> Answer:
    """The inputs, the outputs and the query come in turn, so that one file at a time is open."""
    x, y, nodal = _prompt(model, given, loads)
    if not nodal:
        rows = lined_up(as_table("query", next(given), model.dim), x.names, model.dim, alike=True)
        answer, error = _checked_answer(model, x.values, y.values, rows.values)
        return Answer(*y.as_given(answer), error)
    query = nodal.loads(nodal.rows("query", next(given), x.names))
    pairs = nodal.loads(x).values, nodal.coefficients(y).values
    answer, error = _checked_answer(model, *pairs, query.values)
    return Answer(nodal.functions(answer), y.names, error, is_nodal=True)


def rollout(model: TrainedSolver, frames: Any, steps: int) -> Answer:
    check_steps_in_time(model)
    check_steps(steps)
    nodal = _on_mesh(model, frames, loads=False)
    rows = _rows("frames", frames, nodal, model.dim)
    if len(rows.values) < 2:
        raise IclopsError(f"{rows.where} has one frame, and a rollout needs at least two")
    # Each frame's load is the right-hand side of the next. Sines are orthonormal.
    mesh = model._nodal and model._nodal.mesh
    mass = dense(mesh.to_load @ mesh.to_nodes) if mesh else np.eye(model.dim)
    x, y = replace(rows, values=rows.values[:-1]), replace(rows, values=rows.values[1:])
    if not nodal:
        x = replace(x, values=x.values @ mass.T)
    state = (nodal.coefficients(y) if nodal else y).values[-1:]
    if isinstance(predictor := model.predictor(), PriorSolver):
        predictor = Fixed(Prompted(predictor, x, y, nodal)._belief.operator)
    if nodal:
        x, y = nodal.loads(x), nodal.coefficients(y)
    if not isinstance(predictor, Fixed):
        _checked_answer(model, x.values, y.values, state @ mass.T)
    prompts, limit = Prompts.from_samples(x.values, y.values), BLOWN_UP * np.abs(y.values).max()
    future = roll_out(lambda u: predictor(prompts, u @ mass.T), state[None], steps, limit)[0]
    return Answer(nodal.functions(future) if nodal else future, is_nodal=nodal is not None)


def nodal_of(model: TrainedSolver) -> OnMesh | None:
    """What takes the model's coordinates to the nodes of its mesh and back, if it has a mesh."""
    return model._nodal


def nodal_or_refuse(model: TrainedSolver, context: str = "") -> OnMesh:
    if not model._nodal:
        raise IclopsError(
            f"{context}{model.path} holds no mesh, so it takes and gives its {model.dim:,} "
            "coordinates alone, as `iclops solve --help` describes. A model in sines has no "
            "mesh. If it is from an earlier iclops, run its study again to get one that has"
        )
    return model._nodal


def check_steps_in_time(model: TrainedSolver) -> None:
    if not model.description.get("time_step"):
        raise IclopsError(
            f"{model.path} is a model for `iclops solve`; a rollout needs tasks with a time_step"
        )


def _on_mesh(model: TrainedSolver, given: Any, loads: bool) -> OnMesh | None:
    """The mesh, if these rows are functions at its nodes."""
    if not isinstance(given, Table) and not hasattr(given, "iloc"):
        given = as_array("inputs", given)
    if model._nodal and not loads and model._nodal.fits(given):
        return model._nodal
    shape = (given.length, given.width) if isinstance(given, Table) else np.shape(given)
    where = given.where if isinstance(given, Table) else "inputs"
    if len(shape) < 2 or shape[1] == model.dim:
        return None
    if loads:
        raise IclopsError(f"{where} has the shape {shape}, but a load has {model.dim:,} numbers")
    if model._nodal:
        nodes, width = len(model._nodal.mesh.points), model._nodal.mesh.width
        is_transposed = shape[0] in (model.dim, nodes, width)
        raise IclopsError(
            f"{where} has the shape {shape}. A row must have the model's {model.dim:,} "
            f"coordinates, or {width:,} values for the {nodes:,} nodes of its mesh.vtu"
            + ("; functions go in rows, so transpose it" if is_transposed else "")
        )
    is_pde = not np.array_equal(model.whitening.weight, np.eye(model.dim))
    if is_pde and shape[1] > model.dim != shape[0]:
        nodal_or_refuse(model, f"{where}: {shape[1]} columns, expected {model.dim}; ")
    return None


def _prompt(
    model: TrainedSolver, given: Iterator[Any], loads: bool
) -> tuple[Rows, Rows, OnMesh | None]:
    nodal = _on_mesh(model, inputs := next(given), loads)
    x = _rows("inputs", inputs, nodal, model.dim)
    outputs = nodal.rows("outputs", next(given), x.names).as_table() if nodal else next(given)
    return x, _outputs(as_table("outputs", outputs, model.dim), x), nodal


def _checked_answer(
    model: TrainedSolver, x: np.ndarray, y: np.ndarray, query: np.ndarray
) -> tuple[np.ndarray, float]:
    """The answer, and its estimated error."""
    with np.errstate(all="ignore"):
        answer = model.predictor()(Prompts.from_samples(x, y), query[None])[0]
        if not np.isfinite(answer).all():
            raise IclopsError(
                "the answer is not finite: the prompt or the query is far larger than any that "
                "this model was trained on"
            )
        check = self_check(model.whitening, x, y, query, answer)
        warn_if_poor(model, x, check)
    return answer, check.error


def _rows(name: str, given: Any, nodal: OnMesh | None, dim: int) -> Rows:
    return nodal.rows(name, given) if nodal else lined_up(as_table(name, given, dim), None, dim)


def _outputs(table: Table, inputs: Rows) -> Rows:
    outputs = lined_up(table, inputs.names, inputs.values.shape[1])
    if table.width > len(outputs.places) and np.array_equal(outputs.values, inputs.values):
        raise IclopsError(f"{table.where} holds the inputs too; give it the outputs' columns alone")
    if len(inputs.values) != len(outputs.values):
        raise IclopsError(
            f"{inputs.where} has {len(inputs.values)} rows, but {outputs.where} has "
            f"{len(outputs.values)}"
        )
    return outputs
