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
    """A line for each combination of the columns `lines`, or at one prompt length a point."""
    is_one_length = rows.test_prompt_length.nunique() == 1
    canvas = Canvas(look, [1], aspect=1.05 if is_one_length else 0.78)
    (block,) = canvas.blocks
    no_prompt = no_prompt if "no_prompt" in look.methods or not look.methods else no_prompt[:0]
    if is_one_length:  # the points have names, and colours would clash with those of the methods
        both = pd.concat([rows, no_prompt], ignore_index=True)
        both = both.assign(group=both.group.mask(both.group == "all"))
        named = list(dict.fromkeys([*lines, *["method"] * bool(len(no_prompt))]))
        curves(block, block.axes[0], both, "method", named, color="0.25", marker="o")
    else:
        curves(block, block.axes[0], rows, "test_prompt_length", lines)
        no_prompt_lines(block, block.axes[0], no_prompt, "test_prompt_length", lines)
    metric = block.words.metric(rows.metric.iloc[0])
    if rows.norm.nunique() > 1:
        block.axes[0].set_ylabel(f"{metric} (each in its own norm)")
    scale_values(block.axes)
    experiments = ", ".join(block.words.value("experiment", e) for e in rows.experiment.unique())
    return canvas.drawing(
        f"overlay-{name}", f"{name}: {metric}{steps_ahead(rows)} of {experiments}."
    )
