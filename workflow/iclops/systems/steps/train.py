"""Fit a model of linear systems."""

from dataclasses import replace

from iclops.core.artefacts import describe_model, write_model
from iclops.core.job import Job
from iclops.systems.attention import example_maps
from iclops.systems.covariance import AnyCovariates, Whitening
from iclops.systems.family import AnySystems
from iclops.systems.model import AnySystemArchitecture, SystemTraining, TrainingTasks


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
        arrays["attention"] = example_maps(solver, whitening, *example)
    about |= describe_model("systems", model, train, seed, train.tasks)
    write_model(
        job.out, replace(fit, arrays=fit.arrays | arrays), about | {"label_noise": whitening.noise}
    )
