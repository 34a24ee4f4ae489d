"""The errors of a solver, on sampled prompts and in closed form."""

import numpy as np

from iclops.core.metric import Metric, Ratio, Values
from iclops.systems.trials import Solution

_IN_BASIS = " With eigenfunctions, it is within their basis."


def _relative_error(solution: Solution | None) -> Values:
    if solution is None:
        return None
    errors = solution.relative_errors
    return np.nanmean(errors[~np.isnan(errors).all(axis=1)], axis=1)


def _squared_error(solution: Solution, floor: float = 0) -> Ratio:
    truth = solution.truth_squares.mean(axis=1)
    return Ratio(solution.error_squares.mean(axis=1) - floor * truth, truth)


def _of_layer(solution: Solution, less_floor: bool) -> Values:
    inner = solution.in_basis or solution
    return None if inner.floor is None else _squared_error(inner, less_floor * inner.floor)


RELATIVE_ERROR = Metric(
    "relative_error",
    "The mean of ‖ŷ − y‖ / ‖y‖ over test tasks, prompts and queries. On a mesh, it is that on the "
    "whole mesh. For a scalar y, the norms are over a task's queries. Any y = 0 is left out.",
    _relative_error,
    default=True,
)
FULL_ERROR = Metric(
    "full_error",
    "With eigenfunctions: the relative error once more, for the table of the basis.",
    lambda solution: _relative_error(solution) if solution.is_reduced else None,
    "Error on the whole mesh",
    default=True,
    table=None,
)
ERROR_IN_BASIS = Metric(
    "error_in_basis",
    "The relative error against the exact solution in the basis of eigenfunctions, which is what "
    "the theory speaks of.",
    lambda solution: _relative_error(solution.in_basis) if solution.is_reduced else None,
    "Error within the basis",
    default=True,
    table=None,
)
MSE_IN_BASIS = Metric(
    "mse_in_basis",
    "The exact relative squared error in the model's basis, where the usual one is sampled on the "
    "whole mesh.",
    label="Squared error within the basis",
    table=None,
)
RELATIVE_MSE = Metric(
    "relative_mse",
    "E‖ŷ − y‖² / E‖y‖². For one layer, the mean over Gaussian prompts is exact, unless it is "
    "taken on a whole mesh.",
    lambda solution: None if solution.is_exact else _squared_error(solution),
    "Relative squared error",
    default=True,
)
SAMPLED_MSE = Metric(
    "sampled_mse",
    "One layer's relative squared error on sampled prompts, which checks the closed form."
    + _IN_BASIS,
    lambda solution: _of_layer(solution, less_floor=False),
    "Sampled squared error",
    default=True,
    table=None,
)
PROMPT_MSE = Metric(
    "prompt_mse",
    "The relative squared error on sampled prompts, less the error floor. It falls as 1/m for any "
    "weights at all." + _IN_BASIS,
    lambda solution: _of_layer(solution, less_floor=True),
    "Squared error above the floor",
    default=True,
    table=None,
)
FLOOR_MSE = Metric(
    "floor_mse",
    "The relative squared error as m → ∞, which no prompt length removes." + _IN_BASIS,
    label="Error floor",
    table="any_length",
)
WORST_FLOOR_MSE = Metric(
    "worst_floor_mse",
    "The greatest error floor of any one test task." + _IN_BASIS,
    label="Worst task's error floor",
    table="any_length",
)
EXCESS_MSE = Metric(
    "excess_mse",
    "The relative squared error at m = n, less that of the best P and Q." + _IN_BASIS,
    label="Excess squared error",
    table="any_length",
)
SHIFTED_MSE = Metric(
    "shifted_mse",
    "The relative squared error at the greatest m, less that of the best P and Q for that m."
    + _IN_BASIS,
    label="Shifted squared error",
    table=None,
)
WORST_MSE = Metric(
    "worst_mse",
    "The greatest relative squared error of any one test task." + _IN_BASIS,
    label="Worst task's squared error",
    table=None,
)
BREAK_EVEN_LENGTH = Metric(
    "break_even_length",
    "The least m at which one layer's exact squared error is below that of ignoring the prompt. "
    "There is none if its error floor is higher.",
    label="Exact m, by squared error",
    table=None,
)
REFERENCE_MSE = Metric(
    "reference_mse",
    "The relative squared error of a prediction, against that finer solution.",
    label="Squared error from the reference",
    table=None,
)
DISCRETISATION_MSE = Metric(
    "discretisation_mse",
    "The relative squared error of the exact discrete solution, against the solution on a much "
    "finer mesh.",
    label="Squared discretisation error",
    table=None,
)
BASIS_ERROR = Metric(
    "basis_error",
    "The relative error of the exact solution in the basis of eigenfunctions, against the "
    "solution on the whole mesh. It has no static correction.",
    label="Error of the basis alone",
    table=None,
)
