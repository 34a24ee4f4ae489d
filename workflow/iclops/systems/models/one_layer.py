from typing import Annotated, Any, Literal

from pydantic import Field

from iclops.systems.model import SystemArchitecture


class PaperLayer(SystemArchitecture):
    """The model of the linear-systems paper: one linear attention layer.

    It answers a query x with P · mean(y xᵀ) · Q x, where the mean is over the prompt's pairs and
    the matrices P and Q are learned.
    """

    layers: Annotated[int, Field(ge=1, le=1)] = 1
    """The number of layers. If you give more than 1 and no `architecture`, the model is `deep`."""
    normalize: Literal[False] = False
    """If you give `true` and no `architecture`, the model is `deep`, which has this setting."""

    def training_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        return {"steps": 200} if str(given.get("optimiser")).lower() == "adam" else {}
