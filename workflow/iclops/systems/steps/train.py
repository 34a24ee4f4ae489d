"""Fit a model of linear systems."""

from dataclasses import replace

from iclops.core.artefacts import describe_model, write_model
from iclops.core.job import Job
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
    fit = model.fit(TrainingTasks(tasks, covariates, whitening, train, seed, job))
    arrays, about = tasks._for_model_file()
    arrays |= {"frame.root": whitening.root, "frame.weight": whitening.weight}
    about |= describe_model("systems", model, train, seed, train.tasks)
    write_model(
        job.out, replace(fit, arrays=fit.arrays | arrays), about | {"label_noise": whitening.noise}
    )
