"""Train a transport model, or several of one shape together."""

from typing import Any

from iclops.core.artefacts import describe_model, write_model
from iclops.core.job import Job
from iclops.core.settings import Settings
from iclops.transport.model import AnyTransportModel
from iclops.transport.settings import TransportTraining
from iclops.transport.training import fit_to_one_source
from iclops.transport.training_tasks import Extent, TrainingTasks


class Arguments(Settings):
    tasks: Extent
    model: AnyTransportModel
    train: TransportTraining
    seed: int


def run(job: Job, **arguments: Any) -> None:
    run_together([(job, Arguments(**arguments))])


def run_together(steps: list[tuple[Job, Arguments]]) -> None:
    model = steps[0][1].model
    trainings = [TrainingTasks(a.tasks, a.seed, job.inputs, a.train, job) for job, a in steps]
    fits = fit_to_one_source(model, trainings) if steps[1:] else [model.fit(trainings[0])]
    for (job, given), fit in zip(steps, fits, strict=True):
        about = describe_model("transport", model, given.train, given.seed, given.train.tasks)
        write_model(job.out, fit, about)
