"""What every model of trajectories offers: it reads consecutive frames once, and forecasts."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.scores import Errors
from iclops.io.functions import Functions, labelled_functions
from iclops.io.in_memory import as_array, like
from iclops.io.states import labelled_start
from iclops.operators.rollouts import check_steps
from iclops.operators.stored import StoredOperator
from iclops.operators.trained.given_functions import check_numbers
from iclops.operators.trained.given_known import is_xarray, told_of, without_gaps

Found = TypeVar("Found")


class Prompted(ABC):
    """`model.condition(frames=…)` gives one."""

    method: str
    """What continues the frames: `equation`, `linear` or `network`, or else `last frame`."""
    equation: str | None = None
    """The fitted equation, with a line for each channel, if that is what continues them."""
    units: str | None = None
    """Those of the equation's t, x and y, in words. A bare array's are its steps."""
    is_useful = True
    """If not, nothing beats repeating the last frame, and a rollout must be forced."""

    def __init__(
        self, frames: Functions, axes: int, given: Any = None, mask: np.ndarray | None = None
    ) -> None:
        self.frames, self.axes, self._given, self._mask = frames, axes, given, mask
        self._last: tuple[Any, tuple[np.ndarray, Errors]] | None = None

    def rollout(self, steps: int, start: Any = None, force: bool = False) -> Any:
        """The next frames: after the last one given, or after the state `start`."""
        frames = self.forecast(steps, self._start(start), force)[0]
        return like(self._given, self.frames.as_given(frames))

    def errors(self, steps: int, start: Any = None) -> Errors:
        """The estimate and the 90% bound of the relative error, at each step of that rollout."""
        return self.forecast(steps, self._start(start), True)[1]

    def forecast(
        self, steps: int, start: np.ndarray | None, force: bool
    ) -> tuple[np.ndarray, Errors]:
        """With the points in the order of `frames.values`, which is also that of `start`."""
        check_steps(steps, self.frames.values[0].size)
        if not force:
            self._check_use(start is not None)
        asked = steps, None if start is None else start.tobytes()
        if not self._last or self._last[0] != asked:
            self._last = asked, self._forecast(steps, start)
        frames, errors = self._last[1]
        return frames.copy(), Errors(*np.array(errors))

    def check(self) -> None:
        """Warn if the model seems not to suit these frames."""
        return

    def equation_of(self, restarts: bool) -> str | None:
        return None

    def describe(self, restarts: bool) -> list[str]:
        """What the command says of the model's reading of the frames."""
        return []

    def _check_use(self, restarts: bool) -> None:
        return

    @abstractmethod
    def _forecast(self, steps: int, start: np.ndarray | None) -> tuple[np.ndarray, Errors]: ...

    def _start(self, start: Any) -> np.ndarray | None:
        if start is None:
            return None
        if is_xarray(start) or hasattr(start, "iloc"):
            return self.checked_start("start", labelled_start(start, self.frames))
        frames, state = self.frames, as_array("start", start).astype(np.float64)
        shape = frames.as_given(frames.values[:1]).shape
        if state.shape not in (shape, shape[1:]):
            raise IclopsError(
                f"start must be one frame, of shape {shape[1:]}, and has {state.shape}"
            )
        return self.checked_start("start", frames.from_given(state.reshape(shape))[0].copy())

    def checked_start(self, where: object, state: np.ndarray) -> np.ndarray:
        """A state like `frames.values[0]`, with whatever it has at masked points replaced."""
        check_numbers(start := Functions(str(where), without_gaps(state[None], self._mask)))
        return start.values[0]


class TrainedOnFrames(StoredOperator, ABC):
    """Any model of trajectories. Frames are an array, a tensor, a DataFrame, or xarray's."""

    commands = "iclops.operators.trained.commands"

    def condition(
        self,
        *,
        frames: Any,
        others: Sequence[Any] = (),
        ends: Any = None,
        conditions: Any = None,
        mask: Any = None,
        coordinates: Any = None,
    ) -> Prompted:
        """Read consecutive frames, of shape (count, points…) with any channels last, once.

        An equation fit also takes `others`, which are more trajectories under the same equation and
        forcing; and `ends`, which is `periodic`, `walls`, `fixed` or `free`, or one for each axis.
        A network takes the `conditions` by name, the `mask` and the `coordinates` that it was
        trained with. A forcing starts at the first frame, unless both are xarray's.
        """
        if not isinstance(others, list | tuple):
            raise IclopsError("others must be a list of trajectories")
        more = [self._given(f"others[{n}]", each, in_time=True) for n, each in enumerate(others)]
        prompted = self._read(frames, more, ends, told_of(frames, conditions, mask, coordinates))
        prompted.check()
        return prompted

    def rollout(
        self,
        frames: Any,
        steps: int,
        *,
        start: Any = None,
        batched: bool = False,
        ends: Any = None,
        force: bool = False,
        conditions: Any = None,
        mask: Any = None,
        coordinates: Any = None,
    ) -> Any:
        """The next `steps` frames after these, or after `start`.

        With `batched`, the answer and every array have a first axis for several tasks.
        """
        check_steps(steps)
        told = {"conditions": conditions, "mask": mask, "coordinates": coordinates}
        if not batched:
            return self.condition(frames=frames, ends=ends, **told).rollout(steps, start, force)

        def read(frames: Any, start: Any, **told: Any) -> tuple[Prompted, np.ndarray | None]:
            prompted = self._read(frames, (), ends, told_of(frames, **told))
            check_steps(steps, prompted.frames.values[0].size)
            return prompted, prompted._start(start)

        given = {"frames": frames, "start": start} | told
        prompts, starts = zip(*for_each_task(read, given), strict=True)
        futures = zip(prompts, self._rollouts(prompts, steps, starts, force), strict=True)
        return like(frames, np.stack([each.frames.as_given(future) for each, future in futures]))

    def _request(self, held: Collection[str] = ()) -> dict[str, Any]:
        """The fields of a reader's `Request`, for a file that has `held` these arrays."""
        return {}

    def _given(self, name: str, value: Any, in_time: bool = False) -> Functions:
        """A DataFrame, a DataArray or a Dataset keeps its labels."""
        if hasattr(value, "columns") or is_xarray(value):
            return labelled_functions(name, value, self.points, in_time, **self._request())
        return Functions(name, as_array(name, value))

    def _read(self, frames: Any, others: Sequence[Functions], ends: Any, told: Any) -> Prompted:
        given = self._given("frames", frames, in_time=True)
        return self.prompted(replace(given, known=given.known | told), others, ends, frames)

    def _rollouts(
        self, prompts: Sequence[Any], steps: int, starts: Sequence[Any], force: bool
    ) -> list[np.ndarray]:
        return numbered(lambda n: prompts[n].forecast(steps, starts[n], force)[0], len(prompts))

    @property
    @abstractmethod
    def points(self) -> int | None:
        """The size of the grid that it expects, if any."""

    @abstractmethod
    def prompted(
        self, frames: Functions, others: Sequence[Functions], ends: Any, given: Any = None
    ) -> Prompted:
        """`given` is the user's own object, whose type the answers take."""


def for_each_task(function: Callable[..., Found], arguments: Mapping[str, Any]) -> list[Found]:
    """Call it with each task's entry of every argument that is given, or of a dict's values."""
    (first, lead), *_ = arguments.items()
    if hasattr(lead, "data_vars") or hasattr(lead, "columns"):
        raise IclopsError(f"batched {first} must be an array or a list, with the tasks first")

    def entry(name: str, value: Any, task: int) -> Any:
        if isinstance(value, Mapping):
            return {key: entry(key, each, task) for key, each in value.items()}
        if value is None or isinstance(value, Real):
            return value
        if not (hasattr(value, "__len__") and len(value) == len(lead)):
            raise IclopsError(
                f"batched, {name} must have one entry for each of the {len(lead)} tasks"
            )
        return value[task]

    if not len(lead):
        raise IclopsError(f"batched {first} need at least one task")
    own = [entry(first, arguments, task) for task in range(len(lead))]
    return numbered(lambda task: function(**own[task]), len(lead))


def numbered(function: Callable[[int], Found], count: int) -> list[Found]:
    """Call it with the number of each task, which an error then names."""
    found = []
    for task in range(count):
        try:
            found.append(function(task))
        except IclopsError as error:
            raise IclopsError(f"task {task + 1}: {error}") from error
    return found
