from typing import Annotated, Literal

import numpy as np
from pydantic import BeforeValidator, Field

from iclops.core.settings import PositiveRange, Range, as_list
from iclops.operators.family import PlanarEquations
from iclops.operators.layout import Layout, Symmetry
from iclops.operators.tasks import Tasks


class GrayScott(PlanarEquations):
    """[Gray and Scott's reaction](problems.md#fields-in-2-d) of two chemicals, in 2-D.

    A task is a feed rate F and a kill rate k.
    """

    sentence = (
        "an operator advances Gray and Scott's reaction by a time of {interval}, on {points} "
        "periodic points a side. The feed rate F is {feed}, and the kill rate lies {margin} above "
        "√F / 2 − F. Known conditions: {known}"
    )

    feed: PositiveRange = Range(low=0.032, high=0.045)
    """The range of the feed rate F."""
    margin: Range = Range(low=0, high=0.003)
    """The range of k − (√F / 2 − F). Patterns form where this is a little above 0."""
    interval: Annotated[float, Field(gt=0, le=1000)] = 40
    """The time from one frame to the next."""
    known: Annotated[tuple[Literal["feed", "kill"], ...], BeforeValidator(as_list)] = ()
    """What the model is told as [conditions](operators.md#conditions): `feed`, `kill` or both."""

    @property
    def layout(self) -> Layout:
        return self._layout(("u", "v"), self.known)

    @property
    def _symmetries(self) -> tuple[Symmetry, ...]:
        return "shift", "reflect"

    def _solved(
        self, rng: np.random.Generator, count: int, starts: int, length: int, scored: bool
    ) -> Tasks:
        from iclops.operators.equations import planar

        space, fine = planar.spaces(self.points, length=0.4)
        feed, margin = (rng.uniform(r.low, r.high, count) for r in (self.feed, self.margin))
        kill = np.sqrt(feed) / 2 - feed + margin
        noise = fine.values(planar.smooth_noise(rng, fine, (count, starts)))
        # Blots on an eighth of the square. More would use up u everywhere at once, and die out.
        blots = (1 + np.tanh(4 * (noise - np.quantile(noise, 0.875, (2, 3), keepdims=True)))) / 2
        state = fine.modes(np.stack([1 - 0.5 * blots, 0.4 * blots], axis=2))
        equation = planar.gray_scott(feed, kill)
        frames = planar.solved(space, fine, equation, state, length, self.interval, lambda _: 0.25)
        known = {"feed": feed[:, None, None], "kill": kill[:, None, None]}
        return self._tasks(frames, known, starts)
