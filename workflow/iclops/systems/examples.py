"""A PDE solution to draw, and the meaning of a space's coordinates."""

import numpy as np

from iclops.common.streams import stream
from iclops.common.weights import Arrays
from iclops.pde.assembly import dense
from iclops.pde.discretisation import Discretisation
from iclops.pde.space import Space
from iclops.systems.baselines import Predictor
from iclops.systems.covariance import Whitening
from iclops.systems.prompts import Prompts, standard_rows


def worked_example(
    space: Space,
    predictors: dict[str, Predictor],
    operators: np.ndarray,
    whitening: Whitening,
    length: int,
) -> Arrays:
    """The source, solution and predictions of one task, at the nodes."""
    rng = stream(0, "example")
    prompts = Prompts.from_rows(
        standard_rows(rng, 1, whitening, length), operators, whitening, length
    )
    load = whitening.root @ rng.standard_normal(whitening.dim)
    functions = {
        "source": np.linalg.solve(dense(space.mass.matrix()), load),
        "truth": operators[0] @ load,
        **{name: each(prompts, load[None, None])[0, 0] for name, each in predictors.items()},
    }
    on_nodes = {name: space.on_nodes @ values for name, values in functions.items()}
    mesh = {"nodes": space.nodes, "cells": space.cells.astype(np.int64)}
    return on_nodes | mesh | {"length": np.array([length])}


def coordinates(settings: Discretisation) -> Arrays:
    """Where each unknown sits or, for eigenfunctions, their values at the nodes."""
    space = settings.built
    if settings.basis == "eigen":
        return {"modes": space.on_nodes}
    return {} if settings.basis == "sine" else {"unknowns": space.on_nodes.T @ space.nodes}
