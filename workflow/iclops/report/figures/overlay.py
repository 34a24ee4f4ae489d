"""Several experiments in one figure."""

import pandas as pd

from iclops.report.across import steps_ahead
from iclops.report.figures.canvas import Canvas, Drawing
from iclops.report.figures.curves import curves, no_prompt_lines
from iclops.report.figures.ticks import scale_values
from iclops.report.settings import Look


def overlay_figure(
    name: str, rows: pd.DataFrame, no_prompt: pd.DataFrame, lines: list[str], look: Look
) -> Drawing:
    """A line for each combination of the columns `lines`."""
    canvas = Canvas(look, [1])
    (block,) = canvas.blocks
    curves(block, block.axes[0], rows, "test_prompt_length", lines)
    if "no_prompt" in look.methods or not look.methods:
        no_prompt_lines(block, block.axes[0], no_prompt, "test_prompt_length", lines)
    metric = block.words.metric(rows.metric.iloc[0])
    if rows.norm.nunique() > 1:
        block.axes[0].set_ylabel(f"{metric} (each in its own norm)")
    scale_values(block.axes)
    experiments = ", ".join(block.words.value("experiment", e) for e in rows.experiment.unique())
    return canvas.drawing(
        f"overlay-{name}", f"{name}: {metric}{steps_ahead(rows)} of {experiments}."
    )
