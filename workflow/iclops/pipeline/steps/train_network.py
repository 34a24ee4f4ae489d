"""Train a systems model that is a torch network."""

from iclops.pipeline.steps.artefacts import read_array
from iclops.pipeline.steps.job import Job
from iclops.pipeline.steps.session import session
from iclops.pipeline.steps.system_files import write_system_model
from iclops.systems.covariance import AnyCovariates, Frame
from iclops.systems.family import AnySystems
from iclops.systems.model import AnySolver, SystemModel, SystemTraining
from iclops.systems.network_training import train_network


def run(
    job: Job,
    tasks: AnySystems,
    covariates: AnyCovariates,
    model: AnySolver,
    train: SystemTraining,
    seed: int,
) -> None:
    assert isinstance(model, SystemModel)
    frame, operators = Frame.of(tasks, covariates), read_array(job.inputs["tasks"], "operators.0")
    fit = train_network(model, train, operators, frame, seed, session(job))
    write_system_model(job.out, fit, frame, model, train, seed)
