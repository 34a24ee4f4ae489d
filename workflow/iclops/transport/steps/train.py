"""Train a transport model."""

from iclops.core.artefacts import describe_model, write_model
from iclops.core.job import Job
from iclops.transport.model import AnyTransportModel
from iclops.transport.settings import TransportTraining
from iclops.transport.training_tasks import Extent, TrainingTasks


def run(
    job: Job, tasks: Extent, model: AnyTransportModel, train: TransportTraining, seed: int
) -> None:
    fit = model.fit(TrainingTasks(tasks, seed, job.inputs, train, job))
    write_model(job.out, fit, describe_model("transport", model, train, seed, train.tasks))
