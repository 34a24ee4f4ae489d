"""Train a two-sided model. Its pairs are drawn step by step, since that is quicker than reading."""

from iclops.core.artefacts import describe_model, write_model
from iclops.core.job import Job
from iclops.training.session import session
from iclops.transport.family import AnyTargets
from iclops.transport.model import TransportTraining
from iclops.transport.models.two_sided import TwoSided
from iclops.transport.pairs import training
from iclops.transport.steps.pair_files import open_pairs


def run(job: Job, family: AnyTargets, model: TwoSided, train: TransportTraining, seed: int) -> None:
    pairs = open_pairs(family, job.inputs.get("tasks"), seed)
    fit = training.train(model, train, pairs, seed, session(job))
    write_model(job.out, fit, {}, describe_model("transport", model, train, seed, train.tasks))
