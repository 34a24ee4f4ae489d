from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from iclops.core.hints import suggestion
from iclops.core.settings import PositiveRange, Range, as_list, refuse
from iclops.operators.family import SolvedEquations
from iclops.operators.layout import Layout, Symmetry
from iclops.operators.tasks import Tasks

# Each term's chance beside others, and its least and greatest size.
_TERMS = {
    "advection": (0.35, 0.1, 2.0),
    "flux": (0.55, 0.3, 1.5),
    "diffusion": (0.75, 0.01, 0.3),
    "nonlinear_diffusion": (0.06, 0.005, 0.05),
    "dispersion": (0.25, 0.003, 0.1),
    "fourth_order": (0.2, 0.0003, 0.01),
    "reaction": (0.3, 0.2, 2.0),
    "gradient": (0.1, 0.03, 0.3),
    "forcing": (0.12, 0.1, 1.0),
    "vorticity": (0.7, 1.0, 10.0),
    "varying_speed": (0.3, 0.1, 1.0),
    "varying_growth": (0.2, 0.2, 2.0),
}
_ON_REQUEST = "varying_speed", "varying_growth"
_PERIODIC = "dispersion", "nonlinear_diffusion"


def _known_term(name: str) -> str:
    if (plain := name.lower().replace("-", "_").replace(" ", "_")) not in _TERMS:
        raise ValueError(f"unknown term '{name}'; {suggestion(name, _TERMS)}")
    return plain


TermName = Annotated[str, AfterValidator(_known_term)]
Points = Annotated[int, Field(ge=32, le=1024)]


class Evolution(SolvedEquations):
    """[Evolution equations](problems.md#evolution-equations) with random terms and coefficients.

    A task is one equation. Its pairs are successive frames of one trajectory.
    """

    sentence = (
        "an operator advances a random evolution equation by one frame, on {points} points with "
        "{ends} ends, and prompts have a noise of {noise}"
    )

    terms: Annotated[tuple[TermName, ...], BeforeValidator(as_list)] = ()
    """The terms that an equation may have, each with [its own
    chance](problems.md#evolution-equations). The default is all that suit the grid and the ends,
    except `varying_speed` and `varying_growth`."""
    always: Annotated[tuple[TermName, ...], BeforeValidator(as_list)] = ()
    """The terms that every equation has. If only these are given, there are no others."""
    ranges: dict[TermName, PositiveRange] = {}  # noqa: RUF012
    """For any term, the least and greatest size of its coefficient, as in `{diffusion: {low: 0.1,
    high: 1}}`. Sizes are log-uniform."""
    change: PositiveRange = Range(low=0.03, high=0.4)
    """The rate of change at the start, as a share of the spread for each frame. It is log-uniform,
    and sets the time between a task's frames."""
    points: Annotated[
        tuple[Points, ...], BeforeValidator(as_list), Field(min_length=1, max_length=2)
    ] = (100,)
    """The number of points, or two numbers for a 2-D grid."""
    channels: Annotated[int, Field(ge=1, le=4)] = 1
    """The number of fields. Their fluxes and reactions couple them."""
    ends: Literal["periodic", "fixed", "free"] = "periodic"
    """`fixed` is walls at which the fields are 0, and `free` is walls that nothing diffuses
    through."""

    @model_validator(mode="after")
    def _possible(self) -> Self:
        for key in ("terms", "always"):
            for name in set(getattr(self, key)) - set(self._suitable):
                need = "two numbers of points" if name == "vorticity" else "periodic ends"
                refuse((key, f"{name} needs {need}"))
        for name in set(self.ranges) - set(self._processes):
            refuse((("ranges", name), "it is not among the terms"))
        if np.prod(self.points) > 128**2:
            refuse(("points", "the limit is 128 × 128"))
        return self

    @property
    def _suitable(self) -> list[str]:
        barred = [*_PERIODIC * (self.ends != "periodic"), *["vorticity"] * (len(self.points) == 1)]
        return [name for name in _TERMS if name not in barred]

    @property
    def _processes(self) -> dict[str, tuple[float, float, float]]:
        names = {*self.terms, *self.always} or set(self._suitable) - set(_ON_REQUEST)
        sizes = {name: (size.low, size.high) for name, size in self.ranges.items()}
        return {
            name: (1.0 if name in self.always else chance, *sizes.get(name, (low, high)))
            for name, (chance, low, high) in _TERMS.items()
            if name in names
        }

    @property
    def layout(self) -> Layout:
        return Layout(self.points, self.channels, self.channels, self.ends == "periodic", True)

    @property
    def _symmetries(self) -> tuple[Symmetry, ...]:
        turns: tuple[Symmetry, ...] = () if self.points[1:] else ("reflect", "negate")
        return ("shift", *turns) if self.ends == "periodic" else turns

    def _solved(
        self, rng: np.random.Generator, count: int, starts: int, length: int, scored: bool
    ) -> Tasks:
        from iclops.operators.equations.evolutions import trajectories
        from iclops.operators.equations.space import Line, Space

        walls = None if self.ends == "periodic" else (self.ends, self.ends)
        step = 2 * np.pi / self.points[0]
        space = Space(tuple(Line(points, points * step, walls) for points in self.points))
        shape, change = (count, starts, length, self.channels), (self.change.low, self.change.high)
        frames = np.moveaxis(trajectories(rng, space, shape, self._processes, change), 3, -1)
        return Tasks.of_frames(frames.reshape(-1, length, *self.layout.input_shape))
