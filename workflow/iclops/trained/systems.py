"""A trained model for linear systems."""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from iclops.common.columns import Rows, Table, lined_up
from iclops.common.errors import IclopsError
from iclops.common.weights import section
from iclops.operators.model import OperatorModel
from iclops.systems.baselines import Predictor
from iclops.systems.covariance import Whitening
from iclops.systems.model import SystemArchitecture
from iclops.systems.one_layer.layer import OneLayer
from iclops.systems.prior.solver import PriorSolver
from iclops.systems.prompts import Prompts
from iclops.systems.self_check import SelfCheck, self_check
from iclops.trained.arrays import as_table, like
from iclops.trained.prompted import Prompted
from iclops.trained.stored import StoredModel

_SMALL_ERROR, _LARGE_ERROR = 0.1, 0.5
"""An estimated error below the first never gets a warning, and one above the second always."""
_NONLINEAR = 0.05


class TrainedSolver(StoredModel):
    @property
    def dim(self) -> int:
        return self.whitening.dim

    @property
    def whitening(self) -> Whitening:
        return Whitening(**section("frame", self._arrays), noise=self.description["label_noise"])

    def predictor(self, stage: str = "weights") -> Predictor:
        """The trained model, or with `start` the same before training."""
        weights, model = section(stage, self._arrays), self.description["model"]
        if model["architecture"] == "one_layer":
            return OneLayer(**weights)
        if model["architecture"] == "learned_prior":
            if stage == "start":
                return PriorSolver.untrained(self.whitening)
            return PriorSolver.restore(weights, self.whitening)
        if isinstance(settings := SystemArchitecture.stored(model), OperatorModel):
            from iclops.systems.pair_models import PairSolver

            return PairSolver.restore(settings, weights, self.whitening, self.description["seed"])
        from iclops.systems.network_training import NetworkSolver

        return NetworkSolver.restore(settings, weights, self.whitening)

    def solve(self, inputs: Any, outputs: Any, query: Any) -> Any:
        """Predict y for each row x of `query`, from a prompt of pairs with A y = x.

        `inputs` holds the prompt's right-hand sides x and `outputs` their solutions y, one a row.
        The columns of DataFrames are matched by name, and the answer has those of `outputs`. The
        answer is checked on the prompt, with a warning if its estimated error is large.
        """
        if self.description["model"]["architecture"] == "learned_prior":
            return self.condition(inputs, outputs).solve(query)
        given = {"inputs": inputs, "outputs": outputs, "query": query}
        answer = solve_tables(self, (as_table(*each, self.dim) for each in given.items())).answer
        return like(query, answer.ravel() if np.ndim(query) == 1 else answer)

    def condition(self, inputs: Any, outputs: Any) -> Prompted:
        """For a learned prior: read a prompt once, and then ask any number of questions of it."""
        if not isinstance(solver := self.predictor(), PriorSolver):
            raise IclopsError(
                f"{self.path} has the architecture {self.description['model']['architecture']}. "
                "Only learned_prior bounds each answer's error, and chooses among candidates"
            )
        x = lined_up(as_table("inputs", inputs, self.dim), None, self.dim)
        return Prompted(solver, x, _outputs(as_table("outputs", outputs, self.dim), x))


class Solution(NamedTuple):
    answer: np.ndarray
    names: list[str] | None
    estimated_error: float


def solve_tables(model: TrainedSolver, tables: Iterator[Table]) -> Solution:
    """The inputs, the outputs and the query come in turn, so that one file at a time is open."""
    x = lined_up(next(tables), None, model.dim)
    y = _outputs(next(tables), x)
    rows = lined_up(next(tables), x.names, model.dim, alike=True)
    with np.errstate(all="ignore"):
        answer = model.predictor()(Prompts.from_samples(x.values, y.values), rows.values[None])[0]
        if not np.isfinite(answer).all():
            raise IclopsError(
                "the answer is not finite: the prompt or the query is far larger than any that "
                "this model was trained on"
            )
        check = self_check(model.whitening, x.values, y.values, rows.values, answer)
        _warn_if_poor(model, x.values, check)
    return Solution(*y.as_given(answer), check.error)


def _outputs(table: Table, inputs: Rows) -> Rows:
    outputs = lined_up(table, inputs.names, inputs.values.shape[1])
    if table.width > len(outputs.places) and np.array_equal(outputs.values, inputs.values):
        raise IclopsError(f"{table.where} holds the inputs too; give it the outputs' columns alone")
    if len(inputs.values) != len(outputs.values):
        raise IclopsError(
            f"{inputs.where} has {len(inputs.values)} rows, but {outputs.where} has "
            f"{len(outputs.values)}"
        )
    return outputs


def _warn_if_poor(model: TrainedSolver, inputs: np.ndarray, check: SelfCheck) -> None:
    count, dim = inputs.shape
    # The errors that one layer has on a sound prompt: from sampling, and from its training length.
    sampling = np.sqrt((dim + 1) / count * (1 + check.noise**2))
    shrinkage = (dim + 1) / min(model.description["train"]["prompt_length"]["mix"])
    expected = np.clip(2.5 * sampling + shrinkage, _SMALL_ERROR, _LARGE_ERROR)
    if check.unexplained > _NONLINEAR:
        warnings.warn(
            f"the estimated error is {check.error:.0%}: no linear map explains "
            f"{check.unexplained:.0%} of the prompt's outputs. They are nonlinear in its inputs, "
            "noisy, or in other rows than their inputs",
            stacklevel=4,
        )
    elif check.error <= expected:
        return
    elif check.unreached > check.error / 2:
        warnings.warn(
            f"the estimated error is {check.error:.0%}: the query reaches in directions that the "
            f"prompt's {count} pairs do not span",
            stacklevel=4,
        )
    elif spectrum := _foreign_spectrum(model, inputs):
        warnings.warn(
            f"the estimated error is {check.error:.0%}: the prompt's covariance is far from the "
            f"training one ({spectrum[0]:.2g} to {spectrum[1]:.2g} times it, by direction). Train "
            "on covariates like yours, or train a deep model with normalize: true",
            stacklevel=4,
        )
    elif check.error < 2.5 * sampling:
        warnings.warn(
            f"the estimated error is {check.error:.0%}: {count} pairs are few for this model",
            stacklevel=4,
        )
    else:
        warnings.warn(
            f"the estimated error is {check.error:.0%}: the task is unlike those that this model "
            "was trained on, or the model is poorly trained",
            stacklevel=4,
        )


def _foreign_spectrum(model: TrainedSolver, inputs: np.ndarray) -> tuple[float, float] | None:
    """The range of the prompt's variances over the training ones, if sampling cannot explain it."""
    count, dim = inputs.shape
    white = inputs @ model.whitening.whitener.T
    spectrum = np.linalg.svd(white, compute_uv=False)[::-1] ** 2 / count
    if model.description["model"].get("normalize"):  # such a stack ignores the prompt's scale
        spectrum = spectrum / (spectrum.sum() / dim or 1.0)
    # Sampling alone keeps the roots of the eigenvalues within about this of 1.
    slack = (np.sqrt(dim) + 3) / np.sqrt(count) + 0.05
    too_wide = np.abs(np.sqrt(spectrum) - 1).max() > slack
    if too_wide or abs(spectrum.sum() / dim - 1) > 0.1 + 5 * np.sqrt(2 / (count * dim)):
        return spectrum[0], spectrum[-1]
    return None
