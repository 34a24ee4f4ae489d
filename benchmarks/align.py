"""The shipped model's batch correction beside Harmony and POT: its scores, and its time.

    python -m benchmarks.align [FOLDER]

The folder, by default data/cytometry, has hipc_tcell_8000.npz as config/cytometry.yaml describes
it. cell-lines.npz has the batches jurkat, t293 and half likewise, in the 20 principal components
that come with Harmony. Harmony is scored as it leaves both samples.
"""

import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd

import iclops
from benchmarks.timing import Row, beside
from iclops.core.streams import stream
from iclops.transport.baselines.alignments import harmonised
from iclops.transport.classical import unbalanced_map
from iclops.transport.measures import class_gap, label_accuracy

LABORATORIES = ("yale", "stanford", "nhlbi", "ucla", "miami")
CELLS, DRAWS = 1024, 3
Sample = tuple[np.ndarray, np.ndarray]
"""Points, and their labels."""


def methods() -> dict[str, Callable[[np.ndarray, np.ndarray], Sequence[np.ndarray]]]:
    """Each gives both samples after its correction."""
    model = iclops.pretrained("transport")
    untrained = model.align_function("start")
    return {
        "no correction": lambda a, b: (a, b),
        "align": lambda a, b: (model.align(b, a), b),
        "align, untrained": lambda a, b: (untrained(a, b, a), b),
        "Harmony": harmonised,
        "Harmony, centred": _centred_harmony,
        "unbalanced map": lambda a, b: (unbalanced_map(a, b, a), b),
        "transport": lambda a, b: (model.transport(b, a), b),
    }


def _centred_harmony(source: np.ndarray, target: np.ndarray) -> Sequence[np.ndarray]:
    """Harmony clusters by the angle at the origin, so it matters where that is."""
    centre = np.vstack([source, target]).mean(axis=0)
    return harmonised(source - centre, target - centre)


def _read(file: Path, name: str) -> Sample:
    with np.load(file) as arrays:
        return arrays[f"{name}_x"].astype(float), arrays[f"{name}_y"]


def _thinned(labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Some of these rows, in which the type whose share is nearest to 21% has 5%."""
    types, counts = np.unique(labels, return_counts=True)
    is_thinned = labels[rows] == types[np.abs(counts / len(labels) - 0.21).argmin()]
    kept = round(0.05 * CELLS)
    return np.concatenate([rows[is_thinned][:kept], rows[~is_thinned][: CELLS - kept]])


def cases(folder: Path) -> Iterator[tuple[str, Sample, Sample]]:
    lines = partial(_read, folder / "cell-lines.npz")
    for pure in ("jurkat", "t293"):
        yield "cell lines", lines(pure), lines("half")
    labs = [_read(folder / "hipc_tcell_8000.npz", f"{name}_1A") for name in LABORATORIES]
    for draw in range(DRAWS):
        orders = [stream(draw, name).permutation(8000) for name in LABORATORIES]
        drawn = [(x[o[:CELLS]], y[o[:CELLS]]) for (x, y), o in zip(labs, orders, strict=True)]
        for source, target in permutations(drawn, 2):
            yield "laboratories", source, target
        for (x, y), order, whole in zip(labs, orders, drawn, strict=True):
            rows = _thinned(y, order[CELLS:])
            yield "thinned source", (x[rows], y[rows]), whole
            yield "thinned target", whole, (x[rows], y[rows])


def scores(folder: Path) -> pd.DataFrame:
    rows, chosen = [], methods()
    for case, (source, labels), (target, known) in cases(folder):
        for name, method in chosen.items():
            moved, fixed = method(source, target)
            found = [score(moved, fixed, known, labels) for score in (label_accuracy, class_gap)]
            rows.append([case, name, *found])
    return pd.DataFrame(rows, columns=["case", "method", "accuracy", "gap"])


def run() -> Iterator[Row]:
    """Twelve clusters in 30 columns, with other shares in each batch."""
    model, rng = iclops.pretrained("transport"), stream(0, "align")
    centres = 2 * rng.standard_normal((12, 30))
    for count in (1_000, 100_000):
        source, target = (
            centres[rng.choice(12, count, p=rng.dirichlet([3] * 12))]
            + rng.standard_normal((count, 30))
            + 0.5 * rng.standard_normal(30)
            for _ in range(2)
        )
        theirs = partial(harmonised, source, target)
        for name in ("align", "transport"):
            ours = partial(getattr(model, name), target, source)
            with warnings.catch_warnings(action="ignore"):
                row = beside(f"{name}, {count:,} rows a side", "Harmony", ours, theirs, rounds=1)
            yield row


if __name__ == "__main__":
    table = scores(Path(sys.argv[1] if sys.argv[1:] else "data/cytometry"))
    print(table.groupby(["case", "method"], sort=False).mean().round(4).to_string())
