"""What a family of operators provides."""

from abc import abstractmethod
from functools import cached_property
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import BeforeValidator, Field, SerializeAsAny

from iclops.core.arrays import real
from iclops.core.errors import IclopsError
from iclops.core.family import Family
from iclops.core.grids import mirrored_axes
from iclops.core.precision import Narrower
from iclops.core.settings import as_list
from iclops.core.streams import stream
from iclops.operators.layout import Layout, Symmetry
from iclops.operators.tasks import Learner, Tasks


class Operators(Family):
    """The `tasks` of an operators experiment. A task is a map between functions on a grid."""

    package: ClassVar[str] = "iclops.operators.families"

    family: str
    """Where the tasks come from: a built-in family, or your own as `file.py:Class`."""
    scored_on: Literal["test", "validation"] = "test"
    """The tasks that models are scored on. `validation` uses other tasks than `test`, for [choosing
    settings](comparing.md#choosing-settings)."""

    @property
    @abstractmethod
    def layout(self) -> Layout:
        """The shapes of the inputs and outputs."""

    def shift_fault(self, tested: "Operators") -> str | None:
        if (ours := _layout_in_words(self.layout)) != (theirs := _layout_in_words(tested.layout)):
            return f"they have {theirs}, but the model trains on {ours}"
        if mirrored_axes(self._directions, tested._directions):
            return "their coordinates run the other way than those of the training tasks"
        return None

    @property
    def _symmetries(self) -> tuple[Symmetry, ...]:
        """The changes that turn a task's pairs into those of an equally likely task."""
        return ()

    @property
    def _directions(self) -> tuple[int, ...]:
        """For each axis of the grid: 1 if its coordinates rise, −1 if they fall, 0 if unknown."""
        return (1,) * len(self.layout.grid)

    @property
    def _has_y_first(self) -> bool:
        """Whether iclops has swapped the axes of the grid, unasked, to put x first."""
        return False

    def _informed_fit(self, group: str) -> Learner | None:
        """A method that is told the form of this group's equation, and fits its coefficients."""
        return None


def _layout_in_words(layout: Layout) -> str:
    grid = f"on a {len(layout.grid)}-D grid"
    if layout.evolves:
        return f"frames of shape {layout.input_shape} {grid}"
    return f"inputs of shape {layout.input_shape} and outputs of shape {layout.output_shape} {grid}"


class DrawnOperators(Operators):
    """A family that makes as many tasks as it is asked for."""

    def tasks(self, split: str, seed: int, count: int, pairs: int) -> Tasks:
        return self._draw(stream(seed, "operator tasks", split), count, pairs, split != "train")

    @abstractmethod
    def _draw(self, rng: np.random.Generator, count: int, pairs: int, scored: bool) -> Tasks:
        """`count` tasks with this many pairs each, for scoring or for training."""


class SolvedEquations(Operators):
    """A built-in family of trajectories. It can add noise, and solve an equation twice."""

    noise: Annotated[float, Field(ge=0, le=1)] = 0
    """The standard deviation of white noise, as a share of each trajectory's own. It is added to
    training frames and to test prompts. The truth that forecasts are scored on has none."""

    def tasks(self, split: str, seed: int, count: int, pairs: int, twice: bool = False) -> Tasks:
        """With `twice`, each equation has two trajectories, one after the other."""
        rng, scored = stream(seed, "operator tasks", split), split != "train"
        tasks = Tasks.of_frames(self._solved(rng, count, 1 + twice, pairs + 1, scored))
        return tasks.with_noise(rng, self.noise * (not scored), self.layout.input_channels)

    @abstractmethod
    def _solved(
        self, rng: np.random.Generator, count: int, starts: int, length: int, scored: bool
    ) -> np.ndarray:
        """From so many starts of `count` equations, as (trajectories, frames, points…)."""


class DescribedOperators(Operators):
    """A user's family, whose arrays do not tell all that a model can make use of."""

    periodic: bool = False
    """Whether the grid's last point is a neighbour of its first."""
    symmetries: Annotated[tuple[Symmetry, ...], BeforeValidator(as_list)] = ()
    """The transformations that turn a task into an equally likely one: `shift` along a periodic
    grid, `reflect` along any axis, and `negate`. Training applies them at random, and predictions
    are averaged over them."""

    @property
    def _symmetries(self) -> tuple[Symmetry, ...]:
        return self.symmetries

    @property
    def _directions(self) -> tuple[int, ...]:
        return (0,) * len(self.layout.grid)


class OperatorFamily(DescribedOperators, DrawnOperators):
    """A distribution over operators. Define either `pairs` or `trajectory`."""

    grid_axes: Annotated[int, Field(ge=1, le=2)] | None = None
    """Whether the grid has one axis or two. A further, last axis of a function holds its channels.
    It is needed only if a function has two axes."""

    def pairs(self, rng: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Draw one operator, and give `count` inputs and their outputs, each (count, points…)."""
        raise NotImplementedError

    def trajectory(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Draw one equation and its start, and give `count` frames at equal steps of time."""
        raise NotImplementedError

    @property
    def _evolves(self) -> bool:
        has_pairs = type(self).pairs is not OperatorFamily.pairs
        if has_pairs == (type(self).trajectory is not OperatorFamily.trajectory):
            raise IclopsError(f"{self.family} must define either pairs or trajectory")
        return not has_pairs

    @cached_property
    def layout(self) -> Layout:
        shapes = [array.shape[1:] for array in self._task(stream(0, "layout"), 2, 1)]
        axes = self.grid_axes or (2 if max(map(len, shapes)) == 3 else 1)
        if not self.grid_axes and [len(shape) for shape in shapes] == [2] * len(shapes):
            raise IclopsError(
                f"{self.family}: a function of shape {shapes[0]} may be a 2-D grid, or a 1-D grid "
                "with channels; set grid_axes to 2 or 1"
            )
        grid = shapes[0][:axes]
        if any(shape[:axes] != grid or len(shape) - axes not in (0, 1) for shape in shapes):
            raise IclopsError(
                f"{self.family}: expected functions on one {axes}-D grid, with any channels last, "
                f"and got the shapes {' and '.join(map(str, shapes))}"
            )
        channels = [shape[axes] if shape[axes:] else 1 for shape in shapes]
        return Layout(grid, channels[0], channels[-1], self.periodic, self._evolves)

    def _draw(self, rng: np.random.Generator, count: int, pairs: int, scored: bool) -> Tasks:
        layout = self.layout
        shapes = (
            [layout.input_shape] if self._evolves else [layout.input_shape, layout.output_shape]
        )
        stacks = [np.empty((count, pairs + self._evolves, *shape), np.float32) for shape in shapes]
        channels = (layout.input_channels, layout.output_channels)[: len(stacks)]
        narrowers = [Narrower(self.family, each) for each in channels]
        for index in range(count):
            drawn = self._task(rng, pairs, index + 1)
            for stack, array, narrow in zip(stacks, drawn, narrowers, strict=True):
                if array.shape not in (stack.shape[1:], (*stack.shape[1:], 1)):
                    raise IclopsError(
                        f"{self.family}: task {index + 1} has the shape {array.shape}, "
                        f"and a trial task led us to expect {stack.shape[1:]}"
                    )
                stack[index] = narrow(array.reshape(stack.shape[1:]))
        for narrower in narrowers:
            narrower.check()
        return Tasks.of_frames(*stacks) if self._evolves else Tasks.of_pairs(*stacks)

    def _task(self, rng: np.random.Generator, pairs: int, number: int) -> list[np.ndarray]:
        """The frames alone, or the inputs and the outputs."""
        count = pairs + self._evolves
        given = [self.trajectory(rng, count)] if self._evolves else self.pairs(rng, count)
        if not self._evolves and not (isinstance(given, tuple | list) and len(given) == 2):
            raise IclopsError(f"{self.family}: pairs must return two arrays, (inputs, outputs)")
        try:
            arrays = [np.asarray(real(np.asanyarray(array), self.family)) for array in given]
        except ValueError:
            raise IclopsError(
                f"{self.family}: task {number} has functions of unequal shapes"
            ) from None
        for array in arrays:
            if array.ndim < 2 or len(array) != count:
                raise IclopsError(
                    f"{self.family}: expected real numbers of shape ({count}, points…), "
                    f"and task {number} has {array.dtype} of shape {array.shape}"
                )
            if len(broken := np.argwhere(~(np.abs(array) <= np.finfo(np.float32).max))):
                what = "frame" if self._evolves else "pair"
                raise IclopsError(
                    f"{self.family}: task {number}, {what} {broken[0][0] + 1} is not finite"
                )
        return arrays


AnyOperators = Annotated[SerializeAsAny[Operators], BeforeValidator(Operators.resolve)]
