"""Pictures of what a systems model has learned: its weights, its attention, and one solution."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.tri import Triangulation

from iclops.core.weights import Arrays, load_weights, section
from iclops.report.figures.canvas import Canvas, Drawing, Results
from iclops.report.figures.curves import name_of, some_of
from iclops.report.figures.ticks import scale_values, tick_at_values
from iclops.report.numbers import number

_COEFFICIENTS = {"diffusion": "Diffusion a", "potential": "Potential V", "velocity": "Speed |b|"}
_MOST_MODELS, _MOST_LAYERS, _MOST_HEADS = 2, 6, 2


def weights(results: Results) -> Drawing:
    learned = {}
    for swept, file in results.models:
        arrays, about = load_weights(file)
        if about["model"]["architecture"] == "one_layer":
            pair = whitened_weights(**section("weights", arrays), **section("frame", arrays))
            learned[name_of(swept, results.words) or "Learned"] = pair
    chosen, left_out = some_of(list(learned), 4, "sweep points")
    limit = max(1.0, *(np.abs(matrix).max() for name in chosen for matrix in learned[name]))
    count = len(chosen) + 1
    counts = [count, count] if chosen[1:] else [2 * count]
    canvas = Canvas(results.look, counts, aspect=1.05, narrowest=1.1)
    axes = iter([ax for block in canvas.blocks for ax in block.axes])
    for side, symbol in enumerate("PQ"):
        for name in [*chosen, None]:
            ax, matrix = next(axes), learned[name or chosen[0]][side]
            matrix = matrix if name else np.eye(len(matrix))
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


def attention(results: Results) -> Drawing:
    """A block for each model, with a column for each layer and a row for each head."""
    stored = {
        name_of(swept, results.words): arrays["attention"]
        for swept, file in results.models
        if "attention" in (arrays := load_weights(file)[0])
    }
    models, _ = some_of(list(stored), _MOST_MODELS, "models")
    layers = {name: some_of(range(len(stored[name])), _MOST_LAYERS, "")[0] for name in models}
    panels = {
        name: [
            (layer, head)
            for head in range(min(_MOST_HEADS, stored[name].shape[1]))
            for layer in some
        ]
        for name, some in layers.items()
    }
    across = max(4, *map(len, layers.values()))
    counts = [len(each) for each in panels.values()]
    canvas = Canvas(results.look, counts, aspect=0.8, narrowest=0.9, across=across)
    for block, name in zip(canvas.blocks, models, strict=True):
        block.area.suptitle(name, fontsize=results.look.font_size, fontweight="bold")
        is_signed = (stored[name] < 0).any()
        for ax, (layer, head) in zip(block.axes, panels[name], strict=True):
            weights = np.ma.masked_invalid(stored[name][layer, head])
            reach, pairs = np.abs(weights.filled(0)).max() or 1, weights.shape[1]
            colours = "RdBu_r" if is_signed else "Blues"
            image = ax.imshow(weights, colours, clim=(-reach * is_signed, reach), aspect="auto")
            ax.set_title(f"Layer {layer + 1}, head {head + 1}")
            ax.set_xticks([0, pairs - 1], ["1", str(pairs)])
            ax.set_yticks([0, pairs], ["1", "Query"])
            ax.grid(False)
            bar = block.area.colorbar(image, ax=ax, ticks=[0, reach], pad=0.03)
            bar.ax.yaxis.set_major_formatter(lambda value, _: number(value, 2))
    caption = (
        "How much each pair and the query (rows) attend to each pair (columns), on one prompt of a "
        "training task, for the first seed. A trajectory's pairs are in the order of time, and "
        "others by rising x · query. A softmax transformer's last layer updates only the query. At "
        f"most {_MOST_MODELS} models, {_MOST_LAYERS} layers and {_MOST_HEADS} heads are drawn."
    )
    return canvas.drawing("attention", caption)


def solution(results: Results) -> Drawing:
    example, (coefficient,) = results.example, results.titles
    functions = {
        "Source f": example["source"],
        "Solution u": example["truth"],
        "Prediction": example["prediction"],
        "Prediction − u": example["prediction"] - example["truth"],
        "No prompt − u": example["no_prompt"] - example["truth"],
    }
    is_vector, is_line = example["truth"].shape[1] > 1, "cells" not in example
    fields = {_COEFFICIENTS.get(coefficient, coefficient): example["coefficient"]}
    for title, values in functions.items():
        fields[title] = np.linalg.norm(values, axis=1) if is_vector else values[:, 0]
    if is_line:
        aspect = 0.7
    else:
        width, height = np.ptp(example["nodes"][example["cells"]], axis=(0, 1))
        aspect = 0.25 + min(0.8 * height / width, 0.7)
    canvas = Canvas(results.look, [6], aspect=aspect, narrowest=1.25, across=3)
    (block,) = canvas.blocks
    for index, (ax, (title, values)) in enumerate(zip(block.axes, fields.items(), strict=True)):
        ax.set_title(title)
        if is_line:
            ax.plot(example["nodes"][:, 0], values)
            ax.set_xlabel("x")
            tick_at_values(ax, [0, 0.5, 1])
            continue
        scaled = fields["Solution u"] if title == "Prediction" else values
        limit = np.abs(scaled).max() or 1.0
        # A Dirichlet value may keep the solution far from 0.
        is_offset = index in (2, 3) and np.ptp(scaled) < limit / 2
        if index == 0 or is_offset:
            colours = _scale("viridis", scaled.min(), scaled.max())
        else:
            colours = (
                _scale("magma_r", 0, limit) if is_vector else _scale("coolwarm", -limit, limit)
            )
        _paint(ax, example, values, colours, by_cell=index == 0)
        bar = block.area.colorbar(colours, ax=ax, location="bottom", aspect=16, shrink=0.6)
        ends = sorted({values.min(), values.max()}) if index == 0 else list(colours.get_clim())
        digits = 2 + (index == 0)
        if is_offset:  # enough to tell the ends apart
            digits = 3 + int(np.log10(limit / np.ptp(ends)))
        bar.set_ticks(ends, labels=[number(end, digits) for end in ends])
    for panels in ([0], [1], [2, 3], [4, 5]) if is_line else ():
        scale_values([block.axes[at] for at in panels], linear=True)
    point = name_of(results.models[0][0], results.words)
    sentences = [
        f"The first test task, solved from a prompt of m = {example['length'][0]:,} by the first "
        f"seed's model{f' at {point}' if point else ''}.",
        "The coefficient is the one that varies most.",
        _view_in_words(example),
        "Vectors are shown by their length." if is_vector else "",
    ]
    return canvas.drawing("solution", " ".join(filter(None, sentences)))


def _view_in_words(example: Arrays) -> str:
    if "plane" in example:
        axis, level = example["plane"]
        return f"The pictures show the slice {'xyz'[int(axis)]} = {number(level)}."
    return "The pictures show the surface, with z upwards." if "light" in example else ""


def _scale(name: str, low: float, high: float) -> ScalarMappable:
    margin = 0 if high - low > 1e-9 * abs(high) else abs(high) / 2 or 1
    return ScalarMappable(Normalize(low - margin, high + margin), name)


def _paint(
    ax: Axes, example: Arrays, values: np.ndarray, colours: ScalarMappable, by_cell: bool
) -> None:
    """A surface is shaded, and painted from the back to the front."""
    nodes, cells = example["nodes"], example["cells"]
    if by_cell or "light" in example:
        shades = colours.to_rgba(values if by_cell else values[cells].mean(axis=1))
        shades[:, :3] *= example.get("light", np.ones(1))[:, None]
        faces = PolyCollection(
            list(nodes[cells]), facecolors=shades, edgecolors=shades, lw=0.2, rasterized=True
        )
        ax.add_collection(faces)
    else:
        style: dict[str, Any] = {"cmap": colours.cmap, "norm": colours.norm, "rasterized": True}
        ax.tripcolor(
            Triangulation(nodes[:, 0], nodes[:, 1], cells), values, shading="gouraud", **style
        )
    # The panel keeps its place in the layout, which else would leave its title no room.
    ax.ignore_existing_data_limits = True
    ax.update_datalim(nodes[cells.ravel()])
    ax.margins(0.01)
    ax.set_aspect("equal", "datalim")
    ax.set_axis_off()
