"""Fit a model of linear systems."""

from dataclasses import replace
from typing import Any

import numpy as np

from iclops.core.artefacts import describe_model, write_model
from iclops.core.job import Job
from iclops.core.streams import stream
from iclops.systems.covariance import AnyCovariates, Whitening
from iclops.systems.family import AnySystems
from iclops.systems.model import AnySystemArchitecture, SystemTraining, TrainingTasks
from iclops.systems.prompts import Prompts, draw_samples

_MOST_DRAWN = 32


def run(
    job: Job,
    tasks: AnySystems,
    covariates: AnyCovariates,
    model: AnySystemArchitecture,
    train: SystemTraining,
    seed: int,
) -> None:
    tasks = tasks._in_basis(job.inputs.get("basis"))
    whitening = Whitening.of(tasks, covariates)
    fit = model.fit(training := TrainingTasks(tasks, covariates, whitening, train, seed, job))
    arrays, about = tasks._for_model_file()
    arrays |= {"frame.root": whitening.root, "frame.weight": whitening.weight}
    if model._has_attention:
        example = training.operators()[0], train.prompt_length.longest, seed
        solver = model.solver(fit.weights, whitening, seed)
        arrays["attention"] = _attention_maps(solver, whitening, *example)
    about |= describe_model("systems", model, train, seed, train.tasks)
    write_model(
        job.out, replace(fit, arrays=fit.arrays | arrays), about | {"label_noise": whitening.noise}
    )


def _attention_maps(
    solver: Any, law: Whitening, operator: np.ndarray, length: int, seed: int
) -> np.ndarray:
    """On a short prompt of this task. Independent pairs are sorted by x · query, once whitened."""
    length, rng = min(length, _MOST_DRAWN), stream(seed, "attention")
    rows, (query,) = draw_samples(rng, operator[None], law, length, 1)
    if not law.is_trajectory:
        rows = rows[:, np.argsort(rows[0, :, : law.dim] @ query[0])]
    prompt = Prompts.from_rows(rows * np.sqrt(length), operator, law, length)
    arrays = law.whitened_prompt(prompt.inputs[0], prompt.outputs[0], query @ law.root.T)
    return solver.attention(*arrays)
