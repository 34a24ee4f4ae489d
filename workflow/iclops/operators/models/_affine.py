"""A skip connection for operators that are affine, or nearly so.

An input is written as a combination of the pairs' inputs, with weights that add up to 1, plus a
**remainder**. The same combination of the pairs' outputs is the **guess**. For an affine operator,
the guess misses only the remainder's image, which is small and which the network learns to add. A
learned gate blends this answer with the network's direct one.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from iclops.operators.models._patches import PatchEmbedding, Patches

_RIDGE = 1e-6
_ROUNDING = 1e-14  # keeps the products of huge inputs positive definite
_LEAST_SIZE = 1e-5
_WEIGHT = 0.1  # in a token, beside the functions themselves
_GATE_BIAS = 2.0  # the gate starts nearly shut


class Guess(NamedTuple):
    """The guesses for the pairs, each made from the other pairs, and then those for the queries."""

    output: Tensor
    size: Tensor
    """The root mean square of the remainder."""
    remainder: Tensor
    """The remainder, divided by its size."""
    miss: Tensor
    """Each pair's true output less its guess, divided by the remainder's size."""


def affine_guess(inputs: Tensor, outputs: Tensor) -> Guess:
    """`inputs` holds those of the pairs, and then any queries."""
    pairs, x, y = outputs.shape[1], inputs.flatten(2).double(), outputs.flatten(2).double()
    weights = _weights(x @ x[:, :pairs].mT / x.shape[-1])
    remainder = (x - weights @ x[:, :pairs]).float().view(inputs.shape)
    output = (weights @ y).float().view(*inputs.shape[:3], -1)
    size = remainder.square().mean((2, 3), keepdim=True).sqrt() + _LEAST_SIZE
    return Guess(output, size, remainder / size, (outputs - output[:, :pairs]) / size[:, :pairs])


def _weights(products: Tensor) -> Tensor:
    """Constrained least squares, from each example's products with the pairs' inputs."""
    pairs = products.shape[2]
    identity = torch.eye(pairs, dtype=products.dtype, device=products.device)
    # Cholesky's factor, since a GPU's LU waits for the host once the matrices are large. Where the
    # weights add up to 1, a constant that is added to all products changes nothing.
    gram = products[:, :pairs] + 1
    ridge = _RIDGE + _ROUNDING * gram.diagonal(0, 1, 2).sum(1)[:, None, None]
    factor = torch.linalg.cholesky_ex(gram + ridge * identity).L
    root = torch.linalg.solve_triangular(factor, identity, upper=False)
    sums = (inverse := root.mT @ root).sum(1, keepdim=True)
    shortest = sums / sums.sum(2, keepdim=True)  # the weights of the combination nearest to zero
    block = inverse - sums.mT * shortest
    of_queries = products[:, pairs:] @ block + shortest
    # The block also holds the fits that leave out one pair each. A lone pair has no guess.
    if pairs == 1:
        return torch.cat([torch.zeros_like(block), of_queries], 1)
    return torch.cat([identity - block / block.diagonal(0, 1, 2)[..., None], of_queries], 1)


class AffinePath(nn.Module):
    def __init__(self, patches: Patches, inputs: int, outputs: int, width: int) -> None:
        super().__init__()
        self.patches, self.read_remainder = patches, PatchEmbedding(patches, inputs, width)
        self.read_guess = PatchEmbedding(patches, outputs, width)
        self.read_miss = PatchEmbedding(patches, outputs, width)
        self.read_size = nn.Linear(2, width)
        self.write = nn.Linear(width, 2 * patches.size * outputs)
        nn.init.zeros_(self.write.weight)
        nn.init.zeros_(self.write.bias)

    def calibrate(self, guess: Guess) -> None:
        self.read_remainder.calibrate(guess.remainder)
        self.read_guess.calibrate(guess.output.asinh())
        self.read_miss.calibrate(guess.miss.asinh())

    def read(self, guess: Guess) -> tuple[Tensor, Tensor]:
        """What to add to the tokens of all examples, and to those of the pairs."""
        functions = self.read_remainder(guess.remainder) + self.read_guess(guess.output.asinh())
        size = self.read_size(torch.cat([guess.size.log() / 2, guess.size], -1))
        return _WEIGHT * functions + size, _WEIGHT * self.read_miss(guess.miss.asinh())

    def blend(self, direct: Tensor, tokens: Tensor, guess: Guess) -> Tensor:
        """The queries' answers, from their direct ones and their last tokens."""
        output, size = (each[:, -tokens.shape[1] :] for each in (guess.output, guess.size))
        image, logit = self.patches.joined(self.write(tokens)).chunk(2, -1)
        gate = (logit - _GATE_BIAS).sigmoid()
        if self.training:
            # At first the guess is the better for any operator, and would starve the direct answer.
            is_open = torch.arange(len(gate), device=gate.device) % 2 == 0
            gate = torch.where(is_open[:, None, None, None], gate, 0)
        return torch.lerp(direct, output + size * image, gate)
