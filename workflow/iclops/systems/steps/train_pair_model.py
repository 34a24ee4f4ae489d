"""Train a systems model that reads explicit pairs."""

from iclops.core.job import Job
from iclops.operators.model import AnyOperatorModel
from iclops.systems.covariance import AnyCovariates, Whitening
from iclops.systems.family import AnySystems
from iclops.systems.model import SystemTraining
from iclops.systems.pair_training import train_pair_model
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
    model: AnyOperatorModel,
    train: SystemTraining,
    seed: int,
) -> None:
    tasks = with_basis(job, tasks)
    whitening = Whitening.of(tasks, covariates)
    operators = training_operators(job, tasks, train, seed)
    fit = train_pair_model(model, train, operators, whitening, seed, session(job))
    write_system_model(job.out, fit, tasks, whitening, model, train, seed)
