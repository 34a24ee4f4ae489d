from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from pydantic import BeforeValidator, Field

from iclops.core.scores import Fit
from iclops.core.settings import as_list
from iclops.core.streams import stream
from iclops.operators.layout import Ends, Layout, channels_first, equation_fault, for_each_axis
from iclops.operators.model import OperatorModel
from iclops.operators.settings import TrainingTasks

if TYPE_CHECKING:
    from torch import nn

    from iclops.core.weights import Arrays
    from iclops.operators.forecasting.forecaster import Forecaster
    from iclops.operators.layout import Symmetry


class Equation(OperatorModel):
    """[Infers an equation](forecasting.md#method) from a prompt of frames, and integrates it.

    This is system identification, and no network. Training gives it a prior over terms and their
    sizes, and calibrates its error bounds.
    """

    sentence = (
        "An equation is fitted to each prompt through a solver, from a library of terms. Its prior "
        "is learned from up to {fits} training tasks, and as many calibrate its bounds"
    )
    _is_network: ClassVar[bool] = False
    _fits_equations: ClassVar[bool] = True
    _needs_frames: ClassVar[bool] = True

    ends: Annotated[
        tuple[Ends, ...], BeforeValidator(as_list), Field(min_length=1, max_length=2)
    ] = ("auto",)
    """`periodic`, `fixed` for walls that hold the value, `free` for walls without flux, `walls` for
    either, or `auto` to tell from each prompt. A list gives them for x and for y."""
    fits: Annotated[int, Field(ge=1, le=10**5)] = 150
    """The number of training tasks that the prior is learned from. As many again calibrate the
    bounds."""

    def _fault(self, layout: Layout) -> str | None:
        if fault := equation_fault(layout):
            return f"{self.architecture}: {fault}"
        if len(self.ends) > len(layout.grid):
            return "ends has two entries, and the grid one axis"
        return "an equation has no window that slides" if self.slides else None

    def build(self, layout: Layout) -> "nn.Module":
        raise NotImplementedError("an equation has no network")

    def forecaster(
        self, about: dict, weights: "Arrays", layout: Layout, symmetries: "tuple[Symmetry, ...]"
    ) -> "Forecaster":
        """From what training has stored. Before training, `about` is empty."""
        from iclops.operators.forecasting.forecaster import Forecaster
        from iclops.operators.forecasting.prior import Prior

        return Forecaster(Prior(about.get("prior", {})), about.get("calibration", {}))

    def fit(self, training: TrainingTasks) -> Fit:
        from iclops.operators.forecasting.learning import calibration, learned_prior

        fit = super().fit(training) if self._is_network else Fit({}, {}, np.empty(0), True)
        (part,), layout, lengths = training.parts, training.layout, training.settings.prompt_length
        frames = part.tasks.frames
        assert frames is not None
        axes = len(layout.grid)
        chosen = [channels_first(each, axes) for each in frames[: 2 * self.fits]]
        ends = for_each_axis(self.ends, axes)
        about = {"prior": learned_prior(chosen[::2], lengths.longest, ends).kinds}
        forecaster = self.forecaster(about, fit.weights, layout, part.symmetries)
        rng = stream(training.seed, "calibration")
        about["calibration"] = calibration(forecaster, chosen[1::2], lengths.mix, ends, rng)
        return replace(fit, about={"forecaster": about})
