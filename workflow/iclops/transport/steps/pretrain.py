"""Pretrain an autoencoder on the training split of the classes that are not held out."""

import numpy as np

from iclops.core.artefacts import write_model
from iclops.core.dataset import class_indices
from iclops.core.job import Job
from iclops.training.session import session
from iclops.transport.autoencoders.pretraining import pretrain
from iclops.transport.autoencoders.settings import AutoencoderSettings
from iclops.transport.data_files import read_data


def run(job: Job, latent_dim: int, settings: AutoencoderSettings, held_out: list[str]) -> None:
    data = read_data(job.inputs["data"])
    data.check_encoding(latent_dim)
    samples = data.x_train[~np.isin(data.y_train, class_indices(held_out, data.classes))]
    fit = pretrain(samples, latent_dim, settings, session(job))
    layout = {"shape": samples.shape[1:], "channels": settings.channels}
    write_model(job.out, fit, {"kind": "autoencoder", "layout": layout})
