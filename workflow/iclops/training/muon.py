"""Muon: momentum, with each matrix's update replaced by a nearly orthogonal matrix.

`torch.optim.Muon` reads its rate on the CPU, which a CUDA graph cannot, and it computes in
bfloat16, which is slow on most CPUs.
"""

import math

import torch
from torch import Tensor, nn

from iclops.training.networks import has_bfloat16

_MOMENTUM = 0.95
_QUINTIC = (3.4445, -4.7750, 2.0315)
_ITERATIONS = 5
_ADAM_RMS = 0.2  # the usual size of an entry of Adam's update, so that one rate suits both


class Muon(nn.Module):
    """Its parameters are matrices. A convolution's kernel counts as one, with a row a filter."""

    def __init__(self, parameters: list[nn.Parameter]) -> None:
        super().__init__()
        self.matrices = parameters
        for index, parameter in enumerate(parameters):
            self.register_buffer(f"momentum_{index}", torch.zeros_like(parameter))

    @torch.no_grad()
    def step(self, rate: Tensor) -> None:
        """Move the parameters that have a gradient."""
        for parameter, momentum in zip(self.matrices, self.buffers(), strict=True):
            if parameter.grad is None:
                continue
            momentum.lerp_(parameter.grad, 1 - _MOMENTUM)
            ahead = parameter.grad.lerp(momentum, _MOMENTUM).flatten(1)  # Nesterov's form
            size = _ADAM_RMS * math.sqrt(max(ahead.shape))
            update = _orthogonalised(ahead).reshape(parameter.shape)
            parameter.addcmul_(update, rate.to(parameter.dtype), value=-size)


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps keep the singular vectors, and bring the singular values near to 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    result = matrix / matrix.norm().clamp_min(1e-7)
    if has_bfloat16(matrix.device) and not matrix.is_complex():
        result = result.bfloat16()
    linear, cubic, quintic = _QUINTIC
    for _ in range(_ITERATIONS):
        gram = result @ result.mH
        factor = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        result = torch.addmm(result, factor, result, beta=linear)
    return result.to(matrix.dtype)
