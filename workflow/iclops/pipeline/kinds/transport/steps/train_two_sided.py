"""Train a two-sided model. Its pairs are drawn step by step, since that is quicker than reading."""

from iclops.pipeline.kinds.transport.steps.pair_files import open_pairs
from iclops.pipeline.steps.artefacts import write_model
from iclops.pipeline.steps.job import Job
from iclops.pipeline.steps.session import session
from iclops.transport.family import AnyTargets
from iclops.transport.model import TransportTraining
from iclops.transport.models.two_sided import TwoSided
from iclops.transport.pairs import training


def run(job: Job, family: AnyTargets, model: TwoSided, train: TransportTraining, seed: int) -> None:
    pairs = open_pairs(family, job.inputs.get("tasks"), seed)
    description = {
        "kind": "transport",
        "model": model.model_dump(mode="json"),
        "train": train.model_dump(mode="json"),
        "seed": seed,
        "train_tasks": train.tasks,
    }
    write_model(job.out, training.train(model, train, pairs, seed, session(job)), {}, description)
