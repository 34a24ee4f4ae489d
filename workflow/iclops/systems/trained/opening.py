"""How `iclops.load` opens a model of this kind."""

from iclops.systems.trained.solver import TrainedSolver

open_model = TrainedSolver
