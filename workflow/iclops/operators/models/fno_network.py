"""neuraloperator's FNO, in the same units as the sliding transformer, and for the next change."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from iclops.core.extras import needing
from iclops.operators.layout import Layout
from iclops.operators.models._history import TINY, after, channels_first, history_of, size_of
from iclops.operators.models._known import known_fields

_MARGIN = 8  # a grid with walls grows by this part of itself, since the layers are periodic


class FnoNetwork(nn.Module):
    def __init__(self, layout: Layout, width: int, layers: int, modes: int, history: int) -> None:
        super().__init__()
        with needing("neuraloperator", "rivals"):
            from neuralop.models import FNO

        self.axes, self.periodic, self.history = len(layout.grid), layout.periodic, history
        self.known, channels = known_fields(layout), layout.input_channels
        given = channels * (2 + history) + 1 + (2 * self.known.channels if self.known else 0)
        places = None if layout.periodic else "grid"
        fno = FNO((modes,) * self.axes, given, channels, width, layers, positional_embedding=places)
        self.fno = fno
        self.register_state_dict_post_hook(_without_settings)
        self.skip = nn.Parameter(torch.zeros(history))
        """A linear extrapolation, which the FNO corrects."""
        for weight in fno.projection.fcs[-1].parameters():
            nn.init.zeros_(weight)

    def calibrate(self, inputs: Tensor, outputs: Tensor, conditions: Tensor | None = None) -> None:
        if self.known:
            self.known.calibrate(conditions)

    def forward(
        self,
        inputs: Tensor,
        outputs: Tensor,
        query: Tensor,
        conditions: Tensor | None = None,
        mask: Tensor | None = None,
    ) -> Tensor:
        """It takes one query."""
        frames, changes, bends, continues, scale = history_of(inputs, outputs, query, self.axes)
        frame, grid, last = frames[:, -1], frames.shape[3:], inputs.shape[1] - 1
        spread, sizes = size_of(frame, self.axes), size_of(changes[:, : last + 1], self.axes)
        unit = sizes[:, -1] + 0.05 * sizes.mean(1)
        # Successive changes are nearly equal, and their differences are easier to learn from.
        past = torch.cat([changes[:, last, None], bends[:, 1 : last + 1].flip(1)], 1)
        past = past[:, : self.history] / (unit[:, None] + TINY)
        past = functional.pad(past, [0, 0] * (1 + self.axes) + [0, self.history - past.shape[1]])
        ratio = (spread / (unit + TINY)).clamp(1e-2, 1e3)
        scalars = torch.cat([ratio.log() / 2, continues[:, 0]], 1)
        fields = [frame / (spread + TINY), scalars.expand(-1, -1, *grid), past.flatten(1, 2)]
        if self.known:
            before, now = channels_first(self.known(conditions, mask)[:, -2:], self.axes).unbind(1)
            fields += [now, now - before]
        given = torch.cat(fields, 1)
        if not self.periodic:
            margins = [end for size in reversed(grid) for end in (0, 2 * -(-size // _MARGIN // 2))]
            given = functional.pad(given, margins)
        change = self.fno(given)[(..., *map(slice, grid))]
        change = change + torch.tensordot(past * continues, 10 * self.skip, ([1], [0]))
        return after((change * unit)[:, None] * scale, query)


def _without_settings(network: nn.Module, state: dict[str, Any], *_: object) -> None:
    """neuraloperator adds Python's objects to the state, which no file of weights may hold."""
    del state["_metadata"]
