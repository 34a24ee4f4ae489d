"""Keep the first model's answers to a few test prompts, for the figures."""

from itertools import islice
from pathlib import Path

import numpy as np

from iclops.core.artefacts import write_arrays, write_titles
from iclops.core.units import Units
from iclops.core.weights import Arrays, prefixed
from iclops.transport.data_files import write_columns
from iclops.transport.pairs.tasks import GroupPairs
from iclops.transport.training_set import TrainingSet
from iclops.transport.trials import Trial, Trials

_DRAWN = 4
_MOST_CLASSES = 20
_DECODED = 8
_SHARES = np.linspace(0.02, 0.98, 49)  # the quantiles by which two columns are compared


def write_targets(out: Path, tests: dict[str, Trials], first: TrainingSet, length: int) -> None:
    """Of a model of one source: each class of a data set, or else a few tasks in domain."""
    shown: list[tuple[str, Trial]] = []
    for shift, tasks in tests.items():
        if (is_data_set := first.family._is_data_set) or shift == "none":
            drawn = islice(tasks.draw(length, 1 if is_data_set else _DRAWN), _MOST_CLASSES)
            mark = " (held out)" if shift == "held_out" else ""
            shown += [(trial.group + mark, trial) for trial in drawn]
    titles, trials = zip(*shown, strict=True)
    model, answer = first.model(), first.stored_predictor("model").answer
    generated = np.stack([answer(trial) for trial in trials])
    if model.decodes:
        prompted = [model.decode(trial.target[:1]) for trial in trials]
        made = [model.decode(points[:_DECODED]) for points in generated]
        arrays = {"clouds" if model.cloud_points else "images": np.hstack([prompted, made])}
    else:
        size = min(len(trial.reference) for trial in trials)
        points = {
            "query": np.stack([trial.query for trial in trials]),
            "generated": generated,
            "reference": np.stack([trial.reference[:size] for trial in trials]),
        }
        # The queries take the targets' units too, so that each segment shows the cost of its move.
        arrays = {name: first.units.restore(each)[..., :2] for name, each in points.items()}
    write_arrays(out, prefixed("example", arrays))
    write_titles(out, titles)
    write_columns(out, model.description["columns"])


def write_pairs(out: Path, tests: dict[str, Trials], first: TrainingSet, length: int) -> None:
    """A few pairs to draw: of the shifts if there are any, and else of the training family."""
    shifts = list(tests)[1:] or ["none"]
    drawn = [
        (shift, trial)
        for shift in shifts[:: -(-len(shifts) // _DRAWN)]
        for trial in islice(tests[shift].draw(length, _DRAWN), _DRAWN)
    ]
    # Every shift gets a panel before any gets a second.
    shown = [each for start in range(_DRAWN) for each in drawn[start::_DRAWN]]
    titles, columns, answer = [], [], first.stored_predictor("model").answer
    for place, (shift, trial) in enumerate(shown[:_DRAWN]):
        points, names = _in_two_columns(tests[shift], trial, answer(trial))
        write_arrays(out, prefixed(f"example.{place}", points))
        name = shift if shift != "none" else f"Test pair {trial.number + 1}"
        titles.append(name if trial.group == "all" else trial.group)
        columns += names
    write_titles(out, titles)
    write_columns(out, columns)


def _in_two_columns(pairs: Trials, trial: Trial, moved: np.ndarray) -> tuple[Arrays, list[str]]:
    """The points in the two columns in which the two sides differ most, and the columns' names."""
    dim = moved.shape[1]
    names = pairs.rows.columns if isinstance(pairs, GroupPairs) else None
    names = names or [f"Column {column + 1}" for column in range(dim)]
    start, end = (np.quantile(side, _SHARES, axis=0) for side in (trial.query, trial.reference))
    chosen = np.sort(np.argsort(-np.abs(end - start).mean(axis=0))[:2])
    units = pairs.units if isinstance(pairs, GroupPairs) else Units()
    points = {"source": trial.query, "target": trial.reference, "moved": moved}
    restored = {side: units.restore(values)[:, chosen] for side, values in points.items()}
    return restored, [names[chosen[0]], names[chosen[-1]]]
