"""Put a diversity certificate into words."""

WEAK_GAP = 1e-6


def warning(centraliser_dimension: int, gap: float | None) -> str | None:
    if centraliser_dimension > 1:
        return (
            f"The training tasks are not diverse: their centraliser has dimension "
            f"{centraliser_dimension}, not 1. A one-layer model can fit them and fail on others."
        )
    if gap and gap < WEAK_GAP:
        return (
            f"The training tasks are only weakly diverse (gap {gap:.1e}). Sampling noise in "
            "training can outweigh that."
        )
    return None
