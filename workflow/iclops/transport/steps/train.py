"""Train a transport model. Its file also holds the autoencoder, to stand alone."""

from dataclasses import replace

from iclops.core.artefacts import MODEL, describe_model, read_array, write_model
from iclops.core.job import Job
from iclops.core.units import Units
from iclops.core.weights import Arrays, load_weights, prefixed, section
from iclops.training.session import session
from iclops.transport import training
from iclops.transport.data_files import read_columns
from iclops.transport.model import AnyTransportModel, TransportTraining
from iclops.transport.steps.pool_files import standardised, training_pools
from iclops.transport.tasks import Drawn, Source
from iclops.transport.transport_map import without_anchors


def run(
    job: Job,
    source: str,
    keep_source: bool,
    held_out: list[str] | None,
    scale_columns: bool,
    drawn: Drawn | None,
    model: AnyTransportModel,
    train: TransportTraining,
    seed: int,
) -> None:
    """`source` is a built-in one, or `table` for the samples in the input of that name.

    The training tasks are `drawn` here, or else come from the input `tasks`.
    """
    pools = drawn.pools(seed) if drawn else training_pools(job.inputs["tasks"], held_out)
    dim, classes = pools.samples.shape[1], held_out is not None
    if classes and "autoencoder" not in job.inputs:
        pools = standardised(pools, scale_columns)
    extras: Arrays = pools.units.arrays("target_units")
    origin = Source(dim, source)
    if "source" in job.inputs:
        samples = read_array(job.inputs["source"], "samples")
        units = Units.of_table([samples], scale_columns)
        origin = Source(dim, source, units.standard(samples))
        extras |= units.arrays("source_units")
    fit = training.train(model, train, origin, pools, seed, session(job), classes)
    description = describe_model("transport", model, train, seed, len(pools)) | {
        "source": source,
        "scale_columns": scale_columns,
        "columns": None if drawn else read_columns(job.inputs["tasks"]),
        "source_columns": read_columns(job.inputs["source"]) if "source" in job.inputs else None,
    }
    if origin.samples is not None and keep_source:
        extras["source"] = origin.samples
    elif origin.samples is not None:
        description["source_digest"] = origin.digest
        extras["source_mean"], extras["source_covariance"] = origin.moments
        fit = replace(fit, start=without_anchors(fit.start), weights=without_anchors(fit.weights))
    if "autoencoder" in job.inputs:
        arrays, about = load_weights(job.inputs["autoencoder"] / MODEL)
        extras |= prefixed("autoencoder", section("weights", arrays))
        description["autoencoder"] = about["layout"]
    write_model(job.out, fit, extras, description)
