from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from iclops.core.settings import PositiveRange, Range, as_list
from iclops.operators.family import PlanarEquations
from iclops.operators.layout import Layout
from iclops.operators.tasks import Tasks


class Vorticity(PlanarEquations):
    """[Forced Navier-Stokes flow](problems.md#fields-in-2-d) in 2-D, as its vorticity.

    A task is a viscosity and a steady forcing.
    """

    sentence = (
        "an operator advances ωₜ + u·∇ω = νΔω − 0.1ω + f by a time of {interval}, on {points} "
        "periodic points a side. The viscosity ν is {viscosity} in its logarithm, and the steady "
        "forcing f is random, of size {forcing}. Known conditions: {known}"
    )

    viscosity: PositiveRange = Range(low=0.01, high=0.05)
    """The range of the viscosity, which is log-uniform."""
    forcing: Range = Range(low=0.1, high=0.5)
    """The range of the forcing's root mean square."""
    interval: Annotated[float, Field(gt=0, le=10)] = 1
    """The time from one frame to the next."""
    tracer: bool = False
    """Whether the flow carries a dye, as a second channel. It diffuses as the vorticity does."""
    known: Annotated[tuple[Literal["viscosity", "forcing"], ...], BeforeValidator(as_list)] = ()
    """What the model is told as [conditions](operators.md#conditions): `viscosity`, `forcing` or
    both. It infers the rest from the prompt."""

    @property
    def layout(self) -> Layout:
        return self._layout(("vorticity", "tracer")[: 1 + self.tracer], self.known)

    def _solved(
        self, rng: np.random.Generator, count: int, starts: int, length: int, scored: bool
    ) -> Tasks:
        from iclops.operators.equations import planar

        space, fine = planar.spaces(self.points, length=2 * np.pi)
        low, high = np.log([self.viscosity.low, self.viscosity.high])
        viscosity = np.exp(rng.uniform(low, high, count))
        sizes = rng.uniform(self.forcing.low, self.forcing.high, count)
        equation, forcing = planar.flow(rng, fine, viscosity, sizes, self.tracer)
        state = planar.smooth_noise(rng, fine, (count, starts, 1 + self.tracer))
        rate = partial(planar.flow_rate, fine)
        frames = planar.solved(space, fine, equation, state, length, self.interval, rate)
        known = {
            "viscosity": viscosity[:, None, None],
            "forcing": space.sampled(forcing, fine)[:, 0],
        }
        return self._tasks(frames, known, starts)
