"""The figures of a systems experiment."""

from typing import Any

import numpy as np

from iclops.common.weights import Arrays
from iclops.report.figures.canvas import (
    Drawing,
    Results,
    curves,
    finish,
    panels,
    point_names,
    reference_slope,
)
from iclops.report.figures.comparisons import MOST_PANELS, methods_figure, sweep_figure
from iclops.report.selection import select

_RATES = {
    "floor_mse": ("train_prompt_length", "train_prompt_length", -2),
    "prompt_mse": ("train_prompt_length", "test_prompt_length", -1),
    "excess_mse": ("train_tasks", "train_tasks", -1),
}
"""For each metric: the sweep that calls for it, its axis, and the theory's slope."""


def draw(name: str, results: Results) -> Drawing:
    """Draw one of the figures that `plan.figure_names` lists."""
    match name:
        case "rates":
            return _rates(results)
        case "shifts":
            return _shifts(results)
        case "reference":
            return _reference(results)
        case "solution":
            return _solution(results.example)
        case "methods":
            remark = "Least squares is exact on a noiseless prompt of at least d pairs."
            return methods_figure(results, ["relative_error"], ["none"], remark)
    return sweep_figure(name, results, "relative_error")


def _rates(results: Results) -> Drawing:
    metrics = [metric for metric, (sweep, *_) in _RATES.items() if sweep in results.sweeps]
    figure, axes = panels(1, len(metrics))
    for ax, metric in zip(axes[0], metrics, strict=True):
        _, x, slope = _RATES[metric]
        rows = select(results.metrics, metric)
        if x == "test_prompt_length":
            rows = rows[rows.train_prompt_length.isin(np.unique(rows.train_prompt_length)[-3:])]
        names = point_names(rows, [column for column in results.sweeps if column != x])
        curves(ax, rows, x, names.replace("", "transformer"))
        reference_slope(ax, rows, x, slope)
    finish(axes[0])
    caption = (
        "Rates of the relative squared error, beside the theory's slopes. The floor and the excess "
        "come from the exact risk; the rate in m is measured on sampled prompts."
    )
    return Drawing("rates", figure, caption)


def _shifts(results: Results) -> Drawing:
    table = select(results.metrics, "relative_error", method=("transformer", "oracle"), shift="*")
    points = point_names(table, results.sweeps)
    chosen = list(points.unique())[-MOST_PANELS:]
    solvers = {
        point or "trained": (points == point) & (table.method == "transformer") for point in chosen
    }
    solvers["oracle"] = (points == chosen[-1]) & (table.method == "oracle")
    subject_of = {name: _subject(changes) for name, changes in results.shifts.items()}
    subjects = list(dict.fromkeys(subject_of.values()))
    figure, axes = panels(len(subjects), len(solvers), (3.4, 2.8), sharey="row")
    for row, subject in zip(axes, subjects, strict=True):
        shifts = ["none", *(name for name, changed in subject_of.items() if changed == subject)]
        for ax, (solver, mask) in zip(row, solvers.items(), strict=True):
            rows = table[mask & table["shift"].isin(shifts)]
            curves(ax, rows, "test_prompt_length", rows["shift"].replace("none", "in domain"))
            ax.set_title(f"{solver}\nshift in the {subject}")
            if ax is not row[0]:
                ax.set_ylabel("")
        reference_slope(row[-1], rows[rows["shift"] == "none"], "test_prompt_length", -0.5)
    finish(axes.ravel(), [])
    for ax in axes[:, -1]:
        ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    caption = (
        "Out-of-domain error of the trained model, and of the oracle (P = I, Q = the inverse "
        "training covariance). A curve that levels off has an error that no prompt removes."
    )
    return Drawing("shifts", figure, caption)


def _subject(changes: dict[str, Any]) -> str:
    """What a shift changes, in words. Each such thing gets a row of panels."""
    parts = [key for key in changes["tasks"] if key in ("diffusion", "potential", "space")]
    if changes["tasks"] and not parts:
        parts.append("tasks")
    if changes["covariates"]:
        parts.append("covariates")
    return " and ".join(parts)


def _reference(results: Results) -> Drawing:
    figure, axes = panels(1, 2, (4.2, 3.4), sharey=True)
    exact = select(results.metrics, "discretisation_mse", method="least_squares")
    for ax, method in zip(axes[0], ("transformer", "oracle"), strict=True):
        curves(
            ax, exact, "tasks_space_dim", exact.method, color="black", label="discretisation alone"
        )
        rows = select(results.metrics, "reference_mse", method=method)
        curves(ax, rows, "tasks_space_dim", "m = " + rows.test_prompt_length.astype(str))
        means = rows.groupby(["test_prompt_length", "tasks_space_dim"]).value.mean().unstack()
        ax.plot(means.idxmin(axis=1), means.min(axis=1), "ko", ms=9, mfc="none", label="best d")
        reference_slope(ax, exact, "tasks_space_dim", -2)
        ax.set_title(method)
    finish(axes[0], axes[0, :1])
    caption = (
        "Error against a fine reference solution: the discretisation term falls with d, the "
        "statistical term grows with d and falls with m, and the circles mark the best d."
    )
    return Drawing("reference", figure, caption)


def _solution(example: Arrays) -> Drawing:
    fields = {name: example[name] for name in ("source", "truth", "prediction")}
    fields["error"] = fields["prediction"] - fields["truth"]
    nodes = example["nodes"]
    figure, axes = panels(1, 4, (2.9, 2.3))
    for ax, (name, values) in zip(axes[0], fields.items(), strict=True):
        limit = np.abs(fields["truth"] if name == "prediction" else values).max()
        if nodes.shape[1] == 1:
            ax.plot(nodes[:, 0], values)
            ax.set(ylabel="f" if name == "source" else "u")
            ax.ticklabel_format(axis="y", scilimits=(-2, 3))
        else:
            style = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit, "rasterized": True}
            image = ax.tripcolor(
                *nodes.T, values, triangles=example["cells"], shading="gouraud", **style
            )
            figure.colorbar(image, format="%.2g")
            ax.set(aspect="equal", ylabel="y")
            ax.grid(False)
        ax.set(title=name, xlabel="x")
    caption = "The first test task, solved by the first model from the longest prompt."
    return Drawing("solution", figure, caption)
