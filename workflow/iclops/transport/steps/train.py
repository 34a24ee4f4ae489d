"""Train a transport model, or several of one shape together."""

from iclops.core.artefacts import describe_model, write_model
from iclops.core.job import Job
from iclops.core.scores import Fit
from iclops.core.settings import Settings
from iclops.transport.model import AnyTransportModel, TransportModel
from iclops.transport.settings import TransportTraining
from iclops.transport.training_tasks import Extent, TrainingTasks


class Arguments(Settings):
    """Those of `run`."""

    tasks: Extent
    model: AnyTransportModel
    train: TransportTraining
    seed: int


def run(
    job: Job, tasks: Extent, model: AnyTransportModel, train: TransportTraining, seed: int
) -> None:
    training = TrainingTasks(tasks, seed, job.inputs, train, job)
    _write(model, training, model.fit(training))


def run_together(steps: list[tuple[Job, Arguments]]) -> None:
    model = steps[0][1].model
    trainings = [TrainingTasks(a.tasks, a.seed, job.inputs, a.train, job) for job, a in steps]
    for training, fit in zip(trainings, model.fit_together(trainings), strict=True):
        _write(model, training, fit)


def _write(model: TransportModel, training: TrainingTasks, fit: Fit) -> None:
    train = training.settings
    about = describe_model("transport", model, train, training.seed, train.tasks)
    write_model(training.job.out, fit, about)
