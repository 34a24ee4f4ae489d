"""A PDE's solution to draw."""

from dataclasses import replace
from typing import Any

import numpy as np

from iclops.core.scoring import Predictor
from iclops.core.weights import Arrays
from iclops.pde.solvers import Inverse
from iclops.pde.views import view_of
from iclops.systems.families._pde import Pde
from iclops.systems.test_set import SystemTests


def worked_example(
    tasks: Pde, draws: Arrays, predictors: dict[str, Predictor], test: SystemTests, length: int
) -> tuple[Arrays, str]:
    """The first task's coefficient, source, solution and predictions, at the points of a picture.

    The coefficient's name comes with them.
    """
    space, test = tasks.built, replace(test, operators=test.operators[:1])
    length = max(length, 1 + bool(tasks.boundary_data))
    trial: Any = next(test.trials(length))
    functions: Arrays = {}
    for name, each in predictors.items():
        (solution,) = test.outcomes(trial, each, test.answer(each, trial), 0)
        functions |= {name: solution.prediction[0, 0], "truth": solution.truth[0, 0]}
    if test.is_sampled:
        functions = {name: tasks.whole.states(each) for name, each in functions.items()}
        source = Inverse(tasks.whole.mass, tasks.elements)(trial.whole_query[:1].T, rough=True)
        functions["source"] = tasks.whole.padded(source[:, 0])
    else:
        functions["source"] = np.linalg.solve(tasks.mass(), trial.query[0, 0])
        functions = {name: space.on_nodes @ each for name, each in functions.items()}
    functions = {name: each.reshape(len(space.nodes), -1) for name, each in functions.items()}
    if not space.elements or space.nodes.shape[1] == 1:
        order = np.argsort(space.nodes[:, 0])
        name, values = _coefficient(tasks, draws, space.nodes[order])
        found = {key: each[order] for key, each in functions.items()}
        found |= {"nodes": space.nodes[order], "coefficient": values}
    else:
        view, mesh = view_of(space.elements), space.elements.domain.mesh
        name, values = _coefficient(tasks, draws, mesh.p.T[mesh.t.T].mean(axis=1))
        found = {key: view.from_vertices @ at[: mesh.nvertices] for key, at in functions.items()}
        found |= {"nodes": view.points, "cells": view.triangles.astype(np.int64)}
        found |= {"coefficient": values[view.cells], **view.of_solid}
    return found | {"length": np.array([length])}, name


def _coefficient(tasks: Pde, draws: Arrays, points: np.ndarray) -> tuple[str, np.ndarray]:
    """The coefficient that varies most over these points, for its size. Of a flow, its speed."""
    space, found = tasks.built, {}
    for name in tasks.named_fields():
        parts = [each.of_first(draws) for each in tasks.equation.components(name, space, points)]
        found[name] = np.linalg.norm(parts, axis=0)
    name = max(found, key=lambda name: found[name].std() / (found[name].mean() or 1))
    return name, found[name]
