"""The five-scale loss and its gradient, for 1,000 points against 1,000 in 15 dimensions."""

from collections.abc import Callable, Iterator

import torch
from torch import Tensor

from benchmarks.timing import Row, beside
from iclops.transport.mmd import bandwidth, mmd2


def direct(x: Tensor, y: Tensor) -> Tensor:
    base, count = bandwidth(torch.cat([x, y])), len(x)

    def total(a: Tensor, b: Tensor) -> Tensor:
        distances = torch.cdist(a, b).square()
        return torch.stack(
            [(distances / (-base * 2.0**k)).exp().sum() for k in range(-2, 3)]
        ).mean()

    return (total(x, x) + total(y, y) - 2 * count) / (count * (count - 1)) - 2 * total(
        x, y
    ) / count**2


def run() -> Iterator[Row]:
    torch.manual_seed(0)
    x, y = (torch.randn(1000, 15) + 0.5).requires_grad_(), torch.randn(1000, 15)

    def both(loss: Callable[[Tensor, Tensor], Tensor]) -> tuple[Tensor, Tensor]:
        value = loss(x, y)
        return value, torch.autograd.grad(value, x)[0]

    torch.testing.assert_close(both(mmd2), both(direct), atol=1e-7, rtol=1e-3)
    yield beside("mmd", "torch.cdist", lambda: both(mmd2), lambda: both(direct))
