"""The value types of the keys that every network's training has."""

from typing import Annotated, Literal

from pydantic import Field

OptimiserName = Literal["adam", "muon"]
ValidationShare = Annotated[float, Field(ge=0, le=0.5)]
