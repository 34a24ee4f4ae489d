"""What the summary of a transport experiment shows."""

from iclops.report.summary import Findings

FINDINGS = Findings(
    by_length=(
        "l2_uvp", "mmd2", "mmd2_pooled", "c2st", "class_fidelity", "novelty", "transport_cost",
        "seconds",
    ),
    by_class=("mmd2_pooled",),
)  # fmt: skip
