"""What planning and every network's settings know of training, without importing torch."""

from typing import Annotated, Literal

from pydantic import Field

from iclops.core.errors import IclopsError

OptimiserName = Literal["adam", "muon"]
ValidationShare = Annotated[float, Field(ge=0, le=0.5)]


def training_count(count: int, share: float, what: str = "tasks") -> int:
    """How many of `count` things are left for training, once this share is set aside."""
    if not share:
        return count
    if count < 2:
        raise IclopsError(f"validation needs at least two {what}, and there is only one")
    return count - max(1, round(share * count))
