"""The conditions and the mask, as further channels of a network's input."""

import torch
from torch import Tensor, nn

from iclops.core.errors import IclopsError
from iclops.operators.layout import Layout


class KnownFields(nn.Module):
    """Each condition is in the units of the training tasks. NaN stands for its mean there."""

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        count = len(layout.conditions)
        self.channels, self._takes = count + layout.masked, (bool(count), layout.masked)
        self.mean, self.spread = nn.Buffer(torch.zeros(count)), nn.Buffer(torch.ones(count))

    def calibrate(self, conditions: Tensor | None) -> None:
        if conditions is not None:
            values = conditions.flatten(0, -2).double()
            mean = values.nanmean(0).nan_to_num()
            spread = (values - mean).square().nanmean(0).sqrt()
            self.mean.copy_(mean)
            varies = spread > 1e-6 * mean.abs()
            self.spread.copy_(torch.where(varies, spread, mean.abs() + (mean == 0)))

    def forward(self, conditions: Tensor | None, mask: Tensor | None) -> Tensor:
        """Of shape (tasks, examples, points…, channels)."""
        if (conditions is not None, mask is not None) != self._takes:
            raise IclopsError("the network needs the conditions and the mask that its layout has")
        fields = [] if mask is None else [mask[..., None].float()]
        if conditions is not None:
            fields.insert(0, ((conditions - self.mean) / self.spread).nan_to_num())
        return torch.cat(fields, -1)


def known_fields(layout: Layout) -> KnownFields | None:
    return KnownFields(layout) if layout.conditions or layout.masked else None
