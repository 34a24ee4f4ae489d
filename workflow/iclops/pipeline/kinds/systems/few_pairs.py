"""The figures for prompts of fewer pairs than unknowns."""

from itertools import product

from iclops.report.figures.canvas import Canvas, Drawing, Results
from iclops.report.figures.comparisons import MOST_PANELS
from iclops.report.figures.curves import EXACT, curves, names_by, some_of
from iclops.report.figures.ticks import scale_values
from iclops.report.numbers import number
from iclops.report.selection import select
from iclops.report.tables import shown

_MODEL_STYLES = (0, 1, 6, 7)
"""Those that the baselines of this figure do not have."""
_HOPELESS = 1e4


def few_pairs_figure(results: Results) -> Drawing:
    """All models and baselines in one panel, for each problem and shift."""
    table = select(shown(results.metrics, results.look), "relative_error", method="*", shift="*")
    if not results.look.methods:  # `methods` shows these two, and here they would only crowd
        table = table[~table.method.isin(["untrained", "oracle"])]
    table, words = table.assign(value=table.value.clip(EXACT, _HOPELESS)), results.words
    posed = [column for column in results.sweeps if column.startswith(("tasks", "covariates"))]
    own = [column for column in results.sweeps if column not in posed]
    problems, models = names_by(table, posed, words), names_by(table, own, words)
    cases = list(product(problems.unique(), table["shift"].unique()))
    cases, cases_left = some_of(cases, MOST_PANELS, "combinations of settings and shifts")
    drawn, models_left = some_of(list(models.unique()), len(_MODEL_STYLES), "models")
    canvas = Canvas(results.look, [len(cases)], aspect=1.1)
    (block,) = canvas.blocks
    block.styles.update(zip(drawn, _MODEL_STYLES, strict=False))
    for ax, (problem, shift) in zip(block.axes, cases, strict=True):
        rows = table[(problems == problem) & (table["shift"] == shift)]
        if own:
            trained = rows[(rows.method == "transformer") & models[rows.index].isin(drawn)]
            curves(block, ax, trained, "test_prompt_length", own, linestyle="-")
            rows = rows[rows.method != "transformer"]
        curves(block, ax, rows, "test_prompt_length")
        ax.set_title(", ".join(filter(None, [problem, words.value("shift", shift)])))
    scale_values(block.axes)
    caption = (
        "The models and the baselines on the same prompts, from a few pairs up. Errors are cut "
        f"off at {number(EXACT)} and at {number(_HOPELESS)}."
    )
    return canvas.drawing("few-pairs", caption + cases_left + models_left)


def coverage_figure(results: Results) -> Drawing:
    canvas = Canvas(results.look, [2])
    (block,) = canvas.blocks
    shifts, left_out = some_of(list(results.metrics["shift"].unique()), 8, "shifts")
    table = results.metrics[results.metrics["shift"].isin(shifts)]
    for ax, metric in zip(block.axes, ("coverage", "warned"), strict=True):
        rows = select(table, metric, shift="*")
        swept = [column for column in results.sweeps if rows[column].nunique() > 1]
        curves(block, ax, rows, "test_prompt_length", ["shift", *swept])
    block.legend["85 to 95%"] = block.axes[0].axhspan(0.85, 0.95, color="0.88", lw=0, zorder=0)
    for ax in block.axes:
        scale_values([ax], linear=True)
    caption = (
        "The share of the queries whose error is within the learned prior's 90% bound, and the "
        "share of the prompts that it warns of. The bound is calibrated in domain alone."
    )
    return canvas.drawing("coverage", caption + left_out)
