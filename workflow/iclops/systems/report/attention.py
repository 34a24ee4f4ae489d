"""The attention maps that a model's file keeps."""

import numpy as np

from iclops.core.weights import load_weights
from iclops.report.figures.canvas import Canvas, Drawing, Results
from iclops.report.figures.curves import name_of, some_of
from iclops.report.numbers import number

_MOST_MODELS, _MOST_LAYERS, _MOST_HEADS = 2, 6, 2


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
