"""Encode both splits of a data set."""

from dataclasses import replace

from iclops.core.artefacts import MODEL
from iclops.core.job import Job
from iclops.core.weights import load_weights, section
from iclops.transport.autoencoders.pretraining import restore
from iclops.transport.data_files import read_data, write_data


def run(job: Job) -> None:
    data = read_data(job.inputs["data"])
    arrays, description = load_weights(job.inputs["autoencoder"] / MODEL)
    encode = restore(section("weights", arrays), **description["layout"]).encode
    write_data(job.out, replace(data, x_train=encode(data.x_train), x_test=encode(data.x_test)))
