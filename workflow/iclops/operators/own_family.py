"""The base of a user's family of operators, and the checks of what it draws."""

from functools import cached_property
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from iclops.core.arrays import real
from iclops.core.errors import IclopsError
from iclops.core.precision import Narrower
from iclops.core.streams import stream
from iclops.io.known_arrays import covered
from iclops.operators import known
from iclops.operators.family import DescribedOperators, DrawnOperators
from iclops.operators.layout import Layout
from iclops.operators.tasks import Tasks

_Drawn = tuple[list[np.ndarray], dict[str, Any]]
"""A task's frames alone, or its inputs and its outputs; and what is known of it, by name."""


class OperatorFamily(DescribedOperators, DrawnOperators):
    """A distribution over operators. Define either `pairs` or `trajectory`.

    After its arrays, either may return a dict of [conditions](operators.md#conditions) by name. The
    names `mask` and `coordinates` there are the task's mask and its scattered points. The keys
    `periodic` and `symmetries` are inherited.
    """

    grid_axes: Annotated[int, Field(ge=1, le=3)] | None = None
    """The number of the grid's axes. A further, last axis of a function holds its channels. It is
    needed if a function has two axes, and for a 3-D grid."""

    def pairs(self, rng: np.random.Generator, count: int) -> tuple[Any, ...]:
        """Draw one operator, and give `count` inputs and their outputs, each (count, points…)."""
        raise NotImplementedError

    def trajectory(self, rng: np.random.Generator, count: int) -> Any:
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
        arrays, told = self._task(stream(0, "layout"), 2, 1)
        shapes = [array.shape[1:] for array in arrays]
        axes = self.grid_axes or (2 if max(map(len, shapes)) == 3 else 1)
        if not (self.grid_axes or "coordinates" in told) and {*map(len, shapes)} == {2}:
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
        conditions = tuple(sorted(map(str, told.keys() - {"mask", "coordinates"})))
        about = self.periodic, self._evolves, self.channel_names, conditions, "mask" in told
        layout = Layout(grid, channels[0], channels[-1], *about)
        found = self._checked(arrays, told, layout, 1)[1]
        if "coordinates" not in found:
            return layout
        # Other tasks' points may lie further out.
        more = (self._task(stream(n, "layout"), 2, 1)[1]["coordinates"] for n in range(1, 8))
        places = np.vstack([found["coordinates"][0], *(np.reshape(p, (*grid, -1)) for p in more)])
        box = zip(np.nanmin(places, 0).tolist(), np.nanmax(places, 0).tolist(), strict=True)
        return layout._replace(box=tuple(box))

    def _draw(self, rng: np.random.Generator, count: int, pairs: int, scored: bool) -> Tasks:
        layout = self.layout
        shapes = [layout.input_shape, layout.output_shape][: 2 - self._evolves]
        stacks = [np.empty((count, pairs + self._evolves, *shape), np.float32) for shape in shapes]
        channels = (layout.input_channels, layout.output_channels)[: len(stacks)]
        narrowers, knowns = [Narrower(self.family, each) for each in channels], []
        for index in range(count):
            arrays, told = self._task(rng, pairs, index + 1)
            for stack, array in zip(stacks, arrays, strict=True):
                if array.shape not in (stack.shape[1:], (*stack.shape[1:], 1)):
                    raise IclopsError(
                        f"{self.family}: task {index + 1} has the shape {array.shape}, "
                        f"and a trial task led us to expect {stack.shape[1:]}"
                    )
            arrays, found = self._checked(arrays, told, layout, index + 1)
            knowns.append(found)
            for stack, array, narrow in zip(stacks, arrays, narrowers, strict=True):
                stack[index] = narrow(array.reshape(stack.shape[1:]))
        for narrower in narrowers:
            narrower.check()
        stacked = {n: np.stack(np.broadcast_arrays(*(each[n] for each in knowns))) for n in found}
        return (Tasks.of_frames if self._evolves else Tasks.of_pairs)(*stacks, **stacked)

    def _task(self, rng: np.random.Generator, pairs: int, number: int) -> _Drawn:
        count = pairs + self._evolves
        given = self.trajectory(rng, count) if self._evolves else self.pairs(rng, count)
        is_listed, told = isinstance(given, tuple | list), {}
        if is_listed and given and isinstance(given[-1], dict):
            *given, told = given
        elif self._evolves or not is_listed:
            given = [given]
        if len(given) != 2 - self._evolves:
            raise IclopsError(f"{self.family}: pairs must return two arrays, (inputs, outputs)")
        try:
            arrays = [np.asarray(real(np.asanyarray(array), self.family)) for array in given]
        except ValueError:
            message = f"{self.family}: task {number} has functions of unequal shapes"
            raise IclopsError(message) from None
        for array in arrays:
            if array.ndim < 2 or len(array) != count:
                raise IclopsError(
                    f"{self.family}: expected real numbers of shape ({count}, points…), "
                    f"and task {number} has {array.dtype} of shape {array.shape}"
                )
        return arrays, told

    def _checked(self, arrays: list[np.ndarray], told: dict, layout: Layout, number: int) -> _Drawn:
        """The arrays with finite values throughout, and what is known as `Tasks` holds it."""
        where, grid, found = f"{self.family}: task {number}", layout.grid, {}
        given = {"mask": layout.masked, "coordinates": layout.box}
        expected = {*layout.conditions, *(name for name in given if given[name])}
        if expected ^ {*map(str, told)} not in (set(), {"coordinates"} - expected):
            raise IclopsError(f"{where} gives {sorted(told)}, and a trial task {sorted(expected)}")
        mask = known.given_mask(where, told["mask"], grid) if layout.masked else None
        count = len(arrays[0])
        arrays = [covered(array.reshape(count, *grid, -1), mask) for array in arrays]
        for array in arrays:
            if len(broken := np.argwhere(~(np.abs(array) <= np.finfo(np.float32).max))):
                what = "frame" if self._evolves else "pair"
                raise IclopsError(f"{where}, {what} {broken[0][0] + 1} is not finite")
        if mask is not None:
            found["mask"] = mask[None]
        if layout.conditions:
            fields = {n: known.condition_of(where, n, told[n], grid) for n in layout.conditions}
            for name, each in fields.items():
                if len(each) > count:
                    raise IclopsError(f"{where}: {name} has {len(each)} entries, not {count}")
            found["conditions"] = known.conditions_of(where, fields, count, mask).astype(np.float32)
        if "coordinates" in told:
            places = known.given_coordinates(where, told["coordinates"], int(np.prod(grid)), mask)
            found["coordinates"] = places[None]
        return arrays, found
