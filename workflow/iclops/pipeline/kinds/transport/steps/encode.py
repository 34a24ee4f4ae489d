"""Encode both splits of a data set."""

from dataclasses import replace

from iclops.common.weights import load_weights, section
from iclops.latent.pretraining import restore
from iclops.pipeline.kinds.transport.steps.data_files import read_data, write_data
from iclops.pipeline.steps.artefacts import MODEL
from iclops.pipeline.steps.job import Job


def run(job: Job) -> None:
    data = read_data(job.inputs["data"])
    arrays, description = load_weights(job.inputs["autoencoder"] / MODEL)
    encode = restore(section("weights", arrays), **description["layout"]).encode
    write_data(job.out, replace(data, x_train=encode(data.x_train), x_test=encode(data.x_test)))
