"""A trained model for linear systems."""

import warnings
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.stored import Answer
from iclops.io.in_memory import like
from iclops.operators.rollouts import BLOWN_UP, check_steps, roll_out
from iclops.pde.nodal import mapped
from iclops.systems.model import SystemArchitecture
from iclops.systems.prior.solver import PriorSolver
from iclops.systems.prompts import Prompts
from iclops.systems.stored import StoredSolver
from iclops.systems.trained.calibrated import Calibrated, calibrated
from iclops.systems.trained.given_prompt import GivenPrompt, mesh_or_refuse, read_inputs
from iclops.systems.trained.prompted import Prompted, PromptedMatrix
from iclops.systems.trained.self_check import self_check, why_poor
from iclops.systems.trained.stored_mesh import StoredMesh

_MOST_MAPPED = 4096


class TrainedSolver(StoredSolver):
    """A model of linear systems. Its methods take arrays, tensors or DataFrames."""

    commands = "iclops.systems.trained.commands"

    def solve(
        self,
        inputs: Any,
        outputs: Any,
        query: Any,
        *,
        loads: bool = False,
        sensors: Any = None,
        noise: float | None = None,
    ) -> Any:
        """Predict y for each row x of `query`, from a prompt of pairs with A y = x.

        `inputs` holds the prompt's right-hand sides x and `outputs` their solutions y, one a row.
        The columns of DataFrames are matched by name, and the answer has those of `outputs`. The
        answer is checked on the prompt, with a warning if its estimated error is large.

        On a mesh, rows that have a value for each of the `nodes` are the source f and the solution
        u. With `loads`, the inputs and the query are nodal load vectors in place of f.
        """
        if self.has_bounds or sensors is not None or noise is not None:
            prompted = self.condition(inputs, outputs, loads=loads, sensors=sensors, noise=noise)
            return prompted.solve(query)
        prompt = GivenPrompt.read(self, inputs, outputs, loads)
        return prompt.shaped_like(query, checked_answer(self, prompt, query))

    def condition(
        self,
        inputs: Any,
        outputs: Any,
        *,
        loads: bool = False,
        sensors: Any = None,
        noise: float | None = None,
    ) -> Prompted:
        """For a learned prior: read a prompt once, and then ask any number of questions of it.

        On a mesh, `outputs` may have one column for each row of coordinates in `sensors`. `noise`
        is the standard deviation of the outputs' noise, and by default is estimated.
        """
        if self.is_calibrating:
            return calibrated(self, inputs, outputs, loads, sensors, noise)
        if sensors is not None or noise is not None:
            raise IclopsError(
                f"{self.path} takes neither sensors nor noise. Those need the architecture "
                "learned_prior, on a mesh and for a PDE that is linear in its coefficients. If "
                "it is such a model from an earlier iclops, run its study again"
            )
        if not isinstance(solver := self.predictor(), PriorSolver):
            raise IclopsError(
                f"{self.path} has the architecture {self.description['model']['architecture']}. "
                "Only learned_prior bounds each answer's error, and chooses among candidates"
            )
        return PromptedMatrix(solver, GivenPrompt.read(self, inputs, outputs, loads))

    def rollout(self, frames: Any, steps: int) -> Any:
        """For a model with a `time_step`: the frames that follow these consecutive ones.

        A frame is u at the mesh's `nodes`, or else its coefficients y.
        """
        return like(frames, rollout(self, frames, steps).values)

    def attention(self, inputs: Any, outputs: Any, query: Any) -> np.ndarray:
        """For `transformer` and `linear_attention`: the attention weights on this prompt.

        Their shape is (layers, heads, pairs and then queries, pairs).
        """
        if not SystemArchitecture.stored(self.description["model"])._has_attention:
            raise IclopsError(f"{self.path} is no `transformer` and no `linear_attention`")
        prompt = GivenPrompt.read(self, inputs, outputs)
        reduced = prompt.reduced
        if len(reduced.inputs) > _MOST_MAPPED:
            raise IclopsError(f"attention maps take at most {_MOST_MAPPED:,} pairs")
        asked = reduced.queries(prompt.read_loads("query", query))
        arrays = self.whitening.whitened_prompt(reduced.inputs, reduced.outputs, asked)
        solver: Any = self.predictor()
        return solver.attention(*arrays)

    @property
    def nodes(self) -> np.ndarray:
        """The places (count, 3) of the mesh's nodes: the file's in its order, then any added."""
        return mesh_or_refuse(self).nodes.points

    @property
    def cells(self) -> list[tuple[str, np.ndarray]]:
        """The cells that it solves on, as in meshio: by type, with a row of nodes for each."""
        return mesh_or_refuse(self).cells

    @cached_property
    def _mesh(self) -> StoredMesh | None:
        is_stored = "mesh.points" in self._arrays
        return StoredMesh(self.path, self._arrays, self.description) if is_stored else None


def checked_answer(model: TrainedSolver, prompt: GivenPrompt, query: Any) -> Answer:
    return prompt.answer(*_checked(model, prompt, prompt.read_loads("query", query)))


def rollout(model: TrainedSolver, frames: Any, steps: int) -> Answer:
    check_steps_in_time(model)
    (rows, nodal), mesh = read_inputs(model, "frames", frames), model._mesh
    check_steps(steps, rows.values.shape[1])
    if len(rows.values) < 2:
        raise IclopsError(f"{rows.where} has one frame, and a rollout needs at least two")

    def inputs(frames: np.ndarray) -> np.ndarray:
        """Each frame is the source of the next. Sines and eigenfunctions are orthonormal."""
        if nodal or not mesh or mesh.basis:
            return frames
        return mapped(mesh.nodes.functions(frames).reshape(len(frames), -1), mesh.nodes.to_load)

    pairs = replace(rows, values=inputs(rows.values[:-1])), replace(rows, values=rows.values[1:])
    prompt = GivenPrompt(*pairs, mesh, nodal)
    if model.is_calibrating:
        solve = Calibrated(model, prompt, None, None)._solve
    elif isinstance(solver := model.predictor(), PriorSolver):
        solve = PromptedMatrix(solver, prompt)._solve
    else:
        _checked(model, prompt, prompt.loads(inputs(rows.values[-1:])))
        reduced = prompt.reduced
        prompts = Prompts.from_samples(reduced.inputs, reduced.outputs)

        def solve(loads: np.ndarray) -> np.ndarray:
            return reduced.answers(loads, solver(prompts, reduced.queries(loads)[None])[0])

    def step(frame: np.ndarray) -> np.ndarray:
        solution = solve(prompt.loads(inputs(frame[0])))
        return (nodal.functions(solution) if nodal else solution).reshape(frame.shape)

    future = roll_out(step, rows.values[None, -1:], steps, BLOWN_UP * np.abs(rows.values).max())[0]
    return Answer(future.reshape(-1, *nodal.shape) if nodal else future, is_nodal=nodal is not None)


def check_steps_in_time(model: TrainedSolver) -> None:
    if not model.description.get("time_step"):
        raise IclopsError(
            f"{model.path} is a model for `iclops solve`; a rollout needs tasks with a time_step"
        )


def _checked(
    model: TrainedSolver, prompt: GivenPrompt, loads: np.ndarray
) -> tuple[np.ndarray, float]:
    """The solutions, and their estimated error."""
    reduced = prompt.reduced
    x, y, query = reduced.inputs, reduced.outputs, reduced.queries(loads)
    with np.errstate(all="ignore"):
        answer = model.predictor()(Prompts.from_samples(x, y), query[None])[0]
        if not np.isfinite(answer).all():
            raise IclopsError(
                "the answer is not finite: the prompt or the query is far larger than any that "
                "this model was trained on"
            )
        check = self_check(model.whitening, x, y, query, answer)
        solutions = reduced.answers(loads, answer)
        share = np.sqrt(np.mean(reduced.shares(solutions) ** 2))
        lost = share * np.sqrt(np.mean(reduced.losses(loads) ** 2))
        check = check._replace(error=share * check.error, unreached=share * check.unreached)
        if doubt := why_poor(model, x, check, lost):
            warnings.warn(doubt, stacklevel=4)
    return solutions, float(np.hypot(check.error, lost))
