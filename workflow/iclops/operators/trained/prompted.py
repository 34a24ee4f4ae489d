"""What every model of trajectories offers: it reads consecutive frames once, and forecasts."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np

from iclops.core.errors import IclopsError
from iclops.core.scores import Errors
from iclops.io.functions import Functions, labelled_start
from iclops.io.in_memory import as_array, like
from iclops.io.missing import cell_in, check_values
from iclops.operators.rollouts import check_steps
from iclops.operators.stored import StoredOperator


class Prompted(ABC):
    """`model.condition(frames=…)` gives one."""

    method: str
    """What continues the frames: `equation`, `linear` or `network`, or else `last frame`."""
    equation: str | None = None
    """The fitted equation, with a line for each channel, if that is what continues them."""
    is_useful = True
    """If not, nothing beats repeating the last frame, and a rollout must be forced."""

    def __init__(self, frames: Functions, axes: int, given: Any = None) -> None:
        self.frames, self.axes, self._given = frames, axes, given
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
        if hasattr(start, "coords") or hasattr(start, "iloc"):
            return labelled_start(start, self.frames)
        frames, state = self.frames, as_array("start", start).astype(np.float64)
        # The frames' own places, laid out as they were given, say where each value belongs.
        places = frames.as_given(
            np.arange(frames.values[0].size).reshape(1, *frames.values.shape[1:])
        )
        if state.shape not in (places.shape, places.shape[1:]):
            raise IclopsError(
                f"start must be one frame, of shape {places.shape[1:]}, and has {state.shape}"
            )
        check_values(state.reshape(1, -1), cell_in("start"))
        return state.ravel()[np.argsort(places.ravel())].reshape(frames.values.shape[1:])


class TrainedOnFrames(StoredOperator, ABC):
    commands = "iclops.operators.trained.commands"

    def condition(self, *, frames: Any, others: Sequence[Any] = (), ends: Any = None) -> Prompted:
        """Read consecutive frames, of shape (count, points…) with any channels last, once.

        An equation fit also takes `others`, which are more trajectories under the same equation and
        forcing; and `ends`, which is `periodic`, `walls`, `fixed` or `free`, or one for each axis.
        """
        if not isinstance(others, list | tuple):
            raise IclopsError("others must be a list of trajectories")
        more = [self._frames(f"others[{place}]", each) for place, each in enumerate(others)]
        return self.prompted(self._frames("frames", frames), more, ends, frames)

    def rollout(
        self,
        frames: Any,
        steps: int,
        *,
        start: Any = None,
        batched: bool = False,
        ends: Any = None,
        force: bool = False,
    ) -> Any:
        """The next `steps` frames after these, or after `start`.

        With `batched`, the frames, the start and the answer have a first axis for several tasks.
        """
        check_steps(steps)
        if not batched:
            return self.condition(frames=frames, ends=ends).rollout(steps, start, force)
        if hasattr(frames, "data_vars") or hasattr(frames, "columns"):
            raise IclopsError("batched frames must be an array or a list, with the tasks first")
        if not len(frames) or (start is not None and len(start) != len(frames)):
            raise IclopsError("batched frames need at least one task, and a start one for each")
        answers = []
        for task in range(len(frames)):
            try:
                own = None if start is None else start[task]
                answer = self.condition(frames=frames[task], ends=ends).rollout(steps, own, force)
            except IclopsError as error:
                raise IclopsError(f"task {task + 1}: {error}") from error
            answers.append(as_array("forecast", answer))
        return like(frames, np.stack(answers))

    @property
    @abstractmethod
    def points(self) -> int | None:
        """The size of the grid that it expects, if any."""

    @abstractmethod
    def prompted(
        self, frames: Functions, others: Sequence[Functions], ends: Any, given: Any = None
    ) -> Prompted:
        """`given` is the user's own object, whose type the answers take."""

    @abstractmethod
    def _frames(self, name: str, value: Any) -> Functions: ...
