"""Fit the one-layer linear transformer."""

from iclops.core.job import Job
from iclops.systems.covariance import AnyCovariates, Whitening
from iclops.systems.family import AnySystems
from iclops.systems.model import AnySystemArchitecture, SystemTraining
from iclops.systems.one_layer.fitting import fit_one_layer
from iclops.systems.steps.system_files import (
    training_operators,
    with_basis,
    write_system_model,
)


def run(
    job: Job,
    tasks: AnySystems,
    covariates: AnyCovariates,
    model: AnySystemArchitecture,
    train: SystemTraining,
    seed: int,
) -> None:
    tasks = with_basis(job, tasks)
    whitening = Whitening.of(tasks, covariates)
    fit = fit_one_layer(training_operators(job, tasks, train, seed), whitening, train, seed)
    write_system_model(job.out, fit, tasks, whitening, model, train, seed)
