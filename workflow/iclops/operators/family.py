"""What a family of operators provides."""

from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, SerializeAsAny

from iclops.core.family import Family
from iclops.core.grids import mirrored_axes
from iclops.core.own_code import own_attribute
from iclops.core.scores import UNGROUPED
from iclops.core.settings import as_list, distinct
from iclops.core.streams import stream
from iclops.operators.layout import Layout, Symmetry, misfit
from iclops.operators.tasks import Learner, Tasks


class Operators(Family):
    """The `tasks` of an operators experiment. A task is a map between functions on a grid."""

    package: ClassVar[str] = "iclops.operators.families"
    _training_defaults: ClassVar[dict[str, Any]] = {}
    """Those of the defaults under `train` that differ for this family."""

    family: str
    """Where the tasks come from: a built-in family, or your own as `file.py:Class`."""
    scored_on: Literal["test", "validation"] = "test"
    """The tasks that models are scored on. `validation` uses other tasks than `test`, for [choosing
    settings](studies.md#sweep)."""

    @property
    @abstractmethod
    def layout(self) -> Layout:
        """The shapes of the inputs and outputs."""

    def shift_fault(self, tested: "Operators") -> str | None:
        trained = self._parts.values()
        for part in tested._parts.values():
            if fault := misfit(part.layout, [each.layout for each in trained]):
                return fault
            if mirrored_axes(self._directions, part._directions):
                return "their coordinates run the other way than those of the training tasks"
            if fault := next(filter(None, (each._overlap(part) for each in trained)), None):
                return fault
        return None

    def _overlap(self, tested: "Operators") -> str | None:
        """Why some of the tasks that are tested would be among those that are trained on."""
        return None

    @property
    def _parts(self) -> dict[str, "Operators"]:
        """The families that have tasks of their own, by their groups in the metrics."""
        return {UNGROUPED: self}

    @property
    def _weights(self) -> tuple[float, ...]:
        return (1,)

    @property
    def _short_name(self) -> str:
        return own_attribute(self.family)

    def _count(self, split: str, asked: int) -> int:
        """How many tasks it gives."""
        return asked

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
        tasks = self._solved(rng, count, 1 + twice, pairs + 1, scored)
        return tasks.with_noise(rng, self.noise * (not scored), self.layout.input_channels)

    @abstractmethod
    def _solved(
        self, rng: np.random.Generator, count: int, starts: int, length: int, scored: bool
    ) -> Tasks:
        """The trajectories from so many starts of each of `count` equations."""


class PlanarEquations(SolvedEquations):
    """One equation on a periodic square, whose parameters the model may be told."""

    _training_defaults: ClassVar[dict[str, Any]] = {"tasks": 1000}

    points: Annotated[int, Field(ge=16, le=256)] = 32
    """The number of points along each side."""

    @property
    def _symmetries(self) -> tuple[Symmetry, ...]:
        return ("shift",)

    def _layout(self, names: tuple[str, ...], known: tuple[str, ...]) -> Layout:
        channels, conditions = len(names), tuple(sorted(set(known)))
        return Layout((self.points,) * 2, channels, channels, True, True, names, conditions)

    def _tasks(self, frames: np.ndarray, fields: dict[str, np.ndarray], starts: int) -> Tasks:
        """Each of the `fields` broadcasts to the shape (equations, x, y)."""
        layout = self.layout
        frames = frames.reshape(*frames.shape[:2], *layout.input_shape)
        if not layout.conditions:
            return Tasks.of_frames(frames)
        shape = len(frames) // starts, *layout.grid
        told = np.stack([np.broadcast_to(fields[name], shape) for name in layout.conditions], -1)
        return Tasks.of_frames(frames, conditions=told.repeat(starts, 0)[:, None].astype("f4"))


class DescribedOperators(Operators):
    """A user's family, whose arrays do not tell all that a model can make use of."""

    periodic: bool = False
    """Whether the grid's last point is a neighbour of its first."""
    symmetries: Annotated[tuple[Symmetry, ...], BeforeValidator(as_list)] = ()
    """The transformations that turn a task into an equally likely one: `shift` along a periodic
    grid, `reflect` along any axis, and `negate`. Training applies them at random, and predictions
    are averaged over them."""
    channel_names: Annotated[
        tuple[str, ...], BeforeValidator(as_list), AfterValidator(distinct)
    ] = ()
    """A name for each channel of the frames or the outputs. A recorded file's own are the
    default."""

    @property
    def _symmetries(self) -> tuple[Symmetry, ...]:
        return self.symmetries

    @property
    def _directions(self) -> tuple[int, ...]:
        return (0,) * len(self.layout.grid)


AnyOperators = Annotated[SerializeAsAny[Operators], BeforeValidator(Operators.resolve)]
