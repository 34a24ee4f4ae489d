"""A trained network of operators."""

import fnmatch
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import TYPE_CHECKING, Any

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.scores import Errors
from iclops.core.stored import Answer
from iclops.io.functions import Functions
from iclops.io.in_memory import as_array, like
from iclops.io.known_arrays import MISSING, KnownNames
from iclops.io.missing import refuse_blank_end
from iclops.operators.batch import Batch, Predict, stacked
from iclops.operators.bounds import network_errors
from iclops.operators.layout import Layout
from iclops.operators.rollouts import BLOWN_UP, check_frame
from iclops.operators.trained.given_functions import fitted_to, part_for, with_known
from iclops.operators.trained.given_known import Known, is_xarray, told_of
from iclops.operators.trained.own_error import estimated_errors, warn_if_poor
from iclops.operators.trained.prompted import Prompted, TrainedOnFrames, for_each_task, numbered

if TYPE_CHECKING:
    from torch import nn

    from iclops.operators.predicting import NetworkPredictor


class TrainedOperator(TrainedOnFrames):
    """A network of operators. Its answers are averaged over its family's symmetries."""

    def solve(
        self,
        inputs: Any,
        outputs: Any,
        query: Any,
        *,
        batched: bool = False,
        conditions: Any = None,
        mask: Any = None,
        coordinates: Any = None,
    ) -> Any:
        """Predict the output for each input in `query`, from a prompt of one operator's pairs.

        Each array has the shape (count, points…), and `query` may be a single function. The model
        is checked on the prompt, with a warning if its estimated error is large. With `batched`,
        every argument has a first axis for several tasks.
        """

        def question(inputs: Any, outputs: Any, query: Any, **told: Any) -> Question:
            x = replace(self._given("inputs", inputs), known=told_of(inputs, **told))
            query_axes = query.ndim if hasattr(query, "ndim") else as_array("query", query).ndim
            is_single = query_axes == len(part_for(self, x).input_shape)
            asked = self._given("query", _as_one_of_several(query) if is_single else query)
            return Question(self, x, self._given("outputs", outputs), asked, is_single)

        told = {"conditions": conditions, "mask": mask, "coordinates": coordinates}
        given = {"inputs": inputs, "outputs": outputs, "query": query} | told
        questions = for_each_task(question, given) if batched else [question(**given)]
        answers = [each.values for each in answered(self, questions)]
        return like(query, np.stack(answers) if batched else answers[0])

    @property
    def module(self) -> "nn.Module":
        """The torch network itself, on the model's device. Changing it changes the model's answers.

        It maps (inputs, outputs, query), each (tasks, count, points…) as `layout` has them, to one
        step's answers, without resampling or averaging over views.
        """
        return self._network.network

    @property
    def points(self) -> int:
        return prod(self.parts[0].grid)

    def prompted(
        self, frames: Functions, others: Sequence[Functions], ends: Any, given: Any = None
    ) -> Prompted:
        if not self.layout.evolves:
            raise IclopsError(f"{self.path} was trained on pairs, not on trajectories; use solve")
        if others or ends is not None:
            raise IclopsError(f"{self.path} is a network, which takes one trajectory and no ends")
        (frames,), known = with_known(self, frames)
        return _Prompted(self, frames, known, given)

    def estimated_error(
        self,
        inputs: Any,
        outputs: Any,
        *,
        conditions: Any = None,
        mask: Any = None,
        coordinates: Any = None,
    ) -> float | None:
        """The relative error on this prompt's own pairs, each predicted from the others."""
        x, y = self._given("inputs", inputs), self._given("outputs", outputs)
        x = replace(x, known=told_of(inputs, conditions, mask, coordinates))
        batch = Question(self, x, y, replace(x, values=x.values[:1]), asked_at=0).batch
        return estimated_errors(self._fitted_to(batch, x.where), batch)[0]

    def _fitted_to(self, batch: Batch, where: str) -> Predict:
        return fitted_to(self, self._trained, batch, where)

    @cached_property
    def _network(self) -> "NetworkPredictor":
        return self.network()

    @cached_property
    def _trained(self) -> Predict:
        return self.applied(self._network)

    def _rollouts(
        self, prompts: Sequence[Any], steps: int, starts: Sequence[Any], force: bool
    ) -> list[np.ndarray]:
        batches = [each.batch(steps, start) for each, start in zip(prompts, starts, strict=True)]
        batch = _stacked(batches)
        futures = self._fitted_to(batch, prompts[0].frames.where)(batch)
        return numbered(lambda n: prompts[n].checked(batches[n], futures[n]), len(prompts))

    def _request(self, held: Collection[str] = ()) -> dict[str, Any]:
        """A file holds the channels and the conditions under the names that training knew."""
        recorded = [KnownNames(**each) for each in self.description.get("known", [{}])]

        def matches(option: tuple[Layout, KnownNames]) -> tuple[int, int]:
            part, known = option
            found = [bool(fnmatch.filter(held, name)) for _, name in known.arrays]
            return -found.count(False), found.count(True) + len(set(part.names) & set(held))

        part, known = max(zip(self.parts, recorded, strict=True), key=matches)
        known = known if held else KnownNames()
        known = known._replace(mask=known.mask or (MISSING if self.takes_mask else None))
        return {"known": known, "usual": part.names * part.evolves}


def _as_one_of_several(function: Any) -> Any:
    """A row of a DataFrame keeps its names, and a DataArray its coordinates."""
    if is_xarray(function):
        return function.expand_dims("pair")
    if hasattr(function, "iloc") and function.ndim == 1:
        return function.to_frame().T.reset_index(drop=True).infer_objects()
    return as_array("query", function)[None]


class Question:
    """One task's pairs and queries, once they are checked.

    The queries have the conditions that follow the pairs', or else those from `asked_at` on.
    """

    def __init__(
        self,
        model: TrainedOperator,
        inputs: Functions,
        outputs: Functions,
        query: Functions,
        is_single: bool = False,
        asked_at: int | None = None,
    ) -> None:
        (x, y, asked), self.known = with_known(model, inputs, outputs, query)
        ids = [each.ids.tolist() for each in (x, y) if each.ids is not None]
        if len(ids) == 2 and ids[0] != ids[1] and sorted(ids[0]) == sorted(ids[1]):
            raise IclopsError(f"{y.where} has the rows of {x.where} in another order; sort both")
        first = len(x.values) if asked_at is None else asked_at
        known = self.known.at(np.r_[: len(x.values), first : first + len(asked.values)])
        arrays = x.values[None], y.values[None], asked.values[None]
        self.batch = Batch(self.known.layout, *arrays, **known)
        self.outputs, self.is_single = y, is_single


def answered(model: TrainedOperator, questions: Sequence[Question]) -> list[Answer]:
    """Only a lone prompt gets an estimate of its error, which takes a call for each pair."""
    batch, found = _stacked([each.batch for each in questions]), []
    predict = model._fitted_to(batch, questions[0].known.where)
    if not np.isfinite(answers := predict(batch)).all():
        raise IclopsError("the answer is not finite: the values are far larger than in training")
    error = None if questions[1:] else warn_if_poor(predict, batch)
    for each, answer in zip(questions, answers, strict=True):
        values = each.outputs.as_given(each.known.blanked(answer))
        found.append(Answer(values[0] if each.is_single else values, each.outputs.names, error))
    return found


def _stacked(batches: Sequence[Batch]) -> Batch:
    if len({(each.inputs.shape, each.query.shape) for each in batches}) > 1:
        raise IclopsError("batched tasks must all have the same shape")
    return stacked(batches)


class _Prompted(Prompted):
    """The given frames are the prompt, and each prediction is the next query."""

    method = "network"

    def __init__(self, model: TrainedOperator, frames: Functions, known: Known, given: Any) -> None:
        super().__init__(frames, len(known.layout.grid), given, known.mask)
        if len(values := frames.values) < 2:
            raise IclopsError(f"{frames.where} has one frame, and a rollout needs at least two")
        refuse_blank_end(values, lambda frame: f"{frames.where}, frame {frame + 1}")
        self._model, self._known = model, known

    @cached_property
    def _predict(self) -> Predict:
        return self._model._fitted_to(self.batch(1, None), self.frames.where)

    def check(self) -> None:
        warn_if_poor(self._predict, self.batch(1, None))

    def batch(self, steps: int, start: np.ndarray | None) -> Batch:
        """A start counts as being at the time of the first frame."""
        given, pairs = self.frames.values[None], len(self.frames.values) - 1
        first, begun = (given[:, -1:], pairs) if start is None else (start[None, None], 0)
        known = self._known.at(np.r_[:pairs, begun : begun + steps])
        return Batch(self._known.layout, given[:, :-1], given[:, 1:], first, steps=steps, **known)

    def checked(self, batch: Batch, future: np.ndarray) -> np.ndarray:
        limit = BLOWN_UP * max(np.abs(self.frames.values).max(), np.abs(batch.query).max()) + 1e-30
        for number, frame in enumerate(future, start=1):
            check_frame(frame, number, len(future), limit)
        return self._known.blanked(future)

    def _forecast(self, steps: int, start: np.ndarray | None) -> tuple[np.ndarray, Errors]:
        future = self._predict(batch := self.batch(steps, start))
        frames = self.checked(batch, future[0])
        return frames, Errors(*np.array(network_errors(self._predict, batch, future))[:, 0])
