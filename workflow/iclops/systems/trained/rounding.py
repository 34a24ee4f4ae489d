"""How coarsely a user's numbers were saved."""

import numpy as np

_DIGITS = range(3, 13)
"""Numbers of fewer digits are taken to be exact, and those of more have lost next to nothing."""
_ROWS = 100


def rounding_steps(values: np.ndarray) -> np.ndarray:
    """For each value, the gap to the next that could have been saved. It is 0 in full precision."""
    seen = values[:_ROWS][values[:_ROWS] != 0]
    if not seen.size:
        return np.zeros(values.shape)
    powers = _power_of_ten(seen)
    digits = next((n for n in range(1, _DIGITS.stop) if _whole(seen / powers * 10 ** (n - 1))), 0)
    if digits in _DIGITS:
        # With a fixed number of decimals, small values have the same step as the largest.
        widest = powers.max() / 10 ** (digits - 1)
        if _whole(seen / widest):
            return widest * values.any(axis=1, keepdims=True) * np.ones(values.shape)
        return np.where(values != 0, _power_of_ten(values), 0) / 10 ** (digits - 1)
    if not digits and np.array_equal(seen, seen.astype(np.float32)):
        return np.abs(values) * np.finfo(np.float32).eps
    return np.zeros(values.shape)


def _power_of_ten(values: np.ndarray) -> np.ndarray:
    return 10.0 ** np.floor(np.log10(np.abs(np.where(values != 0, values, 1))))


def _whole(values: np.ndarray) -> bool:
    return bool(np.all(np.abs(values - np.round(values)) <= 1e-15 * np.abs(values)))
