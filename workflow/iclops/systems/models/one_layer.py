from typing import Annotated, Any, Literal

from pydantic import Field

from iclops.systems.model import SystemArchitecture


class PaperLayer(SystemArchitecture):
    """The paper's model: one linear attention layer with the weights P and Q."""

    layers: Annotated[int, Field(ge=1, le=1)] = 1
    """More layers select `deep`."""
    normalize: Literal[False] = False
    """`true` selects `deep`."""

    def training_defaults(self, given: dict[str, Any]) -> dict[str, Any]:
        return {"steps": 200} if str(given.get("optimiser")).lower() == "adam" else {}
