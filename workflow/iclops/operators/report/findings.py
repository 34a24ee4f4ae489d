"""What the summary of an operators experiment shows."""

import pandas as pd

from iclops.report.selection import select
from iclops.report.settings import Look
from iclops.report.summary import Findings
from iclops.report.tables import Table, of_means, shown
from iclops.report.wording import Words

_MOST_HORIZONS = 6


def more_tables(metrics: pd.DataFrame, sweeps: list[str], look: Look) -> list[Table]:
    """Tabulate the error of rollouts by horizon, and of each group, on the longest prompts."""
    words, longest, tables = Words(look.labels), metrics.test_prompt_length.max(), []
    table = shown(metrics[metrics.test_prompt_length == longest], look)
    if "horizon" in table and (last := table.horizon.max()) > 1:
        horizons = [1, *range(last, 1, -(-last // _MOST_HORIZONS))]
        rows = select(table, "relative_error", method="*", shift="*", horizon=horizons)
        title = f"{words.metric('relative_error')} of rollouts from {longest} pairs"
        tables.append(
            of_means("rollouts", title, rows, ["shift", "method", *sweeps], "horizon", words)
        )
    if table.group.nunique() > 1:
        rows = select(table, "relative_l1", method="*", shift="*", group="*")
        noun = "channel" if rows.group.str.startswith("channel").any() else "type"
        title = f"{words.metric('relative_l1')} of each {noun} from {longest} pairs"
        words = Words({"group": noun.capitalize(), **look.labels})
        tables.append(of_means("groups", title, rows, ["shift", *sweeps, "group"], "method", words))
    return tables


FINDINGS = Findings(
    dimension=lambda arrays: int(arrays["grid"].prod()),
    more_tables=more_tables,
)
