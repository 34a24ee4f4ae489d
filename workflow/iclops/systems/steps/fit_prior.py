"""Fit a learned prior. It draws its own tasks, since it needs A as well as G, in float64."""

import numpy as np

from iclops.core.job import Job
from iclops.core.scores import Fit
from iclops.systems.covariance import AnyCovariates, Whitening
from iclops.systems.family import AnySystems
from iclops.systems.model import AnySystemArchitecture, SystemTraining
from iclops.systems.prior.fitting import fit_prior
from iclops.systems.steps.system_files import with_basis, write_system_model


def run(
    job: Job,
    tasks: AnySystems,
    covariates: AnyCovariates,
    model: AnySystemArchitecture,
    train: SystemTraining,
    seed: int,
) -> None:
    tasks = with_basis(job, tasks)
    whitening = Whitening.of(tasks, covariates)
    solver, facts = fit_prior(tasks, whitening, train, seed)
    fit = Fit(start={}, weights=solver.arrays(), history=np.empty(0), converged=True)
    write_system_model(job.out, fit, tasks, whitening, model, train, seed, facts=facts)
