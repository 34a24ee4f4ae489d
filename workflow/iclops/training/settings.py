"""What planning and every network's settings know of training, without importing torch."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from iclops.core.errors import IclopsError
from iclops.core.settings import Count, as_list, distinct, refuse

OptimiserName = Literal["adam", "muon", "sgd"]
ValidationShare = Annotated[float, Field(ge=0, le=0.5)]
SnapshotSteps = Annotated[
    tuple[Count, ...], BeforeValidator(as_list), AfterValidator(distinct), Field(max_length=100)
]


def check_snapshots(snapshots: tuple[int, ...], steps: int, validation: float) -> None:
    if snapshots and validation:
        refuse(("snapshots", "`validation` would put other weights in the last step's place"))
    if max(snapshots, default=0) > steps:
        refuse(("snapshots", f"{max(snapshots)} is beyond the last step, {steps}"))


def training_count(count: int, share: float, what: str = "tasks") -> int:
    """How many of `count` things are left for training, once this share is set aside."""
    if not share:
        return count
    if count < 2:
        raise IclopsError(f"validation needs at least two {what}, and there is only one")
    return count - max(1, round(share * count))
