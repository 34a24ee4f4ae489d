"""Pictures of what a systems model has learned: its weights, and one solution."""

from typing import Any

import numpy as np
from matplotlib.tri import Triangulation

from iclops.common.weights import load_weights, section
from iclops.report.figures.canvas import Canvas, Drawing, Results
from iclops.report.figures.curves import name_of, some_of
from iclops.report.figures.ticks import scale_values, tick_at_values
from iclops.report.numbers import number


def weights_figure(results: Results) -> Drawing:
    learned = {}
    for swept, file in results.models:
        arrays, about = load_weights(file)
        if about["model"]["architecture"] == "one_layer":
            pair = whitened_weights(**section("weights", arrays), **section("frame", arrays))
            learned[name_of(swept, results.words) or "Learned"] = pair
    chosen, left_out = some_of(list(learned), 4, "sweep points")
    identity = np.eye(len(learned[chosen[0]][0]))
    limit = max(1.0, *(np.abs(matrix).max() for name in chosen for matrix in learned[name]))
    count = len(chosen) + 1
    counts = [count, count] if chosen[1:] else [2 * count]
    canvas = Canvas(results.look, counts, aspect=1.05, narrowest=1.1)
    axes = iter([ax for block in canvas.blocks for ax in block.axes])
    for side, symbol in enumerate("PQ"):
        for name in [*chosen, None]:
            ax, matrix = next(axes), identity if name is None else learned[name][side]
            image = ax.imshow(matrix, "RdBu_r", vmin=-limit, vmax=limit, interpolation="nearest")
            distance = np.linalg.norm(matrix - np.eye(len(matrix))) / np.sqrt(len(matrix))
            ax.set(xticks=[], yticks=[], title=f"{symbol}: {name or 'Theory'}")
            ax.set_xlabel(f"{number(distance, 2)} from I" if name else "I")
    for block in canvas.blocks:
        bar = block.area.colorbar(image, ax=block.axes, shrink=0.7, aspect=12, pad=0.02)
        bar.ax.yaxis.set_major_formatter(lambda value, _: number(value))
    caption = (
        "The first seed's P and Q beside the theory's P = I and Q = Σ⁻¹. They are drawn in the "
        "coordinates in which the covariates are standard and the norm is Euclidean, where both "
        "should be I. Since (cP, Q/c) is the same model, c makes their norms equal. Under each is "
        "its distance from I, relative to ‖I‖ in the Frobenius norm."
    )
    return canvas.drawing("weights", caption + left_out.replace("; the tables have them all", ""))


def whitened_weights(
    P: np.ndarray, Q: np.ndarray, root: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    p, q = weight @ P @ np.linalg.inv(weight), root.T @ Q @ root
    factor = np.copysign(np.sqrt(np.linalg.norm(q) / np.linalg.norm(p)), np.trace(p))
    return factor * p, q / factor


def solution_figure(results: Results) -> Drawing:
    example, nodes = results.example, results.example["nodes"]
    fields = {
        "Source f": example["source"],
        "Solution u": example["truth"],
        "Prediction": example["prediction"],
        "Prediction − u": example["prediction"] - example["truth"],
        "No prompt − u": example["no_prompt"] - example["truth"],
    }
    is_line = nodes.shape[1] == 1
    canvas = Canvas(results.look, [5], aspect=0.9 if is_line else 1.2, narrowest=1.25)
    (block,) = canvas.blocks
    for ax, (title, values) in zip(block.axes, fields.items(), strict=True):
        ax.set(title=title, xlabel="x")
        if is_line:
            ax.plot(nodes[:, 0], values)
            tick_at_values(ax, [0, 0.5, 1])
            continue
        limit = np.abs(example["truth"] if title == "Prediction" else values).max() or 1.0
        style: dict[str, Any] = {
            "cmap": "RdBu_r",
            "vmin": -limit,
            "vmax": limit,
            "rasterized": True,
        }
        image = ax.tripcolor(
            Triangulation(nodes[:, 0], nodes[:, 1], example["cells"]),
            values,
            shading="gouraud",
            **style,
        )
        bar = block.area.colorbar(image, ax=ax, location="bottom", aspect=12, shrink=0.7)
        bar.set_ticks([-limit, limit], labels=[number(end, 2) for end in (-limit, limit)])
        ax.set(aspect="equal", xlabel="", xticks=[], yticks=[])
    for panels in ([0], [1, 2], [3, 4]) if is_line else ():
        scale_values([block.axes[at] for at in panels], linear=True)
    point = name_of(results.models[0][0], results.words)
    length = example["length"][0]
    caption = (
        f"The first test task, solved from a prompt of m = {length:,} by the first seed's model"
    )
    return canvas.drawing("solution", f"{caption}{f' at {point}' if point else ''}.")
