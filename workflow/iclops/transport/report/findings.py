"""What the summary of a transport experiment shows."""

import pandas as pd

from iclops.report.summary import Findings


def warnings(metrics: pd.DataFrame, claimed: set[str]) -> list[str]:
    rows = metrics[metrics.metric == "unconverged"]
    return [
        f"The baseline {method} did not converge on up to {share:.1%} of the prompts. "
        "Its scores include those, so they may be too poor."
        for method, share in rows.groupby("method").value.max().items()
    ]


FINDINGS = Findings(
    dimension=lambda arrays: len(arrays.get("weights.source_centre", ())),
    warnings=warnings,
)
