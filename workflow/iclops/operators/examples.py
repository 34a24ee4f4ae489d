"""The answers that an evaluation keeps: a few for the figures and, if asked, all of them."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from iclops.core.artefacts import write_arrays, write_titles
from iclops.core.scores import UNGROUPED
from iclops.core.scoring import Predictor
from iclops.core.weights import Arrays, prefixed
from iclops.operators.batch import Batch, over_channels
from iclops.operators.metrics.fields import wavenumbers
from iclops.operators.resampling import answers_on_grid, on_grid
from iclops.operators.test_set import OperatorTests, Trial

_MOST_EXAMPLES = 4
_MOST_MODELS = 6
_SPECTRUM_TASKS = 4

Example = tuple[str, Trial, Sequence[int]]
"""A title, the first tasks of one group, and the directions of their coordinates."""


def examples_of(shift: str, test: OperatorTests, directions: Sequence[int]) -> list[Example]:
    firsts: dict[str, Trial] = {}
    for trial in test.trials(test.protocol.longest, _SPECTRUM_TASKS):
        firsts.setdefault(trial.group, trial)
    return [(f"{group} {shift}", trial, directions) for group, trial in firsts.items()]


def write_examples(folder: Path, examples: Sequence[Example], models: Sequence[Predictor]) -> None:
    places = np.linspace(0, len(examples) - 1, min(len(examples), _MOST_EXAMPLES))
    chosen = [examples[round(place)] for place in places]
    for place, (_, trial, directions) in enumerate(chosen):
        write_arrays(folder, prefixed(f"example.{place}", _arrays(trial, directions, models)))
    write_titles(folder, [title for title, *_ in chosen])


def _arrays(trial: Trial, directions: Sequence[int], models: Sequence[Predictor]) -> Arrays:
    """The first task as the first model answers it, and on a plane the spectra of a few more.

    Functions are (count, grid…, channels), with NaN at masked points, and rising coordinates.
    """
    layout = trial.questions.layout
    has_spectra = layout.evolves and len(layout.gridded().grid) > 1
    if not has_spectra:
        trial = trial._replace(questions=trial.questions.of_tasks(slice(1)))
    batch, models = trial.questions, models[: _MOST_MODELS if has_spectra else 1]
    shown, truth = on_grid(batch._replace(truth=None))[0], answers_on_grid(batch, batch.truth)
    predictions = [answers_on_grid(batch, model.answer(trial).prediction) for model in models]
    found = {"inputs": shown.inputs, "outputs": shown.outputs, "query": shown.query}
    found |= {"truth": truth, "prediction": predictions[0]}
    grid, mask = shown.layout.grid, None if shown.mask is None else shown.mask[:, :1, ..., None]

    def blanked(functions: np.ndarray) -> np.ndarray:
        return _blanked(functions.reshape(*functions.shape[:2], *grid, -1), mask)

    falling = tuple(1 + axis for axis, way in enumerate(directions) if way < 0)
    arrays = {name: np.flip(blanked(each)[0], falling) for name, each in found.items()}
    if has_spectra:
        fields = truth, *predictions, *(each - truth for each in predictions)
        arrays["spectra"] = np.array([_spectrum(blanked(f)[:, -1, ..., 0], mask) for f in fields])
    return arrays | {"names": np.array(layout.names, str)}


def _blanked(values: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    return values if mask is None else np.where(over_channels(mask, values), np.nan, values)


def _spectrum(fields: np.ndarray, mask: np.ndarray | None) -> np.ndarray:
    """The mean variance in each shell of wavenumbers, from one wave along the longest side."""
    grid, axes = fields.shape[1:], tuple(range(1, fields.ndim))
    kept = True if mask is None else ~mask[:, 0, ..., 0]
    with np.errstate(all="ignore"):
        waves = np.where(kept, fields - fields.mean(axes, np.float64, keepdims=True, where=kept), 0)
        power = np.abs(np.fft.fftn(waves, axes=axes, norm="forward")) ** 2
    shells = np.round(wavenumbers(grid) * max(grid) / (2 * np.pi)).astype(int)
    return np.bincount(shells.ravel(), power.mean(axis=0).ravel())[1 : max(grid) // 2 + 1]


def write_predictions(
    folder: Path, shift: str, test: OperatorTests, models: Sequence[Predictor]
) -> None:
    """From the longest prompts. `predictions.json` gives each file's model and its key."""
    listing = folder / "predictions.json"
    listed = json.loads(listing.read_text()) if listing.exists() else []
    trials, parts = list(test.trials(test.protocol.longest)), {p.name: p for p in test.parts}
    for group in dict.fromkeys(trial.group for trial in trials):
        own = [trial for trial in trials if trial.group == group]
        key = shift if group == UNGROUPED else f"{shift}/{group}"
        for place, model in enumerate(models):
            found = [_saved(trial.questions, model.answer(trial).prediction) for trial in own]
            arrays = {name: np.concatenate([each[name] for each in found]) for name in found[0]}
            if (numbers := parts[own[0].part].numbers) is not None:
                arrays["task"] = numbers[: len(arrays["truth"])]
            for name, array in arrays.items():
                write_arrays(folder, {(file := f"prediction.{len(listed)}"): array})
                listed.append([f"{file}.npy", place, f"{key}/{name}"])
    listing.write_text(json.dumps(listed))


def _saved(batch: Batch, prediction: np.ndarray) -> Arrays:
    found = {"prediction": prediction.astype("f4"), "truth": batch.truth, "query": batch.query}
    found = {name: _blanked(each, batch.mask_of_answers) for name, each in found.items()}
    if batch.coordinates is not None:
        found["coordinates"] = batch.coordinates[:, batch.pairs :][:, : batch.query.shape[1]]
    return found
