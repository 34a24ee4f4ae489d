"""Train a model of operators, or its baseline `no_prompt`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from iclops.core.artefacts import MODEL, describe_model, write_model
from iclops.core.grids import repeats_its_end
from iclops.core.job import Job
from iclops.core.weights import load_weights, section
from iclops.operators.layout import Layout, Symmetry
from iclops.operators.model import AnyOperatorModel
from iclops.operators.settings import OperatorTraining, Part, TrainingTasks
from iclops.operators.tasks import Tasks


def run(
    job: Job,
    layout: Layout,
    parts: list[tuple[Layout, tuple[Symmetry, ...], float]],
    about: dict[str, Any],
    model: AnyOperatorModel,
    train: OperatorTraining,
    seed: int,
    sees_pairs: bool,
) -> None:
    """`layout` is the network's. Each part has its own, its symmetries and its weight.

    `about` is what the model's file says of the tasks besides.
    """
    own = [Part(Tasks.read(f), *part) for f, part in zip(job.numbered("tasks"), parts, strict=True)]
    start = None
    if train.init:
        file = job.inputs["init"] / MODEL if "init" in job.inputs else Path(train.init)
        start = section("weights", load_weights(file)[0])
    fit = model.fit(TrainingTasks(own, layout, train, seed, job, sees_pairs, start))
    description = describe_model("operators", model, train, seed, sum(len(p.tasks) for p in own))
    description |= about | {"layout": layout._asdict(), "sees_pairs": sees_pairs}
    description["parts"] = [part.layout._asdict() for part in own]
    axes, glimpse = range(2, 2 + len(own[0].layout.grid)), own[0].tasks.inputs[:4, :4]
    description["repeats_end"] = any(repeats_its_end(glimpse, axis) for axis in axes)
    arrays = fit.arrays | {"grid": np.array(layout.grid)}
    write_model(job.out, replace(fit, arrays=arrays), description)
