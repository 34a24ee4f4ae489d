"""Torch's fused Adam, without `torch.optim.Adam`, which takes seconds to import a compiler."""

import torch
from torch import Tensor, nn
from torch.optim.adam import adam


class Adam(nn.Module):
    """It is a module, so that its state is saved and loaded like a network's."""

    def __init__(self, parameters: list[nn.Parameter]) -> None:
        super().__init__()
        self.slots = [(parameter, _Moments(parameter)) for parameter in parameters]
        self.moments = nn.ModuleList(moments for _, moments in self.slots)
        self.has_complex = any(parameter.is_complex() for parameter in parameters)

    @torch.no_grad()
    def step(self, rate: Tensor | float) -> None:
        """Move the parameters that have a gradient."""
        # A module finds its buffers by name slowly, so they are taken together.
        used = [(p, p.grad, *m._buffers.values()) for p, m in self.slots if p.grad is not None]
        if not used:
            return
        parameters, gradients, means, squares, counts = map(list, zip(*used, strict=True))
        if self.has_complex:
            parameters, gradients = list(map(_real, parameters)), list(map(_real, gradients))
        if isinstance(rate, Tensor) and not rate.is_cpu:
            rate = rate.float()  # a GPU's kernel takes no other type
        adam(
            parameters,
            gradients,
            means,
            squares,
            [],
            counts,
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=rate,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )


def _real(values: Tensor) -> Tensor:
    """The fused kernel takes a complex number as two real ones, as `torch.optim.Adam` does."""
    return torch.view_as_real(values.resolve_conj()) if values.is_complex() else values


class _Moments(nn.Module):
    def __init__(self, parameter: nn.Parameter) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros_like(_real(parameter)))
        self.square = nn.Buffer(torch.zeros_like(_real(parameter)))
        self.count = nn.Buffer(torch.zeros((), dtype=torch.float32, device=parameter.device))
