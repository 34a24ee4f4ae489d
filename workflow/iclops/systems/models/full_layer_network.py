"""Equation 5 of the linear-systems paper: one layer with none of its blocks tied to zero."""

import torch
from torch import Tensor, nn

from iclops.systems.network_training import Moments


def _start(dim: int) -> nn.Parameter:
    """Each block is a random multiple of the identity, so no block is favoured.

    For symmetric tasks, P₂₁ and Q₂₁ can do the work of P₂₂ and Q₁₁. From a start whose entries are
    all random, some directions choose one pair and some the other, and the fit stalls there.
    """
    return nn.Parameter(torch.kron(torch.randn(2, 2), torch.eye(dim)))


class FullLayerNetwork(nn.Module):
    def __init__(self, dim: int) -> None:
        super().__init__()
        self.P, self.Q = _start(dim), _start(dim)

    def forward(self, moments: Moments, query: Tensor) -> Tensor:
        dim = query.shape[-1]
        from_x, from_y = (query @ self.Q[:, :dim].T).split(dim, dim=-1)
        own = query * (query * from_x).sum(-1, keepdim=True) / moments.length
        top = from_x @ moments.xx + from_y @ moments.yx + own
        bottom = from_x @ moments.yx.mT + from_y @ moments.yy
        return torch.cat([top, bottom], dim=-1) @ self.P[dim:].T

    def diagnostics(self) -> dict[str, float]:
        """The blocks that the paper drops, each against the block that it keeps beside it.

        The other four blocks never reach the prediction, so they stay where they started.
        """
        dim = len(self.P) // 2
        p, q = self.P.detach()[dim:], self.Q.detach()[:, :dim]
        return {
            "block_ratio_p": (p[:, :dim].norm() / p[:, dim:].norm()).item(),
            "block_ratio_q": (q[dim:].norm() / q[:dim].norm()).item(),
        }
