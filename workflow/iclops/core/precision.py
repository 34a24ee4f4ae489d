"""Networks compute in float32, which would erase small changes on a large offset."""

import numpy as np

from iclops.core.errors import IclopsError

_MOST_LOST = 1e-3  # of a channel's spread
_ROUNDING = 1e-13  # a spread below this share of the mean is that of a constant in float64


class Narrower:
    """Rounds one task after another to float32, and keeps count of what that loses."""

    def __init__(self, where: str, channels: int) -> None:
        self._where, self._squares = where, np.zeros((3, channels))

    def __call__(self, values: np.ndarray) -> np.ndarray:
        rounded = values.astype(np.float32)
        if values.dtype.itemsize > 4:
            exact = values.reshape(-1, self._squares.shape[1])
            parts = exact - rounded.reshape(exact.shape), exact - exact[0], exact
            self._squares += [np.einsum("ij,ij->j", part, part, dtype=float) for part in parts]
        return rounded

    def check(self) -> None:
        lost, spread, size = np.sqrt(self._squares)
        if (is_lost := (lost > _MOST_LOST * spread) & (spread > _ROUNDING * size)).any():
            channel = int(is_lost.argmax())
            raise IclopsError(
                f"{self._where}{f', channel {channel + 1}' if len(lost) > 1 else ''}: the values "
                f"vary by {spread[channel] / size[channel]:.1g} of their size, and float32 would "
                f"lose {min(1, lost[channel] / spread[channel]):.1%} of that; subtract the mean, "
                "and choose units in which the rest is near 1"
            )
