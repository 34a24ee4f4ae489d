"""A prompt as a network sees it."""

from typing import NamedTuple, Self

from torch import Tensor


class Moments(NamedTuple):
    """The means of x xᵀ, y xᵀ and y yᵀ over a prompt, each of shape (tasks, d, d)."""

    xx: Tensor
    yx: Tensor
    yy: Tensor
    length: int

    @classmethod
    def of(cls, inputs: Tensor, outputs: Tensor, length: int) -> Self:
        return cls(inputs.mT @ inputs, outputs.mT @ inputs, outputs.mT @ outputs, length)
