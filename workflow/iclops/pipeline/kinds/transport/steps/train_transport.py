"""Train a transport model. Its file also holds the source and the autoencoder, to stand alone."""

from iclops.common.weights import Arrays, load_weights, prefixed, section
from iclops.pipeline.kinds.transport.steps.pool_files import training_pools
from iclops.pipeline.steps.artefacts import MODEL, read_array, write_model
from iclops.pipeline.steps.job import Job
from iclops.pipeline.steps.session import session
from iclops.transport import training
from iclops.transport.model import AnyTransportModel, TransportTraining
from iclops.transport.tasks import Source


def run(
    job: Job,
    source: str,
    held_out: list[str] | None,
    model: AnyTransportModel,
    train: TransportTraining,
    seed: int,
) -> None:
    """`source` is a built-in one, or `table` for the samples in the input of that name."""
    pools = training_pools(job.inputs["tasks"], held_out)
    dim = pools.samples.shape[1]
    extras: Arrays = {}
    if "source" in job.inputs:
        extras["source"] = read_array(job.inputs["source"], "samples")
    origin, classes = Source(dim, source, extras.get("source")), held_out is not None
    fit = training.train(model, train, origin, pools, seed, session(job), classes)
    description = {
        "kind": "transport",
        "model": model.model_dump(mode="json"),
        "train": train.model_dump(mode="json"),
        "seed": seed,
        "train_tasks": len(pools),
        "source": source,
    }
    if "autoencoder" in job.inputs:
        arrays, about = load_weights(job.inputs["autoencoder"] / MODEL)
        extras |= prefixed("autoencoder", section("weights", arrays))
        description["autoencoder"] = about["layout"]
    write_model(job.out, fit, extras, description)
