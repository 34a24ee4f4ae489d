from typing import Annotated, Self

import numpy as np
from pydantic import AfterValidator, Field, model_validator

from iclops.core.errors import IclopsError
from iclops.core.hints import suggestion
from iclops.core.own_code import is_own, own_function
from iclops.core.settings import refuse
from iclops.core.streams import stream
from iclops.operators.family import SolvedEquations
from iclops.operators.layout import Layout, Symmetry
from iclops.operators.tasks import Learner, Tasks

_FLUXES = ("cubic", "sin_cos", "tanh", "buckley_leverett")


def _known_flux(name: str) -> str:
    if is_own(name):
        return own_function(name)
    if (plain := name.lower().replace("-", "_")) not in _FLUXES:
        raise ValueError(f"unknown flux '{name}'; {suggestion(name, _FLUXES)}")
    return plain


class ConservationLaw(SolvedEquations):
    """The conservation law uₜ + f(u)ₓ = 0 on a periodic interval.

    A task is a flux f. Its pairs are successive frames (snapshots of u) of one trajectory.
    """

    sentence = (
        "an operator advances uₜ + f(u)ₓ = 0 by a time of {interval}, on {cells} periodic cells, "
        "and the flux f is {flux}"
    )

    flux: Annotated[str, AfterValidator(_known_flux)] = "cubic"
    """The flux f: `cubic`, which has random coefficients, `sin_cos`, `tanh`, `buckley_leverett`, or
    [your own](problems.md#conservation-laws) as `file.py:function`."""
    cells: Annotated[int, Field(ge=8, le=1024)] = 100
    """The number of cells in the grid."""
    interval: Annotated[float, Field(gt=0, le=1)] = 0.1
    """The time from one frame to the next."""
    sharp_share: Annotated[float, Field(ge=0, le=1)] = 0.25
    """The share of the training trajectories that are solved with [less numerical
    diffusion](problems.md#conservation-laws), which gives sharper shocks. It does not affect the
    trajectories that models are scored on."""

    @model_validator(mode="after")
    def _stable(self) -> Self:
        if is_own(self.flux):
            from iclops.operators.equations.fluxes import draw_flux

            try:
                draw_flux(self.flux, stream(0, "trial flux"))
            except IclopsError as error:
                refuse(("flux", str(error)))
        return self

    @property
    def layout(self) -> Layout:
        return Layout((self.cells,), periodic=True, evolves=True)

    @property
    def _symmetries(self) -> tuple[Symmetry, ...]:
        return ("shift", "reflect", "negate") if self.flux == "cubic" else ("shift",)

    def _solved(
        self, rng: np.random.Generator, count: int, starts: int, length: int, scored: bool
    ) -> Tasks:
        from iclops.operators.equations.conservation import SCORED_STEP, TRAINING_STEP, trajectories

        shape = (count * starts, length, self.cells)
        step, sharp = (SCORED_STEP, 0.0) if scored else (TRAINING_STEP, self.sharp_share)
        frames = trajectories(rng, self.flux, shape, self.interval, step, sharp, starts)
        return Tasks.of_frames(frames)

    def _informed_fit(self, group: str) -> Learner | None:
        from iclops.operators.equations.flux_fitting import FluxFit

        return None if is_own(self.flux) else FluxFit(self.flux, self.interval)
