"""The figures of a systems experiment. Those of one model or task are in `pictures.py`."""

from typing import Any

import numpy as np
import pandas as pd

from iclops.core.weights import load_weights
from iclops.report.figures.canvas import Canvas, Drawing, Results
from iclops.report.figures.comparisons import cases_of, methods_figure, sweep_figure
from iclops.report.figures.curves import (
    EXACT,
    curves,
    guide,
    names_by,
    no_prompt_lines,
    rate,
    some_of,
)
from iclops.report.figures.ticks import scale_values
from iclops.report.numbers import number
from iclops.report.selection import select, sweep_of, with_metric
from iclops.report.tables import shown
from iclops.systems.report import pictures

_RATES = {
    "shifted_mse": ("train_prompt_length", "train_prompt_length", -2),
    "floor_mse": ("train_prompt_length", "train_prompt_length", -2),
    "prompt_mse": ("train_prompt_length", "test_prompt_length", -1),
    "excess_mse": ("train_tasks", "train_tasks", -1),
}
"""For each metric: the sweep that calls for it, its axis, and the theory's slope."""
_MODEL_STYLES = (0, 1, 6, 7)
"""The figure `few-pairs` gives its models these styles, which none of its baselines has."""
_HOPELESS = 1e4


def draw(name: str, results: Results) -> Drawing:
    """Draw one of the figures that `plan.figure_names` lists."""
    figures = {
        "methods": _methods,
        "rates": _rates,
        "floors": _floors,
        "shifts": _shifts,
        "covariance": _covariance,
        "reference": _reference,
        "few-pairs": _few_pairs,
        "coverage": _coverage,
        "solution": pictures.solution,
        "weights": pictures.weights,
        "attention": pictures.attention,
    }
    if name in figures:
        return figures[name](results)
    # On long prompts a learned prior is exact, whatever is swept.
    has_prior = "prior_rank" in set(results.metrics.metric.unique())
    return sweep_figure(name, results, "relative_error", shortest=has_prior)


def _methods(results: Results) -> Drawing:
    remark = "Least squares is exact on a noiseless prompt of at least d pairs."
    has_pool = (results.metrics.method == "pool_bayes").any()
    return methods_figure(results, ["relative_error"], ["none", *["pool"] * int(has_pool)], remark)


def _problem_sweeps(results: Results) -> list[str]:
    """The swept columns that change the problem, as opposed to the model or its training."""
    return [column for column in results.sweeps if column.startswith(("tasks", "covariates"))]


def _no_prompt(results: Results, metric: str) -> pd.DataFrame:
    """The rows of `no_prompt` under every shift, unless `figures.methods` leaves it out."""
    return select(shown(results.metrics, results.look), metric, method="no_prompt", shift="*")


def _rates(results: Results) -> Drawing:
    metrics = [metric for metric, (sweep, *_) in _RATES.items() if sweep in results.sweeps]
    metrics = [metric for metric in metrics if metric in set(results.metrics.metric.unique())]
    canvas = Canvas(results.look, [len(metrics)])
    (block,) = canvas.blocks
    caption = (
        "The rates in domain, beside the theory's. Each is that of the relative squared error, "
        "less what unlimited data would leave of it."
    )
    for ax, metric in zip(block.axes, metrics, strict=True):
        _, x, theory = _RATES[metric]
        rows = select(results.metrics, metric)
        if x == "test_prompt_length":
            rows = rows[rows.train_prompt_length.isin(np.unique(rows.train_prompt_length)[-3:])]
            caption += " The rate in m is measured on sampled prompts, for the three greatest n."
        rate(block, ax, rows, x, [column for column in results.sweeps if column != x], theory)
        scale_values([ax])
    return canvas.drawing("rates", caption)


def _floors(results: Results) -> Drawing:
    canvas = Canvas(results.look, [2])
    (block,) = canvas.blocks
    shifts, left_out = some_of(list(results.metrics["shift"].unique()), 8, "shifts")
    lines = ["shift", *(column for column in results.sweeps if column != "train_prompt_length")]
    table = results.metrics[results.metrics["shift"].isin(shifts)]
    for ax, metric in zip(block.axes, ("floor_mse", "worst_floor_mse"), strict=True):
        rate(block, ax, select(table, metric, shift="*"), "train_prompt_length", lines, None)
        ignoring = _no_prompt(results, metric)
        no_prompt_lines(
            block, ax, ignoring[ignoring["shift"].isin(shifts)], "train_prompt_length", lines
        )
    scale_values(block.axes)
    caption = (
        "The error that no test prompt removes, against the training length: over all test tasks, "
        "and for the worst of them."
    )
    return canvas.drawing("floors", caption + left_out)


def _covariance(results: Results) -> Drawing:
    canvas = Canvas(results.look, [1])
    (block,) = canvas.blocks
    table = results.metrics
    is_swept = table.filter(regex="^shift_covariates_").notna().any(axis=1)
    rows = pd.concat([select(table, "floor_mse", shift="*"), _no_prompt(results, "floor_mse")])
    rows = rows[is_swept[rows.index]]
    rows = with_metric(rows, table, "covariance_distance", "the figure `covariance`")
    rows = rows.assign(shift=sweep_of(rows["shift"]))
    lines = ["shift", *results.sweeps] if rows["shift"].nunique() > 1 else results.sweeps
    (ax,), rows = block.axes, rows[rows.covariance_distance > 0]
    rate(block, ax, rows[rows.method == "transformer"], "covariance_distance", lines, None)
    no_prompt_lines(block, ax, rows[rows.method == "no_prompt"], "covariance_distance", lines)
    scale_values(block.axes)
    caption = (
        "The error that no test prompt removes, against the operator norm of the change in the "
        "covariates' covariance."
    )
    return canvas.drawing("covariance", caption)


def _shifts(results: Results) -> Drawing:
    words, methods = results.words, results.look.methods
    table = select(results.metrics, "relative_error", method=("transformer", "oracle"), shift="*")
    table = pd.concat([table, _no_prompt(results, "relative_error")])
    points = names_by(table, results.sweeps, words)
    subject_of = {name: _subject(changes) for name, changes in results.shifts.items()}
    subjects = list(dict.fromkeys(subject_of.values()))
    most = 8 if len(subjects) == 1 else 5 if len(subjects) == 2 else 2  # to fit a page
    chosen, left_out = some_of(list(points.unique()), most, "sweep points")
    trained = words.value("method", "transformer")
    solvers = {p or trained: (points == p) & (table.method == "transformer") for p in chosen}
    # The oracle depends on the problem, and on no training.
    if ("oracle" in methods or not methods) and "oracle" in set(table.method.unique()):
        problems = names_by(table, _problem_sweeps(results), words)
        for point in chosen:
            parts = words.value("method", "oracle"), problems[points == point].iloc[0]
            solvers[", ".join(filter(None, parts))] = (points == point) & (table.method == "oracle")
    dimension = len(load_weights(results.models[0][1])[0]["frame.root"])
    canvas = Canvas(
        results.look, [len(solvers)] * len(subjects), aspect=0.62 if len(solvers) == 2 else 0.85
    )
    for block, subject in zip(canvas.blocks, subjects, strict=True):
        shifts = ["none", *(name for name, changed in subject_of.items() if changed == subject)]
        for ax, (solver, mask) in zip(block.axes, solvers.items(), strict=True):
            rows = table[mask & table["shift"].isin(shifts)]
            curves(block, ax, rows, "test_prompt_length", ["shift"])
            beside = table[(table.method == "no_prompt") & (points == points[mask].iloc[0])]
            no_prompt_lines(block, ax, beside[beside["shift"] == "none"], "test_prompt_length", [])
            if rows.test_prompt_length.min() >= dimension:  # the theory is for long prompts
                in_domain = rows[rows["shift"] == "none"]
                guide(block, ax, in_domain, "test_prompt_length", -0.5, "Slope −½")
            ax.set_title(f"{solver}: shift in the {subject}" if subjects[1:] else solver)
        scale_values(block.axes)
    caption = (
        "The error out of domain. A curve that levels off has an error that no prompt removes. "
        "The error of ignoring the prompt is that in domain."
    )
    return canvas.drawing("shifts", caption + left_out)


def _subject(changes: dict[str, Any]) -> str:
    """What a shift changes, in words. Each such thing gets a block of panels."""
    parts = [key for key in changes["tasks"] if key in ("diffusion", "potential", "space")]
    if changes["tasks"] and not parts:
        parts.append("tasks")
    if changes["covariates"]:
        parts.append("covariates")
    return " and ".join(parts)


def _reference(results: Results) -> Drawing:
    methods = [
        each for each in ("transformer", "oracle") if each in set(results.metrics.method.unique())
    ]
    canvas = Canvas(results.look, [len(methods)])
    (block,) = canvas.blocks
    x = "tasks_space_dim"
    lines = ["test_prompt_length", *(column for column in results.sweeps if column != x)]
    exact = select(results.metrics, "discretisation_mse", method="least_squares")
    for ax, method in zip(block.axes, methods, strict=True):
        rate(block, ax, exact, x, [], -2, color="black", label="Discretisation alone")
        fit = ax.get_title().replace("Fitted", "Discretisation's fitted")
        rows = select(results.metrics, "reference_mse", method=method)
        curves(block, ax, rows, x, lines)
        no_prompt_lines(block, ax, _no_prompt(results, "reference_mse"), x, [])
        means = rows.groupby([names_by(rows, lines, block.words), x]).value.mean().unstack()
        circles = ax.plot(means.idxmin(axis=1), means.min(axis=1), "ko", ms=8, mfc="none")
        (block.legend["Best d"],) = circles
        ax.set_title(f"{block.words.value('method', method)}\n{fit}")
    scale_values(block.axes)
    caption = (
        "The relative squared error in H¹ against a fine reference solution. Its discretisation "
        "term falls with d, and its statistical term grows with d and falls with m. "
        "The slope is fitted to all d."
    )
    return canvas.drawing("reference", caption)


def _few_pairs(results: Results) -> Drawing:
    """All models and baselines in one panel, for each problem and shift."""
    table = select(shown(results.metrics, results.look), "relative_error", method="*", shift="*")
    if not results.look.methods:  # `methods` shows these two, and here they would only crowd
        table = table[~table.method.isin(["untrained", "oracle"])]
    table, words = table.assign(value=table.value.clip(EXACT, _HOPELESS)), results.words
    posed = _problem_sweeps(results)
    own = [column for column in results.sweeps if column not in posed]
    models = names_by(table, own, words)
    cases, cases_left = cases_of(table, posed, table["shift"].unique(), words)
    drawn, models_left = some_of(list(models.unique()), len(_MODEL_STYLES), "models")
    canvas = Canvas(results.look, [len(cases)], aspect=1.1)
    (block,) = canvas.blocks
    block.styles.update(zip(drawn, _MODEL_STYLES, strict=False))
    for ax, case in zip(block.axes, cases, strict=True):
        rows = case.rows
        if own:
            trained = rows[(rows.method == "transformer") & models[rows.index].isin(drawn)]
            curves(block, ax, trained, "test_prompt_length", own, linestyle="-")
            rows = rows[rows.method != "transformer"]
        curves(block, ax, rows, "test_prompt_length")
        ax.set_title(case.title)
    scale_values(block.axes)
    caption = (
        "The models and the baselines on the same prompts, from a few pairs up. Errors are cut "
        f"off at {number(EXACT)} and at {number(_HOPELESS)}."
    )
    return canvas.drawing("few-pairs", caption + cases_left + models_left)


def _coverage(results: Results) -> Drawing:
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
        ax.update_datalim([(1, 0), (1, 1)], updatex=False)
        scale_values([ax], linear=True)
    caption = (
        "The share of the queries whose error is within the learned prior's 90% bound, and the "
        "share of the prompts that it warns of. The bound is calibrated in domain alone, and "
        "covers all answers that are exact but for rounding."
    )
    return canvas.drawing("coverage", caption + left_out)
