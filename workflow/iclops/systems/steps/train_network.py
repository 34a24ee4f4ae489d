"""Train a systems model that is a torch network."""

from iclops.core.job import Job
from iclops.systems.covariance import AnyCovariates, Whitening
from iclops.systems.family import AnySystems
from iclops.systems.model import AnySystemArchitecture, SystemModel, SystemTraining
from iclops.systems.network_training import train_network
from iclops.systems.steps.system_files import (
    training_operators,
    with_basis,
    write_system_model,
)
from iclops.training.session import session


def run(
    job: Job,
    tasks: AnySystems,
    covariates: AnyCovariates,
    model: AnySystemArchitecture,
    train: SystemTraining,
    seed: int,
) -> None:
    tasks = with_basis(job, tasks)
    assert isinstance(model, SystemModel)
    whitening = Whitening.of(tasks, covariates)
    operators = training_operators(job, tasks, train, seed)
    fit = train_network(model, train, operators, whitening, seed, session(job))
    write_system_model(job.out, fit, tasks, whitening, model, train, seed)
